/* A review's run: plan it, make its calls, and tell its readers what they find. */
#ifndef WEIR_REVIEW_REVIEWER_H
#define WEIR_REVIEW_REVIEWER_H

#include "jobs/run.h"
#include "review/review.h"

#define REVIEW_PATH "/reviews"

/* The run's body is the kept request. */
void reviewer_start(struct run *run);

/* The same, for a run that has more to do. In place of ending the run it calls `go_on`, once and never from
 * within a call's callback: with a fault, or else with the outcome, and the run's result and reason written.
 */
struct review_sequel {
    void (*go_on)(struct review_sequel *sequel, enum run_outcome outcome, const struct fault *fault);
};

void reviewer_start_before(struct run *run, struct review_sequel *sequel);

/* The order for a part's call, less its id and its body. `lines` holds headers for it, and must last until it
 * has started. */
struct order review_order(const struct review *review, const struct form *form, struct buf *lines);

static inline const struct budget *review_day_limit(const struct review *review) {
    return review->terms.day_limit.limit == UNSET ? NULL : &review->terms.day_limit;
}

#endif
