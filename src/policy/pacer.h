/* Keeping to a provider's rate limits. Time is an argument, and the caller supplies any lock.
 *
 * Attempts stand in a line, and each may go once the provider's buckets hold enough for it and for all that
 * are ahead of it. A provider's headers put the buckets right, and so move every waiting attempt at once. */
#ifndef WEIR_POLICY_PACER_H
#define WEIR_POLICY_PACER_H

#include "base/check.h"
#include "base/str.h"

enum pace_flow {
    PACE_REQUESTS,
    PACE_TOKENS,
    PACE_OUTPUT_TOKENS,
    PACE_FLOWS,
};

/* An amount in each flow, by Weir's own estimates. */
struct pace {
    double in[PACE_FLOWS];
};

/* What a reply says of one limit. Each number is -1 if it doesn't. */
struct limit_report {
    int64_t limit, remaining;
    int64_t full_in_ms, full_in_precision_ms;
    bool is_dated; /* the time came as a date */
};

struct pace_bucket {
    double capacity, per_ms, level; /* in the provider's units; 0 while they are unknown */
    int64_t at_ms;

    /* The last report, and the recent totals that tell how the provider's units compare with Weir's. */
    double reported_sent, reported_remaining;
    int64_t reported_ms;
    double their_recent, our_recent;
};

/* One attempt's. It must stay where it is from pacer_join until pacer_depart or pacer_leave. */
struct pace_turn {
    struct pace_turn *ahead, *behind;
    struct pace demand;
    struct pace place; /* all that will have been sent once it has gone */
};

/* Zeros are one that knows of no limit. */
struct pacer {
    struct pace_bucket buckets[PACE_FLOWS];
    struct pace sent; /* since the start */
    struct pace_turn *last;
    int64_t cools_until_ms;
};

/* For a limit that the operator has given. A `per_minute` of 0 is none. */
void pacer_set_limit(struct pacer *pacer, enum pace_flow flow, int64_t per_minute, int64_t burst,
                     int64_t now_ms);

/* The turn's demand is `demand`, lowered to what a bucket can hold. */
void pacer_join(struct pacer *pacer, struct pace_turn *turn, struct pace demand);

/* How long until a turn comes; with NULL, that of one more attempt of the smallest kind. */
int64_t pacer_wait_ms(struct pacer *pacer, const struct pace_turn *turn, int64_t now_ms);

/* The two ways out of the line: to be sent, and not to be. */
void pacer_depart(struct pacer *pacer, struct pace_turn *turn, int64_t now_ms);
void pacer_leave(struct pacer *pacer, struct pace_turn *turn);

/* For an attempt that departed and used less than it asked for; or more, if `unused` is negative. */
void pacer_give_back(struct pacer *pacer, struct pace unused, int64_t now_ms);

/* Takes what the reply to a turn that departed at `sent_ms` said. */
void pacer_correct(struct pacer *pacer, const struct pace_turn *turn,
                   const struct limit_report reports[PACE_FLOWS], int64_t sent_ms, int64_t now_ms);

/* The later of two cooldowns holds. */
void pacer_cool(struct pacer *pacer, int64_t until_ms);

#endif
