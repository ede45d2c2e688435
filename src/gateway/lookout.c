#include "gateway/lookout.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "config/rules_json.h"
#include "observe/alarms.h"

enum {
    LONGEST_SLEEP_MS = 1000, /* so that a reload takes effect soon */
    LEAST_SPIKE_WINDOWS = 3,
    MOST_SPIKE_WINDOWS = 24,
    THROTTLED_ONE_IN = 10,
};

#define CENTURY_MS (36500 * UTC_DAY_MS)

struct lookout {
    struct gateway *gateway;
    pthread_t thread;
    uv_mutex_t lock;
    uv_cond_t bell;
    atomic_bool is_closing;

    struct alarms alarms;
    const struct config *config;
    int64_t now_ms; /* by the calendar */
    struct counters before;
    bool was_off; /* so what was counted meanwhile is no news */
    struct map habits, streaks;
    struct arena arena;
    struct buf subject, message, data; /* of the alert in hand */
};

/* Its subject is its data so far. */
static struct buf *begin_alert(struct lookout *lookout, const char *first_key, struct str first,
                               const char *second_key, struct str second) {
    buf_release(&lookout->subject);
    buf_release(&lookout->message);
    buf_release(&lookout->data);
    json_open(&lookout->data, NULL, '{');
    json_put_optional_text(&lookout->data, first_key, first);
    if (second_key)
        json_put_optional_text(&lookout->data, second_key, second);
    buf_append(&lookout->subject, buf_str(&lookout->data));
    return &lookout->message;
}

static void raise_until(struct lookout *lookout, const char *type, int64_t until_ms) {
    json_close(&lookout->data, '}');
    if (!lookout->subject.failure && !lookout->message.failure && !lookout->data.failure)
        alarms_raise(&lookout->alarms, &lookout->config->alerts,
                     &(struct alert){type, buf_str(&lookout->subject), until_ms, buf_str(&lookout->message),
                                     buf_str(&lookout->data)});
}

static void raise_alert(struct lookout *lookout, const char *type) {
    raise_until(lookout, type, lookout->now_ms + lookout->config->alerts.quiet_ms);
}

/* Money. */

static struct money_text amount_text(enum unit unit, int128 amount) {
    return money_format(unit == UNIT_USD ? amount : amount * 1000000000000);
}

static bool has_passed(const struct budget_standing *standing, int64_t share) {
    int128 limit = standing->budget->limit;
    return standing->used &&
           standing->used >= limit / WHOLE_SHARE * share + limit % WHOLE_SHARE * share / WHOLE_SHARE;
}

static void raise_threshold(struct lookout *lookout, const struct account *account,
                            const struct budget_standing *standing, int64_t share, bool is_told) {
    const struct budget *budget = standing->budget;
    struct str project = account_project_name(account), key = account_key_name(account);
    struct buf *message = begin_alert(lookout, "project", project, "key", key);
    json_open(&lookout->data, "budget", '{');
    budget_write(&lookout->data, budget);
    json_close(&lookout->data, '}');
    json_put_share(&lookout->data, "threshold", share);
    buf_append(&lookout->subject, buf_str(&lookout->data));
    json_put_raw(&lookout->data, "used", str_from(amount_text(budget->unit, standing->used).text));
    if (is_told)
        buf_printf(message, "The %s%.*s%s%.*s has passed %g%% of its budget (%s): %s of %s %s.",
                   key.len       ? "key "
                   : project.len ? "project "
                                 : "gateway",
                   STR_SHOWN(project), key.len ? "/" : "", STR_SHOWN(key), (double)share * 100 / WHOLE_SHARE,
                   budget_window(budget).text, amount_text(budget->unit, standing->used).text,
                   amount_text(budget->unit, budget->limit).text,
                   budget->unit == UNIT_USD ? "dollars" : "tokens");
    raise_until(lookout, "budget.threshold",
                budget->rolling_ms != UNSET ? lookout->now_ms + budget->rolling_ms
                                            : MIN(standing->refills_at_ms, lookout->now_ms + CENTURY_MS));
}

/* The highest that is passed speaks for the lower, which a rolling budget would otherwise tell on its way
 * down. */
static void check_budget(struct lookout *lookout, const struct account *account,
                         const struct budget_standing *standing) {
    int64_t highest = 0;
    ARRAY_EACH (share, lookout->config->alerts.thresholds)
        highest = has_passed(standing, *share) ? MAX(highest, *share) : highest;
    ARRAY_EACH (share, lookout->config->alerts.thresholds)
        if (*share <= highest)
            raise_threshold(lookout, account, standing, *share, *share == highest);
}

