/* One line of a batch: read from the file, made a job, and written out. */
#ifndef WEIR_BATCH_LINE_H
#define WEIR_BATCH_LINE_H

#include "batch/batch.h"

struct line_reader {
    struct keeper *keeper;
    int64_t file;
    size_t most_bytes;
    struct buf window; /* of the file, from `at` */
    int64_t at;
};

void line_reader_open(struct line_reader *reader, struct keeper *keeper, const struct batch *batch);
void line_reader_close(struct line_reader *reader);

/* The next, padded. One that is too long is empty, and a blank one's `at` is NULL. False at the file's
 * end. */
bool line_read(struct line_reader *reader, struct batch *batch, struct str *line);

/* Returns its job, which has failed already if the line is bad. */
struct job line_add(struct keeper *keeper, const struct job *job, const struct batch *batch,
                    const struct form *shared, struct str text);

void line_store_output(struct keeper *keeper, const struct job *line, struct str result);

#endif
