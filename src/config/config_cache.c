/* The settings of the cache: its bounds, and each model's use of it. */
#include "config/config.h"

#define LONGEST_TTL_MS (INT64_C(86400000) * 3650)

#define AT(field) offsetof(struct config_cache, field)
static const struct setting cache_settings[] = {
    {"max_bytes", SETTING_BYTES, AT(max_bytes), .preset = "256MiB",
     .help = "All entries together, in memory and again on disk. The least recently used go first. With 0, "
             "nothing is cached, whoever asks."},
    {"max_entry_bytes", SETTING_BYTES, AT(max_entry_bytes), .preset = "4MiB", .least = 1, .most = 1 << 28,
     .help = "A larger answer is not stored."},
    {"ttl", SETTING_DURATION, AT(ttl_ms), .preset = "24h", .least = 1, .most = LONGEST_TTL_MS,
     .help = "How long an answer is kept, for a model that doesn't say."},
    {0},
};
#undef AT

const struct section cache_section = {.settings = cache_settings};

#define AT(field) offsetof(struct semantics, field)
static const struct setting semantic_settings[] = {
    {"embedder", SETTING_NAME, AT(embedder),
     .help = "One of `models`. Naming it switches the semantic cache on."},
    {"threshold", SETTING_FRACTION, AT(threshold), .preset = "0.6", .least = WHOLE_SHARE / 2,
     .most = WHOLE_SHARE, .help = "The least cosine at which an earlier question is put to the guards."},
    {"judge", SETTING_NAME, AT(judge), .help = "One of `models`, which must agree to each match."},
    {"timeout", SETTING_DURATION, AT(timeout_ms), .preset = "2s", .least = 1, .most = 60000,
     .help = "How long a call waits for the embedder, the search and the judge before it is a miss."},
    {"shadow", SETTING_FLAG, AT(is_shadow), .preset = "false",
     .help = "Serve no match, and report what would have hit and how often it would have been wrong."},
    {0},
};
#undef AT

static bool finish_semantic(void *object, const struct node *node, struct settings_reader *reader) {
    const struct semantics *semantic = object;
    return !node || semantic->embedder.len ||
           settings_fail(reader, node, "embedder", "name the model that makes its vectors");
}

static const struct section semantic_section = {semantic_settings, .finish = finish_semantic};

#define AT(field) offsetof(struct caching, field)
static const struct setting caching_settings[] = {
    {"exact", SETTING_FLAG, AT(is_exact), .preset = "false",
     .help = "Answer a request that was made before from the cache."},
    {"ttl", SETTING_DURATION, AT(ttl_ms), .least = 1, .most = LONGEST_TTL_MS,
     .help = "How long its answers are kept. If left out, the top level's `cache.ttl`."},
    {"semantic", SETTING_SECTION, AT(semantic), .of = &semantic_section},
    {0},
};
#undef AT

const struct section caching_section = {.settings = caching_settings};

static struct digest identity_of(const struct model *model) {
    struct digester digester;
    digester_init(&digester);
    digester_add_field(&digester, model->name);
    ARRAY_EACH (target, model->targets) {
        const struct facts *facts = &target->facts;
        int64_t numbers[] = {target->weight, target->dialects, facts->max_output_tokens, facts->sees,
                             facts->reasons};
        struct str texts[] = {target->upstream->name, target->upstream->provider_name,
                              target->upstream->base_url, target->model, BYTES_OF(numbers)};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            digester_add_field(&digester, texts[i]);
    }
    return digester_finish(&digester);
}

static bool check_helper(struct settings_reader *reader, const struct node *semantic, const char *field,
                         struct str name, unsigned wanted) {
    const struct model *helper = config_find_model(reader, semantic, field, name);
    for (size_t i = 0; helper && i < helper->targets.count; i++)
        if (!(helper->targets.at[i].dialects & wanted))
            return settings_fail(reader, semantic, field, "\"%s\" has a target that cannot serve as one",
                                 name.at);
    return helper;
}

bool config_link_cache(struct settings_reader *reader, const struct node *models, struct model *model) {
    const struct semantics *semantic = &model->cache.semantic;
    model->identity = identity_of(model);
    if (!semantic->embedder.len)
        return true;
    const struct node *node =
        node_member(node_member(node_member(models, model->name.at), "cache"), "semantic");
    snprintf(reader->path, sizeof reader->path, "models.%s.cache.semantic", model->name.at);
    bool ok = check_helper(reader, node, "embedder", semantic->embedder, 1U << DIALECT_EMBEDDINGS) &&
              (!semantic->judge.len ||
               check_helper(reader, node, "judge", semantic->judge, ~(1U << DIALECT_EMBEDDINGS)));
    reader->path[0] = '\0';
    return ok;
}
