/* The admin's changes to the roster. Each goes to the directory first, and then to memory. */
#include <errno.h>
#include <sys/param.h>

#include "gateway/roster.h"

static struct str project_name(const struct member *member) {
    return (account_scope(member->account) == SCOPE_KEY ? member->parent : member)->account->name;
}

static struct str key_name(const struct member *member) {
    return account_scope(member->account) == SCOPE_KEY ? member->account->name : STR("");
}

static bool check_is_ours(const struct member *member, struct fault *fault) {
    if (!member->is_declared)
        return true;
    if (!member->parent)
        return FAIL(fault, FAULT_CONFLICT, "The gateway's rules are in the config file. Change them there.");
    return FAIL(fault, FAULT_CONFLICT, "The %s \"%.*s\" is in the config file. Change it there%s.",
                key_name(member).len ? "key" : "project", STR_SHOWN(member->account->name),
                key_name(member).len ? ", or revoke it" : "");
}

static void put_secret(struct roster *roster, const struct member *key, const struct credential *credential,
                       int64_t ends_ms) {
    directory_put_secret(
        store_directory(roster->store),
        &(struct listed_secret){credential->digest, project_name(key), key_name(key), ends_ms});
}

/* Makes every secret of a member and below stop by `ends_ms`: in the directory, or else in memory. */
static void end_secrets(struct roster *roster, struct member *member, int64_t ends_ms, bool in_directory) {
    if (member->declared_secret && in_directory)
        put_secret(roster, member, member->declared_secret, ends_ms);
    else if (member->declared_secret)
        credential_list(member->declared_secret, member, ends_ms);
    for (struct credential *each = member->listed_secrets; each; each = each->next_listed) {
        if (each->listed_ends_ms > ends_ms && in_directory)
            put_secret(roster, member, each, ends_ms);
        else if (each->listed_ends_ms > ends_ms)
            each->listed_ends_ms = ends_ms;
    }
    LIST_EACH (link, &member->children)
        end_secrets(roster, CONTAINER_OF(link, struct member, link), ends_ms, in_directory);
}

static void unlist(struct roster *roster, struct member *member, bool in_directory) {
    if (in_directory)
        directory_remove(store_directory(roster->store), project_name(member), key_name(member));
    else
        member->listed_rules = (struct str){0};
    LIST_EACH (link, &member->children)
        unlist(roster, CONTAINER_OF(link, struct member, link), in_directory);
}

struct change {
    struct member *member;
    struct str rules; /* empty to keep them */
    int64_t secrets_end_ms;
    struct credential *new_secret;
    bool removes;
};

static bool write_change(struct roster *roster, const struct change *change, int64_t created_ms,
                         struct fault *fault) {
    struct directory *directory = store_directory(roster->store);
    struct member *member = change->member;
    directory_begin(directory);
    if (change->rules.len)
        directory_put(directory,
                      &(struct listing){project_name(member), key_name(member), change->rules, created_ms});
    if (change->secrets_end_ms != NEVER)
        end_secrets(roster, member, change->secrets_end_ms, true);
    if (change->new_secret)
        put_secret(roster, member, change->new_secret, NEVER);
    if (change->removes)
        unlist(roster, member, true);
    return directory_commit(directory, fault);
}

static bool apply(struct roster *roster, struct change change, struct fault *fault) {
    struct member *member = change.member;
    struct ruling old = {member->account, member->account->rules}, new = old;
    int64_t created_ms = member->listed_rules.len ? member->created_ms : calendar_now_us() / 1000;

    /* Of the two steps that can fail, this is the one that can be undone. */
    if (change.rules.len) {
        if (!(change.rules = arena_copy(&roster->arena, change.rules)).at)
            return FAIL_NO_MEMORY(fault);
        if (!(new.rules = roster_keep_rules(roster, member, change.rules, fault)) ||
            !store_set_rules(roster->store, &new, 1, fault))
            return false;
    }
    if (!write_change(roster, &change, created_ms, fault)) {
        if (change.rules.len)
            store_set_rules(roster->store, &old, 1, &(struct fault){0});
        return false;
    }

    if (change.rules.len) {
        member->listed_rules = change.rules;
        member->created_ms = created_ms;
    }
    if (change.secrets_end_ms != NEVER)
        end_secrets(roster, member, change.secrets_end_ms, false);
    if (change.new_secret)
        credential_list(change.new_secret, member, NEVER);
    if (change.removes)
        unlist(roster, member, false);
    member_refresh(member);
    return true;
}

static struct credential *make_secret(struct roster *roster, struct secret_text *secret,
                                      struct fault *fault) {
    if (!secret_generate(secret)) {
        fault_set(fault, FAULT_OVERLOADED, NULL, "Weir cannot make a key: %s.", strerror(errno));
        return NULL;
    }
    struct digest digest = digest_of(str_from(secret->text));
    (void)FAIL_NO_MEMORY(fault);
    return roster_credential(roster, &digest);
}

static struct member *add(struct roster *roster, struct change change, struct fault *fault) {
    if (!change.member)
        (void)FAIL_NO_MEMORY(fault);
    else if (member_exists(change.member))
        fault_set(fault, FAULT_CONFLICT, "name", "There is already a %s \"%.*s\".",
                  change.new_secret ? "key" : "project", STR_SHOWN(change.member->account->name));
    else if (apply(roster, change, fault))
        return change.member;
    return NULL;
}

struct member *roster_add_project(struct roster *roster, struct str name, struct str rules,
                                  struct fault *fault) {
    return add(roster, (struct change){roster_member(roster, name, STR("")), rules, .secrets_end_ms = NEVER},
               fault);
}

struct member *roster_add_key(struct roster *roster, struct member *project, struct str name,
                              struct str rules, struct secret_text *secret, struct fault *fault) {
    struct credential *credential = make_secret(roster, secret, fault);
    if (!credential)
        return NULL;
    struct key_name usual = key_name_of(&credential->digest);
    struct member *key =
        roster_member(roster, project->account->name, name.len ? name : str_from(usual.text));
    return add(roster, (struct change){key, rules, NEVER, .new_secret = credential}, fault);
}

bool roster_set_rules(struct roster *roster, struct member *member, struct str rules, struct fault *fault) {
    return check_is_ours(member, fault) &&
           apply(roster, (struct change){member, rules, .secrets_end_ms = NEVER}, fault);
}

bool roster_rotate(struct roster *roster, struct member *key, int64_t grace_ms, struct secret_text *secret,
                   struct fault *fault) {
    struct change change = {key, .secrets_end_ms =
                                     grace_ms ? calendar_now_us() / 1000 + grace_ms : SECRET_REVOKED};
    return check_is_ours(key, fault) && (change.new_secret = make_secret(roster, secret, fault)) &&
           apply(roster, change, fault);
}

bool roster_revoke(struct roster *roster, struct member *key, struct fault *fault) {
    return apply(roster, (struct change){key, .secrets_end_ms = SECRET_REVOKED}, fault);
}

bool roster_remove(struct roster *roster, struct member *member, struct fault *fault) {
    return check_is_ours(member, fault) &&
           apply(roster, (struct change){member, .secrets_end_ms = SECRET_REVOKED, .removes = true}, fault);
}
