/* What a client asked for, from its arrival to its settlement. */
#ifndef WEIR_GATEWAY_CALL_H
#define WEIR_GATEWAY_CALL_H

#include "gateway/bill.h"
#include "gateway/census.h"
#include "gateway/recount.h"

struct call;
struct sink;

/* A reply that is not a stream. */
struct answer {
    int status;
    struct str body;
    bool is_json;
};

/* Where a call's answer goes. It gets `reply` or `fail`; or `open`, any number of `write`, and `close`. Each
 * way, the call has been settled before the last, and is gone after it. None of them may call the call. */
struct sink_ops {
    void (*reply)(struct sink *sink, const struct call *call, const struct answer *answer);
    void (*fail)(struct sink *sink, const struct call *call, const struct fault *fault);
    void (*open)(struct sink *sink, const struct call *call);
    /* Always takes the events. Returns false to hold the provider back until call_resume. */
    bool (*write)(struct sink *sink, struct str events);
    void (*close)(struct sink *sink);
};

struct sink {
    const struct sink_ops *ops;
    struct call *call; /* NULL when it has none */
};

/* A sink may read these. */
struct call {
    int64_t id;
    const struct model *model;
    const struct model *downgraded_from; /* what the client asked for, if it is not `model` */
    struct asking asking;
    struct passage passage;
    int64_t imposed_cap; /* if Weir allowed less output than the caller could have had; otherwise 0 */
    struct claim claim;
    struct attempt attempt;

    struct station *station;
    struct list link;
    struct sink *sink; /* NULL once it has gone */
    struct buf body;
    struct arena arena;
    struct envelope envelope;
    const struct model *cheaper;
    struct guard guard;
    struct recount *recount;
    struct census census;
    struct quote quote;
    struct timer
        timer; /* for a stream's heartbeats, and for a wait for usage that nobody else is waiting on */
    struct task reaper;
    bool is_counting, is_tracing, has_timer, is_open, is_finishing, is_over;
};

struct order {
    int64_t id; /* from port_new_id */
    struct account *key;
    const struct dialect *dialect;
    enum action action;
    struct str model;   /* if the path names it */
    struct str headers; /* the client's that belong to its dialect, as lines */
    bool is_beta;
    struct buf body;      /* the call takes it over, even if it can't start */
    struct str tag, user; /* for reports; either may be empty */
};

/* Never calls the sink before returning. */
bool call_start(struct station *station, struct order *order, struct sink *sink, struct fault *fault);

void call_resume(struct call *call);

/* The sink has gone. */
void call_abandon(struct call *call);

/* Ends every call of a station that is stopping. */
void call_abort_all(struct station *station);

#endif
