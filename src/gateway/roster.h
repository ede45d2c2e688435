/* Who may call: the keys, by their digests. */
#ifndef WEIR_GATEWAY_ROSTER_H
#define WEIR_GATEWAY_ROSTER_H

#include "config/config.h"
#include "store/store.h"

/* One secret. It lasts as long as the roster. */
struct credential {
    struct digest digest;
    struct account *key; /* NULL for the admin's */
    struct credential *next;
};

struct roster {
    _Atomic(struct credential *) *chains;
    struct arena arena;
};

/* Enters the config's keys, and gives the store's accounts their rules. roster_fini must follow, even after a
 * failure. */
bool roster_init(struct roster *roster, const struct config *config, struct store *store,
                 struct fault *fault);
void roster_fini(struct roster *roster);

/* Safe from any thread. */
const struct credential *roster_authenticate(const struct roster *roster, struct str secret,
                                             struct fault *fault);

#endif
