/* A review's run: plan it, make its calls, and tell its readers what they find. */
#ifndef WEIR_REVIEW_REVIEWER_H
#define WEIR_REVIEW_REVIEWER_H

#include "jobs/run.h"
#include "review/review.h"

#define REVIEW_PATH "/reviews"

/* The run's body is the kept request. */
void reviewer_start(struct run *run);

/* The order for a part's call, less its id and its body. `lines` holds headers for it, and must last until it
 * has started. */
struct order review_order(const struct review *review, const struct form *form, struct buf *lines);

static inline const struct budget *review_day_limit(const struct review *review) {
    return review->terms.day_limit.limit == UNSET ? NULL : &review->terms.day_limit;
}

#endif
