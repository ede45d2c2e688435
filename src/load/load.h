/* The load generator of `weir bench` and of `make bench`. It decides when calls begin, and times them. What
 * they send, and which replies are good, is left to its user. */
#ifndef WEIR_LOAD_LOAD_H
#define WEIR_LOAD_LOAD_H

#include "net/fetch.h"

/* Makes one call after another. It starts a struct of the user's, which is zeros before the first call. */
struct caller {
    struct fetch fetch;
    struct loop *loop;
    void *context; /* the plan's */
    size_t number; /* of the call, from 0 */
    int status;    /* of its reply; 0 until there is one */

    struct load *load;
    struct list link;
    uint64_t due_ns, began_ns, content_ns;
    bool is_opening;
};

struct load_ops {
    size_t caller_size;
    /* Sets the pieces of the caller's fetch, which must last until the call ends. */
    void (*begin)(struct caller *caller);
    /* As a fetch's. `head` may be NULL. */
    void (*head)(struct caller *caller, const struct reply_head *reply);
    void (*body)(struct caller *caller, struct str bytes);
    /* Follows each `begin`. `fault` is NULL if the reply came whole. Returns whether the call succeeded. */
    bool (*end)(struct caller *caller, const struct fault *fault);
};

struct load_plan {
    const struct origin *origin;
    int (*connect)(void *context); /* as a pool's; may be NULL */
    const struct load_ops *ops;
    void *context;
    size_t calls, callers;
    /* Between the times at which two calls are due. One that finds no caller free waits, and its clock runs.
     * With 0, a call is due whenever a caller is free. */
    double gap_ns;
    int64_t duration_ms;    /* no call is due after this; 0 for no limit */
    int64_t timeout_ms;     /* for each call, from when it leaves */
    size_t opening_at_once; /* callers that may be waiting for their first content ever; 0 for all */
};

/* In nanoseconds from when each call was due, by nearest rank. */
struct percentiles {
    size_t count;
    uint64_t p50, p95, p99;
};

struct load_figures {
    size_t calls; /* that began */
    uint64_t wall_ns;
    struct percentiles latency, first_content; /* of those that succeeded */
    bool was_interrupted; /* by SIGINT, which fails those in flight with FAULT_STOPPING */
};

/* Blocks until every call has ended. Failed calls do not make it fail. */
bool load_run(const struct load_plan *plan, struct load_figures *figures, struct fault *fault);

/* For `body` to say that the reply's content has begun. Only the first in a call counts. */
void load_note_content(struct caller *caller);

#endif
