/* Having a provider count a prompt, which it does for nothing. */
#ifndef WEIR_GATEWAY_RECOUNT_H
#define WEIR_GATEWAY_RECOUNT_H

#include "gateway/passage.h"

struct recount;

bool passage_can_be_recounted(const struct passage *passage);

/* `done` gets 0 if there is no count to be had, and is never called before this returns. The recount is gone
 * by then. NULL when out of memory. */
struct recount *recount_start(const struct passage *passage, const struct asking *asking,
                              struct station *station, struct pool *pool,
                              void (*done)(void *context, int64_t tokens), void *context);
void recount_cancel(struct recount *recount);

#endif
