#include "gateway/attempt.h"

#include <assert.h>

enum {
    HELD_BACK_BYTES = 64 * 1024, /* a longer preamble counts as content */
    USUAL_GAP_MS = 1000,
    LEAST_MASKED_BYTES = 8, /* a shorter key is a placeholder, such as "none", and may well be in an answer */
};

static_assert(1 + REQUEST_MOST_PIECES <= FETCH_MOST_PIECES, "a request's head and body fit a fetch");

static const struct {
    struct str theirs, ours;
} passed_headers[] = {
    {STR_INIT("retry-after"), STR_INIT("retry-after")},
    {STR_INIT("retry-after-ms"), STR_INIT("retry-after-ms")},
    {STR_INIT("x-should-retry"), STR_INIT("x-should-retry")},
    {STR_INIT("x-request-id"), STR_INIT("x-weir-upstream-request-id")},
};

static struct attempt *attempt_of(struct fetch *fetch) {
    return CONTAINER_OF(fetch, struct attempt, fetch);
}

/* Call whenever output comes, and at the end. */
static void note_silence(struct attempt *attempt) {
    uint64_t now_ms = loop_now_ms(attempt->station->loop);
    if (now_ms > attempt->heard_ms + USUAL_GAP_MS && !attempt->is_paused)
        attempt->silent_ms += (int64_t)(now_ms - attempt->heard_ms - USUAL_GAP_MS);
    attempt->heard_ms = now_ms;
}

void attempt_pause(struct attempt *attempt, bool paused) {
    note_silence(attempt);
    attempt->is_paused = paused;
    fetch_pause(&attempt->fetch, paused);
}

void attempt_stop(struct attempt *attempt, bool gently) {
    if (attempt->started_ms && !reading_is_finished(&attempt->reading))
        note_silence(attempt);
    attempt->is_over = true;
    (gently ? fetch_release : fetch_cancel)(&attempt->fetch);
}

static void end(struct attempt *attempt, enum ending ending) {
    attempt_stop(attempt, ending == ENDING_COMPLETE);
    attempt->ops->ended(attempt, ending, NULL);
}

/* `what` completes a sentence about the upstream. */
static void fail(struct attempt *attempt, enum fault_kind kind, const char *what) {
    struct fault fault;
    fault_set(&fault, kind, NULL, "The upstream \"%s\" %s.", attempt->upstream->name.at, what);
    attempt_stop(attempt, false);
    attempt->ops->ended(attempt,
                        kind == FAULT_UPSTREAM_UNREACHABLE ? ENDING_UNREACHABLE
                        : kind == FAULT_UPSTREAM_TIMEOUT   ? ENDING_TIMED_OUT
                        : kind == FAULT_UPSTREAM_CUT       ? ENDING_CUT
                        : kind == FAULT_UPSTREAM_INVALID   ? ENDING_INVALID
                                                           : ENDING_STOPPED,
                        &fault);
}

static void fail_to_buffer(struct attempt *attempt, enum buf_failure failure) {
    if (failure == BUF_OVER_QUOTA || failure == BUF_NO_MEMORY)
        fail(attempt, FAULT_OVERLOADED, "sent a reply that Weir has no room for just now");
    else
        fail(attempt, FAULT_UPSTREAM_INVALID, "sent more at once than its max_reply_bytes");
}

static bool shows_key(const struct upstream *upstream, struct str text) {
    return upstream->api_key.len >= LEAST_MASKED_BYTES &&
           (str_find(text, upstream->api_key) ||
            (upstream->escaped_key.len && str_find(text, upstream->escaped_key)));
}

static void mask_key(const struct upstream *upstream, struct buf *text) {
    if (!shows_key(upstream, buf_str(text)))
        return;
    const struct str spellings[] = {upstream->api_key, upstream->escaped_key};
    for (size_t i = 0; i < COUNT_OF(spellings) && spellings[i].len && !text->failure; i++) {
        struct buf plain = buf_take(text);
        buf_append_replacing(text, buf_str(&plain), spellings[i], STR("[masked]"));
        buf_release(&plain);
    }
}

static bool has_prefix_nocase(struct str text, struct str prefix) {
    return str_equal_nocase((struct str){text.at, MIN(text.len, prefix.len)}, prefix);
}

