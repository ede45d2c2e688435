/* A loop's side of a run: a job is the sink of a call. */
#include "jobs/run.h"

#include <stdlib.h>

#include "jobs/event.h"

enum {
    LOG_EVERY_MS = 25,
    MOST_UNLOGGED_BYTES = 1024 * 1024,
};

static struct run *run_of(struct sink *sink) {
    return CONTAINER_OF(sink, struct run, sink);
}

void run_free(struct run *run) {
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
        buf_release(&run->fresh[channel].events);
        buf_release(&run->reported[channel].events);
    }
    sse_reader_fini(&run->stream);
    gathering_fini(&run->gathering);
    buf_release(&run->body);
    buf_release(&run->result);
    buf_release(&run->reason);
    buf_release(&run->notes);
    buf_release(&run->reported_notes);
    arena_release(&run->arena);
    free(run);
}

/* Report. One is under way at a time, so they keep their order. */

static void report(struct run *run) {
    list_remove(&run->unlogged);
    if (run->is_reporting)
        return;
    run->is_reporting = true;
    run->reports_end = run->outcome != RUN_UNDER_WAY;
    for (unsigned channel = 0; channel < CHANNELS; channel++) {
        struct log_batch *fresh = &run->fresh[channel];
        run->has_lost_events |= fresh->events.failure != BUF_OK;
        buf_release(&run->reported[channel].events);
        run->reported[channel] = (struct log_batch){
            buf_take(&fresh->events), run->has_lost_events ? 0 : fresh->count, run->job.last_events[channel]};
        fresh->count = 0;
    }
    run->reported_notes.len = 0;
    if (run->has_fresh_notes && !run->notes.failure)
        buf_append(&run->reported_notes, buf_str(&run->notes));
    run->has_fresh_notes = false;
    if (run->reports_end &&
        (run->has_lost_events || run->result.failure || run->reason.failure || run->notes.failure)) {
        run->outcome = RUN_BROKE;
        run->result.len = run->reason.len = run->notes.len = 0;
    }
    crew_send(run->crew, &run->report);
}

static void report_soon(struct run *run) {
    struct crew *crew = run->crew;
    if (list_is_linked(&run->unlogged) ||
        !(run->fresh[CHANNEL_OWN].count + run->fresh[CHANNEL_RESPONSE].count + run->has_fresh_notes))
        return;
    if (!crew->log_timer.due_ms)
        timer_set(&crew->log_timer, LOG_EVERY_MS);
    list_append(&crew->unlogged, &run->unlogged);
}

void runs_send_events(struct timer *log_timer) {
    LIST_EACH (link, &CONTAINER_OF(log_timer, struct crew, log_timer)->unlogged)
        report(CONTAINER_OF(link, struct run, unlogged));
}

static void on_reported(struct chore *chore) {
    struct run *run = CONTAINER_OF(chore, struct run, report);
    run->is_reporting = false;
    run->has_lost_events |= !chore->ok;
    if (run->reports_end) {
        run->crew->pending--;
        list_remove(&run->link);
        run_free(run);
    } else if (run->outcome != RUN_UNDER_WAY) {
        report(run);
    } else {
        report_soon(run);
        if (run->sink.call)
            call_resume(run->sink.call);
    }
}

void run_end(struct run *run, enum run_outcome outcome) {
    run->outcome = outcome;
    report(run);
}

/* Listen. */

static struct buf *open_event(struct run *run, enum channel channel, struct str name) {
    run->fresh[channel].count++;
    event_open(&run->fresh[channel].events, channel, ++run->job.last_events[channel], name);
    return &run->fresh[channel].events;
}

struct buf *run_open_event(struct run *run, struct str name) {
    struct buf *out = open_event(run, CHANNEL_OWN, name);
    run->has_spoken = true;
    report_soon(run);
    return out;
}

struct buf *run_rewrite_notes(struct run *run) {
    run->notes.len = 0;
    run->has_fresh_notes = true;
    report_soon(run);
    return &run->notes;
}

static void log_text(struct run *run, const struct json *message, bool is_event) {
    struct buf text = {0};
    gather_text(run->gathering.dialect, message, is_event, &text);
    run->has_lost_events |= text.failure != BUF_OK;
    if (text.len) {
        struct buf *out = open_event(run, CHANNEL_OWN, STR("token"));
        json_put_escaped(out, "token", buf_str(&text));
        event_close(out);
    }
    buf_release(&text);
}

/* Those that carry the whole response are Weir's to write, since it has an id and a status of its own. */
static void log_response_event(struct run *run, const struct json *event) {
    struct str type = json_escaped(JSON_GET(event, "type"));
    if (!type.len || JSON_GET(event, "response"))
        return;
    struct buf *out = open_event(run, CHANNEL_RESPONSE, type);
    JSON_EACH (member, event)
        if (!str_is_among(member->key, "type sequence_number"))
            json_put_on_one_line(out, NULL, json_span(member));
    event_close(out);
}

