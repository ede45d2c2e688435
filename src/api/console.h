/* The web console's files, which are in the binary. */
#ifndef WEIR_API_CONSOLE_H
#define WEIR_API_CONSOLE_H

#include "api/client.h"

/* A route's `start`. */
bool send_console_file(struct client *client, struct fault *fault);

#endif
