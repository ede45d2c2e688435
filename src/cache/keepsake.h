/* What is kept of a reply, and how it is given back. It is kept in its plain form, whichever way it came. No
 * I/O. */
#ifndef WEIR_CACHE_KEEPSAKE_H
#define WEIR_CACHE_KEEPSAKE_H

#include "dialect/gather.h"
#include "wire/sse.h"

enum {
    ECHOES = 8
};

/* The parts of a request that Responses repeats in its reply. They are not kept, since whoever is given the
 * reply has just sent them again. Each is a member of the request, or empty. */
struct echoes {
    struct str members[ECHOES];
};

struct echoes echoes_of(const struct dialect *dialect, const struct json *body);

/* A stream, as it becomes a plain reply. Zero it, and call transcript_fini. */
struct transcript {
    struct gathering gathering;
    struct sse_reader reader;
    struct buf padded;
    size_t taken_bytes;
    bool is_spoilt;
};

void transcript_take(struct transcript *transcript, const struct dialect *dialect, struct json_reader *json,
                     struct str events);

/* `usage` is for a stream whose client didn't ask to see it. */
void transcript_write(struct transcript *transcript, struct json_reader *json, const struct usage *usage,
                      struct buf *out);
void transcript_fini(struct transcript *transcript);

/* Appends what to keep of a plain reply, which is padded. Fails if it is not a finished answer. Only the
 * lengths of `echoes` are used. */
bool keepsake_make(const struct dialect *dialect, struct json_reader *json, struct str reply,
                   const struct echoes *echoes, struct buf *out);

/* The reply or the events for a request. They lie in `kept` or in `space`, which may have failed. */
struct str keepsake_give(const struct dialect *dialect, struct json_reader *json, struct str kept,
                         const struct request *request, const struct echoes *echoes, struct buf *space);

#endif