/* What a project usually spends in a window. */
struct habit {
    int64_t window_start_ms, windows;
    int128 spent_before, mean;
};

static void check_spike(struct lookout *lookout, const struct account *project, int128 spent) {
    const struct config_alerts *settings = &lookout->config->alerts;
    struct habit *habit = map_find_or_add(&lookout->habits, &lookout->arena, project->name, sizeof *habit);
    int64_t steady_ms = steady_now_ms();
    if (!habit)
        return;
    if (!habit->window_start_ms)
        *habit = (struct habit){steady_ms, .spent_before = spent};
    int128 lately = spent - habit->spent_before;
    if (habit->windows >= LEAST_SPIKE_WINDOWS && lately >= settings->spike_pico_usd &&
        lately > habit->mean * settings->spike_factor) {
        buf_printf(begin_alert(lookout, "project", project->name, NULL, STR("")),
                   "The project %.*s has spent $%s within %s, where it usually spends $%s.",
                   STR_SHOWN(project->name), money_format(lately).text,
                   duration_format(settings->spike_window_ms).text, money_format(habit->mean).text);
        json_put_usd(&lookout->data, "spent_usd", lately);
        json_put_usd(&lookout->data, "usual_usd", habit->mean);
        raise_alert(lookout, "cost.spike");
    }
    if (steady_ms - habit->window_start_ms < settings->spike_window_ms)
        return;
    int64_t windows = MIN(habit->windows + 1, MOST_SPIKE_WINDOWS);
    *habit = (struct habit){steady_ms, windows, spent, habit->mean + (lately - habit->mean) / windows};
}

static void check_accounts(struct lookout *lookout) {
    struct store *store = lookout->gateway->store;
    struct buf accounts = {0};
    store_list_accounts(store, &accounts);
    ACCOUNTS_EACH (each, accounts) {
        struct account *account = *each;
        struct standing standing;
        if (account_scope(account) != SCOPE_PROJECT && !account->rules->budgets.count)
            continue;
        store_peek_standing(store, account, &standing);
        for (size_t i = 0; i < standing.budget_count; i++)
            check_budget(lookout, account, &standing.budgets[i]);
        if (account_scope(account) == SCOPE_PROJECT)
            check_spike(lookout, account, standing.spent.pico_usd);
    }
    buf_release(&accounts);
}

/* What has been counted since the last look. */

static const struct {
    enum topic topic;
    unsigned cell;
    const char *type, *message;
} events[] = {
    {TOPIC_CALLS, CALLS_BY_RESULT + RESULT_OVER_BUDGET, "budget.refusing",
     "A budget is refusing calls of the project"},
    {TOPIC_CALLS, CALLS_OVERRUNS, "cost.overrun",
     "A provider billed more than was held or allowed for a call of the project"},
    {TOPIC_JOBS, JOBS_DEAD, "jobs.dead", "There are new dead letters in the project"},
};

static int128 growth(struct lookout *lookout, enum topic topic, const struct row *row, size_t cell) {
    const int128 *before = counters_find(&lookout->before, topic, row);
    return row->cells[cell] - (before ? before[cell] : 0);
}

static void check_events(struct lookout *lookout, const struct counters *now) {
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        MAP_EACH (struct row, row, &now->topics[events[i].topic]) {
            if (growth(lookout, events[i].topic, row, events[i].cell) <= 0)
                continue;
            buf_printf(begin_alert(lookout, "project", row->labels[0], NULL, STR("")), "%s %.*s.",
                       events[i].message, STR_SHOWN(row->labels[0]));
            raise_alert(lookout, events[i].type);
        }
    }
}

/* Targets. */

/* A run of 429s, with no gap of half the time that it must last. */
struct streak {
    int64_t first_ms, last_ms;
    int128 throttled, attempts;
};

static void check_throttling(struct lookout *lookout, const struct row *row) {
    int64_t steady_ms = steady_now_ms(), needed_ms = lookout->config->alerts.throttled_ms;
    struct streak *streak = map_find_or_add(&lookout->streaks, &lookout->arena, row->key, sizeof *streak);
    int128 throttled = growth(lookout, TOPIC_ATTEMPTS, row, ATTEMPTS_THROTTLED);
    if (!streak)
        return;
    if (!streak->throttled || steady_ms - streak->last_ms > needed_ms / 2 + lookout->config->alerts.check_ms)
        *streak = (struct streak){.first_ms = steady_ms};
    streak->throttled += throttled;
    streak->last_ms = throttled ? steady_ms : streak->last_ms;
    for (size_t cell = 0; cell < ATTEMPTS_CELLS; cell++)
        streak->attempts += growth(lookout, TOPIC_ATTEMPTS, row, cell);
    if (!throttled || steady_ms - streak->first_ms < needed_ms)
        return;
    if (streak->throttled * THROTTLED_ONE_IN >= streak->attempts) {
        buf_printf(begin_alert(lookout, "upstream", row->labels[0], "target_model", row->labels[1]),
                   "The target %.*s/%.*s has answered 429 for %s: to %" PRId64 " of %" PRId64 " attempts.",
                   STR_SHOWN(row->labels[0]), STR_SHOWN(row->labels[1]), duration_format(needed_ms).text,
                   saturate(streak->throttled), saturate(streak->attempts));
        raise_alert(lookout, "target.throttled");
    }
    streak->throttled = 0;
}

