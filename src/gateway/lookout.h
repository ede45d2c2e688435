/* A thread that looks for what an operator should be alerted to. No call does any work for it. */
#ifndef WEIR_GATEWAY_LOOKOUT_H
#define WEIR_GATEWAY_LOOKOUT_H

#include "gateway/gateway.h"

struct lookout;

struct lookout *lookout_start(struct gateway *gateway, struct fault *fault);

/* It does nothing to NULL. */
void lookout_stop(struct lookout *lookout);

#endif
