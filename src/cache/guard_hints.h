/* Finds what one turn quotes in another that has left the quotation marks out. */
#ifndef WEIR_CACHE_GUARD_HINTS_H
#define WEIR_CACHE_GUARD_HINTS_H

#include "cache/guard.h"

enum {
    MOST_HINTS = 4
};

struct hints {
    struct hint {
        struct str text;
        bool is_code;
    } at[MOST_HINTS];
    size_t count;
};

/* The hints borrow from `text`. */
void hints_gather(struct hints *hints, struct str text);

/* How many bytes at the start of `text` repeat the hint, or 0. Code may have lost the spaces around its
 * operators, and a sentence the capitals and apostrophes that make no other word. */
size_t hint_match(const struct hint *hint, struct str text);

/* Whether `careless` is the sentence, less some of its capitals, its apostrophes or its full stop. */
bool sentence_repeats(struct str careless, struct str sentence);

/* A fence's code, without the line that names its language. */
struct str fence_code(struct str fenced);

#endif
