/* An attempt's request for leave to spend, and the answer. */
#ifndef WEIR_POLICY_TICKET_H
#define WEIR_POLICY_TICKET_H

#include "base/fault.h"
#include "policy/account.h"

enum verdict {
    VERDICT_WAIT,
    VERDICT_GRANTED,
    VERDICT_REFUSED,
    VERDICT_COUNT_FIRST, /* and ask again */
    VERDICT_RECOUNT,     /* at the provider, and ask again */
    VERDICT_DOWNGRADE,   /* and ask again */
    VERDICT_AFFORDABLE,  /* for a trial, which takes nothing */
};

enum obstacle_kind {
    OBSTACLE_BUDGET_SPENT, /* it would not fit even if every hold were freed */
    OBSTACLE_BUDGET_HELD,
    OBSTACLE_RATE,
    OBSTACLE_BURST, /* the call alone is more than the bucket holds */
    OBSTACLE_PARALLEL,
    OBSTACLE_STORE,
    OBSTACLE_KEY, /* it ended after the call came in */
};

/* A rate limit as a refused client should see it. */
struct gauge {
    int64_t per_minute; /* 0 if there is no such limit */
    int64_t remaining, full_in_ms;
};

/* Why a ticket waits, or was refused. */
struct obstacle {
    enum obstacle_kind kind;
    enum flow flow;
    struct account *account;
    const struct budget *budget;
    int64_t left, needed;
    int64_t refills_at_ms; /* of a budget, by the wall clock; or NEVER */
    int64_t clears_in_ms;  /* how long until waiting alone would do; or NEVER */
    int64_t fitting_cap;
    struct gauge gauges[FLOW_COUNT];
};

struct ticket {
    struct account *key;
    struct amount input;      /* the most that the attempt can cost before any output */
    struct amount per_output; /* and for each token of the cap */
    int64_t cap;              /* the books may lower it to anything from `least_cap` to `lowered_cap` */
    int64_t least_cap, lowered_cap;
    int64_t expected_tokens; /* what it takes from the buckets of tokens */
    int64_t guessed_tokens;  /* the part of that which they need not hold, as the caller never asked for it */
    bool bound_is_loose;     /* counting the prompt would lower `input` */
    bool guess_is_rough;     /* and would correct `expected_tokens` */
    bool can_be_recounted;   /* the provider could count it, which might lower `input` */
    bool is_repeat;          /* of a call that the rate limits have let in already */
    bool is_trial, is_quote; /* the second is a trial that no budget stands in the way of */
    bool is_let_in;          /* it has been counted as a request already, or is none */
    bool takes_no_slot;      /* among the parallel calls */
    bool is_background;      /* it never waits, and leaves part of each limit to those who do */
    int64_t downgrade_at; /* the share of a project's budget, in millionths, from which to answer DOWNGRADE;
                             or 0 */
    const struct budget *day_limit; /* the caller's own, on its project's tokens in the UTC day; or NULL */

    enum verdict verdict;
    struct amount held;
    int64_t at_ms; /* when it was granted, which fixes the windows that it is charged in */
    struct obstacle obstacle;

    struct list queue;
    int64_t asked_ms; /* by the steady clock */
};

static inline int128 ticket_bound(const struct ticket *ticket, enum unit unit, int64_t cap) {
    return ticket->input.in[unit] + (int128)ticket->per_output.in[unit] * cap;
}

/* Words a refusal for the client. */
void ticket_explain(const struct ticket *ticket, struct fault *fault);

#endif
