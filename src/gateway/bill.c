#include "gateway/bill.h"
#include "gateway/vitals.h"

enum {
    PROMPT_TOKENS_PER_MS = 10,
    REASONING_MS_PER_TOKEN = 10,
    LEAST_RECORD_TOKENS = 10000,
    PRIORITY_FACTOR = 2, /* the usual one */
};

/* A model that is silent for longer than reading its prompt explains is taken to be at work. */
static int64_t silent_tokens(const struct attempt *attempt, int64_t input_tokens) {
    return MAX(attempt->silent_ms - input_tokens / PROMPT_TOKENS_PER_MS, 0) / REASONING_MS_PER_TOKEN;
}

/* One that never reasons has no work to hide in a stream; nor is it writing a plain reply while it leaves
 * streams empty. */
static bool was_idle(const struct attempt *attempt) {
    const struct target *target = attempt->passage->target;
    const struct request *request = &attempt->asking->request;
    struct habits habits = target_habits(target, attempt->departure);
    bool may_reason = target->facts.reasons || target->facts.uncapped_reasoning_tokens > 0 ||
                      target->facts.runs_tools || attempt->passage->request->wants_reasoning ||
                      habits.has_reasoned;
    return !may_reason && (request->stream || (habits.was_stalled && !attempt->status));
}

/* Providers don't bill a request that they never had, or that they refused before doing any work. */
static bool may_be_billed(const struct attempt *attempt, const struct quote *quote) {
    const struct reading *reading = &attempt->reading;
    if (reading->knows_input || reading->knows_output || reading->seen_tokens)
        return true;
    bool refused = attempt->status >= 300 || attempt->reply_is_error;
    return attempt->fetch.delivered &&
           (!refused || (attempt->is_stream && silent_tokens(attempt, quote->input_estimate)));
}

/* The margin is for a tokenizer that Weir doesn't have, and is added only as far as the target's own reports
 * bear it out. */
static int64_t add_margin(const struct quotation *asked, const struct quote *quote, int64_t count) {
    struct track_record record = target_habits(asked->target, 0).record;
    int64_t most = quote_with_margin(asked, count), guess = quote->input_estimate - quote->attached_tokens;
    if (record.guessed_tokens < LEAST_RECORD_TOKENS)
        return most;
    return MAX(MIN(saturate((int128)guess * record.reported_tokens / record.guessed_tokens), most), count);
}

static int64_t estimate_input(const struct quotation *asked, const struct quote *quote,
                              struct station *station) {
    int64_t input = quote->input_estimate;
    if (!quote->is_counted) {
        struct tokenizer *tokenizer = station_tokenizer(station, quote_encoding(asked->target));
        input = add_margin(asked, quote, sample_count(&asked->prompt->sample, tokenizer)) +
                quote->attached_tokens;
    }
    return MIN(input, quote->input_bound);
}

static int64_t estimate_output(const struct attempt *attempt, int64_t input_tokens, int64_t most) {
    int64_t unseen = was_idle(attempt) ? 0 : silent_tokens(attempt, input_tokens),
            seen = attempt->reading.seen_tokens;
    /* A plain reply is silent while it writes what is then seen. */
    int64_t output = attempt->is_stream ? seen + unseen : MAX(seen, unseen);
    return MIN(MAX(output, 1), most);
}

/* An advisor's tokens go at its own price, or at the target's if the catalog lacks it. */
static int64_t charge_side(struct entry *entry, const struct quotation *asked,
                           const struct attempt *attempt) {
    const struct side_usage *side = attempt->reading.side;
    struct nearest nearest;
    const struct catalog_entry *known = catalog_find(asked->catalog, NULL, buf_str(&side->model), &nearest);
    entry->flags |= known ? 0 : ENTRY_ESTIMATED;
    usage_add(&entry->usage, &side->usage);
    return price_cost(known ? &known->facts.price : &asked->target->facts.price, &side->usage,
                      SERVICE_DEFAULT);
}

