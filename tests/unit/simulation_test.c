/* The embedded store's books and ledger under seeded traffic, a fake clock and crashes, beside a model that
 * only adds up a list of calls. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/embedded.h"
#include "store/frame.h"
#include "unit.h"

#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)
#define KOLKATA_MS (330 * MINUTE_MS)

enum {
    SEEDS = 6,
    STEPS = 2500,
    MAX_WAIT_MS = 20000,
    ACCOUNTS = 7, /* the gateway, two projects, and two keys in each: a binary heap */
    FIRST_KEY = 3,
    PARALLEL = 5,      /* the gateway's */
    REQUEST_MS = 4000, /* the second project's rate, and its burst */
    REQUEST_BURST = 3,
};

static struct budget budgets[ACCOUNTS][2] = {
    {{UNIT_USD, 1500000, UNSET, PERIOD_DAY, STR_INIT("Asia/Kolkata")},
     {UNIT_TOKENS, 150000, 3 * HOUR_MS, PERIOD_DAY, STR_INIT("UTC")}},
    {{UNIT_USD, 150000, UNSET, PERIOD_HOUR, STR_INIT("UTC")},
     {UNIT_USD, 60000, 10 * MINUTE_MS, PERIOD_DAY, STR_INIT("UTC")}},
    {{UNIT_USD, 700000, DAY_MS, PERIOD_DAY, STR_INIT("UTC")}},
    {{UNIT_TOKENS, 100000, UNSET, PERIOD_TOTAL, STR_INIT("UTC")}},
    [5] = {{UNIT_TOKENS, 6000, MINUTE_MS, PERIOD_DAY, STR_INIT("UTC")}},
};

static const char *const names[ACCOUNTS] = {"", "red", "blue", "a", "b", "c", "d"};

enum stage {
    WAITING,
    GONE, /* never granted */
    HELD,
    SETTLED,
    ORPHANED,
};

struct sim_call {
    struct ticket ticket;
    struct entry entry;
    size_t key;
    enum stage stage;
    int64_t asked_ms, granted_ms;
    struct amount charge; /* the hold, until it is settled */
};

struct sim {
    uint64_t random;
    int64_t now_ms;
    char directory[PATH_MAX];
    struct store *store;
    struct account *accounts[ACCOUNTS];
    struct rules rules[ACCOUNTS];
    struct buf journal; /* frames that the ledger may not have had */
    struct sim_call calls[STEPS];
    size_t count;
    int64_t bucket_full_ms; /* when the second project's requests will all be back */
    int64_t waited, over_budget, orphaned;
};

static int64_t draw(struct sim *sim, int64_t bound) {
    return (int64_t)random_below(&sim->random, (uint64_t)bound);
}

/* The model. */

static size_t parent_of(size_t account) {
    return (account - 1) / 2;
}

static bool is_under(size_t key, size_t account) {
    return account == 0 || account == key || account == parent_of(key);
}

static int64_t window_start(const struct budget *budget, int64_t now_ms) {
    if (budget->rolling_ms != UNSET)
        return now_ms - budget->rolling_ms + 1;
    if (budget->period == PERIOD_TOTAL)
        return 0;
    return now_ms - (budget->period == PERIOD_HOUR ? now_ms % HOUR_MS : (now_ms + KOLKATA_MS) % DAY_MS);
}

/* How long a charge may linger in a rolling window. */
static int64_t lateness_ms(const struct budget *budget) {
    return budget->rolling_ms == UNSET ? 0 : budget->rolling_ms / 4096 + 1;
}

/* `stages` is a set of bits. */
static int64_t charged(const struct sim *sim, size_t account, enum unit unit, unsigned stages,
                       int64_t since_ms) {
    int64_t sum = 0;
    for (const struct sim_call *call = sim->calls; call < sim->calls + sim->count; call++)
        if (stages >> call->stage & 1 && is_under(call->key, account) && call->granted_ms >= since_ms)
            sum += call->charge.in[unit];
    return sum;
}

static int64_t calls_at(const struct sim *sim, size_t account, enum stage stage) {
    int64_t count = 0;
    for (const struct sim_call *call = sim->calls; call < sim->calls + sim->count; call++)
        count += call->stage == stage && is_under(call->key, account);
    return count;
}

