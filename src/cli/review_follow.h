/* Ordering a review, and following it to its end. */
#ifndef WEIR_CLI_REVIEW_FOLLOW_H
#define WEIR_CLI_REVIEW_FOLLOW_H

#include "cli/admin.h"

/* Appends the review as the API gives it, and shows its progress meanwhile. One that never reached its
 * summary has the findings that had come, and a summary that says so; it also gives false, as a failed one
 * does.
 *
 * From this call on, a signal to stop cancels the review, and another, a second or more later, ends the
 * process. */
bool review_follow(struct admin *admin, struct str order, struct buf *review, struct fault *fault);

/* Appends what stands for a review that was never ordered: because of `fault` or, if that is NULL, because
 * there is no change. */
void review_write_unordered(struct buf *review, const struct fault *fault);

/* If a signal to stop has come, ends the process by it, so that a shell's script stops too. */
void review_heed_signal(void);

#endif
