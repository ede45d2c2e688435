#include "base/map.h"

#include <stdlib.h>
#include <xxhash.h>

/* The key's slot, or the free one where it belongs. */
static struct map_slot *find(const struct map *map, struct str key) {
    for (size_t i = XXH3_64bits(key.at, key.len);; i++) {
        struct map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->key.at || str_equal(slot->key, key))
            return slot;
    }
}

static bool grow(struct map *map) {
    struct map larger = {.capacity = map->capacity ? map->capacity * 2 : 16};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].value) {
            *find(&larger, map->slots[i].key) = map->slots[i];
            larger.used++;
        }
    }
    free(map->slots);
    *map = larger;
    return true;
}

void *map_next(const struct map *map, size_t *slot) {
    while (*slot < map->capacity)
        if (map->slots[(*slot)++].value)
            return map->slots[*slot - 1].value;
    return NULL;
}

void *map_get(const struct map *map, struct str key) {
    return map->capacity ? find(map, key)->value : NULL;
}

bool map_put(struct map *map, struct str key, void *value) {
    if (map->used >= map->capacity / 2 && !grow(map))
        return false;
    struct map_slot *slot = find(map, key);
    map->used += slot->key.at == NULL;
    *slot = (struct map_slot){key, value};
    return true;
}

void *map_find_or_add(struct map *map, struct arena *arena, struct str key, size_t size) {
    void *value = map_get(map, key);
    if (value)
        return value;
    key = arena_copy(arena, key);
    value = arena_alloc(arena, size);
    return key.at && value && map_put(map, key, value) ? value : NULL;
}

void *map_take(struct map *map, struct str key) {
    if (!map->capacity)
        return NULL;
    struct map_slot *slot = find(map, key);
    void *value = slot->value;
    slot->value = NULL;
    return value;
}

void map_release(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}
