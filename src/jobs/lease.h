/* A crew holds all its runs under one lease, which its loop renews for as long as that turns. Leases are not
 * on disk: whoever has the lock on the data directory knows that every earlier holder is dead. */
#ifndef WEIR_JOBS_LEASE_H
#define WEIR_JOBS_LEASE_H

#include <stdatomic.h>

#include "net/loop.h"

struct keeper;
struct crew;

struct lease {
    struct timer renewal; /* the loop's */
    atomic_bool is_renewed;
    int64_t age_ms; /* the keeper's, as is the next */
    bool has_lapsed;
};

/* On the loop. */
void lease_open(struct lease *lease, struct loop *loop);
void lease_close(struct lease *lease);

/* The rest are for the keeper's thread, until it drains: crews may then be gone. */

/* Ages every lease by one tick, and takes back the runs under those that have lapsed. Ticks are counted, and
 * no clock is read, so that time in which the keeper could not run either is held against nobody. */
void leases_tick(struct keeper *keeper, int64_t tick_ms);

bool leases_any_held(const struct keeper *keeper);

/* The next in turn of the crews that hold a lease. There must be one. */
struct crew *leases_next_holder(struct keeper *keeper);

#endif
