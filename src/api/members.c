/* The admin's routes for the gateway's rules, projects and keys. */
#include "api/route.h"
#include "api/spending.h"
#include "base/json_write.h"
#include "base/log.h"
#include "config/rules_json.h"

static struct roster *roster_of(const struct inquiry *inquiry) {
    return &inquiry->gateway->roster;
}

static struct member *find(struct inquiry *inquiry, struct fault *fault) {
    return roster_find(roster_of(inquiry), inquiry->names[0], inquiry->names[1], fault);
}

static const char *const status_names[] = {
    [KEY_ACTIVE] = "active", [KEY_EXPIRED] = "expired", [KEY_DORMANT] = "dormant", [KEY_REVOKED] = "revoked"};

static struct str source_of(const struct roster *roster, const struct member *member) {
    if (member->parent)
        return member->listed_rules.len && !member->is_declared ? STR("api") : STR("file");
    bool from_file = false, from_api = false;
    for (unsigned part = 0; part < RULE_PARTS; part++) {
        from_file |= roster->file_has_part[part];
        from_api |= !roster->file_has_part[part] && rules_have_part(member->account->rules, part);
    }
    return !from_file ? STR("api") : from_api ? STR("both") : STR("file");
}

static void write_member(struct inquiry *inquiry, const struct member *member,
                         const struct secret_text *secret) {
    struct buf *out = &inquiry->out;
    struct account *account = member->account;
    json_open(out, NULL, '{');
    if (account_scope(account) == SCOPE_KEY)
        json_put_text(out, "project", account->parent->name);
    json_put_optional_text(out, "name", account->name);
    if (secret)
        json_put_text(out, "key", str_from(secret->text));
    if (account_scope(account) == SCOPE_KEY)
        json_put_text(out, "status", str_from(status_names[key_status_of(member)]));
    else if (member_is_dormant(member))
        json_put_text(out, "status", STR("dormant"));
    json_put_text(out, "source", source_of(roster_of(inquiry), member));
    json_put_time(out, "created_at",
                  member->is_declared || !member->listed_rules.len ? NEVER : member->created_ms);
    rules_write(out, account->rules);
    json_open(out, "usage", '{');
    write_standing(out, inquiry->gateway->store, account, account);
    json_close(out, '}');
    json_close(out, '}');
}

/* For a function's last step. */
static bool answer_with(struct inquiry *inquiry, const struct member *member,
                        const struct secret_text *secret) {
    if (member)
        write_member(inquiry, member, secret);
    return member;
}

bool answer_member(struct inquiry *inquiry, struct fault *fault) {
    return answer_with(inquiry, find(inquiry, fault), NULL);
}

static void write_below(struct inquiry *inquiry, const struct member *member, enum scope scope) {
    if (account_scope(member->account) == scope && (member_exists(member) || member_is_dormant(member)))
        write_member(inquiry, member, NULL);
    LIST_EACH (link, &member->children)
        write_below(inquiry, CONTAINER_OF(link, struct member, link), scope);
}

static bool list(struct inquiry *inquiry, enum scope scope, struct fault *fault) {
    const struct member *top = find(inquiry, fault);
    if (!top)
        return false;
    json_open(&inquiry->out, NULL, '{');
    json_open(&inquiry->out, "data", '[');
    write_below(inquiry, top, scope);
    json_close(&inquiry->out, ']');
    json_close(&inquiry->out, '}');
    return true;
}

bool answer_projects(struct inquiry *inquiry, struct fault *fault) {
    return list(inquiry, SCOPE_PROJECT, fault);
}

bool answer_keys(struct inquiry *inquiry, struct fault *fault) {
    return list(inquiry, SCOPE_KEY, fault);
}

static struct node *read_body(struct inquiry *inquiry, struct fault *fault) {
    struct node *body = node_from_json(&inquiry->arena, inquiry->body, fault);
    return !body || body->kind == NODE_MAP || FAIL(fault, FAULT_BAD_JSON, "The body is not a JSON object.")
               ? body
               : NULL;
}

/* Checks rules, but for the models that they name, and spells them as they are stored. */
static bool check_rules(struct inquiry *inquiry, const struct node *node, enum scope scope, struct str *text,
                        struct fault *fault) {
    const struct rules *rules = rules_read(node, scope, NULL, &inquiry->arena, fault);
    return rules && ((*text = rules_text(&inquiry->arena, rules)).at || FAIL_NO_MEMORY(fault));
}

/* Only a request's own: a model that stored rules name may have left the config file since. */
static bool check_models(struct inquiry *inquiry, const struct node *body, enum scope scope,
                         struct fault *fault) {
    return rules_check_models(body, scope, inquiry->gateway->config, &inquiry->arena, fault);
}

