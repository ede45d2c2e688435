/* SQLite with sticky failure: after one step fails the rest do nothing, and sql_check reports the first
 * cause. */
#ifndef WEIR_STORE_SQL_H
#define WEIR_STORE_SQL_H

#include <sqlite3.h>

#include "base/fault.h"
#include "base/map.h"

struct sql {
    sqlite3 *db;
    struct map statements; /* by their text */
    char failure[200];     /* empty while all is well */
};

/* Opens or makes data_dir/name. `steps[n]` takes the format from version n to n + 1. sql_close must follow,
 * even after a failure. */
bool sql_open(struct sql *sql, const char *data_dir, const char *name, const char *const *steps,
              int step_count, struct fault *fault);
void sql_close(struct sql *sql);

/* Opens another connection to the file that `writer` has, only to read. sql_close must follow likewise. */
bool sql_open_reader(struct sql *sql, const struct sql *writer, struct fault *fault);

/* A statement, reset and with nothing bound; NULL after a failure. `text` must last as long as `sql`. */
sqlite3_stmt *sql_prepare(struct sql *sql, const char *text);

/* Binds values from parameter `first`, which counts from 1. Text must last until the statement has run. */
void sql_bind_numbers(sqlite3_stmt *statement, int first, const int64_t *numbers, size_t count);
void sql_bind_texts(sqlite3_stmt *statement, int first, const struct str *texts, size_t count);
void sql_bind_bytes(sqlite3_stmt *statement, int parameter, struct str bytes);

/* Prepares a statement, and binds the numbers that follow it. */
#define SQL_WITH(sql, text, ...) \
    sql_prepare_with(sql, text, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
sqlite3_stmt *sql_prepare_with(struct sql *sql, const char *text, const int64_t *numbers, size_t count);

/* Moves to the next row. The statement is reset at the end; reset it yourself to stop sooner. */
bool sql_row(struct sql *sql, sqlite3_stmt *statement);

/* Runs a statement to its end, and returns the first column of its last row, or 0. */
int64_t sql_run(struct sql *sql, sqlite3_stmt *statement);

/* Lasts until the next row. */
struct str sql_text(sqlite3_stmt *statement, int column);

/* Stops every statement that is part way through its rows. */
void sql_reset_all(struct sql *sql);

void sql_fail(struct sql *sql, const char *cause);

/* Reports and forgets a failure, after rolling back any transaction. */
bool sql_check(struct sql *sql, struct fault *fault);

void sql_begin(struct sql *sql);
bool sql_commit(struct sql *sql, struct fault *fault);

/* All that is read between these two is as of one moment, and delays no writer. */
void sql_begin_reading(struct sql *sql);
void sql_roll_back(struct sql *sql);

#endif
