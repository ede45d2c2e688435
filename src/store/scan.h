/* Reading a ledger, wherever it is kept. One thread uses it at a time. */
#ifndef WEIR_STORE_SCAN_H
#define WEIR_STORE_SCAN_H

#include "base/arena.h"
#include "base/fault.h"
#include "base/map.h"
#include "policy/provenance.h"
#include "store/entry.h"

#define LEDGER_HOUR_MS (4 * CALENDAR_SLOT_MS)
#define LEDGER_DAY_MS (24 * LEDGER_HOUR_MS)

/* Sums are kept for spans of each of these lengths, so that any range of quarter hours takes few rows. */
enum {
    LEDGER_SPANS = 4
};
extern const int64_t ledger_span_ms[LEDGER_SPANS];

/* How much of a label a sum is kept under. These numbers are stored. */
enum detail {
    DETAIL_PLAIN, /* every attempt, with no tag or user */
    DETAIL_TAG,   /* those that have a tag, with no user */
    DETAIL_USER,  /* those that have a user, under their whole labels */
};

/* Users have no sums by the hour: few call often enough in one for those to save any reading. */
bool ledger_has_span(enum detail detail, int64_t span_ms);

/* Takes the user off a label or, if it has none, the tag. Returns the detail that it had. */
enum detail label_coarsen(struct label *label);

/* A sum's money is in two columns, whole microdollars and the rest, as one could overflow. */
#define PICO_PER_MICRO INT64_C(1000000)

/* These numbers are stored. */
enum sum_column {
    SUM_LABEL,
    SUM_MICRO_USD,
    SUM_PICO_USD,
    SUM_CALLS,
    SUM_INPUT_TOKENS,
    SUM_OUTPUT_TOKENS,
    SUM_CACHE_HITS,
    SUM_SAVED_MICRO_USD,
    SUM_SAVED_PICO_USD,
    SUM_FIELDS,
};

void sum_from_tally(int64_t sum[SUM_FIELDS], int64_t label, const struct tally *tally);

/* All but the label. */
void sum_add(int64_t sum[SUM_FIELDS], const int64_t more[SUM_FIELDS]);

/* An attempt is admitted no later than this after its id was made. */
#define LONGEST_ADMISSION_MS INT64_C(7200000)

struct ledger {
    const struct ledger_ops *ops;
    int64_t pruned_ms; /* before this, attempts and users' quarter hours may have no row */
};

struct scanned_label {
    struct label label;
    int64_t id;
    void *memo;      /* the visitor's own; it starts as NULL and lasts the scan */
    bool is_skipped; /* a visitor sets this to have scan_sums leave it out */
};

/* A walk over rows. Set one visitor or both, run any of the queries below, and end with scan_finish. A
 * visitor that returns false is out of memory. */
struct scan {
    struct ledger *ledger;
    /* None of what it adds up was admitted later than `at_ms`. */
    bool (*tally)(struct scan *scan, struct scanned_label *label, int64_t at_ms, const struct tally *tally);
    bool (*entry)(struct scan *scan, struct scanned_label *label, const struct entry *entry);
    bool is_done;    /* a visitor sets this to see no more; a failure does too */
    bool was_pruned; /* it ended because sums that it needed are past retention */

    const char *failure; /* of its own, and not of the ledger */
    struct buf labels;   /* pointers, by id */
    struct map labels_by_encoding;
    struct buf places; /* by id: a uint32_t, 1 more than the place of its total; or 0, or SKIPPED */
    struct buf totals;
    struct arena space;
};

bool scan_finish(struct scan *scan, struct fault *fault);

/* A tally for each label, of the attempts admitted in a window of whole quarter hours. */
void scan_sums(struct scan *scan, struct window window, enum detail detail);

/* Tallies of all admitted since `since_ms`, oldest first, as finely as the ledger still knows them. They are
 * for meters: only their money and the total of their tokens are right. */
void scan_recent(struct scan *scan, int64_t since_ms);

/* Entries with ids in [first_id, end_id), in order. */
void scan_attempts(struct scan *scan, int64_t first_id, int64_t end_id);
void scan_holds(struct scan *scan, int64_t first_id, int64_t end_id);

/* The holds that a crash left, likewise. */
void scan_orphans(struct scan *scan, int64_t first_id);

/* The attempts before `end_id` that passed their hold or their guard, newest first. */
void scan_anomalies(struct scan *scan, int64_t end_id);

/* For ledgers. */

enum rows {
    ROWS_OF_ATTEMPTS,
    ROWS_OF_HOLDS,
    ROWS_OF_ORPHANS,
    ROWS_OF_ANOMALIES,
};

typedef void sum_taker(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms);

/* Failure is sticky, and shows in `check`. */
struct ledger_ops {
    /* Those whose spans start in the window. `at_ms` is a span's last moment. */
    void (*sums)(struct scan *scan, int64_t span_ms, struct window window, enum detail detail,
                 sum_taker *take);
    bool (*has_users_days)(struct ledger *ledger, struct window starts);
    /* As scan_recent, from a time that is not pruned. */
    void (*recent)(struct scan *scan, int64_t since_ms);
    void (*entries)(struct scan *scan, enum rows rows, int64_t first_id, int64_t end_id);
    /* Fills in one that the scan has not had, in its space. NULL for a ledger that uses scan_label_named. */
    bool (*label)(struct scan *scan, int64_t id, struct label *label);
    /* From the first quarter hour in which anything was settled to the last. */
    struct window (*extent)(struct ledger *ledger);
    /* Zeros if it is unknown. */
    struct provenance (*trace)(struct ledger *ledger, uint64_t mark);
    bool (*check)(struct ledger *ledger, struct fault *fault);
};

/* Each is NULL once it has failed the scan. The second gives labels their ids. */
struct scanned_label *scan_label(struct scan *scan, int64_t id);
struct scanned_label *scan_label_named(struct scan *scan, struct str encoded);

/* Ends the scan with a failure, unless `ok`. */
void scan_insist(struct scan *scan, bool ok, const char *failure);

/* Each calls the scan's visitor. `label` may be NULL after a failure. */
sum_taker scan_visit_sum;
void scan_visit_entry(struct scan *scan, struct scanned_label *label, const struct entry *entry);

#endif
