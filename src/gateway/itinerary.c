#include "gateway/itinerary.h"

#include <sys/param.h>

#include "base/random.h"

enum {
    BRIEF_WAIT_MS = 1000, /* that is better than another model's answer */
    INPUT_PER_OUTPUT = 4, /* in a usual call, for comparing prices */
};

#define TARGET_EACH(index, set)                                                                   \
    for (uint64_t rest = (set), index; rest && ((index) = (uint64_t)__builtin_ctzll(rest), true); \
         rest &= rest - 1)

static uint64_t bit(uint64_t index) {
    return UINT64_C(1) << index;
}

void itinerary_plan(struct itinerary *itinerary, const struct model *model, struct account *key) {
    itinerary->stages[0] = (struct stage){.model = model};
    itinerary->stage_count = 1;
    ARRAY_EACH (fallback, model->fallbacks)
        if (account_allows_model(key, (*fallback)->name))
            itinerary->stages[itinerary->stage_count++] = (struct stage){.model = *fallback};
}

static void overlay(int64_t *value, int64_t routes) {
    *value = routes == UNSET ? *value : routes;
}

struct timeouts itinerary_timeouts(const struct itinerary *itinerary, const struct model *model) {
    struct timeouts timeouts = model->traffic.timeouts;
    if (!itinerary->rule)
        return timeouts;
    const struct timeouts *routes = &itinerary->rule->traffic.timeouts;
    overlay(&timeouts.first_token_ms, routes->first_token_ms);
    overlay(&timeouts.idle_ms, routes->idle_ms);
    overlay(&timeouts.per_try_ms, routes->per_try_ms);
    overlay(&timeouts.overall_ms, routes->overall_ms);
    return timeouts;
}

static struct retrying retrying_of(const struct itinerary *itinerary, const struct model *model) {
    struct retrying retry = model->traffic.retry;
    if (!itinerary->rule)
        return retry;
    const struct retrying *routes = &itinerary->rule->traffic.retry;
    overlay(&retry.attempts, routes->attempts);
    overlay(&retry.backoff_ms, routes->backoff_ms);
    overlay(&retry.max_backoff_ms, routes->max_backoff_ms);
    overlay(&retry.max_wait_ms, routes->max_wait_ms);
    overlay(&retry.max_concurrent, routes->max_concurrent);
    overlay(&retry.hedge_after_ms, routes->hedge_after_ms);
    if (routes->names.at) {
        retry.failures = routes->failures;
        retry.statuses = routes->statuses;
    }
    return retry;
}

/* A stage's targets at one moment. */
struct roll {
    struct checkup checkups[MOST_TARGETS];
    struct candidate candidates[MOST_TARGETS];
    int64_t now_ms;
    uint64_t usable, ejected, waiting, full, local, home;
    uint64_t doubted; /* ejected, but with no failure since another was: they take any number of probes */
};

static uint64_t soonest_back(const struct roll *roll, uint64_t set) {
    uint64_t best = (uint64_t)__builtin_ctzll(set);
    TARGET_EACH (index, set)
        best = roll->checkups[index].breaker.open_until_ms < roll->checkups[best].breaker.open_until_ms
                   ? index
                   : best;
    return best;
}

static void limit_ejections(struct roll *roll, const struct model *model) {
    const struct breaking *settings = &model->traffic.breaker;
    int64_t all = (int64_t)model->targets.count, healthy = all - __builtin_popcountll(roll->ejected);
    if (healthy * WHOLE_SHARE < all * settings->least_healthy)
        roll->ejected = 0;
    while (__builtin_popcountll(roll->ejected) > MAX(all * settings->most_ejected / WHOLE_SHARE, 1))
        roll->ejected &= ~bit(soonest_back(roll, roll->ejected));
}

/* Trouble moves from one target to another, so an ejection may be out of date. */
static void doubt_ejections(struct roll *roll) {
    int64_t tripped_ms = 0;
    TARGET_EACH (index, roll->ejected)
        tripped_ms = MAX(tripped_ms, roll->checkups[index].breaker.tripped_ms);
    TARGET_EACH (index, roll->ejected)
        roll->doubted |= (uint64_t)(roll->checkups[index].breaker.failed_ms < tripped_ms) << index;
}

static bool is_too_small(const struct target *target, int64_t too_small_window) {
    return target->facts.context_window != UNSET && target->facts.context_window <= too_small_window;
}

