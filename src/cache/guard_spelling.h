/* Whether two forms are one word, spelt or typed in two ways. All forms are in lower case. */
#ifndef WEIR_CACHE_GUARD_SPELLING_H
#define WEIR_CACHE_GUARD_SPELLING_H

#include "cache/guard_tokens.h"

/* Whether one could be a slip of the fingers for the other. Two listed words never are. */
bool spelling_is_slip(struct str a, struct str b);

/* Whether `plain` is `accented` without its accents, or with "ue" for "ü" and the like. Unless the writer
 * `is_careless`, an accent that often tells two words apart has to be there. */
bool spelling_lacks_accents(struct str plain, struct str accented, bool is_careless);

/* Where `turn` misspells a small word, a past or the start of a phrase that `other` has, takes the spelling
 * of `other`, so that both are read alike. Afterwards `turn` borrows from `other`. */
void spelling_mend(struct turn *turn, const struct turn *other);

#endif
