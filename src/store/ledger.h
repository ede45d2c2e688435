/* The lasting record of spending, in SQLite. One thread uses it at a time. */
#ifndef WEIR_STORE_LEDGER_H
#define WEIR_STORE_LEDGER_H

#include "base/arena.h"
#include "store/entry.h"
#include "store/sql.h"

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

/* Once its span is over, a sum moves into the `pack` of a row whose label is negative: these numbers for many
 * labels, as varints. A report reads that ten times as fast as rows. */
#define SUM_COLUMNS                                                                                 \
    "label, micro_usd, pico_usd, calls, input_tokens, output_tokens, cache_hits, saved_micro_usd, " \
    "saved_pico_usd"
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

/* ENTRY_PASSED_HOLD or ENTRY_PASSED_GUARD. SQLite uses the index only for a query that spells it the same. */
#define IS_ANOMALY "flags & 6"

struct ledger {
    struct sql sql;
    struct map labels; /* those seen lately, by their encoding */
    struct arena label_space;
    struct list unsummed;
    int64_t pruned_ms; /* before this, attempts and users' quarter hours may have no row */
    int64_t swept_ms;  /* what ledger_prune last finished with */
};

/* ledger_close must follow, even after a failure. */
bool ledger_open(struct ledger *ledger, const char *data_dir, struct fault *fault);
void ledger_close(struct ledger *ledger);

/* A second view of `writer`, for scans on another thread. ledger_close must follow likewise. */
bool ledger_open_reader(struct ledger *ledger, const struct ledger *writer, struct fault *fault);

/* Until sql_roll_back, scans see the ledger as it is now. */
bool ledger_begin_reading(struct ledger *ledger, struct fault *fault);

/* Enters the journal's frames in one transaction. Those that it has had before change nothing. */
bool ledger_fill(struct ledger *ledger, struct str frames, struct fault *fault);

/* Removes some of what is from before a time: attempts that are no anomalies, and users' quarter hours. No
 * total changes. Call it often: it does nothing once there are no more. */
bool ledger_prune(struct ledger *ledger, int64_t before_ms, struct fault *fault);

/* Packs some of the sums whose spans are over. Call it often, as ledger_prune. */
bool ledger_pack(struct ledger *ledger, int64_t now_ms, bool *has_more, struct fault *fault);

bool ledger_prune_marks(struct ledger *ledger, int64_t before_ms, struct fault *fault);

/* From the first quarter hour in which anything was settled to the last. */
struct window ledger_extent(struct ledger *ledger);

/* The greatest id in use, or 0. */
int64_t ledger_last_id(struct ledger *ledger);

struct scanned_label {
    struct label label;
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

    struct buf labels; /* pointers, by id */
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

/* The attempts before `end_id` that passed their hold or their guard, newest first. */
void scan_anomalies(struct scan *scan, int64_t end_id);

#endif
