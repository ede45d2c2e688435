/* The model and the limits of a review. A caller's can only tighten the server's. */
#include "review/review.h"

enum {
    LIKELY_OUTPUT_TOKENS = 1024
};

/* For a config that names none: what each provider's key brings, best first. */
static const char *const usual_models[] = {
    "claude-sonnet-4-6",    "gpt-5.4",  "gemini-2.5-pro",      "deepseek-chat",
    "mistral-large-latest", "grok-4.3", "openai/gpt-oss-120b", "openai/gpt-6.2-sol"};

static bool is_simulated(const struct model *model) {
    ARRAY_EACH (target, model->targets)
        if (!target->upstream->provider->is_simulated)
            return false;
    return true;
}

static bool may_use(const struct review *review, const struct model *model) {
    return model && account_allows_model(review->key, model->name) &&
           model->targets.at[0].dialects & ~(1U << DIALECT_EMBEDDINGS);
}

/* The only real model, or else a usual one. The simulator serves only where there is no other. */
static bool choose_model(const struct review *review, struct str *name, struct fault *fault) {
    const struct model *real = NULL, *pretend = NULL;
    size_t real_count = 0;
    ARRAY_EACH (model, review->config->models) {
        if (may_use(review, model)) {
            *(is_simulated(model) ? &pretend : &real) = model;
            real_count += !is_simulated(model);
        }
    }
    const struct model *chosen = real_count == 1 ? real : real_count ? NULL : pretend;
    for (size_t i = 0; !chosen && i < COUNT_OF(usual_models); i++) {
        const struct model *usual = map_get(&review->config->models_by_name, str_from(usual_models[i]));
        chosen = may_use(review, usual) ? usual : NULL;
    }
    *name = chosen ? chosen->name : STR("");
    return chosen || FAIL_FIELD(fault, "model",
                                "Name the \"model\" to review with, or set review.model in Weir's config.");
}

static bool find_model(const struct review *review, struct terms *terms, struct fault *fault) {
    terms->model_name = review->request.model.len ? review->request.model : review->config->review.model;
    if (!terms->model_name.len && !choose_model(review, &terms->model_name, fault))
        return false;
    const struct routing_rule *rule =
        routing_find_rule(review->config, review->key, terms->model_name, &review->heading);
    terms->model = routing_find_model(review->config, review->key,
                                      rule && rule->model ? rule->model->name : terms->model_name, fault);
    return terms->model;
}

static int64_t tighter(int64_t a, int64_t b) {
    return a == UNSET ? b : b == UNSET ? a : MIN(a, b);
}

bool terms_settle(struct review *review, struct fault *fault) {
    const struct config_review *settings = &review->config->review;
    const struct review_request *request = &review->request;
    struct terms *terms = &review->terms;
    if (request->project.len && !str_equal(request->project, review->key->parent->name)) {
        fault_set(fault, FAULT_FORBIDDEN, "project_id", "This key is not of the project \"%.*s\".",
                  STR_SHOWN(request->project));
        return false;
    }
    if (!find_model(review, terms, fault))
        return false;
    struct guard guard = account_guard(review->key);
    int64_t window = UNSET;
    terms->cap =
        tighter(tighter(settings->max_output_tokens, request->max_output_tokens), guard.output_tokens);
    terms->margin = WHOLE_SHARE;
    ARRAY_EACH (target, terms->model->targets) {
        window = tighter(window, target->facts.context_window);
        terms->cap = tighter(terms->cap, target->facts.max_output_tokens);
        if (target->facts.tokenizer != ENCODING_O200K)
            terms->margin = review->config->admission.estimate_margin;
    }
    terms->cap = tighter(terms->cap, window == UNSET ? UNSET : MAX(window / 4, 1));
    terms->least_cap = MIN(terms->cap, LIKELY_OUTPUT_TOKENS);
    int64_t room = tighter(guard.input_tokens, window == UNSET ? UNSET : window - terms->cap);
    ACCOUNT_EACH (account, review->key) {
        const struct rate *rate = &account->rules->limits.rates[FLOW_TOKENS];
        room = tighter(room, rate->per_minute == UNSET ? UNSET : MAX(rate->burst - terms->least_cap, 0));
    }
    terms->input_room = room == UNSET ? NEVER : room - room / 10; /* as others count a little differently */
    terms->token_limit = tighter(settings->token_limit, request->token_limit);
    terms->day_limit = (struct budget){
        UNIT_TOKENS, tighter(settings->daily_token_limit, request->daily_limit), UNSET, .period = PERIOD_DAY};
    terms->language = request->language.len ? request->language : settings->language;
    terms->is_simulated = is_simulated(terms->model);
    return true;
}

struct review_estimate review_estimate(const struct review *review) {
    const struct terms *terms = &review->terms;
    struct review_estimate estimate = {0};
    int128 likely = 0, most = 0;
    ARRAY_EACH (part, review->parts) {
        struct usage usage = {.tokens[BUCKET_INPUT] = part->input_tokens};
        int64_t costs[2] = {0};
        ARRAY_EACH (target, terms->model->targets) {
            for (size_t i = 0; i < COUNT_OF(costs); i++) {
                usage.tokens[BUCKET_OUTPUT] = i ? terms->cap : terms->least_cap;
                int64_t cost = price_cost(&target->facts.price, &usage, SERVICE_DEFAULT);
                costs[i] = MAX(costs[i], cost);
            }
        }
        estimate.input_tokens += part->input_tokens;
        estimate.output_tokens += terms->least_cap;
        likely += costs[0];
        most += costs[1];
    }
    estimate.pico_usd = saturate(likely);
    estimate.most_pico_usd = saturate(most);
    return estimate;
}
