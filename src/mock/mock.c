#include "mock/mock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/random.h"
#include "dialect/dialect.h"
#include "tokens/estimate.h"

/* One token each. A longer answer goes round again. */
static const char *const words[] = {" This", " is", " a",     " simulated", " answer", " from", " Weir",
                                    ".",     " No", " model", " was",       " called", "."};

const struct mock_behaviour mock_usual_behaviour = {.tokens = COUNT_OF(words), .tokens_per_second = 100};

const struct server_limits mock_limits = {
    .max_header_bytes = 1 << 20,
    .max_body_bytes = INT32_MAX,
    .max_connections = INT32_MAX,
    .header_timeout_ms = 60000,
    .body_timeout_ms = 60000,
    .send_timeout_ms = INT32_MAX,
    .idle_timeout_ms = INT32_MAX,
};

enum mishap {
    MISHAP_NONE,
    MISHAP_ERROR,
    MISHAP_CUT,
    MISHAP_STALL,
};

struct visitor {
    struct exchange exchange;
    struct answer *answer;
};

struct answer {
    struct visitor *visitor;
    const struct mock_behaviour *behaviour;
    struct timer timer;
    struct buf opening; /* of the reply's or each chunk's JSON, up to its choices */
    enum mishap mishap;
    uint64_t started_ms;
    int64_t prompt_tokens, tokens, sent, choices;
    bool stream, wants_usage;
};

static void send_json(struct exchange *exchange, int status, struct buf *body) {
    struct buf *head = exchange_answer(exchange, status);
    http_write_header(head, STR("content-type"), STR("application/json"));
    if (status == 429)
        http_write_header(head, STR("retry-after"), STR("1"));
    exchange_send(exchange, buf_str(body));
    buf_release(body);
}

static void on_refuse(struct exchange *exchange, const struct fault *fault) {
    struct buf body = {0};
    struct complaint complaint = complaint_of(fault);
    chat_dialect.write_error(&body, &complaint);
    send_json(exchange, fault_class_of(fault)->status, &body);
}

static void on_timer_closed(struct timer *timer) {
    struct answer *answer = CONTAINER_OF(timer, struct answer, timer);
    buf_release(&answer->opening);
    free(answer);
}

static void forget(struct answer *answer) {
    answer->visitor->answer = NULL;
    timer_close(&answer->timer, on_timer_closed);
}

static const char *word_at(int64_t index) {
    return words[(size_t)index % COUNT_OF(words)] + (index == 0);
}

static const char *finish_reason(const struct answer *answer) {
    return answer->tokens < answer->behaviour->tokens ? "length" : "stop";
}

static void write_usage(struct buf *out, const struct answer *answer) {
    int64_t output = answer->tokens * answer->choices;
    buf_printf(out,
               "],\"usage\":{\"prompt_tokens\":%" PRId64 ",\"completion_tokens\":%" PRId64
               ",\"total_tokens\":%" PRId64 "}}",
               answer->prompt_tokens, output, answer->prompt_tokens + output);
}

static void send_whole(struct answer *answer) {
    struct buf body = buf_take(&answer->opening);
    for (int64_t choice = 0; choice < answer->choices; choice++) {
        buf_printf(&body,
                   "%s{\"index\":%" PRId64
                   ",\"message\":{\"role\":\"assistant\",\"refusal\":null,\"content\":\"",
                   choice ? "," : "", choice);
        for (int64_t i = 0; i < answer->tokens; i++)
            buf_append(&body, str_from(word_at(i)));
        buf_printf(&body, "\"},\"logprobs\":null,\"finish_reason\":\"%s\"}", finish_reason(answer));
    }
    write_usage(&body, answer);
    send_json(&answer->visitor->exchange, 200, &body);
}

/* Sends a chunk of each choice: token number `index`, or after the last of them the finish reason. Returns
 * whether the client is keeping up. */
static bool send_chunks(struct answer *answer, int64_t index) {
    struct buf events = {0};
    for (int64_t choice = 0; choice < answer->choices; choice++) {
        buf_printf(&events, "data: %.*s{\"index\":%" PRId64 ",\"delta\":{%s", (int)answer->opening.len,
                   answer->opening.at, choice, index == 0 ? "\"role\":\"assistant\"," : "");
        if (index < answer->tokens)
            buf_printf(&events, "\"content\":\"%s\"},\"finish_reason\":null}]}\n\n", word_at(index));
        else
            buf_printf(&events, "},\"finish_reason\":\"%s\"}]}\n\n", finish_reason(answer));
    }
    if (index == answer->tokens && answer->wants_usage) {
        buf_printf(&events, "data: %.*s", (int)answer->opening.len, answer->opening.at);
        write_usage(&events, answer);
        buf_append(&events, STR("\n\n"));
    }
    if (index == answer->tokens)
        buf_append(&events, chat_dialect.terminator);
    bool keeping_up = exchange_write(&answer->visitor->exchange, buf_str(&events));
    buf_release(&events);
    return keeping_up;
}

static void finish(struct answer *answer) {
    struct exchange *exchange = &answer->visitor->exchange;
    if (answer->mishap == MISHAP_STALL)
        return;
    if (answer->mishap == MISHAP_ERROR) {
        struct buf body = {0};
        buf_append(&body,
                   STR("{\"error\":{\"message\":\"This failure is simulated.\",\"type\":\"simulated_error\","
                       "\"param\":null,\"code\":\"simulated\"}}"));
        send_json(exchange, (int)answer->behaviour->error_status, &body);
    } else if (answer->mishap == MISHAP_CUT) {
        exchange_cut(exchange);
    } else if (answer->stream) {
        send_chunks(answer, answer->tokens);
        exchange_finish(exchange);
    } else {
        send_whole(answer);
    }
    forget(answer);
}

