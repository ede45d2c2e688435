/* Copying a store that is in use. No lock spans its files, so it is their order that makes them agree: each
 * is copied before those that record its causes.
 *
 * - Answers come before spending, so no cached answer or job's result is there without its charge or hold.
 * - The journal comes before the ledger. A file of it goes only once the ledger has it all, so a record is in
 *   one copy or both, and replaying it is harmless.
 * - Keys come last, so every job's key is known, and revocations are as fresh as they can be.
 */
#include "store/backup.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/log.h"
#include "store/embedded.h"
#include "store/folder.h"
#include "store/queue.h"

enum {
    BUSY_TIMEOUT_MS = 30000, /* a server that starts or stops has a database to itself for a moment */
    MOST_UPLOAD_ROUNDS = 100,
};

struct copying {
    const char *data_dir, *backup_dir;
    struct sql jobs;
    struct buf manifest;
    struct backup_facts *facts;
};

static bool copy_file(const struct copying *copying, const char *name, struct fault *fault) {
    return folder_copy(folder_path(copying->data_dir, name).text, folder_path(copying->backup_dir, name).text,
                       NULL, fault);
}

static bool copy_if_there(void *copying, const char *name, struct fault *fault) {
    return copy_file(copying, name, fault) || fault->kind == FAULT_NOT_FOUND;
}

/* Databases. */

/* sql_close must follow, even after a failure. */
static bool open_database(struct sql *sql, const char *path, int flags, struct fault *fault) {
    *sql = (struct sql){0};
    if (sqlite3_open_v2(path, &sql->db, flags, NULL) != SQLITE_OK)
        return FAIL(fault, FAULT_STORE, "cannot open %s: %s", path, sqlite3_errmsg(sql->db));
    sqlite3_busy_timeout(sql->db, BUSY_TIMEOUT_MS);
    return true;
}

static bool open_source(const struct copying *copying, const char *name, struct sql *sql,
                        struct fault *fault) {
    return open_database(sql, folder_path(copying->data_dir, name).text, SQLITE_OPEN_READONLY, fault);
}

/* In one step, which reads as of one moment. In several, each write by the server would start it again. */
static bool copy_pages(struct sql *source, struct sql *copy, struct fault *fault) {
    sqlite3_backup *transfer = sqlite3_backup_init(copy->db, "main", source->db, "main");
    int result = transfer ? sqlite3_backup_step(transfer, -1) : sqlite3_errcode(copy->db);
    sqlite3_backup_finish(transfer);
    return result == SQLITE_DONE ||
           FAIL(fault, FAULT_STORE, "cannot copy %s to %s: %s", sqlite3_db_filename(source->db, "main"),
                sqlite3_db_filename(copy->db, "main"), sqlite3_errstr(result));
}

/* Pages are copied unread, and a damaged backup must not push the last good one out. */
static bool check_is_sound(struct sql *source, struct sql *copy, struct fault *fault) {
    sqlite3_stmt *check = sql_prepare(copy, "PRAGMA quick_check(1)");
    return (sql_row(copy, check) && str_equal(sql_text(check, 0), STR("ok"))) ||
           FAIL(fault, FAULT_STORE, "the copy of %s fails SQLite's check: %s",
                sqlite3_db_filename(source->db, "main"),
                copy->failure[0] ? copy->failure : sql_text(check, 0).at);
}

static bool save_database(const struct copying *copying, const char *name, struct sql *source,
                          struct fault *fault) {
    struct folder_path path = folder_path(copying->backup_dir, name);
    struct sql copy = {0};
    bool ok = folder_write(path.text, STR(""), fault) &&
              open_database(&copy, path.text, SQLITE_OPEN_READWRITE, fault) &&
              copy_pages(source, &copy, fault);
    sql_roll_back(source); /* the server's log grows for as long as we read */
    ok = ok && check_is_sound(source, &copy, fault);
    sql_close(&copy);
    return ok;
}

static bool copy_database(const struct copying *copying, const char *name, struct fault *fault) {
    struct sql source;
    bool ok = open_source(copying, name, &source, fault) && save_database(copying, name, &source, fault);
    sql_close(&source);
    return ok;
}

/* Jobs, and the uploads that they list. An upload is whole before it is listed, never changes, and goes only
 * after its row. */

static bool is_among(const struct buf *ids, int64_t wanted) {
    IDS_EACH (id, *ids)
        if (*id == wanted)
            return true;
    return false;
}

/* Copies those that we lack, and adds to `missing` any that is not there. One that an earlier round missed,
 * and that is still listed, was not deleted but lost. */
