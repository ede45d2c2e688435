/* What shows before a turn is read: whether it is in English, and whether it is about its own words. */
#ifndef WEIR_CACHE_GUARD_LANGUAGE_H
#define WEIR_CACHE_GUARD_LANGUAGE_H

#include "cache/guard_tokens.h"

/* The traits of its stem, or none if it is no word. */
unsigned token_traits(const struct token *token);

bool turn_is_english(const struct turn *turn);

/* Whether it has a word like "spell" or "translate". */
bool turn_mentions_wording(const struct turn *turn);

/* Whether it does, and no quotation marks or colon set the words in question apart, so any may be meant. */
bool turn_is_about_wording(const struct turn *turn);

#endif
