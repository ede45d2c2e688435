/* A hash table from bytes to pointers. Keys are borrowed, and must outlive their entries. */
#ifndef WEIR_BASE_MAP_H
#define WEIR_BASE_MAP_H

#include "base/str.h"

struct map_slot {
    struct str key; /* `at` is NULL in a slot that was never used */
    void *value;    /* NULL in a slot that is unused or was emptied */
};

/* Zeros are an empty map. To visit the entries, walk `slots` for those with a value. */
struct map {
    struct map_slot *slots;
    size_t capacity, used;
};

void *map_get(const struct map *map, struct str key);

/* Fails when out of memory. */
bool map_put(struct map *map, struct str key, void *value);

/* Empties the entry and returns what it held, or NULL. The key stays borrowed. */
void *map_take(struct map *map, struct str key);

void map_release(struct map *map);

#endif
