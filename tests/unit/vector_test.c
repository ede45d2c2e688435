#include "unit.h"

#include <stdlib.h>

#include "cache/index.h"
#include "cache/vector.h"

enum {
    WIDTH = 3 * VECTOR_LANES,
    COUNT = 2500, /* several slices of a search */
};

static void fill_at_random(char *bytes, size_t count, uint64_t *random) {
    for (size_t i = 0; i < count; i++)
        bytes[i] = (char)((int)random_below(random, 255) - 127);
}

TEST(both_ways_of_multiplying_are_exact_even_at_the_extremes) {
    static char vectors[4 * VECTOR_MOST_DIMENSIONS];
    uint64_t random = 1;
    fill_at_random(vectors, sizeof vectors, &random);
    memset(vectors, 127, VECTOR_MOST_DIMENSIONS);
    memset(vectors + VECTOR_MOST_DIMENSIONS, -127, VECTOR_MOST_DIMENSIONS);
    for (size_t row = 0; row < 4; row++) {
        struct str query = {vectors + row * VECTOR_MOST_DIMENSIONS, VECTOR_MOST_DIMENSIONS};
        int32_t usual[4], portable[4];
        vectors_multiply(query, vectors, 4, usual);
        vectors_multiply_portably(query, vectors, 4, portable);
        assert_memory_equal(usual, portable, sizeof usual);
        if (row < 2)
            assert_int_equal(usual[1 - row], -127 * 127 * VECTOR_MOST_DIMENSIONS);
    }
}

TEST(a_search_finds_the_nearest_of_what_is_left_in_its_own_space) {
    static struct memo *memos[COUNT];
    struct vector_index index;
    uint64_t random = 2;
    char bytes[WIDTH];
    struct likeness likeness = {.vector = {bytes, WIDTH}};
    vector_index_init(&index);
    for (size_t i = 0; i < COUNT; i++) {
        fill_at_random(bytes, WIDTH, &random);
        likeness.space.bytes[0] = i % 10 == 0;
        memos[i] = memo_new(&(struct digest){0}, (int64_t[MEMO_NUMBERS]){0}, (struct str[MEMO_TEXTS]){0});
        memos[i]->likeness = likeness_new(&likeness);
        assert_true(vector_index_add(&index, memos[i]));
    }
    for (size_t removed = 0; removed < COUNT; removed++) {
        struct neighbours found;
        fill_at_random(bytes, WIDTH, &random);
        likeness.space.bytes[0] = 0;
        vector_index_search(&index, &likeness, -1, &found);
        size_t nearer = 0, left = 0;
        for (size_t i = removed; i < COUNT && removed % 50 == 0; i++) {
            left += i % 10 != 0;
            nearer += i % 10 && vectors_cosine(likeness.vector, memos[i]->likeness->vector) >
                                    found.at[found.count - 1].similarity + 1e-6F;
        }
        if (left) {
            assert_int_equal(found.count, MOST_NEIGHBOURS);
            assert_int_equal(nearer, MOST_NEIGHBOURS - 1);
        }
        neighbours_drop(&found);
        vector_index_remove(&index, memos[removed]);
        memo_drop(memos[removed]);
    }
    assert_int_equal(index.spaces.count, 0);
    vector_index_fini(&index);
}
