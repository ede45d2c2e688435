#include "forge/courier.h"

#include "base/calendar.h"

enum {
    MOST_REPLY_BYTES = 32 << 20,
    USUAL_REST_S = 60, /* which GitHub asks for when it names no time */
    LONGEST_REST_S = 3600,
};

static struct courier *courier_of(struct fetch *fetch) {
    return CONTAINER_OF(fetch, struct courier, fetch);
}

static void rest(struct courier *courier, int64_t seconds) {
    courier->rests_until_ms = calendar_now_us() / 1000 + MIN(MAX(seconds, 1), LONGEST_REST_S) * 1000;
}

/* GitHub's headers of rate limits start with "x-", and GitLab's don't. */
static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    struct courier *courier = courier_of(fetch);
    int64_t retry_after_s = UNSET, reset_s = UNSET;
    bool is_spent = false;
    struct http_field field;
    for (struct str fields = reply->fields; http_next_field(&fields, &field);) {
        struct str name = field.name, value = str_trim(field.value);
        if (name.len > 2 && str_equal_nocase((struct str){name.at, 2}, STR("x-")))
            name = str_after(name, 2);
        if (str_equal_nocase(name, STR("retry-after")) && !str_to_count(value, &retry_after_s))
            retry_after_s = USUAL_REST_S;
        if (str_equal_nocase(name, STR("ratelimit-reset")) && !str_to_count(value, &reset_s))
            reset_s = UNSET;
        is_spent |= str_equal_nocase(name, STR("ratelimit-remaining")) && str_equal(value, STR("0"));
        courier->has_next_page |=
            value.len && (str_equal_nocase(name, STR("next-page")) ||
                          (str_equal_nocase(name, STR("link")) && str_find(value, STR("rel=\"next\""))));
    }
    courier->status = reply->status;
    courier->is_limited =
        reply->status == 429 || (reply->status == 403 && (is_spent || retry_after_s != UNSET));
    if (retry_after_s != UNSET && reply->status >= 400)
        rest(courier, retry_after_s);
    else if (is_spent && reset_s != UNSET)
        rest(courier, reset_s - calendar_now_us() / 1000000);
    else if (courier->is_limited)
        rest(courier, USUAL_REST_S);
}

static void on_body(struct fetch *fetch, struct str bytes) {
    struct courier *courier = courier_of(fetch);
    buf_append(&courier->reply, bytes);
    if (courier->reply.failure) {
        courier_abandon(courier, "sent more than Weir can take");
        courier->done(courier);
    }
}

/* Only their words tell some of GitHub's secondary limits from a lack of permission, or a bad comment. */
static bool speaks_of_limit(int status, struct str reply) {
    if (status == 422)
        return str_find(reply, STR("\"abuse\"")) || str_find(reply, STR("was submitted too quickly"));
    return status == 403 && str_find(reply, STR("rate limit"));
}

static void on_complete(struct fetch *fetch) {
    struct courier *courier = courier_of(fetch);
    if (!courier->is_limited && courier->reply.len &&
        speaks_of_limit(courier->status, buf_str(&courier->reply))) {
        courier->is_limited = true;
        rest(courier, USUAL_REST_S);
    }
    courier->is_busy = false;
    courier->done(courier);
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    struct courier *courier = courier_of(fetch);
    courier->status = 0;
    courier->fault = *fault;
    courier->is_busy = false;
    courier->done(courier);
}

static void write_path(const struct courier *courier, struct str pattern, struct buf *out) {
    const struct push *push = courier->push;
    while (pattern.len) {
        buf_append(out, str_take_until(&pattern, '{'));
        struct str name = str_take_until(&pattern, '}');
        if (str_equal(name, STR("repository")))
            (forge_api_of(courier->forge)->encodes_repository ? url_encode
                                                              : buf_append)(out, str_from(push->repository));
        else if (name.len)
            buf_append_decimal(out, (uint64_t)(str_equal(name, STR("number")) ? push->number
                                               : str_equal(name, STR("page")) ? courier->page
                                                                              : courier->id));
    }
}

bool courier_send(struct courier *courier, const struct endpoint *endpoint) {
    static const struct fetch_ops ops = {on_head, on_body, on_complete, on_failed};
    const struct forge *forge = courier->forge;
    struct buf *out = &courier->request, body = buf_take(&courier->body);
    buf_release(out);
    buf_printf(out, "%s ", endpoint->method);
    buf_append(out, forge->origin.url.path);
    write_path(courier, str_from(endpoint->path), out);
    buf_append(out, STR(" HTTP/1.1\r\n"));
    http_write_header(out, STR("host"), forge->origin.url.authority);
    buf_printf(out,
               "authorization: Bearer %s\r\n%saccept-encoding: identity\r\nuser-agent: weir/" WEIR_VERSION
               "\r\n%s",
               forge->token.at, forge_api_of(forge)->headers,
               body.len ? "content-type: application/json\r\n" : "\r\n");
    if (body.len)
        http_write_length(out, body.len);
    size_t head_len = out->len;
    buf_append(out, buf_str(&body));
    bool ok = !out->failure && !body.failure;
    buf_release(&body);
    if (!ok)
        return false;
    buf_release(&courier->reply);
    courier->reply.ceiling = MOST_REPLY_BYTES;
    courier->status = 0;
    courier->has_next_page = courier->is_limited = false;
    courier->is_busy = true;
    courier->fetch = (struct fetch){&ops,
                                    {{out->at, head_len}, str_after(buf_str(out), head_len)},
                                    .piece_count = out->len > head_len ? 2 : 1};
    fetch_start(&courier->fetch, courier->pool);
    return true;
}

void courier_abandon(struct courier *courier, const char *why) {
    if (!courier->is_busy)
        return;
    fetch_cancel(&courier->fetch);
    courier->is_busy = false;
    courier->status = 0;
    fault_set(&courier->fault, FAULT_UPSTREAM_CUT, NULL, "%s", why);
}

/* A 5xx may be a proxy's, which has only given up waiting. */
bool courier_is_in_doubt(const struct courier *courier) {
    return courier->status >= 500 || (!courier->status && courier->fetch.delivered);
}

void courier_fini(struct courier *courier) {
    buf_release(&courier->body);
    buf_release(&courier->reply);
    buf_release(&courier->request);
}
