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
    return FAIL(fault, FAULT_CONFLICT, "The %s \"%.*s\" is in the config file. Change it there%s.",
                key_name(member).len ? "key" : "project", STR_SHOWN(member->account->name),
                key_name(member).len ? ", or revoke it" : "");
}

static bool check_is_awake(const struct member *member, struct fault *fault) {
    return member_exists(member) || FAIL(fault, FAULT_CONFLICT,
                                         "The project \"%.*s\" has left the config file. Until it is back, "
                                         "its keys can only be revoked or removed.",
                                         STR_SHOWN(project_name(member)));
}

bool member_check_changeable(const struct member *member, struct fault *fault) {
    return check_is_ours(member, fault) && check_is_awake(member, fault);
}

bool roster_check_part(const struct roster *roster, const struct member *member, enum rule_part part,
                       struct fault *fault) {
    return member != roster->gateway || !roster->file_has_part[part] ||
           FAIL(fault, FAULT_CONFLICT, "The gateway's \"%s\" is in the config file. Change it there.",
                rule_part_names[part]);
}

static void put_secret(struct roster *roster, struct member *key, struct credential *credential,
                       int64_t ends_ms) {
    struct directory *directory = store_directory(roster->store);
    directory->ops->put_secret(
        directory, &(struct listed_secret){credential->digest, project_name(key), key_name(key), ends_ms});
}

typedef void secret_ender(struct roster *roster, struct member *key, struct credential *credential,
                          int64_t ends_ms);

static void end_in_memory(struct roster *roster, struct member *key, struct credential *credential,
                          int64_t ends_ms) {
    (void)roster;
    credential_list(credential, key, ends_ms);
}

/* Calls `end` for each secret, of a member and below, that would outlast `ends_ms`. */
static void end_secrets(struct roster *roster, struct member *member, int64_t ends_ms, secret_ender *end) {
    if (member->declared_secret)
        end(roster, member, member->declared_secret, ends_ms);
    for (struct credential *each = member->listed_secrets; each; each = each->next_listed)
        if (each->listed_ends_ms > ends_ms)
            end(roster, member, each, ends_ms);
    LIST_EACH (link, &member->children)
        end_secrets(roster, CONTAINER_OF(link, struct member, link), ends_ms, end);
}

static void remove_listings(struct directory *directory, const struct member *member) {
    directory->ops->put(directory,
                        &(struct listing){.project = project_name(member), .key = key_name(member)});
    LIST_EACH (link, &member->children)
        remove_listings(directory, CONTAINER_OF(link, struct member, link));
}

static void forget_listings(struct member *member) {
    member->listed_rules = (struct str){0};
    LIST_EACH (link, &member->children)
        forget_listings(CONTAINER_OF(link, struct member, link));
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
    directory->ops->begin(directory);
    if (change->rules.len)
        directory->ops->put(
            directory, &(struct listing){project_name(member), key_name(member), change->rules, created_ms});
    if (change->secrets_end_ms != NEVER)
        end_secrets(roster, member, change->secrets_end_ms, put_secret);
    if (change->new_secret)
        put_secret(roster, member, change->new_secret, NEVER);
    if (change->removes)
        remove_listings(directory, member);
    return directory->ops->commit(directory, fault);
}

const struct rules *roster_keep_rules(struct roster *roster, const struct member *member, struct str json,
                                      struct fault *fault) {
    if (member != roster->gateway)
        return member_read_rules(member, json, &roster->arena, fault);
    struct arena space = {0};
    const struct rules *rules = member_read_rules(member, json, &space, fault);
    if (rules) {
        json = gateway_rules_text(rules, member->account->rules, roster->file_has_part, &space);
        rules =
            json.at || FAIL_NO_MEMORY(fault) ? member_read_rules(member, json, &roster->arena, fault) : NULL;
    }
    arena_release(&space);
    return rules;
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
        end_secrets(roster, member, change.secrets_end_ms, end_in_memory);
    if (change.new_secret)
        credential_list(change.new_secret, member, NEVER);
    if (change.removes)
        forget_listings(member);
    member_refresh(member);
    return true;
}

static bool make_secret(struct secret_text *secret, struct digest *digest, struct fault *fault) {
    if (!secret_generate(secret))
        return FAIL(fault, FAULT_OVERLOADED, "Weir cannot make a key: %s.", strerror(errno));
    *digest = digest_of(str_from(secret->text));
    return true;
}

static bool apply_with_secret(struct roster *roster, struct change change, const struct digest *digest,
                              struct fault *fault) {
    change.new_secret = roster_credential(roster, digest);
    return change.new_secret ? apply(roster, change, fault) : FAIL_NO_MEMORY(fault);
}

/* Takes what roster_member returned. */
static bool check_is_new(const struct member *member, struct fault *fault) {
    if (!member)
        return FAIL_NO_MEMORY(fault);
    if (member_exists(member))
        fault_set(fault, FAULT_CONFLICT, "name", "There is already a %s \"%.*s\".",
                  key_name(member).len ? "key" : "project", STR_SHOWN(member->account->name));
    return !member_exists(member);
}

struct member *roster_add_project(struct roster *roster, struct str name, struct str rules,
                                  struct fault *fault) {
    struct member *project = roster_member(roster, name, STR(""));
    struct change change = {project, rules, .secrets_end_ms = SECRET_REVOKED};
    return check_is_new(project, fault) && apply(roster, change, fault) ? project : NULL;
}

struct member *roster_add_key(struct roster *roster, struct member *project, struct str name,
                              struct str rules, struct secret_text *secret, struct fault *fault) {
    struct digest digest;
    if (!check_is_awake(project, fault) || !make_secret(secret, &digest, fault))
        return NULL;
    struct key_name usual = key_name_of(&digest);
    struct member *key =
        roster_member(roster, project->account->name, name.len ? name : str_from(usual.text));
    struct change change = {key, rules, .secrets_end_ms = NEVER};
    return check_is_new(key, fault) && apply_with_secret(roster, change, &digest, fault) ? key : NULL;
}

bool roster_set_rules(struct roster *roster, struct member *member, struct str rules, struct fault *fault) {
    return member_check_changeable(member, fault) &&
           (str_equal(rules, member->listed_rules) ||
            apply(roster, (struct change){member, rules, .secrets_end_ms = NEVER}, fault));
}

static bool check_is_active(const struct member *key, struct fault *fault) {
    enum key_status status = key_status_of(key);
    return status == KEY_ACTIVE ||
           FAIL(fault, FAULT_CONFLICT, "The key \"%.*s\" %s.", STR_SHOWN(key->account->name),
                status == KEY_REVOKED ? "is revoked. Make another, or remove it to use its name again"
                                      : "has expired. Give it a later expiry first");
}

bool roster_rotate(struct roster *roster, struct member *key, int64_t grace_ms, struct secret_text *secret,
                   struct fault *fault) {
    struct change change = {key, .secrets_end_ms =
                                     grace_ms ? calendar_now_us() / 1000 + grace_ms : SECRET_REVOKED};
    struct digest digest;
    return member_check_changeable(key, fault) && check_is_active(key, fault) &&
           make_secret(secret, &digest, fault) && apply_with_secret(roster, change, &digest, fault);
}

bool roster_revoke(struct roster *roster, struct member *key, struct fault *fault) {
    return apply(roster, (struct change){key, .secrets_end_ms = SECRET_REVOKED}, fault);
}

bool roster_remove(struct roster *roster, struct member *member, struct fault *fault) {
    return check_is_ours(member, fault) &&
           apply(roster, (struct change){member, .secrets_end_ms = SECRET_REVOKED, .removes = true}, fault);
}
