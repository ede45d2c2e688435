#include "store/queue.h"

#include <sys/param.h>

#include "base/calendar.h"
#include <stdio.h>

enum {
    FIXED_NUMBERS = 5, /* of a job, that never change */
    FIXED_TEXTS = 2,
};

/* A query must repeat an index's condition to use it. */
static const char *const format_steps[] = {
    "CREATE TABLE secret (text TEXT);"
    "CREATE TABLE owners (id INTEGER PRIMARY KEY, project TEXT, key TEXT);"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, project INT, parent INT, kind INT, priority INT, bytes INT,"
    " owner INT, status INT, run INT, deliveries INT, deferrals INT, at_ms INT, pico_usd INT, http_status "
    "INT,"
    " call_id INT, last_event INT, last_response_event INT, name TEXT, webhook TEXT, reason TEXT, notes "
    "TEXT);"
    "CREATE INDEX families ON jobs (project, parent);"
    "CREATE INDEX unfinished ON jobs (status, owner, priority DESC) WHERE status < 4;"
    "CREATE INDEX delayed ON jobs (at_ms) WHERE status = 1;"
    "CREATE INDEX ended ON jobs (at_ms) WHERE status >= 4 AND parent = 0;"
    "CREATE TABLE forms (job INTEGER PRIMARY KEY, dialect INT, action INT, is_beta INT, is_quote INT,"
    " model TEXT, headers TEXT, tag TEXT, user TEXT, path TEXT, routing_headers TEXT, body TEXT);"
    "CREATE TABLE results (job INTEGER PRIMARY KEY, body TEXT);"
    "CREATE TABLE events (job INT, channel INT, last INT, count INT, text TEXT, PRIMARY KEY (job, channel, "
    "last)) WITHOUT ROWID;"
    "CREATE TABLE names (job INTEGER PRIMARY KEY, project INT, name TEXT, request TEXT, UNIQUE (project, "
    "name));"
    "CREATE TABLE files (id INTEGER PRIMARY KEY, project INT, bytes INT, lines INT, used_ms INT, name TEXT);"
    "CREATE TABLE batches (job INTEGER PRIMARY KEY, file INT, concurrency INT, is_quote INT, total INT, "
    "offset INT,"
    " line INT, fed INT, completed INT, failed INT, likely_pico_usd INT, most_pico_usd INT, cancelled_ms INT,"
    " is_hungry INT, metadata TEXT);"
    "CREATE INDEX hungry ON batches (job) WHERE is_hungry;",

    "CREATE TABLE feedback (job INT, finding INT, project INT, model TEXT, category TEXT, is_useful INT,"
    " PRIMARY KEY (job, finding)) WITHOUT ROWID;"
    "CREATE TABLE pushes (job INTEGER PRIMARY KEY, forge TEXT, repository TEXT COLLATE NOCASE, number INT,"
    " head TEXT, updated_s INT, confirmed_us INT, writing_ms INT, reason TEXT, places TEXT);"
    "CREATE INDEX pulls ON pushes (forge, repository, number);"
    "CREATE TABLE forges (name TEXT PRIMARY KEY, rests_until_ms INT, next_write_ms INT);",
};

bool queue_open(struct queue *queue, const char *data_dir, struct fault *fault) {
    struct sql *sql = &queue->sql;
    if (!sql_open(sql, data_dir, "jobs.db", format_steps, COUNT_OF(format_steps), fault))
        return false;
    if (!sql_run(sql, sql_prepare(sql, "PRAGMA auto_vacuum"))) { /* it is new */
        sql_run(sql, sql_prepare(sql, "PRAGMA auto_vacuum = INCREMENTAL"));
        sql_run(sql, sql_prepare(sql, "VACUUM"));
    }
    if (!secret_generate(&queue->secret))
        return FAIL(fault, FAULT_SETUP, "the system has no randomness to give");
    sqlite3_stmt *statement =
        sql_prepare(sql, "INSERT INTO secret SELECT ? WHERE NOT EXISTS (SELECT * FROM secret)");
    sql_bind_texts(statement, 1, (struct str[]){str_from(queue->secret.text)}, 1);
    sql_run(sql, statement);
    for (statement = sql_prepare(sql, "SELECT text FROM secret"); sql_row(sql, statement);)
        snprintf(queue->secret.text, sizeof queue->secret.text, "%.*s", STR_SHOWN(sql_text(statement, 0)));
    queue->last_id = sql_run(sql, sql_prepare(sql, "SELECT max(id) FROM jobs"));
    return sql_check(sql, fault);
}

void queue_close(struct queue *queue) {
    sql_close(&queue->sql);
    arena_release(&queue->texts);
}

