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

/* Checks the models that a patch names, and nothing else in it. */
bool rules_check_models(const struct node *patch, enum scope scope, const struct config *config,
                        struct arena *arena, struct fault *fault);

/* The parts of the gateway's rules, which the file and the API may share between them. */
enum rule_part {
    RULE_BUDGETS,
    RULE_LIMITS,
    RULE_PER_CALL,
    RULE_PARTS,
};

extern const char *const rule_part_names[RULE_PARTS];

/* Whether anything in it is set. */
bool rules_have_part(const struct rules *rules, enum rule_part part);

/* `to` borrows from `from`. */
void rules_copy_part(struct rules *to, const struct rules *from, enum rule_part part);

#endif
