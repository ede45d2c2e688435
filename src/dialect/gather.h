/* Putting the events of a stream together into the reply that a plain call would have had. No I/O. */
#ifndef WEIR_DIALECT_GATHER_H
#define WEIR_DIALECT_GATHER_H

#include "base/map.h"
#include "dialect/dialect.h"

/* Zero it, and set the first two. */
struct gathering {
    const struct dialect *dialect;
    bool makes_one; /* reply of a Gemini stream, and not the array that is its own plain form */
    struct scrap *root, *newest;
    struct map scraps; /* by their parents and names */
    struct buf key;
    struct arena arena;
    bool has_failed; /* for want of memory */
};

void gathering_take(struct gathering *gathering, const struct json *event);
void gathering_write(const struct gathering *gathering, struct json_reader *json, struct buf *out);
void gathering_fini(struct gathering *gathering);

/* Appends, still escaped, the text of the first choice that an event or a whole reply has for the user. */
void gather_text(const struct dialect *dialect, const struct json *message, bool is_event, struct buf *out);

#endif
