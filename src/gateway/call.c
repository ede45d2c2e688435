/* The life of a call, in order: read, route, hold, attempt, relay, settle, answer. */
#include "gateway/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "gateway/answer.h"
#include "gateway/routing.h"
#include "gateway/tracing.h"

enum {
    RECOUNT_MS = 10000
};

static void end(struct call *call, enum ending ending, const struct fault *fault);
static void retire(struct call *call);
static void on_counted(struct census *census);
static void on_decided(struct claim *claim);
static void on_events(struct attempt *attempt, struct str bytes, enum message_kind kind);
static void on_timer(struct timer *timer);

static const struct config *config_of(const struct call *call) {
    return call->station->gateway->config;
}

static void call_free(struct call *call) {
    list_remove(&call->link);
    attempt_fini(&call->attempt);
    passage_release(&call->passage);
    buf_release(&call->envelope.provider_id);
    buf_release(&call->claim.marks);
    buf_release(&call->body);
    arena_release(&call->arena);
    free(call);
}

/* Read and route. */

static bool read_request(struct call *call, const struct order *order, struct fault *fault) {
    const struct config_server *server = &config_of(call)->server;
    struct json_limits limits = {(size_t)server->max_json_depth, (size_t)server->max_json_values};
    struct asking *asking = &call->asking;
    asking->dialect = order->dialect;
    asking->is_beta = order->is_beta;
    asking->request.action = order->action;
    asking->request.has_long_window = order->headers.len && str_find(order->headers, STR("context-1m"));
    if ((order->headers.len && !(asking->headers = arena_copy(&call->arena, order->headers)).at) ||
        (order->model.len && !(asking->request.model = arena_copy(&call->arena, order->model)).at))
        return FAIL_NO_MEMORY(fault);
    asking->tree = json_read(call->station->loop->json, str_skip_bom(buf_str(&call->body)), limits, fault);
    return asking->tree &&
           dialect_read_request(asking->dialect, asking->tree, &call->arena, &asking->request, fault);
}

/* The caller's own words are copied, since they must outlast the request. One that is too long is cut short.
 */
static bool label_with(struct call *call, enum label_part part, struct str text, struct fault *fault) {
    if (text.len == 0)
        return true;
    if (!utf8_is_valid(text))
        return FAIL(fault, FAULT_BAD_REQUEST, "The headers x-weir-tag and x-weir-user must be UTF-8.");
    size_t len = MIN(text.len, LABEL_PART_BYTES);
    while (len < text.len && (text.at[len] & 0xC0) == 0x80)
        len--;
    call->claim.label.parts[part] = arena_copy(&call->arena, (struct str){text.at, len});
    return call->claim.label.parts[part].at || FAIL_NO_MEMORY(fault);
}

static bool route_to(struct call *call, const struct model *model, struct fault *fault) {
    struct account *key = call->claim.ticket.key;
    call->model = model;
    const struct target *target = routing_pick_target(model, &call->asking, &call->station->random);
    call->envelope.model = model->name;
    call->claim.ticket.downgrade_at = 0;
    if (!call->downgraded_from && can_translate(call->asking.dialect, &chat_dialect) &&
        !relics_bind(call->asking.request.relics))
        call->cheaper = routing_cheaper_model(config_of(call), key, model, &call->claim.ticket.downgrade_at);

    struct str *parts = call->claim.label.parts;
    parts[LABEL_PROJECT] = key->parent->name;
    parts[LABEL_KEY] = key->name;
    parts[LABEL_MODEL] = model->name;
    parts[LABEL_UPSTREAM] = target->upstream->name;
    parts[LABEL_UPSTREAM_MODEL] = target->model;
    return passage_prepare(&call->passage, &call->asking, target, call->station, fault);
}

/* Hold. Most calls are admitted on the size of their bodies. One that isn't is counted, and asks again. */

static struct quotation quotation_of(const struct call *call) {
    const struct passage *passage = &call->passage;
    return (struct quotation){passage->request,
                              &passage->prompt,
                              passage->target,
                              passage->dialect,
                              passage_can_be_recounted(passage),
                              call->guard,
                              config_of(call)->admission.estimate_margin};
}