static void call_roll(struct roll *roll, const struct itinerary *itinerary, const struct stage *stage,
                      enum urgency urgency, int64_t now_ms) {
    const struct model *model = stage->model;
    struct retrying retry = retrying_of(itinerary, model);
    uint64_t exact_home = 0;
    roll->now_ms = now_ms;
    roll->usable = roll->ejected = roll->waiting = roll->full = roll->local = roll->home = roll->doubted = 0;
    for (size_t i = 0; i < model->targets.count; i++) {
        const struct target *target = &model->targets.at[i];
        const struct checkup *checkup = &roll->checkups[i];
        const int64_t *rates = target->facts.price.base.rates;
        roll->checkups[i] = itinerary->ignores_health ? (struct checkup){0} : target_check(target, now_ms);
        roll->candidates[i] =
            (struct candidate){MAX(target->weight, 1), checkup->in_flight, checkup->latency_us,
                               INPUT_PER_OUTPUT * rates[BUCKET_INPUT] + rates[BUCKET_OUTPUT],
                               (uint64_t)target->provenance.upstream << 32 | target->provenance.model};
        bool is_home = target->provenance.upstream == itinerary->home.upstream;
        bool is_usable = (target->weight || is_home) && !(stage->ruled_out & bit(i)) &&
                         !is_too_small(target, itinerary->too_small_window) &&
                         (urgency == HEDGE || stage->attempts < retry.attempts) &&
                         (urgency == FIRST_ATTEMPT || checkup->repeats_in_flight < retry.max_concurrent);
        roll->usable |= (uint64_t)is_usable << i;
        roll->ejected |= (uint64_t)breaker_is_ejected(&checkup->breaker, &model->traffic.breaker, now_ms)
                         << i;
        roll->waiting |= (uint64_t)(checkup->wait_ms > 0) << i;
        roll->full |= (uint64_t)(target->spill_at != UNSET && checkup->in_flight >= target->spill_at) << i;
        roll->local |= (uint64_t)target->is_local << i;
        roll->home |= (uint64_t)is_home << i;
        exact_home |= (uint64_t)(is_home && target->provenance.model == itinerary->home.model) << i;
    }
    roll->home = exact_home ? exact_home : roll->home;
    if (roll->ejected) {
        limit_ejections(roll, model);
        doubt_ejections(roll);
    }
}

static uint64_t prefer(uint64_t set, uint64_t better) {
    return set & better ? set & better : set;
}

/* Those of a stage that are worth calling before the next stage is looked at. */
static uint64_t first_choices(const struct roll *roll, const struct stage *stage, int64_t patience_ms) {
    uint64_t set = 0;
    TARGET_EACH (index, roll->usable & ~roll->ejected & ~stage->last_resorts)
        set |= (uint64_t)(roll->checkups[index].wait_ms <= MIN(patience_ms, BRIEF_WAIT_MS)) << index;
    set = prefer(prefer(set, ~stage->tried), roll->home);
    return prefer(prefer(prefer(set, ~roll->waiting), ~roll->full), roll->local);
}

/* Positive for a target that seems well. The latest success ranks highest, and the latest trouble lowest. A
 * stall shows as a silence long before its first timeout. */
static int64_t promise_of(const struct checkup *checkup, int64_t now_ms) {
    const struct breaker *breaker = &checkup->breaker;
    bool is_answering = (now_ms - checkup->answered_ms) * 1000 <= checkup->latency_us;
    if (!breaker->failures)
        return is_answering || !checkup->in_flight || !checkup->latency_us ? checkup->answered_ms + 1
                                                                           : -now_ms;
    if (is_answering &&
        !breaker->open_until_ms) /* its failures may be the timeouts of a stall that is over */
        return 0;
    return breaker->probes ? -now_ms - breaker->probes : -breaker->failed_ms;
}

/* A retry with no fallback to go on to keeps to the untried targets that seem well. If there are none, it
 * takes the most promising of any but the one that has just failed it, ejected or not. */
static void narrow_retry(struct roll *roll, const struct stage *stage, int64_t now_ms) {
    uint64_t untried = roll->usable & ~stage->tried, well = 0, best = 0;
    int64_t most = INT64_MIN;
    TARGET_EACH (index, roll->usable & ~roll->waiting & ~stage->just_failed) {
        int64_t promise = promise_of(&roll->checkups[index], now_ms);
        well |= promise > 0 ? untried & bit(index) : 0;
        best = promise > most ? bit(index) : best;
        most = MAX(most, promise);
    }
    if (stage->tried && untried && best) {
        roll->usable = well ? well : best;
        roll->ejected = 0;
    }
}

/* The best of the rest: the shortest wait, or else the breaker that will soonest close. */
struct resort {
    struct stage *stage;
    size_t index;
    bool is_ejected;
    int64_t due_ms;
};

