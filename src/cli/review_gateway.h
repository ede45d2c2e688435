/* The gateway that "weir review" runs for itself: a child process with no port, in the user's state
 * directory. One runs there at a time. */
#ifndef WEIR_CLI_REVIEW_GATEWAY_H
#define WEIR_CLI_REVIEW_GATEWAY_H

#include <limits.h>

#include "cli/admin.h"

/* Zero it. */
struct own_gateway {
    char data_dir[PATH_MAX];
    struct secret_text key;
    pid_t child;
    int claim;
    bool has_claim;
};

/* Starts it with the admin's config file, or else with the environment's providers, and points the admin at
 * it. It forks, so there must be no other thread. own_gateway_stop must follow, even after a failure. */
bool own_gateway_start(struct own_gateway *own, struct admin *admin, struct fault *fault);

/* A refusal may point to GET /v1/models, which nobody can ask of a gateway with no port. If the admin's is
 * such a one, this says instead where the models come from, and names them if they are few. */
void own_gateway_name_models(struct admin *admin, struct fault *fault);

/* Returns once the child has recorded all its spending, and gone. */
void own_gateway_stop(struct own_gateway *own);

#endif
