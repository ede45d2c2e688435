/* What is told of a call once it has ended: its metrics, its spans and its audit record. */
#ifndef WEIR_GATEWAY_WITNESS_H
#define WEIR_GATEWAY_WITNESS_H

#include "gateway/call.h"

/* The request and the reply of a call that is audited. */
struct minutes;

void minutes_add_reply(struct minutes *minutes, struct str bytes);
/* It does nothing to NULL. */
void minutes_free(struct minutes *minutes);

/* While the call has its body. */
void witness_start(struct call *call);

/* `last_words` are the reply, or the rest of a stream. */
void witness_end(struct call *call, enum ending ending, const struct fault *fault, struct str last_words);

/* For the witness's own files. */

void write_spans(struct buf *out, const struct call *call, struct str error);

/* What went wrong with an attempt that was sent; empty if nothing did. `space` may be used for it. */
struct str leg_error(const struct leg *leg, char space[static 12]);

#endif