static void on_open(struct sink *sink, const struct call *call) {
    (void)call;
    struct buf *out = open_event(run_of(sink), CHANNEL_OWN, STR("progress"));
    json_put_text(out, "status", STR("running"));
    json_put_count(out, "progress", 0);
    event_close(out);
}

static const struct json *read_json(struct run *run, struct str padded) {
    return json_read(run->crew->json, padded, JSON_REPLY_LIMITS, &(struct fault){0});
}

static bool on_write(struct sink *sink, struct str events) {
    struct run *run = run_of(sink);
    struct sse_block block;
    enum sse_step step;
    run->body.len = 0;
    buf_append(&run->body, events); /* for its padding */
    for (events = buf_str(&run->body); (step = sse_read(&run->stream, &events, &block)) == SSE_BLOCK;) {
        const struct json *event = block.data.len ? read_json(run, block.data) : NULL;
        if (!json_is(event, JSON_OBJECT))
            continue;
        gathering_take(&run->gathering, event);
        log_text(run, event, true);
        if (run->job.kind == JOB_RESPONSE)
            log_response_event(run, event);
    }
    run->has_lost_events |= step == SSE_TOO_BIG || run->body.failure;
    report_soon(run);
    return run->fresh[CHANNEL_OWN].events.len + run->fresh[CHANNEL_RESPONSE].events.len < MOST_UNLOGGED_BYTES;
}

/* End. */

static void take_notes(struct run *run, const struct call *call) {
    const struct leg *leg = call->leg;
    struct buf *out = &run->notes;
    run->pico_usd = saturate(call->pico_usd);
    const struct recall *recall = call->recall;
    run->call_id = call->attempts || (recall && recall->source) ? call->id : 0;
    if (recall)
        json_put_text(out, "cache", entry_cache_name(recall->source));
    if (recall && recall->source && recall->memo && recall->memo->texts[MEMO_DROPPED].len)
        json_put_text(out, "dropped", recall->memo->texts[MEMO_DROPPED]);
    if (!leg || !call->attempts)
        return;
    json_put_text(out, "target", leg->stop.target->title);
    if (leg->stop.stage != call->brief.itinerary.stages)
        json_put_text(out, "fallback", leg->stop.stage->model->name);
    if (leg->passage.legend.dropped.len)
        json_put_text(out, "dropped", buf_str(&leg->passage.legend.dropped));
    if (leg->imposed_cap)
        json_put_count(out, "output_cap", leg->imposed_cap);
    if (call->downgraded_from)
        json_put_text(out, "downgraded_from", call->downgraded_from->name);
}

static void on_close(struct sink *sink, const struct call *call) {
    struct run *run = run_of(sink);
    take_notes(run, call);
    gathering_write(&run->gathering, run->crew->json, &run->result);
    run->http_status = 200;
    run_end(run, RUN_DONE);
}

static enum run_outcome outcome_of(int status) {
    return status >= 500 || status == 429 || status == 408 || status == 409 ? RUN_BROKE : RUN_FAILED;
}

static void write_quote(struct buf *out, const struct claim *claim) {
    json_open(out, NULL, '{');
    json_put_usd(out, "likely_usd", claim->entry.pico_usd);
    json_put_usd(out, "most_usd", ticket_bound(&claim->ticket, UNIT_USD, claim->ticket.cap));
    json_close(out, '}');
}

static void on_reply(struct sink *sink, const struct call *call, const struct answer *answer) {
    struct run *run = run_of(sink);
    take_notes(run, call);
    run->http_status = answer->status;
    buf_append(&run->result, answer->body);
    if (run->form.is_quote)
        write_quote(&run->result, &call->leg->claim);
    const struct json *reply = read_json(run, buf_str(&run->result));
    if (answer->status == 200 && reply) {
        if (run->job.kind == JOB_CALL)
            log_text(run, reply, false);
        run_end(run, RUN_DONE);
        return;
    }
    struct complaint complaint;
    complaint_read(&complaint, answer->status, reply, answer->body);
    reason_write(&run->reason,
                 complaint.code.len   ? complaint.code
                 : complaint.type.len ? complaint.type
                                      : STR("upstream_error"),
                 complaint.message);
    run->result.len = reply ? run->result.len : 0;
    run_end(run, outcome_of(complaint.status));
    complaint_fini(&complaint);
}

