/* The semantic cache's work for one call. It asks models through the pipeline, at the project's expense, and
 * may outlive the call. Whatever goes wrong is a miss. */
#ifndef WEIR_GATEWAY_SEEKER_H
#define WEIR_GATEWAY_SEEKER_H

#include "cache/memo.h"
#include "gateway/leg.h"

struct seeker;

/* `turn` is a string. NULL if it is empty or may not fit the embedder's window, or when out of memory. */
struct seeker *seeker_new(const struct brief *brief, const struct model *model, const struct digest *context,
                          const struct json *turn);

/* `memo` is borrowed, and NULL if nothing matches. */
typedef void seeker_callback(void *context, struct memo *memo, float similarity);

/* Calls back once, and never before returning; or not at all after either of the next two. */
void seeker_look(struct seeker *seeker, int64_t max_age_ms, seeker_callback *found, void *context);
void seeker_stop_looking(struct seeker *seeker);

/* It is no longer the caller's. `fresh`, unless it is NULL, is about to be stored as the call's answer, and
 * will be found by its question. It does nothing to a NULL seeker. */
void seeker_leave(struct seeker *seeker, struct memo *fresh);

#endif
