#include "gateway/witness.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "base/log.h"
#include "observe/audit.h"

static const char *const result_names[RESULTS] = {"ok",           "cancelled", "over_budget",
                                                  "rate_limited", "refused",   "failed"};

struct minutes {
    struct buf request, reply;
};

static bool is_real(const struct call *call) {
    return call->brief.purpose < PURPOSE_TRIAL;
}

void witness_start(struct call *call) {
    const struct config_audit *settings = &call->brief.view->config->audit;
    if (!settings->calls_file.len || !is_real(call))
        return;
    if (!(call->minutes = calloc(1, sizeof *call->minutes))) {
        observer_count_loss(&call->brief.station->gateway->observer, "audit", 1);
        return;
    }
    call->minutes->request.ceiling = call->minutes->reply.ceiling = (size_t)settings->max_body_bytes;
    buf_append(&call->minutes->request, buf_str(&call->body));
}

void minutes_add_reply(struct minutes *minutes, struct str bytes) {
    buf_append(&minutes->reply, bytes);
}

void minutes_free(struct minutes *minutes) {
    if (!minutes)
        return;
    buf_release(&minutes->request);
    buf_release(&minutes->reply);
    free(minutes);
}

static enum call_result result_of(const struct call *call, enum ending ending, const struct fault *fault) {
    if (ending == ENDING_COMPLETE || ending == ENDING_CANCELLED)
        return ending == ENDING_COMPLETE ? RESULT_OK : RESULT_CANCELLED;
    if (!fault)
        return call->leg && call->leg->failure == FAILURE_CALLER ? RESULT_REFUSED : RESULT_FAILED;
    if (fault->kind == FAULT_BUDGET_EXCEEDED || fault->kind == FAULT_BUDGET_BUSY)
        return RESULT_OVER_BUDGET;
    if (fault->kind == FAULT_RATE_LIMITED || fault->kind == FAULT_OVER_RATE_LIMIT)
        return RESULT_RATE_LIMITED;
    return fault->kind < FAULT_UPSTREAM_UNREACHABLE ? RESULT_REFUSED : RESULT_FAILED;
}

static size_t attempt_cell(const struct leg *leg) {
    static const size_t cells[] = {
        [ENDING_COMPLETE] = ATTEMPTS_OK,         [ENDING_CANCELLED] = ATTEMPTS_CANCELLED,
        [ENDING_REJECTED] = ATTEMPTS_REJECTED,   [ENDING_UNREACHABLE] = ATTEMPTS_UNREACHABLE,
        [ENDING_TIMED_OUT] = ATTEMPTS_TIMED_OUT, [ENDING_CUT] = ATTEMPTS_BROKEN,
        [ENDING_INVALID] = ATTEMPTS_BROKEN,      [ENDING_STOPPED] = ATTEMPTS_CANCELLED};
    return leg->ending == ENDING_REJECTED && leg->status == 429 ? ATTEMPTS_THROTTLED : cells[leg->ending];
}

static void count_cache(int128 *cells, const struct recall *recall) {
    int64_t source = recall->source;
    cells[CALLS_BY_CACHE + (source & ENTRY_SEMANTIC ? 3 : source & ENTRY_JOINED ? 2 : source != 0)]++;
    cells[CALLS_SAVED_PICO_USD] += recall->saved.in[UNIT_USD];
    cells[CALLS_SAVED_TOKENS] += recall->saved.in[UNIT_TOKENS];
}