static void on_head(struct fetch *fetch, const struct http_reader *reply) {
    struct attempt *attempt = attempt_of(fetch);
    struct str type = {0}, encoding = {0};
    struct http_field field;
    for (struct str fields = http_fields(reply); http_next_field(&fields, &field);) {
        if (str_equal_nocase(field.name, STR("content-type")))
            type = str_trim(field.value);
        else if (str_equal_nocase(field.name, STR("content-encoding")))
            encoding = str_trim(field.value);
        for (size_t i = 0; i < COUNT_OF(passed_headers); i++)
            if (str_equal_nocase(field.name, passed_headers[i].theirs))
                http_write_header(&attempt->headers, passed_headers[i].ours, str_trim(field.value));
    }
    mask_key(attempt->upstream, &attempt->headers);
    buf_release(&attempt->texts);
    attempt->status = reply->parser.status_code;
    attempt->is_stream = attempt->wants_stream && attempt->status / 100 == 2 &&
                         !has_prefix_nocase(type, STR("application/json"));

    if (attempt->status / 100 == 3)
        fail(attempt, FAULT_UPSTREAM_INVALID,
             "answered with a redirect, which Weir does not follow; check its base_url");
    else if (encoding.len && !str_equal_nocase(encoding, STR("identity")))
        fail(attempt, FAULT_UPSTREAM_INVALID, "compressed its reply, though it was asked not to");
    else if (!attempt->is_stream && !buf_reserve(&attempt->reply, http_body_remaining(reply)))
        fail_to_buffer(attempt, attempt->reply.failure);
}

/* Sends `bytes` on, behind any that were held back. */
static void pass_on(struct attempt *attempt, struct str bytes, enum message_kind kind) {
    attempt->has_content = true;
    if (attempt->reply.len == 0 && !shows_key(attempt->upstream, bytes)) {
        attempt->ops->events(attempt, bytes, kind);
        return;
    }
    struct buf joined = buf_take(&attempt->reply);
    buf_append(&joined, bytes);
    mask_key(attempt->upstream, &joined);
    if (joined.failure)
        fail_to_buffer(attempt, joined.failure);
    else
        attempt->ops->events(attempt, buf_str(&joined), kind);
    buf_release(&joined);
}

static void end_with_reply(struct attempt *attempt, enum ending ending) {
    mask_key(attempt->upstream, &attempt->reply);
    if (attempt->reply.failure)
        fail_to_buffer(attempt, attempt->reply.failure);
    else
        end(attempt, ending);
}

static void take_error_event(struct attempt *attempt, struct str data) {
    attempt->status = attempt->reading.error_status ? attempt->reading.error_status : 502;
    attempt->is_json = attempt->reply_is_error = true;
    attempt->reply.len = 0;
    buf_append(&attempt->reply, data);
    end_with_reply(attempt, ENDING_REJECTED);
}

static void take_failure(struct attempt *attempt, struct str data) {
    struct buf what = {0};
    buf_append(&what, STR("reported an error: "));
    buf_append(&what, data);
    mask_key(attempt->upstream, &what);
    buf_append(&what, STR("\0"));
    attempt->reply_is_error = true;
    fail(attempt, FAULT_UPSTREAM_INVALID, what.failure ? "reported an error" : what.at);
    buf_release(&what);
}

static void complete_stream(struct attempt *attempt) {
    if (!attempt->has_content && !attempt->reading.knows_input)
        fail(attempt, FAULT_UPSTREAM_CUT, "ended its stream with nothing in it");
    else if (!attempt->has_content)
        pass_on(attempt, STR(""), MESSAGE_PREAMBLE);
    if (!attempt->is_over)
        end(attempt, ENDING_COMPLETE);
}

/* `is_whole` is false for a last block that no blank line closed. */
static void take_block(struct attempt *attempt, const struct sse_block *block, bool is_whole) {
    /* Some SDKs take a block with neither data nor comment for an empty event, and fail to parse it. */
    if (block->data.len == 0 && !block->is_error && (!block->is_comment || !attempt->has_content))
        return;
    enum message_kind kind =
        block->is_comment
            ? MESSAGE_PREAMBLE
            : attempt->dialect->read_message(attempt->station->loop->json, block->data, &attempt->reading);
    if (block->is_error && kind != MESSAGE_ERROR)
        kind = MESSAGE_FAILURE;
    if (kind == MESSAGE_CONTENT)
        note_silence(attempt);
    if ((kind == MESSAGE_USAGE && !attempt->wants_usage) || (kind == MESSAGE_UNREADABLE && !is_whole))
        return;
    bool commits = kind == MESSAGE_CONTENT || kind == MESSAGE_UNREADABLE;
    if (kind == MESSAGE_ERROR)
        take_error_event(attempt, block->data);
    else if (kind == MESSAGE_FAILURE)
        take_failure(attempt, block->data);
    else if (kind == MESSAGE_END)
        complete_stream(attempt);
    else if (attempt->has_content || commits || attempt->reply.len + block->raw.len > HELD_BACK_BYTES)
        pass_on(attempt, block->raw, kind);
    else
        buf_append(&attempt->reply, block->raw);
}

