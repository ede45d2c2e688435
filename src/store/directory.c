#include "store/directory.h"

static const char *const format_steps[] = {
    "CREATE TABLE listings (project, key, rules, created_ms, PRIMARY KEY (project, key)) WITHOUT ROWID;"
    "CREATE TABLE secrets (digest PRIMARY KEY, project, key, ends_ms) WITHOUT ROWID;",
};

static struct sql *sql_of(struct directory *directory) {
    return &CONTAINER_OF(directory, struct sql_directory, base)->sql;
}

static bool read_all(struct directory *directory, struct directory_reader reader, struct fault *fault) {
    struct sql *sql = sql_of(directory);
    bool ok = true;
    for (sqlite3_stmt *row = sql_prepare(sql, "SELECT * FROM listings"); ok && sql_row(sql, row);) {
        struct listing listing = {sql_text(row, 0), sql_text(row, 1), sql_text(row, 2),
                                  sqlite3_column_int64(row, 3)};
        ok = reader.listing(reader.context, &listing, fault);
    }
    for (sqlite3_stmt *row = sql_prepare(sql, "SELECT * FROM secrets"); ok && sql_row(sql, row);) {
        struct listed_secret secret = {
            .project = sql_text(row, 1), .key = sql_text(row, 2), .ends_ms = sqlite3_column_int64(row, 3)};
        if (sql_text(row, 0).len && digest_parse(sql_text(row, 0).at, &secret.digest))
            ok = reader.secret(reader.context, &secret, fault);
        else
            sql_fail(sql, "a key's digest is malformed");
    }
    return sql_check(sql, fault) && ok;
}

static void begin(struct directory *directory) {
    sql_begin(sql_of(directory));
}

static void put_row(struct sql *sql, const char *text, const struct str texts[3], int64_t number) {
    sqlite3_stmt *statement = sql_prepare(sql, text);
    sql_bind_texts(statement, 1, texts, 3);
    sql_bind_numbers(statement, 4, &number, 1);
    sql_run(sql, statement);
}

static void put_listing(struct directory *directory, const struct listing *listing) {
    if (!listing->rules.len) {
        sqlite3_stmt *statement =
            sql_prepare(sql_of(directory), "DELETE FROM listings WHERE project = ? AND key = ?");
        sql_bind_texts(statement, 1, (struct str[]){listing->project, listing->key}, 2);
        sql_run(sql_of(directory), statement);
        return;
    }
    put_row(sql_of(directory), "REPLACE INTO listings VALUES (?, ?, ?, ?)",
            (struct str[]){listing->project, listing->key, listing->rules}, listing->created_ms);
}

static void put_secret(struct directory *directory, const struct listed_secret *secret) {
    struct digest_text digest = digest_format(&secret->digest);
    put_row(sql_of(directory), "REPLACE INTO secrets VALUES (?, ?, ?, ?)",
            (struct str[]){str_from(digest.text), secret->project, secret->key}, secret->ends_ms);
}

static bool commit(struct directory *directory, struct fault *fault) {
    return sql_commit(sql_of(directory), fault);
}

bool directory_open(struct sql_directory *directory, const char *data_dir, struct fault *fault) {
    static const struct directory_ops ops = {read_all, begin, put_listing, put_secret, commit};
    directory->base.ops = &ops;
    return sql_open(&directory->sql, data_dir, "directory.db", format_steps, COUNT_OF(format_steps), fault);
}
