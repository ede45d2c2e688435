#include "cache/vector.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/base64.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

static bool read_floats(const struct json *embedding, struct buf *floats) {
    if (json_is(embedding, JSON_STRING)) {
        struct buf scratch = {0};
        bool ok = base64_decode(floats, json_text(embedding, &scratch));
        buf_release(&scratch);
        return ok && floats->len % sizeof(float) == 0;
    }
    JSON_EACH (number, json_is(embedding, JSON_ARRAY) ? embedding : NULL) {
        float value = number->type == JSON_NUMBER ? strtof(number->raw.at, NULL) : NAN;
        buf_append(floats, BYTES_OF(value));
    }
    return true;
}

bool vector_read(const struct json *embedding, struct buf *out) {
    struct buf floats = {.ceiling = VECTOR_MOST_DIMENSIONS * sizeof(float)};
    bool ok = read_floats(embedding, &floats) && !floats.failure;
    const float *values = (void *)floats.at;
    size_t count = ok ? floats.len / sizeof *values : 0, len = roundup(count, VECTOR_LANES);
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        ok &= isfinite(values[i]) != 0;
        largest = fmaxf(largest, fabsf(values[i]));
    }
    ok = ok && largest > 0 && buf_reserve(out, len);
    for (size_t i = 0; ok && i < len; i++)
        out->at[out->len++] = (char)(i < count ? lrintf(values[i] / largest * INT8_MAX) : 0);
    buf_release(&floats);
    return ok;
}

void vectors_multiply_portably(struct str query, const char *vectors, size_t count, int32_t *products) {
    for (size_t row = 0; row < count; row++) {
        int32_t sum = 0;
        for (size_t at = 0; at < query.len; at += VECTOR_LANES, vectors += VECTOR_LANES)
            for (size_t i = 0; i < VECTOR_LANES; i++) /* a fixed count, which compilers vectorize */
                sum += (int8_t)query.at[at + i] * (int8_t)vectors[i];
        products[row] = sum;
    }
}

#ifdef __x86_64__
/* The instruction wants one side unsigned, so the query's signs move to the other. No byte is -128. */
__attribute__((target("avx2"))) static void multiply_with_avx2(struct str query, const char *vectors,
                                                               size_t count, int32_t *products) {
    for (size_t row = 0; row < count; row++) {
        __m256i sums = _mm256_setzero_si256();
        for (size_t at = 0; at < query.len; at += VECTOR_LANES, vectors += VECTOR_LANES) {
            __m256i ours = _mm256_loadu_si256((const void *)(query.at + at)),
                    theirs = _mm256_loadu_si256((const void *)vectors);
            __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(ours), _mm256_sign_epi8(theirs, ours));
            sums = _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
        sum = _mm_hadd_epi32(sum, sum);
        products[row] = _mm_cvtsi128_si32(_mm_hadd_epi32(sum, sum));
    }
}
#endif

void vectors_multiply(struct str query, const char *vectors, size_t count, int32_t *products) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        multiply_with_avx2(query, vectors, count, products);
        return;
    }
#endif
    vectors_multiply_portably(query, vectors, count, products);
}

static float product_of(struct str a, struct str b) {
    int32_t product;
    vectors_multiply(a, b.at, 1, &product);
    return (float)product;
}

float vector_scale(struct str vector) {
    return 1 / sqrtf(product_of(vector, vector));
}

float vectors_cosine(struct str a, struct str b) {
    return a.len == b.len ? product_of(a, b) * vector_scale(a) * vector_scale(b) : 0;
}
