/* Gives one form to requests that can be put in ways with few words in common. */
#ifndef WEIR_CACHE_GUARD_FRAMES_H
#define WEIR_CACHE_GUARD_FRAMES_H

#include "cache/guard_terms.h"

/* Rewrites a translation, a conversion of units, a contrast or choice, the use of a tool, an effect, a short
 * relative clause, a verdict on a deed, and a prevention. Leaves anything else alone. */
void frames_unify(struct gist *gist);

#endif
