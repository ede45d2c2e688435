#ifndef WEIR_CLI_SERVE_H
#define WEIR_CLI_SERVE_H

#include "config/config.h"

/* Serves until SIGTERM, with no port: only on the socket in the data directory, which the caller has claimed.
 * It takes over the config, and writes a byte to `ready_fd` once it can be asked. */
bool serve_privately(struct config *config, int ready_fd, struct fault *fault);

#endif
