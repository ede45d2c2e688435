/* Moving a data directory into Redis, in order: claim the prefix, copy the directory, the ledger, the jobs
 * and the cache, open the prefix, and mark the directory. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cluster/import_jobs.h"
#include "cluster/internal.h"
#include "store/embedded.h"
#include "store/queue_sql.h"

enum {
    RECORDS_AT_ONCE_BYTES = 1 << 20,
    SUMS_AT_ONCE = 10000,
};

struct import {
    struct cluster *cluster;
    struct redis redis;
    struct store *store;
    struct queue *queue;
    struct imported *imported;

    struct scan scan;
    struct posting posting;
    struct buf records;
    bool are_orphans;
    enum detail detail;
    int64_t span_ms;
};

static struct import *import_of(struct scan *scan) {
    return CONTAINER_OF(scan, struct import, scan);
}

/* The prefix. */

static void remove_all_but_head(struct import *import) {
    struct redis *redis = &import->redis;
    struct buf pattern = {0};
    for (const char *byte = import->cluster->settings->prefix.at; *byte; byte++)
        buf_printf(&pattern, "\\%c", *byte);
    buf_append(&pattern, STR(":{*"));
    if (pattern.failure)
        redis_fail(redis, "out of memory");
    struct cursor cursor = {"0"};
    do {
        const redisReply *page = REDIS_ASK(redis, "SCAN", str_from(cursor.text), STR("MATCH"),
                                           buf_str(&pattern), STR("COUNT"), STR("1000"));
        for (size_t i = 0; i < reply_at(page, 1)->elements; i++)
            if (!str_equal(text_at(reply_at(page, 1), i), import->cluster->head))
                REDIS_ASK(redis, "UNLINK", text_at(reply_at(page, 1), i));
        cursor = cursor_of(text_at(page, 0));
        redis_forget(redis);
    } while (redis_is_well(redis) && strcmp(cursor.text, "0") != 0);
    buf_release(&pattern);
}

/* The directory's secret is random, so it tells whose import the prefix has. */
static bool claim_prefix(struct import *import, bool *is_done, struct fault *fault) {
    struct redis *redis = &import->redis;
    struct str head = import->cluster->head, secret = str_from(import->queue->secret.text);
    struct changes changes = {0};
    CHANGE(&changes, "HSET", head, STR("format"), NUMERAL(CLUSTER_FORMAT), STR("importing"), STR("1"),
           STR("secret"), secret);
    changes_apply(&changes, redis, (struct condition){head, .barrier = head});
    const redisReply *found = REDIS_ASK(redis, "HMGET", head, STR("secret"), STR("importing"));
    bool is_ours = str_equal(text_at(found, 0), secret);
    *is_done = !text_at(found, 1).len;
    if (is_ours && !*is_done) {
        remove_all_but_head(import);
        REDIS_ASK(redis, "HSET", head, STR("directory"), STR("0"));
    }
    return redis_check(redis, fault) &&
           (is_ours ||
            FAIL(fault, FAULT_SETUP,
                 "Redis already has a cluster under \"%s\", and an import cannot be merged into one. Give "
                 "another redis.prefix or database",
                 import->cluster->settings->prefix.at));
}

/* The directory. */

static bool copy_listing(void *context, const struct listing *listing, struct fault *fault) {
    (void)fault;
    struct directory *to = context;
    to->ops->put(to, listing);
    return true;
}

static bool copy_secret(void *context, const struct listed_secret *secret, struct fault *fault) {
    (void)fault;
    struct directory *to = context;
    to->ops->put_secret(to, secret);
    return true;
}

static bool copy_directory(struct import *import, struct fault *fault) {
    struct redis_directory to = {{&redis_directory_ops}, import->cluster, .redis = &import->redis};
    struct directory *from = store_directory(import->store);
    struct sql *sql = &embedded_of(import->store)->directory.sql;
    import->imported->listings = sql_run(sql, sql_prepare(sql, "SELECT count(*) FROM listings"));
    bool ok = from->ops->read(from, (struct directory_reader){copy_listing, copy_secret, &to.base}, fault) &&
              to.base.ops->commit(&to.base, fault);
    redis_directory_fini(&to);
    return ok;
}

/* The ledger. */

static void post(struct import *import) {
    struct posting *posting = &import->posting;
    posting->has_failed |= import->records.failure != BUF_OK;
    posting_add(posting, buf_str(&import->records), import->are_orphans);
    posting_finish(posting, &import->redis);
    changes_apply(&posting->changes, &import->redis, (struct condition){.hash = import->cluster->head});
    redis_forget(&import->redis);
    import->records.len = 0;
    import->scan.is_done |= !redis_is_well(&import->redis);
}

