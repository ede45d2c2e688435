/* The lasting record of spending, in SQLite. One thread uses it at a time. */
#ifndef WEIR_STORE_LEDGER_H
#define WEIR_STORE_LEDGER_H

#include "base/arena.h"
#include "store/scan.h"
#include "store/sql.h"

/* Once its span is over, a sum moves into the `pack` of a row whose label is negative: its numbers and those
 * of many other labels, as varints. A report reads that ten times as fast as rows. */
#define SUM_COLUMNS                                                                                 \
    "label, micro_usd, pico_usd, calls, input_tokens, output_tokens, cache_hits, saved_micro_usd, " \
    "saved_pico_usd"

/* ENTRY_PASSED_HOLD or ENTRY_PASSED_GUARD. SQLite uses the index only for a query that spells it the same. */
#define IS_ANOMALY "flags & 6"

struct sql_ledger {
    struct ledger base;
    struct sql sql;
    struct map labels; /* those seen lately, by their encoding */
    struct arena label_space;
    struct list unsummed;
    int64_t last_old_id; /* holds up to this were left by an earlier run */
    int64_t swept_ms;    /* what ledger_prune last finished with */
};

/* ledger_close must follow, even after a failure. */
bool ledger_open(struct sql_ledger *ledger, const char *data_dir, struct fault *fault);
void ledger_close(struct sql_ledger *ledger);

/* A second view of `writer`, for scans on another thread. ledger_close must follow likewise. */
bool ledger_open_reader(struct sql_ledger *ledger, const struct sql_ledger *writer, struct fault *fault);

/* Until sql_roll_back, scans see the ledger as it is now. */
bool ledger_begin_reading(struct sql_ledger *ledger, struct fault *fault);

/* Enters the journal's frames in one transaction. Those that it has had before change nothing. */
bool ledger_fill(struct sql_ledger *ledger, struct str frames, struct fault *fault);

/* Removes some of what is from before a time: attempts that are no anomalies, and users' quarter hours. No
 * total changes. Call it often: it does nothing once there are no more. */
bool ledger_prune(struct sql_ledger *ledger, int64_t before_ms, struct fault *fault);

/* Packs some of the sums whose spans are over. Call it often, as ledger_prune. */
bool ledger_pack(struct sql_ledger *ledger, int64_t now_ms, bool *has_more, struct fault *fault);

bool ledger_prune_marks(struct sql_ledger *ledger, int64_t before_ms, struct fault *fault);

/* The greatest id in use, or 0. */
int64_t ledger_last_id(struct sql_ledger *ledger);

extern const struct ledger_ops sql_ledger_ops;

#endif
