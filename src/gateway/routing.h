/* From the name that a client gives to the target that serves it. */
#ifndef WEIR_GATEWAY_ROUTING_H
#define WEIR_GATEWAY_ROUTING_H

#include "config/config.h"
#include "gateway/passage.h"
#include "policy/account.h"

/* `key` is NULL for the admin, who sees every model. An unknown name fails with the nearest ones. */
const struct model *routing_find_model(const struct config *config, struct account *key, struct str name,
                                       struct fault *fault);

/* The one that the conversation's state came from, if there is one; otherwise by weight. */
const struct target *routing_pick_target(const struct model *model, const struct asking *asking,
                                         uint64_t *random);

/* The model that the key's project would be moved to from this one, and at what share of its budget; or NULL.
 */
const struct model *routing_cheaper_model(const struct config *config, struct account *key,
                                          const struct model *model, int64_t *at);

#endif
