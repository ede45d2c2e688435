#include "store/sql.h"

#include <stdio.h>

enum {
    BUSY_TIMEOUT_MS = 250
};

void sql_fail(struct sql *sql, const char *cause) {
    if (!sql->failure[0])
        snprintf(sql->failure, sizeof sql->failure, "%s", cause);
}

static void execute(struct sql *sql, const char *text) {
    if (!sql->failure[0] && sqlite3_exec(sql->db, text, NULL, NULL, NULL) != SQLITE_OK)
        sql_fail(sql, sqlite3_errmsg(sql->db));
}

void sql_reset_all(struct sql *sql) {
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(sql->db, statement));)
        sqlite3_reset(statement);
}

void sql_roll_back(struct sql *sql) {
    sql_reset_all(sql);
    if (!sqlite3_get_autocommit(sql->db))
        sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
}

bool sql_check(struct sql *sql, struct fault *fault) {
    if (!sql->failure[0])
        return true;
    sql_roll_back(sql);
    fault_set(fault, FAULT_STORE, NULL, "cannot use %s: %s", sqlite3_db_filename(sql->db, "main"),
              sql->failure);
    sql->failure[0] = '\0';
    return false;
}

void sql_begin(struct sql *sql) {
    execute(sql, "BEGIN IMMEDIATE");
}

void sql_begin_reading(struct sql *sql) {
    execute(sql, "BEGIN");
}

bool sql_commit(struct sql *sql, struct fault *fault) {
    execute(sql, "COMMIT");
    return sql_check(sql, fault);
}

static bool open_file(struct sql *sql, const char *path, int flags, struct fault *fault) {
    *sql = (struct sql){0};
    if (sqlite3_open_v2(path, &sql->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return FAIL(fault, FAULT_STORE, "cannot open %s: %s", path, sqlite3_errmsg(sql->db));
    sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
    return true;
}

bool sql_open_reader(struct sql *sql, const struct sql *writer, struct fault *fault) {
    return open_file(sql, sqlite3_db_filename(writer->db, "main"), SQLITE_OPEN_READONLY, fault);
}

bool sql_open(struct sql *sql, const char *data_dir, const char *name, const char *const *steps,
              int step_count, struct fault *fault) {
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/%s", data_dir, name);
    if (!open_file(sql, text, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, fault))
        return false;

    int64_t version = sql_run(sql, sql_prepare(sql, "PRAGMA user_version"));
    if (version > step_count || version < 0)
        return FAIL(fault, FAULT_STORE, "%s was written by a newer Weir", text);
    execute(sql,
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216");
    if (version == step_count)
        return sql_check(sql, fault);

    sql_begin(sql);
    while (version < step_count)
        execute(sql, steps[version++]);
    snprintf(text, sizeof text, "PRAGMA user_version = %d", step_count);
    execute(sql, text);
    return sql_commit(sql, fault);
}

void sql_close(struct sql *sql) {
    for (size_t i = 0; i < sql->statements.capacity; i++)
        sqlite3_finalize(sql->statements.slots[i].value);
    map_release(&sql->statements);
    sqlite3_close(sql->db);
}

sqlite3_stmt *sql_prepare(struct sql *sql, const char *text) {
    if (sql->failure[0])
        return NULL;
    sqlite3_stmt *statement = map_get(&sql->statements, str_from(text));
    if (statement) {
        sqlite3_reset(statement);
        sqlite3_clear_bindings(statement);
    } else if (sqlite3_prepare_v3(sql->db, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) !=
               SQLITE_OK) {
        sql_fail(sql, sqlite3_errmsg(sql->db));
    } else if (!map_put(&sql->statements, str_from(text), statement)) {
        sqlite3_finalize(statement);
        sql_fail(sql, "out of memory");
        return NULL;
    }
    return statement;
}

void sql_bind_numbers(sqlite3_stmt *statement, int first, const int64_t *numbers, size_t count) {
    for (size_t i = 0; statement && i < count; i++)
        sqlite3_bind_int64(statement, first + (int)i, numbers[i]);
}

void sql_bind_texts(sqlite3_stmt *statement, int first, const struct str *texts, size_t count) {
    for (size_t i = 0; statement && i < count; i++)
        sqlite3_bind_text(statement, first + (int)i, texts[i].len ? texts[i].at : "", (int)texts[i].len,
                          SQLITE_STATIC);
}

void sql_bind_bytes(sqlite3_stmt *statement, int parameter, struct str bytes) {
    if (statement)
        sqlite3_bind_blob(statement, parameter, bytes.at, (int)bytes.len, SQLITE_STATIC);
}

sqlite3_stmt *sql_prepare_with(struct sql *sql, const char *text, const int64_t *numbers, size_t count) {
    sqlite3_stmt *statement = sql_prepare(sql, text);
    sql_bind_numbers(statement, 1, numbers, count);
    return statement;
}

bool sql_row(struct sql *sql, sqlite3_stmt *statement) {
    if (sql->failure[0])
        return false;
    int result = sqlite3_step(statement);
    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        sql_fail(sql, sqlite3_errmsg(sql->db));
    sqlite3_reset(statement);
    return false;
}

int64_t sql_run(struct sql *sql, sqlite3_stmt *statement) {
    int64_t value = 0;
    while (sql_row(sql, statement))
        value = sqlite3_column_int64(statement, 0);
    return value;
}

struct str sql_text(sqlite3_stmt *statement, int column) {
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return (struct str){text, (size_t)sqlite3_column_bytes(statement, column)};
}
