/* Rules as JSON, under the names that they have in the config file. */
#ifndef WEIR_CONFIG_RULES_JSON_H
#define WEIR_CONFIG_RULES_JSON_H

#include "config/config.h"
#include "policy/account.h"

/* Writes the members of an object that the caller has opened. What has its default is left out. */
void rules_write(struct buf *out, const struct rules *rules);

/* The same as a whole object. Its `at` is NULL when out of memory. */
struct str rules_text(struct arena *arena, const struct rules *rules);

/* The members that say how much and how often. */
void budget_write(struct buf *out, const struct budget *budget);

/* Reads the rules of an account into `arena`. With no `config`, the models that they name go unchecked. */
const struct rules *rules_read(const struct node *node, enum scope scope, const struct config *config,
                               struct arena *arena, struct fault *fault);

#endif
