/* What Weir knows of each provider. */
#ifndef WEIR_CONFIG_PROVIDER_H
#define WEIR_CONFIG_PROVIDER_H

#include "translate/translate.h"

enum cap_field {
    CAP_MAX_TOKENS,
    CAP_MAX_COMPLETION_TOKENS,
};

/* Indexed by field, and ended by NULL. */
extern const char *const cap_field_names[];

struct provider {
    const char *name;     /* also in the catalog */
    const char *base_url; /* NULL if each upstream has its own */
    const char *key_name; /* the usual environment variable; NULL if a key is optional */
    unsigned dialects;    /* a bit for each */
    unsigned quirks;
    enum cap_field cap_field;  /* of chat */
    const char *key_header;    /* NULL for the dialect's usual one */
    const char *openai_prefix; /* between the base URL and the paths of OpenAI's dialects; may be NULL */
    bool sends_usage_unasked;
    bool counts_tokens;     /* at its dialects' endpoints for that */
    bool has_closed_models; /* a server that offers one of its names can only be passing calls on to it */
    bool is_simulated;      /* answered by Weir itself */
};

/* Ended by a row with no name. */
extern const struct provider providers[];

#endif
