#include "batch/file.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/job.h"
#include <fcntl.h>

struct file_path file_path(const struct keeper *keeper, int64_t id) {
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", keeper->files_dir, id_format_as(FILE_PREFIX, id).text);
    return path;
}

bool files_prepare(struct keeper *keeper, struct fault *fault) {
    mkdir(keeper->files_dir, 0700);
    DIR *folder = opendir(keeper->files_dir);
    if (!folder)
        return FAIL(fault, FAULT_STORE, "cannot use %s: %s", keeper->files_dir, strerror(errno));
    struct buf strays = {0};
    struct file file;
    int64_t id;
    keeper->queue->ops->begin(keeper->queue);
    for (const struct dirent *each; (each = readdir(folder));)
        if (id_parse_as(FILE_PREFIX, str_from(each->d_name), &id) &&
            (keeper->queue->sharing || !file_find(keeper, id, &file)))
            buf_append(&strays, BYTES_OF(id));
    closedir(folder);
    bool ok = queue_commit(keeper->queue, fault);
    IDS_EACH (stray, strays)
        if (ok)
            unlink(file_path(keeper, *stray).text);
    buf_release(&strays);
    return ok;
}

static void count_bytes(struct keeper *keeper, const struct file *file, int sign) {
    lanes_count(&keeper->lanes,
                &(struct job){.owner = file->project, .status = JOB_DONE, .bytes = file->bytes}, 0, sign);
}

bool file_add(struct keeper *keeper, struct account *key, struct file *file, struct fault *fault) {
    const struct lane *project = lanes_open(&keeper->lanes, keeper->queue, key->parent);
    if (!project)
        return FAIL_NO_MEMORY(fault);
    if (!jobs_have_room(keeper, project, 0, file->bytes, fault))
        return false;
    file->project = project->id;
    file->used_ms = keeper->now_ms;
    keeper->queue->annex->save_file(keeper->queue, file);
    count_bytes(keeper, file, 1);
    return true;
}

bool file_find(struct keeper *keeper, int64_t id, struct file *file) {
    return keeper->queue->annex->find_file(keeper->queue, id, file);
}

void file_touch(struct keeper *keeper, int64_t id) {
    struct file file;
    if (!file_find(keeper, id, &file))
        return;
    file.used_ms = keeper->now_ms;
    keeper->queue->annex->save_file(keeper->queue, &file);
}

bool file_read(struct keeper *keeper, int64_t id, int64_t offset, size_t len, struct buf *out) {
    size_t before = out->len;
    if (keeper->queue->sharing) {
        keeper->queue->sharing->read_content(keeper->queue, id, offset, len, out);
        return out->len > before;
    }
    int fd = open(file_path(keeper, id).text, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 && buf_reserve(out, len) ? pread(fd, out->at + before, len, offset) : 0;
    if (fd >= 0)
        close(fd);
    out->len += got > 0 ? (size_t)got : 0;
    return got > 0;
}

static bool is_in_use(struct keeper *keeper, const struct file *file) {
    struct queue *queue = keeper->queue;
    struct buf ids = {0};
    struct batch batch;
    bool is_read = false;
    queue->ops->select(queue, SELECT_OPEN_BATCHES, 0, &ids);
    IDS_EACH (id, ids)
        is_read |= queue->annex->find_batch(queue, *id, &batch) && batch.file == file->id;
    is_read |= ids.failure != BUF_OK;
    queue_release(queue, &ids);
    return is_read;
}

bool file_remove(struct keeper *keeper, const struct file *file, struct fault *fault) {
    if (is_in_use(keeper, file))
        return FAIL(fault, FAULT_CONFLICT, "A batch that has not ended is reading this file.");
    keeper->queue->annex->remove_file(keeper->queue, file->id);
    buf_append(&keeper->removed_files, BYTES_OF(file->id));
    count_bytes(keeper, file, -1);
    return true;
}

void files_prune(struct keeper *keeper, int64_t before_ms) {
    struct buf ids = {0};
    struct file file;
    keeper->queue->ops->select(keeper->queue, SELECT_IDLE_FILES, before_ms, &ids);
    IDS_EACH (id, ids)
        if (file_find(keeper, *id, &file) && file.used_ms < before_ms)
            file_remove(keeper, &file, &(struct fault){0});
    queue_release(keeper->queue, &ids);
}

void files_end_round(struct keeper *keeper, bool is_committed) {
    IDS_EACH (id, keeper->removed_files)
        if (is_committed)
            unlink(file_path(keeper, *id).text);
    buf_release(&keeper->removed_files);
}