enum {
    USED = 1 << SETTLED | 1 << ORPHANED
};

/* Only a grant can add to a window, so this is checked after each. */
static void check_walls(struct sim *sim, const struct sim_call *call) {
    for (size_t i = 0; i < ACCOUNTS; i++)
        ARRAY_EACH (budget, sim->rules[i].budgets)
            assert_true(charged(sim, i, budget->unit, USED | 1 << HELD, window_start(budget, sim->now_ms)) <=
                        budget->limit);
    assert_in_range(calls_at(sim, 0, HELD), 1, PARALLEL);
    if (is_under(call->key, 2)) {
        sim->bucket_full_ms = MAX(sim->bucket_full_ms, sim->now_ms) + REQUEST_MS;
        assert_true(sim->bucket_full_ms - sim->now_ms <= (int64_t)REQUEST_BURST * REQUEST_MS);
    }
}

static bool is_unaffordable(const struct sim *sim, const struct sim_call *call) {
    const struct ticket *ticket = &call->ticket;
    for (size_t i = 0; i < ACCOUNTS; i++) {
        ARRAY_EACH (budget, sim->rules[i].budgets) {
            enum unit unit = budget->unit;
            int64_t used =
                charged(sim, i, unit, USED, window_start(budget, sim->now_ms) - lateness_ms(budget));
            if (is_under(call->key, i) &&
                used + ticket->input.in[unit] + ticket->per_output.in[unit] * ticket->least_cap >
                    budget->limit)
                return true;
        }
    }
    return false;
}

static void check_balance(struct sim *sim, size_t account) {
    struct standing standing;
    store_read_standing(sim->store, sim->accounts[account], &standing);
    assert_int_equal(standing.spent.calls, calls_at(sim, account, SETTLED));
    assert_int_equal(standing.in_flight, calls_at(sim, account, HELD));
    assert_int_equal(standing.waiting, calls_at(sim, account, WAITING));
    for (unsigned unit = 0; unit < UNIT_COUNT; unit++) {
        assert_true(tally_in(&standing.spent, unit) == charged(sim, account, unit, 1 << SETTLED, 0));
        assert_true(standing.held[unit] == charged(sim, account, unit, 1 << HELD, 0));
        assert_true(standing.unsettled[unit] == charged(sim, account, unit, 1 << ORPHANED, 0));
    }
    assert_int_equal(standing.budget_count, sim->rules[account].budgets.count);
    for (size_t i = 0; i < standing.budget_count; i++) {
        const struct budget *budget = standing.budgets[i].budget;
        int64_t start_ms = window_start(budget, sim->now_ms);
        assert_in_range(saturate(standing.budgets[i].used),
                        charged(sim, account, budget->unit, USED, start_ms),
                        charged(sim, account, budget->unit, USED, start_ms - lateness_ms(budget)));
    }
}

/* What a port does. */

static void record(struct sim *sim, const struct sim_call *call) {
    struct label label = {{str_from(names[parent_of(call->key)]), str_from(names[call->key]), STR("model"),
                           STR("upstream"), STR("model"), call->entry.id % 3 ? STR("") : STR("tag"),
                           STR("")}};
    struct buf frame = {0};
    frame_begin(&frame);
    record_encode(&frame, &call->entry, &label);
    frame_seal(&frame);
    buf_append(&sim->journal, buf_str(&frame));
    buf_release(&frame);
}

static void on_decided(struct ticket *ticket, void *context) {
    struct sim *sim = context;
    struct sim_call *call = CONTAINER_OF(ticket, struct sim_call, ticket);
    assert_int_equal(call->stage, WAITING);
    if (ticket->verdict != VERDICT_GRANTED) {
        call->stage = GONE;
        bool is_spent = ticket->obstacle.kind == OBSTACLE_BUDGET_SPENT;
        assert_true(!is_spent || is_unaffordable(sim, call));
        sim->over_budget += is_spent;
        return;
    }
    assert_true(ticket->cap >= ticket->least_cap);
    call->stage = HELD;
    call->granted_ms = sim->now_ms;
    for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
        call->charge.in[unit] = ticket->input.in[unit] + ticket->per_output.in[unit] * ticket->cap;
    call->entry.at_ms = ticket->at_ms;
    call->entry.held = ticket->held;
    sim->waited += sim->now_ms > call->asked_ms;
    record(sim, call);
    check_walls(sim, call);
}

