/* Whether paired terms follow the same markers, such as "from" and "if". */
#ifndef WEIR_CACHE_GUARD_ROLES_H
#define WEIR_CACHE_GUARD_ROLES_H

#include "cache/guard_pairs.h"

bool roles_agree(const struct term *x, const struct term *y);

/* On the way it unpairs the light terms, and moves roles from pronouns to the terms that they stand for. */
enum resemblance roles_compare(struct side *a, struct side *b);

#endif
