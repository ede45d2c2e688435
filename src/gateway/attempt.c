#include "gateway/attempt.h"

#include <assert.h>
#include <stdlib.h>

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
    {STR_INIT("request-id"), STR_INIT("x-weir-upstream-request-id")},
    {STR_INIT("x-reasoning-included"),
     STR_INIT("x-reasoning-included")}, /* this and the next are for Codex */
    {STR_INIT("x-codex-turn-state"), STR_INIT("x-codex-turn-state")},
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

void mask_key(const struct upstream *upstream, struct buf *text) {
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

static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    struct attempt *attempt = attempt_of(fetch);
    struct str type = {0}, encoding = {0};
    struct http_field field;
    struct advice advice;
    advice_init(&advice);
    int64_t now_ms = calendar_now_us() / 1000;
    for (struct str fields = reply->fields; http_next_field(&fields, &field);) {
        if (str_equal_nocase(field.name, STR("content-type")))
            type = str_trim(field.value);
        else if (str_equal_nocase(field.name, STR("content-encoding")))
            encoding = str_trim(field.value);
        else
            advice_read(&advice, field.name, str_trim(field.value), now_ms);
        for (size_t i = 0; i < COUNT_OF(passed_headers); i++)
            if (str_equal_nocase(field.name, passed_headers[i].theirs))
                http_write_header(&attempt->headers, passed_headers[i].ours, str_trim(field.value));
    }
    mask_key(attempt->upstream, &attempt->headers);
    buf_release(&attempt->texts);
    attempt->status = reply->status;
    attempt->ops->advised(attempt, &advice);
    attempt->is_stream = attempt->asking->request.stream && attempt->status / 100 == 2 &&
                         !has_prefix_nocase(type, STR("application/json"));

    if (attempt->status / 100 == 3)
        fail(attempt, FAULT_UPSTREAM_INVALID,
             "answered with a redirect, which Weir does not follow; check its base_url");
    else if (encoding.len && !str_equal_nocase(encoding, STR("identity")))
        fail(attempt, FAULT_UPSTREAM_INVALID, "compressed its reply, though it was asked not to");
    else if (!attempt->is_stream && !buf_reserve(&attempt->reply, reply->body_bytes))
        fail_to_buffer(attempt, attempt->reply.failure);
}

