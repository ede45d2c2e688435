/* Spending, as JSON. These write the members of an object that the caller has opened. */
#ifndef WEIR_API_SPENDING_H
#define WEIR_API_SPENDING_H

#include "api/route.h"
#include "config/setting.h"

/* With the budgets of the accounts from `lowest`, which is `account` or one under it, up to `account`. */
void write_standing(struct buf *out, struct store *store, struct account *account, struct account *lowest);

void write_attempt(struct buf *out, struct store *store, const struct label *label,
                   const struct entry *entry);

/* A query of `project` alone, which fills a struct str. */
extern const struct setting project_parameter[];

#endif
