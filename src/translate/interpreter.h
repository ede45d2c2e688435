/* Putting a reply into the client's dialect as it comes. The provider's messages are decoded into blocks, and
 * the client's dialect encodes those, one after another. No I/O. */
#ifndef WEIR_TRANSLATE_INTERPRETER_H
#define WEIR_TRANSLATE_INTERPRETER_H

#include "translate/translate.h"

enum stop {
    STOP_END,
    STOP_CALLS,
    STOP_LENGTH,
    STOP_FILTERED,
};

/* Zero it, and set the fields before `problem`. */
struct interpreter {
    const struct dialect *from, *to; /* the provider's, and the client's */
    const struct legend *legend;
    struct envelope *envelope;
    struct buf *marks; /* gets those of the signatures that the client is given */
    struct json_reader *spare;
    size_t most_bytes;
    bool streams, wants_usage;

    const char *problem; /* once set, completes a sentence about the upstream */
    struct buf blocks;
    size_t live; /* the first block that the client has not had whole */
    size_t held_bytes, call_count;
    struct arena arena;
    enum stop stop;
    bool has_refusal;
    bool has_heard_delta; /* of the Responses item in hand */
};

/* Takes a plain reply or one event's data, and appends any events for a client that streams. */
void interpreter_take(struct interpreter *interpreter, const struct json *message, struct buf *out);

/* Appends the opening events, unless they have gone. */
void interpreter_begin(struct interpreter *interpreter, struct buf *out);

/* Whether a tool call still lacks some of its arguments. */
bool interpreter_is_amid_call(struct interpreter *interpreter);

/* The reply is complete. Appends the last events of its blocks, which may show a problem. */
void interpreter_flush(struct interpreter *interpreter, struct buf *out);

/* After that, appends the closing events or else the whole reply. */
void interpreter_finish(struct interpreter *interpreter, const struct usage *usage, struct buf *out);

void interpreter_fini(struct interpreter *interpreter);

#endif