static void turn(struct sim *sim) {
    struct books *books = &sim->store->books;
    books_set_time(books, (struct moment){sim->now_ms, sim->now_ms});
    books_wake(books, sim);
    for (struct sim_call *call = sim->calls; call < sim->calls + sim->count; call++) {
        if (call->stage != WAITING)
            continue;
        books_expire(books, &call->ticket);
        if (call->ticket.verdict != VERDICT_WAIT)
            on_decided(&call->ticket, sim);
        else
            assert_true(sim->now_ms - call->asked_ms < MAX_WAIT_MS);
    }
}

static void ask(struct sim *sim) {
    struct sim_call *call = &sim->calls[sim->count++];
    int64_t input = 1 + draw(sim, 1500), cap = 1 + draw(sim, 3000);
    call->key = FIRST_KEY + (size_t)draw(sim, ACCOUNTS - FIRST_KEY);
    call->asked_ms = sim->now_ms;
    call->entry.id = (sim->now_ms * 1000 + (int64_t)sim->count) << ID_TIME_SHIFT;
    call->ticket = (struct ticket){.key = sim->accounts[call->key],
                                   .input = {{2 * input, input}},
                                   .per_output = {{10, 1}},
                                   .cap = cap,
                                   .least_cap = draw(sim, 3) ? cap : 1 + cap / 4,
                                   .lowered_cap = cap,
                                   .expected_tokens = input + cap};
    books_ask(&sim->store->books, &call->ticket);
    if (call->ticket.verdict != VERDICT_WAIT)
        on_decided(&call->ticket, sim);
}

static void settle(struct sim *sim, struct sim_call *call) {
    int64_t input = draw(sim, call->ticket.input.in[UNIT_TOKENS] + 1),
            output = draw(sim, call->ticket.cap + 1);
    call->stage = SETTLED;
    call->charge = (struct amount){{2 * input + 10 * output, input + output}};
    call->entry.ending = ENDING_COMPLETE;
    call->entry.pico_usd = call->charge.in[UNIT_USD];
    call->entry.usage = (struct usage){.tokens = {[BUCKET_INPUT] = input, [BUCKET_OUTPUT] = output}};
    record(sim, call);
    struct release release = release_of(&call->ticket, entry_tally(&call->entry));
    release_apply(&release, sim->store->books.now);
}

static struct sim_call *pick(struct sim *sim, enum stage stage) {
    int64_t count = calls_at(sim, 0, stage), skipped = count ? draw(sim, count) : 0;
    for (struct sim_call *call = sim->calls; call < sim->calls + sim->count; call++)
        if (call->stage == stage && skipped-- == 0)
            return call;
    return NULL;
}

/* A crash may come before the journal is cut back, so the ledger sometimes gets frames twice. */
static void fill_ledger(struct sim *sim) {
    assert_true(ledger_fill(&embedded_of(sim->store)->ledger, buf_str(&sim->journal), &(struct fault){0}));
    if (draw(sim, 2))
        sim->journal.len = 0;
}

static void open_store(struct sim *sim) {
    struct fault fault;
    struct ruling rulings[ACCOUNTS];
    struct store_settings settings = {.data_dir = sim->directory,
                                      .max_wait_ms = MAX_WAIT_MS,
                                      .max_waiting = 8,
                                      .max_backlog_bytes = INT64_MAX,
                                      .retention_ms = 400 * DAY_MS};
    sim->store = store_open(&settings, &fault);
    assert_non_null(sim->store);
    sim->store->books.decided = on_decided;
    books_set_time(&sim->store->books, (struct moment){sim->now_ms, sim->now_ms});
    for (size_t i = 0; i < ACCOUNTS; i++) {
        sim->accounts[i] = i < FIRST_KEY
                               ? store_account(sim->store, str_from(names[i]), STR(""))
                               : store_account(sim->store, str_from(names[parent_of(i)]), str_from(names[i]));
        rulings[i] = (struct ruling){sim->accounts[i], &sim->rules[i]};
    }
    assert_true(store_set_rules(sim->store, rulings, ACCOUNTS, &fault));
    sim->bucket_full_ms = 0;
}

