#include "gateway/roster.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CHAINS = 1 << 16
};

static _Atomic(struct credential *) *chain_of(const struct roster *roster, const struct digest *digest) {
    return &roster->chains[digest->bytes[0] << 8 | digest->bytes[1]];
}

static struct credential *find_credential(const struct roster *roster, const struct digest *digest) {
    struct credential *credential = *chain_of(roster, digest);
    while (credential && !digest_equal(&credential->digest, digest))
        credential = credential->next;
    return credential;
}

const struct credential *roster_authenticate(const struct roster *roster, struct str secret,
                                             struct fault *fault) {
    struct digest digest = digest_of(secret);
    const struct credential *credential = find_credential(roster, &digest);
    int64_t ends_ms = credential ? credential->ends_ms : SECRET_UNKNOWN;
    if (ends_ms == NEVER || calendar_now_us() / 1000 < ends_ms)
        return credential;
    if (ends_ms == SECRET_UNKNOWN)
        fault_set(fault, FAULT_BAD_KEY, NULL, "The API key is not one of this gateway's.");
    else if (ends_ms == SECRET_REVOKED)
        fault_set(fault, FAULT_BAD_KEY, NULL, "The API key has been revoked.");
    else
        fault_set(fault, FAULT_BAD_KEY, NULL, "The API key expired at %s.", calendar_format(ends_ms).text);
    return NULL;
}

struct credential *roster_credential(struct roster *roster, const struct digest *digest) {
    struct credential *credential = find_credential(roster, digest);
    if (credential || !(credential = arena_alloc(&roster->arena, sizeof *credential)))
        return credential;
    *credential = (struct credential){*digest, NULL, SECRET_UNKNOWN, *chain_of(roster, digest),
                                      .listed_ends_ms = NEVER};
    *chain_of(roster, digest) = credential;
    return credential;
}

static struct member *member_of(const struct roster *roster, const struct account *account) {
    return map_get(&roster->members, BYTES_OF((uintptr_t){(uintptr_t)account}));
}

struct member *roster_member(struct roster *roster, struct str project, struct str key) {
    struct account *account = store_account(roster->store, project, key);
    struct member *member = member_of(roster, account);
    if (member || !account)
        return member;
    struct member *parent = project.len ? roster_member(roster, key.len ? project : key, STR("")) : NULL;
    if ((project.len && !parent) || !(member = arena_alloc(&roster->arena, sizeof *member)))
        return NULL;
    *member = (struct member){account, (uintptr_t)account, .parent = parent};
    list_init(&member->children);
    if (!map_put(&roster->members, BYTES_OF(member->address), member))
        return NULL;
    if (parent)
        list_append(&parent->children, &member->link);
    return member;
}

bool member_exists(const struct member *member) {
    return !member->parent ||
           ((member->is_declared || member->listed_rules.len) && member_exists(member->parent));
}

bool member_is_dormant(const struct member *member) {
    if (member_exists(member))
        return false;
    LIST_EACH (link, &member->children)
        if (member_is_dormant(CONTAINER_OF(link, struct member, link)))
            return true;
    return member->listed_rules.len;
}

static struct member *find_child(struct roster *roster, struct member *parent, struct str name,
                                 struct fault *fault) {
    struct str project = parent->parent ? parent->account->name : name;
    struct member *found =
        member_of(roster, store_find_account(roster->store, project, parent->parent ? name : STR("")));
    if (found && found->parent == parent && (member_exists(found) || member_is_dormant(found)))
        return found;

    struct nearest nearest = {.word = name};
    LIST_EACH (link, &parent->children)
        if (member_exists(CONTAINER_OF(link, struct member, link)))
            nearest_consider(&nearest, CONTAINER_OF(link, struct member, link)->account->name);
    fault_set(fault, FAULT_NOT_FOUND, NULL, "There is no %s \"%.*s\".%s%.*s%s",
              parent->parent ? "key" : "project", STR_SHOWN(name),
              nearest.best.len ? " The nearest is \"" : "", STR_SHOWN(nearest.best),
              nearest.best.len ? "\"." : "");
    return NULL;
}

struct member *roster_find(struct roster *roster, struct str project, struct str key, struct fault *fault) {
    struct member *member =
        project.len ? find_child(roster, roster->gateway, project, fault) : roster->gateway;
    return member && key.len ? find_child(roster, member, key, fault) : member;
}

