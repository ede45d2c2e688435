/* A batch is a job that reads a file and makes a job of each line, a few at a time. Those keep their lines of
 * output, in order. All this is for the keeper's thread. */
#ifndef WEIR_BATCH_BATCH_H
#define WEIR_BATCH_BATCH_H

#include "batch/file.h"
#include "jobs/job.h"

enum {
    MOST_BATCH_CONCURRENCY = 4096
};

extern const struct keeper_ops batch_ops;

/* `form` is what all its lines share. */
bool batch_submit(struct keeper *keeper, struct account *key, const struct wishes *wishes,
                  const struct form *form, struct batch *batch, struct job *job, struct fault *fault);
bool batch_find(struct keeper *keeper, int64_t id, struct batch *batch);

/* Lines that are running go on to their end. */
void batch_cancel(struct keeper *keeper, const struct job *job);

/* From 0 to 1, as JSON. */
struct money_text batch_progress(const struct batch *batch);

#endif
