/* Many small allocations with one lifetime. */
#ifndef WEIR_BASE_ARENA_H
#define WEIR_BASE_ARENA_H

#include "base/buf.h"

/* Zeros are an empty arena. */
struct arena {
    struct arena_block *blocks;
    size_t room; /* left in the newest block */
};

/* Zeroed and aligned for any type; NULL when out of memory. */
void *arena_alloc(struct arena *arena, size_t size);

/* The copy is also terminated, so its `at` is a C string. `at` is NULL when out of memory. */
struct str arena_copy(struct arena *arena, struct str text);

/* Moves a buffer's contents here, as arena_copy would, and releases it. `at` is also NULL if it had failed.
 */
struct str arena_keep(struct arena *arena, struct buf *text);

/* Frees everything, and leaves the arena empty. */
void arena_release(struct arena *arena);

#endif
