/* model_list: each deployment is a target, and those with one name are a model. */
#include <inttypes.h>

#include "import/litellm_parts.h"

enum {
    MOST_WEIGHT = 1000000
};

/* LiteLLM takes a rate from beside litellm_params too. */
static struct item *find_setting(const struct item *entry, const char *name) {
    struct item *item = item_find(item_find(entry, "litellm_params"), name);
    return item ? item : item_find(entry, name);
}

static struct place target_place(struct item *map) {
    return (struct place){map, conversion_section(&model_section, "targets")};
}

static const char *read_mode(struct conversion *conversion, struct deployment *deployment,
                             struct place target) {
    struct item *mode = item_find(deployment->info, "mode");
    if (mode && !str_is_among(mode->text, "chat embedding responses"))
        return "Weir carries only chat, responses and embeddings";
    item_carry(mode, NULL);
    deployment->embeds = str_equal(item_text(mode), STR("embedding"));
    bool responds = str_take_prefix(&deployment->model, STR("responses/")) ||
                    str_equal(item_text(mode), STR("responses"));
    if (!conversion_put(conversion, target, "model", deployment->model, STR("")))
        return "its model's name is too long, or holds a control character";
    if (deployment->embeds || responds)
        conversion_put(conversion, target, "dialect", responds ? STR("responses") : STR("embeddings"),
                       STR(""));
    return NULL;
}

static void carry_facts(struct conversion *conversion, const struct deployment *deployment,
                        struct place target) {
    const struct item *info = deployment->info;
    conversion_carry(conversion, item_find(info, "max_input_tokens"), FORM_NUMBER, target, "context_window");
    conversion_carry(conversion, item_find(info, "max_output_tokens"), FORM_NUMBER, target,
                     "max_output_tokens");
    conversion_carry(conversion, item_find(info, "supports_vision"), FORM_FLAG, target, "vision");
    conversion_carry(conversion, item_find(info, "supports_reasoning"), FORM_FLAG, target, "reasons");
    struct item *parallel = item_find(deployment->params, "max_parallel_requests");
    if (conversion_carry(conversion, parallel, FORM_NUMBER, target, "spill_at"))
        item_carry(parallel, "it is spill_at, which prefers other targets but holds no call back");
}

static void carry_traffic(struct conversion *conversion, const struct item *params, struct item *map) {
    struct place model = {map, &model_section};
    conversion_carry(conversion, item_find(params, "timeout"), FORM_SECONDS, model, "timeouts.per_try");
    conversion_carry(conversion, item_find(params, "stream_timeout"), FORM_SECONDS, model,
                     "timeouts.first_token");
    conversion_carry(conversion, item_find(params, "num_retries"), FORM_PLUS_ONE, model, "retry.attempts");
    conversion_carry(conversion, item_find(params, "max_retries"), FORM_PLUS_ONE, model, "retry.attempts");
    conversion_carry(conversion, item_find(params, "cooldown_time"), FORM_SECONDS, model, "breaker.open_for");
}

static const char *convert_wildcard(struct conversion *conversion, const struct deployment *deployment) {
    if (!str_equal(deployment->model, STR("*")) || !deployment->provider->key_name)
        return "Weir can match only all of the models that its catalog has for a provider";
    conversion_put(conversion, (struct place){deployment->upstream, &upstream_section}, "all_models",
                   STR("true"), STR(""));
    litellm_add_upstream(conversion, deployment);
    item_carry(deployment->entry, "it is all_models, which offers those in Weir's catalog, with no prefix");
    return NULL;
}

