#include "gateway/vitals.h"

#include <sys/param.h>

#include "base/log.h"

enum {
    BURST_SHARE = 10, /* of a minute's worth, which providers enforce over shorter spans */
    LATENCY_SMOOTHING = 8,
    RECORD_SMOOTHING = 256,
    TELLING_STALLS = 3,
    CLOSE_DEPARTURES = 20,
    LATENCY_HALF_LIFE_MS = 30000, /* so that a target that was slow is tried again */
};

static struct vitals *find(struct vitals_register *known, const struct upstream *upstream, struct str model) {
    struct buf name = {0};
    buf_append(&name, upstream->name);
    buf_append(&name, STR("\n"));
    buf_append(&name, model);
    struct vitals *vitals = name.failure ? NULL : map_get(&known->by_name, buf_str(&name));
    if (vitals) {
        buf_release(&name);
        return vitals;
    }
    struct str kept = arena_keep(&known->arena, &name);
    if (!kept.at || !(vitals = arena_alloc(&known->arena, sizeof *vitals)))
        return NULL;
    pthread_mutex_init(&vitals->lock, NULL);
    return map_put(&known->by_name, kept, vitals) ? vitals : NULL;
}

bool vitals_attach(struct vitals_register *known, struct config *config, int64_t now_ms) {
    ARRAY_EACH (model, config->models)
        ARRAY_EACH (target, model->targets)
            if (!(target->vitals = find(known, target->upstream, target->model)))
                return false;
    ARRAY_EACH (upstream, config->upstreams) {
        int64_t requests = MAX(upstream->rates[FLOW_REQUESTS].per_minute, 0),
                tokens = MAX(upstream->rates[FLOW_TOKENS].per_minute, 0);
        if (!requests && !tokens)
            continue;
        struct vitals *vitals = upstream->vitals = find(known, upstream, STR(""));
        if (!vitals)
            return false;
        pthread_mutex_lock(&vitals->lock);
        pacer_set_limit(&vitals->pacer, PACE_REQUESTS, requests, howmany(requests, BURST_SHARE), now_ms);
        pacer_set_limit(&vitals->pacer, PACE_TOKENS, tokens, howmany(tokens, BURST_SHARE), now_ms);
        pthread_mutex_unlock(&vitals->lock);
    }
    return true;
}

void vitals_release(struct vitals_register *known) {
    map_release(&known->by_name);
    arena_release(&known->arena);
}

static int64_t faded_latency_us(const struct vitals *vitals, int64_t now_ms) {
    return vitals->latency_us >> MIN(MAX(now_ms - vitals->measured_ms, 0) / LATENCY_HALF_LIFE_MS, 62);
}

/* With `demand`, the turn joins the line first. */
static int64_t wait_at(struct vitals *vitals, struct pace_turn *turn, const struct pace *demand,
                       int64_t now_ms) {
    if (!vitals)
        return 0;
    pthread_mutex_lock(&vitals->lock);
    if (demand)
        pacer_join(&vitals->pacer, turn, *demand);
    int64_t wait_ms = pacer_wait_ms(&vitals->pacer, turn, now_ms);
    pthread_mutex_unlock(&vitals->lock);
    return wait_ms;
}

struct checkup target_check(const struct target *target, int64_t now_ms) {
    struct vitals *vitals = target->vitals;
    int64_t upstream_ms = wait_at(target->upstream->vitals, NULL, NULL, now_ms);
    pthread_mutex_lock(&vitals->lock);
    int64_t own_ms = pacer_wait_ms(&vitals->pacer, NULL, now_ms);
    struct checkup checkup = {
        vitals->breaker,           MAX(own_ms, upstream_ms),         vitals->in_flight,
        vitals->repeats_in_flight, faded_latency_us(vitals, now_ms), vitals->answered_ms};
    pthread_mutex_unlock(&vitals->lock);
    return checkup;
}

static bool is_beside(struct stalls stalls, int64_t departure) {
    return departure >= stalls.first - CLOSE_DEPARTURES && departure <= stalls.last + CLOSE_DEPARTURES;
}

static void note_stall(struct vitals *vitals, int64_t departure) {
    struct stalls *run = vitals->stalls, *end = run + COUNT_OF(vitals->stalls);
    while (run < end && !(run->count && is_beside(*run, departure)))
        run++;
    if (run == end) {
        run = vitals->stalls;
        memmove(run + 1, run, sizeof vitals->stalls - sizeof *run);
        *run = (struct stalls){departure, departure, 0};
    }
    *run = (struct stalls){MIN(run->first, departure), MAX(run->last, departure), run->count + 1};
}

struct habits target_habits(const struct target *target, int64_t departure) {
    struct vitals *vitals = target->vitals;
    pthread_mutex_lock(&vitals->lock);
    struct habits habits = {vitals->has_reasoned, .record = vitals->record};
    for (size_t i = 0; i < COUNT_OF(vitals->stalls); i++)
        habits.was_stalled |=
            vitals->stalls[i].count >= TELLING_STALLS && is_beside(vitals->stalls[i], departure);
    pthread_mutex_unlock(&vitals->lock);
    return habits;
}

void visit_begin(struct visit *visit, const struct target *target, const struct breaking *breaking,
                 bool is_repeat, bool is_trial, int64_t now_ms) {
    struct vitals *vitals = target->vitals;
    pthread_mutex_lock(&vitals->lock);
    *visit = (struct visit){target, breaking, .is_repeat = is_repeat,
                            .is_probe = !is_trial && breaker_enter(&vitals->breaker, now_ms)};
    vitals->in_flight++;
    vitals->repeats_in_flight += is_repeat;
    pthread_mutex_unlock(&vitals->lock);
}