static void count_prompt(struct call *call) {
    call->census = (struct census){call->passage.dialect, call->passage.request,
                                   quote_encoding(call->passage.target), .done = on_counted};
    call->is_counting = true;
    census_start(&call->census, call->station);
}

static bool ask_for_hold(struct call *call, struct fault *fault) {
    struct quotation asked = quotation_of(call);
    enum verdict verdict = quote_make(&asked, &call->quote, &call->claim, fault);
    if (verdict == VERDICT_GRANTED)
        port_hold(call->station->port, &call->claim);
    else if (verdict == VERDICT_COUNT_FIRST)
        count_prompt(call);
    return verdict != VERDICT_REFUSED;
}

/* For a client that asked only for the count, of a provider that gives none. */
static void answer_with_count(struct call *call) {
    struct quotation asked = quotation_of(call);
    buf_printf(&call->attempt.reply, "{\"%s\":%" PRId64 "}", call->asking.dialect->count_name,
               quote_estimate_input(&asked));
    call->attempt.status = 200;
    call->attempt.is_json = true;
    end(call, ENDING_COMPLETE, NULL);
}

static void on_counted(struct census *census) {
    struct call *call = CONTAINER_OF(census, struct call, census);
    struct fault fault;
    call->is_counting = false;
    call->passage.prompt.is_counted = true;
    call->passage.prompt.count = census->count;
    call->passage.prompt.encoding = census->encoding;
    if (call->is_over)
        retire(call);
    else if (census->ok && call->claim.state == CLAIM_HELD)
        answer_with_count(call);
    else if (!(census->ok ? ask_for_hold(call, &fault) : FAIL_NO_MEMORY(&fault)))
        end(call, ENDING_STOPPED, &fault);
}

static void on_recounted(void *context, int64_t tokens) {
    struct call *call = context;
    struct fault fault;
    call->recount = NULL;
    timer_clear(&call->timer);
    call->passage.prompt.is_recounted = true;
    call->passage.prompt.providers_count = tokens;
    if (!ask_for_hold(call, &fault))
        end(call, ENDING_STOPPED, &fault);
}

static bool route_and_ask(struct call *call, struct fault *fault) {
    return relics_check_owner(call->asking.request.relics, call->claim.ticket.key->parent->name, fault) &&
           route_to(call, call->model, fault) && ask_for_hold(call, fault);
}

static void on_traced(void *context, const struct fault *failure) {
    struct call *call = context;
    struct fault fault;
    call->is_tracing = false;
    if (call->is_over)
        retire(call);
    else if (failure || !route_and_ask(call, &fault))
        end(call, ENDING_STOPPED, failure ? failure : &fault);
}

static bool begin(struct call *call, const struct order *order, struct fault *fault) {
    if (call->station->is_stopping)
        return FAIL(fault, FAULT_STOPPING, "Weir is stopping.");
    if (!read_request(call, order, fault) || !label_with(call, LABEL_TAG, order->tag, fault) ||
        !label_with(call, LABEL_USER, order->user.len ? order->user : call->asking.request.user, fault))
        return false;
    if (!(call->model = routing_find_model(config_of(call), order->key, call->asking.request.model, fault)))
        return false;
    if (relics_recall(call->asking.request.relics, call->station->gateway->store))
        return route_and_ask(call, fault);
    call->asking.tree = NULL;
    call->is_tracing = tracing_start(call->asking.request.relics, call->station, on_traced, call);
    return call->is_tracing || FAIL_NO_MEMORY(fault);
}

bool call_start(struct station *station, struct order *order, struct sink *sink, struct fault *fault) {
    struct call *call = calloc(1, sizeof *call);
    if (!call) {
        buf_release(&order->body);
        return FAIL_NO_MEMORY(fault);
    }
    call->id = call->claim.entry.id = order->id;
    call->station = call->attempt.station = station;
    call->envelope = (struct envelope){order->id, .created_s = (order->id >> ID_TIME_SHIFT) / 1000000};
    call->claim.ticket.key = order->key;
    call->claim.decided = on_decided;
    call->guard = account_guard(order->key);
    call->body = buf_take(&order->body);
    if (!begin(call, order, fault)) {
        call_free(call);
        return false;
    }
    call->sink = sink;
    sink->call = call;
    list_append(&station->calls, &call->link);
    return true;
}

/* Attempt. */