static void add_extras(struct entry *entry, const struct quotation *asked, const struct attempt *attempt) {
    const struct reading *reading = &attempt->reading;
    const struct price *price = &asked->target->facts.price;
    int64_t tokens =
        saturate((int128)entry->pico_usd + (reading->side ? charge_side(entry, asked, attempt) : 0));
    entry->pico_usd = saturate(quote_with_surcharge(reading->is_regional, tokens) +
                               (int128)reading->file_searches * price->per_file_search +
                               (int128)reading->containers * price->per_container);
    entry->flags |=
        reading->containers ? ENTRY_ESTIMATED : 0; /* they are billed by time, which no reply tells */
}

static void charge(struct claim *claim, const struct quotation *asked, const struct quote *quote,
                   const struct attempt *attempt) {
    const struct reading *reading = &attempt->reading;
    const struct price *price = &asked->target->facts.price;
    struct entry *entry = &claim->entry;
    struct usage *usage = &entry->usage;
    bool was_stopped = attempt->is_stream && !reading_is_finished(reading) &&
                       entry->ending != ENDING_COMPLETE && entry->ending != ENDING_REJECTED;
    bool knows_output = (reading->knows_output && !was_stopped) || !asked->request->choices;

    bool guesses_search = !reading->knows_searches && quote_runs_tools(asked); /* chat replies seldom say */
    if (guesses_search)
        usage->searches = 1;
    if (asked->request->long_cache && !reading->splits_cache_writes) {
        usage->tokens[BUCKET_CACHE_WRITE_1H] += usage->tokens[BUCKET_CACHE_WRITE];
        usage->tokens[BUCKET_CACHE_WRITE] = 0;
    }
    int64_t reported = price_cost(price, usage, reading->service);
    if (!reading->knows_input)
        usage->tokens[BUCKET_INPUT] = estimate_input(asked, quote, attempt->station);
    if (!knows_output) {
        int64_t output =
            estimate_output(attempt, usage_input(usage), claim->ticket.cap * asked->request->choices);
        usage->tokens[BUCKET_OUTPUT] += MAX(output - usage_output(usage), 0);
    }
    int64_t estimated = price_cost(price, usage, reading->service);
    entry->pico_usd = MAX(reported, MIN(estimated, entry->held.in[UNIT_USD]));

    /* The account's own default may be a tier that nobody asked for, or priced. */
    bool is_unpriced = !price_covers(price, reading->service);
    if (is_unpriced)
        entry->pico_usd = saturate((int128)entry->pico_usd * PRIORITY_FACTOR);
    if (!reading->knows_input || !knows_output || is_unpriced || (guesses_search && price->per_search))
        entry->flags |= ENTRY_ESTIMATED;
    add_extras(entry, asked, attempt);
}

void bill_settle(struct claim *claim, const struct quotation *asked, const struct quote *quote,
                 const struct attempt *attempt, enum ending ending) {
    struct entry *entry = &claim->entry;
    entry->ending = ending;
    entry->http_status = attempt->status;
    entry->duration_ms =
        attempt->started_ms ? (int64_t)(loop_now_ms(attempt->station->loop) - attempt->started_ms) : 0;
    entry->usage = attempt->reading.usage;
    entry->pico_usd = 0;
    if (!claim->is_free && may_be_billed(attempt, quote))
        charge(claim, asked, quote, attempt);

    int64_t tokens = usage_input(&entry->usage) + usage_output(&entry->usage);
    if (entry->pico_usd > entry->held.in[UNIT_USD] || tokens > entry->held.in[UNIT_TOKENS])
        entry->flags |= ENTRY_PASSED_HOLD;
    if (asked->guard.pico_usd != UNSET && entry->pico_usd > 2 * asked->guard.pico_usd)
        entry->flags |= ENTRY_PASSED_GUARD;
}
