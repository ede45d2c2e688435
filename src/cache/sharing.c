/* The cache in a cluster. Every node has all the entries in memory, so a lookup never waits for Redis.
 *
 * A project's are a hash, and a sorted set that orders them for nodes to read on from where they were. Purges
 * are numbered, and an entry has the number of the last that its node knew of. So one that crossed a purge on
 * its way is known by whoever reads it. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "cache/internal.h"

enum {
    READ_AT_ONCE = 128,
    MOST_PURGE_TRIES = 100,
};

/* A value's numbers and texts are a memo's, and then these. */
enum {
    NUMBER_PURGED = MEMO_NUMBERS,
    NUMBERS,
};

enum {
    TEXT_SPACE = MEMO_TEXTS,
    TEXT_TURN,
    TEXT_VECTOR,
    TEXTS,
};

struct value {
    int64_t numbers[NUMBERS];
    struct str texts[TEXTS];
};

struct progress {
    int64_t place; /* of the last that was read */
    bool is_listed;
};

struct sharing {
    struct cluster *cluster;
    struct redis redis;
    struct map progress; /* by tag */
    struct map purges;   /* by scope: the number of the last */
    struct arena space;
    int64_t purged;

    /* Under the cache's lock. */
    struct buf news; /* tags */
    bool has_missed_news;
};

static void on_news(void *context, struct str message) {
    struct cache *cache = context;
    struct sharing *sharing = cache->sharing;
    pthread_mutex_lock(&cache->lock);
    struct str news = buf_str(&sharing->news);
    if (message.len != sizeof(uint64_t))
        sharing->has_missed_news = true;
    else if (!news.len || !str_equal(str_after(news, news.len - message.len), message))
        buf_append(&sharing->news, message);
    cache->is_called = true;
    uv_cond_signal(&cache->bell);
    pthread_mutex_unlock(&cache->lock);
}

bool sharing_open(struct cache *cache, struct cluster *cluster) {
    struct sharing *sharing = cache->sharing = calloc(1, sizeof *sharing);
    if (!sharing)
        return false;
    sharing->cluster = cluster;
    sharing->has_missed_news = true;
    redis_init(&sharing->redis, &cluster->settings->server);
    cluster_hear(cluster, NEWS_OF_CACHE, (struct hearing){on_news, cache});
    return true;
}

void sharing_close(struct cache *cache) {
    struct sharing *sharing = cache->sharing;
    if (!sharing)
        return;
    cluster_hear(sharing->cluster, NEWS_OF_CACHE, (struct hearing){0});
    redis_fini(&sharing->redis);
    map_release(&sharing->progress);
    map_release(&sharing->purges);
    arena_release(&sharing->space);
    buf_release(&sharing->news);
    free(sharing);
    cache->sharing = NULL;
}

/* NULL once that has failed the link. */
static void *find_or_add(struct sharing *sharing, struct map *map, struct str key, size_t size) {
    void *value = map_find_or_add(map, &sharing->space, key, size);
    if (!value)
        redis_fail(&sharing->redis, "out of memory");
    return value;
}

static struct progress *progress_of(struct sharing *sharing, uint64_t tag) {
    return find_or_add(sharing, &sharing->progress, BYTES_OF(tag), sizeof(struct progress));
}

#define MEMOS_KEY(sharing, tag, rest) \
    KEY(project_start(&(struct key_text){""}, (sharing)->cluster, tag), "memos" rest)

/* Write. */

static void add_value(struct words *words, struct saving saving, int64_t purged) {
    struct value value = {.numbers[NUMBER_PURGED] = purged};
    struct buf packed = {0};
    memcpy(value.numbers, saving.memo->numbers, sizeof saving.memo->numbers);
    memcpy(value.texts, saving.memo->texts, sizeof saving.memo->texts);
    if (saving.likeness) {
        value.texts[TEXT_SPACE] = BYTES_OF(saving.likeness->space);
        value.texts[TEXT_TURN] = saving.likeness->turn;
        value.texts[TEXT_VECTOR] = saving.likeness->vector;
    }
    pack_write(&packed, value.numbers, NUMBERS, value.texts, TEXTS);
    if (!packed.failure)
        WORDS_ADD(words, BYTES_OF(saving.memo->keyed.key), buf_str(&packed));
    buf_release(&packed);
}

static int compare_projects(const void *first, const void *second) {
    return str_compare(((const struct saving *)first)->memo->texts[MEMO_PROJECT],
                       ((const struct saving *)second)->memo->texts[MEMO_PROJECT]);
}

