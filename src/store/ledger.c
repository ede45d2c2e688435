/* The ledger's tables, and what writes to them. */
#include "store/ledger.h"

#include "store/frame.h"

enum {
    MOST_KNOWN_LABELS = 100000,
    PRUNED_AT_ONCE = 100000,
};

/* In the order of an entry's fields. */
#define ENTRY_COLUMNS                                                                                    \
    "(id INTEGER PRIMARY KEY, ending, flags, at_ms, duration_ms, http_status, pico_usd, held_pico_usd, " \
    "held_tokens, input, cache_read, cache_write, cache_write_1h, audio_input, output, reasoning, "      \
    "audio_output, searches, label)"
#define ENTRY_VALUES " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

static const char *const format_steps[] = {
    "CREATE TABLE labels (id INTEGER PRIMARY KEY, project, key, model, upstream, upstream_model, tag, user,"
    "  UNIQUE (project, key, model, upstream, upstream_model, tag, user));"
    "CREATE TABLE attempts " ENTRY_COLUMNS ";"
    "CREATE INDEX anomalies ON attempts (id) WHERE " IS_ANOMALY ";"
    "CREATE TABLE holds " ENTRY_COLUMNS ";"
    "CREATE TABLE sums (detail, span_ms, start_ms, label, micro_usd, pico_usd, calls, input_tokens, "
    "output_tokens,"
    "  PRIMARY KEY (detail, span_ms, start_ms, label)) WITHOUT ROWID;"
    "CREATE TABLE marks (mark INTEGER PRIMARY KEY, at_ms, label);"
    "CREATE INDEX marks_by_age ON marks (at_ms);"
    "CREATE TABLE pruned (before_ms);"
    "INSERT INTO pruned VALUES (0);",

    "ALTER TABLE sums ADD COLUMN cache_hits DEFAULT 0;"
    "ALTER TABLE sums ADD COLUMN saved_micro_usd DEFAULT 0;"
    "ALTER TABLE sums ADD COLUMN saved_pico_usd DEFAULT 0;"
    "ALTER TABLE sums ADD COLUMN pack;"
    "CREATE TABLE packed (span_ms INTEGER PRIMARY KEY, before_ms);",
};

struct known_label {
    int64_t id;
    enum detail detail;
    struct known_label *coarser; /* NULL for a plain one */
    struct list link;            /* in `unsummed` */
    int64_t slot_ms;
    struct tally unsummed; /* all of one quarter hour */
};

/* A transaction's worth of records. */
struct batch {
    struct sql_ledger *ledger;
    sqlite3_stmt *add_attempt;
    struct map holds; /* not yet settled, by id; each points at the front of its record */
    int64_t
        last_hold_id; /* in the table: after a crash, a hold that it has comes again with its settlement */
};

static void forget_labels(struct sql_ledger *ledger) {
    map_release(&ledger->labels);
    arena_release(&ledger->label_space);
    list_init(&ledger->unsummed);
}

static bool read_pruned(struct sql_ledger *ledger, struct fault *fault) {
    ledger->base.pruned_ms = sql_run(&ledger->sql, sql_prepare(&ledger->sql, "SELECT before_ms FROM pruned"));
    return sql_check(&ledger->sql, fault);
}

bool ledger_open(struct sql_ledger *ledger, const char *data_dir, struct fault *fault) {
    *ledger = (struct sql_ledger){.base.ops = &sql_ledger_ops};
    list_init(&ledger->unsummed);
    return sql_open(&ledger->sql, data_dir, "ledger.db", format_steps, COUNT_OF(format_steps), fault) &&
           read_pruned(ledger, fault);
}

bool ledger_open_reader(struct sql_ledger *ledger, const struct sql_ledger *writer, struct fault *fault) {
    *ledger = (struct sql_ledger){.base.ops = &sql_ledger_ops};
    return sql_open_reader(&ledger->sql, &writer->sql, fault);
}

