#include "store/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "store/frame.h"

enum {
    SEGMENT_BYTES = 8 << 20
};

/* One file. */
struct segment {
    struct list link;
    char name[32];
    int fd;
    atomic_size_t written, drained;
    size_t synced;
    atomic_bool ended; /* nothing more will be written */
};

static bool unusable(const struct journal *journal, const char *name, struct fault *fault) {
    return FAIL(fault, FAULT_STORE, "cannot use %s/%s: %s", journal->path, name, strerror(errno));
}

/* Gives the reader each run of intact frames, and counts the bytes between runs. A bad end isn't counted: it
 * is a write that a crash cut short, and nothing was done on the strength of it. */
static bool read_runs(struct str bytes, struct journal_reader reader, size_t *lost, struct fault *fault) {
    for (size_t gap = 0; bytes.len; gap++, bytes = str_after(bytes, MIN(bytes.len, 1))) {
        const char *start = bytes.at;
        for (struct str contents; frame_take(&bytes, &contents);)
            continue;
        if (bytes.at == start)
            continue;
        if (!reader.take(reader.context, str_between(start, bytes.at), fault))
            return false;
        *lost += gap;
        gap = 0;
    }
    return true;
}

static bool recover_bytes(const char *path, struct str bytes, struct journal_reader reader,
                          struct fault *fault) {
    if (!str_take_prefix(&bytes, JOURNAL_HEADER) && bytes.len >= JOURNAL_HEADER.len &&
        str_starts_with(bytes, JOURNAL_MAGIC))
        return FAIL(fault, FAULT_STORE, "%s was written by a newer Weir", path);
    size_t lost = 0;
    if (!read_runs(bytes, reader, &lost, fault))
        return false;
    return lost == 0 ||
           FAIL(fault, FAULT_STORE,
                "%s is damaged: %zu bytes in it cannot be read, so some spending may be missing. The "
                "rest is now in the ledger. Move the file away to go on without those bytes",
                path, lost);
}

static bool recover_file(struct journal *journal, const char *name, struct journal_reader reader,
                         struct fault *fault) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", journal->path, name);
    struct buf bytes = {0};
    bool ok = (buf_read_file(&bytes, path) || unusable(journal, name, fault)) &&
              recover_bytes(path, buf_str(&bytes), reader, fault) &&
              (unlink(path) == 0 || unusable(journal, name, fault));
    buf_release(&bytes);
    return ok;
}

static int is_segment(const struct dirent *file) {
    return fnmatch("*.journal", file->d_name, 0) == 0;
}

bool journal_open(struct journal *journal, const char *data_dir, struct journal_reader reader,
                  struct fault *fault) {
    *journal = (struct journal){.lock = PTHREAD_MUTEX_INITIALIZER, .sync_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&journal->segments);
    snprintf(journal->path, sizeof journal->path, "%s/journal", data_dir);
    mkdir(journal->path, 0700);
    journal->folder = open(journal->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    struct dirent **files;
    int count = journal->folder < 0 ? -1 : scandir(journal->path, &files, is_segment, alphasort);
    if (count < 0)
        return unusable(journal, "", fault);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && recover_file(journal, files[i]->d_name, reader, fault);
        free(files[i]);
    }
    free(files);
    /* A file that came back after a power cut could bring back a hold that has since been resolved. */
    return ok && (fsync(journal->folder) == 0 || unusable(journal, "", fault));
}

static void segment_free(struct segment *segment) {
    close(segment->fd);
    free(segment);
}

void journal_close(struct journal *journal) {
    for (struct list *link; (link = list_shift(&journal->segments));)
        segment_free(CONTAINER_OF(link, struct segment, link));
    if (journal->folder >= 0)
        close(journal->folder);
}

static bool segment_append(struct segment *segment, struct str bytes) {
    size_t start = segment->written;
    for (size_t done = 0; done < bytes.len;) {
        ssize_t sent = pwrite(segment->fd, bytes.at + done, bytes.len - done, (off_t)(start + done));
        if (sent < 0)
            return false; /* what did land is no frame, and the next one overwrites it */
        done += (size_t)sent;
    }
    segment->written = start + bytes.len;
    return true;
}

