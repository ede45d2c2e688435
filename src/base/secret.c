/* The EVP form of SHA-256 starts OpenSSL's providers, which costs megabytes, and allocates on each use. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/secret.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buf.h"

enum {
    SECRET_DIGITS = 48
};

void digester_init(struct digester *digester) {
    SHA256_Init(&digester->context);
}

void digester_add(struct digester *digester, struct str bytes) {
    SHA256_Update(&digester->context, bytes.at, bytes.len);
}

void digester_add_field(struct digester *digester, struct str field) {
    uint32_t len = htole32((uint32_t)field.len);
    digester_add(digester, BYTES_OF(len));
    digester_add(digester, field);
}

struct digest digester_finish(struct digester *digester) {
    struct digest digest;
    SHA256_Final(digest.bytes, &digester->context);
    return digest;
}

struct digest digest_of(struct str secret) {
    struct digester digester;
    digester_init(&digester);
    digester_add(&digester, secret);
    return digester_finish(&digester);
}

bool digest_equal(const struct digest *a, const struct digest *b) {
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct digest_text digest_format(const struct digest *digest) {
    struct digest_text out;
    for (size_t i = 0; i < sizeof digest->bytes; i++)
        snprintf(out.text + 2 * i, 3, "%02x", digest->bytes[i]);
    return out;
}

bool digest_parse(const char *hex, struct digest *digest) {
    size_t len;
    return OPENSSL_hexstr2buf_ex(digest->bytes, sizeof digest->bytes, &len, hex, '\0') &&
           len == sizeof digest->bytes;
}

bool secret_generate(struct secret_text *secret) {
    struct digest random;
    if (getentropy(random.bytes, sizeof random.bytes) != 0)
        return false;
    snprintf(secret->text, sizeof secret->text, "weir-%.*s", SECRET_DIGITS, digest_format(&random).text);
    return true;
}

struct digest digest_sign(struct str key, struct str message) {
    struct digest digest;
    CHECK(HMAC(EVP_sha256(), key.at, (int)key.len, (const unsigned char *)message.at, message.len,
               digest.bytes, NULL));
    return digest;
}
