/* Whether one ticket fits the budgets and limits of its key, its project and the gateway. */
#ifndef WEIR_POLICY_ADMIT_H
#define WEIR_POLICY_ADMIT_H

#include "policy/ticket.h"

/* Takes from every account and answers GRANTED, or takes from none and fills in the obstacle. WAIT means that
 * the obstacle may clear. An account that yields in `round` is treated as full. */
enum verdict admit(struct ticket *ticket, struct moment now, uint64_t round);

/* Whether its project has spent the share of a budget from which it is answered DOWNGRADE. */
bool ticket_must_downgrade(const struct ticket *ticket);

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

/* What tickets take of an account: each unit, then these. */
enum {
    FOOTPRINT_SLOTS = UNIT_COUNT,
    FOOTPRINT_BUCKETS, /* one for each flow, on a throttle's scale */
    FOOTPRINT_PARTS = FOOTPRINT_BUCKETS + FLOW_COUNT,
};

struct footprint {
    int128 in[FOOTPRINT_PARTS];
};

#define BOUNDLESS ((int128)1 << 120)
#define BOUNDLESS_FOOTPRINT ((struct footprint){{BOUNDLESS, BOUNDLESS, BOUNDLESS, BOUNDLESS, BOUNDLESS}})

/* Of one that was granted. */
struct footprint ticket_footprint(const struct ticket *ticket);

/* What it changes, if what was used still counts as held. */
struct footprint release_footprint(const struct release *release);

void account_add_footprint(struct account *account, const struct footprint *footprint);

/* How much of an account others may have, for `admit` to have been right in granting a ticket. Of each unit,
 * that is all that was ever spent, is unsettled or is held. Spending that the books have yet to hear of is
 * thus counted against every window. */
struct footprint ticket_room(const struct ticket *ticket, const struct account *account);

#endif
