/* When a provider asks for a rest, every node of a cluster gives it one. */
#ifndef WEIR_GATEWAY_COOLDOWN_H
#define WEIR_GATEWAY_COOLDOWN_H

#include "gateway/gateway.h"

/* Safe from any thread. */
void cooldown_start(struct gateway *gateway, const struct target *target, int64_t rest_ms);

/* For the cluster's listener. */
void cooldown_hear(void *gateway, struct str message);

#endif