static void on_attempt_ended(struct attempt *attempt, enum ending ending, const struct fault *fault) {
    end(CONTAINER_OF(attempt, struct call, attempt), ending, fault);
}

static void start_timer(struct call *call, int64_t after_ms) {
    if (!call->has_timer)
        timer_init(&call->timer, call->station->loop, on_timer);
    call->has_timer = true;
    timer_set(&call->timer, after_ms);
}

static bool start_recount(struct call *call, struct fault *fault) {
    start_timer(call, RECOUNT_MS);
    return (call->recount =
                recount_start(&call->passage, &call->asking, call->station, on_recounted, call)) ||
           FAIL_NO_MEMORY(fault);
}

static bool start_attempt(struct call *call, struct fault *fault) {
    static const struct attempt_ops ops = {on_events, on_attempt_ended};
    const struct passage *passage = &call->passage;
    const struct upstream *upstream = passage->target->upstream;
    bool is_translated = passage->dialect != call->asking.dialect;
    if (call->claim.is_free && (is_translated || !passage_can_be_recounted(passage))) {
        count_prompt(call);
        return true;
    }
    int64_t cap = call->claim.ticket.cap;
    call->imposed_cap = cap < call->quote.natural_cap ? cap : 0;
    struct edits edits = {
        .quoted_model = passage_quoted_model(passage),
        .cap = call->quote.needs_cap || call->imposed_cap ? cap : 0,
        .cap_name =
            passage->dialect->cap_name ? passage->dialect->cap_name : cap_field_names[upstream->cap_field],
        .asks_usage = upstream->stream_usage,
        .lowers_thinking = call->imposed_cap || (is_translated && passage->dialect->requires_cap),
    };
    call->attempt.ops = &ops;
    call->attempt.asking = &call->asking;
    call->attempt.passage = passage;
    call->attempt.envelope = &call->envelope;
    call->attempt.marks = &call->claim.marks;
    if (call->asking.request.stream)
        start_timer(call, config_of(call)->server.heartbeat_interval_ms);
    return attempt_start(&call->attempt, &edits, fault);
}

static void explain_refusal(const struct call *call, struct fault *fault) {
    ticket_explain(&call->claim.ticket, fault);
    size_t len = strlen(fault->message);
    if (fault->kind == FAULT_BUDGET_EXCEEDED && !call->passage.prompt.providers_count &&
        (call->passage.request->has_outside_input || call->passage.target->facts.runs_tools))
        snprintf(fault->message + len, sizeof fault->message - len,
                 " Files, links and a provider's own tools can fill the context window, so all %" PRId64
                 " tokens of it are held.",
                 call->quote.input_bound);
}

static void on_decided(struct claim *claim) {
    struct call *call = CONTAINER_OF(claim, struct call, claim);
    struct fault fault;
    bool goes_on = false;
    if (claim->ticket.verdict == VERDICT_GRANTED) {
        goes_on = start_attempt(call, &fault);
    } else if (claim->ticket.verdict == VERDICT_COUNT_FIRST) {
        count_prompt(call);
        goes_on = true;
    } else if (claim->ticket.verdict == VERDICT_RECOUNT) {
        goes_on = start_recount(call, &fault);
    } else if (claim->ticket.verdict == VERDICT_DOWNGRADE) {
        call->downgraded_from = call->model;
        goes_on = route_to(call, call->cheaper, &fault) && ask_for_hold(call, &fault);
    } else {
        explain_refusal(call, &fault);
    }
    if (!goes_on)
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
    if (!sink->ops->write(sink, events) && !call->attempt.is_paused)
        attempt_pause(&call->attempt, true);
}

static void restart_timer(struct call *call) {
    timer_set(&call->timer, call->is_finishing ? call->attempt.upstream->finish_timeout_ms
                                               : config_of(call)->server.heartbeat_interval_ms);
}

static void on_events(struct attempt *attempt, struct str bytes, enum message_kind kind) {
    struct call *call = CONTAINER_OF(attempt, struct call, attempt);
    if (bytes.len)
        relay(call, bytes);
    if (call->body.at && attempt->has_content) {
        buf_release(&call->body);
        buf_release(&call->passage.body);
        buf_release(&attempt->headers);
    }
    if (kind == MESSAGE_CONTENT)
        call->is_finishing = reading_is_finished(&attempt->reading);
    if (call->is_finishing ? kind == MESSAGE_CONTENT
                           : bytes.len > 0) /* comments don't prolong a finished stream */
        restart_timer(call);
}

