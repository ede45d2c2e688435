/* What makes two requests the same, to the cache. No I/O.
 *
 * A request is its subject, which is the text of the last user turn or the input to embed, and its context,
 * which is all the rest. The order of keys, spacing and the spelling of escapes count in neither. */
#ifndef WEIR_CACHE_FINGERPRINT_H
#define WEIR_CACHE_FINGERPRINT_H

#include "base/secret.h"
#include "dialect/dialect.h"

/* What a request's body doesn't say of it. */
struct circumstances {
    struct str project;
    const struct digest *model; /* its identity */
    enum dialect_id dialect;
    struct str headers; /* that go on to the provider */
    bool is_beta;
    struct str tag; /* the caller's own, for whatever else the answer depends on */
};

/* NULL if it has none, as when it ends with a tool's result. */
const struct json *fingerprint_subject(enum dialect_id dialect, const struct json *body);

/* These two fail when out of memory. `subject` may be NULL. */
bool fingerprint_context(const struct circumstances *circumstances, const struct json *body,
                         const struct json *subject, struct digest *context);
bool fingerprint_key(const struct digest *context, const struct json *subject, struct digest *key);

/* Of something that stands for a body, byte for byte. */
struct digest fingerprint_bytes(const struct circumstances *circumstances, struct str bytes);

#endif