int64_t visit_wait_ms(struct visit *visit, struct pace demand, int64_t now_ms) {
    const struct pace *joins = visit->is_in_line ? NULL : &demand;
    visit->is_in_line = true;
    int64_t own_ms = wait_at(visit->target->vitals, &visit->own, joins, now_ms);
    int64_t upstream_ms = wait_at(visit->target->upstream->vitals, &visit->upstreams, joins, now_ms);
    return MAX(own_ms, upstream_ms);
}

/* Returns how many have departed. */
static int64_t step_out(struct vitals *vitals, struct pace_turn *turn, bool departs, int64_t now_ms) {
    if (!vitals)
        return 0;
    pthread_mutex_lock(&vitals->lock);
    if (departs)
        pacer_depart(&vitals->pacer, turn, now_ms);
    else
        pacer_leave(&vitals->pacer, turn);
    int64_t departures = vitals->departures += departs;
    pthread_mutex_unlock(&vitals->lock);
    return departures;
}

static void leave_lines(struct visit *visit, bool departs, int64_t now_ms) {
    if (!visit->is_in_line)
        return;
    visit->is_in_line = false;
    visit->has_departed = departs;
    visit->departure = step_out(visit->target->vitals, &visit->own, departs, now_ms);
    step_out(visit->target->upstream->vitals, &visit->upstreams, departs, now_ms);
}

void visit_depart(struct visit *visit, int64_t now_ms) {
    leave_lines(visit, true, now_ms);
}

void visit_take_advice(struct visit *visit, const struct advice *advice, int64_t sent_ms, int64_t now_ms) {
    struct vitals *vitals = visit->target->vitals;
    pthread_mutex_lock(&vitals->lock);
    pacer_correct(&vitals->pacer, &visit->own, advice->limits, sent_ms, now_ms);
    pthread_mutex_unlock(&vitals->lock);
}

bool target_cool(const struct target *target, int64_t until_ms) {
    struct vitals *vitals = target->vitals;
    pthread_mutex_lock(&vitals->lock);
    bool is_longer = until_ms > vitals->pacer.cools_until_ms;
    pacer_cool(&vitals->pacer, until_ms);
    pthread_mutex_unlock(&vitals->lock);
    return is_longer;
}

void visit_time(struct visit *visit, int64_t latency_ms, bool was_given_up, int64_t now_ms) {
    struct vitals *vitals = visit->target->vitals;
    if (visit->is_timed)
        return;
    visit->is_timed = true;
    pthread_mutex_lock(&vitals->lock);
    int64_t sample_us = MAX(latency_ms * 1000, 1),
            old_us = vitals->latency_us ? vitals->latency_us : sample_us;
    if (!was_given_up || sample_us >= old_us) {
        vitals->latency_us = old_us + (sample_us - old_us) / LATENCY_SMOOTHING;
        vitals->measured_ms = now_ms;
    }
    vitals->answered_ms = was_given_up ? vitals->answered_ms : now_ms;
    vitals->repeats_in_flight -= visit->is_repeat;
    pthread_mutex_unlock(&vitals->lock);
}

void visit_judge(struct visit *visit, enum outcome outcome, int64_t now_ms) {
    if (visit->is_judged)
        return;
    visit->is_judged = true;
    struct vitals *vitals = visit->target->vitals;
    pthread_mutex_lock(&vitals->lock);
    int64_t before_ms = vitals->breaker.open_until_ms;
    breaker_leave(&vitals->breaker, visit->breaking, visit->is_probe, outcome, now_ms);
    int64_t until_ms = vitals->breaker.open_until_ms;
    pthread_mutex_unlock(&vitals->lock);

    const struct target *target = visit->target;
    if (until_ms > before_ms)
        LOG(LOG_WARN, "the breaker of %s/%s is open for %s", target->upstream->name.at, target->model.at,
            duration_format(until_ms - now_ms).text);
    else if (until_ms < before_ms)
        LOG(LOG_INFO, "the breaker of %s/%s is closed again", target->upstream->name.at, target->model.at);
}

/* A provider's headers keep the target's own allowance right, but nothing does so for the upstream's. */
void visit_end(struct visit *visit, struct farewell farewell, int64_t now_ms) {
    struct vitals *vitals = visit->target->vitals, *upstreams = visit->target->upstream->vitals;
    const struct usage *usage = farewell.usage;
    visit_judge(visit, OUTCOME_UNKNOWN, now_ms);
    pthread_mutex_lock(&vitals->lock);
    vitals->in_flight--;
    vitals->repeats_in_flight -= visit->is_repeat && !visit->is_timed;
    if (farewell.was_stalled)
        note_stall(vitals, visit->departure);
    vitals->has_reasoned |= usage && usage->tokens[BUCKET_REASONING];
    if (usage && farewell.guessed_tokens) {
        struct track_record *record = &vitals->record;
        record->reported_tokens += usage_input(usage) - record->reported_tokens / RECORD_SMOOTHING;
        record->guessed_tokens += farewell.guessed_tokens - record->guessed_tokens / RECORD_SMOOTHING;
    }
    pthread_mutex_unlock(&vitals->lock);
    leave_lines(visit, false, now_ms);
    if (!visit->has_departed || !upstreams)
        return;
    int64_t used_tokens = usage ? usage_input(usage) + usage_output(usage) : 0;
    struct pace demand = visit->upstreams.demand,
                surplus = {{[PACE_TOKENS] = demand.in[PACE_TOKENS] - (double)used_tokens}};
    pthread_mutex_lock(&upstreams->lock);
    pacer_give_back(&upstreams->pacer, usage ? surplus : demand, now_ms);
    pthread_mutex_unlock(&upstreams->lock);
}
