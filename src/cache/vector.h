/* Embeddings as the cache keeps them: a signed byte for each dimension, which is a quarter of the memory to
 * read and moves a cosine by about 0.001. No I/O. */
#ifndef WEIR_CACHE_VECTOR_H
#define WEIR_CACHE_VECTOR_H

#include "base/json.h"

enum {
    VECTOR_MOST_DIMENSIONS = 16384,
    VECTOR_LANES = 32, /* a vector's length is a multiple of this */
};

/* Appends the vector for an embedding, which is an array of numbers or base64 of floats. Fails if it is
 * neither, or has no direction. */
bool vector_read(const struct json *embedding, struct buf *out);

/* One over its length. */
float vector_scale(struct str vector);

/* Multiplies `query` by each of `count` vectors that lie one after another. */
void vectors_multiply(struct str query, const char *vectors, size_t count, int32_t *products);

/* The same, on any processor. */
void vectors_multiply_portably(struct str query, const char *vectors, size_t count, int32_t *products);

/* 0 for two of different lengths. */
float vectors_cosine(struct str a, struct str b);

#endif
