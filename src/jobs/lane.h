/* Whose job runs next. Each key has a lane, and each project one of its own, for its webhooks and its totals.
 */
#ifndef WEIR_JOBS_LANE_H
#define WEIR_JOBS_LANE_H

#include "gateway/gateway.h"
#include "store/queue.h"

struct load {
    int64_t unfinished, running, delayed, open;
    uint64_t served_in; /* the turn in which it last started one */
};

struct lane {
    int64_t id;
    struct account *account;
    uintptr_t address; /* of the account */
    struct lane *project;
    struct list link;
    struct list members, member; /* a project's has its own and its keys' */
    int64_t queued;
    struct load own, all; /* the second is a project's, as is the next */
    int64_t stored_bytes;
    int64_t next_id; /* of the job at its head, as last seen */

    /* After a refusal it starts few jobs, and twice as many at each tick. */
    int64_t allowance, stride, paused_until_ms;
    struct buf reason; /* of the last refusal, while it is slowed */

    /* A project's, in a cluster. */
    struct list watched, entered; /* in the lists of those names */
    int64_t sweep_ms;             /* by the calendar */
    bool is_stale;                /* its jobs are to be counted again before then */
};

struct lanes {
    struct queue_watcher watcher;
    struct store *store;
    struct buf by_id; /* pointers */
    struct map by_address;
    struct list ready;
    struct list watched; /* projects that are to be looked at again */
    int64_t due_ms;      /* none is before this */
    struct list entered; /* those that were counted in this round */
    uint64_t turn;
};

/* The queue's watcher fills them. */
void lanes_init(struct lanes *lanes, struct store *store);
void lanes_fini(struct lanes *lanes);

/* It is made if need be. NULL only if the queue has failed. */
struct lane *lanes_open(struct lanes *lanes, struct queue *queue, const struct account *account);

struct lane *lanes_at(const struct lanes *lanes, int64_t id);

/* Counts `count` jobs like this one, whose `bytes` are their sum, in; or with a `sign` of -1, out. */
void lanes_count(struct lanes *lanes, const struct job *job, int64_t count, int sign);

/* Takes a turn for the lane that has least running, of the project that has; or returns NULL. */
struct lane *lanes_pick(struct lanes *lanes, int64_t now_ms);

/* It has nothing to give, whatever its count says, until it is next counted. */
void lane_set_aside(struct lane *lane);

void lane_slow(struct lane *lane, struct str reason, int64_t until_ms);
void lanes_tick(struct lanes *lanes, int64_t now_ms);

void lane_see_next(struct lane *lane, struct queue *queue);

/* Sets each project's depth and age in the counters. */
void lanes_gauge(const struct lanes *lanes, int64_t now_ms, struct counters *counters);

#endif
