/* SHA-256 digests, which are all that Weir keeps of clients' keys and of cached prompts. */
#ifndef WEIR_BASE_SECRET_H
#define WEIR_BASE_SECRET_H

#include <openssl/sha.h>

#include "base/str.h"

struct digest {
    unsigned char bytes[32];
};

struct digest_text {
    char text[2 * sizeof(struct digest) + 1];
};

struct secret_text {
    char text[64];
};

struct digest digest_of(struct str secret);

/* The same, of bytes that come in pieces. */
struct digester {
    SHA256_CTX context;
};

void digester_init(struct digester *digester);
void digester_add(struct digester *digester, struct str bytes);
/* Behind its length, so that no two lists of fields run together alike. */
void digester_add_field(struct digester *digester, struct str field);
struct digest digester_finish(struct digester *digester);

/* Takes the same time wherever the two differ. */
bool digest_equal(const struct digest *a, const struct digest *b);

/* To and from 64 hexadecimal digits. */
struct digest_text digest_format(const struct digest *digest);
bool digest_parse(const char *hex, struct digest *digest);

/* Makes a key of 192 random bits. Fails if the system has no randomness to give. */
bool secret_generate(struct secret_text *secret);

/* HMAC-SHA-256. */
struct digest digest_sign(struct str key, struct str message);

#endif
