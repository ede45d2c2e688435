/* Reading a model's findings as its reply comes, whatever it wraps them in, and anchoring them to the diff.
 * No I/O. */
#ifndef WEIR_REVIEW_REPLY_H
#define WEIR_REVIEW_REPLY_H

#include "review/review.h"

enum {
    REPLY_MOST_DEPTH = 8
};

/* Zero it, and call reply_fini. */
struct reply_reader {
    struct buf text;
    size_t at;                       /* how far it has been read */
    size_t starts[REPLY_MOST_DEPTH]; /* of the brackets that are open */
    size_t depth;
    bool in_string, is_escaped, is_past_thinking;
    bool has_list, has_junk; /* a whole list of findings; and something in one that is no finding */
};

/* The next object that has a message, or NULL if more text is needed. It lasts until `json` is next used. */
const struct json *reply_next(struct reply_reader *reader, struct json_reader *json);

/* Once all has been read: whether nothing that the model found can have been missed. */
bool reply_is_whole(const struct reply_reader *reader);

void reply_fini(struct reply_reader *reader);

/* One whose path, side, line or quote is not as the part has them becomes a note on its file or on the
 * review. The message is put in the arena, and has no `at` when out of memory. */
struct finding reply_anchor(const struct json *said, const struct part *part, struct arena *arena);

#endif
