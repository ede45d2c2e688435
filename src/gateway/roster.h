/* Who may call, and under what rules. The config file and the store's directory both have a say: what the
 * file declares is the file's, and a revoked secret stays revoked whoever lists it. */
#ifndef WEIR_GATEWAY_ROSTER_H
#define WEIR_GATEWAY_ROSTER_H

#include "config/config.h"
#include "store/store.h"

/* One secret. It lasts as long as the roster. Any thread may read its first four fields. */
struct credential {
    struct digest digest;
    _Atomic(struct account *) key; /* NULL for the admin's */
    _Atomic int64_t ends_ms;       /* NEVER, a time, SECRET_REVOKED or SECRET_UNKNOWN */
    struct credential *next;

    bool is_admin;
    struct member *declared_for, *listed_for;
    int64_t listed_ends_ms;
    struct credential *next_listed;
};

enum {
    SECRET_UNKNOWN = -1
};

/* The gateway, a project or a key. It lasts as long as the roster, even once it is removed. */
struct member {
    struct account *account;
    uintptr_t address; /* of the account */
    struct member *parent;
    struct list children, link;

    bool is_declared; /* in the file */
    struct credential *declared_secret;

    struct str listed_rules; /* in the directory, as JSON; empty if it isn't there */
    int64_t created_ms;
    struct credential *listed_secrets;
};

struct roster {
    struct store *store;
    _Atomic(struct credential *) *chains;
    struct member *gateway;
    struct credential *admin;
    struct map members; /* by address */
    struct arena arena;
};

/* Safe from any thread. All the rest is for the clerk's. */
const struct credential *roster_authenticate(const struct roster *roster, struct str secret,
                                             struct fault *fault);

/* Reads the directory. roster_fini must follow, even after a failure. */
bool roster_init(struct roster *roster, struct store *store, struct fault *fault);
void roster_fini(struct roster *roster);

/* Makes `config` the file, and gives every account its rules. It keeps no pointer into the config. */
bool roster_declare(struct roster *roster, const struct config *config, struct fault *fault);

/* One that exists; otherwise it fails, naming the nearest. */
struct member *roster_find(struct roster *roster, struct str project, struct str key, struct fault *fault);

bool member_exists(const struct member *member);

/* When the last of a key's secrets stops working: NEVER, a time, or SECRET_REVOKED. */
int64_t member_ends_ms(const struct member *key);

/* Changes to the directory. Each is on disk, and in force on every loop, when it returns. Those of them that
 * give a key a `secret` are the only place where it is ever seen. */

/* `rules` are as rules_text writes them. A key with no name is named for its secret. */
struct member *roster_add_project(struct roster *roster, struct str name, struct str rules,
                                  struct fault *fault);
struct member *roster_add_key(struct roster *roster, struct member *project, struct str name,
                              struct str rules, struct secret_text *secret, struct fault *fault);
bool roster_set_rules(struct roster *roster, struct member *member, struct str rules, struct fault *fault);
/* The key's other secrets work for `grace_ms` more, at most. */
bool roster_rotate(struct roster *roster, struct member *key, int64_t grace_ms, struct secret_text *secret,
                   struct fault *fault);
bool roster_revoke(struct roster *roster, struct member *key, struct fault *fault);
/* Revokes and unlists a key, or a project and its keys. What they spent stays in the ledger. */
bool roster_remove(struct roster *roster, struct member *member, struct fault *fault);

/* For the roster's own files. The first two make what they don't find, and return NULL when out of memory. */
struct member *roster_member(struct roster *roster, struct str project, struct str key);
struct credential *roster_credential(struct roster *roster, const struct digest *digest);
const struct rules *roster_keep_rules(struct roster *roster, const struct member *member, struct str json,
                                      struct fault *fault);
void credential_list(struct credential *credential, struct member *key, int64_t ends_ms);
/* Each works out again which secrets work: all, or those of a member and below. */
void roster_refresh(struct roster *roster);
void member_refresh(struct member *member);

#endif
