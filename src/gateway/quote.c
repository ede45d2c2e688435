#include "gateway/quote.h"

#include <inttypes.h>

enum {
    HIDDEN_PROMPT_TOKENS =
        1024, /* providers add text of their own; about 500 is the most that has been seen */
    UNKNOWN_WINDOW_TOKENS = 2000000,
    UNKNOWN_MOST_OUTPUT_TOKENS = 4096,
    LEAST_LOWERED_CAP = 1024,
    TYPICAL_OUTPUT_TOKENS = 1024,
    TOOL_LOOP_TOKENS = 8000, /* a guess at what a provider's own tools bring in */
    HELD_SEARCHES = 10,
    LONG_WINDOW_TOKENS = 1000000,
    RECOUNT_SLACK_PERCENT = 2, /* Anthropic calls its count an estimate */
    OLDER_FUNCTION_TOKENS =
        3, /* that gpt-4 and gpt-3.5 spend on each function, beyond what later models do */
};

bool prompt_sample(struct prompt *prompt, const struct request *request, uint64_t *random) {
    struct buf text = {0};
    struct str rest = request->body;
    for (const struct attachment *attachment = request->attachments; attachment;
         attachment = attachment->next) {
        buf_append(&text, str_between(rest.at, attachment->span.at));
        rest = str_between(str_end(attachment->span), str_end(rest));
    }
    if (request->attachments)
        buf_append(&text, rest);
    sample_take(&prompt->sample, request->attachments ? buf_str(&text) : rest, random);
    bool ok = !text.failure;
    buf_release(&text);
    return ok;
}

enum encoding quote_encoding(const struct target *target) {
    return target->facts.tokenizer == UNSET ? ENCODING_O200K : (enum encoding)target->facts.tokenizer;
}

bool quote_runs_tools(const struct quotation *asked) {
    return asked->request->runs_tools || asked->target->facts.runs_tools;
}

int64_t quote_with_margin(const struct quotation *asked, int64_t tokens) {
    return asked->target->facts.tokenizer == UNSET ? howmany(tokens * asked->margin, WHOLE_SHARE) : tokens;
}

int64_t quote_with_surcharge(bool is_regional, int64_t amount) {
    return is_regional ? saturate(((int128)amount * 11 + 9) / 10) : amount;
}

static bool is_unbounded(const struct quotation *asked) {
    return asked->request->has_outside_input || asked->target->facts.runs_tools;
}

static void size_up_input(const struct quotation *asked, struct quote *quote) {
    const struct target *target = asked->target;
    const struct prompt *prompt = asked->prompt;
    bool is_our_tokenizer = target->facts.tokenizer != UNSET;
    quote->is_counted = prompt->is_counted && prompt->encoding == quote_encoding(target);

    int64_t bound = (int64_t)prompt->sample.text_bytes; /* no token is shorter than a byte */
    if (quote->is_counted && is_our_tokenizer)
        bound = MIN(bound, prompt->count.most);
    quote->attached_tokens = quote_runs_tools(asked) ? TOOL_LOOP_TOKENS : 0;
    for (const struct attachment *each = asked->request->attachments; each; each = each->next) {
        quote->attached_tokens +=
            each->is_picture ? picture_estimate(target->vision, each->picture) : each->guessed_tokens;
        bound += each->picture.width ? picture_bound(target->vision, each->picture) : 0;
    }
    bound += HIDDEN_PROMPT_TOKENS + asked->request->hidden_tokens;
    int64_t window = target->facts.context_window == UNSET ? MAX(UNKNOWN_WINDOW_TOKENS, bound)
                                                           : target->facts.context_window;
    window = MAX(window, asked->request->has_long_window ? LONG_WINDOW_TOKENS : 0) * asked->request->prompts;
    quote->input_bound = is_unbounded(asked) ? window : MIN(bound, window);

    int64_t text = quote->is_counted ? prompt->count.likely : sample_guess(&prompt->sample);
    if (quote->is_counted && prompt->encoding == ENCODING_CL100K)
        text += prompt->count.functions * OLDER_FUNCTION_TOKENS;
    quote->input_estimate = quote_with_margin(asked, text) + quote->attached_tokens;

    int64_t said = prompt->is_recounted ? prompt->providers_count : 0;
    if (said) {
        quote->input_estimate = said;
        quote->input_bound =
            MIN(quote->input_bound, said + said * RECOUNT_SLACK_PERCENT / 100 + HIDDEN_PROMPT_TOKENS);
        quote->is_counted = true;
    }
}

int64_t quote_estimate_input(const struct quotation *asked) {
    struct quote quote;
    size_up_input(asked, &quote);
    return quote.input_estimate - (quote_runs_tools(asked) ? TOOL_LOOP_TOKENS : 0);
}

