/* Clients' keys. Weir keeps only their SHA-256 digests. */
#ifndef WEIR_BASE_SECRET_H
#define WEIR_BASE_SECRET_H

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
