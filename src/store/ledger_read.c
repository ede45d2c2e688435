/* Reading the ledger that is in SQLite. */
#include "base/varint.h"
#include "store/ledger.h"

static struct sql_ledger *ledger_of(struct ledger *ledger) {
    return CONTAINER_OF(ledger, struct sql_ledger, base);
}

static struct sql *sql_of(struct ledger *ledger) {
    return &ledger_of(ledger)->sql;
}

static bool read_label(struct scan *scan, int64_t id, struct label *label) {
    struct sql *sql = sql_of(scan->ledger);
    sqlite3_stmt *row = SQL_WITH(sql, "SELECT * FROM labels WHERE id = ?", id);
    bool ok = sql_row(sql, row);
    for (int i = 0; ok && i < LABEL_PARTS; i++)
        ok = (label->parts[i] = arena_copy(&scan->space, sql_text(row, 1 + i))).at;
    sqlite3_reset(row);
    return ok;
}

/* False at the end of the rows or of the scan. */
static bool step(struct scan *scan, sqlite3_stmt *row) {
    struct sql *sql = sql_of(scan->ledger);
    if (!scan->is_done && sql_row(sql, row))
        return true;
    sqlite3_reset(row);
    scan->is_done |= sql->failure[0] != '\0';
    return false;
}

static bool has_users_days(struct ledger *ledger, struct window starts) {
    return sql_run(
        sql_of(ledger),
        SQL_WITH(sql_of(ledger),
                 "SELECT 1 FROM sums WHERE detail = ? AND span_ms = ? AND start_ms >= ? AND start_ms < ?"
                 " LIMIT 1",
                 DETAIL_USER, LEDGER_DAY_MS, starts.start_ms, starts.end_ms));
}

static void read_sums(struct scan *scan, int64_t span_ms, struct window window, enum detail detail,
                      sum_taker *take) {
    struct sql *sql = sql_of(scan->ledger);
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

static void read_recent(struct scan *scan, int64_t since_ms) {
    sqlite3_stmt *row = SQL_WITH(
        sql_of(scan->ledger),
        "SELECT at_ms, label, pico_usd, input + cache_read + cache_write + cache_write_1h +"
        " audio_input + output + reasoning + audio_output FROM attempts WHERE id >= ? AND at_ms >= ?",
        id_at(MAX(since_ms - LONGEST_ADMISSION_MS, 0)), since_ms);
    while (step(scan, row))
        scan_visit_sum(scan,
                       (int64_t[SUM_FIELDS]){[SUM_LABEL] = sqlite3_column_int64(row, 1),
                                             [SUM_PICO_USD] = sqlite3_column_int64(row, 2),
                                             [SUM_INPUT_TOKENS] = sqlite3_column_int64(row, 3)},
                       sqlite3_column_int64(row, 0));
}

static void read_entries(struct scan *scan, enum rows rows, int64_t first_id, int64_t end_id) {
    const char *query =
        rows == ROWS_OF_ATTEMPTS    ? "SELECT * FROM attempts WHERE id >= ? AND id < ? ORDER BY id"
        : rows != ROWS_OF_ANOMALIES ? "SELECT * FROM holds WHERE id >= ? AND id < ? ORDER BY id"
                                    : "SELECT * FROM attempts INDEXED BY anomalies WHERE " IS_ANOMALY
                                      " AND id >= ? AND id < ? ORDER BY id DESC";
    end_id = rows == ROWS_OF_ORPHANS ? ledger_of(scan->ledger)->last_old_id + 1 : end_id;
    for (sqlite3_stmt *row = SQL_WITH(sql_of(scan->ledger), query, first_id, end_id); step(scan, row);) {
        struct entry entry;
        for (int i = 0; i < ENTRY_FIELDS; i++)
            entry.fields[i] = sqlite3_column_int64(row, i);
        scan_visit_entry(scan, scan_label(scan, sqlite3_column_int64(row, ENTRY_FIELDS)), &entry);
    }
}

static struct window read_extent(struct ledger *ledger) {
    struct sql *sql = sql_of(ledger);
    return (struct window){
        sql_run(sql, SQL_WITH(sql, "SELECT min(start_ms) FROM sums WHERE detail = 0 AND span_ms = ?",
                              CALENDAR_SLOT_MS)),
        sql_run(sql, SQL_WITH(sql, "SELECT max(start_ms) + ?1 FROM sums WHERE detail = 0 AND span_ms = ?1",
                              CALENDAR_SLOT_MS)),
    };
}

static struct provenance trace(struct ledger *ledger, uint64_t mark) {
    struct sql *sql = sql_of(ledger);
    struct provenance provenance = {0};
    sqlite3_stmt *row = SQL_WITH(
        sql, "SELECT project, upstream, upstream_model FROM marks JOIN labels ON id = label WHERE mark = ?",
        (int64_t)mark);
    while (sql_row(sql, row))
        provenance = provenance_of(sql_text(row, 0), sql_text(row, 1), sql_text(row, 2));
    return provenance;
}

static bool check(struct ledger *ledger, struct fault *fault) {
    return sql_check(sql_of(ledger), fault);
}

const struct ledger_ops sql_ledger_ops = {read_sums,  has_users_days, read_recent, read_entries,
                                          read_label, read_extent,    trace,       check};
