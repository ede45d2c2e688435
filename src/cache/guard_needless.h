/* The words that one turn may lack because of what else the two say. */
#ifndef WEIR_CACHE_GUARD_NEEDLESS_H
#define WEIR_CACHE_GUARD_NEEDLESS_H

#include "cache/guard_pairs.h"

/* Whether the rest of the two texts makes the unpaired term at `i` say nothing. */
bool needless_at(const struct side *side, size_t i, const struct side *other);

#endif
