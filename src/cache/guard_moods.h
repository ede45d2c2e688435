/* Whether two turns ask in the same way: the kind of question, its tense and its modal. */
#ifndef WEIR_CACHE_GUARD_MOODS_H
#define WEIR_CACHE_GUARD_MOODS_H

#include "cache/guard_pairs.h"

/* Whether `a` asks for a purpose where `b` asks why. The speaker's "why" seeks a cause instead. */
bool moods_ask_purpose(const struct gist *a, const struct gist *b);

/* Whether `a` asks in what year something happened, where `b` asks when. */
bool moods_ask_year(const struct gist *a, const struct gist *b);

/* Whether it asks what or which, and ends with "you recommend". */
bool moods_ask_for_a_pick(const struct gist *gist);

/* The terms have to be paired. */
bool moods_agree(const struct side *a, const struct side *b);

#endif
