#include "config/catalog.h"

#include <errno.h>
#include <stdio.h>

#include "policy/rules.h"

enum {
    MOST_FILE_BYTES = 16 << 20
};

extern const char built_in_catalog[], built_in_catalog_end[];

#define AT(field) offsetof(struct facts, field)
static const struct setting fact_settings[] = {
    {"price", SETTING_SECTION, AT(price), .of = &price_section,
     .help = "What the provider charges. It replaces the catalog's price whole."},
    {"context_window", SETTING_COUNT, AT(context_window), .least = 1, .most = MOST_TOKENS,
     .help =
         "The most tokens that it takes in. It bounds the hold for input that isn't in the request's body."},
    {"max_output_tokens", SETTING_COUNT, AT(max_output_tokens), .least = 1, .most = MOST_TOKENS,
     .help = "The most that it writes. A call with no cap of its own is held at this, or at 4096 if it is "
             "unknown."},
    {"uncapped_reasoning_tokens", SETTING_COUNT, AT(uncapped_reasoning_tokens), .most = MOST_TOKENS,
     .help = "Held besides the cap, for a provider whose cap does not bound reasoning."},
    {"tokenizer", SETTING_CHOICE, AT(tokenizer), .choices = encoding_names,
     .help = "Give it only if the provider bills by it. Holds can then be counted, where otherwise they go "
             "by bytes."},
    {"runs_tools", SETTING_FLAG, AT(runs_tools), .preset = "false",
     .help = "The model may search or run code unasked, so every call is held at the context window."},
    {"vision", SETTING_FLAG, AT(sees), .preset = "true",
     .help = "It takes images. If not, a call that has one and must be translated is refused."},
    {"reasons", SETTING_FLAG, AT(reasons), .preset = "true",
     .help = "It reasons. If not, translation drops an effort, and a stream's silence is not charged."},
    {0},
};
#undef AT

const struct section facts_section = {.settings = fact_settings};

static const struct setting entry_settings[] = {
    {"api", SETTING_CHOICE, offsetof(struct catalog_entry, api), .preset = "chat",
     .choices = (const char *const[]){"chat", "responses", "embedding", NULL}},
    {"facts", SETTING_INLINE, offsetof(struct catalog_entry, facts), .of = &facts_section},
    {0},
};

static bool finish_entry(void *object, const struct node *node, struct settings_reader *reader) {
    struct catalog *catalog = reader->context;
    struct catalog_entry *entry = object;
    if (entry->facts.price.base.rates[BUCKET_INPUT] == UNSET)
        return settings_fail(reader, node, "price", "this is required");
    struct str model = entry->name;
    struct nearest nearest = {.word = str_take_until(&model, '/')};
    if (model.len == 0)
        return settings_fail(reader, node, NULL, "name it as provider/model");
    const struct provider *provider = providers;
    for (; provider->name && !str_equal(nearest.word, str_from(provider->name)); provider++)
        nearest_consider(&nearest, str_from(provider->name));
    if (!provider->name) /* or the price that it was meant to override would quietly stand */
        return settings_fail(reader, node, NULL, "\"%.*s\" is not a provider; did you mean \"%.*s\"?",
                             STR_SHOWN(nearest.word), STR_SHOWN(nearest.best));
    return map_put(&catalog->entries, entry->name, entry) || FAIL_NO_MEMORY(reader->fault);
}

static const struct section entry_section = {entry_settings, sizeof(struct catalog_entry),
                                             .finish = finish_entry};

#define AT(field) offsetof(struct catalog_file, field)
static const struct setting file_settings[] = {
    {"format", SETTING_COUNT, AT(format), .required = true, .least = 1, .most = 1},
    {"date", SETTING_TEXT, AT(date), .preset = "undated"},
    {"source", SETTING_TEXT, AT(source), .preset = "unknown"},
    {"models", SETTING_MAP, AT(entries), .required = true, .of = &entry_section},
    {0},
};
#undef AT

static bool read_file(struct catalog_file *file, struct str text, struct settings_reader *reader) {
    static const struct section file_section = {.settings = file_settings};
    struct arena nodes = {0};
    const struct node *root = node_from_yaml(&nodes, text, reader->source, reader->fault); /* JSON is YAML */
    bool ok =
        root &&
        (node_member(root, "format") ||
         settings_fail(reader, root, NULL,
                       "this has no \"format\"; tools/catalog.py makes a catalog from LiteLLM's table")) &&
        settings_read(reader, &file_section, root, file);
    arena_release(&nodes);
    return ok;
}

bool catalog_load(struct catalog *catalog, const char *path, struct arena *arena, struct fault *fault) {
    if (catalog->entries.used)
        return true;
    struct settings_reader reader = {
        .source = "the built-in catalog", .arena = arena, .context = catalog, .fault = fault};
    bool ok = read_file(&catalog->files[0], str_between(built_in_catalog, built_in_catalog_end), &reader);
    if (!ok || !path)
        return ok;

    struct buf text = {.ceiling = MOST_FILE_BYTES};
    reader.source = path;
    ok = buf_read_file(&text, path) ? read_file(&catalog->files[1], buf_str(&text), &reader)
                                    : FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path, strerror(errno));
    buf_release(&text);
    return ok;
}

void catalog_release(struct catalog *catalog) {
    map_release(&catalog->entries);
}

struct str catalog_model_name(const struct catalog_entry *entry, const struct provider *provider) {
    struct str model = entry->name;
    return str_equal(str_take_until(&model, '/'), str_from(provider->name)) ? model : (struct str){0};
}

static const struct catalog_entry *find_at(const struct catalog *catalog, const struct provider *provider,
                                           struct str model) {
    char name[400];
    snprintf(name, sizeof name, "%s/%.*s", provider->name, (int)MIN(model.len, sizeof name), model.at);
    return map_get(&catalog->entries, str_from(name));
}

/* A compatible server's "mistral-small" may be anybody's copy, at any price. */
static bool may_serve(const struct provider *server, const struct provider *maker) {
    return !server || server == maker || (!server->base_url && maker->has_closed_models);
}

const struct catalog_entry *catalog_find(const struct catalog *catalog, const struct provider *provider,
                                         struct str model, struct nearest *nearest) {
    const struct catalog_entry *entry = provider ? find_at(catalog, provider, model) : NULL;
    for (const struct provider *maker = providers; maker->name && !entry; maker++)
        entry = may_serve(provider, maker) ? find_at(catalog, maker, model) : NULL;
    if (!entry && !provider)
        entry = map_get(&catalog->entries, model);

    *nearest = (struct nearest){.word = model};
    for (size_t i = 0; i < catalog->entries.capacity && !entry; i++)
        for (const struct provider *maker = providers; maker->name && catalog->entries.slots[i].value;
             maker++)
            if (may_serve(provider, maker) && catalog_model_name(catalog->entries.slots[i].value, maker).len)
                nearest_consider(nearest, catalog_model_name(catalog->entries.slots[i].value, maker));
    return entry;
}
