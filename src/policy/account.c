#include "policy/account.h"

#include <stdlib.h>

const struct rules no_rules = {.limits = {.rates = {{UNSET, UNSET}, {UNSET, UNSET}}, .parallel = UNSET},
                               .per_call = {UNSET, UNSET, UNSET}};

void tally_add(struct tally *sum, const struct tally *more) {
    sum->pico_usd += more->pico_usd;
    sum->calls += more->calls;
    sum->cache_hits += more->cache_hits;
    sum->saved_pico_usd += more->saved_pico_usd;
    sum->input_tokens += more->input_tokens;
    sum->output_tokens += more->output_tokens;
}

void account_init(struct account *account, struct str name, struct account *parent) {
    *account = (struct account){.name = name, .parent = parent, .rules = &no_rules};
    list_init(&account->waiting);
}

void account_fini(struct account *account) {
    account_set_rules(account, &no_rules, NULL);
}

static int64_t stricter(int64_t a, int64_t b) {
    return a == UNSET ? b : b == UNSET ? a : MIN(a, b);
}

struct guard account_guard(struct account *account) {
    struct guard guard = no_rules.per_call;
    ACCOUNT_EACH (each, account) {
        const struct guard *own = &each->rules->per_call;
        guard = (struct guard){stricter(guard.pico_usd, own->pico_usd),
                               stricter(guard.input_tokens, own->input_tokens),
                               stricter(guard.output_tokens, own->output_tokens)};
    }
    return guard;
}

bool account_allows_model(struct account *account, struct str model) {
    ACCOUNT_EACH (each, account) {
        const struct rules *rules = each->rules;
        bool is_listed = !rules->models.at;
        ARRAY_EACH (pattern, rules->models)
            is_listed = is_listed || model_matches(*pattern, model);
        if (!is_listed)
            return false;
    }
    return true;
}

struct meter *meters_new(const struct rules *rules, int64_t now_ms) {
    struct meter *meters = calloc(MAX(rules->budgets.count, 1), sizeof *meters);
    for (size_t i = 0; meters && i < rules->budgets.count; i++)
        meter_init(&meters[i], &rules->budgets.at[i], now_ms);
    return meters;
}

void meters_free(struct meter *meters, size_t count) {
    for (size_t i = 0; meters && i < count; i++)
        meter_fini(&meters[i]);
    free(meters);
}

void account_set_rules(struct account *account, const struct rules *rules, struct meter *meters) {
    meters_free(account->meters.at, account->meters.count);
    account->meters.at = meters;
    account->meters.count = rules->budgets.count;
    account->rules = rules;
}

void account_advance(struct account *account, struct moment now) {
    ARRAY_EACH (meter, account->meters)
        meter_advance(meter, now.wall_ms);
    const struct rate *rates = account->rules->limits.rates;
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
        if (rates[flow].per_minute == UNSET)
            account->throttles[flow].missing = 0;
        else
            throttle_advance(&account->throttles[flow], &rates[flow], now.steady_ms);
    }
}

static void count_in_day(struct account *account, int64_t at_ms, int128 tokens) {
    int64_t day = at_ms / UTC_DAY_MS;
    if (day >= account->day)
        account->day_tokens = tokens + (day == account->day ? account->day_tokens : 0);
    account->day = MAX(account->day, day);
}

void account_charge(struct account *account, int64_t at_ms, const struct tally *tally) {
    ACCOUNT_EACH (payer, account) {
        tally_add(&payer->spent, tally);
        count_in_day(payer, at_ms, tally_in(tally, UNIT_TOKENS));
        ARRAY_EACH (meter, payer->meters)
            meter_charge(meter, at_ms, tally_in(tally, meter->budget->unit));
    }
}

void account_mark_unsettled(struct account *account, int64_t at_ms, struct amount held, int sign) {
    ACCOUNT_EACH (payer, account) {
        count_in_day(payer, at_ms, (int128)sign * held.in[UNIT_TOKENS]);
        for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
            payer->unsettled[unit] += (int128)sign * held.in[unit];
        ARRAY_EACH (meter, payer->meters)
            meter_charge(meter, at_ms, (int128)sign * held.in[meter->budget->unit]);
    }
}
