/* The files that projects upload, for their batches. Each is kept whole under its id. */
#ifndef WEIR_BATCH_FILE_H
#define WEIR_BATCH_FILE_H

#include "jobs/keeper.h"

enum {
    MOST_FILE_BYTES = 200 * 1024 * 1024,
    MOST_FILE_LINES = 50000,
};

struct file_path {
    char text[PATH_MAX + 40];
};

struct file_path file_path(const struct keeper *keeper, int64_t id);

/* Makes the folder, and removes from it what a crash left. */
bool files_prepare(struct keeper *keeper, struct fault *fault);

/* Takes the file out of a multipart form, which is in `fd`, and syncs it to its path. It blocks, but is safe
 * from any thread. */
bool file_receive(const struct keeper *keeper, int fd, struct str content_type, struct arena *arena,
                  struct file *file, struct fault *fault);

/* The rest are for the keeper's thread. */
bool file_add(struct keeper *keeper, struct account *key, struct file *file, struct fault *fault);

bool file_find(struct keeper *keeper, int64_t id, struct file *file);

/* Counts it as used just now. */
void file_touch(struct keeper *keeper, int64_t id);

/* Appends up to `len` bytes of its content, and says whether there were any. */
bool file_read(struct keeper *keeper, int64_t id, int64_t offset, size_t len, struct buf *out);

/* Fails if a batch is reading it. */
bool file_remove(struct keeper *keeper, const struct file *file, struct fault *fault);
void files_prune(struct keeper *keeper, int64_t before_ms);
void files_end_round(struct keeper *keeper, bool is_committed);

#endif
