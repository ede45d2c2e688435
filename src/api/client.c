#include "api/client.h"

#include <inttypes.h>

#include "base/log.h"

#define JSON_TYPE STR("application/json")

static struct client *client_of(struct sink *sink) {
    return CONTAINER_OF(sink, struct client, sink);
}

static void write_count_header(struct buf *head, struct str name, int64_t count) {
    buf_append(head, name);
    buf_append(head, STR(": "));
    buf_append_decimal(head, (uint64_t)count);
    buf_append(head, STR("\r\n"));
}

struct buf *client_answer(struct client *client, int status, struct str content_type) {
    struct buf *head = exchange_answer(&client->exchange, status);
    struct id_text id = id_format(client->id ? client->id : port_new_id(client_station(client)->port));
    client->id = 0;
    http_write_header(head, STR("content-type"), content_type);
    http_write_header(head, STR("x-request-id"), str_from(id.text));
    if (client->dialect == &messages_dialect)
        http_write_header(head, STR("request-id"), str_from(id.text));
    return head;
}

struct buf *client_start_fault(struct client *client, const struct fault *fault) {
    const struct fault_class *class = fault_class_of(fault);
    struct buf *head = client_answer(client, class->status, JSON_TYPE);
    counters_add(&client_station(client)->counters, TOPIC_ERRORS, str_from(class->code), STR(""), 0, 1);
    if (class->retry == RETRY_NEVER)
        buf_append(head, STR("x-should-retry: false\r\n"));
    if (class->retry == RETRY_SOON)
        buf_append(head, STR("retry-after: 1\r\n"));
    if (class->status == 401)
        buf_append(head, STR("www-authenticate: Bearer\r\n"));
    return head;
}

static void send_fault(struct client *client, const struct fault *fault) {
    struct buf body = {0};
    struct complaint complaint = complaint_of(fault);
    (client->dialect ? client->dialect : &chat_dialect)->write_error(&body, &complaint);
    exchange_send(&client->exchange, buf_str(&body));
    buf_release(&body);
}

/* A store's own words may name its addresses and paths, which are for the admin. */
void client_send_fault(struct client *client, const struct fault *fault) {
    static const struct fault unavailable = {
        FAULT_STORE, .message = "Weir cannot use its store just now. Try again shortly."};
    if (fault->kind == FAULT_STORE && (client->key || client->is_anonymous)) {
        LOG(LOG_WARN, "a request was answered 503: %s", fault->message);
        fault = &unavailable;
    }
    send_fault(client, fault);
}

static void write_cache_headers(struct buf *head, const struct recall *recall) {
    const struct memo *memo = recall->source ? recall->memo : NULL;
    http_write_header(head, STR("x-weir-cache"), entry_cache_name(recall->source));
    if (recall->saved.in[UNIT_TOKENS]) {
        struct money_text saved = money_format(recall->saved.in[UNIT_USD]);
        http_write_header(head, STR("x-weir-saved-usd"), str_from(saved.text));
    }
    if (!memo)
        return;
    buf_append(head, STR("x-weir-attempts: 0\r\nx-weir-cost-usd: 0\r\n"));
    write_count_header(head, STR("age"),
                       MAX(calendar_now_us() / 1000 - memo->numbers[MEMO_STORED_MS], 0) / 1000);
    http_write_header(head, STR("x-weir-target"), memo->texts[MEMO_TARGET]);
    if (memo->texts[MEMO_DROPPED].len)
        http_write_header(head, STR("x-weir-dropped"), memo->texts[MEMO_DROPPED]);
    if (recall->similarity > 0)
        buf_printf(head, "x-weir-similarity: %.3f\r\n", (double)recall->similarity);
}