static bool copy_listed_uploads(struct copying *copying, struct buf *missing, struct fault *fault) {
    struct sql *jobs = &copying->jobs;
    for (sqlite3_stmt *row = sql_prepare(jobs, "SELECT id FROM files"); sql_row(jobs, row);) {
        int64_t id = sqlite3_column_int64(row, 0);
        struct folder_path name = folder_path("files", id_format_as(FILE_PREFIX, id).text);
        if (data_dir_has(copying->backup_dir, name.text) || copy_file(copying, name.text, fault))
            continue;
        if (fault->kind != FAULT_NOT_FOUND)
            return false;
        if (is_among(missing, id))
            LOG(LOG_WARN, "the upload %s/%s is lost, and so is not in the backup", copying->data_dir,
                name.text);
        else
            buf_append(missing, BYTES_OF(id));
    }
    return sql_check(jobs, fault) && (!missing->failure || FAIL_NO_MEMORY(fault));
}

/* Leaves `jobs` reading as of a moment whose uploads we have. One that is deleted before we get to it may be
 * an open batch's as of that moment, so a later one is taken, for which there is less to copy. */
static bool pin_jobs(struct copying *copying, struct fault *fault) {
    struct buf missing = {0};
    bool ok = true, is_pinned = false;
    for (int round = 0; ok && !is_pinned && round < MOST_UPLOAD_ROUNDS; round++) {
        size_t missed_before = missing.len;
        sql_roll_back(&copying->jobs);
        sql_begin_reading(&copying->jobs);
        ok = copy_listed_uploads(copying, &missing, fault);
        is_pinned = missing.len == missed_before;
    }
    buf_release(&missing);
    return ok && (is_pinned || FAIL(fault, FAULT_STORE, "uploads are deleted faster than they are copied"));
}

static bool drop_if_unlisted(void *context, const char *name, struct fault *fault) {
    struct copying *copying = context;
    int64_t id;
    if (!id_parse_as(FILE_PREFIX, str_from(strchr(name, '/') + 1), &id) ||
        !sql_run(&copying->jobs, SQL_WITH(&copying->jobs, "SELECT 1 FROM files WHERE id = ?", id)))
        unlink(folder_path(copying->backup_dir, name).text);
    return sql_check(&copying->jobs, fault);
}

static bool copy_jobs(struct copying *copying, struct fault *fault) {
    struct folder_visitor dropper = {drop_if_unlisted, copying};
    bool ok = open_source(copying, "jobs.db", &copying->jobs, fault) && pin_jobs(copying, fault) &&
              folder_walk_under(copying->backup_dir, "files", dropper, fault) &&
              save_database(copying, "jobs.db", &copying->jobs, fault);
    sql_close(&copying->jobs);
    return ok;
}

/* The whole. */

static bool copy_store(struct copying *copying, struct fault *fault) {
    const char *data_dir = copying->data_dir;
    return (!data_dir_has(data_dir, "cache.db") || copy_database(copying, "cache.db", fault)) &&
           (!data_dir_has(data_dir, "jobs.db") || copy_jobs(copying, fault)) &&
           folder_walk_under(data_dir, "journal", (struct folder_visitor){copy_if_there, copying}, fault) &&
           copy_database(copying, "ledger.db", fault) && copy_database(copying, "directory.db", fault) &&
           copy_if_there(copying, "audit.jsonl", fault) && copy_if_there(copying, "alerts.sent", fault) &&
           copy_if_there(copying, "starter.yaml", fault) && copy_if_there(copying, "keys.env", fault);
}

static bool list_file(void *context, const char *name, struct fault *fault) {
    struct copying *copying = context;
    struct folder_path path = folder_path(copying->backup_dir, name);
    struct digest digest;
    struct stat status;
    if (!folder_copy(path.text, NULL, &digest, fault))
        return false;
    buf_printf(&copying->manifest, "%s  %s\n", digest_format(&digest).text, name);
    copying->facts->files++;
    copying->facts->bytes += stat(path.text, &status) == 0 ? status.st_size : 0;
    return !copying->manifest.failure || FAIL_NO_MEMORY(fault);
}

static bool write_manifest(struct copying *copying, struct fault *fault) {
    const char *backup_dir = copying->backup_dir;
    buf_printf(&copying->manifest, MANIFEST_OPENING "%s\n", calendar_format(copying->facts->begun_ms).text);
    bool ok = folder_walk(backup_dir, (struct folder_visitor){list_file, copying}, fault) &&
              folder_sync(backup_dir, fault) &&
              folder_write(folder_path(backup_dir, MANIFEST_NAME).text, buf_str(&copying->manifest), fault) &&
              folder_sync(backup_dir, fault);
    buf_release(&copying->manifest);
    return ok;
}

bool backup_take(const char *data_dir, const char *backup_dir, struct backup_facts *facts,
                 struct fault *fault) {
    *facts = (struct backup_facts){.begun_ms = calendar_now_us() / 1000};
    struct copying copying = {data_dir, backup_dir, .facts = facts};
    if (!folder_claim(backup_dir, fault))
        return false;
    folder_warn_of_strangers(data_dir);
    if (copy_store(&copying, fault) && write_manifest(&copying, fault))
        return true;
    unlink(folder_path(backup_dir, MANIFEST_NAME).text);
    folder_abandon(backup_dir);
    return false;
}
