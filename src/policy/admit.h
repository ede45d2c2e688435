/* Whether one ticket fits the budgets and limits of its key, its project and the gateway. */
#ifndef WEIR_POLICY_ADMIT_H
#define WEIR_POLICY_ADMIT_H

#include "policy/ticket.h"

/* Takes from every account and answers GRANTED, or takes from none and fills in the obstacle. WAIT means that
 * the obstacle may clear. An account that yields in `round` is treated as full. */
enum verdict admit(struct ticket *ticket, struct moment now, uint64_t round);

/* What a granted ticket gives back, and is charged. */
struct release {
    struct account *key;
    struct amount held;
    int64_t expected_tokens, at_ms;
    struct tally used;
    bool took_no_slot;
};

struct release release_of(const struct ticket *ticket, struct tally used);
void release_apply(const struct release *release, struct moment now);

#endif
