/* Puts the terms of one clause, from `first` to `end`, in their plainest order. */
#ifndef WEIR_CACHE_GUARD_CLAUSES_H
#define WEIR_CACHE_GUARD_CLAUSES_H

#include "cache/guard_terms.h"

/* Moves those from `middle` on to the front. */
void clause_rotate(struct term *first, struct term *middle, struct term *end);

/* "implants covered by insurance" becomes "insurance covers implants". */
void clause_make_active(struct term *first, struct term *end);

/* "rice needs how much water" becomes "how much water rice needs". */
void clause_front_sought(struct term *first, struct term *sought, struct term *end);

#endif
