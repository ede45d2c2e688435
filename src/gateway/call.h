/* What a client asked for, from its arrival to its settlement. */
#ifndef WEIR_GATEWAY_CALL_H
#define WEIR_GATEWAY_CALL_H

#include "gateway/recall.h"

struct call;
struct sink;

/* Where a call's answer goes. It gets `reply` or `fail`; or `open`, any number of `write`, and `close`. Each
 * way, the call is no longer the sink's after the last. It has been settled by then, unless the order's own
 * timeout ended a plain one. None of them may call the call. */
struct sink_ops {
    void (*reply)(struct sink *sink, const struct call *call, const struct answer *answer);
    void (*fail)(struct sink *sink, const struct call *call, const struct fault *fault);
    void (*open)(struct sink *sink, const struct call *call);
    /* Always takes the events. Returns false to hold the provider back until call_resume. */
    bool (*write)(struct sink *sink, struct str events);
    void (*close)(struct sink *sink, const struct call *call);
    bool takes_errors_whole; /* by `reply` or `fail`, even after `open` */
};

struct sink {
    const struct sink_ops *ops;
    struct call *call; /* NULL when it has none */
};

/* What a rule did to a call, to test its client. */
enum injected {
    INJECTED_DELAY = 1,
    INJECTED_ABORT = 2,
};

struct call {
    /* A sink may read these. */
    int64_t id;
    const struct model *downgraded_from; /* what the client asked for, if a cheaper model serves it */
    struct leg *leg;        /* the one that answers, or whose failure is the call's; may be NULL */
    int64_t attempts;       /* that were sent */
    int128 pico_usd;        /* of them all, once it is over */
    int64_t retry_after_ms; /* if it is refused for a provider's limit */
    unsigned injected;
    struct recall *recall; /* NULL if it doesn't use the cache */

    struct brief brief;
    struct list link;
    struct sink *sink; /* NULL once it has gone */
    struct buf body;
    struct arena arena;
    const struct model *model, *cheaper;
    struct leg *legs;      /* newest first */
    struct leg *finishing; /* the one that has given its finish reason, and has yet to end */
    int64_t next_id, downgrade_at;

    /* One timer serves them all, and the legs. Each is NEVER if it isn't wanted. */
    struct timer timer;
    int64_t started_ms, delayed_until_ms, again_ms, hedge_ms, heartbeat_ms, give_up_ms;
    struct task reaper;
    struct minutes *minutes; /* NULL unless it is audited */
    bool has_callers_deadline, has_timer, has_hedged, is_unwanted, is_tracing, is_open, is_over, is_retired;
    bool is_for_others; /* it was cancelled, but identical calls wait for it */
};

/* Why the books refused it, if they did. */
static inline const struct obstacle *call_obstacle(const struct call *call) {
    static const struct obstacle none;
    return call->leg      ? &call->leg->claim.ticket.obstacle
           : call->recall ? &call->recall->claim.ticket.obstacle
                          : &none;
}

/* Of all its attempts that have ended. */
struct usage call_usage(const struct call *call);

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
    struct heading heading;
    int64_t timeout_ms; /* the caller's own; 0 for none */
    enum purpose purpose;
    const struct tether *tether; /* may be NULL; it must last until the sink has its answer */
    bool is_weirs_own;           /* made for the cache, so it goes to the model that it names and no other */
};

/* If it succeeds, the sink may have had its answer already. */
bool call_start(struct station *station, struct order *order, struct sink *sink, struct fault *fault);

void call_resume(struct call *call);

/* The sink has gone. */
void call_abandon(struct call *call);

/* The same, but the sink stays to learn the cost. */
void call_cancel(struct call *call);

/* Ends every call of a station that is stopping. */
void call_abort_all(struct station *station);

#endif