void credential_list(struct credential *credential, struct member *key, int64_t ends_ms) {
    if (!credential->listed_for) {
        credential->listed_for = key;
        credential->next_listed = key->listed_secrets;
        key->listed_secrets = credential;
    }
    credential->listed_ends_ms = ends_ms;
}

static void refresh_credential(struct credential *credential) {
    const struct member *listed = credential->listed_for, *owner = credential->declared_for;
    int64_t ends_ms = owner || credential->is_admin ? NEVER : SECRET_UNKNOWN;
    if (ends_ms == SECRET_UNKNOWN && listed && !listed->is_declared && member_exists(listed)) {
        owner = listed;
        ends_ms = credential->listed_ends_ms;
    }
    if (owner && owner->account->rules->expires_ms > 0)
        ends_ms = MIN(ends_ms, owner->account->rules->expires_ms);

    /* A reader may have just seen it work. It must then find a key, or it would take it for the admin's. */
    if (owner || credential->is_admin)
        credential->key = owner ? owner->account : NULL;
    credential->ends_ms = credential->listed_ends_ms == SECRET_REVOKED ? SECRET_REVOKED : ends_ms;
}

/* When the last of a key's secrets stops: NEVER, a time, or SECRET_REVOKED. */
static int64_t key_ends_ms(const struct member *key) {
    if (key->is_declared)
        return key->declared_secret->ends_ms;
    int64_t ends_ms = SECRET_REVOKED;
    for (const struct credential *each = key->listed_secrets; each; each = each->next_listed)
        ends_ms = each->declared_for ? ends_ms : MAX(ends_ms, each->listed_ends_ms);
    return ends_ms;
}

void member_refresh(struct member *member) {
    if (member->declared_secret)
        refresh_credential(member->declared_secret);
    for (struct credential *each = member->listed_secrets; each; each = each->next_listed)
        refresh_credential(each);
    member->account->ends_ms = account_scope(member->account) == SCOPE_KEY && member_exists(member)
                                   ? key_ends_ms(member)
                                   : SECRET_REVOKED;
    LIST_EACH (link, &member->children)
        member_refresh(CONTAINER_OF(link, struct member, link));
}

void roster_refresh(struct roster *roster) {
    for (size_t i = 0; i < CHAINS; i++)
        for (struct credential *each = roster->chains[i]; each; each = each->next)
            refresh_credential(each);
    member_refresh(roster->gateway);
}

enum key_status key_status_of(const struct member *key) {
    int64_t ends_ms = key_ends_ms(key), expires_ms = key->account->rules->expires_ms;
    if (ends_ms == SECRET_REVOKED)
        return KEY_REVOKED;
    if (!member_exists(key))
        return KEY_DORMANT;
    ends_ms = expires_ms > 0 ? MIN(ends_ms, expires_ms) : ends_ms;
    return ends_ms <= calendar_now_us() / 1000 ? KEY_EXPIRED : KEY_ACTIVE;
}

const struct rules *member_read_rules(const struct member *member, struct str json, struct arena *arena,
                                      struct fault *fault) {
    if (json.len <= strlen("{}"))
        return &no_rules;
    struct arena nodes = {0};
    const struct node *node = node_from_json(&nodes, json, fault);
    const struct rules *rules =
        node ? rules_read(node, account_scope(member->account), NULL, arena, fault) : NULL;
    arena_release(&nodes);
    return rules;
}

struct str gateway_rules_text(const struct rules *listed, const struct rules *declared,
                              const bool file_has_part[RULE_PARTS], struct arena *arena) {
    struct rules joined = *listed;
    for (unsigned part = 0; part < RULE_PARTS; part++)
        if (file_has_part[part])
            rules_copy_part(&joined, declared, part);
    return rules_text(arena, &joined);
}

bool roster_init(struct roster *roster, struct store *store, struct fault *fault) {
    *roster = (struct roster){store, .chains = calloc(CHAINS, sizeof *roster->chains)};
    if (!roster->chains || !(roster->gateway = roster_member(roster, STR(""), STR(""))))
        return FAIL_NO_MEMORY(fault);
    return roster_follow(roster, fault);
}

void roster_fini(struct roster *roster) {
    free((void *)roster->chains);
    map_release(&roster->members);
    arena_release(&roster->arena);
}
