/* The settings of a model and its targets, and what the catalog adds to them. */
#include "config/config.h"

#define AT(field) offsetof(struct target, field)
static const struct setting target_settings[] = {
    {"upstream", SETTING_NAME, AT(upstream_name), .required = true, .help = "One of `upstreams`."},
    {"model", SETTING_NAME, AT(model), .required = true,
     .help = "The provider's name for the model. The catalog supplies what is left out below."},
    {"weight", SETTING_COUNT, AT(weight), .preset = "1", .most = 1000000,
     .help = "Its share of the model's calls."},
    {"spill_at", SETTING_COUNT, AT(spill_at), .least = 1,
     .help = "With this many calls in flight, it is passed over for any target that has room."},
    {"dialect", SETTING_CHOICE, AT(dialect), .choices = dialect_names,
     .help = "The one dialect to call it in. If left out, the client's where the upstream speaks it."},
    {"facts", SETTING_INLINE, AT(facts), .of = &facts_section},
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

static void fill_in(struct target *target, const struct facts *known, const struct node *node) {
    struct facts *own = &target->facts;
    target->most_output_is_real =
        known->max_output_tokens != UNSET &&
        (own->max_output_tokens == UNSET || own->max_output_tokens >= known->max_output_tokens);
    own->price = own->price.base.rates[BUCKET_INPUT] == UNSET ? known->price : own->price;
    own->context_window = own->context_window == UNSET ? known->context_window : own->context_window;
    own->max_output_tokens =
        own->max_output_tokens == UNSET ? known->max_output_tokens : own->max_output_tokens;
    own->tokenizer = own->tokenizer == UNSET ? known->tokenizer : own->tokenizer;
    own->runs_tools = node_member(node, "runs_tools") ? own->runs_tools : known->runs_tools;
    own->sees = node_member(node, "vision") ? own->sees : known->sees;
    own->reasons = node_member(node, "reasons") ? own->reasons : known->reasons;
    if (own->uncapped_reasoning_tokens == UNSET)
        own->uncapped_reasoning_tokens = known->uncapped_reasoning_tokens;
}

static unsigned dialects_of(const struct target *target, const struct catalog_entry *known) {
    unsigned spoken = target->upstream->dialects;
    if (target->dialect != UNSET)
        return 1U << target->dialect;
    unsigned only = !known || known->api == API_CHAT
                        ? ~(known ? 1U << DIALECT_EMBEDDINGS : 0)
                        : 1U << (known->api == API_RESPONSES ? DIALECT_RESPONSES : DIALECT_EMBEDDINGS);
    return spoken & only ? spoken & only : spoken;
}

static bool prepare(struct target *target, const struct catalog_entry *known,
                    struct settings_reader *reader) {
    struct buf text = {0};
    struct str bare = target->model;
    str_take_prefix(&bare, STR("models/"));
    buf_printf(&text, "%.*s/%.*s", (int)target->upstream->name.len, target->upstream->name.at,
               (int)target->model.len, target->model.at);
    target->title = arena_keep(reader->arena, &text);
    json_write_string(&text, target->model);
    target->quoted_model = arena_keep(reader->arena, &text);
    buf_append(&text, STR("\"models/"));
    json_escape(&text, bare);
    buf_append(&text, STR("\""));
    target->quoted_resource = arena_keep(reader->arena, &text);
    buf_append(&text, STR("/models/"));
    url_encode(&text, bare);
    target->resource_path = arena_keep(reader->arena, &text);

    target->dialects = dialects_of(target, known);
    target->provenance = provenance_of(STR(""), target->upstream->name, target->model);
    struct str zone = ((const struct config *)reader->context)->zone;
    target->is_local = zone.len && str_equal(zone, target->upstream->zone);
    target->vision = vision_of(target->model);
    target->facts.uncapped_reasoning_tokens = MAX(target->facts.uncapped_reasoning_tokens, 0);
    return (target->title.at && target->quoted_model.at && target->quoted_resource.at &&
            target->resource_path.at) ||
           FAIL_NO_MEMORY(reader->fault);
}

static bool finish_target(void *object, const struct node *node, struct settings_reader *reader) {
    struct config *config = reader->context;
    struct target *target = object;
    struct nearest nearest;
    if (!find_upstream(target, node, reader) || !config_load_catalog(config, reader->fault))
        return false;
    const struct catalog_entry *known =
        catalog_find(&config->catalog, target->upstream->provider, target->model, &nearest);
    if (known)
        fill_in(target, &known->facts, node);
    if (target->facts.price.base.rates[BUCKET_INPUT] != UNSET)
        return prepare(target, known, reader);

    char hint[200] = "";
    if (nearest.best.len && nearest.distance <= target->model.len / 2)
        snprintf(hint, sizeof hint, " (its nearest is \"%.*s\")", STR_SHOWN(nearest.best));
    return settings_fail(
        reader, node, "price",
        "\"%.*s\" is not in the catalog%s and has no price, so no budget could stop it. Give one in dollars "
        "per "
        "million tokens, such as {input: 2, output: 8}, or {input: 0, output: 0} if it is free",
        STR_SHOWN(target->model), hint);
}

static const struct section target_section = {target_settings, sizeof(struct target),
                                              .finish = finish_target};

static const char *const balance_names[] = {"weight", "least_requests", "latency", "cost", NULL};
static const struct section name_section = {
    (const struct setting[]){{"model", SETTING_NAME, .required = true}, {0}}, sizeof(struct str),
    .has_shorthand = true};

#define AT(field) offsetof(struct model, field)
static const struct setting model_settings[] = {
    {"targets", SETTING_LIST, AT(targets), .required = true, .most = MOST_TARGETS, .of = &target_section,
     .help = "The providers' models that serve it."},
    {"balance", SETTING_CHOICE, AT(balance), .preset = "weight", .choices = balance_names,
     .help = "How one of them is chosen."},
    {"affinity", SETTING_FLAG, AT(has_affinity), .preset = "false",
     .help =
         "Keep each conversation on one target, for its prompt cache. Conversations are spread by weight."},
    {"fallbacks", SETTING_LIST, AT(fallback_names), .most = MOST_FALLBACKS, .of = &name_section,
     .help = "Other models to go on to, in order, when this one cannot answer."},
    {"cache", SETTING_SECTION, AT(cache), .of = &caching_section},
    {"traffic", SETTING_INLINE, AT(traffic), .of = &traffic_section,
     .help = "What differs from the top level's."},
    {0},
};
#undef AT

static bool finish_model(void *object, const struct node *node, struct settings_reader *reader) {
    struct model *model = object;
    ARRAY_EACH (target, model->targets)
        model->total_weight += target->weight;
    return model->total_weight ||
           settings_fail(reader, node, "targets", "at least one needs a weight above 0");
}

const struct section model_section = {model_settings, sizeof(struct model), .title = "Model",
                                      .finish = finish_model};

/* There is room for it in the array. A name that is taken stays as it is. */
static bool add_model(struct config *config, const struct model *model) {
    if (map_get(&config->models_by_name, model->name))
        return true;
    config->models.at[config->models.count] = *model;
    return map_put(&config->models_by_name, model->name, &config->models.at[config->models.count++]);
}

static bool add_catalog_models(struct settings_reader *reader, const struct upstream *upstream,
                               const struct catalog_file *file) {
    struct config *config = reader->context;
    ARRAY_EACH (entry, file->entries) {
        struct model model = {.name = catalog_model_name(entry, upstream->provider),
                              .total_weight = 1,
                              .traffic = config->traffic};
        if (model.name.len == 0 || map_get(&config->catalog.entries, entry->name) != entry)
            continue;
        struct target *target = model.targets.at = arena_alloc(reader->arena, sizeof *target);
        if (!target)
            return false;
        model.targets.count = 1;
        *target = (struct target){upstream->name,
                                  model.name,
                                  1,
                                  entry->facts,
                                  UNSET,
                                  upstream,
                                  .spill_at = UNSET,
                                  .most_output_is_real = entry->facts.max_output_tokens != UNSET};
        if (!prepare(target, entry, reader) || !add_model(config, &model))
            return false;
    }
    return true;
}

const struct model *config_find_model(struct settings_reader *reader, const struct node *node,
                                      const char *field, struct str name) {
    const struct config *config = reader->context;
    const struct model *found = map_get(&config->models_by_name, name);
    struct nearest nearest = {.word = name};
    for (size_t i = 0; !found && i < config->models.count; i++)
        nearest_consider(&nearest, config->models.at[i].name);
    if (!found)
        settings_fail(reader, node, field, "there is no model \"%.*s\"; did you mean \"%.*s\"?",
                      STR_SHOWN(name), STR_SHOWN(nearest.best));
    return found;
}

/* Adds to `model` the fallbacks that `from` names. */
static bool add_fallbacks(struct settings_reader *reader, const struct node *models, struct model *model,
                          const struct model *from) {
    ARRAY_EACH (name, from->fallback_names) {
        snprintf(reader->path, sizeof reader->path, "models.%s", from->name.at);
        const struct model *next =
            config_find_model(reader, node_member(models, from->name.at), "fallbacks", *name);
        bool is_new = next != model;
        ARRAY_EACH (earlier, model->fallbacks)
            is_new &= *earlier != next;
        if (!next || (is_new && model->fallbacks.count == MOST_FALLBACKS))
            return next && settings_fail(reader, node_member(models, from->name.at), "fallbacks",
                                         "this makes a chain of more than %d", MOST_FALLBACKS);
        if (is_new)
            model->fallbacks.at[model->fallbacks.count++] = next;
    }
    reader->path[0] = '\0';
    return true;
}

static bool link_fallbacks(struct settings_reader *reader, const struct node *models, struct model *model) {
    if (model->fallback_names.count &&
        !(model->fallbacks.at = arena_alloc(reader->arena, MOST_FALLBACKS * sizeof(void *))))
        return FAIL_NO_MEMORY(reader->fault);
    bool ok = add_fallbacks(reader, models, model, model);
    for (size_t i = 0; ok && i < model->fallbacks.count; i++)
        ok = add_fallbacks(reader, models, model, model->fallbacks.at[i]);
    return ok;
}

bool config_index_models(struct settings_reader *reader, const struct node *models) {
    struct config *config = reader->context;
    __auto_type written = config->models;
    size_t most = written.count;
    ARRAY_EACH (upstream, config->upstreams) {
        if (upstream->all_models && !config_load_catalog(config, reader->fault))
            return false;
        most += upstream->all_models ? config->catalog.entries.used : 0;
    }
    config->models.at = arena_alloc(reader->arena, most * sizeof *config->models.at);
    config->models.count = 0;
    bool ok = config->models.at;
    ARRAY_EACH (model, written)
        ok = ok && add_model(config, model);
    ARRAY_EACH (upstream, config->upstreams)
        for (size_t i = COUNT_OF(config->catalog.files); i-- && upstream->all_models;)
            ok = ok && add_catalog_models(reader, upstream, &config->catalog.files[i]);
    if (!ok)
        return FAIL_NO_MEMORY(reader->fault);
    ARRAY_EACH (model, config->models)
        ok = ok && link_fallbacks(reader, models, model) && config_link_cache(reader, models, model);
    return ok;
}
