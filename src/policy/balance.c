#include "policy/balance.h"

#include <math.h>

#include "base/random.h"

#define DRAWS (UINT64_C(1) << 53)

static double load_of(const struct candidate *candidate, enum balance balance) {
    double queue = (double)(candidate->in_flight + 1) / (double)candidate->weight;
    switch (balance) {
    case BALANCE_LEAST_REQUESTS:
        return queue;
    case BALANCE_LATENCY: /* a provider is not slowed by one more call as a small server is, so the queue
                             counts for little */
        return (double)candidate->latency_us * (1 + (double)candidate->in_flight / 100);
    case BALANCE_COST:
        return (double)candidate->cost;
    default:
        return 0;
    }
}

/* Among those with the least load, each draws a waiting time for its weight, and the shortest wins. */
size_t balance_pick(const struct candidate *candidates, uint64_t set, enum balance balance,
                    uint64_t conversation, uint64_t *random) {
    size_t best = (size_t)__builtin_ctzll(set);
    double best_load = INFINITY, best_draw = INFINITY;
    for (uint64_t rest = set & (set - 1) ? set : 0; rest; rest &= rest - 1) {
        size_t index = (size_t)__builtin_ctzll(rest);
        const struct candidate *candidate = &candidates[index];
        uint64_t seed = conversation ^ candidate->identity;
        double load = conversation ? 0 : load_of(candidate, balance);
        double draw = -log((double)(random_below(conversation ? &seed : random, DRAWS) + 1) / (double)DRAWS) /
                      (double)candidate->weight;
        if (load < best_load || (load == best_load && draw < best_draw)) {
            best = index;
            best_load = load;
            best_draw = draw;
        }
    }
    return best;
}