bool ledger_begin_reading(struct sql_ledger *ledger, struct fault *fault) {
    sql_begin_reading(&ledger->sql);
    return read_pruned(ledger, fault);
}

void ledger_close(struct sql_ledger *ledger) {
    forget_labels(ledger);
    sql_close(&ledger->sql);
}

int64_t ledger_last_id(struct sql_ledger *ledger) {
    return sql_run(&ledger->sql, SQL_WITH(&ledger->sql,
                                          "SELECT max(ifnull((SELECT max(id) FROM attempts), 0),"
                                          " ifnull((SELECT max(id) FROM holds), 0), ?)",
                                          id_at(ledger->base.pruned_ms)));
}

static int64_t run_with_label(struct sql *sql, const char *text, const struct label *label) {
    sqlite3_stmt *statement = sql_prepare(sql, text);
    sql_bind_texts(statement, 1, label->parts, LABEL_PARTS);
    return sql_run(sql, statement);
}

static int64_t label_id(struct sql *sql, const struct label *label) {
    int64_t id =
        run_with_label(sql,
                       "SELECT id FROM labels WHERE project = ? AND key = ? AND model = ? AND upstream = ?"
                       " AND upstream_model = ? AND tag = ? AND user = ?",
                       label);
    if (id)
        return id;
    run_with_label(sql, "INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", label);
    return sqlite3_last_insert_rowid(sql->db);
}

/* NULL after a failure. */
static struct known_label *know_label(struct sql_ledger *ledger, struct str encoded) {
    struct known_label *known = map_get(&ledger->labels, encoded);
    if (known)
        return known;

    struct label label;
    struct str kept = arena_copy(&ledger->label_space, encoded);
    known = arena_alloc(&ledger->label_space, sizeof *known);
    if (!kept.at || !known || !label_decode(encoded, &label) || !map_put(&ledger->labels, kept, known)) {
        sql_fail(&ledger->sql, "out of memory, or a record's label is malformed");
        return NULL;
    }
    known->id = label_id(&ledger->sql, &label);
    known->detail = label_coarsen(&label);
    if (known->detail != DETAIL_PLAIN) {
        struct buf coarser = {0};
        label_encode(&coarser, &label);
        known->coarser = know_label(ledger, buf_str(&coarser));
        buf_release(&coarser);
    }
    return known;
}

static void write_sums(struct sql_ledger *ledger, struct known_label *label) {
    int64_t sum[SUM_FIELDS];
    sum_from_tally(sum, label->id, &label->unsummed);
    for (size_t i = 0; i < LEDGER_SPANS; i++) {
        if (!ledger_has_span(label->detail, ledger_span_ms[i]))
            continue;
        sqlite3_stmt *upsert =
            SQL_WITH(&ledger->sql,
                     "INSERT INTO sums VALUES (?, ?, ?, ?, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, NULL)"
                     " ON CONFLICT DO UPDATE SET"
                     " micro_usd = micro_usd + ?5, pico_usd = pico_usd + ?6, calls = calls + ?7,"
                     " input_tokens = input_tokens + ?8, output_tokens = output_tokens + ?9,"
                     " cache_hits = cache_hits + ?10, saved_micro_usd = saved_micro_usd + ?11,"
                     " saved_pico_usd = saved_pico_usd + ?12",
                     label->detail, ledger_span_ms[i], label->slot_ms - label->slot_ms % ledger_span_ms[i]);
        sql_bind_numbers(upsert, 4, sum, SUM_FIELDS);
        sql_run(&ledger->sql, upsert);
    }
    label->unsummed = (struct tally){0};
    list_remove(&label->link);
}