static void weigh_resorts(const struct roll *roll, struct stage *stage, bool may_probe, int64_t patience_ms,
                          struct resort *best, struct impasse *impasse) {
    TARGET_EACH (index, roll->usable) {
        const struct checkup *checkup = &roll->checkups[index];
        bool is_ejected = roll->ejected & bit(index);
        struct resort own = {stage, index, is_ejected,
                             is_ejected ? checkup->breaker.open_until_ms : checkup->wait_ms};
        bool has_room =
            roll->doubted & bit(index) ||
            breaker_takes_last_resort(&checkup->breaker, &stage->model->traffic.breaker, roll->now_ms);
        impasse->has_ejected |= is_ejected;
        impasse->awaits_probe |= is_ejected && may_probe && !has_room && patience_ms >= PROBE_WAIT_MS;
        if (checkup->wait_ms > (is_ejected ? 0 : patience_ms))
            impasse->wait_ms = MIN(impasse->wait_ms, checkup->wait_ms);
        else if ((!is_ejected || (may_probe && has_room)) &&
                 (!best->stage ||
                  (own.is_ejected != best->is_ejected ? best->is_ejected : own.due_ms < best->due_ms)))
            *best = own;
    }
}

static void go_to(struct itinerary *itinerary, struct stage *stage, size_t index, enum urgency urgency,
                  uint64_t *random, struct stop_off *next) {
    struct retrying retry = retrying_of(itinerary, stage->model);
    *next = (struct stop_off){stage, &stage->model->targets.at[index],
                              itinerary_timeouts(itinerary, stage->model), .retry = retry};
    if (urgency == RETRY && stage->tried & bit(index)) {
        int64_t most_ms = MIN(retry.backoff_ms << MIN(MAX(stage->attempts - 1, 0), 20), retry.max_backoff_ms);
        next->backoff_ms = most_ms - (int64_t)random_below(random, (uint64_t)most_ms / 2 + 1);
    }
    stage->attempts++;
    stage->tried |= bit(index);
}

bool itinerary_next(struct itinerary *itinerary, enum urgency urgency, int64_t patience_ms,
                    struct station *station, struct stop_off *next, struct impasse *impasse) {
    struct roll roll;
    struct resort best = {0};
    *impasse = (struct impasse){.wait_ms = NEVER};
    for (struct stage *stage = itinerary->stages; stage < itinerary->stages + itinerary->stage_count;
         stage++) {
        const struct model *model = stage->model;
        int64_t own_patience_ms =
            urgency == HEDGE ? 0 : MIN(patience_ms, retrying_of(itinerary, model).max_wait_ms);
        call_roll(&roll, itinerary, stage, urgency, station_now_ms(station));
        bool is_last = stage + 1 == itinerary->stages + itinerary->stage_count;
        if (urgency == RETRY && is_last)
            narrow_retry(&roll, stage, station_now_ms(station));
        uint64_t set = first_choices(&roll, stage, own_patience_ms);
        if (set) {
            size_t index = balance_pick(roll.candidates, set, (enum balance)model->balance,
                                        model->has_affinity ? itinerary->conversation : 0, &station->random);
            go_to(itinerary, stage, index, urgency, &station->random, next);
            return true;
        }
        weigh_resorts(&roll, stage, urgency == FIRST_ATTEMPT, own_patience_ms, &best, impasse);
    }
    if (best.stage)
        go_to(itinerary, best.stage, best.index, urgency, &station->random, next);
    return best.stage;
}

static bool is_retried(const struct retrying *retry, enum failure failure, int status) {
    bool is_listed = retry->failures >> failure & 1;
    ARRAY_EACH (listed, retry->statuses)
        is_listed |= *listed == status && failure != FAILURE_NONE;
    return is_listed;
}

bool itinerary_learn(struct itinerary *itinerary, const struct stop_off *last, enum failure failure,
                     int status, bool forbids_retry) {
    struct stage *stage = last->stage;
    uint64_t own = bit((uint64_t)(last->target - stage->model->targets.at));
    bool is_of_target = failure >= FAILURE_ACCOUNT && failure <= FAILURE_TOO_LONG;
    stage->just_failed = own;
    stage->ruled_out |= is_of_target || forbids_retry ? own : 0;
    stage->last_resorts |= failure == FAILURE_TIMEOUT || failure == FAILURE_THROTTLE ? own : 0;
    if (failure == FAILURE_TOO_LONG)
        itinerary->too_small_window = MAX(itinerary->too_small_window, last->target->facts.context_window);
    return is_of_target || is_retried(&last->retry, failure, status);
}

bool itinerary_has_roomier(const struct itinerary *itinerary, const struct target *target) {
    for (const struct stage *stage = itinerary->stages; stage < itinerary->stages + itinerary->stage_count;
         stage++)
        for (size_t i = 0; i < stage->model->targets.count; i++)
            if (!(stage->ruled_out & bit(i)) && stage->model->targets.at[i].weight &&
                stage->model->targets.at[i].facts.context_window > target->facts.context_window)
                return target->facts.context_window != UNSET;
    return false;
}
