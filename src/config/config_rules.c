/* The settings of projects and keys, and the rules that they and the gateway may have. */
#include <stdio.h>

#include "config/config.h"

#define HOUR_MS INT64_C(3600000)
#define MOST_PER_MINUTE INT64_C(1000000000000)

#define AT(field) offsetof(struct budget, field)
static const struct setting budget_settings[] = {
    {"usd", SETTING_BIG_USD, AT(limit), .help = "The most that may be spent. Give this or `tokens`."},
    {"tokens", SETTING_BIG_COUNT, AT(limit),
     .help = "The most tokens that may be used, input and output together."},
    {"per", SETTING_CHOICE, AT(period), .choices = period_names,
     .help = "A calendar period; weeks start on Monday. Give this or `rolling`."},
    {"rolling", SETTING_DURATION, AT(rolling_ms), .least = 1000, .most = HOUR_MS * 24 * 366,
     .help = "A window that ends now, such as `24h`."},
    {"timezone", SETTING_NAME, AT(timezone), .preset = "UTC",
     .help = "Whose calendar `per` follows, such as `Asia/Shanghai`."},
    {0},
};
#undef AT

static bool is_given(const struct node *node, const char *name) {
    const struct node *member = node_member(node, name);
    return member && member->kind != NODE_EMPTY;
}

static bool finish_budget(void *object, const struct node *node, struct settings_reader *reader) {
    struct budget *budget = object;
    if (is_given(node, "usd") == is_given(node, "tokens"))
        return settings_fail(reader, node, NULL, "give either usd or tokens; for both, write two budgets");
    if (is_given(node, "per") == is_given(node, "rolling"))
        return settings_fail(reader, node, NULL,
                             "give either per (hour, day, week, month or total) or rolling");
    if (!calendar_has_zone(budget->timezone.at))
        return settings_fail(
            reader, node, "timezone",
            "the system has no zone \"%.*s\"; names are case-sensitive, like Asia/Shanghai, and "
            "come from the package tzdata",
            STR_SHOWN(budget->timezone));
    budget->unit = is_given(node, "usd") ? UNIT_USD : UNIT_TOKENS;
    if (budget->rolling_ms != UNSET)
        budget->period = PERIOD_DAY;
    return true;
}

#define AT(field) offsetof(struct limits, field)
static const struct setting limit_settings[] = {
    {"requests_per_minute", SETTING_COUNT, AT(rates[FLOW_REQUESTS].per_minute), .least = 1,
     .most = MOST_PER_MINUTE, .help = "The rate at which the bucket of calls refills."},
    {"requests_burst", SETTING_COUNT, AT(rates[FLOW_REQUESTS].burst), .least = 1, .most = MOST_PER_MINUTE,
     .help = "Its size. A minute's worth if left out."},
    {"tokens_per_minute", SETTING_COUNT, AT(rates[FLOW_TOKENS].per_minute), .least = 1,
     .most = MOST_PER_MINUTE, .help = "The rate at which the bucket of tokens refills."},
    {"tokens_burst", SETTING_COUNT, AT(rates[FLOW_TOKENS].burst), .least = 1, .most = MOST_PER_MINUTE,
     .help = "Its size. A minute's worth if left out."},
    {"parallel", SETTING_COUNT, AT(parallel), .least = 1, .help = "Calls in flight at once."},
    {"max_wait", SETTING_DURATION, AT(max_wait_ms), .preset = "0s", .most = HOUR_MS,
     .help = "How long a call may wait for these limits before it gets 429."},
    {0},
};
#undef AT

static bool finish_limits(void *object, const struct node *node, struct settings_reader *reader) {
    struct limits *limits = object;
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
        struct rate *rate = &limits->rates[flow];
        const char *name = flow == FLOW_TOKENS ? "tokens" : "requests";
        if (rate->per_minute == UNSET && rate->burst != UNSET)
            return settings_fail(reader, node, NULL, "%s_burst needs %s_per_minute", name, name);
        if (rate->burst == UNSET)
            rate->burst = rate->per_minute;
    }
    return true;
}

static const struct section budget_section = {budget_settings, sizeof(struct budget),
                                              .finish = finish_budget};
static const struct section limit_section = {limit_settings, .finish = finish_limits};

#define AT(field) offsetof(struct rules, field)
static const struct setting rule_settings[] = {
    {"budgets", SETTING_LIST, AT(budgets), .most = MOST_BUDGETS, .of = &budget_section,
     .help = "A call must fit all of them."},
    {"limits", SETTING_SECTION, AT(limits), .of = &limit_section},
    {0},
};
#undef AT

const struct section rules_section = {rule_settings, sizeof(struct rules), .title = "Rules"};

struct key_name key_name_of(const struct digest *digest) {
    struct key_name name;
    snprintf(name.text, sizeof name.text, "key-%.10s", digest_format(digest).text);
    return name;
}

bool key_finish_secret(struct key *key, const struct node *node, const char *field,
                       struct settings_reader *reader) {
    struct config *config = reader->context;
    struct str hex = key->secret;
    if (!str_take_prefix(&hex, STR("sha256:")))
        key->digest = digest_of(key->secret);
    else if (!digest_parse(hex.at, &key->digest))
        return settings_fail(reader, node, field, "\"sha256:\" must be followed by 64 hexadecimal digits");
    explicit_bzero((char *)key->secret.at, key->secret.len);
    key->secret = (struct str){0};

    if (map_get(&config->keys_by_digest, BYTES_OF(key->digest)))
        return settings_fail(reader, node, field, "the same key is given twice");
    if (!key->name.len)
        key->name = arena_copy(reader->arena, str_from(key_name_of(&key->digest).text));
    return (key->name.at && map_put(&config->keys_by_digest, BYTES_OF(key->digest), key)) ||
           FAIL_NO_MEMORY(reader->fault);
}

#define AT(field) offsetof(struct key, field)
static const struct setting key_settings[] = {
    {"key", SETTING_SECRET, AT(secret), .required = true,
     .help = "What the client sends, or `sha256:` and its digest in hexadecimal."},
    {"name", SETTING_NAME, AT(name),
     .help = "What reports call it, and what its spending is kept under. Made from the digest if left out."},
    {"rules", SETTING_INLINE, AT(rules), .of = &rules_section, .help = "Rules for this key alone."},
    {0},
};
#undef AT

static bool finish_key(void *key, const struct node *node, struct settings_reader *reader) {
    return key_finish_secret(key, node, "key", reader);
}

static const struct section key_section = {key_settings, sizeof(struct key), .has_shorthand = true,
                                           .finish = finish_key};

#define AT(field) offsetof(struct project, field)
static const struct setting project_settings[] = {
    {"keys", SETTING_LIST, AT(keys), .of = &key_section,
     .help = "Each is a key's text, or a mapping of the settings below."},
    {"rules", SETTING_INLINE, AT(rules), .of = &rules_section, .help = "Rules for all its keys together."},
    {0},
};
#undef AT

static bool finish_project(void *object, const struct node *node, struct settings_reader *reader) {
    struct project *project = object;
    struct map names = {0};
    bool ok = true;
    ARRAY_EACH (key, project->keys) {
        if (ok && map_get(&names, key->name))
            ok = settings_fail(reader, node, "keys", "two are named \"%.*s\"", STR_SHOWN(key->name));
        ok = ok && (map_put(&names, key->name, key) || FAIL_NO_MEMORY(reader->fault));
    }
    map_release(&names);
    return ok;
}

const struct section project_section = {project_settings, sizeof(struct project), .title = "Project",
                                        .finish = finish_project};
