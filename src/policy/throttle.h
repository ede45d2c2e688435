/* A token bucket. It may be overdrawn, and then refills from below empty. */
#ifndef WEIR_POLICY_THROTTLE_H
#define WEIR_POLICY_THROTTLE_H

#include "policy/rules.h"

#define MINUTE_MS INT64_C(60000)

/* Zeros are a full bucket. */
struct throttle {
    int128 missing; /* from full, in sixty-thousandths, so that a millisecond refills a whole number */
    int64_t at_ms;
};

static inline void throttle_advance(struct throttle *throttle, const struct rate *rate, int64_t now_ms) {
    int128 missing = throttle->missing - (int128)(now_ms - throttle->at_ms) * rate->per_minute;
    *throttle = (struct throttle){MAX(missing, 0), now_ms};
}

/* How long until it can have given out `count`. */
static inline int64_t throttle_wait_ms(const struct throttle *throttle, const struct rate *rate,
                                       int64_t count) {
    int128 short_by = throttle->missing - (int128)(rate->burst - count) * MINUTE_MS;
    return short_by > 0 ? saturate((short_by + rate->per_minute - 1) / rate->per_minute) : 0;
}

static inline int64_t throttle_remaining(const struct throttle *throttle, const struct rate *rate) {
    int128 level = (int128)rate->burst * MINUTE_MS - throttle->missing;
    return level > 0 ? (int64_t)(level / MINUTE_MS) : 0;
}

#endif
