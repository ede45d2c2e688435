/* The life of a call, in order: read, route, hold, attempt, relay, settle, answer. */
#include "gateway/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"

static void end(struct call *call, enum ending ending, const struct fault *fault);
static void on_decided(struct claim *claim);
static void on_events(struct attempt *attempt, struct str bytes, enum message_kind kind);
static void on_timer(struct timer *timer);

static const struct config *config_of(const struct call *call) {
    return call->station->gateway->config;
}

static void call_free(struct call *call) {
    list_remove(&call->link);
    attempt_fini(&call->attempt);
    buf_release(&call->body);
    arena_release(&call->arena);
    free(call);
}

/* Read and route. */

static bool read_request(struct call *call, struct fault *fault) {
    const struct config_server *server = &config_of(call)->server;
    struct json_limits limits = {(size_t)server->max_json_depth, (size_t)server->max_json_values};
    const struct json *body =
        json_read(call->station->loop->json, str_skip_bom(buf_str(&call->body)), limits, fault);
    return body && call->attempt.dialect->read_request(body, &call->arena, &call->request, fault);
}

const struct model *call_find_model(const struct config *config, struct str name, struct fault *fault) {
    const struct model *model = map_get(&config->models_by_name, name);
    if (model)
        return model;
    struct nearest nearest = {.word = name};
    ARRAY_EACH (other, config->models)
        nearest_consider(&nearest, other->name);
    fault_set(fault, FAULT_NO_SUCH_MODEL, "model",
              "There is no model \"%.*s\". Did you mean \"%.*s\"? GET /v1/models lists them.",
              STR_SHOWN(name), STR_SHOWN(nearest.best));
    return NULL;
}

static const struct target *pick_target(struct station *station, const struct model *model) {
    const struct target *target = model->targets.at;
    if (model->targets.count > 1)
        for (int64_t draw = (int64_t)random_below(&station->random, (uint64_t)model->total_weight);
             draw >= target->weight; target++)
            draw -= target->weight;
    return target;
}

/* Hold. */

static void ask_for_hold(struct call *call) {
    struct claim *claim = &call->claim;
    const struct account *key = claim->ticket.key;
    call->target = pick_target(call->station, call->model);
    call->quote = bill_quote(&call->request, call->target, claim);
    claim->entry.id = call->id;
    claim->label = (struct label){{
        [LABEL_PROJECT] = key->parent->name,
        [LABEL_KEY] = key->name,
        [LABEL_MODEL] = call->model->name,
        [LABEL_UPSTREAM] = call->target->upstream->name,
        [LABEL_UPSTREAM_MODEL] = call->target->model,
    }};
    claim->decided = on_decided;
    port_hold(call->station->port, claim);
}

bool call_start(struct station *station, struct order *order, struct sink *sink, struct fault *fault) {
    struct call *call = calloc(1, sizeof *call);
    if (!call) {
        buf_release(&order->body);
        return FAIL_NO_MEMORY(fault);
    }
    call->id = order->id;
    call->station = call->attempt.station = station;
    call->attempt.dialect = order->dialect;
    call->claim.ticket.key = order->key;
    call->body = buf_take(&order->body);
    if (!read_request(call, fault) ||
        !(call->model = call_find_model(config_of(call), call->request.model, fault))) {
        call_free(call);
        return false;
    }
    call->sink = sink;
    sink->call = call;
    list_append(&station->calls, &call->link);
    ask_for_hold(call);
    return true;
}

/* Attempt. */

static void on_attempt_ended(struct attempt *attempt, enum ending ending, const struct fault *fault) {
    end(CONTAINER_OF(attempt, struct call, attempt), ending, fault);
}

static bool start_attempt(struct call *call, struct fault *fault) {
    static const struct attempt_ops ops = {on_events, on_attempt_ended};
    const struct upstream *upstream = call->target->upstream;
    int64_t cap = call->claim.ticket.cap;
    call->imposed_cap = cap < call->quote.natural_cap ? cap : 0;
    call->quote.most_output = cap * call->request.choices;
    struct edits edits = {
        .quoted_model = call->target->quoted_model,
        .cap = call->quote.needs_cap || call->imposed_cap ? cap : 0,
        .cap_field = (enum cap_field)upstream->cap_field,
        .asks_usage = upstream->stream_usage,
    };
    call->attempt.ops = &ops;
    call->attempt.upstream = upstream;
    call->attempt.wants_stream = call->request.stream;
    call->attempt.wants_usage = call->request.wants_usage;
    if (call->request.stream) {
        call->has_timer = true;
        timer_init(&call->timer, call->station->loop, on_timer);
        timer_set(&call->timer, config_of(call)->server.heartbeat_interval_ms);
    }
    return attempt_start(&call->attempt, &call->request, &edits, fault);
}

static void on_decided(struct claim *claim) {
    struct call *call = CONTAINER_OF(claim, struct call, claim);
    struct fault fault;
    if (claim->ticket.verdict != VERDICT_GRANTED)
        ticket_explain(&claim->ticket, &fault);
    else if (start_attempt(call, &fault))
        return;
    end(call, ENDING_STOPPED, &fault);
}

/* Relay. */

static void relay(struct call *call, struct str events) {
    struct sink *sink = call->sink;
    if (!sink)
        return;
    if (!call->is_open) {
        call->is_open = true;
        sink->ops->open(sink, call);
    }
    if (!sink->ops->write(sink, events) && !call->is_paused) {
        call->is_paused = true;
        fetch_pause(&call->attempt.fetch, true);
    }
}