static void choose_cap(const struct quotation *asked, struct quote *quote, struct ticket *ticket) {
    int64_t window = asked->target->facts.context_window, most = asked->target->facts.max_output_tokens,
            own = asked->request->cap;
    quote->needs_cap = asked->request->choices && asked->request->action != ACTION_COMPACT;
    if (!quote->needs_cap) {
        most = most == UNSET ? window == UNSET ? UNKNOWN_WINDOW_TOKENS : window : most;
        quote->natural_cap = ticket->cap = ticket->least_cap = ticket->lowered_cap =
            asked->request->choices ? most : 1;
        return;
    }
    if (own) {
        quote->natural_cap = own;
        ticket->cap = ticket->least_cap = ticket->lowered_cap = most == UNSET ? own : MIN(own, most);
        return;
    }
    quote->natural_cap = most == UNSET ? INT64_MAX : most;
    ticket->cap = ticket->lowered_cap = most == UNSET ? UNKNOWN_MOST_OUTPUT_TOKENS : most;
    ticket->least_cap = MIN(ticket->cap, LEAST_LOWERED_CAP);
    /* Some providers refuse a cap that doesn't fit in the window beside the prompt. The window is cap enough.
     */
    if (window != UNSET && 2 * quote->input_estimate + ticket->cap >= window) {
        quote->needs_cap = false;
        quote->natural_cap = ticket->cap =
            asked->target->most_output_is_real ? ticket->cap : MAX(ticket->cap, window);
        int64_t room = window - quote->input_estimate * 5 / 4; /* for a cap that must be sent after all */
        ticket->lowered_cap = MAX(MIN(ticket->lowered_cap, room), ticket->least_cap);
        if (asked->dialect->requires_cap) {
            quote->needs_cap = true;
            ticket->cap = ticket->lowered_cap;
        }
    }
}

bool quote_cap_is_stand_in(const struct quote *quote, int64_t cap) {
    return quote->natural_cap == INT64_MAX && cap == UNKNOWN_MOST_OUTPUT_TOKENS;
}

static void lower_cap(struct ticket *ticket, int64_t cap) {
    if (cap < ticket->cap)
        ticket->cap = ticket->lowered_cap = MIN(cap, ticket->lowered_cap);
    ticket->least_cap = MIN(ticket->least_cap, cap);
}

/* What a guard goes by: input at its plain rate, and the whole cap spent on the dearest kind of output. */
static int64_t likely_cost(const struct quotation *asked, int64_t input_tokens, int64_t cap) {
    int64_t dearest = 0;
    for (unsigned bucket = BUCKET_OUTPUT; bucket < BUCKET_COUNT; bucket++) {
        struct usage usage = {{[BUCKET_INPUT] = input_tokens}, .searches = quote_runs_tools(asked)};
        usage.tokens[bucket] = cap * asked->request->choices;
        int64_t cost = price_cost(&asked->target->facts.price, &usage, asked->request->service);
        if (bucket != BUCKET_AUDIO_OUTPUT || asked->request->audio)
            dearest = MAX(dearest, cost);
    }
    return dearest;
}

static enum verdict apply_guard(const struct quotation *asked, const struct quote *quote,
                                struct ticket *ticket, struct fault *fault) {
    const struct guard *guard = &asked->guard;
    int64_t choices = asked->request->choices;
    if (guard->output_tokens != UNSET && choices && asked->request->action != ACTION_COMPACT) {
        if (choices > guard->output_tokens) {
            fault_set(fault, FAULT_OVER_GUARD, "n",
                      "This call asks for %" PRId64 " choices, and one call may have at most %" PRId64
                      " output tokens.",
                      choices, guard->output_tokens);
            return VERDICT_REFUSED;
        }
        lower_cap(ticket, guard->output_tokens / choices);
    }

    /* Until the text is counted, a call passes only if it would at a token for each byte. */
    int64_t by_bytes =
        howmany((int64_t)asked->prompt->sample.text_bytes * MAX(asked->margin, WHOLE_SHARE), WHOLE_SHARE);
    int64_t input = quote->is_counted ? quote->input_estimate : by_bytes + quote->attached_tokens;
    bool too_long = guard->input_tokens != UNSET && input > guard->input_tokens;
    bool too_dear = guard->pico_usd != UNSET && likely_cost(asked, input, ticket->cap) > guard->pico_usd;
    if (!too_long && !too_dear)
        return VERDICT_GRANTED;
    if (!quote->is_counted)
        return VERDICT_COUNT_FIRST;
    if (too_long) {
        fault_set(fault, FAULT_OVER_GUARD, "messages",
                  "This call's input is %s%" PRId64 " tokens, and one call may have at most %" PRId64 ".",
                  asked->target->facts.tokenizer == UNSET || quote->attached_tokens ? "about " : "", input,
                  guard->input_tokens);
        return VERDICT_REFUSED;
    }

    int64_t for_input = likely_cost(asked, input, 0), per_token = likely_cost(asked, input, 1) - for_input;
    int64_t fitting_cap = for_input < guard->pico_usd ? (guard->pico_usd - for_input) / MAX(per_token, 1) : 0;
    if (fitting_cap >= ticket->least_cap) {
        lower_cap(ticket, fitting_cap);
        return VERDICT_GRANTED;
    }
    char advice[64] = "Its input alone is too much.";
    if (fitting_cap)
        snprintf(advice, sizeof advice, "An output cap of %" PRId64 " tokens would fit.", fitting_cap);
    fault_set(fault, FAULT_OVER_GUARD, NULL,
              "This call could cost $%s, and one call may cost at most $%s. %s",
              money_format(likely_cost(asked, input, ticket->least_cap)).text,
              money_format(guard->pico_usd).text, advice);
    return VERDICT_REFUSED;
}

