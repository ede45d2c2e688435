#include "cache/memo.h"

#include <stdlib.h>

#include "base/buf.h"

static struct str copy_to(char **at, struct str text) {
    struct str copy = {*at, text.len};
    if (text.len)
        *at = mempcpy(*at, text.at, text.len);
    return copy;
}

static size_t size_for(const struct str texts[MEMO_TEXTS]) {
    size_t size = sizeof(struct memo) + BUF_PADDING;
    for (unsigned i = 0; i < MEMO_TEXTS; i++)
        size += texts[i].len;
    return size;
}

struct memo *memo_new(const struct digest *key, const int64_t numbers[MEMO_NUMBERS],
                      const struct str texts[MEMO_TEXTS]) {
    struct memo *memo = calloc(1, size_for(texts));
    if (!memo)
        return NULL;
    memo->keyed.key = *key;
    memo->holders = 1;
    memcpy(memo->numbers, numbers, sizeof memo->numbers);
    char *at = memo->bytes;
    for (unsigned i = 0; i < MEMO_TEXTS; i++)
        memo->texts[i] = copy_to(&at, texts[i]);
    return memo;
}

struct likeness *likeness_new(const struct likeness *model) {
    struct likeness *likeness = malloc(sizeof *likeness + model->turn.len + model->vector.len);
    if (!likeness)
        return NULL;
    char *at = (char *)(likeness + 1);
    likeness->space = model->space;
    likeness->turn = copy_to(&at, model->turn);
    likeness->vector = copy_to(&at, model->vector);
    return likeness;
}

void memo_drop(struct memo *memo) {
    if (!memo || atomic_fetch_sub_explicit(&memo->holders, 1, memory_order_acq_rel) > 1)
        return;
    free(memo->likeness);
    free(memo);
}

int64_t memo_bytes(const struct memo *memo) {
    const struct likeness *likeness = memo->likeness;
    return (int64_t)(size_for(memo->texts) +
                     (likeness ? 3 * sizeof *likeness + likeness->turn.len + 2 * likeness->vector.len : 0));
}
