/* Jobs on disk: their records, inputs, results and events. Failure is sticky, and shows at the commit. */
#ifndef WEIR_STORE_QUEUE_H
#define WEIR_STORE_QUEUE_H

#include "base/arena.h"
#include "base/secret.h"
#include "store/sql.h"

/* These numbers, and those of the next two, are stored. */
enum job_status {
    JOB_QUEUED,
    JOB_DELAYED,
    JOB_RUNNING,
    JOB_OPEN, /* a batch whose lines are running */
    JOB_DONE, /* from here on it has ended */
    JOB_FAILED,
    JOB_DEAD, /* it failed as often as it may */
    JOB_CANCELLED,
};

enum job_kind {
    JOB_CALL,
    JOB_RESPONSE, /* in the background */
    JOB_BATCH,
    JOB_LINE,
    JOB_WEBHOOK,
    JOB_REVIEW,
};

/* A job's logs. Each numbers its events from 1. */
enum channel {
    CHANNEL_OWN,
    CHANNEL_RESPONSE,
    CHANNELS,
};

/* The texts of one that was read last until the commit. */
struct job {
    union {
        struct {
            int64_t id;      /* when it was made, in microseconds */
            int64_t project; /* an owner */
            int64_t parent, kind, priority;
            int64_t bytes; /* that it takes on disk, roughly */
            int64_t owner, status;
            int64_t run; /* only the run of this number may write to it */
            int64_t deliveries, deferrals;
            int64_t at_ms; /* when it is due, or when it ended */
            int64_t pico_usd, http_status, call_id;
            int64_t last_events[CHANNELS];
        };
        int64_t numbers[17];
    };
    union {
        struct {
            struct str name; /* of a call's model or a webhook; or a line's custom_id, as JSON */
            struct str webhook;
            struct str reason; /* as JSON: why it waits, or failed */
            struct str notes;  /* as JSON: what a reply's headers would have said */
        };
        struct str texts[4];
    };
};

static inline bool job_has_ended(const struct job *job) {
    return job->status >= JOB_DONE;
}

/* It has readers, and can be retried. */
static inline bool job_is_callers_own(const struct job *job) {
    return job->kind <= JOB_RESPONSE || job->kind == JOB_REVIEW;
}

/* A call or a review, as it is kept. */
struct form {
    union {
        struct {
            int64_t dialect, action, is_beta, is_quote;
        };
        int64_t numbers[4];
    };
    union {
        struct {
            struct str model, headers, tag, user, path, routing_headers, body;
        };
        struct str texts[7];
    };
};

struct queue {
    struct sql sql;
    struct arena texts;
    int64_t last_id;
    struct secret_text secret; /* for signing tokens */
};

/* queue_close must follow, even after a failure. */
bool queue_open(struct queue *queue, const char *data_dir, struct fault *fault);
void queue_close(struct queue *queue);
bool queue_commit(struct queue *queue, struct fault *fault);

/* A copy that lasts until the commit. */
struct str queue_keep(struct queue *queue, struct str text);

/* Gives it its id. `form` may be NULL. */
void queue_add(struct queue *queue, struct job *job, const struct form *form);
bool queue_find(struct queue *queue, int64_t id, struct job *job);
void queue_save(struct queue *queue, const struct job *job);

/* Reads the next row of a query for `* FROM jobs`. */
bool queue_next(struct queue *queue, sqlite3_stmt *query, struct job *job);

/* The first of an owner's that are queued. */
bool queue_first(struct queue *queue, int64_t owner, struct job *job);

/* The texts are borrowed until the queue is next used. */
bool queue_read_form(struct queue *queue, int64_t id, struct form *form);
void queue_drop_form(struct queue *queue, int64_t id);

/* An empty one removes it. */
void queue_set_result(struct queue *queue, int64_t id, struct str result);
struct str queue_result(struct queue *queue, int64_t id);

/* `events` each end in a blank line, and have none within. */
void queue_log(struct queue *queue, struct job *job, enum channel channel, struct str events, int64_t count);

int64_t queue_log_bytes(struct queue *queue, const struct job *job);

/* Appends about `most_bytes` of those after a number, and returns the number of the last. */
int64_t queue_read_log(struct queue *queue, int64_t id, enum channel channel, int64_t after,
                       size_t most_bytes, struct buf *out);

/* The job that a project has made under a name of its own, or 0; and the digest of its request. */
int64_t queue_find_named(struct queue *queue, int64_t project, struct str name, struct digest *request);
void queue_name(struct queue *queue, const struct job *job, struct str name, const struct digest *request);

/* Removes a job that ended before a time, and those under it. Returns how many that was, and puts their
 * `bytes` in its own. */
int64_t queue_prune(struct queue *queue, int64_t before_ms, struct job *job);

/* Gives the disk back what has been removed. */
void queue_shrink(struct queue *queue);

#endif