static void check_breaker(struct lookout *lookout, const struct target *target) {
    struct breaker breaker = target_check(target, steady_now_ms()).breaker;
    if (!breaker_is_lately_open(&breaker, steady_now_ms()))
        return;
    buf_printf(begin_alert(lookout, "upstream", target->upstream->name, "target_model", target->model),
               "The breaker of the target %.*s is open: it is failing.", STR_SHOWN(target->title));
    raise_alert(lookout, "breaker.open");
}

static void look(struct lookout *lookout, const atomic_bool *is_cut_short) {
    const struct config *config = lookout->config;
    struct counters now;
    if (lookout->was_off) {
        counters_fini(&lookout->before);
        observer_sum(&lookout->gateway->observer, &lookout->before);
    }
    observer_sum(&lookout->gateway->observer, &now);
    lookout->now_ms = calendar_now_us() / 1000;
    check_accounts(lookout);
    check_events(lookout, &now);
    MAP_EACH (struct row, row, &now.topics[TOPIC_ATTEMPTS])
        check_throttling(lookout, row);
    ARRAY_EACH (model, config->models)
        ARRAY_EACH (target, model->targets)
            check_breaker(lookout, target);
    counters_fini(&lookout->before);
    lookout->before = now;
    alarms_send(&lookout->alarms, &config->alerts, is_cut_short);
}

/* It takes a last look as it stops, since what is only counted would be forgotten. */
static void *keep_watch(void *context) {
    struct lookout *lookout = context;
    const atomic_bool never = false;
    int64_t looked_ms = 0;
    for (bool is_last = false; !is_last;) {
        struct config *config = gateway_share_config(lookout->gateway);
        const struct config_alerts *settings = &config->alerts;
        bool is_on = settings->webhooks.count || settings->slack.count;
        is_last = lookout->is_closing;
        lookout->config = config;
        if (is_on && (is_last || lookout->was_off || steady_now_ms() - looked_ms >= settings->check_ms)) {
            looked_ms = steady_now_ms();
            look(lookout, is_last ? &never : &lookout->is_closing);
        }
        lookout->was_off = !is_on;
        uint64_t sleep_ns = (uint64_t)MIN(settings->check_ms, LONGEST_SLEEP_MS) * 1000000;
        config_drop(config);
        uv_mutex_lock(&lookout->lock);
        if (!lookout->is_closing)
            (void)uv_cond_timedwait(&lookout->bell, &lookout->lock, sleep_ns);
        uv_mutex_unlock(&lookout->lock);
    }
    return NULL;
}

static void lookout_free(struct lookout *lookout) {
    alarms_fini(&lookout->alarms);
    counters_fini(&lookout->before);
    map_release(&lookout->habits);
    map_release(&lookout->streaks);
    arena_release(&lookout->arena);
    buf_release(&lookout->subject);
    buf_release(&lookout->message);
    buf_release(&lookout->data);
    uv_cond_destroy(&lookout->bell);
    uv_mutex_destroy(&lookout->lock);
    free(lookout);
}

struct lookout *lookout_start(struct gateway *gateway, struct fault *fault) {
    struct lookout *lookout = calloc(1, sizeof *lookout);
    if (!lookout) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    lookout->gateway = gateway;
    uv_mutex_init(&lookout->lock);
    uv_cond_init(&lookout->bell);
    alarms_init(&lookout->alarms, &gateway->observer, gateway->cluster, gateway->data_dir);
    if (pthread_create(&lookout->thread, NULL, keep_watch, lookout) == 0)
        return lookout;
    lookout_free(lookout);
    fault_set(fault, FAULT_SETUP, NULL, "the system has no room for another thread");
    return NULL;
}

void lookout_stop(struct lookout *lookout) {
    if (!lookout)
        return;
    uv_mutex_lock(&lookout->lock);
    lookout->is_closing = true;
    uv_mutex_unlock(&lookout->lock);
    uv_cond_signal(&lookout->bell);
    pthread_join(lookout->thread, NULL);
    lookout_free(lookout);
}