enum run_outcome run_outcome_of(const struct fault *fault) {
    switch (fault->kind) {
    case FAULT_STOPPING:
        return RUN_INTERRUPTED;
    case FAULT_BUDGET_EXCEEDED:
        return RUN_OVER_BUDGET;
    case FAULT_BUDGET_BUSY:
    case FAULT_RATE_LIMITED:
    case FAULT_STORE:
        return RUN_CROWDED_OUT;
    case FAULT_UPSTREAM_THROTTLED:
    case FAULT_UPSTREAM_EJECTED:
        return RUN_THROTTLED;
    default:
        return fault->kind == FAULT_OVER_RATE_LIMIT ? RUN_FAILED : outcome_of(fault_class_of(fault)->status);
    }
}

int64_t run_retry_in_ms(const struct call *call, const struct fault *fault) {
    const struct obstacle *obstacle = call_obstacle(call);
    if (fault->kind == FAULT_BUDGET_EXCEEDED)
        return MAX(obstacle->refills_at_ms - calendar_now_us() / 1000, 0);
    return fault->kind == FAULT_RATE_LIMITED && obstacle->clears_in_ms != NEVER
               ? obstacle->clears_in_ms
               : MAX(call->retry_after_ms, 0);
}

void run_fail(struct run *run, const struct fault *fault) {
    struct complaint complaint = complaint_of(fault);
    reason_write(&run->reason, complaint.code, complaint.message);
    if (run->gathering.dialect)
        run->gathering.dialect->write_error(&run->result, &complaint);
    run->http_status = complaint.status;
    run_end(run, run->is_hopeless ? RUN_FAILED : run_outcome_of(fault));
}

static void on_fail(struct sink *sink, const struct call *call, const struct fault *fault) {
    struct run *run = run_of(sink);
    const struct obstacle *obstacle = call_obstacle(call);
    take_notes(run, call);
    run->is_hopeless = run->job.kind == JOB_LINE && fault->kind == FAULT_BUDGET_EXCEEDED &&
                       obstacle->budget && obstacle->budget->limit &&
                       obstacle->needed > obstacle->budget->limit;
    run->retry_in_ms = run_retry_in_ms(call, fault);
    run_fail(run, fault);
}

/* Start and stop. */

struct order order_from(const struct form *form) {
    return (struct order){.dialect = dialects[form->dialect],
                          .action = (enum action)form->action,
                          .model = form->model,
                          .headers = form->headers,
                          .is_beta = form->is_beta,
                          .tag = form->tag,
                          .user = form->user,
                          .heading = {.path = form->path, .kept = form->routing_headers}};
}

bool run_check_key(const struct run *run, struct fault *fault) {
    const struct account *key = run->key;
    int64_t now_ms = calendar_now_us() / 1000;
    return (now_ms < key->ends_ms && (key->rules->expires_ms <= 0 || now_ms < key->rules->expires_ms)) ||
           FAIL(fault, FAULT_BAD_KEY,
                "The key that queued this job has been revoked or removed, or has expired. Another can retry "
                "it.");
}

void run_start(struct task *start) {
    static const struct sink_ops ops = {on_reply, on_fail,  on_open,
                                        on_write, on_close, .takes_errors_whole = true};
    struct run *run = CONTAINER_OF(start, struct run, start);
    struct station *station = run->crew->station;
    list_append(&run->crew->runs, &run->link);
    run->report.run = run_record;
    run->report.done = on_reported;
    run->report.insists = true;
    run->report.project = run->key;
    run->report.job_id = run->job.id;
    if (run->job.kind == JOB_WEBHOOK || run->job.kind == JOB_REVIEW) {
        (run->job.kind == JOB_WEBHOOK ? webhook_start : run->crew->keeper->start_review)(run);
        return;
    }
    struct order order = order_from(&run->form);
    struct fault fault;
    run->sink.ops = &ops;
    run->gathering.dialect = order.dialect;
    sse_reader_init(&run->stream, SIZE_MAX, NULL);
    if (!run_check_key(run, &fault)) {
        run_fail(run, &fault);
        return;
    }
    order.id = port_new_id(station->port);
    order.key = run->key;
    order.body = buf_take(&run->body);
    order.purpose = run->form.is_quote ? PURPOSE_QUOTE : PURPOSE_JOB;
    if (!call_start(station, &order, &run->sink, &fault))
        run_fail(run, &fault);
}

void run_cancel(struct task *cancel) {
    struct run *run = CONTAINER_OF(cancel, struct run, cancel);
    if (run->sink.call)
        call_cancel(run->sink.call);
    else if (run->stop)
        run->stop(run->stop_context);
    else if (run->notice)
        webhook_stop(run);
}

void runs_abort(struct crew *crew) {
    LIST_EACH (link, &crew->runs) {
        struct run *run = CONTAINER_OF(link, struct run, link);
        if (run->notice)
            webhook_stop(run);
        else if (run->stop)
            run->stop(run->stop_context);
    }
}
