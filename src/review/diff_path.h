/* The paths in a diff's headers. No I/O. */
#ifndef WEIR_REVIEW_DIFF_PATH_H
#define WEIR_REVIEW_DIFF_PATH_H

#include "base/arena.h"

/* As the diff spells them: perhaps quoted, perhaps with a prefix. */
struct path_pair {
    struct str before, after;
};

/* Splits two paths that may themselves hold `separator`. Both are empty if it isn't there. */
struct path_pair path_pair_split(struct str text, struct str separator);

/* Removes and returns the path at the start of what follows "--- " or "+++ ". Its date is what is left. */
struct str path_take(struct str *label);

/* A terminated copy, without C's quotes and escapes if it has them. `at` is NULL when out of memory. */
struct str path_unquote(struct str path, struct arena *arena);

/* The one path that two unquoted ones stand for, without its prefix. It is the end of one of them. */
struct str path_of_pair(struct path_pair pair);

static inline bool path_is_null(struct str path) {
    return str_equal(path, STR("/dev/null"));
}

#endif
