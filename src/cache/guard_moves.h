/* The reasons that grammar gives for two stretches of a turn to change places. */
#ifndef WEIR_CACHE_GUARD_MOVES_H
#define WEIR_CACHE_GUARD_MOVES_H

#include "cache/guard_terms.h"

/* Paired terms that follow one another in both texts. */
struct run {
    const struct term *x, *y; /* the first, on each side */
    size_t len;
    bool is_fronted; /* it opens a clause in one text, and is all of that clause */
    bool is_set_off_in_x, is_set_off_in_y;
};

/* One text has "p q" and the other "q p", so q->x and p->y are the ones that come second. They
 * `are_neighbours` if nothing that matters lies between them in either. */
bool moves_explain(const struct run *p, const struct run *q, bool are_neighbours);

#endif
