/* Spending, added up by whom it was for and when. */
#ifndef WEIR_STORE_REPORT_H
#define WEIR_STORE_REPORT_H

#include "store/store.h"

struct report_row {
    struct label label; /* only the parts that it is grouped by */
    int64_t start_ms;   /* of its period */
    struct tally spent;
    int128 unsettled_pico_usd;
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

/* On the clerk's thread. report_fini must follow, even after a failure. */
bool report_make(struct report *report, struct store *store, struct fault *fault);
void report_fini(struct report *report);

#endif
