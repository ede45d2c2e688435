/* Gives one spelling to numbers of several words, dates, times and operators. */
#ifndef WEIR_CACHE_GUARD_NUMBERS_H
#define WEIR_CACHE_GUARD_NUMBERS_H

#include "cache/guard_tokens.h"

/* "two hundred and six" becomes 206, and "March the 3rd" "3 march". */
void numbers_unify(struct turn *turn);

#endif
