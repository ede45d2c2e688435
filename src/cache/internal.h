/* What the cache's own files share. */
#ifndef WEIR_CACHE_INTERNAL_H
#define WEIR_CACHE_INTERNAL_H

#include "cache/cache.h"

struct erasure {
    struct digest key;
    uint64_t project; /* its tag, in a cluster */
};

struct saving {
    struct memo *memo;
    const struct likeness *likeness;
};

/* With the cache locked. */

struct memo *shelf_find(struct cache *cache, const struct digest *key, struct freshness freshness);
void shelf_add(struct cache *cache, struct memo *memo);
void shelf_liken(struct cache *cache, struct memo *memo, const struct likeness *likeness);
void shelf_remove(struct cache *cache, struct memo *memo);

/* Adds one that was read from the disk or from Redis, with the likeness that it had there, which may be
 * empty. */
void shelf_restore(struct cache *cache, struct memo *memo, const struct likeness *likeness);

/* Notes that one is to be removed from there. */
void shelf_erase(struct cache *cache, const struct digest *key, struct str project);

/* Starts the thread that writes to the disk and removes what has expired, unless it has been. */
void scribe_summon(struct cache *cache);

/* With neither lock. */

/* Visits the memos of a few buckets, and returns the next one or, after the last, 0. `visit` may remove its
 * memo. */
size_t shelf_walk(struct cache *cache, size_t bucket,
                  void (*visit)(struct cache *cache, struct memo *memo, void *context), void *context);

/* With the disk locked. */

/* Removes a scope's entries from memory, and counts them. */
struct cache_census shelf_purge(struct cache *cache, struct cache_scope scope);

/* Brings cache.db up to date. If that fails, new entries stay in memory only.
 * Afterwards `sql` is open, unless there is no file and was nothing to write. */
bool disk_flush(struct cache *cache, struct fault *fault);
bool disk_purge(struct cache *cache, struct cache_scope scope, struct fault *fault);

/* Part of that, if the file is open. A failure shows when it is next used. */
void disk_purge_sightings(struct cache *cache, struct cache_scope scope);

/* A statement whose first two parameters are the scope's, as IN_SCOPE has them. */
#define IN_SCOPE "(?1 = '' OR project = ?1) AND (?2 = '' OR model = ?2)"
sqlite3_stmt *disk_prepare_in_scope(struct cache *cache, const char *text, struct cache_scope scope);

/* In a cluster, and with the disk locked too. */

bool sharing_open(struct cache *cache, struct cluster *cluster);
void sharing_close(struct cache *cache);
bool sharing_write(struct cache *cache, struct str erased, struct saving *saved, size_t count,
                   struct fault *fault);

/* Reads the purges, and then the entries that there has been news of. */
bool sharing_read(struct cache *cache, struct fault *fault);

/* Has every other node carry out a purge, and reads all that this one is about to. */
bool sharing_purge(struct cache *cache, struct cache_scope scope, struct fault *fault);

/* Within a transaction, or with no `sql` to write nothing. It frees them. */
void sightings_write(struct sql *sql, struct list *sightings);

#endif