/* Sends `bytes` on, behind any that were held back. */
static void send_on(struct attempt *attempt, struct str bytes, enum message_kind kind) {
    attempt->envelope->has_begun |= bytes.len || attempt->reply.len;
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

static void pass_on(struct attempt *attempt, struct str bytes, enum message_kind kind) {
    attempt->has_content |= bytes.len || attempt->reply.len;
    send_on(attempt, bytes, kind);
}

static void end_with_reply(struct attempt *attempt, enum ending ending) {
    mask_key(attempt->upstream, &attempt->reply);
    if (attempt->reply.failure)
        fail_to_buffer(attempt, attempt->reply.failure);
    else
        end(attempt, ending);
}

static void take_error_event(struct attempt *attempt, struct str data) {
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

static bool check_interpreter(struct attempt *attempt, const struct buf *out) {
    if (attempt->interpreter->problem)
        fail(attempt, FAULT_UPSTREAM_INVALID, attempt->interpreter->problem);
    else if (out->failure)
        fail_to_buffer(attempt, out->failure);
    return !attempt->is_over;
}

static struct buf *fresh_events(const struct attempt *attempt) {
    struct buf *events = &attempt->station->events;
    if (events->failure || events->capacity > HELD_BACK_BYTES)
        buf_release(events);
    events->len = 0;
    return events;
}

static void pass_on_translated(struct attempt *attempt, const struct buf *events, enum message_kind kind) {
    if (!events->failure && (events->len || kind == MESSAGE_CONTENT))
        pass_on(attempt, buf_str(events), kind);
    if (!attempt->is_over)
        check_interpreter(attempt, events);
}

void attempt_open_stream(struct attempt *attempt) {
    struct buf *events = fresh_events(attempt);
    if (attempt->interpreter)
        interpreter_begin(attempt->interpreter, events);
    if (attempt->interpreter && !events->failure)
        attempt->ops->events(attempt, buf_str(events), MESSAGE_PREAMBLE);
    else if (attempt->is_stream && attempt->reply.len)
        send_on(attempt, STR(""), MESSAGE_PREAMBLE);
}

void attempt_complete(struct attempt *attempt) {
    struct buf *events = fresh_events(attempt);
    if (!attempt->has_content && !attempt->reading.knows_input && !reading_is_finished(&attempt->reading)) {
        fail(attempt, FAULT_UPSTREAM_CUT, "ended its stream with nothing in it");
    } else if (attempt->interpreter && !reading_is_finished(&attempt->reading) &&
               interpreter_is_amid_call(attempt->interpreter)) {
        fail(attempt, FAULT_UPSTREAM_CUT, "ended its stream in the middle of a tool call");
    } else if (attempt->interpreter) {
        interpreter_flush(attempt->interpreter, events);
        pass_on_translated(attempt, events, MESSAGE_PREAMBLE);
    } else if (!attempt->has_content) {
        pass_on(attempt, STR(""), MESSAGE_PREAMBLE);
    }
    if (!attempt->is_over)
        end(attempt, ENDING_COMPLETE);
}

static void take_own_block(struct attempt *attempt, const struct sse_block *block, enum message_kind kind,
                           bool is_whole) {
    if (kind == MESSAGE_USAGE && !attempt->asking->request.wants_usage)
        return;
    if (kind == MESSAGE_PREAMBLE && attempt->envelope->has_begun &&
        str_find(block->data, STR("\"response.created\"")))
        return; /* the client has had another attempt's */
    bool commits = kind == MESSAGE_CONTENT || kind == MESSAGE_UNREADABLE || kind == MESSAGE_LAST;
    if (attempt->has_content || commits || attempt->reply.len + block->raw.len > HELD_BACK_BYTES)
        pass_on(attempt, block->raw, kind);
    else
        buf_append(&attempt->reply, block->raw);
    if (!is_whole && !attempt->is_over && attempt->has_content)
        pass_on(attempt, block->raw.at[block->raw.len - 1] == '\n' ? STR("\n") : STR("\n\n"),
                MESSAGE_PREAMBLE);
    attempt->has_ending = kind == MESSAGE_LAST;
}

static void take_foreign_block(struct attempt *attempt, const struct json *message, enum message_kind kind) {
    struct buf *events = fresh_events(attempt);
    if (kind == MESSAGE_UNREADABLE) {
        fail(attempt, FAULT_UPSTREAM_INVALID, "sent an event that is not a JSON object");
    } else if (message) {
        interpreter_take(attempt->interpreter, message, events);
        pass_on_translated(attempt, events, kind);
    }
}

/* `is_whole` is false for a last block that no blank line closed. */
static void take_block(struct attempt *attempt, const struct sse_block *block, bool is_whole) {
    /* Some SDKs take a block with neither data nor comment for an empty event, and fail to parse it. */
    if (block->data.len == 0 && !block->is_error && (!block->is_comment || !attempt->has_content))
        return;
    const struct dialect *dialect = attempt->passage->dialect;
    const struct json *message = NULL;
    enum message_kind kind = block->is_comment
                                 ? MESSAGE_PREAMBLE
                                 : dialect_read_message(dialect, attempt->station->loop->json, block->data,
                                                        &attempt->reading, &message);
    if (block->is_error && kind != MESSAGE_ERROR)
        kind = MESSAGE_FAILURE;
    if (kind == MESSAGE_CONTENT)
        note_silence(attempt);

    if (kind == MESSAGE_ERROR)
        take_error_event(attempt, block->data);
    else if (kind == MESSAGE_FAILURE)
        take_failure(attempt, block->data);
    else if (kind == MESSAGE_DONE || (kind == MESSAGE_UNREADABLE && !is_whole))
        kind = kind == MESSAGE_DONE && dialect->id == DIALECT_CHAT ? MESSAGE_LAST : kind;
    else if (attempt->interpreter)
        take_foreign_block(attempt, message, kind);
    else
        take_own_block(attempt, block, kind, is_whole);
    if (kind == MESSAGE_LAST && !attempt->is_over)
        attempt_complete(attempt);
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
        attempt_complete(attempt);
    else
        fail(attempt, kind, otherwise);
}

static bool interpret_whole(struct attempt *attempt, const struct json *message) {
    struct buf *unused = fresh_events(attempt);
    interpreter_take(attempt->interpreter, message, unused);
    interpreter_flush(attempt->interpreter, unused);
    if (!attempt->reading.started[0])
        attempt->interpreter->problem = "sent a reply with no answer in it";
    return check_interpreter(attempt, unused);
}

static void on_complete(struct fetch *fetch) {
    struct attempt *attempt = attempt_of(fetch);
    if (attempt->is_stream) {
        end_stream(attempt, FAULT_UPSTREAM_CUT, "ended its stream before the answer was complete");
        return;
    }
    note_silence(attempt);
    const struct json *message;
    enum message_kind kind =
        dialect_read_message(attempt->passage->dialect, attempt->station->loop->json,
                             str_skip_bom(buf_str(&attempt->reply)), &attempt->reading, &message);
    attempt->is_json = message && kind != MESSAGE_UNREADABLE;
    attempt->reply_is_error = kind == MESSAGE_ERROR;
    if (attempt->status >= 400 || attempt->reply_is_error)
        end_with_reply(attempt, ENDING_REJECTED);
    else if (!attempt->is_json)
        fail(attempt, FAULT_UPSTREAM_INVALID, "sent a reply that is not a JSON object");
    else if (attempt->asking->request.stream)
        fail(attempt, FAULT_UPSTREAM_INVALID, "sent a plain reply where a stream was asked for");
    else if (!attempt->interpreter || interpret_whole(attempt, message))
        end_with_reply(attempt, ENDING_COMPLETE);
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    struct attempt *attempt = attempt_of(fetch);
    if (attempt->is_stream)
        end_stream(attempt, fault->kind, fault->message);
    else
        fail(attempt, fault->kind, fault->message);
}

static bool start_interpreter(struct attempt *attempt) {
    const struct request *asked = &attempt->asking->request;
    attempt->interpreter = malloc(sizeof *attempt->interpreter);
    if (attempt->interpreter)
        *attempt->interpreter = (struct interpreter){attempt->passage->dialect,
                                                     attempt->asking->dialect,
                                                     &attempt->passage->legend,
                                                     attempt->envelope,
                                                     attempt->marks,
                                                     attempt->station->spare_json,
                                                     (size_t)attempt->upstream->max_reply_bytes,
                                                     asked->stream,
                                                     .wants_usage = asked->wants_usage};
    return attempt->interpreter;
}

bool attempt_start(struct attempt *attempt, const struct edits *edits, struct fault *fault) {
    static const struct fetch_ops ops = {on_head, on_body, on_complete, on_failed};
    const struct passage *passage = attempt->passage;
    const struct request *request = passage->request;
    const struct upstream *upstream = attempt->upstream = passage->target->upstream;
    struct station *station = attempt->station;
    struct fetch *fetch = &attempt->fetch;
    struct buf *texts = &attempt->texts;
    bool is_own = passage->dialect == attempt->asking->dialect;

    /* The pieces point into `texts`, which must therefore never move. */
    if (!buf_reserve(texts, passage_head_bytes(passage, attempt->asking) + SPLICE_TEXT_BYTES) ||
        !(is_own || start_interpreter(attempt)))
        return FAIL_NO_MEMORY(fault);
    fetch->ops = &ops;
    fetch->piece_count = 1 + request_splice(request, edits, texts, fetch->pieces + 1);
    size_t body_bytes = 0, head_at = texts->len;
    for (size_t i = 1; i < fetch->piece_count; i++)
        body_bytes += fetch->pieces[i].len;
    passage_write_head(passage, attempt->asking, request->action, body_bytes, texts);
    fetch->pieces[0] = str_after(buf_str(texts), head_at);

    struct quota *quota = station->gateway->site.replies;
    attempt->reply = (struct buf){.ceiling = (size_t)upstream->max_reply_bytes, .quota = quota};
    sse_reader_init(&attempt->sse, (size_t)upstream->max_reply_bytes, quota);
    /* A server may ignore the request's tier, so a discount counts only if the reply confirms it. */
    attempt->reading = (struct reading){request->service == SERVICE_FLEX ? SERVICE_DEFAULT : request->service,
                                        request->shown_choices,
                                        is_own ? attempt->marks : NULL,
                                        is_own ? attempt->envelope : NULL,
                                        request->is_regional,
                                        .is_unstored = request->is_unstored};
    attempt->started_ms = attempt->heard_ms = loop_now_ms(station->loop);
    fetch_start(fetch, attempt->pool);
    return true;
}

void attempt_read_complaint(const struct attempt *attempt, struct complaint *complaint) {
    struct str text = str_skip_bom(buf_str(&attempt->reply));
    const struct json *error = attempt->is_json ? json_read(attempt->station->loop->json, text,
                                                            JSON_REPLY_LIMITS, &(struct fault){0})
                                                : NULL;
    complaint_read(complaint, attempt->status >= 400 ? attempt->status : 0, error, text);
}

void attempt_fini(struct attempt *attempt) {
    buf_release(&attempt->texts);
    buf_release(&attempt->headers);
    buf_release(&attempt->reply);
    sse_reader_fini(&attempt->sse);
    reading_fini(&attempt->reading);
    if (attempt->interpreter)
        interpreter_fini(attempt->interpreter);
    free(attempt->interpreter);
}
