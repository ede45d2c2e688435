#include "store/queue_sql.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"

enum {
    FIXED_NUMBERS = 5 /* of a job, that never change */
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

static struct sql_queue *own_of(struct queue *queue) {
    return CONTAINER_OF(queue, struct sql_queue, base);
}

bool sql_queue_row(struct queue *queue, sqlite3_stmt *query, int64_t *numbers, size_t number_count,
                   struct str *texts, size_t text_count) {
    if (!sql_row(sql_of_queue(queue), query))
        return false;
    int column = 0;
    for (size_t i = 0; i < number_count; i++)
        numbers[i] = sqlite3_column_int64(query, column++);
    for (size_t i = 0; i < text_count; i++)
        texts[i] = queue_keep(queue, sql_text(query, column++));
    return true;
}

void sql_queue_put(struct queue *queue, const char *text, const int64_t *numbers, size_t number_count,
                   const struct str *texts, size_t text_count) {
    sqlite3_stmt *statement = sql_prepare_with(sql_of_queue(queue), text, numbers, number_count);
    sql_bind_texts(statement, 1 + (int)number_count, texts, text_count);
    sql_run(sql_of_queue(queue), statement);
}

void sql_queue_ids(struct queue *queue, sqlite3_stmt *query, struct buf *ids) {
    while (sql_row(sql_of_queue(queue), query))
        buf_append(ids, BYTES_OF((int64_t){sqlite3_column_int64(query, 0)}));
}

/* Rounds. */

static void count_jobs(struct queue *queue) {
    struct sql *sql = sql_of_queue(queue);
    queue->watcher->recounting(queue->watcher, 0);
    sqlite3_stmt *query = sql_prepare(
        sql, "SELECT owner, status, sum(bytes), count(*) FROM jobs WHERE status < 4 GROUP BY status, owner"
             " UNION ALL SELECT project, 4, sum(bytes), 0 FROM jobs WHERE status >= 4 GROUP BY project"
             " UNION ALL SELECT project, 4, sum(bytes), 0 FROM files GROUP BY project");
    while (sql_row(sql, query))
        queue->watcher->counted(queue->watcher,
                                &(struct job){.owner = sqlite3_column_int64(query, 0),
                                              .status = sqlite3_column_int64(query, 1),
                                              .bytes = sqlite3_column_int64(query, 2)},
                                sqlite3_column_int64(query, 3));
}

static void begin(struct queue *queue) {
    struct sql_queue *own = own_of(queue);
    sql_begin(&own->sql);
    if (own->needs_count && queue->watcher)
        count_jobs(queue);
    own->needs_count = false;
}

static bool commit(struct queue *queue, struct fault *fault) {
    struct sql_queue *own = own_of(queue);
    sql_reset_all(&own->sql);
    for (int64_t id = own->stored_owners + 1; id <= queue_owner_count(queue); id++) {
        const struct owner *owner = queue_owner_at(queue, id);
        sql_queue_put(queue, "REPLACE INTO owners VALUES (?,?,?)", &id, 1,
                      (struct str[]){owner->project_name, owner->key_name}, 2);
    }
    if (own->has_removed) /* gives the disk back */
        sql_run(&own->sql, sql_prepare(&own->sql, "PRAGMA incremental_vacuum"));
    bool ok = sql_commit(&own->sql, fault);
    own->stored_owners = ok ? queue_owner_count(queue) : own->stored_owners;
    own->needs_count |= !ok;
    own->has_removed = false;
    return ok;
}

static void fail(struct queue *queue, const char *cause) {
    sql_fail(sql_of_queue(queue), cause);
}

/* Jobs. */

static void add_job(struct queue *queue, struct job *job, const struct form *form) {
    struct sql_queue *own = own_of(queue);
    int64_t now_us = calendar_now_us();
    job->id = job->id ? job->id : MAX(own->last_id + 1, now_us);
    own->last_id = MAX(own->last_id, job->id);
    sql_queue_put(queue, "INSERT INTO jobs VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", RECORD(job));
    if (!form)
        return;
    sqlite3_stmt *statement =
        SQL_WITH(&own->sql, "INSERT INTO forms VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", job->id);
    sql_bind_numbers(statement, 2, form->numbers, COUNT_OF(form->numbers));
    sql_bind_texts(statement, 2 + COUNT_OF(form->numbers), form->texts, COUNT_OF(form->texts));
    sql_run(&own->sql, statement);
}

static bool read_one(struct queue *queue, sqlite3_stmt *query, struct job *job) {
    bool is_found = sql_queue_row(queue, query, RECORD(job));
    sqlite3_reset(query);
    return is_found;
}

static bool find_job(struct queue *queue, int64_t id, struct job *job) {
    return read_one(queue, SQL_WITH(sql_of_queue(queue), "SELECT * FROM jobs WHERE id = ?", id), job);
}

static void save_job(struct queue *queue, const struct job *job) {
    const int numbers = COUNT_OF(job->numbers) - FIXED_NUMBERS;
    sqlite3_stmt *statement = sql_prepare_with(sql_of_queue(queue),
                                               "UPDATE jobs SET (bytes, owner, status, run, deliveries, "
                                               "deferrals, at_ms, pico_usd, http_status, call_id,"
                                               " last_event, last_response_event, name, webhook, reason, "
                                               "notes) = (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) WHERE id = ?",
                                               job->numbers + FIXED_NUMBERS, (size_t)numbers);
    sql_bind_texts(statement, 1 + numbers, job->texts, COUNT_OF(job->texts));
    sql_bind_numbers(statement, 1 + numbers + (int)COUNT_OF(job->texts), &job->id, 1);
    sql_run(sql_of_queue(queue), statement);
}

static bool take_job(struct queue *queue, int64_t owner, struct job *job) {
    bool is_found =
        read_one(queue,
                 SQL_WITH(sql_of_queue(queue),
                          "SELECT * FROM jobs INDEXED BY unfinished WHERE status < 4 AND status = 0 AND "
                          "owner = ? ORDER BY priority DESC, id LIMIT 1",
                          owner),
                 job);
    own_of(queue)->needs_count |= !is_found; /* someone has removed it by hand */
    return is_found;
}

/* A process that opens the file knows that every claim in it is lost. */
static void select_ids(struct queue *queue, enum selection selection, int64_t argument, struct buf *ids) {
    static const char *const queries[] = {
        [SELECT_DUE] = "SELECT id FROM jobs INDEXED BY delayed WHERE status = 1 AND at_ms <= ? LIMIT 4096",
        [SELECT_LOST] = "SELECT id FROM jobs WHERE status < 4 AND status = 2",
        [SELECT_EXPIRED] =
            "SELECT id FROM jobs AS old INDEXED BY ended WHERE status >= 4 AND parent = 0 AND at_ms < ?"
            " AND (webhook = '' OR NOT EXISTS (SELECT * FROM jobs WHERE project = old.project AND"
            " parent = old.id AND status < 4)) LIMIT 512",
        [SELECT_OPEN_BATCHES] = "SELECT id FROM jobs WHERE status < 4 AND status = 3",
        [SELECT_HUNGRY_BATCHES] = "SELECT job FROM batches INDEXED BY hungry WHERE is_hungry ORDER BY job",
        [SELECT_WAITING_LINES] =
            "SELECT id FROM jobs WHERE project = (SELECT project FROM jobs WHERE id = ?1) AND"
            " parent = ?1 AND status < 2 ORDER BY id",
        [SELECT_NEXT] =
            "SELECT id FROM jobs INDEXED BY unfinished WHERE status < 4 AND status = 0 AND owner = ?"
            " ORDER BY priority DESC, id LIMIT 1",
        [SELECT_IDLE_FILES] = "SELECT id FROM files WHERE used_ms < ?",
    };
    sql_queue_ids(queue, SQL_WITH(sql_of_queue(queue), queries[selection], argument), ids);
}

#define WANTED                                                                                     \
    "parent = 0 AND id < ?2 AND status BETWEEN ?3 AND ?4 AND ?5 >> kind & 1 AND NOT (kind = 2 AND" \
    " status >= 4 AND EXISTS (SELECT * FROM batches WHERE job = id AND is_quote)) ORDER BY id DESC"

static void list_jobs(struct queue *queue, struct job_filter filter, job_taker *take, void *context) {
    sqlite3_stmt *rows =
        SQL_WITH(sql_of_queue(queue),
                 filter.project ? "SELECT * FROM jobs INDEXED BY families WHERE project = ?1 AND " WANTED
                                : "SELECT * FROM jobs WHERE " WANTED,
                 filter.project, filter.before, filter.least_status, filter.most_status, filter.kinds);
    for (struct job job; sql_queue_row(queue, rows, RECORD(&job)) && take(context, &job);)
        continue;
}

#define FAMILY "(SELECT ?2 UNION ALL SELECT id FROM jobs WHERE project = ?1 AND parent = ?2)"

static int64_t remove_job(struct queue *queue, struct job *job) {
    static const char *const removals[] = {
        "DELETE FROM forms WHERE job IN " FAMILY, "DELETE FROM results WHERE job IN " FAMILY,
        "DELETE FROM names WHERE job IN " FAMILY, "DELETE FROM events WHERE job = ?2",
        "DELETE FROM batches WHERE job = ?2",     "DELETE FROM pushes WHERE job = ?2",
        "DELETE FROM jobs WHERE id IN " FAMILY};
    struct sql *sql = sql_of_queue(queue);
    own_of(queue)->has_removed = true;
    job->bytes =
        sql_run(sql, SQL_WITH(sql, "SELECT sum(bytes) FROM jobs WHERE id IN " FAMILY, job->project, job->id));
    for (size_t i = 0; i < COUNT_OF(removals); i++)
        sql_run(sql, SQL_WITH(sql, removals[i], job->project, job->id));
    return sql->failure[0] ? 0 : sqlite3_changes(sql->db);
}

/* What they have. */

static bool read_form(struct queue *queue, int64_t id, struct form *form) {
    sqlite3_stmt *query = SQL_WITH(sql_of_queue(queue), "SELECT * FROM forms WHERE job = ?", id);
    if (!sql_row(sql_of_queue(queue), query))
        return false;
    int column = 1;
    for (size_t i = 0; i < COUNT_OF(form->numbers); i++)
        form->numbers[i] = sqlite3_column_int64(query, column++);
    for (size_t i = 0; i < COUNT_OF(form->texts); i++)
        form->texts[i] = sql_text(query, column++);
    return true;
}

static void drop_form(struct queue *queue, int64_t id) {
    sql_run(sql_of_queue(queue), SQL_WITH(sql_of_queue(queue), "DELETE FROM forms WHERE job = ?", id));
}

static void set_result(struct queue *queue, int64_t id, struct str result) {
    sqlite3_stmt *statement =
        SQL_WITH(sql_of_queue(queue),
                 result.len ? "REPLACE INTO results VALUES (?, ?)" : "DELETE FROM results WHERE job = ?", id);
    sql_bind_texts(statement, 2, &result, result.len > 0);
    sql_run(sql_of_queue(queue), statement);
}

static struct str read_result(struct queue *queue, int64_t id) {
    sqlite3_stmt *query = SQL_WITH(sql_of_queue(queue), "SELECT body FROM results WHERE job = ?", id);
    return sql_row(sql_of_queue(queue), query) ? sql_text(query, 0) : STR("");
}

static void log_piece(struct queue *queue, int64_t id, enum channel channel, const struct log_piece *piece) {
    sql_queue_put(queue, "INSERT INTO events VALUES (?,?,?,?,?)",
                  (int64_t[]){id, channel, piece->last, piece->count}, 4, &piece->events, 1);
}

static int64_t log_bytes(struct queue *queue, int64_t id) {
    struct sql *sql = sql_of_queue(queue);
    return sql_run(sql,
                   SQL_WITH(sql, "SELECT sum(length(CAST(text AS BLOB))) FROM events WHERE job = ?", id));
}

static void read_log(struct queue *queue, int64_t id, enum channel channel, int64_t after, piece_taker *take,
                     void *context) {
    struct sql *sql = sql_of_queue(queue);
    sqlite3_stmt *row = SQL_WITH(
        sql, "SELECT last, count, text FROM events WHERE job = ? AND channel = ? AND last > ? ORDER BY last",
        id, channel, after);
    while (sql_row(sql, row) &&
           take(context, &(struct log_piece){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                             sql_text(row, 2)}))
        continue;
    sqlite3_reset(row);
}

static int64_t find_named(struct queue *queue, int64_t project, struct str name, struct digest *request) {
    sqlite3_stmt *query = SQL_WITH(sql_of_queue(queue),
                                   "SELECT job, request FROM names WHERE project = ? AND name = ?", project);
    int64_t id = 0;
    sql_bind_texts(query, 2, &name, 1);
    while (sql_row(sql_of_queue(queue), query))
        id = digest_parse(sql_text(query, 1).at, request) ? sqlite3_column_int64(query, 0) : 0;
    return id;
}

static void name_job(struct queue *queue, const struct job *job, struct str name,
                     const struct digest *request) {
    struct digest_text text = digest_format(request);
    sql_queue_put(queue, "INSERT INTO names VALUES (?,?,?,?)", (int64_t[]){job->id, job->project}, 2,
                  (struct str[]){name, str_from(text.text)}, 2);
}

/* Life. */

static void close_queue(struct queue *queue) {
    sql_close(sql_of_queue(queue));
    free(own_of(queue));
}

static bool load(struct sql_queue *own, struct fault *fault) {
    struct queue *queue = &own->base;
    struct sql *sql = &own->sql;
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
    own->last_id = sql_run(sql, sql_prepare(sql, "SELECT max(id) FROM jobs"));
    for (statement = sql_prepare(sql, "SELECT project, key FROM owners ORDER BY id");
         sql_row(sql, statement);)
        queue_owner(queue, sql_text(statement, 0), sql_text(statement, 1));
    own->stored_owners = queue_owner_count(queue);
    return sql_check(sql, fault);
}

struct queue *sql_queue_open(const char *data_dir, struct queue_watcher *watcher, struct fault *fault) {
    static const struct queue_ops ops = {close_queue, begin,     commit,      fail,       add_job,
                                         find_job,    save_job,  take_job,    select_ids, list_jobs,
                                         remove_job,  read_form, read_result, drop_form,  set_result,
                                         log_piece,   log_bytes, read_log,    find_named, name_job};
    struct sql_queue *own = malloc(sizeof *own);
    if (!own) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    *own = (struct sql_queue){{&ops, &sql_annex_ops, .watcher = watcher}, .needs_count = true};
    if (sql_open(&own->sql, data_dir, "jobs.db", format_steps, COUNT_OF(format_steps), fault) &&
        load(own, fault))
        return &own->base;
    queue_close(&own->base);
    return NULL;
}
