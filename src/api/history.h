/* Walking back through the ledger's calls, for a bounded time.
 *
 * A ledger reads only forwards, and in Redis every second of a range costs a read whether or not it had a
 * call. So the walk takes a stretch of time at once, sized by how full the last one was, and asks the sums
 * where the quiet times end. */
#ifndef WEIR_API_HISTORY_H
#define WEIR_API_HISTORY_H

#include "api/spending.h"
#include "store/scan.h"

/* Zero it, and set all down to `visit`. */
struct history {
    struct scan scan;  /* only its ledger */
    struct label only; /* a call is visited if one of its attempts has all the parts that are not empty */
    /* Returns whether it wants another call. */
    bool (*visit)(struct history *history, const struct found_attempt *attempts, size_t count);

    struct buf holds, stretch; /* of struct found_attempt */
    bool is_crowded, has_sums;
};

/* Has later walks include the attempts before `end_id` that are not settled. Such walks must not overlap,
 * and must go from newer to older. */
void history_add_holds(struct history *history, int64_t end_id);

/* Visits the calls with ids in [first_id, end_id), newest first, until the visitor has enough or the steady
 * clock passes `deadline_ms`. It always makes some way. Returns the `end_id` with which to go on, or 0 if
 * nothing is left. A call that the visitor stopped at counts as visited. */
int64_t history_walk(struct history *history, int64_t first_id, int64_t end_id, int64_t deadline_ms);

bool history_finish(struct history *history, struct fault *fault);

#endif
