/* From a request's head to an order for a call. */
#ifndef WEIR_API_ORDERING_H
#define WEIR_API_ORDERING_H

#include "api/client.h"

/* It takes the request's body. The client's sink gets the answer, unless this fails. */
bool client_start_call(struct client *client, struct fault *fault);

#endif
