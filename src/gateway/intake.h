/* The first steps of a call, which are over before anything is waited for. */
#ifndef WEIR_GATEWAY_INTAKE_H
#define WEIR_GATEWAY_INTAKE_H

#include "gateway/call.h"

/* Reads the call's body, and finds its trace, its model, its deadline, any injected fault and its use of the
 * cache. */
bool intake_read(struct call *call, const struct order *order, struct fault *fault);

/* Takes over another body for the same model. */
bool intake_read_again(struct call *call, struct buf *body, struct fault *fault);

#endif
