#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include "base/check.h"

/* Under the address sanitizer each allocation is a block of its own, so that overruns show. */
#ifdef __SANITIZE_ADDRESS__
#define BLOCK_BYTES 0
#else
#define BLOCK_BYTES 4000
#endif

struct arena_block {
    struct arena_block *older;
    alignas(max_align_t) char bytes[];
};

void *arena_alloc(struct arena *arena, size_t size) {
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->blocks || size > arena->room) {
        size_t room = size + BLOCK_BYTES;
        struct arena_block *block = calloc(1, sizeof *block + room);
        if (!block)
            return NULL;
        block->older = arena->blocks;
        *arena = (struct arena){.blocks = block, .room = room};
    }
    arena->room -= size;
    return arena->blocks->bytes + arena->room;
}

struct str arena_copy(struct arena *arena, struct str text) {
    char *copy = arena_alloc(arena, text.len + 1);
    if (copy && text.len)
        memcpy(copy, text.at, text.len);
    return (struct str){copy, copy ? text.len : 0};
}

struct str arena_keep(struct arena *arena, struct buf *text) {
    struct str kept = text->failure ? (struct str){0} : arena_copy(arena, buf_str(text));
    buf_release(text);
    return kept;
}

void arena_release(struct arena *arena) {
    for (struct arena_block *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
