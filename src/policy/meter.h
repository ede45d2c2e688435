/* How much of one budget is used. It refills as time is shown to it, with no job to reset it. */
#ifndef WEIR_POLICY_METER_H
#define WEIR_POLICY_METER_H

#include "base/buf.h"
#include "policy/rules.h"

#define NEVER INT64_MAX

struct meter {
    const struct budget *budget;
    struct window window; /* a rolling one has no end */
    int128 used;
    struct buf slices; /* of a rolling window: what was charged when, oldest first */
    size_t expired;    /* slices at the front that no longer count */
};

void meter_init(struct meter *meter, const struct budget *budget, int64_t now_ms);
void meter_fini(struct meter *meter);

/* Time must not run backwards. */
void meter_advance(struct meter *meter, int64_t now_ms);

/* Charges, or if `amount` is negative refunds, a call that was admitted at `at_ms`. One from before the
 * window is ignored. */
void meter_charge(struct meter *meter, int64_t at_ms, int128 amount);

static inline int128 meter_left(const struct meter *meter) {
    return meter->used < meter->budget->limit ? meter->budget->limit - meter->used : 0;
}

/* When some of what is used will next stop counting, and no less than `amount` will be left; or NEVER. */
int64_t meter_refills_at(const struct meter *meter, int128 amount);

#endif
