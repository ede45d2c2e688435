/* What an attempt used, in buckets that don't overlap. */
#ifndef WEIR_POLICY_USAGE_H
#define WEIR_POLICY_USAGE_H

#include <stdint.h>

/* The order is part of the journal's format. */
enum bucket {
    BUCKET_INPUT, /* fresh text and images */
    BUCKET_CACHE_READ,
    BUCKET_CACHE_WRITE,
    BUCKET_CACHE_WRITE_1H,
    BUCKET_AUDIO_INPUT,
    BUCKET_OUTPUT, /* visible text, and the first of the output buckets */
    BUCKET_REASONING,
    BUCKET_AUDIO_OUTPUT,
    BUCKET_COUNT,
};

/* The class of service that a provider charges by. */
enum service {
    SERVICE_DEFAULT,
    SERVICE_FLEX,
    SERVICE_PRIORITY,
    SERVICE_ULTRAFAST,
    SERVICE_UNSAID,
};

/* No count, whoever reports it, is taken to be larger. So sums of them can't overflow. */
#define MOST_TOKENS INT64_C(10000000000)

struct usage {
    int64_t tokens[BUCKET_COUNT];
    int64_t searches; /* of the web, by the provider's own tool */
};

static inline void usage_add(struct usage *sum, const struct usage *more) {
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        sum->tokens[bucket] = sum->tokens[bucket] < MOST_TOKENS - more->tokens[bucket]
                                  ? sum->tokens[bucket] + more->tokens[bucket]
                                  : MOST_TOKENS;
}

static inline int64_t usage_between(const struct usage *usage, enum bucket first, enum bucket end) {
    int64_t sum = 0;
    for (unsigned bucket = first; bucket < end; bucket++)
        sum += usage->tokens[bucket];
    return sum;
}

static inline int64_t usage_input(const struct usage *usage) {
    return usage_between(usage, BUCKET_INPUT, BUCKET_OUTPUT);
}

static inline int64_t usage_output(const struct usage *usage) {
    return usage_between(usage, BUCKET_OUTPUT, BUCKET_COUNT);
}

#endif