static void restart_timer(struct call *call) {
    timer_set(&call->timer, call->is_finishing ? call->attempt.upstream->finish_timeout_ms
                                               : config_of(call)->server.heartbeat_interval_ms);
}

static void on_events(struct attempt *attempt, struct str bytes, enum message_kind kind) {
    struct call *call = CONTAINER_OF(attempt, struct call, attempt);
    relay(call, bytes);
    if (call->body.at) {
        buf_release(&call->body);
        buf_release(&attempt->headers);
    }
    if (kind == MESSAGE_CONTENT)
        call->is_finishing = reading_finished_choices(&attempt->reading) >= call->request.choices;
    if (kind == MESSAGE_CONTENT || !call->is_finishing) /* comments don't prolong a finished stream */
        restart_timer(call);
}

static void on_timer(struct timer *timer) {
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    if (call->is_paused) /* the silence is ours */
        return;
    if (call->is_finishing) {
        end(call, ENDING_COMPLETE, NULL);
        return;
    }
    relay(call, call->attempt.dialect->heartbeat);
    restart_timer(call);
}

void call_resume(struct call *call) {
    if (!call->is_paused)
        return;
    call->is_paused = false;
    fetch_pause(&call->attempt.fetch, false);
    restart_timer(call);
}

/* Closing a stream stops the provider, and its bill. A plain request that has left would be billed anyway,
 * and a stream that has finished has been, so those run on until their usage is known. */
void call_abandon(struct call *call) {
    call->sink->call = NULL;
    call->sink = NULL;
    if (call->request.stream ? call->is_finishing : call->attempt.fetch.delivered)
        call_resume(call);
    else
        end(call, ENDING_CANCELLED, NULL);
}

void call_abort_all(struct station *station) {
    struct fault fault;
    fault_set(&fault, FAULT_STOPPING, NULL, "Weir was stopped before this call ended.");
    LIST_EACH (link, &station->calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        end(call, call->is_finishing ? ENDING_COMPLETE : ENDING_STOPPED, call->is_finishing ? NULL : &fault);
    }
}

/* Settle and answer. */

static void log_settlement(const struct call *call, const struct fault *fault) {
    const struct entry *entry = &call->claim.entry;
    if (fault && fault->kind != FAULT_STOPPING)
        LOG(LOG_WARN, "%s: %s", id_format(call->id).text, fault->message);
    if (entry->flags & ENTRY_PASSED_HOLD)
        LOG(LOG_WARN, "%s: the provider billed $%s, which is more money or tokens than was held ($%s)",
            id_format(call->id).text, money_format(entry->pico_usd).text,
            money_format(entry->held.in[UNIT_USD]).text);
    LOG(LOG_DEBUG,
        "%s: project %.*s, model %s, upstream %s, status %" PRId64 ", %" PRId64 " in, %" PRId64 " out, $%s",
        id_format(call->id).text, STR_SHOWN(call->claim.label.parts[LABEL_PROJECT]), call->model->name.at,
        call->target->upstream->name.at, entry->http_status, usage_input(&entry->usage),
        usage_output(&entry->usage), money_format(entry->pico_usd).text);
}

/* Once the 200 has gone, an error can only be an event. No terminator follows it. */
static void write_error_event(struct call *call, const struct fault *fault) {
    const struct attempt *attempt = &call->attempt;
    struct buf error = {0}, event = {0};
    struct fault wrapped;
    if (!fault && !attempt->reply_is_error) {
        fault_set(&wrapped, FAULT_UPSTREAM_INVALID, NULL, "The upstream \"%s\" answered %d: %.*s",
                  attempt->upstream->name.at, attempt->status, STR_SHOWN(buf_str(&attempt->reply)));
        fault = &wrapped;
    }
    if (fault)
        attempt->dialect->write_error(&error, fault);
    attempt->dialect->write_error_event(&event, buf_str(fault ? &error : &attempt->reply));
    relay(call, buf_str(&event));
    buf_release(&error);
    buf_release(&event);
}

static void answer(struct call *call, struct sink *sink, enum ending ending, const struct fault *fault) {
    if (call->is_open) {
        if (ending == ENDING_COMPLETE)
            relay(call, call->attempt.dialect->terminator);
        else
            write_error_event(call, fault);
        sink->ops->close(sink);
    } else if (fault) {
        sink->ops->fail(sink, call, fault);
    } else {
        sink->ops->reply(sink, call, call->attempt.status, buf_str(&call->attempt.reply));
    }
}

static void on_reap(struct task *task) {
    call_free(CONTAINER_OF(task, struct call, reaper));
}

static void on_timer_closed(struct timer *timer) {
    call_free(CONTAINER_OF(timer, struct call, timer));
}

/* Every call comes here, and only the first time counts. It is freed later, as its callers may still look at
 * it. */
static void end(struct call *call, enum ending ending, const struct fault *fault) {
    if (call->is_over)
        return;
    call->is_over = true;
    attempt_stop(&call->attempt, false);
    if (call->claim.state == CLAIM_HELD) {
        bill_settle(&call->claim.entry, call->target, &call->quote, &call->attempt, ending);
        log_settlement(call, fault);
    }
    port_settle(&call->claim);
    if (call->sink) {
        call->sink->call = NULL;
        answer(call, call->sink, ending, fault);
    }

    call->reaper.run = on_reap;
    if (call->has_timer)
        timer_close(&call->timer, on_timer_closed);
    else
        loop_defer(call->station->loop, &call->reaper);
}
