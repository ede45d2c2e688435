/* Taking a plain reply apart into the events that a stream of it would have had. No I/O. */
#ifndef WEIR_DIALECT_SCATTER_H
#define WEIR_DIALECT_SCATTER_H

#include "dialect/dialect.h"

/* `wants_usage` is for Chat Completions, whose streams have it only on request. */
void scatter_reply(const struct dialect *dialect, const struct json *reply, bool wants_usage,
                   struct buf *out);

#endif
