/* Reading the ledger. */
#include "base/varint.h"
#include "store/ledger.h"

/* An attempt is admitted no later than this after its id was made. */
#define LONGEST_WAIT_MS INT64_C(7200000)

static struct scanned_label *read_label(struct scan *scan, int64_t id) {
    struct sql *sql = &scan->ledger->sql;
    sqlite3_stmt *row = SQL_WITH(sql, "SELECT * FROM labels WHERE id = ?", id);
    struct scanned_label *found = sql_row(sql, row) ? arena_alloc(&scan->space, sizeof *found) : NULL;
    for (int i = 0; found && i < LABEL_PARTS; i++) {
        found->label.parts[i] = arena_copy(&scan->space, sql_text(row, 1 + i));
        if (!found->label.parts[i].at)
            found = NULL;
    }
    sqlite3_reset(row);
    return found;
}

/* A label's place in an array that grows with zeros; or NULL after a failure. */
static void *place_of(struct scan *scan, struct buf *array, int64_t id, size_t size) {
    size_t end = ((size_t)id + 1) * size;
    if (id > 0 && end > array->len && buf_reserve(array, end - array->len)) {
        memset(array->at + array->len, 0, end - array->len);
        array->len = end;
    }
    if (id > 0 && !array->failure)
        return array->at + end - size;
    sql_fail(&scan->ledger->sql, "out of memory, or a row has no label");
    return NULL;
}

static struct scanned_label *find_label(struct scan *scan, int64_t id) {
    struct scanned_label **slot = place_of(scan, &scan->labels, id, sizeof(void *));
    if (slot && !*slot && !(*slot = read_label(scan, id)))
        sql_fail(&scan->ledger->sql, "out of memory, or a row has no label");
    return slot ? *slot : NULL;
}

/* False at the end of the rows or of the scan. */
static bool step(struct scan *scan, sqlite3_stmt *row) {
    struct sql *sql = &scan->ledger->sql;
    if (!scan->is_done && sql_row(sql, row))
        return true;
    sqlite3_reset(row);
    scan->is_done |= sql->failure[0] != '\0';
    return false;
}

/* Steps, and returns the row's label or NULL. */
static struct scanned_label *next_row(struct scan *scan, sqlite3_stmt *row, int label_column) {
    return step(scan, row) ? find_label(scan, sqlite3_column_int64(row, label_column)) : NULL;
}

static void check_visit(struct scan *scan, bool ok) {
    if (!ok)
        sql_fail(&scan->ledger->sql, "out of memory");
}

bool scan_finish(struct scan *scan, struct fault *fault) {
    buf_release(&scan->labels);
    buf_release(&scan->totals);
    buf_release(&scan->places);
    arena_release(&scan->space);
    return sql_check(&scan->ledger->sql, fault);
}

/* Users' days are kept for good, and show whether there were quarter hours to lose. */
static bool lacks_users(struct ledger *ledger, struct window window) {
    return window.start_ms < ledger->pruned_ms &&
           sql_run(&ledger->sql,
                   SQL_WITH(
                       &ledger->sql,
                       "SELECT 1 FROM sums WHERE detail = ? AND span_ms = ? AND start_ms > ? AND start_ms < ?"
                       " LIMIT 1",
                       DETAIL_USER, LEDGER_DAY_MS, window.start_ms - LEDGER_DAY_MS,
                       MIN(window.end_ms, ledger->pruned_ms)));
}

static void visit_sum(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms) {
    struct scanned_label *label = find_label(scan, sum[SUM_LABEL]);
    struct tally tally = {
        .pico_usd = (int128)sum[SUM_MICRO_USD] * PICO_PER_MICRO + sum[SUM_PICO_USD],
        .calls = sum[SUM_CALLS],
        .input_tokens = sum[SUM_INPUT_TOKENS],
        .output_tokens = sum[SUM_OUTPUT_TOKENS],
        .cache_hits = sum[SUM_CACHE_HITS],
        .saved_pico_usd = (int128)sum[SUM_SAVED_MICRO_USD] * PICO_PER_MICRO + sum[SUM_SAVED_PICO_USD],
    };
    if (label)
        check_visit(scan, scan->tally(scan, label, at_ms, &tally));
}

struct total {
    int64_t sum[SUM_FIELDS];
    int64_t at_ms;
};

#define SKIPPED UINT32_MAX

/* This touches far less memory than a visitor would. */
static void add_to_total(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms) {
    uint32_t *place = place_of(scan, &scan->places, sum[SUM_LABEL], sizeof *place);
    if (!place || *place == SKIPPED)
        return;
    if (!*place) {
        struct total fresh = {.sum[SUM_LABEL] = sum[SUM_LABEL]};
        buf_append(&scan->totals, BYTES_OF(fresh));
        if (scan->totals.failure)
            return;
        *place = (uint32_t)(scan->totals.len / sizeof fresh);
    }
    struct total *total = (struct total *)(void *)scan->totals.at + *place - 1;
    total->at_ms = at_ms;
    for (int i = SUM_LABEL + 1; i < SUM_FIELDS; i++)
        if (__builtin_add_overflow(total->sum[i], sum[i], &total->sum[i]))
            total->sum[i] = INT64_MAX;
}

static void visit_totals(struct scan *scan) {
    const struct total *totals = (void *)scan->totals.at;
    check_visit(scan, !scan->totals.failure);
    for (size_t i = 0; i < scan->totals.len / sizeof *totals; i++) {
        int64_t id = totals[i].sum[SUM_LABEL];
        if (!scan->is_done)
            visit_sum(scan, totals[i].sum, totals[i].at_ms);
        const struct scanned_label *label = find_label(scan, id);
        ((uint32_t *)(void *)scan->places.at)[id] = label && label->is_skipped ? SKIPPED : 0;
    }
    scan->totals.len = 0;
}

