/* A node's turn at one project's jobs. Its keys are:
 *
 *   head                  whose turn it is, the last entry's number, and the bytes that are stored
 *   counts                by priority and key: how many jobs there are in each unfinished status
 *   jobs, forms, results, names, batches, files, pushes, pulls, forges, feedback       hashes of records
 *   queue:PRIORITY:KEY    a stream, whose entries have a number and a job's id for their own
 *   streamed              the ids of those, from which lost streams are made again
 *   dead                  the stream of dead letters
 *   log:JOB:CHANNEL       a stream of events
 *   listed:IS_BATCH:STATUS, delayed, ended, files:used, children:JOB, live:JOB          ids, for finding them
 *   file:ID               an upload's content */
#ifndef WEIR_CLUSTER_TURN_H
#define WEIR_CLUSTER_TURN_H

#include <inttypes.h>

#include "base/list.h"
#include "cluster/queue.h"

#define LISTED_KEY "listed:%d:%" PRId64

struct kept_piece {
    struct log_piece piece;
    struct kept_piece *next;
};

/* A job as the turn found it, and as it will leave it. */
struct kept_job {
    int64_t id;
    struct job before, now;
    bool was_there, is_there, is_renewed;
    int64_t entry; /* its number in a stream */
    int64_t log_bytes;
    struct str name; /* that it was made under */
    struct kept_piece *pieces[CHANNELS], *last_pieces[CHANNELS];
    struct list changed;
};

/* The unfinished jobs of one owner and priority, and their stream. */
struct row {
    struct list link;
    int64_t owner, priority;
    int64_t stored[JOB_DONE], counts[JOB_DONE]; /* by status, as the turn found and will leave them */
    struct key_text stream;

    struct buf peeked; /* of struct entry_id */
    size_t delivered;  /* of those */
};

struct entry_id {
    int64_t entry, job;
};

struct turn {
    struct list link;
    struct redis_queue *queue;
    int64_t project;
    struct str start, head, name;
    struct key_text texts[3];

    struct map jobs, cells;
    struct list changed, rows;
    struct changes changes;
    int64_t stored_bytes, bytes, stored_entries, entries;
    int64_t next_id, end_id, id_count;
    int64_t dead_change; /* in the number of dead letters */
    size_t expected;     /* how much of the queue's it has read */
    bool has_added, has_queued;
};

struct redis_queue {
    struct queue base;
    const struct cluster *cluster;
    struct redis redis;
    struct list turns;
    struct turn *turn;   /* that was last entered; or NULL */
    struct buf expected; /* pairs of a project and an id */
    struct buf damaged;  /* ids of projects whose streams don't agree with their counts */
    int64_t turn_count;
    bool has_entered, has_failed;
};

static inline struct redis_queue *redis_queue_of(struct queue *queue) {
    return CONTAINER_OF(queue, struct redis_queue, base);
}

static inline struct turn *turn_of(struct queue *queue) {
    return redis_queue_of(queue)->turn;
}

static inline struct redis *link_of(struct turn *turn) {
    return &turn->queue->redis;
}

/* It lasts to the end of the block. */
#define START_OF(queue, project)                                          \
    project_start(&(struct key_text){""}, redis_queue_of(queue)->cluster, \
                  tag_of(queue_owner_at(queue, project)->project_name))

/* Zeros that last until the commit; NULL once that has failed the round. */
void *turn_alloc(struct turn *turn, size_t size);

/* Turns. */

void turn_enter(struct queue *base, int64_t project);

/* Applies and ends every turn. */
void turns_end(struct redis_queue *queue);

/* Appends to a buffer of ids the projects that one stands for: itself, or if it is 0, all. */
void projects_meant(struct queue *queue, int64_t project, struct buf *ids);

/* Records. Each of these takes NULL for a turn, after a failure. */

/* Reads those that it has not read. */
void turn_fetch(struct turn *turn, const int64_t *ids, size_t count);

/* NULL if there is none. */
struct kept_job *turn_job(struct turn *turn, int64_t id);

/* One that is not in Redis. */
struct kept_job *turn_new_job(struct turn *turn, int64_t id);
void turn_change(struct turn *turn, struct kept_job *job);

/* A field of one of the hashes, which is empty if it isn't there. It is copied, and `value` is released. */
struct str turn_get(struct turn *turn, const char *table, struct str field);
void turn_put(struct turn *turn, const char *table, struct str field, struct buf *value);

/* Reads fields, which are ids, ahead of their use. */
void turn_fetch_cells(struct turn *turn, const char *table, const int64_t *ids, size_t count);

/* Adds all that it has changed to its `changes`. */
void turn_write_records(struct turn *turn);

/* Indexes and streams. */

/* It is made if need be. */
struct row *turn_row(struct turn *turn, int64_t owner, int64_t priority);
void turn_read_counts(struct turn *turn, const redisReply *counts);
void turn_write_counts(struct turn *turn);

/* Moves a job that has changed from where it was listed to where it now belongs. */
void turn_reindex(struct turn *turn, struct kept_job *job);

/* Has the group deliver what the turn took. This must come before its other changes. */
void turn_write_deliveries(struct turn *turn, struct changes *changes);

struct kept_job *turn_take(struct turn *turn, int64_t owner);
void turn_renew(struct turn *turn, struct kept_job *job);
void turn_select_next(struct turn *turn, int64_t owner, struct buf *ids);
void turn_select_lost(struct turn *turn, int64_t lease_ms, struct buf *ids);

/* Makes the streams again from the records. It must be all that the turn does. */
void turn_mend(struct turn *turn);

/* Appends the ids in a reply. */
void append_ids(struct buf *ids, const redisReply *reply);

extern const struct annex_ops redis_annex_ops;
bool redis_keep_content(struct queue *queue, struct str project, int64_t id, const char *path,
                        struct fault *fault);
void redis_drop_content(struct queue *queue, struct str project, int64_t id);
void redis_read_content(struct queue *queue, int64_t id, int64_t offset, size_t len, struct buf *out);

/* Takes a job's push, if it has one, off its pull request. */
void redis_remove_push(struct queue *queue, int64_t job);

#endif