static void count(struct counters *counters, const struct call *call, enum call_result result) {
    int128 *cells = counters_row(counters, TOPIC_CALLS, call->brief.key->parent->name, call->model->name);
    int128 *times = counters_row(counters, TOPIC_TIMES, call->model->name, STR(""));
    int64_t first_sent_ms = NEVER;
    cells[CALLS_BY_RESULT + result]++;
    cells[CALLS_PICO_USD] += call->pico_usd;
    for (const struct leg *leg = call->legs; leg; leg = leg->next) {
        const struct target *target = leg->stop.target;
        const struct entry *entry = &leg->claim.entry;
        if (!leg->attempt.started_ms)
            continue;
        first_sent_ms = MIN(first_sent_ms, (int64_t)leg->attempt.started_ms);
        counters_row(counters, TOPIC_ATTEMPTS, target->upstream->name, target->model)[attempt_cell(leg)]++;
        cells[CALLS_TOKENS] += usage_input(&entry->usage);
        cells[CALLS_TOKENS + 1] += usage_output(&entry->usage);
        cells[CALLS_OVERRUNS] += (entry->flags & (ENTRY_PASSED_HOLD | ENTRY_PASSED_GUARD)) != 0;
    }
    if (first_sent_ms != NEVER)
        histogram_add(times + TIMES_WAIT, first_sent_ms - call->started_ms);
    if (call->brief.asking.request.stream && call->leg && call->leg->first_content_ms)
        histogram_add(times + TIMES_FIRST_TOKEN, call->leg->first_content_ms - call->started_ms);
    if (result != RESULT_OK)
        return;
    histogram_add(times + TIMES_WHOLE, station_now_ms(call->brief.station) - call->started_ms);
    if (call->recall)
        count_cache(cells, call->recall);
}

static void put_label(struct buf *out, const char *key, struct str text) {
    if (!text.len)
        return;
    buf_printf(out, ",\"%s\":", key);
    audit_write_text(out, text);
}

static void audit(struct call *call, enum call_result result, struct str error) {
    const struct brief *brief = &call->brief;
    const struct minutes *minutes = call->minutes;
    struct buf facts = {0};
    json_open(&facts, NULL, '{');
    json_put_time(&facts, "time", (call->id >> ID_TIME_SHIFT) / 1000);
    json_put_text(&facts, "request_id", str_from(id_format(call->id).text));
    json_put_optional_text(&facts, "trace_id", str_from(trace_format(&brief->asking.trace).text));
    json_put_text(&facts, "project", brief->key->parent->name);
    json_put_text(&facts, "key", brief->key->name);
    json_put_text(&facts, "model", call->model->name);
    json_put_text(&facts, "result", str_from(result_names[result]));
    json_put_optional_text(&facts, "error", error);
    json_put_usd(&facts, "cost_usd", call->pico_usd);
    json_put_flag(&facts, "too_large", minutes->request.failure || minutes->reply.failure);
    put_label(&facts, "tag", brief->tag);
    put_label(&facts, "user", brief->user);
    audit_call(&brief->station->gateway->observer,
               &(struct audited_call){brief->asking.dialect, brief->asking.request.stream,
                                      facts.failure ? STR("") : buf_str(&facts),
                                      minutes->request.failure ? STR("") : buf_str(&minutes->request),
                                      minutes->reply.failure ? STR("") : buf_str(&minutes->reply)});
    buf_release(&facts);
}

void witness_end(struct call *call, enum ending ending, const struct fault *fault, struct str last_words) {
    struct station *station = call->brief.station;
    if (!is_real(call))
        return;
    enum call_result result = result_of(call, ending, fault);
    pthread_mutex_lock(&station->counters.lock);
    count(&station->counters, call, result);
    pthread_mutex_unlock(&station->counters.lock);
    if (fault && !call->attempts)
        LOG_ABOUT(LOG_DEBUG, LOG_IDS(call->id, &call->brief), "project %.*s, model %s, not sent: %s",
                  STR_SHOWN(call->brief.key->parent->name), call->model->name.at,
                  fault_class_of(fault)->code);
    if (!call->brief.asking.trace.span && !call->minutes)
        return;

    char space[12];
    struct str error = result == RESULT_OK          ? STR("")
                       : result == RESULT_CANCELLED ? STR("cancelled")
                       : fault                      ? str_from(fault_class_of(fault)->code)
                       : call->leg                  ? leg_error(call->leg, space)
                                                    : STR("injected");
    if (call->brief.asking.trace.span) {
        struct buf spans = {0};
        write_spans(&spans, call, error);
        observer_send_spans(&station->gateway->observer, &spans);
        buf_release(&spans);
    }
    if (call->minutes) {
        minutes_add_reply(call->minutes, last_words);
        audit(call, result, error);
        minutes_free(call->minutes);
        call->minutes = NULL;
    }
}