static struct segment *segment_new(struct journal *journal) {
    struct segment *segment = calloc(1, sizeof *segment);
    if (!segment)
        return NULL;
    pthread_mutex_lock(&journal->lock);
    snprintf(segment->name, sizeof segment->name, "%012" PRIu64 ".journal", ++journal->next_number);
    pthread_mutex_unlock(&journal->lock);

    segment->fd = openat(journal->folder, segment->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (segment->fd < 0 || !segment_append(segment, JOURNAL_HEADER)) {
        int error = errno;
        if (segment->fd >= 0)
            unlinkat(journal->folder, segment->name, 0);
        segment_free(segment);
        errno = error;
        return NULL;
    }
    segment->drained = segment->written;
    return segment;
}

void journal_end_lane(struct lane *lane) {
    if (lane->segment)
        lane->segment->ended = true;
    lane->segment = NULL;
}

bool journal_append(struct journal *journal, struct lane *lane, struct str frame) {
    if (!lane->segment || lane->segment->written >= SEGMENT_BYTES) {
        struct segment *next = segment_new(journal);
        if (!next && !lane->segment)
            return false;
        if (next) {
            journal_end_lane(lane);
            lane->segment = next;
            pthread_mutex_lock(&journal->lock);
            list_append(&journal->segments, &next->link);
            pthread_mutex_unlock(&journal->lock);
        }
    }
    return segment_append(lane->segment, frame);
}

/* NULL at either end. */
static struct segment *segment_after(struct journal *journal, const struct segment *segment) {
    pthread_mutex_lock(&journal->lock);
    struct list *next = segment ? segment->link.next : journal->segments.next;
    pthread_mutex_unlock(&journal->lock);
    return next == &journal->segments ? NULL : CONTAINER_OF(next, struct segment, link);
}

bool journal_sync(struct journal *journal, uint64_t *backlog_bytes) {
    int error = 0;
    *backlog_bytes = 0;
    pthread_mutex_lock(&journal->sync_lock);
    for (struct segment *segment = NULL; (segment = segment_after(journal, segment));) {
        size_t drained = segment->drained, written = segment->written;
        *backlog_bytes += written - drained;
        if (segment->synced == written)
            continue;
        if (fdatasync(segment->fd) == 0 && (segment->synced || fsync(journal->folder) == 0))
            segment->synced = written;
        else
            error = errno;
    }
    pthread_mutex_unlock(&journal->sync_lock);
    errno = error;
    return error == 0;
}

static bool drain_segment(struct journal *journal, struct segment *segment, struct journal_reader reader,
                          struct fault *fault) {
    size_t len = segment->written - segment->drained;
    if (len == 0)
        return true;
    char *frames = malloc(len);
    errno = frames ? EIO : ENOMEM;
    bool ok = frames && pread(segment->fd, frames, len, (off_t)segment->drained) == (ssize_t)len
                  ? reader.take(reader.context, (struct str){frames, len}, fault)
                  : unusable(journal, segment->name, fault);
    free(frames);
    if (ok)
        segment->drained += len;
    return ok;
}

static void remove_segment(struct journal *journal, struct segment *segment) {
    pthread_mutex_lock(&journal->sync_lock);
    pthread_mutex_lock(&journal->lock);
    list_remove(&segment->link);
    pthread_mutex_unlock(&journal->lock);
    pthread_mutex_unlock(&journal->sync_lock);
    unlinkat(journal->folder, segment->name, 0); /* one that stays is read again, to no effect */
    segment_free(segment);
}

bool journal_drain(struct journal *journal, struct journal_reader reader, struct fault *fault) {
    /* A file made from now on is left for next time. Its lane's last one may by then have grown behind us,
     * and a settlement must not be read before its hold. */
    pthread_mutex_lock(&journal->lock);
    const struct list *last = journal->segments.prev;
    pthread_mutex_unlock(&journal->lock);

    for (struct segment *segment = segment_after(journal, NULL), *next; segment && last != &journal->segments;
         segment = next) {
        next = &segment->link == last ? NULL : segment_after(journal, segment);
        bool ended = segment->ended;
        if (!drain_segment(journal, segment, reader, fault))
            return false;
        if (ended)
            remove_segment(journal, segment);
    }
    return true;
}
