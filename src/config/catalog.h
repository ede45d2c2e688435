/* What providers' models cost, and how much they take. */
#ifndef WEIR_CONFIG_CATALOG_H
#define WEIR_CONFIG_CATALOG_H

#include "base/map.h"
#include "config/provider.h"
#include "config/setting.h"
#include "policy/price.h"

/* The numbers, and the price's rates, are UNSET where they are unknown. */
struct facts {
    struct price price;
    int64_t context_window, max_output_tokens, uncapped_reasoning_tokens;
    int tokenizer; /* an enum encoding */
    bool runs_tools, sees, reasons;
};

enum model_api {
    API_CHAT,
    API_RESPONSES,
    API_EMBEDDING,
};

struct catalog_entry {
    struct str name; /* "provider/model" */
    int api;
    struct facts facts;
};

struct catalog_file {
    int64_t format;
    struct str date, source;
    ARRAY_OF(struct catalog_entry) entries;
};

/* Zeros are a catalog that has not been loaded. */
struct catalog {
    struct catalog_file files[2]; /* the built-in one, then any that overrides it */
    struct map entries;
};

/* `path` may be NULL. It does nothing the second time. */
bool catalog_load(struct catalog *catalog, const char *path, struct arena *arena, struct fault *fault);
void catalog_release(struct catalog *catalog);

/* NULL if it isn't there, and then `nearest` has a name that is. With no provider, "provider/" may be given
 * or left out. */
const struct catalog_entry *catalog_find(const struct catalog *catalog, const struct provider *provider,
                                         struct str model, struct nearest *nearest);

/* The model's own name if the entry is this provider's; otherwise empty. */
struct str catalog_model_name(const struct catalog_entry *entry, const struct provider *provider);

extern const struct section facts_section, price_section;

#endif
