#include "api/ordering.h"

#include "api/petition.h"
#include <ctype.h>

/* No header goes on that could choose an account, or hide the usage. */
static bool belongs_to(const struct dialect *dialect, struct str name) {
    if (dialect == &messages_dialect)
        return str_starts_with(name, STR("anthropic-")) &&
               !str_is_among(name, "anthropic-workspace-id anthropic-organization-id");
    return str_is_among(
        name, "openai-beta x-codex-beta-features x-codex-turn-state x-openai-internal-codex-responses-lite");
}

static void gather_headers(const struct http_reader *request, const struct dialect *dialect,
                           struct buf *out) {
    struct http_field field;
    for (struct str fields = http_fields(request); http_next_field(&fields, &field);) {
        char name[64];
        size_t len = 0;
        for (; len < field.name.len && len < sizeof name; len++)
            name[len] = (char)tolower((unsigned char)field.name.at[len]);
        if (len == field.name.len && belongs_to(dialect, (struct str){name, len}))
            http_write_header(out, (struct str){name, len}, str_trim(field.value));
    }
}

static bool has_parameter(struct str query, struct str wanted) {
    while (query.len)
        if (str_equal(str_take_until(&query, '&'), wanted))
            return true;
    return false;
}

/* Its path ends in "MODEL:METHOD". */
static bool read_gemini_path(struct str path, struct str query, struct buf *decoded, struct order *order,
                             struct fault *fault) {
    url_decode(decoded, str_between(str_find(path, STR("/models/")) + strlen("/models/"), str_end(path)));
    const char *colon = decoded->len ? memrchr(decoded->at, ':', decoded->len) : NULL;
    for (order->action = 0; colon && order->action < ACTION_STREAM; order->action++) {
        if (!str_equal(str_between(colon, decoded->at + decoded->len), gemini_dialect.paths[order->action]))
            continue;
        order->model = str_between(decoded->at, colon);
        order->action = order->action == ACTION_ANSWER_AS_ARRAY && has_parameter(query, STR("alt=sse"))
                            ? ACTION_STREAM
                            : order->action;
        return true;
    }
    return FAIL(fault, FAULT_NOT_FOUND,
                "The path must end in :generateContent, :streamGenerateContent or :countTokens.");
}

bool client_start_call(struct client *client, struct fault *fault) {
    struct station *station = client_station(client);
    const struct http_reader *request = &client->exchange.request;
    const struct dialect *dialect = client->route->dialect;
    struct str query = http_target(request), path = str_take_until(&query, '?');
    client->id = port_new_id(station->port);
    client->sink.ops = &client_sink_ops;
    struct order order = {client->id,
                          client->key,
                          dialect,
                          client->route->action,
                          .is_beta = dialect == &messages_dialect && has_parameter(query, STR("beta=true")),
                          .tag = http_header(request, STR("x-weir-tag")),
                          .user = http_header(request, STR("x-weir-user")),
                          .heading = {request, .path = path}};
    struct str timeout = http_header(request, STR("x-weir-timeout"));
    if (timeout.len &&
        (!duration_parse(timeout, &order.timeout_ms) || order.timeout_ms < 1 || order.timeout_ms > INT32_MAX))
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "x-weir-timeout must be a length of time with its unit, such as 30s.");
    struct buf space = {0};
    if (dialect == &messages_dialect || dialect == &responses_dialect)
        gather_headers(request, dialect, &space);
    order.headers = buf_str(&space);
    bool ok = (dialect != &gemini_dialect || read_gemini_path(path, query, &space, &order, fault)) &&
              (!space.failure || FAIL_NO_MEMORY(fault));
    if (ok) {
        order.body = buf_take(&client->exchange.body);
        ok = submission_is_wanted(&order) ? submission_start(client, &order, fault)
                                          : call_start(station, &order, &client->sink, fault);
    }
    buf_release(&space);
    return ok;
}
