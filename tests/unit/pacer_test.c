#include <stdlib.h>
#include <sys/param.h>

#include "dialect/advice.h"
#include "unit.h"

/* The pacer against a provider that is offered twice its rate, on a fake clock. */

enum {
    START_MS = 1000,
    SETTLED_MS = 120000,
    END_MS = 300000,
    PATIENCE_MS = 30000,
    CALLS_A_MINUTE = 600, /* that the quota has room for */
    MOST_CALLS = 8000,
    MEAN_INPUT = 1000,
    MEAN_CAP = 1000,
};

struct provider {
    const char *name;
    enum pace_flow flow;
    double scale;      /* what it counts for each token that the pacer is told of, on average */
    int64_t window_ms; /* how much of its rate the bucket holds */
    int64_t latency_ms;
    bool is_coarse; /* it rounds to thousands of tokens, and gives a date */
};

struct simulated_call {
    struct simulated_call *next; /* that is due in the same millisecond */
    struct pace_turn turn;
    struct limit_report report;
    double cost;
    int64_t came_ms, sent_ms, full_ms;
    bool is_refused;
};

struct trial {
    struct provider provider;
    struct pacer pacer;
    uint64_t random;
    int64_t now_ms, attempts, refusals;
    double per_ms, capacity, level, taken, taken_late;
    struct simulated_call calls[MOST_CALLS], *due[END_MS];
};

/* From a tenth of the mean to nearly three times it, and more often small. */
static double around(struct trial *trial, double mean) {
    double share = (double)random_below(&trial->random, 1000) / 1000;
    return mean * (0.1 + 2.7 * share * share);
}

static void wake_in(struct trial *trial, struct simulated_call *call, int64_t ms) {
    if (trial->now_ms + ms >= END_MS)
        return;
    call->next = trial->due[trial->now_ms + ms];
    trial->due[trial->now_ms + ms] = call;
}

static void count_and_report(struct trial *trial, struct simulated_call *call) {
    double cost = call->is_refused ? 0 : call->cost;
    trial->level -= cost;
    trial->taken += cost;
    trial->taken_late += trial->now_ms >= SETTLED_MS ? cost : 0;
    int64_t remaining = (int64_t)MAX(trial->level, 0);
    int64_t full_in_ms = (int64_t)((trial->capacity - trial->level) / trial->per_ms);
    call->report = (struct limit_report){(int64_t)trial->capacity, remaining, full_in_ms, 1, false};
    if (trial->provider.is_coarse) {
        call->report =
            (struct limit_report){call->report.limit, (remaining + 500) / 1000 * 1000, 0, 1000, true};
        call->full_ms = (trial->now_ms + full_in_ms) / 1000 * 1000;
    }
}

static void send_call(struct trial *trial, struct simulated_call *call) {
    bool counts_output = trial->provider.flow == PACE_OUTPUT_TOKENS;
    pacer_depart(&trial->pacer, &call->turn, trial->now_ms);
    call->sent_ms = trial->now_ms;
    call->is_refused = trial->level < (counts_output ? 1 : call->cost);
    trial->attempts++;
    trial->refusals += call->is_refused;
    if (!counts_output)
        count_and_report(trial, call);
    wake_in(trial, call, call->is_refused ? 30 : (int64_t)around(trial, (double)trial->provider.latency_ms));
}

static void take_reply(struct trial *trial, struct simulated_call *call) {
    if (trial->provider.flow == PACE_OUTPUT_TOKENS)
        count_and_report(trial, call);
    if (call->report.is_dated)
        call->report.full_in_ms = MAX(call->full_ms - trial->now_ms, 0);
    struct advice advice;
    advice_init(&advice);
    advice.limits[trial->provider.flow] = call->report;
    pacer_correct(&trial->pacer, &call->turn, advice.limits, call->sent_ms, trial->now_ms);
    if (call->is_refused)
        pacer_cool(&trial->pacer, trial->now_ms + 250);
}

static void keep_pace(struct trial *trial, struct simulated_call *call) {
    int64_t wait_ms = pacer_wait_ms(&trial->pacer, &call->turn, trial->now_ms);
    if (trial->now_ms + wait_ms > call->came_ms + PATIENCE_MS)
        pacer_leave(&trial->pacer, &call->turn);
    else if (wait_ms)
        wake_in(trial, call, wait_ms > 20 ? wait_ms / 2 : wait_ms);
    else
        send_call(trial, call);
}

