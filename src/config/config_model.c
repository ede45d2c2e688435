/* The settings of a model, its targets and their prices. */
#include "config/config.h"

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

static const struct setting price_settings[] = {
    {"rates", SETTING_INLINE, offsetof(struct price, base), .of = &rate_section},
    {0},
};

static bool finish_price(void *object, const struct node *node, struct settings_reader *reader) {
    struct price *price = object;
    if (!node)
        return true;
    if (price->base.rates[BUCKET_INPUT] == UNSET || price->base.rates[BUCKET_OUTPUT] == UNSET)
        return settings_fail(reader, node, NULL, "give both input and output; a free one is written as 0");
    price_complete(price);
    return true;
}

const struct section price_section = {price_settings, sizeof(struct price), .title = "Price",
                                      .finish = finish_price};

#define AT(field) offsetof(struct target, field)
static const struct setting target_settings[] = {
    {"upstream", SETTING_NAME, AT(upstream_name), .required = true, .help = "One of `upstreams`."},
    {"model", SETTING_NAME, AT(model), .required = true, .help = "The provider's name for the model."},
    {"weight", SETTING_COUNT, AT(weight), .preset = "1", .most = 1000000,
     .help = "Its share of the model's calls."},
    {"price", SETTING_SECTION, AT(price), .of = &price_section, .help = "What the provider charges."},
    {"context_window", SETTING_COUNT, AT(context_window), .least = 1, .most = MOST_TOKENS,
     .help =
         "The most tokens that it takes in. It bounds the hold for input that isn't in the request's body."},
    {"max_output_tokens", SETTING_COUNT, AT(max_output_tokens), .least = 1, .most = MOST_TOKENS,
     .help = "The most that it writes. A call with no cap of its own is held at this, or at 4096 if it is "
             "left out."},
    {"runs_tools", SETTING_FLAG, AT(runs_tools), .preset = "false",
     .help = "The model may search or run code unasked, so every call is held at the context window."},
    {0},
};
#undef AT

static bool find_upstream(struct target *target, const struct node *node, struct settings_reader *reader) {
    const struct config *config = reader->context;
    struct nearest nearest = {.word = target->upstream_name};
    ARRAY_EACH (upstream, config->upstreams) {
        if (str_equal(upstream->name, nearest.word)) {
            target->upstream = upstream;
            return true;
        }
        nearest_consider(&nearest, upstream->name);
    }
    if (nearest.best.len == 0)
        return settings_fail(reader, node, "upstream", "no upstreams are defined");
    return settings_fail(reader, node, "upstream", "there is no upstream \"%.*s\"; did you mean \"%.*s\"?",
                         STR_SHOWN(nearest.word), STR_SHOWN(nearest.best));
}

static bool finish_target(void *object, const struct node *node, struct settings_reader *reader) {
    struct target *target = object;
    if (!find_upstream(target, node, reader))
        return false;
    if (target->price.base.rates[BUCKET_INPUT] == UNSET)
        return settings_fail(
            reader, node, "price",
            "\"%.*s\" has no price, so no budget could stop it. Give one in dollars per million "
            "tokens, such as {input: 2, output: 8}, or {input: 0, output: 0} if it is free",
            STR_SHOWN(target->model));
    struct buf quoted = {0};
    json_write_string(&quoted, target->model);
    target->quoted_model = arena_keep(reader->arena, &quoted);
    return target->quoted_model.at || FAIL_NO_MEMORY(reader->fault);
}

static const struct section target_section = {target_settings, sizeof(struct target),
                                              .finish = finish_target};

static const struct setting model_settings[] = {
    {"targets", SETTING_LIST, offsetof(struct model, targets), .required = true, .of = &target_section,
     .help = "The providers' models that serve it. Each call goes to one, chosen by weight."},
    {0},
};

static bool finish_model(void *object, const struct node *node, struct settings_reader *reader) {
    struct config *config = reader->context;
    struct model *model = object;
    ARRAY_EACH (target, model->targets)
        model->total_weight += target->weight;
    if (model->total_weight == 0)
        return settings_fail(reader, node, "targets", "at least one needs a weight above 0");
    return map_put(&config->models_by_name, model->name, model) || FAIL_NO_MEMORY(reader->fault);
}

const struct section model_section = {model_settings, sizeof(struct model), .title = "Model",
                                      .finish = finish_model};
