/* How jobs and their events are written for clients. */
#ifndef WEIR_JOBS_EVENT_H
#define WEIR_JOBS_EVENT_H

#include "base/json_write.h"
#include "jobs/keeper.h"

#define JOB_PREFIX STR("job_")
#define BATCH_PREFIX STR("batch_")
#define RESPONSE_PREFIX STR("resp_job")

static inline struct id_text job_id(const struct job *job) {
    return id_format_as(job->kind == JOB_BATCH ? BATCH_PREFIX : JOB_PREFIX, job->id);
}

/* It is terminated. */
struct str job_status_name(const struct job *job);

/* `code` is escaped already. */
void reason_write(struct buf *out, struct str code, struct str message);

/* The members of the event's data go between these, on one line. */
void event_open(struct buf *out, enum channel channel, int64_t number, struct str name);
void event_close(struct buf *out);

/* The rest are for the keeper's thread. */

/* No log has a job's last event, which follows from its record, or a response's first, which is number 0. */
void event_write_last(struct buf *out, struct keeper *keeper, const struct job *job, enum channel channel);
void event_write_created(struct buf *out, const struct job *job);

/* As JSON whatever the provider sent, or null. */
void job_put_result(struct buf *out, const char *key, struct str result);

/* The members of a review's result, which it has even if some of it failed. */
void job_put_review(struct buf *out, struct keeper *keeper, const struct job *job);

/* Members, or nothing. A review's have its progress and what it has used. */
struct str job_notes(const struct job *job);

/* A background job as OpenAI's response object. */
void job_put_response(struct buf *out, const char *key, struct keeper *keeper, const struct job *job);

/* The stored result, read. It borrows from `space`, and lasts until the keeper's reader is next used. */
const struct json *job_read_result(struct keeper *keeper, const struct job *job, struct buf *space);

#endif