typedef void sum_taker(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms);

static void scan_span(struct scan *scan, int64_t span_ms, struct window window, enum detail detail,
                      sum_taker *take) {
    struct sql *sql = &scan->ledger->sql;
    if (detail == DETAIL_USER && span_ms == CALENDAR_SLOT_MS && lacks_users(scan->ledger, window))
        scan->is_done = scan->was_pruned = true;
    sqlite3_stmt *row = SQL_WITH(sql,
                                 "SELECT " SUM_COLUMNS ", start_ms, pack FROM sums"
                                 " WHERE detail = ? AND span_ms = ? AND start_ms >= ? AND start_ms < ?",
                                 detail, span_ms, window.start_ms, window.end_ms);
    while (step(scan, row)) {
        int64_t sum[SUM_FIELDS], at_ms = sqlite3_column_int64(row, SUM_FIELDS) + span_ms - 1;
        struct str pack = sql_text(row, SUM_FIELDS + 1);
        if (!pack.len) {
            for (int i = 0; i < SUM_FIELDS; i++)
                sum[i] = sqlite3_column_int64(row, i);
            take(scan, sum, at_ms);
        }
        while (pack.len && varints_take(&pack, sum, SUM_FIELDS))
            take(scan, sum, at_ms);
        if (pack.len)
            sql_fail(sql, "a pack of sums is malformed");
    }
}

/* Covers the middle of the window with spans of one length, and its ends with shorter ones. */
static void cover(struct scan *scan, size_t level, struct window window, enum detail detail) {
    if (window.start_ms >= window.end_ms)
        return;
    int64_t span_ms = ledger_span_ms[level];
    struct window middle = {roundup(window.start_ms, span_ms), window.end_ms - window.end_ms % span_ms};
    if (level == 0) {
        scan_span(scan, span_ms, window, detail, add_to_total);
    } else if (middle.start_ms >= middle.end_ms || !ledger_has_span(detail, span_ms)) {
        cover(scan, level - 1, window, detail);
    } else {
        cover(scan, level - 1, (struct window){window.start_ms, middle.start_ms}, detail);
        scan_span(scan, span_ms, middle, detail, add_to_total);
        cover(scan, level - 1, (struct window){middle.end_ms, window.end_ms}, detail);
    }
}

void scan_sums(struct scan *scan, struct window window, enum detail detail) {
    window.end_ms = MIN(window.end_ms, INT64_MAX / 2);
    cover(scan, LEDGER_SPANS - 1, window, detail);
    visit_totals(scan);
}

void scan_recent(struct scan *scan, int64_t since_ms) {
    struct sql *sql = &scan->ledger->sql;
    int64_t kept_from_ms = scan->ledger->pruned_ms;
    scan_span(scan, CALENDAR_SLOT_MS, (struct window){since_ms - since_ms % CALENDAR_SLOT_MS, kept_from_ms},
              DETAIL_PLAIN, visit_sum);

    since_ms = MAX(since_ms, kept_from_ms);
    sqlite3_stmt *row = SQL_WITH(
        sql,
        "SELECT at_ms, label, pico_usd, input + cache_read + cache_write + cache_write_1h +"
        " audio_input + output + reasoning + audio_output FROM attempts WHERE id >= ? AND at_ms >= ?",
        id_at(MAX(since_ms - LONGEST_WAIT_MS, 0)), since_ms);
    for (struct scanned_label *label; (label = next_row(scan, row, 1));) {
        struct tally tally = {.pico_usd = sqlite3_column_int64(row, 2),
                              .input_tokens = sqlite3_column_int64(row, 3)};
        check_visit(scan, scan->tally(scan, label, sqlite3_column_int64(row, 0), &tally));
    }
}

static void scan_entries(struct scan *scan, const char *query, int64_t first_id, int64_t end_id) {
    struct sql *sql = &scan->ledger->sql;
    sqlite3_stmt *row = SQL_WITH(sql, query, first_id, end_id);
    for (struct scanned_label *label; (label = next_row(scan, row, ENTRY_FIELDS));) {
        struct entry entry;
        for (int i = 0; i < ENTRY_FIELDS; i++)
            entry.fields[i] = sqlite3_column_int64(row, i);
        check_visit(scan, scan->entry(scan, label, &entry));
    }
}

void scan_attempts(struct scan *scan, int64_t first_id, int64_t end_id) {
    scan_entries(scan, "SELECT * FROM attempts WHERE id >= ? AND id < ? ORDER BY id", first_id, end_id);
}

void scan_holds(struct scan *scan, int64_t first_id, int64_t end_id) {
    scan_entries(scan, "SELECT * FROM holds WHERE id >= ? AND id < ? ORDER BY id", first_id, end_id);
}

void scan_anomalies(struct scan *scan, int64_t end_id) {
    scan_entries(scan,
                 "SELECT * FROM attempts INDEXED BY anomalies WHERE " IS_ANOMALY
                 " AND id >= ? AND id < ? ORDER BY id DESC",
                 0, end_id);
}

struct window ledger_extent(struct ledger *ledger) {
    struct sql *sql = &ledger->sql;
    return (struct window){
        sql_run(sql, SQL_WITH(sql, "SELECT min(start_ms) FROM sums WHERE detail = 0 AND span_ms = ?",
                              CALENDAR_SLOT_MS)),
        sql_run(sql, SQL_WITH(sql, "SELECT max(start_ms) + ?1 FROM sums WHERE detail = 0 AND span_ms = ?1",
                              CALENDAR_SLOT_MS)),
    };
}
