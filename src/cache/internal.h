/* What the cache's own files share. */
#ifndef WEIR_CACHE_INTERNAL_H
#define WEIR_CACHE_INTERNAL_H

#include "cache/cache.h"

/* With the cache locked. */

struct memo *shelf_find(struct cache *cache, const struct digest *key, struct freshness freshness);
void shelf_add(struct cache *cache, struct memo *memo);
void shelf_liken(struct cache *cache, struct memo *memo, const struct likeness *likeness);
void shelf_remove(struct cache *cache, struct memo *memo);

/* Starts the thread that writes to the disk and removes what has expired, unless it has been. */
void scribe_summon(struct cache *cache);

/* With neither lock. */

/* Visits the memos of a few buckets, and returns the next one or, after the last, 0. `visit` may remove its
 * memo. */
size_t shelf_walk(struct cache *cache, size_t bucket,
                  void (*visit)(struct cache *cache, struct memo *memo, void *context), void *context);

/* With the disk locked. */

/* Brings cache.db up to date. If that fails, new entries stay in memory only.
 * Afterwards `sql` is open, unless there is no file and was nothing to write. */
bool disk_flush(struct cache *cache, struct fault *fault);
bool disk_purge(struct cache *cache, struct cache_scope scope, struct fault *fault);

/* A statement whose first two parameters are the scope's, as IN_SCOPE has them. */
#define IN_SCOPE "(?1 = '' OR project = ?1) AND (?2 = '' OR model = ?2)"
sqlite3_stmt *disk_prepare_in_scope(struct cache *cache, const char *text, struct cache_scope scope);

/* Within a transaction, or with no `sql` to write nothing. It frees them. */
void sightings_write(struct sql *sql, struct list *sightings);

#endif
