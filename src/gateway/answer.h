/* The last words of a call that has been settled, in the client's dialect. */
#ifndef WEIR_GATEWAY_ANSWER_H
#define WEIR_GATEWAY_ANSWER_H

#include "gateway/call.h"

/* Appends the events that end an open stream. No terminator follows an error. */
void answer_end_stream(struct call *call, enum ending ending, const struct fault *fault, struct buf *out);

/* The provider's reply or its error. The body may lie in `space`. */
struct answer answer_whole(struct call *call, enum ending ending, struct buf *space);

#endif