static void add_to_sums(struct sql_ledger *ledger, struct known_label *label, const struct entry *entry) {
    struct tally tally = entry_tally(entry);
    int64_t slot_ms = entry->at_ms - entry->at_ms % CALENDAR_SLOT_MS;
    for (; label; label = label->coarser) {
        if (list_is_linked(&label->link) && label->slot_ms != slot_ms)
            write_sums(ledger, label);
        if (!list_is_linked(&label->link))
            list_append(&ledger->unsummed, &label->link);
        label->slot_ms = slot_ms;
        tally_add(&label->unsummed, &tally);
    }
}

/* The row that would show a record to be a repeat may have been pruned. By then its attempt was in the
 * ledger, so it is news only if its hold is still open. Ids only rise, so a clock that was put back is told
 * apart by them. */
static bool was_pruned(struct sql_ledger *ledger, const struct entry *entry) {
    return entry->at_ms < ledger->base.pruned_ms && entry->id < id_at(ledger->base.pruned_ms) &&
           !sql_run(&ledger->sql, SQL_WITH(&ledger->sql, "SELECT 1 FROM holds WHERE id = ?", entry->id));
}

/* Returns the label if the row is new. */
static struct known_label *insert(struct sql_ledger *ledger, sqlite3_stmt *statement, struct str record,
                                  struct entry *entry) {
    struct str encoded;
    if (!record_decode(record, entry, &encoded)) {
        sql_fail(&ledger->sql, "a record in the journal is malformed");
        return NULL;
    }
    struct known_label *label = was_pruned(ledger, entry) ? NULL : know_label(ledger, encoded);
    if (!label)
        return NULL;
    sql_bind_numbers(statement, 1, entry->fields, ENTRY_FIELDS);
    sql_bind_numbers(statement, 1 + ENTRY_FIELDS, &label->id, 1);
    sql_run(&ledger->sql, statement);
    return sqlite3_changes(ledger->sql.db) ? label : NULL;
}

static void take_mark(struct sql_ledger *ledger, struct str record) {
    struct entry entry;
    struct str encoded;
    struct known_label *label = record_decode(record, &entry, &encoded) ? know_label(ledger, encoded) : NULL;
    if (label)
        sql_run(&ledger->sql, SQL_WITH(&ledger->sql, "REPLACE INTO marks VALUES (?, ?, ?)", entry.id,
                                       entry.at_ms, label->id));
}

/* Most holds are settled in the batch that brings them, and never touch the database. */
static void take_frame(struct batch *batch, struct str frame) {
    struct sql *sql = &batch->ledger->sql;
    const char *front = frame.at;
    for (struct str record; record_take(&frame, &record); front = frame.at) {
        if (record_is_mark(record)) {
            take_mark(batch->ledger, record);
            continue;
        }
        if (record_is_hold(record)) {
            if (!map_put(&batch->holds, record_key(record), (void *)front))
                sql_fail(sql, "out of memory");
            continue;
        }
        struct entry entry = {0};
        struct known_label *label = insert(batch->ledger, batch->add_attempt, record, &entry);
        if (label)
            add_to_sums(batch->ledger, label, &entry);
        if (!(entry.flags & ENTRY_CACHED) &&
            (!map_take(&batch->holds, record_key(record)) || entry.id <= batch->last_hold_id))
            sql_run(sql, SQL_WITH(sql, "DELETE FROM holds WHERE id = ?", entry.id));
    }
    if (frame.len)
        sql_fail(sql, "a frame in the journal is malformed");
}

static void keep_open_holds(struct batch *batch, const char *end) {
    struct sql *sql = &batch->ledger->sql;
    sqlite3_stmt *add_hold = sql_prepare(sql, "INSERT OR IGNORE INTO holds SELECT * FROM (" ENTRY_VALUES
                                              ") WHERE NOT EXISTS (SELECT 1 FROM attempts WHERE id = ?1)");
    for (size_t i = 0; i < batch->holds.capacity; i++) {
        const char *front = batch->holds.slots[i].value;
        struct str rest = front ? str_between(front, end) : (struct str){0}, record;
        if (record_take(&rest, &record))
            insert(batch->ledger, add_hold, record, &(struct entry){0});
    }
}

