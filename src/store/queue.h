/* Where jobs are kept: their records, inputs, results and events. One thread uses it, in rounds. Failure is
 * sticky, and shows at the round's commit. Texts that are read last until then, unless that is said
 * otherwise. */
#ifndef WEIR_STORE_QUEUE_H
#define WEIR_STORE_QUEUE_H

#include "base/arena.h"
#include "base/fault.h"
#include "base/map.h"
#include "base/secret.h"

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
    union {
        struct str metadata; /* as JSON */
        struct str texts[1];
    };
};

#define FILE_PREFIX STR("file-")

/* An upload. */
struct file {
    union {
        struct {
            int64_t id; /* from port_new_id */
            int64_t project, bytes, lines, used_ms;
        };
        int64_t numbers[5];
    };
    union {
        struct str name;
        struct str texts[1];
    };
};

/* What is known of the push that a job reviews. */
struct push_record {
    union {
        struct {
            int64_t job, number, updated_s, confirmed_us, writing_ms;
        };
        int64_t numbers[5];
    };
    union {
        struct {
            struct str forge, repository, head, reason, places;
        };
        struct str texts[5];
    };
};

struct forge_pace {
    int64_t rests_until_ms, next_write_ms;
};

/* What someone made of a finding. */
struct feedback {
    union {
        struct {
            int64_t job, finding, project, is_useful;
        };
        int64_t numbers[4];
    };
    union {
        struct {
            struct str model, category;
        };
        struct str texts[2];
    };
};

/* Some of a log: `count` events, of which this is the number of the last. Each ends in a blank line, and has
 * none within. */
struct log_piece {
    int64_t last, count;
    struct str events;
};

/* A key, or a project's own. */
struct owner {
    int64_t id, project; /* ids count from 1, and a project's comes before its keys' */
    struct str project_name, key_name;
};

enum selection {
    SELECT_DUE,     /* delayed jobs, until a time */
    SELECT_LOST,    /* running jobs whose claims have not been renewed for so many ms */
    SELECT_EXPIRED, /* jobs with no parent that ended before a time, and have no webhook to try */
    SELECT_OPEN_BATCHES,
    SELECT_HUNGRY_BATCHES,
    SELECT_WAITING_LINES, /* of a batch */
    SELECT_NEXT,          /* the first of an owner's that are queued */
    SELECT_IDLE_FILES,    /* that were last used before a time */
};

struct job_filter {
    int64_t project; /* 0 for all */
    int64_t before;  /* an id */
    int64_t least_status, most_status;
    unsigned kinds; /* a bit for each */
};

/* Each returns whether to go on. */
typedef bool job_taker(void *context, const struct job *job);
typedef bool file_taker(void *context, const struct file *file);
typedef bool piece_taker(void *context, const struct log_piece *piece); /* it is only lent */
typedef bool feedback_taker(void *context, const struct feedback *feedback);

/* Whoever keeps count of the jobs. */
struct queue_watcher {
    bool (*owner_made)(struct queue_watcher *watcher,
                       const struct owner *owner); /* fails when out of memory */
    /* What it had for a project, or for all if that is 0, is void, and `counted` follows. */
    void (*recounting)(struct queue_watcher *watcher, int64_t project);
    /* There are so many jobs of this one's owner and status. Its `bytes` are their sum. */
    void (*counted)(struct queue_watcher *watcher, const struct job *like, int64_t count);
};

struct queue {
    const struct queue_ops *ops;
    const struct annex_ops *annex;
    const struct queue_sharing *sharing; /* NULL, unless other nodes use the same jobs */
    struct queue_watcher *watcher;       /* may be NULL */
    int64_t turn_ms; /* in a cluster: how long others wait for a node that has stalled in its turn */
    struct arena texts;
    struct secret_text secret; /* for signing tokens */
    struct buf owners;         /* pointers, by id */
    struct map owners_by_name;
    struct arena owner_space;
};

struct queue_ops {
    void (*close)(struct queue *queue); /* it frees the queue */
    void (*begin)(struct queue *queue);
    bool (*commit)(struct queue *queue, struct fault *fault);
    void (*fail)(struct queue *queue, const char *cause);

    /* Gives it an id, unless it has one. `form` may be NULL. */
    void (*add)(struct queue *queue, struct job *job, const struct form *form);
    bool (*find)(struct queue *queue, int64_t id, struct job *job);
    void (*save)(struct queue *queue, const struct job *job);
    /* The first of an owner's that are queued, which must then be saved in another status. */
    bool (*take)(struct queue *queue, int64_t owner, struct job *job);
    /* Appends ids, each an int64_t, of no more than a round should deal with. What this round has changed may
     * or may not be allowed for. */
    void (*select)(struct queue *queue, enum selection selection, int64_t argument, struct buf *ids);
    /* Those with no parent, newest first. A batch that is an estimate is left out once it has ended. */
    void (*list)(struct queue *queue, struct job_filter filter, job_taker *take, void *context);
    /* With those under it. Returns how many that was, and puts their `bytes` in its own. */
    int64_t (*remove)(struct queue *queue, struct job *job);

    /* The texts of these two are borrowed until the queue is next used. */
    bool (*read_form)(struct queue *queue, int64_t id, struct form *form);
    struct str (*read_result)(struct queue *queue, int64_t id);
    void (*drop_form)(struct queue *queue, int64_t id);
    void (*set_result)(struct queue *queue, int64_t id, struct str result); /* an empty one removes it */