/* Writes some of one project's from the front, and returns how many. */
static size_t write_some(struct sharing *sharing, const struct saving *saved, size_t count) {
    struct redis *redis = &sharing->redis;
    uint64_t tag = tag_of(saved->memo->texts[MEMO_PROJECT]);
    struct progress *progress = progress_of(sharing, tag);
    struct words words = {0};
    struct buf message = {0};
    size_t written = 0;
    if (progress && !progress->is_listed)
        REDIS_ASK(redis, "SADD", KEY(sharing->cluster->admit, "cached"), BYTES_OF(tag));
    news_begin(sharing->cluster, NEWS_OF_CACHE, &message);
    buf_append(&message, BYTES_OF(tag));
    WORDS_ADD(&words, sharing->cluster->channel, buf_str(&message));
    while (written < MIN(count, READ_AT_ONCE) && compare_projects(saved, saved + written) == 0)
        add_value(&words, saved[written++], sharing->purged);
    const redisReply *places = redis_run(redis, shelve_script, MEMOS_KEY(sharing, tag, ""), &words);
    if (progress && redis_is_well(redis)) {
        progress->is_listed = true;
        progress->place = number_at(places, 0) <= progress->place ? number_at(places, 1) : progress->place;
    }
    words_release(&words);
    buf_release(&message);
    return written;
}

bool sharing_write(struct cache *cache, struct str erased, struct saving *saved, size_t count,
                   struct fault *fault) {
    struct sharing *sharing = cache->sharing;
    for (struct erasure erasure; erased.len >= sizeof erasure; erased = str_after(erased, sizeof erasure)) {
        memcpy(&erasure, erased.at, sizeof erasure);
        REDIS_SEND(&sharing->redis, "HDEL", MEMOS_KEY(sharing, erasure.project, ""), BYTES_OF(erasure.key));
        REDIS_SEND(&sharing->redis, "ZREM", MEMOS_KEY(sharing, erasure.project, ":order"),
                   BYTES_OF(erasure.key));
    }
    while (sharing->redis.awaited && redis_is_well(&sharing->redis))
        redis_take(&sharing->redis);
    qsort(saved, count, sizeof *saved, compare_projects);
    for (size_t written = 0; written < count;)
        written += write_some(sharing, saved + written, count - written);
    return redis_check(&sharing->redis, fault);
}

/* Purge. */

static void name_scope(struct buf *name, struct cache_scope scope) {
    buf_append(name, scope.project);
    buf_append(name, STR("\n"));
    buf_append(name, scope.model);
}

static void note_purge(struct sharing *sharing, struct str name, int64_t number) {
    int64_t *last = find_or_add(sharing, &sharing->purges, name, sizeof *last);
    if (last)
        *last = sharing->purged = number;
}

static bool was_purged(const struct sharing *sharing, const struct value *value) {
    bool is_purged = false;
    for (unsigned named = 0; named < 4 && value->numbers[NUMBER_PURGED] < sharing->purged; named++) {
        struct buf name = {0};
        name_scope(&name, (struct cache_scope){named & 1 ? value->texts[MEMO_PROJECT] : STR(""),
                                               named & 2 ? value->texts[MEMO_MODEL] : STR("")});
        const int64_t *last = map_get(&sharing->purges, buf_str(&name));
        is_purged |= name.failure || (last && *last > value->numbers[NUMBER_PURGED]);
        buf_release(&name);
    }
    return is_purged;
}

static void read_purges(struct cache *cache) {
    struct sharing *sharing = cache->sharing;
    const redisReply *purges =
        REDIS_ASK(&sharing->redis, "ZRANGEBYSCORE", KEY(sharing->cluster->admit, "purges"),
                  NUMERAL(sharing->purged + 1), STR("+inf"), STR("WITHSCORES"));
    for (size_t i = 0; i < purges->elements; i += 2) {
        struct str model = text_at(purges, i), project = str_take_until(&model, '\n');
        shelf_purge(cache, (struct cache_scope){project, model});
        disk_purge_sightings(cache, (struct cache_scope){project, model});
        note_purge(sharing, text_at(purges, i), (int64_t)strtod(text_at(purges, i + 1).at, NULL));
    }
}

bool cache_follow_purges(struct cache *cache, struct fault *fault) {
    if (!cache->sharing)
        return true;
    pthread_mutex_lock(&cache->disk_lock);
    read_purges(cache);
    bool ok = redis_check(&cache->sharing->redis, fault);
    pthread_mutex_unlock(&cache->disk_lock);
    return ok;
}

static enum effect try_purge(struct cache *cache, struct str name) {
    struct sharing *sharing = cache->sharing;
    const struct cluster *cluster = sharing->cluster;
    struct changes changes = {0};
    struct str last = reply_text(REDIS_ASK(&sharing->redis, "HGET", cluster->head, STR("purged")));
    read_purges(cache);
    int64_t number = MAX(calendar_now_us(), sharing->purged + 1);
    CHANGE(&changes, "HSET", cluster->head, STR("purged"), NUMERAL(number));
    CHANGE(&changes, "ZADD", KEY(cluster->admit, "purges"), NUMERAL(number), name);
    directory_announce(&changes, cluster);
    enum effect effect = changes_apply(&changes, &sharing->redis,
                                       (struct condition){cluster->head, STR("purged"), .value = last});
    if (effect == APPLIED)
        note_purge(sharing, name, number);
    return effect;
}