static void arrive(struct trial *trial, struct simulated_call *call) {
    double cap = around(trial, MEAN_CAP);
    struct pace demand = {{1, around(trial, MEAN_INPUT) + cap, cap}};
    call->came_ms = trial->now_ms;
    call->cost = around(trial, demand.in[trial->provider.flow] * trial->provider.scale);
    pacer_join(&trial->pacer, &call->turn, demand);
    keep_pace(trial, call);
}

static void run_clock(struct trial *trial) {
    size_t count = 0;
    for (trial->now_ms = START_MS; trial->now_ms < END_MS; trial->now_ms++) {
        trial->level = MIN(trial->level + trial->per_ms, trial->capacity);
        if (random_below(&trial->random, 60000 / 2) < CALLS_A_MINUTE && count < MOST_CALLS)
            arrive(trial, &trial->calls[count++]);
        for (struct simulated_call *call = trial->due[trial->now_ms], *next; call; call = next) {
            next = call->next;
            (call->sent_ms ? take_reply : keep_pace)(trial, call);
        }
    }
}

static bool is_paced_well(const struct provider *provider, bool starts_full, uint64_t seed) {
    struct trial *trial = calloc(1, sizeof *trial);
    CHECK(trial);
    double mean = provider->flow == PACE_TOKENS ? MEAN_INPUT + MEAN_CAP : MEAN_CAP;
    trial->provider = *provider;
    trial->random = seed;
    trial->per_ms = mean * provider->scale * CALLS_A_MINUTE / 60000;
    trial->capacity = trial->per_ms * (double)provider->window_ms;
    double start = trial->level = starts_full ? trial->capacity : 0;
    run_clock(trial);

    double use = trial->taken / (start + trial->per_ms * (END_MS - START_MS));
    double late_use = trial->taken_late / (trial->per_ms * (END_MS - SETTLED_MS));
    double refused = (double)trial->refusals / (double)trial->attempts;
    free(trial);
    bool is_well = MIN(use, late_use) >= 0.95 && refused < 0.01;
    if (!is_well)
        print_error("%s, %s, seed %d: used %.3f, then %.3f; %.4f refused\n", provider->name,
                    starts_full ? "full" : "empty", (int)seed, use, late_use, refused);
    return is_well;
}

TEST(twice_the_rate_uses_the_quota_and_is_seldom_refused) {
    static const struct provider providers[] = {
        {"exact figures", PACE_TOKENS, 0.7, 60000, 1500, false},
        {"coarse figures", PACE_TOKENS, 0.5, 60000, 1500, true},
        {"slow replies", PACE_TOKENS, 0.5, 60000, 8000, true},
        {"mostly cached", PACE_TOKENS, 0.1, 60000, 1500, true},
        {"shared with others", PACE_TOKENS, 2, 60000, 1500, false},
        {"a small bucket", PACE_TOKENS, 1, 10000, 500, false},
        {"output", PACE_OUTPUT_TOKENS, 0.25, 60000, 1500, true},
        {"slow output", PACE_OUTPUT_TOKENS, 0.25, 60000, 8000, true},
    };
    unsigned misses = 0;
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        for (uint64_t seed = 0; seed < 6; seed++)
            misses += !is_paced_well(&providers[i], seed % 2, seed);
    assert_int_equal(misses, 0);
}

TEST(a_turn_that_leaves_or_overtakes_moves_only_those_that_it_should) {
    struct pacer pacer = {0};
    struct pace_turn turns[5];
    pacer_set_limit(&pacer, PACE_REQUESTS, 60, 1, START_MS);
    for (size_t i = 0; i < COUNT_OF(turns); i++)
        pacer_join(&pacer, &turns[i], (struct pace){{1}});
    pacer_leave(&pacer, &turns[2]);
    assert_int_equal(pacer_wait_ms(&pacer, &turns[1], START_MS), 1000);
    assert_int_equal(pacer_wait_ms(&pacer, &turns[3], START_MS), 2000);
    pacer_depart(&pacer, &turns[1], START_MS);
    assert_int_equal(pacer_wait_ms(&pacer, &turns[0], START_MS), 1000);
    assert_int_equal(pacer_wait_ms(&pacer, &turns[3], START_MS), 2000);
    pacer_leave(&pacer, &turns[4]);
    assert_int_equal(pacer_wait_ms(&pacer, NULL, START_MS), 3000);
}

/* Headers. */

