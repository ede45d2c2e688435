/* Who may call, and under what rules. The config file and the store's directory both have a say: what the
 * file declares is the file's, and a revoked secret stays revoked whoever lists it. */
#ifndef WEIR_GATEWAY_ROSTER_H
#define WEIR_GATEWAY_ROSTER_H

#include "config/rules_json.h"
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

    bool is_declared; /* in the file; never the gateway, which is declared part by part */
    struct credential *declared_secret;

    struct str listed_rules; /* in the directory, as JSON; empty if it isn't there */
    int64_t created_ms;
    struct credential *listed_secrets;
};

struct roster {
    struct store *store;
    _Atomic(struct credential *) *chains;
    struct member *gateway;
    bool has_file;
    bool file_has_part[RULE_PARTS]; /* of the gateway's rules */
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

/* Takes in what other nodes have changed there. */
bool roster_follow(struct roster *roster, struct fault *fault);

/* Makes `config` the file, and gives every account its rules. It keeps no pointer into the config, and warns
 * of what the API made that the file now overrides. */
bool roster_declare(struct roster *roster, const struct config *config, struct fault *fault);

/* One that exists or is dormant; otherwise it fails, naming the nearest. */
struct member *roster_find(struct roster *roster, struct str project, struct str key, struct fault *fault);

bool member_exists(const struct member *member);

/* Whether it is a key that the API made in a project that has left the file, or is such a project. */
bool member_is_dormant(const struct member *member);

enum key_status {
    KEY_ACTIVE,
    KEY_EXPIRED,
    KEY_DORMANT,
    KEY_REVOKED,
};

enum key_status key_status_of(const struct member *key);

/* Each fails with a conflict if the API may not change it: a member, or a part of a member's rules. */
bool member_check_changeable(const struct member *member, struct fault *fault);
bool roster_check_part(const struct roster *roster, const struct member *member, enum rule_part part,
                       struct fault *fault);

/* Changes to the directory. Each is on disk, and in force on every loop, when it returns. Those of them that
 * give a key a `secret` are the only place where it is ever seen. */

/* `rules` are as rules_text writes them. A key with no name is named for its secret. A new project
 * revokes the dormant keys under its name. */
struct member *roster_add_project(struct roster *roster, struct str name, struct str rules,
                                  struct fault *fault);
struct member *roster_add_key(struct roster *roster, struct member *project, struct str name,
                              struct str rules, struct secret_text *secret, struct fault *fault);
bool roster_set_rules(struct roster *roster, struct member *member, struct str rules, struct fault *fault);
/* Only for an active key. Its other secrets work for `grace_ms` more, at most. */
bool roster_rotate(struct roster *roster, struct member *key, int64_t grace_ms, struct secret_text *secret,
                   struct fault *fault);
bool roster_revoke(struct roster *roster, struct member *key, struct fault *fault);
/* Revokes and unlists a key, or a project and its keys. What they spent stays in the ledger. */
bool roster_remove(struct roster *roster, struct member *member, struct fault *fault);

/* For the roster's own files. The first two make what they don't find, and return NULL when out of memory. */
struct member *roster_member(struct roster *roster, struct str project, struct str key);
struct credential *roster_credential(struct roster *roster, const struct digest *digest);
const struct rules *member_read_rules(const struct member *member, struct str json, struct arena *arena,
                                      struct fault *fault);
/* The rules that are in force once a member is listed with these, in the roster's arena. */
const struct rules *roster_keep_rules(struct roster *roster, const struct member *member, struct str json,
                                      struct fault *fault);
/* The gateway's rules as JSON: each part that the file has is `declared`'s, and the rest are `listed`'s. */
struct str gateway_rules_text(const struct rules *listed, const struct rules *declared,
                              const bool file_has_part[RULE_PARTS], struct arena *arena);
void credential_list(struct credential *credential, struct member *key, int64_t ends_ms);
/* Each works out again which secrets work: all, or those of a member and below. */
void roster_refresh(struct roster *roster);
void member_refresh(struct member *member);

#endif
