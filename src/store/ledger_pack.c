/* Packing sums, which by user are nearly as many as calls. */
#include "base/varint.h"
#include "store/ledger.h"

enum {
    PACK_BYTES = 900,        /* so that its row needs no overflow page */
    PACKED_AT_ONCE = 200000, /* sums; a span is never split */
};

/* A sum that comes later than this stays a row of its own, which is as right and only slower. */
#define SETTLING_MS LEDGER_HOUR_MS

struct span {
    int64_t len_ms, start_ms;
    enum detail detail;
};

struct pack {
    int64_t first_label;
    size_t len;
    char bytes[PACK_BYTES];
};

/* Its row sorts before those that are being read, so it doesn't disturb them. */
static void write_pack(struct sql *sql, struct span span, struct pack *pack) {
    sqlite3_stmt *insert =
        SQL_WITH(sql, "INSERT INTO sums (detail, span_ms, start_ms, label, pack) VALUES (?, ?, ?, ?, ?)",
                 span.detail, span.len_ms, span.start_ms, -pack->first_label);
    sql_bind_bytes(insert, 5, (struct str){pack->bytes, pack->len});
    sql_run(sql, insert);
    pack->len = 0;
}

#define UNPACKED_OF_SPAN "FROM sums WHERE detail = ? AND span_ms = ? AND start_ms = ? AND label > 0"

/* Returns how many sums it packed. */
static int pack_span(struct sql *sql, struct span span) {
    struct pack pack = {0};
    sqlite3_stmt *row =
        SQL_WITH(sql, "SELECT " SUM_COLUMNS " " UNPACKED_OF_SPAN, span.detail, span.len_ms, span.start_ms);
    while (sql_row(sql, row)) {
        if (!pack.len)
            pack.first_label = sqlite3_column_int64(row, SUM_LABEL);
        for (int i = 0; i < SUM_FIELDS; i++)
            pack.len = (size_t)(varint_put(pack.bytes + pack.len, sqlite3_column_int64(row, i)) - pack.bytes);
        if (pack.len > PACK_BYTES - SUM_FIELDS * VARINT_MOST_BYTES)
            write_pack(sql, span, &pack);
    }
    if (pack.len)
        write_pack(sql, span, &pack);
    sql_run(sql, SQL_WITH(sql, "DELETE " UNPACKED_OF_SPAN, span.detail, span.len_ms, span.start_ms));
    return sqlite3_changes(sql->db);
}

/* The oldest that is over and not packed. Every attempt has a plain sum. */
static bool find_span(struct sql *sql, int64_t now_ms, struct span *span) {
    for (size_t i = 0; i < LEDGER_SPANS; i++) {
        span->len_ms = ledger_span_ms[i];
        span->start_ms = sql_run(
            sql, SQL_WITH(sql,
                          "SELECT start_ms FROM sums WHERE detail = ?1 AND span_ms = ?2 AND start_ms <= ?3"
                          " AND start_ms >= ifnull((SELECT before_ms FROM packed WHERE span_ms = ?2), 1)"
                          " ORDER BY start_ms LIMIT 1",
                          DETAIL_PLAIN, span->len_ms, now_ms - SETTLING_MS - span->len_ms));
        if (span->start_ms)
            return true;
    }
    return false;
}

bool ledger_pack(struct sql_ledger *ledger, int64_t now_ms, bool *has_more, struct fault *fault) {
    struct sql *sql = &ledger->sql;
    struct span span;
    *has_more = find_span(sql, now_ms, &span);
    if (!*has_more)
        return sql_check(sql, fault);
    sql_begin(sql);
    for (int count = 0; *has_more && count < PACKED_AT_ONCE; *has_more = find_span(sql, now_ms, &span)) {
        for (span.detail = DETAIL_PLAIN; span.detail <= DETAIL_USER; span.detail++)
            count += pack_span(sql, span);
        sql_run(sql,
                SQL_WITH(sql, "REPLACE INTO packed VALUES (?, ?)", span.len_ms, span.start_ms + span.len_ms));
    }
    return sql_commit(sql, fault);
}
