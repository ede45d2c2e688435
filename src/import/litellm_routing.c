/* Retries, timeouts, balancing, fallbacks and aliases. LiteLLM takes most of them in two sections. */
#include "import/litellm_parts.h"

static void carry_traffic(struct conversion *conversion, const struct item *settings) {
    struct place top = {conversion->ours, &config_section};
    bool never_cools = false;
    struct item *cooldowns = item_find(settings, "disable_cooldowns");
    if (item_to_flag(cooldowns, &never_cools) &&
        (!never_cools || conversion_put(conversion, top, "breaker.failures", STR("0"), STR(""))))
        item_carry(cooldowns, NULL);
    struct item *fails = item_find(settings, "allowed_fails");
    if (conversion_carry(conversion, fails, FORM_PLUS_ONE, top, "breaker.failures"))
        item_carry(fails, "Weir's breaker counts failures in a row, and not in a minute");
    conversion_carry(conversion, item_find(settings, "cooldown_time"), FORM_SECONDS, top, "breaker.open_for");
    conversion_carry(conversion, item_find(settings, "num_retries"), FORM_PLUS_ONE, top, "retry.attempts");
    conversion_carry(conversion, item_find(settings, "timeout"), FORM_SECONDS, top, "timeouts.per_try");
    conversion_carry(conversion, item_find(settings, "request_timeout"), FORM_SECONDS, top,
                     "timeouts.per_try");
    conversion_carry(conversion, item_find(settings, "stream_timeout"), FORM_SECONDS, top,
                     "timeouts.first_token");
}

static void carry_strategy(struct conversion *conversion, struct item *strategy) {
    static const struct {
        const char *theirs, *ours, *remark;
    } balances[] = {
        {"simple-shuffle", NULL, NULL},
        {"least-busy", "least_requests", NULL},
        {"latency-based-routing", "latency", NULL},
        {"cost-based-routing", "cost", NULL},
        {"usage-based-routing usage-based-routing-v2", "least_requests",
         "it is least_requests, which counts calls in flight, and not tokens a minute"},
    };
    for (size_t i = 0; i < COUNT_OF(balances) && item_text(strategy).len; i++) {
        if (!str_is_among(strategy->text, balances[i].theirs))
            continue;
        item_carry(strategy, balances[i].remark);
        ITEM_EACH (model, item_find(conversion->ours, "models"))
            if (balances[i].ours)
                conversion_add_text(conversion, model, "balance", str_from(balances[i].ours));
    }
}

/* Weir's model of that name. */
static struct item *find_model(struct conversion *conversion, struct str name) {
    return item_find(item_find(conversion->ours, "models"),
                     conversion_spell(conversion, &(struct item){.text = name}).at);
}

/* Weir goes on to a fallback's own fallbacks, and bounds the whole chain. */
static bool has_short_chain(struct item *model) {
    struct item *chain[MOST_FALLBACKS + 1] = {model};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        ITEM_EACH (fallback, item_find(chain[i], "fallbacks")) {
            size_t at = 0;
            while (at < count && chain[at] != fallback->origin)
                at++;
            if (at == COUNT_OF(chain))
                return false;
            chain[at] = fallback->origin;
            count += at == count;
        }
    }
    return true;
}

/* Returns NULL, or why it cannot. */
static const char *add_fallback(struct conversion *conversion, struct item *model, struct item *next) {
    if (!next)
        return "it names no model that was carried over";
    struct item *list = outline_need(&conversion->outline, model, STR("fallbacks"), NODE_LIST),
                *previous = list->last;
    ITEM_EACH (fallback, list)
        if (fallback->origin == next)
            return NULL;
    conversion_add_text(conversion, list, NULL, next->key)->origin = next;
    bool fits = true;
    ITEM_EACH (each, model->parent)
        fits = fits && has_short_chain(each);
    if (fits)
        return NULL;
    *(previous ? &previous->next : &list->first) = NULL;
    list->last = previous;
    return "it would make a longer chain of fallbacks than Weir allows";
}

static void carry_fallbacks(struct conversion *conversion, struct item *model, const struct item *names) {
    ITEM_EACH (name, names) {
        struct item *next = find_model(conversion, name->text);
        const char *problem = next == model ? NULL : add_fallback(conversion, model, next);
        if (problem)
            item_leave_out(name, problem);
        else if (name->fate == FATE_UNREAD)
            item_carry(name, NULL);
    }
}

static void carry_named_fallbacks(struct conversion *conversion, const struct item *settings) {
    ITEM_EACH (rule, item_find(settings, "fallbacks")) {
        ITEM_EACH (names, rule) {
            struct item *model = find_model(conversion, names->key);
            if (model && names->kind == NODE_LIST) {
                outline_need(&conversion->outline, model, STR("fallbacks"), NODE_LIST);
                item_carry(names, NULL);
                carry_fallbacks(conversion, model, names);
            } else if (!model && !str_equal(names->key, STR("*"))) {
                item_leave_out(names, "it names no model that was carried over");
            }
        }
    }
}

/* They serve the models that have none of their own. */
static void carry_default_fallbacks(struct conversion *conversion, const struct item *settings) {
    const struct item *names = item_find(settings, "default_fallbacks");
    ITEM_EACH (rule, item_find(settings, "fallbacks"))
        names = item_find(rule, "*") ? item_find(rule, "*") : names;
    ITEM_EACH (model, item_find(conversion->ours, "models"))
        if (!item_find(model, "fallbacks"))
            carry_fallbacks(conversion, model, names);
}

static void carry_alias(struct conversion *conversion, struct item *alias) {
    struct outline *outline = &conversion->outline;
    struct item *name = alias->kind == NODE_MAP ? item_find(alias, "model") : alias;
    struct item *model = find_model(conversion, item_text(name));
    struct item given = {.text = alias->key};
    struct str spelt = conversion_spell(conversion, &given);
    if (!model || item_variable(&given).len || !conversion_accepts(conversion, SETTING_NAME, spelt)) {
        item_leave_out(alias,
                       model ? "Weir cannot take its name" : "it names no model that was carried over");
        return;
    }
    struct item *routes = outline_need(outline, conversion->ours, STR("routes"), NODE_LIST);
    struct item *route = outline_add(outline, routes, STR(""), NODE_MAP);
    conversion_add_text(conversion, outline_add(outline, route, STR("match"), NODE_MAP), "model", spelt);
    conversion_add_text(conversion, route, "model", model->key);
    item_carry(name, NULL);
}

void litellm_convert_routing(struct conversion *conversion) {
    struct item *router = item_find(conversion->theirs, "router_settings"),
                *library = item_find(conversion->theirs, "litellm_settings");
    carry_strategy(conversion, item_find(router, "routing_strategy"));
    carry_named_fallbacks(conversion, router);
    carry_named_fallbacks(conversion, library);
    carry_default_fallbacks(conversion, router);
    carry_default_fallbacks(conversion, library);
    ITEM_EACH (alias, item_find(router, "model_group_alias"))
        carry_alias(conversion, alias);
    carry_traffic(conversion, router);
    carry_traffic(conversion, library);
}
