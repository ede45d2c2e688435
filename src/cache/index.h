/* Finding the memos whose questions are nearest to a new one. Every search is exhaustive within its space.
 * Any thread may use it, and a change waits only for one short slice of a search. */
#ifndef WEIR_CACHE_INDEX_H
#define WEIR_CACHE_INDEX_H

#include <pthread.h>

#include "cache/memo.h"

struct vector_index {
    pthread_rwlock_t lock;
    struct digest_table spaces;
};

void vector_index_init(struct vector_index *index);
/* It must be empty. */
void vector_index_fini(struct vector_index *index);

/* The memo must have a likeness, and last until it is removed. Fails when out of memory. */
bool vector_index_add(struct vector_index *index, struct memo *memo);
void vector_index_remove(struct vector_index *index, struct memo *memo);

enum {
    MOST_NEIGHBOURS = 16
};

struct neighbours {
    size_t count;
    struct neighbour {
        struct memo *memo; /* held */
        float similarity;
    } at[MOST_NEIGHBOURS]; /* nearest first */
};

/* One that is added or moved meanwhile may be missed. */
void vector_index_search(struct vector_index *index, const struct likeness *wanted, float least_similarity,
                         struct neighbours *found);
void neighbours_drop(struct neighbours *neighbours);

#endif
