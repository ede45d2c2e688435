/* Posting to a server that the operator has named. */
#ifndef WEIR_OBSERVE_POST_H
#define WEIR_OBSERVE_POST_H

#include "config/config.h"

/* Appends all of a request's head but its length. If the webhook has a key, the body is signed as the
 * Standard Webhooks specification has it, under an `id` that every try shares. */
void post_begin(struct buf *head, const struct webhook *to, const char *type, const char *id,
                struct str body);

/* Ends the head, sends it with a body in two pieces, and blocks. Returns the status, or 0. Unless that is a
 * success, the fault's message completes a sentence about the server. */
int post_send(const struct webhook *to, struct buf *head, struct str body, struct str more,
              struct fault *fault);

#endif