/* Nothing is kept but the records. */
static void crash(struct sim *sim) {
    for (struct sim_call *call = sim->calls; call < sim->calls + sim->count; call++) {
        sim->orphaned += call->stage == HELD;
        call->stage = call->stage == HELD ? ORPHANED : call->stage == WAITING ? GONE : call->stage;
    }
    fill_ledger(sim);
    store_close(sim->store);
    sim->now_ms += draw(sim, 5000);
    open_store(sim);
}

/* Mostly a moment; sometimes far, or to either side of the half hours on which windows end. */
static void pass_time(struct sim *sim) {
    int64_t kind = draw(sim, 100), half_hour_ms = HOUR_MS / 2, until_ms = sim->now_ms;
    if (kind < 92)
        until_ms += draw(sim, 3000);
    else if (kind < 96)
        until_ms += half_hour_ms - sim->now_ms % half_hour_ms - draw(sim, 2);
    else
        until_ms += draw(sim, kind < 99 ? 10 * MINUTE_MS : DAY_MS);
    while (sim->store->books.wake_ms < until_ms) {
        assert_true(sim->store->books.wake_ms > sim->now_ms);
        sim->now_ms = sim->store->books.wake_ms;
        turn(sim);
    }
    sim->now_ms = until_ms;
}

static void step(struct sim *sim) {
    int64_t kind = draw(sim, 1000);
    struct sim_call *call = pick(sim, kind < 650 ? HELD : WAITING);
    if (kind < 400) {
        ask(sim);
    } else if (kind < 650 && call) {
        settle(sim, call);
    } else if (kind < 670 && call) {
        books_withdraw(&call->ticket);
        call->stage = GONE;
    } else if (kind < 990) {
        pass_time(sim);
    } else if (kind < 995) {
        fill_ledger(sim);
    } else {
        crash(sim);
    }
    turn(sim);
    check_balance(sim, (size_t)draw(sim, ACCOUNTS));
}

static void make_rules(struct sim *sim) {
    for (size_t i = 0; i < ACCOUNTS; i++) {
        sim->rules[i] = no_rules;
        sim->rules[i].budgets.at = budgets[i];
        sim->rules[i].budgets.count = (size_t)(budgets[i][0].limit > 0) + (budgets[i][1].limit > 0);
        sim->rules[i].limits.max_wait_ms = MAX_WAIT_MS;
    }
    sim->rules[0].limits.parallel = PARALLEL;
    sim->rules[0].limits.rates[FLOW_TOKENS] = (struct rate){30000, 12000};
    sim->rules[2].limits.rates[FLOW_REQUESTS] = (struct rate){MINUTE_MS / REQUEST_MS, REQUEST_BURST};
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void simulate(struct sim *sim) {
    /* The books go by the latest time that they have seen, so one in the future hides the real clock. */
    sim->now_ms = utc_ms("2099-03-10 17:00:00");
    const char *scratch = getenv("TMPDIR");
    snprintf(sim->directory, sizeof sim->directory, "%s/weir-simulation-XXXXXX", scratch ? scratch : "/tmp");
    assert_non_null(mkdtemp(sim->directory));
    make_rules(sim);
    open_store(sim);

    for (int i = 0; i < STEPS; i++)
        step(sim);
    for (struct sim_call *call; (call = pick(sim, HELD)); turn(sim))
        settle(sim, call);
    crash(sim);
    for (size_t i = 0; i < ACCOUNTS; i++)
        check_balance(sim, i);
    assert_true(calls_at(sim, 0, SETTLED) > 200 && sim->waited > 20 && sim->over_budget > 20 &&
                sim->orphaned);

    store_close(sim->store);
    buf_release(&sim->journal);
    assert_int_equal(nftw(sim->directory, remove_file, 4, FTW_DEPTH | FTW_PHYS), 0);
}

/* WEIR_SEED=N starts from another seed. */
TEST(the_books_balance_and_no_window_is_overspent) {
    const char *given = getenv("WEIR_SEED");
    uint64_t first = given ? strtoull(given, NULL, 10) : 1;
    for (uint64_t seed = first; seed < first + SEEDS; seed++) {
        static struct sim sim;
        memset(&sim, 0, sizeof sim);
        sim.random = seed;
        print_message("seed %llu\n", (unsigned long long)seed);
        simulate(&sim);
    }
}
