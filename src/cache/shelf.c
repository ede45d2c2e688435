/* The entries in memory. */
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/calendar.h"
#include "cache/internal.h"
#include "cache/vector.h"

enum {
    BUCKETS_AT_ONCE = 2048
};

static void mark_unsaved(struct cache *cache, struct memo *memo) {
    if (!list_is_linked(&memo->unsaved))
        list_append(&cache->unsaved, &memo->unsaved);
    scribe_summon(cache);
    if (cache->sharing) { /* other nodes are waiting for it */
        cache->is_called = true;
        uv_cond_signal(&cache->bell);
    }
}

static bool is_shelved(const struct memo *memo) {
    return list_is_linked(&memo->recency);
}

void shelf_erase(struct cache *cache, const struct digest *key, struct str project) {
    buf_append(&cache->erased, BYTES_OF(((struct erasure){*key, cache->sharing ? tag_of(project) : 0})));
}

void shelf_remove(struct cache *cache, struct memo *memo) {
    digest_table_remove(&cache->memos, &memo->keyed);
    list_remove(&memo->recency);
    list_remove(&memo->unsaved);
    cache->bytes -= memo_bytes(memo);
    if (memo->likeness)
        vector_index_remove(&cache->index, memo);
    if (memo->may_be_on_disk)
        shelf_erase(cache, &memo->keyed.key, memo->texts[MEMO_PROJECT]);
    memo_drop(memo);
}

static void make_fit(struct cache *cache) {
    while (cache->bytes > cache->max_bytes)
        shelf_remove(cache, CONTAINER_OF(cache->recency.next, struct memo, recency));
}

void shelf_add(struct cache *cache, struct memo *memo) {
    struct memo *older = (struct memo *)digest_table_find(&cache->memos, &memo->keyed.key);
    if (older)
        shelf_remove(cache, older);
    if (memo_bytes(memo) > cache->max_bytes || !digest_table_add(&cache->memos, &memo->keyed))
        return;
    list_append(&cache->recency, &memo_hold(memo)->recency);
    cache->bytes += memo_bytes(memo);
    make_fit(cache);
}

void shelf_liken(struct cache *cache, struct memo *memo, const struct likeness *likeness) {
    int64_t bare_bytes = memo_bytes(memo);
    if (!is_shelved(memo) || memo->likeness || !(memo->likeness = likeness_new(likeness)))
        return;
    if (!vector_index_add(&cache->index, memo)) {
        free(memo->likeness);
        memo->likeness = NULL;
    }
    cache->bytes += memo_bytes(memo) - bare_bytes;
    make_fit(cache);
}

void shelf_restore(struct cache *cache, struct memo *memo, const struct likeness *likeness) {
    memo->may_be_on_disk = true;
    shelf_add(cache, memo);
    if (!is_shelved(memo))
        shelf_erase(cache, &memo->keyed.key, memo->texts[MEMO_PROJECT]);
    if (likeness->vector.len && likeness->vector.len % VECTOR_LANES == 0)
        shelf_liken(cache, memo, likeness);
}

static bool use(struct cache *cache, struct memo *memo, struct freshness freshness) {
    if (!memo || !is_shelved(memo) || !memo_is_fresh(memo, freshness.now_ms, freshness.max_age_ms))
        return false;
    list_remove(&memo->recency);
    list_append(&cache->recency, &memo->recency);
    return true;
}

struct memo *shelf_find(struct cache *cache, const struct digest *key, struct freshness freshness) {
    struct memo *memo = (struct memo *)digest_table_find(&cache->memos, key);
    return use(cache, memo, freshness) ? memo_hold(memo) : NULL;
}

struct memo *cache_find(struct cache *cache, const struct digest *key, struct freshness freshness) {
    pthread_mutex_lock(&cache->lock);
    struct memo *memo = shelf_find(cache, key, freshness);
    pthread_mutex_unlock(&cache->lock);
    return memo;
}

bool cache_touch(struct cache *cache, struct memo *memo, struct freshness freshness) {
    pthread_mutex_lock(&cache->lock);
    bool is_usable = use(cache, memo, freshness);
    pthread_mutex_unlock(&cache->lock);
    return is_usable;
}

