/* What Weir knows of each provider. */
#ifndef WEIR_CONFIG_PROVIDER_H
#define WEIR_CONFIG_PROVIDER_H

#include "dialect/dialect.h"

struct provider {
    const char *name;
    const char *base_url; /* NULL if each upstream has its own */
    const char *key_name; /* the usual environment variable; NULL if a key is optional */
    enum cap_field cap_field;
    bool is_simulated; /* answered by Weir itself */
};

/* Ended by a row with no name. */
extern const struct provider providers[];

#endif
