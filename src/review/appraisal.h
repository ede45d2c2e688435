/* Whether a planned review can be afforded: its largest call is tried against the rules, and then its whole
 * cost. Nothing is held or spent. */
#ifndef WEIR_REVIEW_APPRAISAL_H
#define WEIR_REVIEW_APPRAISAL_H

#include "review/reviewer.h"

/* Zero it, and set the first four, which must last until `done`. */
struct appraisal {
    struct station *station;
    const struct review *review;
    const struct form *form;
    void (*done)(struct appraisal *appraisal, const struct fault *refusal); /* NULL if it may go ahead */

    struct sink trial;
    struct claim claim;
};

/* It may call back before returning. A refusal's message has the estimate. */
void appraisal_start(struct appraisal *appraisal);

#endif
