/* The inputs of a request for embeddings, which are cached one by one. No I/O. */
#ifndef WEIR_CACHE_INPUTS_H
#define WEIR_CACHE_INPUTS_H

#include "cache/cache.h"

enum {
    MOST_CACHED_INPUTS = 16384
};

struct inputs {
    struct str span;    /* of them all, in the request's body */
    int64_t most_bytes; /* of their reply */
    size_t count, found_count;
    size_t asked_count; /* that the provider is asked for: those that are neither found nor repeats */
    struct input {
        struct keyed keyed;
        struct str text;
        struct input *first; /* the earliest with its text, which may be itself */
        struct memo *memo;
        bool is_asked;
    } at[];
};

/* NULL if they can be cached only together. Their texts are borrowed until inputs_write_request. */
struct inputs *inputs_new(const struct model *model, const struct digest *context, const struct json *body,
                          const struct json *subject);
void inputs_free(struct inputs *inputs);

void inputs_look_up(struct inputs *inputs, struct cache *cache, struct freshness freshness);

/* Appends a request for only those that are asked for. */
void inputs_write_request(const struct inputs *inputs, struct str body, struct buf *out);

/* Makes a memo like `pattern` for each of those, and shares its cost out by their lengths. Fails if the reply
 * doesn't have one embedding for each, and nothing else with it. */
bool inputs_take_reply(struct inputs *inputs, const struct json *reply, const struct memo *pattern);

void inputs_store(const struct inputs *inputs, struct cache *cache, int64_t max_entry_bytes, uint32_t era);

/* The whole reply, as a memo that is as old as its oldest part and cost what they all did. */
struct memo *inputs_assemble(const struct inputs *inputs, struct fault *fault);

#endif
