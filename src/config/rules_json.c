#include "config/rules_json.h"

#include "base/json_write.h"

void budget_write(struct buf *out, const struct budget *budget) {
    if (budget->unit == UNIT_USD)
        json_put_usd(out, "usd", budget->limit);
    else
        json_put_count(out, "tokens", saturate(budget->limit));
    if (budget->rolling_ms == UNSET) {
        json_put_text(out, "per", str_from(period_names[budget->period]));
        json_put_text(out, "timezone", budget->timezone);
    } else {
        json_put_text(out, "rolling", str_from(duration_format(budget->rolling_ms).text));
    }
}

static void put_if_set(struct buf *out, const char *name, int64_t count) {
    if (count != UNSET)
        json_put_count(out, name, count);
}

static void write_limits(struct buf *out, const struct limits *limits) {
    static const char *const names[FLOW_COUNT][2] = {{"requests_per_minute", "requests_burst"},
                                                     {"tokens_per_minute", "tokens_burst"}};
    size_t start = out->len;
    json_open(out, "limits", '{');
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
        const struct rate *rate = &limits->rates[flow];
        put_if_set(out, names[flow][0], rate->per_minute);
        put_if_set(out, names[flow][1], limits->has_own_burst[flow] ? rate->burst : UNSET);
    }
    put_if_set(out, "parallel", limits->parallel);
    if (limits->max_wait_ms)
        json_put_text(out, "max_wait", str_from(duration_format(limits->max_wait_ms).text));
    json_close_unless_empty(out, start, STR("}"));
}

static void write_guard(struct buf *out, const struct guard *guard) {
    size_t start = out->len;
    json_open(out, "per_call", '{');
    if (guard->pico_usd != UNSET)
        json_put_usd(out, "usd", guard->pico_usd);
    put_if_set(out, "input_tokens", guard->input_tokens);
    put_if_set(out, "output_tokens", guard->output_tokens);
    json_close_unless_empty(out, start, STR("}"));
}

void rules_write(struct buf *out, const struct rules *rules) {
    if (rules->budgets.count) {
        json_open(out, "budgets", '[');
        ARRAY_EACH (budget, rules->budgets) {
            json_open(out, NULL, '{');
            budget_write(out, budget);
            json_close(out, '}');
        }
        json_close(out, ']');
    }
    write_limits(out, &rules->limits);
    write_guard(out, &rules->per_call);
    if (rules->models.at) {
        json_open(out, "models", '[');
        ARRAY_EACH (pattern, rules->models)
            json_put_text(out, NULL, *pattern);
        json_close(out, ']');
    }
    if (rules->downgrade.model.len) {
        json_open(out, "downgrade", '{');
        json_put_text(out, "model", rules->downgrade.model);
        json_put_usd(out, "at", (int128)rules->downgrade.at * 1000000); /* any exact decimal will do */
        json_close(out, '}');
    }
    if (rules->expires_ms > 0)
        json_put_time(out, "expires_at", rules->expires_ms);
}

const struct rules *rules_read(const struct node *node, enum scope scope, const struct config *config,
                               struct arena *arena, struct fault *fault) {
    static const struct section *const sections[] = {&gateway_rules_section, &project_rules_section,
                                                     &key_rules_section};
    struct settings_reader reader = {.arena = arena, .context = (void *)config, .fault = fault};
    struct rules *rules = arena_alloc(arena, sizeof *rules);
    return (rules ? settings_read(&reader, sections[scope], node, rules) : FAIL_NO_MEMORY(fault)) ? rules
                                                                                                  : NULL;
}

struct str rules_text(struct arena *arena, const struct rules *rules) {
    struct buf text = {0};
    json_open(&text, NULL, '{');
    rules_write(&text, rules);
    json_close(&text, '}');
    return arena_keep(arena, &text);
}

bool rules_check_models(const struct node *patch, enum scope scope, const struct config *config,
                        struct arena *arena, struct fault *fault) {
    const struct node *model = node_member(node_member(patch, "downgrade"), "model");
    const struct node *naming[] = {node_member(patch, "models"), model && model->kind != NODE_EMPTY
                                                                     ? node_member(patch, "downgrade")
                                                                     : NULL};
    for (size_t i = 0; i < COUNT_OF(naming); i++) {
        if (!naming[i])
            continue;
        struct node alone = *naming[i];
        alone.next = NULL;
        if (!rules_read(&(struct node){.kind = NODE_MAP, .first = &alone}, scope, config, arena, fault))
            return false;
    }
    return true;
}

const char *const rule_part_names[RULE_PARTS] = {"budgets", "limits", "per_call"};

bool rules_have_part(const struct rules *rules, enum rule_part part) {
    const struct limits *limits = &rules->limits;
    const struct guard *guard = &rules->per_call;
    if (part == RULE_BUDGETS)
        return rules->budgets.count;
    if (part == RULE_LIMITS)
        return limits->rates[FLOW_REQUESTS].per_minute != UNSET ||
               limits->rates[FLOW_TOKENS].per_minute != UNSET || limits->parallel != UNSET ||
               limits->max_wait_ms;
    return guard->pico_usd != UNSET || guard->input_tokens != UNSET || guard->output_tokens != UNSET;
}

void rules_copy_part(struct rules *to, const struct rules *from, enum rule_part part) {
    if (part == RULE_BUDGETS)
        to->budgets = from->budgets;
    else if (part == RULE_LIMITS)
        to->limits = from->limits;
    else
        to->per_call = from->per_call;
}
