#include "cache/index.h"

#include <stdlib.h>
#include <sys/param.h>

#include "cache/vector.h"

enum {
    SLICE_ROWS = 1024
};

#define ROUNDING 0.00001F /* so that a vector is as near as 1 to itself */

struct row {
    struct memo *memo;
    float scale;
};

struct space {
    struct keyed keyed;
    size_t count, capacity, width;
    struct row *rows;
    char *vectors;
};

void vector_index_init(struct vector_index *index) {
    *index = (struct vector_index){.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
}

void vector_index_fini(struct vector_index *index) {
    digest_table_release(&index->spaces);
}

static struct space *find_space(const struct vector_index *index, const struct likeness *likeness) {
    return (struct space *)digest_table_find(&index->spaces, &likeness->space);
}

static bool resize(struct space *space, size_t capacity) {
    struct row *rows = realloc(space->rows, capacity * sizeof *rows);
    space->rows = rows ? rows : space->rows;
    char *vectors = realloc(space->vectors, capacity * space->width);
    space->vectors = vectors ? vectors : space->vectors;
    space->capacity = rows && vectors ? capacity : MIN(capacity, space->capacity);
    return rows && vectors;
}

static void tidy(struct vector_index *index, struct space *space) {
    if (space->count && space->count < space->capacity / 4)
        resize(space, space->capacity / 2);
    if (space->count)
        return;
    digest_table_remove(&index->spaces, &space->keyed);
    free(space->rows);
    free(space->vectors);
    free(space);
}

static struct space *open_space(struct vector_index *index, const struct likeness *likeness) {
    struct space *space = find_space(index, likeness);
    if (space || !(space = malloc(sizeof *space)))
        return space;
    *space = (struct space){{.key = likeness->space}, .width = likeness->vector.len};
    if (digest_table_add(&index->spaces, &space->keyed))
        return space;
    free(space);
    return NULL;
}

bool vector_index_add(struct vector_index *index, struct memo *memo) {
    struct str vector = memo->likeness->vector;
    pthread_rwlock_wrlock(&index->lock);
    struct space *space = open_space(index, memo->likeness);
    bool ok = space && space->width == vector.len &&
              (space->count < space->capacity || resize(space, MAX(2 * space->count, 1)));
    if (ok) {
        memo->vector_place = space->count++;
        space->rows[memo->vector_place] = (struct row){memo, vector_scale(vector)};
        memcpy(space->vectors + memo->vector_place * vector.len, vector.at, vector.len);
    } else if (space) {
        tidy(index, space);
    }
    pthread_rwlock_unlock(&index->lock);
    return ok;
}

void vector_index_remove(struct vector_index *index, struct memo *memo) {
    pthread_rwlock_wrlock(&index->lock);
    struct space *space = find_space(index, memo->likeness);
    size_t place = memo->vector_place, last = --space->count;
    space->rows[place] = space->rows[last];
    space->rows[place].memo->vector_place = place;
    memmove(space->vectors + place * space->width, space->vectors + last * space->width, space->width);
    tidy(index, space);
    pthread_rwlock_unlock(&index->lock);
}

/* Returns how near another must be to get a place. */
static float admit(struct neighbours *found, struct neighbour fresh, float least) {
    if (found->count == MOST_NEIGHBOURS)
        memo_drop(found->at[--found->count].memo);
    size_t place = found->count++;
    for (; place && found->at[place - 1].similarity < fresh.similarity; place--)
        found->at[place] = found->at[place - 1];
    found->at[place] = (struct neighbour){memo_hold(fresh.memo), fresh.similarity};
    return found->count == MOST_NEIGHBOURS ? found->at[MOST_NEIGHBOURS - 1].similarity : least;
}

void vector_index_search(struct vector_index *index, const struct likeness *wanted, float least_similarity,
                         struct neighbours *found) {
    float scale = vector_scale(wanted->vector), least = least_similarity - ROUNDING;
    int32_t products[SLICE_ROWS];
    found->count = 0;
    for (size_t start = 0, count = SLICE_ROWS; count == SLICE_ROWS; start += count) {
        pthread_rwlock_rdlock(&index->lock);
        const struct space *space = find_space(index, wanted);
        count = space && space->width == wanted->vector.len && space->count > start
                    ? MIN(space->count - start, SLICE_ROWS)
                    : 0;
        if (count)
            vectors_multiply(wanted->vector, space->vectors + start * space->width, count, products);
        for (size_t i = 0; i < count; i++) {
            const struct row *row = &space->rows[start + i];
            float similarity = (float)products[i] * row->scale * scale;
            if (similarity > least)
                least = admit(found, (struct neighbour){row->memo, MIN(similarity, 1)}, least);
        }
        pthread_rwlock_unlock(&index->lock);
    }
}

void neighbours_drop(struct neighbours *neighbours) {
    while (neighbours->count)
        memo_drop(neighbours->at[--neighbours->count].memo);
}