bool ledger_fill(struct sql_ledger *ledger, struct str frames, struct fault *fault) {
    struct sql *sql = &ledger->sql;
    sql_begin(sql);
    struct batch batch = {ledger,
                          sql_prepare(sql, "INSERT OR IGNORE INTO attempts" ENTRY_VALUES),
                          {0},
                          sql_run(sql, sql_prepare(sql, "SELECT ifnull(max(id), 0) FROM holds"))};
    for (struct str frame; !sql->failure[0] && frame_take(&frames, &frame);)
        take_frame(&batch, frame);
    if (frames.len)
        sql_fail(sql, "a frame in the journal is damaged");
    keep_open_holds(&batch, frames.at);
    map_release(&batch.holds);
    LIST_EACH (link, &ledger->unsummed)
        write_sums(ledger, CONTAINER_OF(link, struct known_label, link));

    bool ok = sql_commit(sql, fault);
    if (!ok || ledger->labels.used > MOST_KNOWN_LABELS) /* new labels went with the rest */
        forget_labels(ledger);
    return ok;
}

/* This and the next return how many rows they removed. */
static int prune_attempts(struct sql *sql, int64_t before_ms) {
    sql_run(sql, SQL_WITH(sql,
                          "DELETE FROM attempts WHERE id IN (SELECT id FROM attempts"
                          " WHERE id < ? AND at_ms < ? AND NOT " IS_ANOMALY " LIMIT ?)",
                          id_at(before_ms), before_ms, PRUNED_AT_ONCE));
    return sqlite3_changes(sql->db);
}

static int prune_users(struct sql *sql, int64_t before_ms) {
    sql_run(sql, SQL_WITH(sql,
                          "DELETE FROM sums WHERE detail = ?1 AND span_ms = ?2 AND start_ms <= ifnull("
                          "(SELECT start_ms FROM sums WHERE detail = ?1 AND span_ms = ?2 AND start_ms < ?3"
                          " ORDER BY start_ms LIMIT 1 OFFSET ?4), ?3 - 1)",
                          DETAIL_USER, CALENDAR_SLOT_MS, before_ms, PRUNED_AT_ONCE));
    return sqlite3_changes(sql->db);
}

bool ledger_prune(struct sql_ledger *ledger, int64_t before_ms, struct fault *fault) {
    struct sql *sql = &ledger->sql;
    before_ms = MAX(before_ms - before_ms % CALENDAR_SLOT_MS, 0);
    if (before_ms == ledger->swept_ms)
        return true;
    sql_begin(sql);
    int removed = prune_attempts(sql, before_ms);
    if (removed < PRUNED_AT_ONCE)
        removed += prune_users(sql, before_ms);
    int64_t pruned_ms = removed ? MAX(before_ms, ledger->base.pruned_ms) : ledger->base.pruned_ms;
    if (removed)
        sql_run(sql, SQL_WITH(sql, "UPDATE pruned SET before_ms = ?", pruned_ms));
    bool ok = sql_commit(sql, fault);
    ledger->base.pruned_ms = ok ? pruned_ms : ledger->base.pruned_ms;
    ledger->swept_ms = ok && removed >= PRUNED_AT_ONCE ? 0 : before_ms;
    return ok;
}

bool ledger_prune_marks(struct sql_ledger *ledger, int64_t before_ms, struct fault *fault) {
    struct sql *sql = &ledger->sql;
    if (sql_run(sql,
                SQL_WITH(sql, "SELECT 1 FROM marks WHERE at_ms < ? LIMIT 1", before_ms - CALENDAR_SLOT_MS)))
        sql_run(sql,
                SQL_WITH(sql,
                         "DELETE FROM marks WHERE mark IN (SELECT mark FROM marks WHERE at_ms < ? LIMIT ?)",
                         before_ms, PRUNED_AT_ONCE / 10));
    return sql_check(sql, fault);
}
