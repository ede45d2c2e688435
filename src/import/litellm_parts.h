/* For the files of the LiteLLM converter. A deployment is one entry of its model_list. */
#ifndef WEIR_IMPORT_LITELLM_PARTS_H
#define WEIR_IMPORT_LITELLM_PARTS_H

#include "import/conversion.h"

/* What LiteLLM writes before a model's name. */
struct vendor {
    const char *prefix;
    const char *provider; /* Weir's */
    const char *key_name; /* the variable that LiteLLM reads; NULL for the provider's own, if it has one */
    const char *base_url; /* NULL for the provider's own */
    const char *suffix;   /* what Weir's base_url has after LiteLLM's api_base; may be NULL */
    bool is_self_hosted;
};

struct deployment {
    struct item *entry, *params, *info;
    const struct vendor *vendor;
    const struct provider *provider;
    struct str model; /* without the vendor's prefix */
    bool embeds;
    struct item *upstream; /* Weir's settings for it, which belong to no document yet */
};

/* Fills in the vendor, the provider, the model and the upstream. Returns NULL, or why it cannot. */
const char *litellm_find_upstream(struct conversion *conversion, struct deployment *deployment);

/* Adds the deployment's upstream to the config, unless it can share one, and returns its name. */
struct str litellm_add_upstream(struct conversion *conversion, const struct deployment *deployment);

/* Gives the target a price, unless the catalog has its own. Returns NULL, or why it has none. */
const char *litellm_price(struct conversion *conversion, const struct deployment *deployment,
                          struct place target);

void litellm_convert_models(struct conversion *conversion);

/* These follow the models. */
void litellm_convert_routing(struct conversion *conversion);
void litellm_convert_rules(struct conversion *conversion);

#endif
