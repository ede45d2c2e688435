#include "policy/breaker.h"

#include <sys/param.h>

bool breaker_enter(struct breaker *breaker, int64_t now_ms) {
    breaker->probes += breaker->open_until_ms != 0;
    breaker->entered_ms = now_ms;
    return breaker->open_until_ms;
}

static void open_up(struct breaker *breaker, const struct breaking *settings, int64_t now_ms) {
    int64_t longest_ms = MAX(settings->max_open_ms, settings->open_ms);
    breaker->openings += breaker->openings * settings->open_ms < longest_ms;
    breaker->open_until_ms = now_ms + MIN(breaker->openings * settings->open_ms, longest_ms);
}

/* Each interval that it stays closed forgives one opening. */
static void turn_interval(struct breaker *breaker, const struct breaking *settings, int64_t now_ms) {
    if (now_ms < breaker->interval_end_ms)
        return;
    breaker->openings =
        MAX(breaker->openings - 1 - (now_ms - breaker->interval_end_ms) / settings->interval_ms, 0);
    breaker->interval_end_ms = now_ms + settings->interval_ms;
    breaker->interval_calls = breaker->interval_failures = 0;
}

/* While it is open, only a probe counts: the others began before it opened. */
static void take_probe(struct breaker *breaker, const struct breaking *settings, enum outcome outcome,
                       int64_t now_ms) {
    if (outcome == OUTCOME_GOOD)
        *breaker = (struct breaker){.openings = breaker->openings,
                                    .probes = breaker->probes,
                                    .interval_end_ms = now_ms + settings->interval_ms};
    else if (now_ms >= breaker->open_until_ms)
        open_up(breaker, settings, now_ms);
}

void breaker_leave(struct breaker *breaker, const struct breaking *settings, bool is_probe,
                   enum outcome outcome, int64_t now_ms) {
    breaker->probes -= is_probe;
    if (outcome == OUTCOME_UNKNOWN || (breaker->open_until_ms && !is_probe))
        return;
    breaker->failures = outcome == OUTCOME_BAD ? breaker->failures + 1 : 0;
    breaker->failed_ms = outcome == OUTCOME_BAD ? now_ms : breaker->failed_ms;
    if (breaker->open_until_ms) {
        take_probe(breaker, settings, outcome, now_ms);
        return;
    }
    turn_interval(breaker, settings, now_ms);
    breaker->interval_calls++;
    breaker->interval_failures += outcome == OUTCOME_BAD;
    bool fails_often =
        breaker->interval_calls >= settings->least_calls &&
        breaker->interval_failures * WHOLE_SHARE >= breaker->interval_calls * settings->failure_share;
    if (settings->failures && outcome == OUTCOME_BAD &&
        (breaker->failures >= settings->failures || fails_often)) {
        breaker->tripped_ms = now_ms;
        open_up(breaker, settings, now_ms);
    }
}
