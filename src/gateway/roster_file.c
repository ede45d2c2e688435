/* The config file's say in the roster. All that can fail is done before anything changes. */
#include "base/log.h"
#include "gateway/roster.h"

struct declaration {
    struct member *member;
    const struct rules *rules;
    struct credential *secret;
};

struct redraft {
    struct roster *roster;
    const struct rules *gateway_rules; /* the file's */
    bool file_has_part[RULE_PARTS];
    struct map declarations; /* by the member's address */
    struct buf rulings;
    struct arena space;
};

static bool declare(struct redraft *redraft, struct str project, const struct key *key,
                    const struct rules *rules) {
    struct declaration *declaration = arena_alloc(&redraft->space, sizeof *declaration);
    struct member *member = roster_member(redraft->roster, project, key ? key->name : STR(""));
    if (!declaration || !member)
        return false;
    *declaration =
        (struct declaration){member, rules, key ? roster_credential(redraft->roster, &key->digest) : NULL};
    return (!key || declaration->secret) &&
           map_put(&redraft->declarations, BYTES_OF(member->address), declaration);
}

static bool declare_all(struct redraft *redraft, const struct config *config) {
    bool ok = true;
    redraft->gateway_rules = &config->rules;
    for (unsigned part = 0; part < RULE_PARTS; part++)
        redraft->file_has_part[part] = rules_have_part(&config->rules, part);
    ARRAY_EACH (project, config->projects) {
        ok = ok && declare(redraft, project->name, NULL, &project->rules);
        ARRAY_EACH (key, project->keys)
            ok = ok && declare(redraft, project->name, key, &key->rules);
    }
    return ok;
}

static void warn_of_parts(const struct redraft *redraft, const struct rules *listed) {
    for (unsigned part = 0; part < RULE_PARTS; part++)
        if (redraft->file_has_part[part] && rules_have_part(listed, part))
            LOG(LOG_WARN, "the config file overrides the gateway's %s that the admin API set",
                rule_part_names[part]);
}

static void warn_of_member(const struct member *member) {
    const struct account *account = member->account;
    if (account_scope(account) == SCOPE_KEY && member->listed_rules.len)
        LOG(LOG_WARN,
            "the config file overrides the secret and the rules that the admin API set for the key %.*s/%.*s",
            STR_SHOWN(account->parent->name), STR_SHOWN(account->name));
    else if (member->listed_rules.len > strlen("{}"))
        LOG(LOG_WARN, "the config file overrides the rules that the admin API set for the project %.*s",
            STR_SHOWN(account->name));
}

/* The rules that a member is to have, as JSON. */
static bool settle_rules(struct redraft *redraft, const struct member *member, struct str *text,
                         struct fault *fault) {
    const struct declaration *declaration = map_get(&redraft->declarations, BYTES_OF(member->address));
    if (declaration) {
        warn_of_member(member);
        *text = rules_text(&redraft->space, declaration->rules);
    } else if (member->parent) {
        *text = member->listed_rules.len ? member->listed_rules : STR("{}");
    } else {
        const struct rules *listed = member_read_rules(member, member->listed_rules, &redraft->space, fault);
        if (!listed)
            return false;
        warn_of_parts(redraft, listed);
        *text = gateway_rules_text(listed, redraft->gateway_rules, redraft->file_has_part, &redraft->space);
    }
    return text->at || FAIL_NO_MEMORY(fault);
}

/* Rules can never be freed, since any thread may be reading them, so only those that differ are made. */
static bool draft_rulings(struct redraft *redraft, struct member *member, struct fault *fault) {
    struct str wanted, current = rules_text(&redraft->space, member->account->rules);
    if (!settle_rules(redraft, member, &wanted, fault))
        return false;
    if (!current.at)
        return FAIL_NO_MEMORY(fault);
    if (!str_equal(wanted, current)) {
        struct ruling ruling = {member->account,
                                member_read_rules(member, wanted, &redraft->roster->arena, fault)};
        if (!ruling.rules)
            return false;
        buf_append(&redraft->rulings, BYTES_OF(ruling));
    }
    LIST_EACH (link, &member->children)
        if (!draft_rulings(redraft, CONTAINER_OF(link, struct member, link), fault))
            return false;
    return !redraft->rulings.failure || FAIL_NO_MEMORY(fault);
}

static void adopt_declarations(struct redraft *redraft, struct member *member) {
    const struct declaration *declaration = map_get(&redraft->declarations, BYTES_OF(member->address));
    struct credential *old = member->declared_secret;
    if (old && old->declared_for == member)
        old->declared_for = NULL;
    member->is_declared = declaration;
    member->declared_secret = declaration ? declaration->secret : NULL;
    if (member->declared_secret)
        member->declared_secret->declared_for = member;
    LIST_EACH (link, &member->children)
        adopt_declarations(redraft, CONTAINER_OF(link, struct member, link));
}

static void adopt(struct redraft *redraft, struct credential *admin) {
    struct roster *roster = redraft->roster;
    roster->has_file = true;
    adopt_declarations(redraft, roster->gateway);
    memcpy(roster->file_has_part, redraft->file_has_part, sizeof roster->file_has_part);
    if (roster->admin)
        roster->admin->is_admin = false;
    if ((roster->admin = admin))
        admin->is_admin = true;
    roster_refresh(roster);
}

bool roster_declare(struct roster *roster, const struct config *config, struct fault *fault) {
    struct redraft redraft = {.roster = roster};
    struct credential *admin =
        config->admin.name.len ? roster_credential(roster, &config->admin.digest) : NULL;
    bool ok =
        (((admin || !config->admin.name.len) && declare_all(&redraft, config)) || FAIL_NO_MEMORY(fault)) &&
        draft_rulings(&redraft, roster->gateway, fault) &&
        (!redraft.rulings.len || store_set_rules(roster->store, (void *)redraft.rulings.at,
                                                 redraft.rulings.len / sizeof(struct ruling), fault));
    if (ok)
        adopt(&redraft, admin);
    map_release(&redraft.declarations);
    buf_release(&redraft.rulings);
    arena_release(&redraft.space);
    return ok;
}