static struct advice advice_of(const char *headers) {
    struct advice advice;
    advice_init(&advice);
    for (struct str rest = {headers, strlen(headers)}; rest.len;) {
        struct str value = str_take_until(&rest, '\n'), name = str_take_until(&value, ':');
        advice_read(&advice, name, str_trim(value), utc_ms("2027-03-10 18:30:00"));
    }
    return advice;
}

TEST(retry_after_is_read_in_every_form) {
    static const struct {
        const char *headers;
        int64_t ms;
    } cases[] = {
        {"Retry-After: 7", 7000},
        {"retry-after: 2.5", 2500},
        {"retry-after: 0", 0},
        {"retry-after: 99999999999999999999999", 86400000},
        {"retry-after: Wed, 10 Mar 2027 18:30:45 GMT", 45000},
        {"retry-after: Wednesday, 10-Mar-27 18:30:45 GMT", 45000},
        {"retry-after: Wed Mar 10 18:30:45 2027", 45000},
        {"retry-after: Wed, 10 Mar 2027 18:29:00 GMT", 0},
        {"retry-after: soon", -1},
        {"retry-after: -1", -1},
        {"retry-after:", -1},
        {"retry-after-ms: 250\nretry-after: 1", 250},
        {"retry-after: 1\nretry-after-ms: 0", 0},
        {"retry-after-ms: soon\nretry-after: 1", 1000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(advice_of(cases[i].headers).retry_after_ms, cases[i].ms);
    assert_true(advice_of("x-should-retry: false").forbids_retry);
    assert_false(advice_of("x-should-retry: true").forbids_retry);
}

TEST(limits_are_read_in_every_form) {
    static const struct {
        const char *headers;
        enum pace_flow flow;
        struct limit_report report;
    } cases[] = {
        {"x-ratelimit-limit-tokens: 900\nX-RateLimit-Remaining-Tokens: 80\nx-ratelimit-reset-tokens: "
         "1m13.588s",
         PACE_TOKENS,
         {900, 80, 73588, 1, false}},
        {"x-ratelimit-reset-requests: 132ms", PACE_REQUESTS, {-1, -1, 132, 1, false}},
        {"x-ratelimit-reset-requests: 1h6m0s", PACE_REQUESTS, {-1, -1, 3960000, 1000, false}},
        {"x-ratelimit-reset-tokens: 10", PACE_TOKENS, {-1, -1, 10000, 1000, false}},
        {"x-ratelimit-limit-req-minute: 60", PACE_REQUESTS, {60, -1, -1, -1, false}},
        {"x-ratelimit-remaining-tokens-minute: 5", PACE_TOKENS, {-1, 5, -1, -1, false}},
        {"x-ratelimit-remaining-tokens: -1\nx-ratelimit-limit-tokens: many",
         PACE_TOKENS,
         {-1, -1, -1, -1, false}},
        {"x-ratelimit-used-tokens: 5\nx-ratelimit-limit-project-tokens: 9",
         PACE_TOKENS,
         {-1, -1, -1, -1, false}},
        {"anthropic-ratelimit-requests-limit: 50\nanthropic-ratelimit-requests-reset: 2027-03-10T18:30:09Z",
         PACE_REQUESTS,
         {50, -1, 9000, 1000, true}},
        {"anthropic-ratelimit-output-tokens-remaining: 0", PACE_OUTPUT_TOKENS, {-1, 0, -1, -1, false}},
        {"anthropic-ratelimit-tokens-limit: 12", PACE_TOKENS, {12, -1, -1, -1, false}},
        {"anthropic-ratelimit-tokens-limit: 12\nanthropic-ratelimit-input-tokens-limit: 10",
         PACE_TOKENS,
         {10, -1, -1, -1, false}},
        {"anthropic-ratelimit-input-tokens-limit: 10\nanthropic-ratelimit-tokens-limit: 12",
         PACE_TOKENS,
         {10, -1, -1, -1, false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct limit_report report = advice_of(cases[i].headers).limits[cases[i].flow];
        assert_int_equal(report.limit, cases[i].report.limit);
        assert_int_equal(report.remaining, cases[i].report.remaining);
        assert_int_equal(report.full_in_ms, cases[i].report.full_in_ms);
        assert_int_equal(report.full_in_precision_ms, cases[i].report.full_in_precision_ms);
        assert_int_equal(report.is_dated, cases[i].report.is_dated);
    }
}
