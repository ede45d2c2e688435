/* Gives one order to two things that are contrasted, or offered as a choice. */
#ifndef WEIR_CACHE_GUARD_CONTRASTS_H
#define WEIR_CACHE_GUARD_CONTRASTS_H

#include "cache/guard_terms.h"

void contrasts_unify(struct gist *gist);

#endif
