/* What the headers of a provider's reply say of its limits. */
#ifndef WEIR_DIALECT_ADVICE_H
#define WEIR_DIALECT_ADVICE_H

#include "policy/pacer.h"

struct advice {
    struct limit_report limits[PACE_FLOWS];
    int64_t retry_after_ms; /* -1 if it says none that can be read */
    bool has_limits, forbids_retry;
    bool is_exact, splits_tokens; /* it has had the better of two headers that say the same */
};

void advice_init(struct advice *advice);

/* `now_ms` is by the wall clock. */
void advice_read(struct advice *advice, struct str name, struct str value, int64_t now_ms);

/* Reads a length of time such as "1m13.588s" or "2.5", whose bare unit is a second. Returns -1 if it can't.
 */
int64_t advice_duration_ms(struct str text);

#endif
