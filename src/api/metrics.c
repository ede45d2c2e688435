/* A scrape. It is answered on a loop from memory, so it works while the disk or Redis does not. */
#include "api/client.h"
#include "observe/exposition.h"

struct budget_sample {
    const struct account *account;
    struct budget_standing standing;
};

static bool is_like(const struct budget *a, const struct budget *b) {
    return a->unit == b->unit && strcmp(budget_window(a).text, budget_window(b).text) == 0;
}

/* Projects first, so that it is keys that are left out. Of budgets whose labels would be alike, the first is
 * shown. */
static void sample_budgets(struct store *store, struct buf *samples) {
    struct buf accounts = {0};
    store_list_accounts(store, &accounts);
    for (enum scope scope = SCOPE_GATEWAY; scope <= SCOPE_KEY; scope++) {
        ACCOUNTS_EACH (each, accounts) {
            struct standing standing;
            if (account_scope(*each) != scope || !(*each)->rules->budgets.count ||
                samples->len >= MOST_ROWS * sizeof(struct budget_sample))
                continue;
            store_peek_standing(store, *each, &standing);
            for (size_t i = 0, first; i < standing.budget_count; i++) {
                for (first = 0; !is_like(standing.budgets[first].budget, standing.budgets[i].budget);)
                    first++;
                if (first == i)
                    buf_append(samples, BYTES_OF(((struct budget_sample){*each, standing.budgets[i]})));
            }
        }
    }
    buf_release(&accounts);
}

static void expose_budgets(struct buf *out, struct store *store) {
    static const char *const families[][2] = {
        {"budget_limit", "A budget's size, in its unit."},
        {"budget_used", "How much of a budget is spent or unsettled, in its unit."}};
    struct buf found = {0};
    sample_budgets(store, &found);
    ARRAY_OF(struct budget_sample) samples = {(void *)found.at, found.len / sizeof(struct budget_sample)};
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        expose_family(out, families[family][0], "gauge", families[family][1]);
        ARRAY_EACH (sample, samples) {
            const struct budget *budget = sample->standing.budget;
            struct time_text window = budget_window(budget);
            bool is_usd = budget->unit == UNIT_USD;
            expose_sample(out, families[family][0],
                          TAGS({"project", account_project_name(sample->account)},
                               {"key", account_key_name(sample->account)}, {"window", str_from(window.text)},
                               {"unit", is_usd ? STR("usd") : STR("tokens")}),
                          family   ? sample->standing.used
                          : is_usd ? budget->limit
                                   : saturate(budget->limit),
                          is_usd ? SCALE_PICO_USD : SCALE_ONE);
        }
    }
    buf_release(&found);
}

/* Only those that have been called, since a provider may have hundreds. */
static void expose_breakers(struct buf *out, const struct config *config) {
    struct map shown = {0};
    expose_family(out, "breaker_open", "gauge",
                  "1 while a target's breaker is open, and for up to a minute while it awaits a probe.");
    ARRAY_EACH (model, config->models) {
        ARRAY_EACH (target, model->targets) {
            struct breaker breaker = target_check(target, steady_now_ms()).breaker;
            if (breaker.entered_ms && !map_get(&shown, target->title) &&
                map_put(&shown, target->title, target))
                expose_sample(out, "breaker_open",
                              TAGS({"upstream", target->upstream->name}, {"target_model", target->model}),
                              breaker_is_lately_open(&breaker, steady_now_ms()), SCALE_ONE);
        }
    }
    map_release(&shown);
}

/* Prometheus sees no increase in a series that starts at 1, and one dead letter matters. */
static void add_idle_projects(struct counters *sum, struct store *store) {
    struct buf accounts = {0};
    store_list_accounts(store, &accounts);
    ACCOUNTS_EACH (each, accounts)
        if (account_scope(*each) == SCOPE_PROJECT)
            counters_row(sum, TOPIC_JOBS, (*each)->name, STR(""));
    buf_release(&accounts);
}

static void expose_gauge(struct buf *out, const char *name, const char *help, int128 value,
                         enum scale scale) {
    expose_family(out, name, "gauge", help);
    expose_sample(out, name, NULL, value, scale);
}

static void expose_gateway(struct buf *out, struct gateway *gateway) {
    struct standing standing;
    store_peek_standing(gateway->store, store_find_account(gateway->store, STR(""), STR("")), &standing);
    expose_family(out, "build_info", "gauge", "Always 1.");
    expose_sample(out, "build_info", TAGS({"version", STR(WEIR_VERSION)}), 1, SCALE_ONE);
    expose_gauge(out, "start_time_seconds", "When this process started, since 1970.",
                 gateway->observer.started_ms, SCALE_MS);
    expose_gauge(out, "store_ready", "1 while holds can be recorded.", store_is_ready(gateway->store),
                 SCALE_ONE);
    expose_gauge(out, "calls_in_flight", "Calls that have been admitted, and have not ended.",
                 standing.in_flight, SCALE_ONE);
    expose_gauge(out, "calls_waiting", "Calls that wait for a budget or a rate limit.", standing.waiting,
                 SCALE_ONE);
    expose_gauge(out, "held_usd", "Dollars that are held for attempts under way.", standing.held[UNIT_USD],
                 SCALE_PICO_USD);
    expose_gauge(out, "unsettled_usd", "Dollars that were held for attempts that a crash cut off.",
                 standing.unsettled[UNIT_USD], SCALE_PICO_USD);
}

bool start_scrape(struct client *client, struct fault *fault) {
    struct station *station = client_station(client);
    struct counters sum;
    struct buf out = {0};
    observer_sum(&station->gateway->observer, &sum);
    add_idle_projects(&sum, station->gateway->store);
    expose_gateway(&out, station->gateway);
    expose_counters(&out, &sum);
    expose_budgets(&out, station->gateway->store);
    expose_breakers(&out, station_view(station)->config);
    counters_fini(&sum);
    bool ok = !out.failure || FAIL_NO_MEMORY(fault);
    if (ok) {
        buf_append(client_answer(client, 200, STR("text/plain; version=0.0.4; charset=utf-8")),
                   STR("cache-control: no-store\r\n"));
        exchange_send(&client->exchange, buf_str(&out));
    }
    buf_release(&out);
    return ok;
}
