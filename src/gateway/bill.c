#include "gateway/bill.h"

#include "tokens/estimate.h"

enum {
    HIDDEN_PROMPT_TOKENS =
        1024, /* providers add text of their own; about 500 is the most that has been seen */
    UNKNOWN_WINDOW_TOKENS = 2000000,
    UNKNOWN_MOST_OUTPUT_TOKENS = 4096,
    LEAST_LOWERED_CAP = 1024,
    TYPICAL_OUTPUT_TOKENS = 1024,
    /* A model that is silent for longer than reading its prompt explains is taken to be reasoning. */
    QUIET_START_MS = 1000,
    PROMPT_TOKENS_PER_MS = 10,
    REASONING_MS_PER_TOKEN = 10,
};

/* No token is shorter than a byte. */
static int64_t input_bound(const struct request *request, const struct target *target) {
    int64_t window = target->context_window == UNSET ? UNKNOWN_WINDOW_TOKENS : target->context_window;
    int64_t by_size = (int64_t)request->body.len + HIDDEN_PROMPT_TOKENS;
    if (target->context_window == UNSET)
        window = MAX(window, by_size);
    return request->has_outside_input || target->runs_tools ? window : MIN(by_size, window);
}

static void choose_cap(const struct request *request, const struct target *target, struct quote *quote,
                       struct ticket *ticket) {
    int64_t window = target->context_window,
            most = target->max_output_tokens == UNSET ? window : target->max_output_tokens;
    quote->needs_cap = true;
    if (request->cap) {
        quote->natural_cap = request->cap;
        ticket->least_cap = ticket->cap =
            target->max_output_tokens == UNSET ? request->cap : MIN(request->cap, most);
        return;
    }
    /* Some providers refuse a cap that doesn't fit in the window beside the prompt. The window is cap enough.
     */
    quote->needs_cap = window == UNSET || 2 * quote->input_estimate + most < window;
    ticket->cap = most == UNSET ? UNKNOWN_MOST_OUTPUT_TOKENS : quote->needs_cap ? most : MAX(most, window);
    ticket->least_cap = MIN(ticket->cap, LEAST_LOWERED_CAP);
    quote->natural_cap = most == UNSET ? INT64_MAX : ticket->cap;
}

struct quote bill_quote(const struct request *request, const struct target *target, struct claim *claim) {
    struct ticket *ticket = &claim->ticket;
    const struct price *price = &target->price;
    struct exposure exposure = {input_bound(request, target), request->service, request->long_cache,
                                request->audio};
    struct dearest rates = price_dearest(price, &exposure);
    int64_t estimate = tokens_estimate(request->body);
    struct quote quote = {.input_estimate = MIN(estimate, exposure.input_tokens)};
    choose_cap(request, target, &quote, ticket);

    int64_t predicted = request->predicted_bytes * request->choices;
    ticket->input.in[UNIT_TOKENS] = exposure.input_tokens + predicted;
    ticket->input.in[UNIT_USD] = saturate((int128)exposure.input_tokens * rates.input_rate +
                                          (int128)predicted * rates.output_rate + price->per_call);
    ticket->per_output = (struct amount){
        {[UNIT_USD] = request->choices * rates.output_rate, [UNIT_TOKENS] = request->choices}};

    int64_t typical = MIN(ticket->least_cap, TYPICAL_OUTPUT_TOKENS) * request->choices;
    ticket->expected_tokens = quote.input_estimate + ticket->least_cap * request->choices;
    claim->entry.usage =
        (struct usage){.tokens = {[BUCKET_INPUT] = quote.input_estimate, [BUCKET_OUTPUT] = typical}};
    claim->entry.pico_usd = price_cost(price, &claim->entry.usage, SERVICE_DEFAULT);
    return quote;
}

/* Providers don't bill a request that they never had, or that they refused before writing anything. */
static bool may_be_billed(const struct attempt *attempt) {
    bool refused = attempt->status >= 300 || attempt->reply_is_error;
    return attempt->fetch.delivered && (attempt->reading.seen_tokens || !refused);
}

static void estimate_usage(struct entry *entry, const struct quote *quote, const struct attempt *attempt,
                           uint64_t now_ms) {
    struct usage *usage = &entry->usage;
    if (!attempt->reading.has_usage)
        usage->tokens[BUCKET_INPUT] = quote->input_estimate;

    int64_t quiet_ms =
        (int64_t)((attempt->has_content ? attempt->content_ms : now_ms) - attempt->started_ms) -
        QUIET_START_MS - usage_input(usage) / PROMPT_TOKENS_PER_MS;
    int64_t unseen = MAX(quiet_ms, 0) / REASONING_MS_PER_TOKEN, seen = attempt->reading.seen_tokens;
    int64_t output = attempt->has_content ? seen + unseen : MAX(MAX(seen, unseen), 1);
    output = MIN(output, quote->most_output);
    usage->tokens[BUCKET_OUTPUT] += MAX(output - usage_output(usage), 0);
    entry->flags |= ENTRY_ESTIMATED;
}

void bill_settle(struct entry *entry, const struct target *target, const struct quote *quote,
                 const struct attempt *attempt, enum ending ending) {
    const struct reading *reading = &attempt->reading;
    uint64_t now_ms = loop_now_ms(attempt->station->loop);
    entry->ending = ending;
    entry->http_status = attempt->status;
    entry->duration_ms = attempt->started_ms ? (int64_t)(now_ms - attempt->started_ms) : 0;
    entry->usage = reading->usage;
    entry->pico_usd = 0;
    if (!reading->has_usage && !may_be_billed(attempt))
        return;

    enum service service = reading->service == SERVICE_UNSAID ? SERVICE_DEFAULT : reading->service;
    int64_t reported = reading->has_usage ? price_cost(&target->price, &entry->usage, service) : 0;
    bool stopped_early = attempt->is_stream && ending != ENDING_COMPLETE && ending != ENDING_REJECTED &&
                         !reading_finished_choices(reading);
    entry->pico_usd = reported;
    if (!reading->has_usage || reading->usage_is_stale || stopped_early) {
        estimate_usage(entry, quote, attempt, now_ms);
        int64_t estimated = price_cost(&target->price, &entry->usage, service);
        entry->pico_usd = MAX(reported, MIN(estimated, entry->held.in[UNIT_USD]));
    }
    if (entry->pico_usd > entry->held.in[UNIT_USD] ||
        usage_input(&entry->usage) + usage_output(&entry->usage) > entry->held.in[UNIT_TOKENS])
        entry->flags |= ENTRY_PASSED_HOLD;
}
