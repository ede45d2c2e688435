/* Running with no config file: Weir makes one, with new keys, and keeps it in the data directory. */
#ifndef WEIR_CLI_STARTER_H
#define WEIR_CLI_STARTER_H

#include <limits.h>

#include "config/config.h"

#define STARTER_NAME "starter.yaml"

struct starter {
    char config_path[PATH_MAX], keys_path[PATH_MAX];
    bool is_new;
    struct secret_text admin_key, demo_key; /* known only if it is new */
};

/* Loads the data directory's starter config, or makes one in memory. */
struct config *starter_load(struct starter *starter, const char *data_dir, struct fault *fault);

/* Only its upstreams and models, for a gateway that has no port. Each provider is reached where its SDK would
 * reach it, as by OPENAI_BASE_URL. A server must not use this: those variables may well name that server. */
struct config *starter_for_command(struct fault *fault);

/* Writes a new one out, and its keys unless a terminal will show them. The data directory must be locked. */
bool starter_save(struct starter *starter, struct fault *fault);

/* Prints the keys, or where they are, and a command to try. */
void starter_welcome(struct starter *starter, const char *url);

#endif