static bool read_new_member(struct inquiry *inquiry, enum scope scope, struct str *name, struct str *rules,
                            struct fault *fault) {
    struct node *body = read_body(inquiry, fault);
    if (!body)
        return false;
    const struct node *given = node_take(body, "name");
    struct settings_reader reader = {.arena = &inquiry->arena, .fault = fault, .path = "name"};
    if (given && given->kind != NODE_EMPTY &&
        !setting_read_value(&reader, &(struct setting){.type = SETTING_NAME}, given, name))
        return false;
    if (scope == SCOPE_PROJECT && !name->len)
        return FAIL_FIELD(fault, "name", "name: this is required");
    inquiry->status = 201;
    return member_check_name(&reader, given, *name) && check_rules(inquiry, body, scope, rules, fault) &&
           check_models(inquiry, body, scope, fault);
}

/* A project must not get the answers of an earlier one of its name. */
static void forget_answers(struct inquiry *inquiry, struct str project) {
    struct fault fault;
    if (!gateway_open_cache(inquiry->gateway, &fault) ||
        !cache_purge(inquiry->gateway->cache, (struct cache_scope){.project = project},
                     &(struct cache_census){0}, &fault))
        LOG(LOG_WARN, "the cache's file may still have answers of the project \"%.*s\": %s",
            STR_SHOWN(project), fault.message);
}

bool add_project(struct inquiry *inquiry, struct fault *fault) {
    struct str name = {0}, rules;
    struct member *project = read_new_member(inquiry, SCOPE_PROJECT, &name, &rules, fault)
                                 ? roster_add_project(roster_of(inquiry), name, rules, fault)
                                 : NULL;
    if (project)
        forget_answers(inquiry, name);
    return answer_with(inquiry, project, NULL);
}

bool add_key(struct inquiry *inquiry, struct fault *fault) {
    struct member *project = find(inquiry, fault);
    struct str name = {0}, rules;
    struct secret_text secret;
    return project && read_new_member(inquiry, SCOPE_KEY, &name, &rules, fault) &&
           answer_with(inquiry, roster_add_key(roster_of(inquiry), project, name, rules, &secret, fault),
                       &secret);
}

static struct node *read_patch(struct inquiry *inquiry, const struct member *member, struct fault *fault) {
    struct node *patch = member_check_changeable(member, fault) ? read_body(inquiry, fault) : NULL;
    for (unsigned part = 0; patch && part < RULE_PARTS; part++)
        if (node_member(patch, rule_part_names[part]) &&
            !roster_check_part(roster_of(inquiry), member, part, fault))
            return NULL;
    return patch && check_models(inquiry, patch, account_scope(member->account), fault) ? patch : NULL;
}

bool change_member(struct inquiry *inquiry, struct fault *fault) {
    struct member *member = find(inquiry, fault);
    struct node *patch = member ? read_patch(inquiry, member, fault) : NULL;
    struct node *rules = patch ? node_from_json(&inquiry->arena, member->listed_rules, fault) : NULL;
    if (!rules)
        return false;
    node_patch(rules, patch);
    struct str text;
    return check_rules(inquiry, rules, account_scope(member->account), &text, fault) &&
           roster_set_rules(roster_of(inquiry), member, text, fault) && answer_with(inquiry, member, NULL);
}

bool remove_member(struct inquiry *inquiry, struct fault *fault) {
    struct member *member = find(inquiry, fault);
    buf_append(&inquiry->out, STR("{\"removed\":true}"));
    if (!member || !roster_remove(roster_of(inquiry), member, fault))
        return false;
    if (!inquiry->names[1].len)
        forget_answers(inquiry, inquiry->names[0]);
    return true;
}

bool rotate_key(struct inquiry *inquiry, struct fault *fault) {
    static const struct setting settings[] = {
        {"grace", SETTING_DURATION, .preset = "0s", .most = INT64_C(366) * 86400000}, {0}};
    struct settings_reader reader = {.arena = &inquiry->arena, .fault = fault};
    struct member *key = find(inquiry, fault);
    const struct node *body = key && member_check_changeable(key, fault) ? read_body(inquiry, fault) : NULL;
    int64_t grace_ms;
    struct secret_text secret;
    return body && settings_read(&reader, &(struct section){.settings = settings}, body, &grace_ms) &&
           roster_rotate(roster_of(inquiry), key, grace_ms, &secret, fault) &&
           answer_with(inquiry, key, &secret);
}

bool revoke_key(struct inquiry *inquiry, struct fault *fault) {
    struct member *key = find(inquiry, fault);
    return key && roster_revoke(roster_of(inquiry), key, fault) && answer_with(inquiry, key, NULL);
}
