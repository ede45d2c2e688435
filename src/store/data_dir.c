/* Who has the data directory. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/embedded.h"

/* Like mkdir -p. Whoever opens a file there reports a failure. */
static void make_directory(const char *path) {
    char parent[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    mkdir(path, 0700);
}

int data_dir_lock(const char *directory, const char *name, struct fault *fault) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    make_directory(directory);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
        return file;
    if (errno == EWOULDBLOCK)
        fault_set(fault, FAULT_STORE_IN_USE, NULL, "another Weir is using the data directory %s", directory);
    else
        fault_set(fault, FAULT_STORE, NULL, "cannot use the data directory %s: %s", directory,
                  strerror(errno));
    if (file >= 0)
        close(file);
    return -1;
}

int store_claim_for_server(const char *data_dir, struct fault *fault) {
    return data_dir_lock(data_dir, "server.lock", fault);
}

bool data_dir_has(const char *directory, const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return access(path, F_OK) == 0;
}
