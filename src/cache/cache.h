/* The cache's entries. All are in memory, where any thread may find them, and cache.db follows a moment
 * behind so that they outlast a restart. In a cluster Redis does that, and every node reads what the others
 * put there. */
#ifndef WEIR_CACHE_CACHE_H
#define WEIR_CACHE_CACHE_H

#include "base/buf.h"
#include "cache/index.h"
#include "cluster/cluster.h"
#include "config/config.h"
#include "store/sql.h"

enum {
    CACHE_ERAS = 1024
};

struct cache {
    pthread_mutex_t lock; /* over what follows, up to the index, and over every flight */
    struct digest_table memos, flights;
    struct list recency; /* least recently used first */
    int64_t bytes, max_bytes;
    struct list unsaved, sightings; /* which have yet to reach the disk */
    size_t sighting_count;
    struct buf erased; /* likewise: a struct erasure for each memo that has gone */
    bool has_scribe, is_closing, is_called;
    _Atomic uint32_t eras[CACHE_ERAS]; /* purges so far, by a hash of the project; any thread may read them */

    struct vector_index index; /* it is locked after `lock` */
    struct quota *flight_quota;

    pthread_mutex_t disk_lock; /* over `sql`; it is taken before `lock` */
    struct sql sql;
    struct sharing *sharing; /* NULL outside a cluster; the disk lock is over it too */
    const char *data_dir;
    bool has_warned;
    pthread_t scribe;
    uv_cond_t bell;
};

/* Reads what an earlier run left. A file that can't be read is logged, and costs only its entries. NULL when
 * out of memory. `data_dir` is borrowed, and `cluster` may be NULL. */
struct cache *cache_open(const char *data_dir, struct cluster *cluster, const struct config_cache *settings);

/* Copies the entries of one that was opened outside a cluster to Redis. It can only be closed afterwards. */
bool cache_move(struct cache *cache, struct cluster *cluster, struct fault *fault);

/* Every flight must be over. It does nothing to NULL. */
void cache_close(struct cache *cache);

/* In a cluster, on the clerk's thread: carries out the purges that other nodes have made. */
bool cache_follow_purges(struct cache *cache, struct fault *fault);

/* Removes entries until they fit. */
void cache_set_bound(struct cache *cache, int64_t max_bytes);

/* What may be served, by the wall clock. */
struct freshness {
    int64_t now_ms, max_age_ms;
};

/* Returns it held, or NULL. */
struct memo *cache_find(struct cache *cache, const struct digest *key, struct freshness freshness);

/* Counts one that was found some other way as used, and says whether it may still be served. */
bool cache_touch(struct cache *cache, struct memo *memo, struct freshness freshness);

/* It changes with each purge of the project. Work that began in an earlier one leaves nothing in the cache.
 */
uint32_t cache_era(struct cache *cache, struct str project);

/* In place of any of its key. The cache takes a hold of its own. */
void cache_put(struct cache *cache, struct memo *memo, uint32_t era);

/* Lets a search find the memo, if it is still in the cache and has no likeness yet. */
void cache_liken(struct cache *cache, struct memo *memo, const struct likeness *likeness);

/* Whose entries; an empty name is any. */
struct cache_scope {
    struct str project, model;
};

struct cache_census {
    int64_t entries, vectors, bytes;
};

/* These two take a while, so they are not for a loop. A purge is on disk when it succeeds. */
struct cache_census cache_count(struct cache *cache, struct cache_scope scope);
bool cache_purge(struct cache *cache, struct cache_scope scope, struct cache_census *removed,
                 struct fault *fault);

#endif
