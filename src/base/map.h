/* A hash table from bytes to pointers. Keys are borrowed, and must outlive their entries. */
#ifndef WEIR_BASE_MAP_H
#define WEIR_BASE_MAP_H

#include "base/arena.h"

struct map_slot {
    struct str key; /* `at` is NULL in a slot that was never used */
    void *value;    /* NULL in a slot that is unused or was emptied */
};

/* Zeros are an empty map. */
struct map {
    struct map_slot *slots;
    size_t capacity, used;
};

/* The next value from a slot on, which is moved past it; or NULL. */
void *map_next(const struct map *map, size_t *slot);

/* The body must not put anything in the map. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration takes none */
#define MAP_EACH(type, value, map)                                                  \
    for (size_t value##_slot = 0, value##_once = 1; value##_once; value##_once = 0) \
        for (type * value; (value = map_next(map, &value##_slot));)
/* NOLINTEND(bugprone-macro-parentheses) */

void *map_get(const struct map *map, struct str key);

/* Fails when out of memory. */
bool map_put(struct map *map, struct str key, void *value);

/* What it has under a key, or else zeros in the arena that it now has under a copy. NULL when out of memory.
 */
void *map_find_or_add(struct map *map, struct arena *arena, struct str key, size_t size);

/* Empties the entry and returns what it held, or NULL. The key stays borrowed. */
void *map_take(struct map *map, struct str key);

void map_release(struct map *map);

#endif
