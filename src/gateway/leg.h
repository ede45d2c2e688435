/* One attempt with all that surrounds it, in order: prepare, hold, wait for the provider's pace, send,
 * settle. */
#ifndef WEIR_GATEWAY_LEG_H
#define WEIR_GATEWAY_LEG_H

#include "gateway/attempt.h"
#include "gateway/census.h"
#include "gateway/itinerary.h"
#include "gateway/recount.h"

struct leg;

struct leg_ops {
    /* As an attempt's. */
    void (*events)(struct leg *leg, struct str bytes, enum message_kind kind);
    /* It has been settled, and has its `ending` and any `fault`. */
    void (*ended)(struct leg *leg);
    /* Its `due_ms` has changed, or it has stopped being busy. */
    void (*changed)(struct leg *leg);
};

enum purpose {
    PURPOSE_CALL,
    PURPOSE_JOB,   /* it gives way to calls, and is refused where they would wait */
    PURPOSE_TRIAL, /* it stops at learning that the rules and the budgets allow it */
    PURPOSE_QUOTE, /* it stops at learning what it would cost */
};

/* The limits of a larger piece of work that a call is part of. */
struct tether {
    int64_t spare_tokens;           /* that its failed attempts may use, and still be followed by another */
    const struct budget *day_limit; /* as a ticket's */
};

/* What all the legs of a call share. */
struct brief {
    const struct leg_ops *ops;
    struct station *station;
    struct view *view;
    struct asking asking;
    struct itinerary itinerary;
    struct account *key;
    enum purpose purpose;
    bool is_let_in, takes_no_slot; /* as a ticket's */
    const struct tether *tether;   /* may be NULL */
    struct str tag, user;
    int64_t deadline_ms; /* or NEVER */
};

#define LOG_IDS(call_id, brief) \
    ((struct log_ids){id_format(call_id).text, trace_format(&(brief)->asking.trace).text})

/* A job that queued for a provider's limit would stand in the way of calls. */
static inline int64_t leg_patience_ms(const struct brief *brief) {
    return brief->purpose == PURPOSE_JOB ? 500 : NEVER;
}

enum leg_state {
    LEG_ASKING,
    LEG_PACING,
    LEG_SENT,
    LEG_OVER,
};

/* Zero it, and set the fields before `state`, the id in the claim's entry and the envelope. */
struct leg {
    struct brief *brief;
    struct stop_off stop;
    struct guard guard; /* what the call's other attempts have left of it */
    struct leg *next;

    enum leg_state state;
    int64_t due_ms; /* when to call leg_tick; or NEVER */
    bool was_held, is_counting;
    int64_t imposed_cap; /* if Weir allowed less output than the caller could have had; otherwise 0 */

    int64_t first_content_ms, ended_ms; /* 0 until then */
    enum ending ending;
    enum failure failure;
    struct fault *fault;    /* NULL if the provider's own words say how it ended */
    int status;             /* that the provider gave, or that its error implies */
    int64_t retry_after_ms; /* -1 if none is known */
    bool forbids_retry;

    struct passage passage;
    struct claim claim;
    struct quote quote;
    struct census census;
    struct recount *recount;
    struct visit visit;
    struct envelope envelope;
    struct attempt attempt;
    int64_t not_before_ms, patient_until_ms;
};

/* If it fails, the leg is over, and `ended` is not called. Nor is anything else before this returns. */
bool leg_start(struct leg *leg, int64_t downgrade_at);

void leg_tick(struct leg *leg);

/* Settles it without calling `ended`. It does nothing to one that is over. */
void leg_stop(struct leg *leg, enum ending ending);

void leg_explain_wait(int64_t wait_ms, struct fault *fault);

/* It must be over, and not counting. */
void leg_fini(struct leg *leg);

#endif
