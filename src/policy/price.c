#include "policy/price.h"

/* The bucket whose rate stands in for one that is not given. */
static const enum bucket stand_ins[BUCKET_COUNT] = {
    [BUCKET_INPUT] = BUCKET_INPUT,       [BUCKET_CACHE_READ] = BUCKET_INPUT,
    [BUCKET_CACHE_WRITE] = BUCKET_INPUT, [BUCKET_CACHE_WRITE_1H] = BUCKET_CACHE_WRITE,
    [BUCKET_AUDIO_INPUT] = BUCKET_INPUT, [BUCKET_OUTPUT] = BUCKET_OUTPUT,
    [BUCKET_REASONING] = BUCKET_OUTPUT,  [BUCKET_AUDIO_OUTPUT] = BUCKET_OUTPUT,
};

/* A tier that leaves a rate out keeps the base's proportion, as providers' tiers do. */
static int64_t scaled_rate(const struct tier *tier, const struct tier *base, enum bucket bucket) {
    enum bucket reference = stand_ins[bucket];
    if (reference == bucket)
        return base->rates[bucket];
    if (base->rates[reference] == 0)
        return MAX(base->rates[bucket], tier->rates[reference]);
    return saturate((int128)base->rates[bucket] * tier->rates[reference] / base->rates[reference]);
}

void price_complete(struct price *price) {
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        if (price->base.rates[bucket] < 0)
            price->base.rates[bucket] = price->base.rates[stand_ins[bucket]];
        ARRAY_EACH (tier, price->tiers)
            if (tier->rates[bucket] < 0)
                tier->rates[bucket] = scaled_rate(tier, &price->base, bucket);
    }
}

/* The highest step that the prompt has passed, among the service's tiers; NULL if there is none. */
static const struct tier *find_tier(const struct price *price, int64_t input_tokens, enum service service) {
    const struct tier *found = service == SERVICE_DEFAULT ? &price->base : NULL;
    ARRAY_EACH (tier, price->tiers)
        if (tier->service == (int)service && (input_tokens > tier->above || tier->above == 0) &&
            (!found || tier->above >= found->above))
            found = tier;
    return found;
}

bool price_covers(const struct price *price, enum service service) {
    bool is_free = price->base.rates[BUCKET_INPUT] == 0 && price->base.rates[BUCKET_OUTPUT] == 0;
    return is_free || (service != SERVICE_PRIORITY && service != SERVICE_ULTRAFAST) ||
           find_tier(price, 0, service);
}

/* A service with no tier for so long a prompt goes up by as much as the default one does. */
static struct tier tier_for(const struct price *price, int64_t input_tokens, enum service service) {
    const struct tier *usual = find_tier(price, input_tokens, SERVICE_DEFAULT),
                      *own = find_tier(price, input_tokens, service);
    struct tier tier = own ? *own : *usual;
    if (tier.above >= usual->above)
        return tier;
    const struct tier *before = find_tier(price, tier.above + 1, SERVICE_DEFAULT);
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        if (before->rates[bucket])
            tier.rates[bucket] =
                saturate((int128)tier.rates[bucket] * usual->rates[bucket] / before->rates[bucket]);
    return tier;
}

int64_t price_cost(const struct price *price, const struct usage *usage, enum service service) {
    struct tier tier = tier_for(price, usage_input(usage), service);
    int128 cost = price->per_call + (int128)usage->searches * price->per_search;
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        cost += (int128)usage->tokens[bucket] * tier.rates[bucket];
    return saturate(cost);
}

static void raise_to(struct dearest *dearest, struct tier tier, const struct exposure *exposure) {
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        bool is_audio = bucket == BUCKET_AUDIO_INPUT || bucket == BUCKET_AUDIO_OUTPUT;
        if ((is_audio && !exposure->audio) ||
            (bucket == BUCKET_CACHE_WRITE && exposure->never_writes_cache) ||
            (bucket == BUCKET_CACHE_WRITE_1H && !exposure->long_cache))
            continue;
        int64_t *rate = bucket < BUCKET_OUTPUT ? &dearest->input_rate : &dearest->output_rate;
        *rate = MAX(*rate, tier.rates[bucket]);
    }
}

struct dearest price_dearest(const struct price *price, const struct exposure *exposure) {
    /* Any service may be served as the default one, and an account's own default may be priority. */
    enum service service = exposure->service == SERVICE_UNSAID ? SERVICE_PRIORITY : exposure->service;
    struct dearest dearest = {0};
    raise_to(&dearest, price->base, exposure);
    ARRAY_EACH (step, price->tiers) {
        if (exposure->input_tokens > step->above) {
            raise_to(&dearest, tier_for(price, step->above + 1, SERVICE_DEFAULT), exposure);
            raise_to(&dearest, tier_for(price, step->above + 1, service), exposure);
        }
    }
    return dearest;
}
