/* The cache's life, and its file. Nothing makes the file or starts the scribe's thread until the cache is
 * used. */
#include <stdlib.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/log.h"
#include "cache/internal.h"

#define FILE_NAME "cache.db"
#define FLUSH_EVERY_NS UINT64_C(500000000)

enum {
    SAVED_AT_ONCE = 2048,
    LEAST_FLIGHT_BYTES = 64 << 20,
};

/* A memo's columns are its key, its numbers, its texts and its likeness. */
enum {
    COLUMN_NUMBERS = 1,
    COLUMN_TEXTS = COLUMN_NUMBERS + MEMO_NUMBERS,
    COLUMN_SPACE = COLUMN_TEXTS + MEMO_TEXTS,
    COLUMN_TURN,
    COLUMN_VECTOR,
};

static const char *const format_steps[] = {
    "CREATE TABLE memos (key UNIQUE, stored_ms, expires_ms, pico_usd, tokens, project, model, target, "
    "dropped,"
    "  answer, space, turn, vector);"
    "CREATE TABLE sightings (id INTEGER PRIMARY KEY, at_ms, millionths, verdict, pico_usd, project, model, "
    "asked, matched);",
};

static bool file_exists(const struct cache *cache) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" FILE_NAME, cache->data_dir);
    return access(path, F_OK) == 0;
}

static bool open_file(struct cache *cache, struct fault *fault) {
    struct sql *sql = &cache->sql;
    if (sql->db)
        return true;
    if (sql_open(sql, cache->data_dir, FILE_NAME, format_steps, COUNT_OF(format_steps), fault)) {
        sql_run(sql, sql_prepare(sql, "PRAGMA secure_delete = ON"));
        return sql_check(sql, fault);
    }
    sql_close(sql);
    *sql = (struct sql){0};
    return false;
}

/* Write. */

