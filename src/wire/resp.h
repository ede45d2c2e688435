/* The words of a Redis command, written as they are added. */
#ifndef WEIR_WIRE_RESP_H
#define WEIR_WIRE_RESP_H

#include "base/buf.h"

/* Zeros are an empty list. */
struct words {
    struct buf bytes;
    size_t count;
};

void words_add(struct words *words, const struct str *each, size_t count);
void words_release(struct words *words);

/* Both arguments of a function that takes several. */
#define STRS(...) (const struct str[]){__VA_ARGS__}, COUNT_OF(((const struct str[]){__VA_ARGS__}))
#define WORDS_ADD(words, ...) words_add(words, STRS(__VA_ARGS__))

/* Appends all of `more`, which is left as it was. */
void words_join(struct words *words, const struct words *more);

/* Appends the command that these words and then those of `more`, which may be NULL, make. */
void resp_write(struct buf *out, const struct str *first, size_t count, const struct words *more);

struct numeral {
    char text[24];
};

struct str numeral_of(struct numeral *space, int64_t number);

/* It lasts to the end of the block. */
#define NUMERAL(number) numeral_of(&(struct numeral){""}, (int64_t)(number))

#endif
