/* The settings of a price. */
#include "config/catalog.h"
#include "policy/rules.h"

enum {
    MOST_TIERS = 32
};

#define MOST_RATE INT64_C(1000000000000) /* a dollar a token */

#define RATE(name, bucket, meaning) \
    { name, SETTING_RATE, offsetof(struct tier, rates[bucket]), .most = MOST_RATE, .help = (meaning) }
static const struct setting rate_settings[] = {
    RATE("input", BUCKET_INPUT, "Input that no other rate covers."),
    RATE("output", BUCKET_OUTPUT, "Output that no other rate covers."),
    RATE("cache_read", BUCKET_CACHE_READ,
         "Input read from the provider's prompt cache. As `input` if left out."),
    RATE("cache_write", BUCKET_CACHE_WRITE, "Input written to that cache. As `input` if left out."),
    RATE("cache_write_1h", BUCKET_CACHE_WRITE_1H, "The same, for an hour. As `cache_write` if left out."),
    RATE("reasoning", BUCKET_REASONING, "Reasoning. As `output` if left out."),
    RATE("audio_input", BUCKET_AUDIO_INPUT, "Sound that the model hears. As `input` if left out."),
    RATE("audio_output", BUCKET_AUDIO_OUTPUT, "Sound that it makes. As `output` if left out."),
    {0},
};
static const struct section rate_section = {.settings = rate_settings};

static const char *const service_names[] = {"default", "flex", "priority", "ultrafast", NULL};

static const struct setting tier_settings[] = {
    {"above", SETTING_COUNT, offsetof(struct tier, above), .preset = "0", .most = MOST_TOKENS,
     .help = "It prices every token of a call whose whole prompt has more tokens than this."},
    {"service", SETTING_CHOICE, offsetof(struct tier, service), .preset = "default", .choices = service_names,
     .help = "The `service_tier` that the reply names."},
    {"rates", SETTING_INLINE, 0, .of = &rate_section,
     .help = "Any of the rates above. One that is left out keeps its proportion to `input` or `output`."},
    {0},
};
static const struct section tier_section = {tier_settings, .size = sizeof(struct tier)};

#define AT(field) offsetof(struct price, field)
static const struct setting price_settings[] = {
    {"rates", SETTING_INLINE, AT(base), .of = &rate_section},
    {"per_call", SETTING_USD, AT(per_call), .preset = "0", .most = 1000 * MOST_RATE,
     .help = "A fee for each call."},
    {"per_search", SETTING_USD, AT(per_search), .preset = "0", .most = 1000 * MOST_RATE,
     .help = "A fee for each web search that the provider runs."},
    {"per_file_search", SETTING_USD, AT(per_file_search), .preset = "0.0025", .most = 1000 * MOST_RATE,
     .help = "For each use of the Responses tool `file_search`."},
    {"per_container", SETTING_USD, AT(per_container), .preset = "0.03", .most = 1000 * MOST_RATE,
     .help = "For each call that uses the Responses tool `code_interpreter`."},
    {"tiers", SETTING_LIST, AT(tiers), .most = MOST_TIERS, .of = &tier_section,
     .help = "Other rates, for long prompts or another class of service."},
    {0},
};
#undef AT

static bool finish_price(void *object, const struct node *node, struct settings_reader *reader) {
    struct price *price = object;
    if (!node)
        return true;
    if (price->base.rates[BUCKET_INPUT] == UNSET || price->base.rates[BUCKET_OUTPUT] == UNSET)
        return settings_fail(reader, node, NULL, "give both input and output; a free one is written as 0");
    ARRAY_EACH (tier, price->tiers) {
        if (tier->service == SERVICE_DEFAULT && tier->above == 0)
            return settings_fail(reader, node, "tiers", "each needs an above, a service or both");
        for (const struct tier *earlier = price->tiers.at; earlier < tier; earlier++)
            if (earlier->service == tier->service && earlier->above == tier->above)
                return settings_fail(reader, node, "tiers", "two have the same above and service");
    }
    price_complete(price);
    return true;
}

const struct section price_section = {price_settings, sizeof(struct price), .title = "Price",
                                      .finish = finish_price};