static void advance(struct answer *answer) {
    const struct mock_behaviour *behaviour = answer->behaviour;
    int64_t elapsed_ms = (int64_t)(loop_now_ms(answer->visitor->exchange.conn.loop) - answer->started_ms);
    int64_t last = answer->mishap == MISHAP_NONE ? answer->tokens : (answer->tokens + 1) / 2;
    for (; answer->sent < last; answer->sent++) {
        int64_t due_ms =
            behaviour->first_token_ms +
            (behaviour->tokens_per_second ? answer->sent * 1000 / behaviour->tokens_per_second : 0);
        if (due_ms > elapsed_ms) {
            timer_set(&answer->timer, due_ms - elapsed_ms);
            return;
        }
        if (answer->mishap == MISHAP_ERROR)
            break;
        if (answer->stream && !send_chunks(answer, answer->sent)) {
            answer->sent++;
            return;
        }
    }
    finish(answer);
}

static void on_timer(struct timer *timer) {
    advance(CONTAINER_OF(timer, struct answer, timer));
}

static enum mishap draw_mishap(struct mock *mock) {
    const struct mock_behaviour *behaviour = mock->behaviour;
    int64_t draw = (int64_t)random_below(&mock->random, 100);
    if ((draw -= behaviour->error_percent) < 0)
        return MISHAP_ERROR;
    if ((draw -= behaviour->cut_percent) < 0)
        return MISHAP_CUT;
    return draw < behaviour->stall_percent ? MISHAP_STALL : MISHAP_NONE;
}

static bool start_answer(struct visitor *visitor, const struct request *request, struct fault *fault) {
    struct mock *mock = CONTAINER_OF(visitor->exchange.server, struct mock, server);
    struct answer *answer = visitor->answer = malloc(sizeof *answer);
    if (!answer)
        return FAIL_NO_MEMORY(fault);
    *answer = (struct answer){
        .visitor = visitor,
        .behaviour = mock->behaviour,
        .mishap = draw_mishap(mock),
        .started_ms = loop_now_ms(mock->server.loop),
        .prompt_tokens = tokens_estimate(request->body),
        .tokens = request->cap ? MIN(request->cap, mock->behaviour->tokens) : mock->behaviour->tokens,
        .choices = request->choices,
        .stream = request->stream,
        .wants_usage = request->wants_usage,
    };
    buf_printf(&answer->opening,
               "{\"id\":\"chatcmpl-simulated-%" PRIu64 "\",\"object\":\"chat.completion%s\",\"created\":%lld,"
               "\"model\":%.*s,\"choices\":[",
               ++mock->answers, request->stream ? ".chunk" : "", (long long)time(NULL),
               (int)request->model_value.len, request->model_value.at);
    timer_init(&answer->timer, mock->server.loop, on_timer);
    if (answer->stream && answer->mishap != MISHAP_ERROR) {
        http_write_header(exchange_answer(&visitor->exchange, 200), STR("content-type"),
                          STR("text/event-stream"));
        exchange_stream(&visitor->exchange);
    }
    advance(answer);
    return true;
}

static void on_request(struct exchange *exchange) {
    struct str target = http_target(&exchange->request), path = str_take_until(&target, '?');
    if (str_equal(path, STR("/v1/models"))) {
        struct buf body = {0};
        buf_append(
            &body,
            STR("{\"object\":\"list\",\"data\":[{\"id\":\"simulated\",\"object\":\"model\",\"created\":0,"
                "\"owned_by\":\"weir\"}]}"));
        send_json(exchange, 200, &body);
        return;
    }
    struct fault fault;
    struct arena arena = {0};
    struct request request = {0};
    const struct json *body = NULL;
    if (exchange->request.parser.method == HTTP_POST && str_equal(path, STR("/v1/chat/completions")))
        body = json_read(exchange->conn.loop->json, buf_str(&exchange->body), JSON_REPLY_LIMITS, &fault);
    else
        fault_set(&fault, FAULT_NOT_FOUND, NULL,
                  "The mock serves POST /v1/chat/completions and GET /v1/models.");
    if (!body || !dialect_read_request(&chat_dialect, body, &arena, &request, &fault) ||
        !start_answer((struct visitor *)exchange, &request, &fault))
        on_refuse(exchange, &fault);
    arena_release(&arena);
}

static void on_drained(struct exchange *exchange) {
    advance(((struct visitor *)exchange)->answer);
}

static void on_abandoned(struct exchange *exchange) {
    forget(((struct visitor *)exchange)->answer);
}

void mock_init(struct mock *mock, struct loop *loop, struct server_site *site,
               const struct mock_behaviour *behaviour) {
    static const struct server_handler handler = {
        .exchange_size = sizeof(struct visitor),
        .request = on_request,
        .refuse = on_refuse,
        .drained = on_drained,
        .abandoned = on_abandoned,
    };
    server_init(&mock->server, loop, site, &handler);
    mock->behaviour = behaviour;
    mock->random = (uint64_t)behaviour->seed;
}