/* One consultation, in which the advisor reads all that the target could. It is priced as its bill will be.
 */
static void hold_advisor(const struct quotation *asked, const struct quote *quote, struct ticket *ticket) {
    const struct request *request = asked->request;
    struct nearest nearest;
    const struct catalog_entry *known = catalog_find(asked->catalog, NULL, request->advisor, &nearest);
    const struct facts *facts = known ? &known->facts : &asked->target->facts;
    int64_t input =
        facts->context_window == UNSET ? quote->input_bound : MIN(quote->input_bound, facts->context_window);
    int64_t most = facts->max_output_tokens == UNSET ? UNKNOWN_MOST_OUTPUT_TOKENS : facts->max_output_tokens;
    int64_t output = request->advisor_cap ? request->advisor_cap : most;
    struct dearest rates = price_dearest(
        &facts->price, &(struct exposure){input, SERVICE_DEFAULT, .long_cache = request->long_cache});
    int64_t cost = saturate((int128)input * rates.input_rate + (int128)output * rates.output_rate);
    ticket->input.in[UNIT_TOKENS] += input + output;
    ticket->input.in[UNIT_USD] =
        saturate((int128)ticket->input.in[UNIT_USD] + quote_with_surcharge(request->is_regional, cost));
}

static void fill_ticket(const struct quotation *asked, const struct quote *quote, struct ticket *ticket) {
    const struct request *request = asked->request;
    const struct price *price = &asked->target->facts.price;
    struct exposure exposure = {quote->input_bound, request->service, request->long_cache, request->audio,
                                request->never_writes_cache && !quote_runs_tools(asked)};
    struct dearest rates = price_dearest(price, &exposure);
    rates.input_rate = quote_with_surcharge(request->is_regional, rates.input_rate);
    rates.output_rate = quote_with_surcharge(request->is_regional, rates.output_rate);
    int64_t uncapped =
        (request->predicted_bytes + asked->target->facts.uncapped_reasoning_tokens) * request->choices;
    int128 fees = price->per_call + (int128)price->per_search * (quote_runs_tools(asked) ? HELD_SEARCHES : 0);
    if (quote_runs_tools(asked) && asked->dialect->id == DIALECT_RESPONSES)
        fees += (int128)price->per_file_search * HELD_SEARCHES + price->per_container;

    ticket->input.in[UNIT_TOKENS] = quote->input_bound + uncapped;
    ticket->input.in[UNIT_USD] =
        saturate((int128)quote->input_bound * rates.input_rate + (int128)uncapped * rates.output_rate + fees);
    if (request->advisor.len)
        hold_advisor(asked, quote, ticket);
    ticket->per_output = (struct amount){
        {[UNIT_USD] = request->choices * rates.output_rate, [UNIT_TOKENS] = request->choices}};
    ticket->expected_tokens = quote->input_estimate + ticket->least_cap * request->choices;
    ticket->guessed_tokens = request->cap ? 0 : (ticket->least_cap - 1) * request->choices;
    ticket->guess_is_rough = !quote->is_counted;
    ticket->can_be_recounted = asked->can_be_recounted && !asked->prompt->is_recounted &&
                               !request->has_shifting_input && !asked->target->facts.runs_tools;
    ticket->bound_is_loose =
        !quote->is_counted && asked->target->facts.tokenizer != UNSET && !is_unbounded(asked);
}

enum verdict quote_make(const struct quotation *asked, struct quote *quote, struct claim *claim,
                        struct fault *fault) {
    const struct price *price = &asked->target->facts.price;
    claim->is_free = asked->request->action == ACTION_COUNT;
    if (claim->is_free) {
        size_up_input(asked, quote);
        claim->ticket = (struct ticket){.key = claim->ticket.key, .is_repeat = claim->ticket.is_repeat};
        quote->needs_cap = false;
        quote->natural_cap = 0;
        return VERDICT_GRANTED;
    }
    if (!price_covers(price, asked->request->service)) {
        const char *field = asked->dialect->id == DIALECT_MESSAGES ? "speed" : "service_tier";
        (void)FAIL_FIELD(fault, field, "This model has no price for that %s, so no budget could cover it.",
                         field);
        return VERDICT_REFUSED;
    }
    size_up_input(asked, quote);
    choose_cap(asked, quote, &claim->ticket);
    enum verdict verdict = apply_guard(asked, quote, &claim->ticket, fault);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    fill_ticket(asked, quote, &claim->ticket);

    int64_t input = MIN(quote->input_estimate, quote->input_bound),
            cap = MIN(claim->ticket.least_cap, TYPICAL_OUTPUT_TOKENS);
    claim->entry.usage =
        (struct usage){.tokens = {[BUCKET_INPUT] = input, [BUCKET_OUTPUT] = cap * asked->request->choices}};
    claim->entry.pico_usd = likely_cost(asked, input, cap);
    return VERDICT_GRANTED;
}