static void copy_sum(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms) {
    struct import *import = import_of(scan);
    const struct scanned_label *label = scan_label(scan, sum[SUM_LABEL]);
    struct buf encoded = {0};
    if (!label)
        return;
    label_encode(&encoded, &label->label);
    import->posting.has_failed |= encoded.failure != BUF_OK;
    posting_add_sum(&import->posting, import->detail, import->span_ms, at_ms, buf_str(&encoded), sum);
    buf_release(&encoded);
    if (import->posting.sums.used >= SUMS_AT_ONCE)
        post(import);
}

static bool copy_entry(struct scan *scan, struct scanned_label *label, const struct entry *entry) {
    struct import *import = import_of(scan);
    record_encode(&import->records, entry, &label->label);
    import->imported->attempts += entry->ending != RECORD_OF_MARK;
    if (import->records.len >= RECORDS_AT_ONCE_BYTES)
        post(import);
    return true;
}

static void copy_marks(struct import *import) {
    struct sql *sql = &embedded_of(import->store)->ledger.sql;
    for (sqlite3_stmt *row = sql_prepare(sql, "SELECT mark, at_ms, label FROM marks"); sql_row(sql, row);)
        scan_visit_entry(&import->scan, scan_label(&import->scan, sqlite3_column_int64(row, 2)),
                         &(struct entry){.id = sqlite3_column_int64(row, 0),
                                         .ending = RECORD_OF_MARK,
                                         .at_ms = sqlite3_column_int64(row, 1)});
}

static bool copy_ledger(struct import *import, struct fault *fault) {
    struct scan *scan = &import->scan;
    *scan = (struct scan){import->store->ledger, .entry = copy_entry};
    for (import->detail = DETAIL_PLAIN; import->detail <= DETAIL_USER; import->detail++)
        for (size_t i = 0; i < LEDGER_SPANS; i++)
            scan->ledger->ops->sums(scan, import->span_ms = ledger_span_ms[i], (struct window){0, NEVER},
                                    import->detail, copy_sum);
    scan_attempts(scan, 0, INT64_MAX);
    copy_marks(import);
    posting_add_pruned(&import->posting, scan->ledger->pruned_ms);
    post(import);
    import->are_orphans = true;
    scan_orphans(scan, 0);
    post(import);
    buf_release(&import->records);
    bool is_read = scan_finish(scan, fault);
    return redis_check(&import->redis, fault) && is_read;
}

/* The end. */

static bool open_prefix(struct import *import, struct fault *fault) {
    REDIS_ASK(&import->redis, "HDEL", import->cluster->head, STR("importing"));
    redis_replicate(&import->redis);
    return redis_check(&import->redis, fault);
}

static bool mark_directory(const char *data_dir, struct fault *fault) {
    int folder = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int mark = folder < 0 ? -1 : openat(folder, MOVED_MARK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool ok = (mark >= 0 && fsync(folder) == 0) ||
              FAIL(fault, FAULT_SETUP, "cannot write %s/" MOVED_MARK ": %s", data_dir, strerror(errno));
    if (mark >= 0)
        close(mark);
    if (folder >= 0)
        close(folder);
    return ok;
}

bool cluster_import(struct cluster *cluster, const struct store_settings *settings,
                    bool (*move_cache)(void *context, struct fault *fault), void *context,
                    struct imported *imported, struct fault *fault) {
    const char *data_dir = settings->data_dir;
    struct import import = {cluster, .imported = imported,
                            .posting = {cluster, settings->state_retention_ms, calendar_now_us() / 1000,
                                        .has_sums_already = true}};
    bool is_done;
    redis_init(&import.redis, &cluster->settings->server);
    bool ok = (import.store = store_open(settings, fault)) &&
              (import.queue = sql_queue_open(data_dir, NULL, fault)) &&
              claim_prefix(&import, &is_done, fault) &&
              (is_done || (copy_directory(&import, fault) && copy_ledger(&import, fault) &&
                           import_jobs(import.queue, data_dir, cluster, imported, fault) &&
                           move_cache(context, fault) && open_prefix(&import, fault))) &&
              mark_directory(data_dir, fault);
    queue_close(import.queue);
    store_close(import.store);
    redis_fini(&import.redis);
    return ok;
}
