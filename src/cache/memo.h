/* One cached answer. Any thread that holds it may read all but the cache's own fields. */
#ifndef WEIR_CACHE_MEMO_H
#define WEIR_CACHE_MEMO_H

#include <stdatomic.h>

#include "base/list.h"
#include "cache/table.h"

/* The order of these, and of the numbers, is that of their columns on disk. */
enum memo_text {
    MEMO_PROJECT,
    MEMO_MODEL,
    MEMO_TARGET,  /* as x-weir-target gave it */
    MEMO_DROPPED, /* likewise */
    MEMO_ANSWER,  /* a plain reply or one embedding, with the padding that JSON needs */
    MEMO_TEXTS,
};

enum memo_number {
    MEMO_STORED_MS,
    MEMO_EXPIRES_MS,
    MEMO_PICO_USD, /* that it cost */
    MEMO_TOKENS,
    MEMO_NUMBERS,
};

/* The question that a memo answers, for the semantic cache. */
struct likeness {
    struct digest space; /* of its context and its embedder; only likenesses in one space are compared */
    struct str turn, vector;
};

struct memo {
    struct keyed keyed;
    int64_t numbers[MEMO_NUMBERS];
    struct str texts[MEMO_TEXTS];
    atomic_int holders;

    /* The cache's own. */
    struct likeness *likeness; /* it is set at most once */
    size_t vector_place;
    struct list recency, unsaved; /* it is in the first for as long as it is in the cache */
    bool may_be_on_disk;
    char bytes[];
};

/* Each copies what it is given, and returns NULL when out of memory. The memo is held; free() the likeness,
 * unless a memo has it. */
struct memo *memo_new(const struct digest *key, const int64_t numbers[MEMO_NUMBERS],
                      const struct str texts[MEMO_TEXTS]);
struct likeness *likeness_new(const struct likeness *model);

static inline struct memo *memo_hold(struct memo *memo) {
    if (memo)
        atomic_fetch_add_explicit(&memo->holders, 1, memory_order_relaxed);
    return memo;
}

/* It does nothing to NULL. */
void memo_drop(struct memo *memo);

/* Of memory, with its likeness and its place in the index. */
int64_t memo_bytes(const struct memo *memo);

/* A clock that was put back makes it look unborn, and then it is not. */
static inline bool memo_is_fresh(const struct memo *memo, int64_t now_ms, int64_t max_age_ms) {
    int64_t age_ms = now_ms - memo->numbers[MEMO_STORED_MS];
    return now_ms < memo->numbers[MEMO_EXPIRES_MS] && age_ms < max_age_ms && max_age_ms && age_ms > -1000;
}

#endif