bool sharing_purge(struct cache *cache, struct cache_scope scope, struct fault *fault) {
    struct redis *redis = &cache->sharing->redis;
    struct buf name = {0};
    if (!sharing_read(cache, fault))
        return false;
    name_scope(&name, scope);
    for (int tries = 0; !name.failure && try_purge(cache, buf_str(&name)) == OUTDATED;)
        if (++tries == MOST_PURGE_TRIES)
            redis_fail(redis, "other nodes kept purging at the same moment");
    redis_replicate(redis);
    bool ok = redis_check(redis, fault) && (!name.failure || FAIL_NO_MEMORY(fault));
    buf_release(&name);
    return ok;
}

/* Read. */

static bool has_it_already(const struct memo *own, const struct value *value) {
    int64_t stored_ms = value->numbers[MEMO_STORED_MS];
    return own &&
           (own->numbers[MEMO_STORED_MS] > stored_ms ||
            (own->numbers[MEMO_STORED_MS] == stored_ms && (own->likeness || !value->texts[TEXT_VECTOR].len)));
}

static void take_value(struct cache *cache, struct str name, struct str packed) {
    struct value value;
    struct digest key;
    if (name.len != sizeof key || !pack_read(packed, value.numbers, NUMBERS, value.texts, TEXTS))
        return;
    memcpy(&key, name.at, sizeof key);
    struct likeness likeness = {.turn = value.texts[TEXT_TURN], .vector = value.texts[TEXT_VECTOR]};
    memcpy(&likeness.space, value.texts[TEXT_SPACE].at,
           MIN(value.texts[TEXT_SPACE].len, sizeof likeness.space));
    bool is_purged = was_purged(cache->sharing, &value);
    struct memo *memo = is_purged ? NULL : memo_new(&key, value.numbers, value.texts);
    pthread_mutex_lock(&cache->lock);
    struct memo *own = (struct memo *)digest_table_find(&cache->memos, &key);
    if (is_purged) {
        shelf_erase(cache, &key, value.texts[MEMO_PROJECT]);
    } else if (memo && !has_it_already(own, &value)) {
        if (own)
            own->may_be_on_disk = false; /* what is there now is the newer one */
        shelf_restore(cache, memo, &likeness);
    }
    pthread_mutex_unlock(&cache->lock);
    memo_drop(memo);
}

static void read_project(struct cache *cache, uint64_t tag) {
    struct sharing *sharing = cache->sharing;
    struct redis *redis = &sharing->redis;
    struct progress *progress = progress_of(sharing, tag);
    for (size_t count = READ_AT_ONCE; progress && count == READ_AT_ONCE; redis_forget(redis)) {
        const redisReply *order =
            REDIS_ASK(redis, "ZRANGEBYSCORE", MEMOS_KEY(sharing, tag, ":order"), NUMERAL(progress->place + 1),
                      STR("+inf"), STR("WITHSCORES"), STR("LIMIT"), STR("0"), NUMERAL(READ_AT_ONCE));
        count = order->elements / 2;
        for (size_t i = 0; i < count; i++)
            REDIS_SEND(redis, "HGET", MEMOS_KEY(sharing, tag, ""), text_at(order, 2 * i));
        for (size_t i = 0; i < count; i++)
            take_value(cache, text_at(order, 2 * i), reply_text(redis_take(redis)));
        if (count && redis_is_well(redis))
            progress->place = (int64_t)strtod(text_at(order, 2 * count - 1).at, NULL);
    }
}

bool sharing_read(struct cache *cache, struct fault *fault) {
    struct sharing *sharing = cache->sharing;
    pthread_mutex_lock(&cache->lock);
    struct buf news = buf_take(&sharing->news);
    bool has_missed_some = sharing->has_missed_news || news.failure;
    sharing->has_missed_news = false;
    pthread_mutex_unlock(&cache->lock);
    if (news.len || has_missed_some)
        read_purges(cache);
    if (has_missed_some) {
        const redisReply *tags =
            REDIS_ASK(&sharing->redis, "SMEMBERS", KEY(sharing->cluster->admit, "cached"));
        buf_release(&news);
        for (size_t i = 0; i < tags->elements; i++)
            buf_append(&news, text_at(tags, i));
        MAP_EACH (struct progress, progress, &sharing->progress)
            progress->is_listed = false;
    }
    for (size_t i = 0; i < news.len / sizeof(uint64_t); i++)
        read_project(cache, ((const uint64_t *)(void *)news.at)[i]);
    buf_release(&news);
    if (redis_check(&sharing->redis, fault))
        return true;
    pthread_mutex_lock(&cache->lock);
    sharing->has_missed_news = true;
    pthread_mutex_unlock(&cache->lock);
    return false;
}
