/* Undoes the ways of typing less, so that two turns are read in the same words. */
#ifndef WEIR_CACHE_GUARD_SHORTHAND_H
#define WEIR_CACHE_GUARD_SHORTHAND_H

#include "cache/guard_tokens.h"

/* Writes out the shorthand that has only one reading, such as "dont" and "pls". */
void shorthand_expand(struct turn *turn);

/* Where one turn has an abbreviation, a sign or a lost capital or apostrophe, and the other has the
 * full form in the same place, gives both the same tokens. Afterwards `turn` borrows from `other`. Call it
 * both ways round. */
void shorthand_align(struct turn *turn, const struct turn *other);

#endif
