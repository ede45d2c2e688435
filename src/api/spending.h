/* Spending, as JSON. These write the members of an object that the caller has opened. */
#ifndef WEIR_API_SPENDING_H
#define WEIR_API_SPENDING_H

#include "api/route.h"
#include "config/setting.h"

/* With the budgets of the accounts from `lowest`, which is `account` or one under it, up to `account`. */
void write_standing(struct buf *out, struct store *store, struct account *account, struct account *lowest);

void write_attempt(struct buf *out, struct store *store, const struct label *label,
                   const struct entry *entry);

/* As the API says it. */
struct str attempt_status(struct store *store, const struct entry *entry);

struct found_attempt {
    const struct label *label; /* NULL if there is none of that number */
    struct entry entry;
};

/* Of one call's attempts, in order: the one that the call stands as, or NULL if there is none. */
const struct found_attempt *chief_attempt(const struct found_attempt *attempts, size_t count);

/* A whole object, or nothing if there is no attempt. */
void write_call(struct buf *out, struct store *store, const struct found_attempt *attempts, size_t count);

/* A query of `project` alone, which fills a struct str. */
extern const struct setting project_parameter[];

#endif
