#ifndef WEIR_BASE_RANDOM_H
#define WEIR_BASE_RANDOM_H

#include <stdint.h>

/* SplitMix64: quick, repeatable from any seed, and not for secrets. `bound` is above 0. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound) {
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (uint64_t)((__extension__(unsigned __int128)(bits ^ bits >> 31) * bound) >> 64);
}

#endif
