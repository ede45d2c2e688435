/* What a model charges, and the most that a call could cost. */
#ifndef WEIR_POLICY_PRICE_H
#define WEIR_POLICY_PRICE_H

#include "base/check.h"
#include "base/money.h"
#include "policy/usage.h"

/* Picodollars a token, for every token of a call that meets the conditions. */
struct tier {
    int64_t rates[BUCKET_COUNT];
    int64_t above; /* the whole prompt has more tokens than this */
    int service;   /* an enum service */
};

struct price {
    struct tier base;
    ARRAY_OF(struct tier) tiers;
    int64_t per_call, per_search, per_file_search, per_container; /* picodollars */
};

/* Fills in each rate that is negative, for unknown. The base must have its input and output rates. */
void price_complete(struct price *price);

int64_t price_cost(const struct price *price, const struct usage *usage, enum service service);

/* False for a service that is dearer than the default, and has no tier. */
bool price_covers(const struct price *price, enum service service);

/* What a request leaves the provider free to charge for. */
struct exposure {
    int64_t input_tokens;
    enum service service;
    bool long_cache, audio, never_writes_cache;
};

struct dearest {
    int64_t input_rate, output_rate;
};

struct dearest price_dearest(const struct price *price, const struct exposure *exposure);

#endif
