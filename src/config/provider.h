/* What Weir knows of each provider. */
#ifndef WEIR_CONFIG_PROVIDER_H
#define WEIR_CONFIG_PROVIDER_H

#include "dialect/dialect.h"

struct provider {
    const char *name;        /* also in the catalog */
    const char *base_url;    /* NULL if each upstream has its own */
    const char *key_name;    /* the usual environment variable; NULL if a key is optional */
    const char *chat_prefix; /* between the base URL and the chat dialect's path; may be NULL */
    enum cap_field cap_field;
    bool sends_usage_unasked;
    bool has_closed_models; /* a server that offers one of its names can only be passing calls on to it */
    bool is_simulated;      /* answered by Weir itself */
};

/* Ended by a row with no name. */
extern const struct provider providers[];

#endif
