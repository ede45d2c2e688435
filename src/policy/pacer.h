/* Keeping to a provider's rate limits. Time is an argument, and the caller supplies any lock.
 *
 * Each attempt takes a place in a line, measured by all that was asked for up to it, and may go once the
 * allowance has grown that far. A provider's headers put the allowance right, and so move every waiting
 * attempt at once. */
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

/* What a reply says of one limit. Each is -1 if it doesn't. */
struct limit_report {
    int64_t limit, remaining;
    int64_t full_in_ms, full_in_precision_ms;
};

struct pace_bucket {
    double capacity, per_ms; /* in the provider's units; 0 while they are unknown */
    double asked, allowed;   /* in Weir's, since the start */
    int64_t at_ms;

    /* The last report, and the recent totals that tell how the provider's units compare with Weir's. */
    double reported_place, reported_remaining;
    int64_t reported_ms;
    double their_recent, our_recent;
};

/* Zeros are one that knows of no limit. */
struct pacer {
    struct pace_bucket buckets[PACE_FLOWS];
    int64_t cools_until_ms;
};

/* For a limit that the operator has given. A `per_minute` of 0 is none. */
void pacer_set_limit(struct pacer *pacer, enum pace_flow flow, int64_t per_minute, int64_t burst,
                     int64_t now_ms);

/* Joins the line, and returns the place. `demand` is lowered to what a bucket can hold. */
struct pace pacer_join(struct pacer *pacer, struct pace *demand, int64_t now_ms);

/* For an attempt that will not be sent, or that used less than it asked for. */
void pacer_give_back(struct pacer *pacer, struct pace unused);

/* How long until an attempt at a place may go; with NULL, one more of the smallest kind. */
int64_t pacer_wait_ms(struct pacer *pacer, const struct pace *place, int64_t now_ms);

/* Takes what the reply to the attempt at `place` said. */
void pacer_correct(struct pacer *pacer, const struct pace *place,
                   const struct limit_report reports[PACE_FLOWS], int64_t sent_ms, int64_t now_ms);

/* The later of two cooldowns holds. */
void pacer_cool(struct pacer *pacer, int64_t until_ms);

#endif
