/* The master key, the proxy's budget and limit, and the cache. */
#include "import/litellm_parts.h"

/* Clients call models with LiteLLM's master key, which Weir's admin key cannot do. */
static void carry_key(struct conversion *conversion, struct item *key) {
    struct outline *outline = &conversion->outline;
    struct item *projects = outline_add(outline, conversion->ours, STR("projects"), NODE_MAP);
    struct item *project = outline_add(outline, projects, STR("default"), NODE_MAP);
    struct str spelt = conversion_spell(conversion, key);
    bool is_variable = item_variable(key).len;
    if (!is_variable && !conversion_accepts(conversion, SETTING_SECRET, spelt)) {
        item_leave_out(key, "it is neither a key nor os.environ/NAME");
        return;
    }
    struct item *keys = outline_add(outline, project, STR("keys"), NODE_LIST);
    conversion_add_text(conversion, keys, NULL, spelt)->sample = is_variable ? STR("key") : STR("");
    item_carry(key, "it is a key of the project \"default\"; set admin_key for the admin API");
}

static bool put_period(struct conversion *conversion, struct item *duration, struct item *budget) {
    static const struct {
        const char *theirs, *ours;
    } periods[] = {{"1h", "hour"}, {"1d 24h", "day"}, {"7d 1w", "week"}, {"30d 1mo", "month"}};
    const char *period = duration ? NULL : "total";
    for (size_t i = 0; i < COUNT_OF(periods) && duration; i++)
        period = str_is_among(duration->text, periods[i].theirs) ? periods[i].ours : period;
    if (period) {
        conversion_add_text(conversion, budget, "per", str_from(period));
        item_carry(duration, NULL);
        return true;
    }
    struct place place = {budget, conversion_section(&config_section, "budgets")};
    if (item_variable(duration).len ||
        !conversion_put(conversion, place, "rolling", conversion_spell(conversion, duration), STR("")))
        return false;
    item_carry(duration, "it is a rolling window, which never resets at once");
    return true;
}

static void carry_budget(struct conversion *conversion, const struct item *settings) {
    struct outline *outline = &conversion->outline;
    struct item *most = item_find(settings, "max_budget"), *duration = item_find(settings, "budget_duration");
    int64_t micro_usd;
    if (!most || (item_to_number(most, 6, &micro_usd) && micro_usd == 0)) {
        item_leave_out(most, "to LiteLLM, 0 is no budget");
        return;
    }
    struct place budget = {outline_add(outline, NULL, STR(""), NODE_MAP),
                           conversion_section(&config_section, "budgets")};
    if (!conversion_carry(conversion, most, FORM_NUMBER, budget, "usd"))
        return;
    if (!put_period(conversion, duration, budget.map)) {
        conversion_add_text(conversion, budget.map, "per", STR("total"));
        item_leave_out(duration, "Weir cannot take this period, so the budget never refills");
    }
    struct item *budgets = outline_need(outline, conversion->ours, STR("budgets"), NODE_LIST);
    outline_add(outline, budgets, STR(""), NODE_MAP)->first = budget.map->first;
}

static void carry_cache(struct conversion *conversion, const struct item *settings) {
    struct item *cache = item_find(settings, "cache"), *params = item_find(settings, "cache_params");
    struct item *mode = item_find(params, "mode"), *calls = item_find(params, "supported_call_types");
    bool is_on = false;
    if (!item_to_flag(cache, &is_on))
        return;
    item_carry(cache, NULL);
    if (!is_on)
        return;
    item_open(params);
    conversion_carry(conversion, item_find(params, "ttl"), FORM_SECONDS,
                     (struct place){conversion->ours, &config_section}, "cache.ttl");
    /* An empty list of calls is how LiteLLM is told to use its Redis for limits alone. */
    if (str_equal(item_text(mode), STR("default_off")) || (calls && !calls->first)) {
        item_leave_out(cache, "it caches no call unasked, so no model has cache.exact");
        item_carry(mode, NULL);
        return;
    }
    ITEM_EACH (model, item_find(conversion->ours, "models"))
        conversion_put(conversion, (struct place){model, &model_section}, "cache.exact", STR("true"),
                       STR(""));
}

void litellm_convert_rules(struct conversion *conversion) {
    struct item *general = item_find(conversion->theirs, "general_settings"),
                *library = item_find(conversion->theirs, "litellm_settings");
    carry_cache(conversion, library);
    carry_budget(conversion, library);
    carry_budget(conversion, general);
    conversion_carry(conversion, item_find(general, "global_max_parallel_requests"), FORM_NUMBER,
                     (struct place){conversion->ours, &config_section}, "limits.parallel");
    carry_key(conversion, item_find(general, "master_key"));
}
