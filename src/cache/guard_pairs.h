/* Finds, for each term of one turn, the term of the other that means the same. */
#ifndef WEIR_CACHE_GUARD_PAIRS_H
#define WEIR_CACHE_GUARD_PAIRS_H

#include "cache/guard_terms.h"

enum {
    UNPAIRED = -1
};

struct side {
    struct turn turn;
    struct gist gist;
    int16_t partners[GUARD_MOST_TOKENS]; /* each term's, among the other side's */
};

static inline const struct term *partner_of(const struct side *a, const struct side *b, size_t i) {
    return &b->gist.terms[a->partners[i]];
}

/* Fills in both sides' partners. The second half of a compound gets none, and is made light. */
void pairs_find(struct side *a, struct side *b);

#endif
