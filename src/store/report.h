/* Spending, added up by whom it was for and when. */
#ifndef WEIR_STORE_REPORT_H
#define WEIR_STORE_REPORT_H

#include "store/store.h"

enum {
    REPORT_MOST_ROWS = 250000
};

struct report_row {
    struct label label; /* only the parts that it is grouped by */
    int64_t start_ms;   /* of its period */
    struct tally spent;
    int128 unsettled_pico_usd;
    bool is_listed;
};

/* Zero it, and set the fields before `rows`. */
struct report {
    struct window window; /* of whole quarter hours */
    struct label only;    /* a part whose `at` is NULL matches any */
    bool groups_by[LABEL_PARTS];
    enum period period; /* PERIOD_TOTAL not to group by time */
    const char *zone;

    ARRAY_OF(struct report_row *) rows; /* by period, and then the dearest first */
    struct report_row total;
    struct arena space;
};

/* During an audit of `ledger`. It refuses a report that has too many rows, or needs sums that were pruned.
 * report_fini must follow, even after a failure. */
bool report_make(struct report *report, struct ledger *ledger, struct fault *fault);
void report_fini(struct report *report);

#endif
