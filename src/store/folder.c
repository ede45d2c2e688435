#include "store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

enum {
    COPIED_AT_ONCE = 128 * 1024
};

/* The journal's is first, since making it is what claims a folder. */
static const char *const subfolders[] = {"journal", "files"};
static const char *const nested_patterns[] = {"journal/*.journal", "files/file-*"};
static const char *const top_names[] = {"starter.yaml", "keys.env", "audit.jsonl",  "alerts.sent",
                                        "cache.db",     "jobs.db",  "directory.db", "ledger.db"};

/* What a folder can have and still count as empty. */
static const char *const blank_patterns[] = {".", "..", "lost+found", "lock", "server.lock"};
static const char *const passing_patterns[] = {"admin.sock", "*.db-wal", "*.db-shm"};

#define MATCHES(name, patterns) matches(name, patterns, COUNT_OF(patterns))
#define FAIL_TO(fault, verb, path) FAIL(fault, FAULT_STORE, "cannot " verb " %s: %s", path, strerror(errno))

static bool matches(const char *name, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, FNM_PATHNAME | FNM_PERIOD) == 0)
            return true;
    return false;
}

struct folder_path folder_path(const char *folder, const char *name) {
    struct folder_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

bool folder_may_hold(const char *name) {
    return MATCHES(name, top_names) || MATCHES(name, nested_patterns);
}

/* Visits whatever is there. A folder that is absent has nothing. */
static bool list(const char *path, struct folder_visitor visitor, struct fault *fault) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return errno == ENOENT || FAIL_TO(fault, "read", path);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && visitor.visit(visitor.context, entries[i]->d_name, fault);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

struct descent {
    const char *subfolder;
    struct folder_visitor visitor;
};

static bool visit_nested(void *context, const char *entry, struct fault *fault) {
    const struct descent *descent = context;
    struct folder_path name = folder_path(descent->subfolder, entry);
    return !folder_may_hold(name.text) || descent->visitor.visit(descent->visitor.context, name.text, fault);
}

bool folder_walk_under(const char *folder, const char *subfolder, struct folder_visitor visitor,
                       struct fault *fault) {
    struct descent descent = {subfolder, visitor};
    return list(folder_path(folder, subfolder).text, (struct folder_visitor){visit_nested, &descent}, fault);
}

bool folder_walk(const char *folder, struct folder_visitor visitor, struct fault *fault) {
    for (size_t i = 0; i < COUNT_OF(subfolders); i++)
        if (!folder_walk_under(folder, subfolders[i], visitor, fault))
            return false;
    for (size_t i = 0; i < COUNT_OF(top_names); i++)
        if (access(folder_path(folder, top_names[i]).text, F_OK) == 0 &&
            !visitor.visit(visitor.context, top_names[i], fault))
            return false;
    return true;
}

static bool warn_if_stranger(void *folder, const char *name, struct fault *fault) {
    (void)fault;
    if (!MATCHES(name, top_names) && !MATCHES(name, subfolders) && !MATCHES(name, blank_patterns) &&
        !MATCHES(name, passing_patterns))
        LOG(LOG_WARN, "%s is no part of the store, and is left out", folder_path(folder, name).text);
    return true;
}

void folder_warn_of_strangers(const char *folder) {
    list(folder, (struct folder_visitor){warn_if_stranger, (void *)folder}, &(struct fault){0});
}

static bool check_is_blank(void *folder, const char *name, struct fault *fault) {
    return MATCHES(name, blank_patterns) ||
           FAIL(fault, FAULT_SETUP,
                "%s is not empty, and nothing is ever overwritten. Name a new folder, or move that one away",
                (const char *)folder);
}

bool folder_claim(const char *folder, struct fault *fault) {
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || stat(folder, &status) != 0)
        return FAIL_TO(fault, "make", folder);
    if (!list(folder, (struct folder_visitor){check_is_blank, (void *)folder}, fault))
        return false;
    /* The root of a container's volume may be another's. What goes in it is private all the same. */
    if (status.st_uid == geteuid() && chmod(folder, 0700) != 0)
        return FAIL_TO(fault, "restrict", folder);
    for (size_t i = 0; i < COUNT_OF(subfolders); i++)
        if (mkdir(folder_path(folder, subfolders[i]).text, 0700) != 0)
            return FAIL_TO(fault, "write in", folder);
    return true;
}

static bool remove_file(void *folder, const char *name, struct fault *fault) {
    (void)fault;
    unlink(folder_path(folder, name).text);
    return true;
}

void folder_abandon(const char *folder) {
    folder_walk(folder, (struct folder_visitor){remove_file, (void *)folder}, &(struct fault){0});
    for (size_t i = COUNT_OF(subfolders); i--;)
        rmdir(folder_path(folder, subfolders[i]).text);
}

/* A folder that we may not read cannot be synced, nor can any on some file systems. */
static bool sync_names(const char *path, struct fault *fault) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL) || FAIL_TO(fault, "sync", path);
    if (fd >= 0)
        close(fd);
    return ok;
}

bool folder_sync(const char *folder, struct fault *fault) {
    for (size_t i = 0; i < COUNT_OF(subfolders); i++)
        if (!sync_names(folder_path(folder, subfolders[i]).text, fault))
            return false;
    return sync_names(folder, fault) && sync_names(folder_path(folder, "..").text, fault);
}

static int create_file(const char *path, struct fault *fault) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        (void)FAIL_TO(fault, "make", path);
    return fd;
}

static bool write_all(int fd, const char *path, struct str bytes, struct fault *fault) {
    while (bytes.len) {
        ssize_t len = write(fd, bytes.at, bytes.len);
        if (len < 0)
            return FAIL_TO(fault, "write", path);
        bytes = str_after(bytes, (size_t)len);
    }
    return true;
}

static bool finish_file(int fd, const char *path, bool is_whole, struct fault *fault) {
    bool ok = is_whole && (fsync(fd) == 0 || FAIL_TO(fault, "write", path));
    close(fd);
    return ok;
}

bool folder_write(const char *path, struct str contents, struct fault *fault) {
    int fd = create_file(path, fault);
    return fd >= 0 && finish_file(fd, path, write_all(fd, path, contents, fault), fault);
}

bool folder_copy(const char *from, const char *to, struct digest *digest, struct fault *fault) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return FAIL(fault, errno == ENOENT ? FAULT_NOT_FOUND : FAULT_STORE, "cannot read %s: %s", from,
                    strerror(errno));
    int copy = to ? create_file(to, fault) : -1;
    bool ok = !to || copy >= 0;
    struct digester digester;
    digester_init(&digester);
    char piece[COPIED_AT_ONCE];
    for (ssize_t len; ok && (len = read(source, piece, sizeof piece));) {
        struct str bytes = {piece, (size_t)len};
        ok = len < 0 ? FAIL_TO(fault, "read", from) : !to || write_all(copy, to, bytes, fault);
        if (ok && digest)
            digester_add(&digester, bytes);
    }
    close(source);
    if (digest)
        *digest = digester_finish(&digester);
    return copy < 0 ? ok : finish_file(copy, to, ok, fault);
}