/* Returns NULL, or why it is left out. Nothing is added to the config until it is known to fit. */
static const char *convert_deployment(struct conversion *conversion, struct item *entry) {
    struct outline *outline = &conversion->outline;
    struct deployment deployment = {entry, item_find(entry, "litellm_params"),
                                    .info = item_find(entry, "model_info")};
    struct item *name = item_find(entry, "model_name");
    struct str spelt = conversion_spell(conversion, name);
    if (item_variable(name).len || !conversion_accepts(conversion, SETTING_NAME, spelt))
        return "its model_name is missing, is too long, holds a control character or reads the environment";
    if (str_equal(spelt, STR("<<")))
        return "its model_name would be read as YAML's merge key";
    item_carry(name, NULL);
    item_open(deployment.info);
    const char *problem = litellm_find_upstream(conversion, &deployment);
    if (problem)
        return problem;
    struct place upstream = {deployment.upstream, &upstream_section};
    conversion_carry(conversion, find_setting(entry, "rpm"), FORM_NUMBER, upstream, "requests_per_minute");
    conversion_carry(conversion, find_setting(entry, "tpm"), FORM_NUMBER, upstream, "tokens_per_minute");
    if (str_find(deployment.model, STR("*")))
        return convert_wildcard(conversion, &deployment);
    if (str_find(spelt, STR("*")))
        return "its model_name is a pattern; write a route in Weir's config for that";

    struct place target = target_place(outline_add(outline, NULL, STR(""), NODE_MAP));
    struct item *upstream_name = conversion_add_text(conversion, target.map, "upstream", STR(""));
    if ((problem = read_mode(conversion, &deployment, target)))
        return problem;
    carry_facts(conversion, &deployment, target);
    if ((problem = litellm_price(conversion, &deployment, target)))
        return problem;

    struct item *model = outline_need(
        outline, outline_need(outline, conversion->ours, STR("models"), NODE_MAP), spelt, NODE_MAP);
    struct item *targets = outline_need(outline, model, STR("targets"), NODE_LIST);
    if (targets->last && targets->last->index + 1 == MOST_TARGETS)
        return "its model has as many targets as Weir allows";
    upstream_name->text = litellm_add_upstream(conversion, &deployment);
    struct item *added = outline_add(outline, targets, STR(""), NODE_MAP);
    added->first = target.map->first;
    added->last = target.map->last;
    added->origin = entry;
    carry_traffic(conversion, deployment.params, model);
    return NULL;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* In millionths. A target with no weight has 1, and one with no rate makes the rates useless as shares. */
static bool read_shares(const struct item *targets, const char *name, int64_t *shares) {
    bool is_weight = strcmp(name, "weight") == 0, has_any = false, has_positive = false;
    ITEM_EACH (target, targets) {
        bool is_read = item_to_number(find_setting(target->origin, name), 6, &shares[target->index]);
        if (!is_read && !is_weight)
            return false;
        shares[target->index] = is_read ? shares[target->index] : 1000000;
        has_any |= is_read;
        has_positive |= shares[target->index] > 0;
    }
    return has_any && has_positive;
}

/* LiteLLM's shuffle goes by weight, or else by rpm, or else by tpm. Weir's weights are whole numbers. */
static void weigh(struct conversion *conversion, const struct item *targets) {
    int64_t shares[MOST_TARGETS] = {0}, divisor = 0, largest = 0, weight;
    bool has_weights = read_shares(targets, "weight", shares);
    if (!has_weights && !read_shares(targets, "rpm", shares) && !read_shares(targets, "tpm", shares))
        return;
    ITEM_EACH (target, targets) {
        divisor = common_divisor(divisor, shares[target->index]);
        largest = MAX(largest, shares[target->index]);
    }
    divisor = MAX(divisor, (largest - 1) / MOST_WEIGHT + 1);
    ITEM_EACH (target, targets) {
        struct item *given = find_setting(target->origin, "weight");
        if (has_weights && item_to_number(given, 6, &weight))
            item_carry(given, NULL);
        int64_t share = shares[target->index];
        weight = share ? MAX(share / MAX(divisor, 1), 1) : 0;
        if (targets->first != targets->last)
            conversion_put(conversion, target_place(target), "weight",
                           outline_print(&conversion->outline, "%" PRId64, weight), STR(""));
    }
}

void litellm_convert_models(struct conversion *conversion) {
    ITEM_EACH (entry, item_find(conversion->theirs, "model_list")) {
        const char *problem = convert_deployment(conversion, entry);
        if (problem)
            item_leave_out(entry, problem);
    }
    ITEM_EACH (model, item_find(conversion->ours, "models"))
        weigh(conversion, item_find(model, "targets"));
}
