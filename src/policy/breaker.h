/* Whether a target is fit to be called. A breaker that opens is a target that is ejected: it is one
 * mechanism. Time is an argument, and the caller supplies any lock. */
#ifndef WEIR_POLICY_BREAKER_H
#define WEIR_POLICY_BREAKER_H

#include "policy/traffic.h"

/* Zeros are a closed one. */
struct breaker {
    int64_t failures;      /* in a row */
    int64_t open_until_ms; /* 0 while it is closed; past that time it is half open */
    int64_t openings;      /* lately, each of which makes the next longer */
    int64_t tripped_ms;    /* when it went from closed to open */
    int64_t failed_ms;     /* the last failure that counted */
    int64_t probes;        /* in flight */
    int64_t entered_ms;    /* by the latest attempt */
    int64_t interval_end_ms, interval_calls, interval_failures;
};

enum outcome {
    OUTCOME_UNKNOWN, /* it says nothing of the target */
    OUTCOME_GOOD,
    OUTCOME_BAD,
};

static inline bool breaker_has_room_to_probe(const struct breaker *breaker, const struct breaking *settings) {
    return breaker->probes < settings->probes;
}

/* For a call that has nowhere else to go. A probe that is slow, or still waits for its hold, keeps it out
 * only briefly. */
static inline bool breaker_takes_last_resort(const struct breaker *breaker, const struct breaking *settings,
                                             int64_t now_ms) {
    return breaker_has_room_to_probe(breaker, settings) || now_ms - breaker->entered_ms >= 1000;
}

static inline bool breaker_is_ejected(const struct breaker *breaker, const struct breaking *settings,
                                      int64_t now_ms) {
    return settings->failures && breaker->open_until_ms &&
           (now_ms < breaker->open_until_ms || !breaker_has_room_to_probe(breaker, settings));
}

/* One that no call comes to probe stays half open for ever, and soon says nothing of its target. */
static inline bool breaker_is_lately_open(const struct breaker *breaker, int64_t now_ms) {
    return breaker->open_until_ms && now_ms < breaker->open_until_ms + 60000;
}

/* Returns whether the attempt is a probe, which breaker_leave must be told. */
bool breaker_enter(struct breaker *breaker, int64_t now_ms);
void breaker_leave(struct breaker *breaker, const struct breaking *settings, bool is_probe,
                   enum outcome outcome, int64_t now_ms);

#endif
