/* What a semantic cache in shadow mode would have done, kept as evidence for choosing a threshold. */
#ifndef WEIR_CACHE_SHADOW_H
#define WEIR_CACHE_SHADOW_H

#include "cache/cache.h"

/* Below this cosine nothing is looked at. */
#define SHADOW_LEAST_SIMILARITY 0.5F

/* These numbers are stored. */
enum shadow_verdict {
    SHADOW_MISSED,
    SHADOW_RIGHT, /* the stored answer agrees with the one that the call then got */
    SHADOW_WRONG,
    SHADOW_UNKNOWN, /* they could not be compared */
};

/* One lookup. Only a wrong one keeps its texts. */
struct sighting {
    enum shadow_verdict verdict;
    float similarity;
    int64_t pico_usd; /* that a hit would have saved */
    struct str project, model, asked, matched;
};

/* Copies it. Safe from any thread. */
void shadow_note(struct cache *cache, const struct sighting *sighting, uint32_t era);

/* Writes the member "shadow" of an object: for each model, what each threshold would have done, and the
 * latest wrong matches. It is not for a loop. */
bool shadow_report(struct cache *cache, struct cache_scope scope, struct buf *out, struct fault *fault);

#endif
