/* The settings of the rules that the gateway, a project or a key may have. */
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
    if (is_given(node, "rolling") && is_given(node, "timezone"))
        return settings_fail(reader, node, "timezone",
                             "a rolling window ends now in every zone; leave this out, or use per");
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
        limits->has_own_burst[flow] = rate->burst != UNSET;
        if (rate->burst == UNSET)
            rate->burst = rate->per_minute;
    }
    return true;
}

static const struct section budget_section = {budget_settings, sizeof(struct budget),
                                              .finish = finish_budget};
static const struct section limit_section = {limit_settings, .finish = finish_limits};

#define AT(field) offsetof(struct guard, field)
static const struct setting guard_settings[] = {
    {"usd", SETTING_USD, AT(pico_usd), .help = "A call that could cost more is refused."},
    {"input_tokens", SETTING_COUNT, AT(input_tokens), .least = 1,
     .help = "A call with a longer prompt is refused."},
    {"output_tokens", SETTING_COUNT, AT(output_tokens), .least = 1,
     .help = "A larger cap is lowered to this, shared among the choices."},
    {0},
};
#undef AT

static const struct section guard_section = {.settings = guard_settings};

#define AT(field) offsetof(struct rules, field)
static const struct setting common_settings[] = {
    {"budgets", SETTING_LIST, AT(budgets), .most = MOST_BUDGETS, .of = &budget_section,
     .help = "A call must fit all of them."},
    {"limits", SETTING_SECTION, AT(limits), .of = &limit_section},
    {"per_call", SETTING_SECTION, AT(per_call), .of = &guard_section},
    {0},
};

const struct section gateway_rules_section = {common_settings, sizeof(struct rules), .title = "Rules"};

static bool check_model(struct str pattern, bool is_name, const struct node *node, const char *field,
                        struct settings_reader *reader) {
    const struct config *config = reader->context;
    if (!config)
        return true;
    struct nearest nearest = {.word = pattern};
    ARRAY_EACH (model, config->models)
        if (is_name ? str_equal(pattern, model->name) : model_matches(pattern, model->name))
            return true;
    ARRAY_EACH (model, config->models)
        nearest_consider(&nearest, model->name);
    return settings_fail(reader, node, field, "there is no model \"%.*s\"; did you mean \"%.*s\"?",
                         STR_SHOWN(pattern), STR_SHOWN(nearest.best));
}

static bool finish_pattern(void *pattern, const struct node *node, struct settings_reader *reader) {
    return check_model(*(struct str *)pattern, false, node, NULL, reader);
}

static bool finish_downgrade(void *object, const struct node *node, struct settings_reader *reader) {
    const struct downgrade *downgrade = object;
    if (!node)
        return true;
    if (!downgrade->model.len)
        return settings_fail(reader, node, "model", "this is required");
    return check_model(downgrade->model, true, node, "model", reader);
}

static const struct setting pattern_settings[] = {{"model", SETTING_NAME, 0, .required = true}, {0}};
static const struct section pattern_section = {pattern_settings, sizeof(struct str), .has_shorthand = true,
                                               .finish = finish_pattern};

static const struct setting downgrade_settings[] = {
    {"model", SETTING_NAME, offsetof(struct downgrade, model),
     .help = "A cheaper model, to serve calls for dearer ones once a budget runs low."},
    {"at", SETTING_FRACTION, offsetof(struct downgrade, at), .preset = "80%", .least = 1, .most = WHOLE_SHARE,
     .help = "The share of any of the project's budgets from which it does."},
    {0},
};
static const struct section downgrade_section = {downgrade_settings, .finish = finish_downgrade};

#define MODELS_HELP "The only models that it may call. A final `*` stands for any ending."

static const struct setting project_rule_settings[] = {
    {"rules", SETTING_INLINE, 0, .of = &gateway_rules_section, .help = "Rules for all its keys together."},
    {"models", SETTING_LIST, AT(models), .of = &pattern_section, .help = MODELS_HELP},
    {"downgrade", SETTING_SECTION, AT(downgrade), .of = &downgrade_section},
    {0},
};

static const struct setting key_rule_settings[] = {
    {"rules", SETTING_INLINE, 0, .of = &gateway_rules_section, .help = "Rules for this key alone."},
    {"models", SETTING_LIST, AT(models), .of = &pattern_section, .help = MODELS_HELP},
    {"expires_at", SETTING_TIME, AT(expires_ms), .least = 1,
     .help = "When it stops working. A date alone is its first moment in UTC."},
    {0},
};
#undef AT

const struct section project_rules_section = {project_rule_settings, .size = sizeof(struct rules)};
const struct section key_rules_section = {key_rule_settings, .size = sizeof(struct rules)};
