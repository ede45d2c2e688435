/* What a deployment costs. LiteLLM counts a model with no price as free, and Weir refuses to guess. */
#include <inttypes.h>

#include "import/litellm_parts.h"

#define MOST_RATE INT64_C(1000000000000)

static const struct {
    const char *theirs, *ours;
} rate_names[BUCKET_COUNT] = {
    [BUCKET_INPUT] = {"input_cost_per_token", "input"},
    [BUCKET_CACHE_READ] = {"cache_read_input_token_cost", "cache_read"},
    [BUCKET_CACHE_WRITE] = {"cache_creation_input_token_cost", "cache_write"},
    [BUCKET_CACHE_WRITE_1H] = {"cache_creation_input_token_cost_above_1hr", "cache_write_1h"},
    [BUCKET_AUDIO_INPUT] = {"input_cost_per_audio_token", "audio_input"},
    [BUCKET_OUTPUT] = {"output_cost_per_token", "output"},
    [BUCKET_REASONING] = {"output_cost_per_reasoning_token", "reasoning"},
    [BUCKET_AUDIO_OUTPUT] = {"output_cost_per_audio_token", "audio_output"},
};

/* To the nearest picodollar, since Python prints 3e-07 * 1.1 with seventeen digits. */
static bool read_rate(const struct item *item, int64_t *rate) {
    const int128 fine = (int128)1000000000 * 1000000000;
    int128 value;
    if (!decimal_parse(item_text(item), USD_DECIMALS + 18, &value))
        return false;
    *rate = (int64_t)((value + fine / 2) / fine);
    return *rate <= MOST_RATE && (*rate || !value);
}

static void put_amount(struct conversion *conversion, struct item *map, const char *key, int128 pico_usd) {
    outline_add(&conversion->outline, map, str_from(key), NODE_SCALAR)->text =
        outline_print(&conversion->outline, "%s", money_format(pico_usd).text);
}

/* A rate that is the same as the one that Weir would put in its place is left out of a base price. */
static void put_rates(struct conversion *conversion, struct item *map, const int64_t *rates, bool is_base) {
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        unsigned usual = bucket >= BUCKET_OUTPUT ? BUCKET_OUTPUT : BUCKET_INPUT;
        if (bucket == BUCKET_CACHE_WRITE_1H && rates[BUCKET_CACHE_WRITE] != UNSET)
            usual = BUCKET_CACHE_WRITE;
        if (rates[bucket] != UNSET && (!is_base || bucket == usual || rates[bucket] != rates[usual]))
            put_amount(conversion, map, rate_names[bucket].ours, (int128)rates[bucket] * 1000000);
    }
}

static void put_price(struct conversion *conversion, struct item *target, const struct price *price) {
    static const char *const services[] = {"default", "flex", "priority", "ultrafast"};
    struct outline *outline = &conversion->outline;
    struct item *map = outline_add(outline, target, STR("price"), NODE_MAP);
    put_rates(conversion, map, price->base.rates, true);
    if (price->per_call)
        put_amount(conversion, map, "per_call", price->per_call);
    if (price->per_search)
        put_amount(conversion, map, "per_search", price->per_search);
    ARRAY_EACH (tier, price->tiers) {
        struct item *row =
            outline_add(outline, outline_need(outline, map, STR("tiers"), NODE_LIST), STR(""), NODE_MAP);
        conversion_add_text(conversion, row, "service", str_from(services[tier->service]));
        outline_add(outline, row, STR("above"), NODE_SCALAR)->text =
            outline_print(outline, "%" PRId64, tier->above);
        put_rates(conversion, row, tier->rates, false);
    }
}

/* Returns how many there are, or -1 if one cannot be read. */
static int read_own_rates(const struct deployment *deployment, int64_t *rates) {
    int count = 0;
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        struct item *item = item_find(deployment->params, rate_names[bucket].theirs);
        item = item ? item : item_find(deployment->info, rate_names[bucket].theirs);
        rates[bucket] = UNSET;
        if (item && !read_rate(item, &rates[bucket]))
            return -1;
        item_carry(item, NULL);
        count += item != NULL;
    }
    return count;
}

/* An Azure deployment has a name of its owner's choosing, and base_model says what it is. */
static const struct facts *find_base_model(struct conversion *conversion, const struct deployment *deployment,
                                           struct place target) {
    struct item *item = item_find(deployment->info, "base_model");
    item = item ? item : item_find(deployment->params, "base_model");
    if (!item)
        return NULL;
    const char *slash = strrchr(item->text.at, '/');
    const struct catalog_entry *entry =
        catalog_find(&conversion->catalog, deployment->provider, slash ? str_from(slash + 1) : item->text,
                     &(struct nearest){0});
    if (!entry) {
        item_leave_out(item, "it is not in Weir's catalog");
        return NULL;
    }
    item_carry(item, "its list price and limits are copied from Weir's catalog, and will not follow it");
    struct outline *outline = &conversion->outline;
    conversion_put(conversion, target, "context_window",
                   outline_print(outline, "%" PRId64, entry->facts.context_window), STR(""));
    conversion_put(conversion, target, "max_output_tokens",
                   outline_print(outline, "%" PRId64, entry->facts.max_output_tokens), STR(""));
    return &entry->facts;
}

const char *litellm_price(struct conversion *conversion, const struct deployment *deployment,
                          struct place target) {
    const struct facts *base = find_base_model(conversion, deployment, target);
    const struct catalog_entry *listed =
        catalog_find(&conversion->catalog, deployment->provider, deployment->model, &(struct nearest){0});
    const struct price *known = base ? &base->price : listed ? &listed->facts.price : NULL;
    struct price own = {0};
    int64_t *rates = own.base.rates;
    int count = read_own_rates(deployment, rates);
    if (count < 0)
        return "one of its costs is not a number of dollars a token";
    if (!count && known) {
        if (base)
            put_price(conversion, target.map, known);
        return NULL;
    }

    if (deployment->embeds && rates[BUCKET_OUTPUT] == UNSET)
        rates[BUCKET_OUTPUT] = 0;
    const struct price *rest = known ? known : conversion->usual_price;
    if (rates[BUCKET_INPUT] == UNSET || rates[BUCKET_OUTPUT] == UNSET) {
        if (!rest && !deployment->vendor->is_self_hosted)
            return "Weir knows no price for it; give its input_cost_per_token and output_cost_per_token, or "
                   "use --price";
        item_carry(deployment->entry, known  ? "the rate that it lacks is copied from Weir's catalog"
                                      : rest ? "it lacks a price, and has the one from --price"
                                             : "it lacks a price, and is taken to be free since you host it");
    }
    for (unsigned bucket = BUCKET_INPUT; bucket <= BUCKET_OUTPUT; bucket += BUCKET_OUTPUT)
        if (rates[bucket] == UNSET)
            rates[bucket] = rest ? rest->base.rates[bucket] : 0;
    put_price(conversion, target.map, &own);
    return NULL;
}