static void on_body(struct fetch *fetch, struct str bytes) {
    struct attempt *attempt = attempt_of(fetch);
    if (!attempt->is_stream)
        buf_append(&attempt->reply, bytes);
    enum sse_step step = SSE_NEED_MORE;
    struct sse_block block;
    while (attempt->is_stream && !attempt->is_over &&
           (step = sse_read(&attempt->sse, &bytes, &block)) == SSE_BLOCK)
        take_block(attempt, &block, true);
    if (!attempt->is_over && (step == SSE_TOO_BIG || attempt->reply.failure))
        fail_to_buffer(attempt, step == SSE_TOO_BIG ? attempt->sse.block.failure : attempt->reply.failure);
}

/* However the connection ended, a stream is complete if its answer was. */
static void end_stream(struct attempt *attempt, enum fault_kind kind, const char *otherwise) {
    struct sse_block block;
    if (sse_read_rest(&attempt->sse, &block))
        take_block(attempt, &block, false);
    if (attempt->is_over)
        return;
    if (reading_is_finished(&attempt->reading))
        complete_stream(attempt);
    else
        fail(attempt, kind, otherwise);
}

static void on_complete(struct fetch *fetch) {
    struct attempt *attempt = attempt_of(fetch);
    if (attempt->is_stream) {
        end_stream(attempt, FAULT_UPSTREAM_CUT, "ended its stream before the answer was complete");
        return;
    }
    note_silence(attempt);
    enum message_kind kind = attempt->dialect->read_message(
        attempt->station->loop->json, str_skip_bom(buf_str(&attempt->reply)), &attempt->reading);
    attempt->is_json = kind != MESSAGE_UNREADABLE && kind != MESSAGE_END;
    attempt->reply_is_error = kind == MESSAGE_ERROR;
    if (attempt->status >= 400 || (attempt->reply_is_error && !attempt->wants_stream)) {
        end_with_reply(attempt, ENDING_REJECTED);
    } else if (attempt->reply_is_error) {
        attempt->status = attempt->reading.error_status ? attempt->reading.error_status : 502;
        end_with_reply(attempt, ENDING_REJECTED);
    } else if (attempt->wants_stream || !attempt->is_json) {
        fail(attempt, FAULT_UPSTREAM_INVALID,
             attempt->is_json ? "sent a plain reply where a stream was asked for"
                              : "sent a reply that is not a JSON object");
    } else {
        end_with_reply(attempt, ENDING_COMPLETE);
    }
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    struct attempt *attempt = attempt_of(fetch);
    if (attempt->is_stream)
        end_stream(attempt, fault->kind, fault->message);
    else
        fail(attempt, fault->kind, fault->message);
}

bool attempt_start(struct attempt *attempt, const struct request *request, const struct edits *edits,
                   struct fault *fault) {
    static const struct fetch_ops ops = {on_head, on_body, on_complete, on_failed};
    const struct upstream *upstream = attempt->upstream;
    struct station *station = attempt->station;
    struct fetch *fetch = &attempt->fetch;
    struct buf *texts = &attempt->texts;

    /* The pieces point into `texts`, which must therefore never move. */
    if (!buf_reserve(texts, upstream->request_head.len + 256))
        return FAIL_NO_MEMORY(fault);
    fetch->ops = &ops;
    fetch->piece_count = 1 + attempt->dialect->splice_request(request, edits, texts, fetch->pieces + 1);
    size_t body_bytes = 0, head_at = texts->len;
    for (size_t i = 1; i < fetch->piece_count; i++)
        body_bytes += fetch->pieces[i].len;
    buf_append(texts, upstream->request_head);
    http_write_length(texts, body_bytes);
    fetch->pieces[0] = str_after(buf_str(texts), head_at);

    struct quota *quota = station->gateway->site.replies;
    attempt->reply = (struct buf){.ceiling = (size_t)upstream->max_reply_bytes, .quota = quota};
    sse_reader_init(&attempt->sse, (size_t)upstream->max_reply_bytes, quota);
    /* A server may ignore the request's tier, so a discount counts only if the reply confirms it. */
    attempt->reading.service = request->service == SERVICE_FLEX ? SERVICE_DEFAULT : request->service;
    attempt->reading.choices = request->shown_choices;
    attempt->started_ms = attempt->heard_ms = loop_now_ms(station->loop);
    fetch_start(fetch, station_pool(station, upstream));
    return true;
}

void attempt_fini(struct attempt *attempt) {
    buf_release(&attempt->texts);
    buf_release(&attempt->headers);
    buf_release(&attempt->reply);
    sse_reader_fini(&attempt->sse);
}