bool queue_commit(struct queue *queue, struct fault *fault) {
    sql_reset_all(&queue->sql);
    arena_release(&queue->texts);
    return sql_commit(&queue->sql, fault);
}

struct str queue_keep(struct queue *queue, struct str text) {
    struct str kept = text.len ? arena_copy(&queue->texts, text) : STR("");
    if (!kept.at)
        sql_fail(&queue->sql, "out of memory");
    return kept.at ? kept : STR("");
}

void queue_add(struct queue *queue, struct job *job, const struct form *form) {
    struct sql *sql = &queue->sql;
    int64_t now_us = calendar_now_us();
    job->id = queue->last_id = MAX(queue->last_id + 1, now_us);
    sqlite3_stmt *statement =
        sql_prepare_with(sql, "INSERT INTO jobs VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                         job->numbers, COUNT_OF(job->numbers));
    sql_bind_texts(statement, 1 + COUNT_OF(job->numbers), job->texts, COUNT_OF(job->texts));
    sql_run(sql, statement);
    if (!form)
        return;
    statement = SQL_WITH(sql, "INSERT INTO forms VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", job->id);
    sql_bind_numbers(statement, 2, form->numbers, COUNT_OF(form->numbers));
    sql_bind_texts(statement, 2 + COUNT_OF(form->numbers), form->texts, COUNT_OF(form->texts));
    sql_run(sql, statement);
}

bool queue_next(struct queue *queue, sqlite3_stmt *query, struct job *job) {
    if (!sql_row(&queue->sql, query))
        return false;
    int column = 0;
    for (size_t i = 0; i < COUNT_OF(job->numbers); i++)
        job->numbers[i] = sqlite3_column_int64(query, column++);
    for (size_t i = 0; i < COUNT_OF(job->texts); i++)
        job->texts[i] = queue_keep(queue, sql_text(query, column++));
    return true;
}

static bool read_one(struct queue *queue, sqlite3_stmt *query, struct job *job) {
    bool is_found = queue_next(queue, query, job);
    sqlite3_reset(query);
    return is_found;
}

bool queue_find(struct queue *queue, int64_t id, struct job *job) {
    return read_one(queue, SQL_WITH(&queue->sql, "SELECT * FROM jobs WHERE id = ?", id), job);
}

bool queue_first(struct queue *queue, int64_t owner, struct job *job) {
    return read_one(queue,
                    SQL_WITH(&queue->sql,
                             "SELECT * FROM jobs INDEXED BY unfinished WHERE status < 4 AND status = 0 AND "
                             "owner = ? ORDER BY priority DESC, id LIMIT 1",
                             owner),
                    job);
}

void queue_save(struct queue *queue, const struct job *job) {
    const int numbers = COUNT_OF(job->numbers) - FIXED_NUMBERS, texts = COUNT_OF(job->texts) - FIXED_TEXTS;
    sqlite3_stmt *statement = sql_prepare_with(
        &queue->sql,
        "UPDATE jobs SET (bytes, owner, status, run, deliveries, deferrals, at_ms, pico_usd, "
        "http_status, call_id, last_event,"
        " last_response_event, reason, notes) = (?,?,?,?,?,?,?,?,?,?,?,?,?,?) WHERE id = ?",
        job->numbers + FIXED_NUMBERS, (size_t)numbers);
    sql_bind_texts(statement, 1 + numbers, job->texts + FIXED_TEXTS, (size_t)texts);
    sql_bind_numbers(statement, 1 + numbers + texts, &job->id, 1);
    sql_run(&queue->sql, statement);
}

bool queue_read_form(struct queue *queue, int64_t id, struct form *form) {
    sqlite3_stmt *query = SQL_WITH(&queue->sql, "SELECT * FROM forms WHERE job = ?", id);
    if (!sql_row(&queue->sql, query))
        return false;
    int column = 1;
    for (size_t i = 0; i < COUNT_OF(form->numbers); i++)
        form->numbers[i] = sqlite3_column_int64(query, column++);
    for (size_t i = 0; i < COUNT_OF(form->texts); i++)
        form->texts[i] = sql_text(query, column++);
    return true;
}

void queue_drop_form(struct queue *queue, int64_t id) {
    sql_run(&queue->sql, SQL_WITH(&queue->sql, "DELETE FROM forms WHERE job = ?", id));
}

void queue_set_result(struct queue *queue, int64_t id, struct str result) {
    sqlite3_stmt *statement =
        SQL_WITH(&queue->sql,
                 result.len ? "REPLACE INTO results VALUES (?, ?)" : "DELETE FROM results WHERE job = ?", id);
    sql_bind_texts(statement, 2, &result, result.len > 0);
    sql_run(&queue->sql, statement);
}

struct str queue_result(struct queue *queue, int64_t id) {
    sqlite3_stmt *query = SQL_WITH(&queue->sql, "SELECT body FROM results WHERE job = ?", id);
    return sql_row(&queue->sql, query) ? sql_text(query, 0) : STR("");
}

void queue_log(struct queue *queue, struct job *job, enum channel channel, struct str events, int64_t count) {
    if (!count)
        return;
    job->last_events[channel] += count;
    sqlite3_stmt *statement = SQL_WITH(&queue->sql, "INSERT INTO events VALUES (?,?,?,?,?)", job->id, channel,
                                       job->last_events[channel], count);
    sql_bind_texts(statement, 5, &events, 1);
    sql_run(&queue->sql, statement);
}

int64_t queue_log_bytes(struct queue *queue, const struct job *job) {
    if (!job->last_events[CHANNEL_OWN] && !job->last_events[CHANNEL_RESPONSE])
        return 0;
    return sql_run(
        &queue->sql,
        SQL_WITH(&queue->sql, "SELECT sum(length(CAST(text AS BLOB))) FROM events WHERE job = ?", job->id));
}

int64_t queue_read_log(struct queue *queue, int64_t id, enum channel channel, int64_t after,
                       size_t most_bytes, struct buf *out) {
    sqlite3_stmt *query = SQL_WITH(
        &queue->sql,
        "SELECT last, count, text FROM events WHERE job = ? AND channel = ? AND last > ? ORDER BY last", id,
        channel, after);
    while (out->len < most_bytes && sql_row(&queue->sql, query)) {
        int64_t last = sqlite3_column_int64(query, 0);
        struct str events = sql_text(query, 2);
        const char *end;
        for (int64_t seen = last - sqlite3_column_int64(query, 1);
             seen < after && (end = str_find(events, STR("\n\n"))); seen++)
            events = str_between(end + 2, str_end(events));
        buf_append(out, events);
        after = last;
    }
    sqlite3_reset(query);
    return after;
}

int64_t queue_find_named(struct queue *queue, int64_t project, struct str name, struct digest *request) {
    sqlite3_stmt *query =
        SQL_WITH(&queue->sql, "SELECT job, request FROM names WHERE project = ? AND name = ?", project);
    int64_t id = 0;
    sql_bind_texts(query, 2, &name, 1);
    while (sql_row(&queue->sql, query))
        id = digest_parse(sql_text(query, 1).at, request) ? sqlite3_column_int64(query, 0) : 0;
    return id;
}

void queue_name(struct queue *queue, const struct job *job, struct str name, const struct digest *request) {
    struct digest_text text = digest_format(request);
    sqlite3_stmt *statement =
        SQL_WITH(&queue->sql, "INSERT INTO names VALUES (?,?,?,?)", job->id, job->project);
    sql_bind_texts(statement, 3, (struct str[]){name, str_from(text.text)}, 2);
    sql_run(&queue->sql, statement);
}

#define FAMILY "(SELECT ?2 UNION ALL SELECT id FROM jobs WHERE project = ?1 AND parent = ?2)"

/* A job stays for as long as its webhook is being tried. */
int64_t queue_prune(struct queue *queue, int64_t before_ms, struct job *job) {
    static const char *const removals[] = {
        "DELETE FROM forms WHERE job IN " FAMILY, "DELETE FROM results WHERE job IN " FAMILY,
        "DELETE FROM names WHERE job IN " FAMILY, "DELETE FROM events WHERE job = ?2",
        "DELETE FROM batches WHERE job = ?2",     "DELETE FROM pushes WHERE job = ?2",
        "DELETE FROM jobs WHERE id IN " FAMILY};
    struct sql *sql = &queue->sql;
    if (!read_one(queue,
                  SQL_WITH(sql,
                           "SELECT * FROM jobs AS old INDEXED BY ended WHERE status >= 4 AND parent = 0 AND "
                           "at_ms < ? AND (webhook = '' OR NOT EXISTS"
                           " (SELECT * FROM jobs WHERE project = old.project AND parent = old.id AND status "
                           "< 4)) LIMIT 1",
                           before_ms),
                  job))
        return 0;
    job->bytes =
        sql_run(sql, SQL_WITH(sql, "SELECT sum(bytes) FROM jobs WHERE id IN " FAMILY, job->project, job->id));
    for (size_t i = 0; i < COUNT_OF(removals); i++)
        sql_run(sql, SQL_WITH(sql, removals[i], job->project, job->id));
    return sql->failure[0] ? 0 : sqlite3_changes(sql->db);
}

void queue_shrink(struct queue *queue) {
    sql_run(&queue->sql, sql_prepare(&queue->sql, "PRAGMA incremental_vacuum"));
}
