/* A batch is a job that reads a file and makes a job of each line, a few at a time. Those keep their lines of
 * output, in order. All this is for the keeper's thread. */
#ifndef WEIR_BATCH_BATCH_H
#define WEIR_BATCH_BATCH_H

#include "batch/file.h"
#include "jobs/job.h"

enum {
    MOST_BATCH_CONCURRENCY = 4096
};

struct batch {
    union {
        struct {
            int64_t job, file, concurrency;
            int64_t is_quote; /* its lines are priced, and not run */
            int64_t total;
            int64_t offset, line; /* how far the file has been read */
            int64_t fed, completed, failed;
            int64_t likely_pico_usd, most_pico_usd;
            int64_t cancelled_ms;
            int64_t is_hungry; /* it may have lines to start, or have ended */
        };
        int64_t numbers[14];
    };
    struct str metadata; /* as JSON */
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

/* Appends about `most_bytes` of the lines that succeeded, or failed, after a cursor that starts at 0. False
 * once there are none. */
bool batch_read_output(struct keeper *keeper, const struct job *job, bool wants_errors, int64_t *cursor,
                       size_t most_bytes, struct buf *out);
int64_t batch_output_bytes(struct keeper *keeper, const struct job *job, bool wants_errors);

#endif