    void (*log)(struct queue *queue, int64_t id, enum channel channel, const struct log_piece *piece);
    int64_t (*log_bytes)(struct queue *queue, int64_t id);
    /* The pieces that end after a number. */
    void (*read_log)(struct queue *queue, int64_t id, enum channel channel, int64_t after, piece_taker *take,
                     void *context);

    /* The job that a project has made under a name of its own, or 0; and the digest of its request. */
    int64_t (*find_named)(struct queue *queue, int64_t project, struct str name, struct digest *request);
    void (*name)(struct queue *queue, const struct job *job, struct str name, const struct digest *request);
};

/* For what is kept beside jobs. */
struct annex_ops {
    bool (*find_batch)(struct queue *queue, int64_t id, struct batch *batch);
    void (*save_batch)(struct queue *queue, const struct batch *batch);
    /* Of a batch that has ended: appends about `most_bytes` of the results of the lines that succeeded, or
     * failed, after a cursor that starts at 0. */
    void (*read_output)(struct queue *queue, const struct job *batch, bool wants_errors, int64_t *cursor,
                        size_t most_bytes, struct buf *out);
    int64_t (*output_bytes)(struct queue *queue, const struct job *batch, bool wants_errors);

    bool (*find_file)(struct queue *queue, int64_t id, struct file *file);
    void (*save_file)(struct queue *queue, const struct file *file);
    void (*remove_file)(struct queue *queue, int64_t id);
    /* A project's, or with 0 everyone's, from before an id, newest first. */
    void (*list_files)(struct queue *queue, int64_t project, int64_t before, file_taker *take, void *context);

    bool (*find_push)(struct queue *queue, int64_t job, struct push_record *push);
    void (*save_push)(struct queue *queue, const struct push_record *push);
    /* Appends the ids of the jobs for the same pull request. A repository's case doesn't count. */
    void (*select_pushes)(struct queue *queue, const struct push_record *like, struct buf *ids);
    struct forge_pace (*read_pace)(struct queue *queue, struct str forge);
    void (*save_pace)(struct queue *queue, struct str forge, struct forge_pace pace);

    /* In place of any on the same finding. It outlasts its job. */
    void (*save_feedback)(struct queue *queue, const struct feedback *feedback);
    void (*list_feedback)(struct queue *queue, int64_t project, feedback_taker *take, void *context);
};

/* Nodes take turns at a project's jobs. Whatever is given no project is about the one that was last entered.
 */
struct queue_sharing {
    /* Takes a turn, unless it has one, and tells the watcher the counts. The turn lasts until the commit. If
     * it must wait, it first commits the round so far. */
    void (*enter)(struct queue *queue, int64_t project);
    /* The project that has a job or a file, or 0. */
    int64_t (*locate)(struct queue *queue, int64_t id, bool is_file);
    /* Appends the ids of all that have had any. */
    void (*list_projects)(struct queue *queue, struct buf *ids);
    /* Has a job read together with the next that is found. */
    void (*expect)(struct queue *queue, int64_t project, int64_t id);
    void (*renew)(struct queue *queue, int64_t id);

    /* Copies an upload's content, which is dropped unless the file is soon saved. It blocks, but is safe from
     * any thread. */
    bool (*keep_content)(struct queue *queue, struct str project, int64_t id, const char *path,
                         struct fault *fault);
    /* Drops it now, unless the file has been saved. It blocks likewise. */
    void (*drop_content)(struct queue *queue, struct str project, int64_t id);
    /* Appends up to `len` bytes. */
    void (*read_content)(struct queue *queue, int64_t id, int64_t offset, size_t len, struct buf *out);
};

/* Four arguments: the arrays of a struct that has both. */
#define RECORD(object) \
    (object)->numbers, COUNT_OF((object)->numbers), (object)->texts, COUNT_OF((object)->texts)

#define IDS_EACH(id, ids) \
    for (const int64_t *(id) = (void *)(ids).at; (id) && (const char *)(id) < (ids).at + (ids).len; (id)++)

/* It does nothing to NULL. */
void queue_close(struct queue *queue);
bool queue_commit(struct queue *queue, struct fault *fault);

/* A copy that lasts until the commit. */
struct str queue_keep(struct queue *queue, struct str text);

/* Releases a buffer, and fails the round if that had failed. */
void queue_release(struct queue *queue, struct buf *buf);

/* It is made if need be. NULL once that has failed the round. */
const struct owner *queue_owner(struct queue *queue, struct str project, struct str key);
const struct owner *queue_owner_at(const struct queue *queue, int64_t id);

static inline int64_t queue_owner_count(const struct queue *queue) {
    return (int64_t)(queue->owners.len / sizeof(void *));
}

/* Appends about `most_bytes` of the events after a number, and returns the number of the last. */
int64_t queue_read_log(struct queue *queue, int64_t id, enum channel channel, int64_t after,
                       size_t most_bytes, struct buf *out);

/* The commonest. */

static inline bool queue_find(struct queue *queue, int64_t id, struct job *job) {
    return queue->ops->find(queue, id, job);
}

static inline void queue_save(struct queue *queue, const struct job *job) {
    queue->ops->save(queue, job);
}

static inline struct str queue_result(struct queue *queue, int64_t id) {
    return queue->ops->read_result(queue, id);
}

static inline void queue_fail_for_memory(struct queue *queue) {
    queue->ops->fail(queue, "out of memory");
}

#endif
