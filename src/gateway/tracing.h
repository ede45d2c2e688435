/* Finding out where the relics in a request came from, and whether its project may use them. */
#ifndef WEIR_GATEWAY_TRACING_H
#define WEIR_GATEWAY_TRACING_H

#include "gateway/gateway.h"

/* Whether all were among the recent ones. If not, call tracing_start. */
bool relics_recall(struct relic *relics, struct store *store);

/* `fault` is NULL if it went well. The relics and `context` must last until `done`, which can't be cancelled
 * and is never called before this returns. */
bool tracing_start(struct relic *relics, struct station *station,
                   void (*done)(void *context, const struct fault *fault), void *context);

bool relics_check_owner(const struct relic *relics, struct str project, struct fault *fault);

/* Of the relic that most needs to go back where it came from; zeros if none does. */
struct provenance relics_home(const struct relic *relics);

/* Whether there is one that no other upstream could do without. */
bool relics_bind(const struct relic *relics);

#endif
