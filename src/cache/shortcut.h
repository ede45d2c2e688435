/* SHA-256 of a long request costs more than all the rest of a hit. So a thread remembers the fingerprints of
 * long bodies under their GHASH, which is five times as fast. With a random key that never leaves the thread,
 * two bodies of a megabyte have the same GHASH with a chance of 2^-112, whoever chose them. */
#ifndef WEIR_CACHE_SHORTCUT_H
#define WEIR_CACHE_SHORTCUT_H

#include "cache/fingerprint.h"

/* Zeros are an empty one. */
struct shortcuts {
    struct shortcut_table *table; /* made when first needed */
};

/* As fingerprint_context and then fingerprint_key. */
bool shortcuts_fingerprint(struct shortcuts *shortcuts, const struct circumstances *circumstances,
                           const struct json *body, const struct json *subject, struct digest *context,
                           struct digest *key);
void shortcuts_release(struct shortcuts *shortcuts);

#endif
