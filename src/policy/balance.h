/* Choosing among targets that are all fit to be called. */
#ifndef WEIR_POLICY_BALANCE_H
#define WEIR_POLICY_BALANCE_H

#include "policy/traffic.h"

enum {
    MOST_TARGETS = 64 /* of a model, so that a set of them fits a word */
};

struct candidate {
    int64_t weight, in_flight, latency_us, cost;
    uint64_t identity; /* the same on every gateway, and across reloads */
};

/* Returns the index of one of `set`, which isn't empty. With a `conversation` other than 0 it is the same one
 * for as long as that is in the set, and conversations are spread by weight. */
size_t balance_pick(const struct candidate *candidates, uint64_t set, enum balance balance,
                    uint64_t conversation, uint64_t *random);

#endif
