/* Whether the terms that two turns share play the same parts in both. */
#ifndef WEIR_CACHE_GUARD_ORDER_H
#define WEIR_CACHE_GUARD_ORDER_H

#include "cache/guard_pairs.h"

/* Judges the paired terms' roles, order and voice, and unpairs the light ones on the way. Unless `is_whole`,
 * some words found no partner, and may be what explains a change in the order of other ordinary words. */
enum resemblance order_compare(struct side *a, struct side *b, bool is_whole);

#endif
