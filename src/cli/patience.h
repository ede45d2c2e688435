/* Waiting out a server's restart. */
#ifndef WEIR_CLI_PATIENCE_H
#define WEIR_CLI_PATIENCE_H

#include "cli/admin.h"
#include "cli/progress.h"

/* After a question has failed: if the server is only away, pauses and says whether to ask again. `since_ms`
 * starts at 0. */
bool wait_for_server(const struct admin *admin, int64_t *since_ms, struct progress *progress,
                     const struct fault *fault);

#endif
