/* Tells when punctuation, or the kind of a quotation's marks, is part of what a turn asks. */
#ifndef WEIR_CACHE_GUARD_MARKS_H
#define WEIR_CACHE_GUARD_MARKS_H

#include "base/str.h"

/* What the marks stand among. */
struct backdrop {
    struct str text;    /* a whole turn, in lower case */
    bool is_about_code; /* it names a language in which 'a' is not "a", and ^ may be no power */
    bool has_does, has_between;
};

/* Borrows from `text`. */
struct backdrop marks_read_backdrop(struct str text);

/* Whether the punctuation from `start` to `end` is itself the subject, as in "what does ?? do", and so more
 * than a pause. */
bool marks_are_subject(const struct backdrop *backdrop, size_t start, size_t end);

/* Whether the quotation whose mark is at `start` is an argument, as in echo "$HOME", so that another mark or
 * none would make it other code. */
bool marks_quote_code(const struct backdrop *backdrop, size_t start, struct str quoted);

#endif