static void save(struct sql *sql, struct saving saving) {
    const struct memo *memo = saving.memo;
    const struct likeness *likeness = saving.likeness;
    sqlite3_stmt *row = sql_prepare(sql, "REPLACE INTO memos VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    sql_bind_bytes(row, 1, BYTES_OF(memo->keyed.key));
    sql_bind_numbers(row, 1 + COLUMN_NUMBERS, memo->numbers, MEMO_NUMBERS);
    sql_bind_texts(row, 1 + COLUMN_TEXTS, memo->texts, MEMO_TEXTS);
    if (likeness) {
        sql_bind_bytes(row, 1 + COLUMN_SPACE, BYTES_OF(likeness->space));
        sql_bind_texts(row, 1 + COLUMN_TURN, &likeness->turn, 1);
        sql_bind_bytes(row, 1 + COLUMN_VECTOR, likeness->vector);
    }
    sql_run(sql, row);
}

static void erase(struct sql *sql, struct str keys) {
    for (; keys.len; keys = str_after(keys, sizeof(struct erasure))) {
        sqlite3_stmt *row = sql_prepare(sql, "DELETE FROM memos WHERE key = ?");
        sql_bind_bytes(row, 1, (struct str){keys.at, sizeof(struct digest)});
        sql_run(sql, row);
    }
}

struct backlog {
    struct buf erased;
    struct list sightings;
    size_t count;
    struct saving saved[SAVED_AT_ONCE];
};

static void take_backlog(struct cache *cache, struct backlog *backlog) {
    list_init(&backlog->sightings);
    backlog->count = 0;
    pthread_mutex_lock(&cache->lock);
    backlog->erased = buf_take(&cache->erased);
    list_splice(&backlog->sightings, &cache->sightings);
    cache->sighting_count = 0;
    for (struct list *link; backlog->count < SAVED_AT_ONCE && (link = list_shift(&cache->unsaved));) {
        struct memo *memo = CONTAINER_OF(link, struct memo, unsaved);
        memo->may_be_on_disk = true;
        backlog->saved[backlog->count++] = (struct saving){memo_hold(memo), memo->likeness};
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool write_backlog(struct cache *cache, struct backlog *backlog, struct fault *fault) {
    struct sql *sql = &cache->sql;
    bool is_open = open_file(cache, fault);
    if (is_open) {
        sql_begin(sql);
        erase(sql, cache->sharing ? STR("") : buf_str(&backlog->erased));
        for (size_t i = 0; i < backlog->count && !cache->sharing; i++)
            save(sql, backlog->saved[i]);
    }
    sightings_write(is_open ? sql : NULL, &backlog->sightings);
    return is_open && sql_commit(sql, fault);
}

/* A removal that is forgotten only brings back an answer that was once right, and within its time. Purges
 * don't depend on them. */
bool disk_flush(struct cache *cache, struct fault *fault) {
    struct backlog backlog = {.count = SAVED_AT_ONCE};
    bool ok = !file_exists(cache) || open_file(cache, fault);
    while (backlog.count == SAVED_AT_ONCE) {
        take_backlog(cache, &backlog);
        bool has_entries = backlog.count || backlog.erased.len;
        if (has_entries && cache->sharing)
            ok &= sharing_write(cache, buf_str(&backlog.erased), backlog.saved, backlog.count, fault);
        if ((has_entries && !cache->sharing) || !list_is_empty(&backlog.sightings))
            ok &= write_backlog(cache, &backlog, fault);
        for (size_t i = 0; i < backlog.count; i++)
            memo_drop(backlog.saved[i].memo);
        buf_release(&backlog.erased);
    }
    return ok;
}

sqlite3_stmt *disk_prepare_in_scope(struct cache *cache, const char *text, struct cache_scope scope) {
    sqlite3_stmt *statement = sql_prepare(&cache->sql, text);
    sql_bind_texts(statement, 1, (struct str[]){scope.project, scope.model}, 2);
    return statement;
}

void disk_purge_sightings(struct cache *cache, struct cache_scope scope) {
    struct sql *sql = &cache->sql;
    if (!sql->db)
        return;
    sql_run(sql, disk_prepare_in_scope(cache, "DELETE FROM sightings WHERE " IN_SCOPE, scope));
    sql_run(sql, sql_prepare(sql, "PRAGMA wal_checkpoint(TRUNCATE)")); /* the log has copies of the text */
}

bool disk_purge(struct cache *cache, struct cache_scope scope, struct fault *fault) {
    struct sql *sql = &cache->sql;
    if (!disk_flush(cache, fault))
        return false;
    if (!sql->db)
        return true;
    sql_run(sql, disk_prepare_in_scope(cache, "DELETE FROM memos WHERE " IN_SCOPE, scope));
    disk_purge_sightings(cache, scope);
    return sql_check(sql, fault);
}

/* The scribe. */

static void remove_if_expired(struct cache *cache, struct memo *memo, void *now_ms) {
    if (memo->numbers[MEMO_EXPIRES_MS] <= *(int64_t *)now_ms)
        shelf_remove(cache, memo);
}

static void flush_and_log(struct cache *cache) {
    struct fault fault;
    pthread_mutex_lock(&cache->disk_lock);
    if (!(disk_flush(cache, &fault) && (!cache->sharing || sharing_read(cache, &fault))) &&
        !cache->has_warned) {
        LOG(LOG_WARN, "%s; cached answers may not outlast a restart", fault.message);
        cache->has_warned = true;
    }
    pthread_mutex_unlock(&cache->disk_lock);
}

static void *run_scribe(void *context) {
    struct cache *cache = context;
    bool is_closing = false;
    uint64_t sweep_ns = 0;
    for (size_t bucket = 0; !is_closing;) {
        pthread_mutex_lock(&cache->lock);
        if (!cache->is_closing && !cache->is_called)
            uv_cond_timedwait(&cache->bell, &cache->lock, FLUSH_EVERY_NS);
        is_closing = cache->is_closing;
        cache->is_called = false;
        pthread_mutex_unlock(&cache->lock);
        if (uv_hrtime() >= sweep_ns) {
            sweep_ns = uv_hrtime() + FLUSH_EVERY_NS / 2;
            bucket = shelf_walk(cache, bucket, remove_if_expired, &(int64_t){calendar_now_us() / 1000});
        }
        flush_and_log(cache);
    }
    return NULL;
}

void scribe_summon(struct cache *cache) {
    cache->has_scribe = cache->has_scribe || pthread_create(&cache->scribe, NULL, run_scribe, cache) == 0;
}

/* Read. */

static bool read_digest(sqlite3_stmt *row, int column, struct digest *digest) {
    struct str bytes = sql_text(row, column);
    return bytes.len == sizeof *digest && memcpy(digest, bytes.at, sizeof *digest);
}

static void load_memo(struct cache *cache, sqlite3_stmt *row) {
    struct digest key;
    int64_t numbers[MEMO_NUMBERS];
    struct str texts[MEMO_TEXTS];
    for (int i = 0; i < MEMO_NUMBERS; i++)
        numbers[i] = MAX(sqlite3_column_int64(row, COLUMN_NUMBERS + i), 0);
    for (int i = 0; i < MEMO_TEXTS; i++)
        texts[i] = sql_text(row, COLUMN_TEXTS + i);
    struct memo *memo = read_digest(row, 0, &key) ? memo_new(&key, numbers, texts) : NULL;
    if (!memo)
        return;
    struct likeness likeness = {.turn = sql_text(row, COLUMN_TURN), .vector = sql_text(row, COLUMN_VECTOR)};
    if (!read_digest(row, COLUMN_SPACE, &likeness.space))
        likeness.vector.len = 0;
    shelf_restore(cache, memo, &likeness);
    memo_drop(memo);
}

static bool load(struct cache *cache, struct fault *fault) {
    struct sql *sql = &cache->sql;
    if (!open_file(cache, fault))
        return false;
    for (sqlite3_stmt *row = sql_prepare(sql, "SELECT * FROM memos ORDER BY rowid"); sql_row(sql, row);)
        load_memo(cache, row);
    return sql_check(sql, fault);
}

struct cache *cache_open(const char *data_dir, struct cluster *cluster, const struct config_cache *settings) {
    struct cache *cache = malloc(sizeof *cache);
    struct quota *quota = cache ? quota_new((size_t)MAX(settings->max_bytes, LEAST_FLIGHT_BYTES)) : NULL;
    if (!quota) {
        free(cache);
        return NULL;
    }
    *cache = (struct cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .max_bytes = settings->max_bytes,
                            .flight_quota = quota,
                            .disk_lock = PTHREAD_MUTEX_INITIALIZER,
                            .data_dir = data_dir};
    list_init(&cache->recency);
    list_init(&cache->unsaved);
    list_init(&cache->sightings);
    vector_index_init(&cache->index);
    uv_cond_init(&cache->bell);
    if (cluster && !sharing_open(cache, cluster)) {
        cache_close(cache);
        return NULL;
    }
    if (!cluster && !file_exists(cache))
        return cache;
    struct fault fault;
    if (!(cluster ? sharing_read : load)(cache, &fault))
        LOG(LOG_WARN, "%s; the cache starts without what is in it%s", fault.message,
            cluster ? "" : ". If it is damaged, remove it");
    pthread_mutex_lock(&cache->lock);
    scribe_summon(cache);
    pthread_mutex_unlock(&cache->lock);
    return cache;
}

static void stop_scribe(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    cache->is_closing = true;
    uv_cond_signal(&cache->bell);
    pthread_mutex_unlock(&cache->lock);
    if (cache->has_scribe)
        pthread_join(cache->scribe, NULL);
    cache->has_scribe = false;
}

bool cache_move(struct cache *cache, struct cluster *cluster, struct fault *fault) {
    stop_scribe(cache);
    if (!sharing_open(cache, cluster))
        return FAIL_NO_MEMORY(fault);
    LIST_EACH (link, &cache->recency)
        list_append(&cache->unsaved, &CONTAINER_OF(link, struct memo, recency)->unsaved);
    return disk_flush(cache, fault);
}

void cache_close(struct cache *cache) {
    if (!cache)
        return;
    stop_scribe(cache);
    sharing_close(cache);
    cache_set_bound(cache, 0);
    sightings_write(NULL, &cache->sightings);
    sql_close(&cache->sql);
    digest_table_release(&cache->memos);
    digest_table_release(&cache->flights);
    buf_release(&cache->erased);
    vector_index_fini(&cache->index);
    quota_free(cache->flight_quota);
    uv_cond_destroy(&cache->bell);
    free(cache);
}