static void write_call_headers(struct buf *head, const struct call *call) {
    static const char *const injections[] = {"", "delay", "abort", "delay, abort"};
    const struct leg *leg = call->leg;
    if (call->injected)
        http_write_header(head, STR("x-weir-fault"), str_from(injections[call->injected]));
    if (call->recall)
        write_cache_headers(head, call->recall);
    if (call->downgraded_from)
        http_write_header(head, STR("x-weir-downgraded-from"), call->downgraded_from->name);
    if (leg && leg->passage.legend.dropped.len && (call->attempts || leg->attempt.status))
        http_write_header(head, STR("x-weir-dropped"), buf_str(&leg->passage.legend.dropped));
    if (!leg || !call->attempts)
        return;
    http_write_header(head, STR("x-weir-target"), leg->stop.target->title);
    write_count_header(head, STR("x-weir-attempts"), call->attempts);
    if (leg->stop.stage != call->brief.itinerary.stages)
        http_write_header(head, STR("x-weir-fallback"), leg->stop.stage->model->name);
    if (leg->imposed_cap)
        write_count_header(head, STR("x-weir-output-cap"), leg->imposed_cap);
    if (call->is_over) {
        struct money_text cost = money_format(call->pico_usd);
        http_write_header(head, STR("x-weir-cost-usd"), str_from(cost.text));
    }
    if (!leg->attempt.headers.failure)
        buf_append(head, buf_str(&leg->attempt.headers));
}

static void write_wait_headers(struct buf *head, int64_t wait_ms) {
    write_count_header(head, STR("retry-after"), (wait_ms + 999) / 1000);
    write_count_header(head, STR("retry-after-ms"), wait_ms);
}

/* In the form that OpenAI's have. */
static void write_rate_headers(struct buf *head, const struct obstacle *obstacle) {
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
        const struct gauge *gauge = &obstacle->gauges[flow];
        const char *name = flow == FLOW_TOKENS ? "tokens" : "requests";
        if (gauge->per_minute)
            buf_printf(head,
                       "x-ratelimit-limit-%s: %" PRId64 "\r\nx-ratelimit-remaining-%s: %" PRId64
                       "\r\nx-ratelimit-reset-%s: %" PRId64 ".%03ds\r\n",
                       name, gauge->per_minute, name, gauge->remaining, name, gauge->full_in_ms / 1000,
                       (int)(gauge->full_in_ms % 1000));
    }
    /* Nobody knows when a parallel slot will be free. */
    int64_t wait_ms = obstacle->kind == OBSTACLE_PARALLEL ? 1000 : obstacle->clears_in_ms;
    if (wait_ms != NEVER)
        write_wait_headers(head, wait_ms);
}

static void on_reply(struct sink *sink, const struct call *call, const struct answer *answer) {
    /* Whatever else a provider sends, no browser should run it as a page of Weir's. */
    struct str type = answer->is_json ? JSON_TYPE : STR("text/plain; charset=utf-8");
    write_call_headers(client_answer(client_of(sink), answer->status, type), call);
    exchange_send(&client_of(sink)->exchange, answer->body);
}

static void on_fail(struct sink *sink, const struct call *call, const struct fault *fault) {
    struct client *client = client_of(sink);
    struct buf *head = client_start_fault(client, fault);
    write_call_headers(head, call);
    if (fault->kind == FAULT_RATE_LIMITED || fault->kind == FAULT_OVER_RATE_LIMIT)
        write_rate_headers(head, call_obstacle(call));
    if (fault->kind == FAULT_UPSTREAM_THROTTLED)
        write_wait_headers(head, call->retry_after_ms);
    send_fault(client, fault);
}

static void on_open(struct sink *sink, const struct call *call) {
    struct buf *head = client_answer(client_of(sink), 200, STR("text/event-stream; charset=utf-8"));
    buf_append(head,
               STR("cache-control: no-cache\r\nx-accel-buffering: no\r\n")); /* the second is for nginx */
    write_call_headers(head, call);
    exchange_stream(&client_of(sink)->exchange);
}

static bool on_write(struct sink *sink, struct str events) {
    return exchange_write(&client_of(sink)->exchange, events);
}

static void on_close(struct sink *sink, const struct call *call) {
    (void)call;
    exchange_finish(&client_of(sink)->exchange);
}

const struct sink_ops client_sink_ops = {on_reply, on_fail, on_open, on_write, .close = on_close};
