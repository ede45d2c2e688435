/* Giving a call's sink what the call came to. */
#ifndef WEIR_GATEWAY_DELIVERY_H
#define WEIR_GATEWAY_DELIVERY_H

#include "gateway/call.h"

/* Opens the stream if need be. Returns whether the sink would take more; with none, it is true. */
bool deliver_events(struct call *call, struct str events);

/* The call must have a sink. With no fault, the error is its leg's own, or one that a rule injected. */
void deliver_failure(struct call *call, enum ending ending, const struct fault *fault);

/* Once its legs are settled: gives the answer to the cache and to the sink, if it has them. */
void deliver_end(struct call *call, enum ending ending, const struct fault *fault);

#endif
