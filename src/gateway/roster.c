#include "gateway/roster.h"

#include <stdlib.h>

enum {
    CHAINS = 1 << 16
};

static _Atomic(struct credential *) *chain_of(const struct roster *roster, const struct digest *digest) {
    return &roster->chains[digest->bytes[0] << 8 | digest->bytes[1]];
}

static bool enter(struct roster *roster, const struct digest *digest, struct account *key) {
    struct credential *credential = arena_alloc(&roster->arena, sizeof *credential);
    if (credential) {
        *credential = (struct credential){*digest, key, *chain_of(roster, digest)};
        *chain_of(roster, digest) = credential;
    }
    return credential;
}

static struct account *add_ruling(struct buf *rulings, struct account *account, const struct rules *rules) {
    struct ruling ruling = {account, rules};
    buf_append(rulings, BYTES_OF(ruling));
    return rulings->failure ? NULL : account;
}

bool roster_init(struct roster *roster, const struct config *config, struct store *store,
                 struct fault *fault) {
    *roster = (struct roster){.chains = calloc(CHAINS, sizeof *roster->chains)};
    struct buf rulings = {0};
    bool ok = roster->chains && (!config->admin.name.len || enter(roster, &config->admin.digest, NULL)) &&
              add_ruling(&rulings, store_account(store, STR(""), STR("")), &config->rules);
    ARRAY_EACH (project, config->projects) {
        ok = ok && add_ruling(&rulings, store_account(store, project->name, STR("")), &project->rules);
        ARRAY_EACH (key, project->keys) {
            struct account *account =
                ok ? add_ruling(&rulings, store_account(store, project->name, key->name), &key->rules) : NULL;
            ok = account && enter(roster, &key->digest, account);
        }
    }
    ok = ok ? store_set_rules(store, (void *)rulings.at, rulings.len / sizeof(struct ruling), fault)
            : FAIL_NO_MEMORY(fault);
    buf_release(&rulings);
    return ok;
}

void roster_fini(struct roster *roster) {
    free((void *)roster->chains);
    arena_release(&roster->arena);
}

const struct credential *roster_authenticate(const struct roster *roster, struct str secret,
                                             struct fault *fault) {
    struct digest digest = digest_of(secret);
    for (const struct credential *credential = *chain_of(roster, &digest); credential;
         credential = credential->next)
        if (digest_equal(&credential->digest, &digest))
            return credential;
    fault_set(fault, FAULT_BAD_KEY, NULL, "The API key is not one of this gateway's.");
    return NULL;
}
