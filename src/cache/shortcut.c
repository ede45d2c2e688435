/* The EVP form of GHASH starts OpenSSL's providers, as that of SHA-256 does. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "cache/shortcut.h"

#include <openssl/aes.h>
#include <openssl/modes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONG_BODY_BYTES = 4096,
    PLACES = 4096,
    BLOCK_BYTES = 16,
    NONCE_BYTES = 12,
};

struct shortcut {
    struct digest name, context, key;
};

struct shortcut_table {
    AES_KEY secret;
    GCM128_CONTEXT *hasher;
    struct shortcut places[PLACES];
};

static void encrypt_block(const unsigned char in[BLOCK_BYTES], unsigned char out[BLOCK_BYTES],
                          const void *secret) {
    AES_encrypt(in, out, secret);
}

static struct shortcut_table *table_new(void) {
    unsigned char random[BLOCK_BYTES];
    struct shortcut_table *table = calloc(1, sizeof *table);
    if (table && getentropy(random, sizeof random) == 0 &&
        AES_set_encrypt_key(random, 8 * BLOCK_BYTES, &table->secret) == 0 &&
        (table->hasher = CRYPTO_gcm128_new(&table->secret, encrypt_block)))
        return table;
    free(table);
    return NULL;
}

/* The tag is hashed again, so that not even the place of a shortcut tells anything of the key. */
static bool name_of(struct shortcut_table *table, const struct circumstances *circumstances, struct str body,
                    struct digest *name) {
    unsigned char tag[BLOCK_BYTES] = {0};
    CRYPTO_gcm128_setiv(table->hasher, tag, NONCE_BYTES);
    if (CRYPTO_gcm128_aad(table->hasher, (const unsigned char *)body.at, body.len) != 0)
        return false;
    CRYPTO_gcm128_tag(table->hasher, tag, sizeof tag);
    *name = fingerprint_bytes(circumstances, BYTES_OF(tag));
    return true;
}

bool shortcuts_fingerprint(struct shortcuts *shortcuts, const struct circumstances *circumstances,
                           const struct json *body, const struct json *subject, struct digest *context,
                           struct digest *key) {
    struct digest name;
    struct shortcut *place = NULL;
    if (body->raw.len >= LONG_BODY_BYTES && (shortcuts->table || (shortcuts->table = table_new())) &&
        name_of(shortcuts->table, circumstances, body->raw, &name))
        place = &shortcuts->table->places[(name.bytes[0] << 8 | name.bytes[1]) % PLACES];
    if (place && digest_equal(&place->name, &name)) {
        *context = place->context;
        *key = place->key;
        return true;
    }
    if (!fingerprint_context(circumstances, body, subject, context) ||
        !fingerprint_key(context, subject, key))
        return false;
    if (place)
        *place = (struct shortcut){name, *context, *key};
    return true;
}

void shortcuts_release(struct shortcuts *shortcuts) {
    if (shortcuts->table)
        CRYPTO_gcm128_release(shortcuts->table->hasher);
    free(shortcuts->table);
}