static size_t era_place(struct str project) {
    return XXH3_64bits(project.at, project.len) % CACHE_ERAS;
}

uint32_t cache_era(struct cache *cache, struct str project) {
    return cache->eras[era_place(project)];
}

void cache_put(struct cache *cache, struct memo *memo, uint32_t era) {
    pthread_mutex_lock(&cache->lock);
    if (era == cache_era(cache, memo->texts[MEMO_PROJECT]))
        shelf_add(cache, memo);
    if (is_shelved(memo))
        mark_unsaved(cache, memo);
    pthread_mutex_unlock(&cache->lock);
}

void cache_liken(struct cache *cache, struct memo *memo, const struct likeness *likeness) {
    pthread_mutex_lock(&cache->lock);
    shelf_liken(cache, memo, likeness);
    if (is_shelved(memo))
        mark_unsaved(cache, memo);
    pthread_mutex_unlock(&cache->lock);
}

void cache_set_bound(struct cache *cache, int64_t max_bytes) {
    pthread_mutex_lock(&cache->lock);
    cache->max_bytes = max_bytes;
    make_fit(cache);
    pthread_mutex_unlock(&cache->lock);
}

size_t shelf_walk(struct cache *cache, size_t bucket,
                  void (*visit)(struct cache *cache, struct memo *memo, void *context), void *context) {
    pthread_mutex_lock(&cache->lock);
    size_t end = MIN(bucket + BUCKETS_AT_ONCE, cache->memos.bucket_count);
    for (; bucket < end; bucket++) {
        for (struct keyed *keyed = cache->memos.buckets[bucket], *next; keyed; keyed = next) {
            next = keyed->next;
            visit(cache, (struct memo *)keyed, context);
        }
    }
    bucket = bucket < cache->memos.bucket_count ? bucket : 0;
    pthread_mutex_unlock(&cache->lock);
    return bucket;
}

struct inspection {
    struct cache_scope scope;
    bool removes;
    int64_t now_ms;
    struct cache_census found;
};

static void inspect(struct cache *cache, struct memo *memo, void *context) {
    struct inspection *inspection = context;
    struct cache_scope scope = inspection->scope;
    if ((scope.project.len && !str_equal(scope.project, memo->texts[MEMO_PROJECT])) ||
        (scope.model.len && !str_equal(scope.model, memo->texts[MEMO_MODEL])))
        return;
    if (inspection->now_ms < memo->numbers[MEMO_EXPIRES_MS]) {
        inspection->found.entries++;
        inspection->found.vectors += memo->likeness != NULL;
        inspection->found.bytes += memo_bytes(memo);
    }
    if (inspection->removes)
        shelf_remove(cache, memo);
}

static struct cache_census inspect_all(struct cache *cache, struct cache_scope scope, bool removes) {
    struct inspection inspection = {scope, removes, .now_ms = calendar_now_us() / 1000};
    for (size_t bucket = 0; (bucket = shelf_walk(cache, bucket, inspect, &inspection));)
        sched_yield(); /* or a loop that waits for the lock might never get it */
    return inspection.found;
}

struct cache_census cache_count(struct cache *cache, struct cache_scope scope) {
    return inspect_all(cache, scope, false);
}

struct cache_census shelf_purge(struct cache *cache, struct cache_scope scope) {
    for (size_t i = 0; i < CACHE_ERAS; i++)
        cache->eras[i] += !scope.project.len || i == era_place(scope.project);
    return inspect_all(cache, scope, true);
}

bool cache_purge(struct cache *cache, struct cache_scope scope, struct cache_census *removed,
                 struct fault *fault) {
    pthread_mutex_lock(&cache->disk_lock);
    bool is_known = !cache->sharing || sharing_purge(cache, scope, fault);
    *removed = shelf_purge(cache, scope);
    bool ok = is_known && disk_purge(cache, scope, fault);
    pthread_mutex_unlock(&cache->disk_lock);
    return ok;
}