static void send_heartbeat(struct call *call) {
    struct buf heartbeat = {0};
    if (call->asking.dialect->ignores_comments && !call->envelope.has_begun)
        attempt_open_stream(&call->attempt);
    if (call->is_over)
        return;
    call->asking.dialect->write_heartbeat(&heartbeat, &call->envelope);
    relay(call, heartbeat.failure ? STR("") : buf_str(&heartbeat));
    buf_release(&heartbeat);
    restart_timer(call);
}

static void on_timer(struct timer *timer) {
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    if (call->attempt.is_paused) /* the silence is ours */
        return;
    if (call->recount) {
        recount_cancel(call->recount);
        on_recounted(call, 0);
    } else if (call->is_finishing) {
        attempt_complete(&call->attempt);
    } else if (call->asking.request.stream) {
        send_heartbeat(call);
    } else {
        end(call, ENDING_CANCELLED, NULL);
    }
}

void call_resume(struct call *call) {
    if (!call->attempt.is_paused)
        return;
    attempt_pause(&call->attempt, false);
    restart_timer(call);
}

/* Closing a stream stops the provider, and its bill. A plain request that has left would be billed anyway,
 * and a stream that has finished has been, so those run on until their usage is known. */
void call_abandon(struct call *call) {
    call->sink->call = NULL;
    call->sink = NULL;
    if (call->is_finishing)
        call_resume(call);
    else if (!call->asking.request.stream && call->attempt.fetch.delivered)
        start_timer(call, call->attempt.upstream->origin.idle_timeout_ms);
    else
        end(call, ENDING_CANCELLED, NULL);
}

void call_abort_all(struct station *station) {
    struct fault fault;
    fault_set(&fault, FAULT_STOPPING, NULL, "Weir was stopped before this call ended.");
    station->is_stopping = true;
    LIST_EACH (link, &station->calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (call->is_finishing && !call->is_over)
            attempt_complete(&call->attempt);
        end(call, ENDING_STOPPED, &fault);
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
        call->passage.target->upstream->name.at, entry->http_status, usage_input(&entry->usage),
        usage_output(&entry->usage), money_format(entry->pico_usd).text);
}

static void answer(struct call *call, struct sink *sink, enum ending ending, const struct fault *fault) {
    struct buf text = {0};
    if (call->is_open || (ending == ENDING_COMPLETE && call->asking.request.stream)) {
        answer_end_stream(call, ending, fault, &text);
        relay(call, text.failure ? STR("") : buf_str(&text));
        sink->ops->close(sink);
    } else if (fault) {
        sink->ops->fail(sink, call, fault);
    } else {
        struct answer whole = answer_whole(call, ending, &text);
        sink->ops->reply(sink, call, &whole);
    }
    buf_release(&text);
}

static void on_reap(struct task *task) {
    call_free(CONTAINER_OF(task, struct call, reaper));
}

static void on_timer_closed(struct timer *timer) {
    call_free(CONTAINER_OF(timer, struct call, timer));
}

static void retire(struct call *call) {
    call->reaper.run = on_reap;
    if (call->has_timer)
        timer_close(&call->timer, on_timer_closed);
    else
        loop_defer(call->station->loop, &call->reaper);
}

/* Every call comes here, and only the first time counts. It is freed later, as its callers may still look at
 * it. */
static void end(struct call *call, enum ending ending, const struct fault *fault) {
    if (call->is_over)
        return;
    call->is_over = true;
    attempt_stop(&call->attempt, false);
    if (call->claim.state == CLAIM_HELD) {
        struct quotation asked = quotation_of(call);
        bill_settle(&call->claim, &asked, &call->quote, &call->attempt, ending);
        log_settlement(call, fault);
    }
    port_settle(&call->claim);
    if (call->sink) {
        call->sink->call = NULL;
        answer(call, call->sink, ending, fault);
    }

    if (call->recount)
        recount_cancel(call->recount);
    if (call->is_counting)
        census_cancel(&call->census);
    else if (!call->is_tracing)
        retire(call);
}
