/* The semantic cache's guards: a second look at two texts, for the differences that embeddings blur. */
#ifndef WEIR_CACHE_GUARD_H
#define WEIR_CACHE_GUARD_H

#include "base/str.h"

enum {
    GUARD_MOST_BYTES = 2048
};

enum resemblance {
    RESEMBLANCE_NONE,     /* they differ in a number, name, identifier, operator, negation, order or code */
    RESEMBLANCE_DOUBTFUL, /* only in ordinary words, which a model could judge */
    RESEMBLANCE_SAME,
};

/* Two users' turns, as valid UTF-8 of at most GUARD_MOST_BYTES. The verdict rests on their words alone, so it
 * is the same for every embedder. Symmetric, and safe on any thread. It takes no heap, and under 256 KB of
 * stack. */
enum resemblance guard_compare(struct str a, struct str b);

#endif
