/* HTTP/2 to an origin: many fetches on a link, each a stream.
 *
 * Frames may be submitted from inside nghttp2's callbacks, but not sent or received, and the session may not
 * be deleted. So whatever a fetch's callback can reach only submits: sending is a task of its own, and the
 * session is deleted with the link's memory. */
#include <nghttp2/nghttp2.h>
#include <stdlib.h>

#include "net/http2_head.h"
#include "net/link.h"

enum {
    STREAM_WINDOW_BYTES = 256 * 1024, /* and so the most that reaches a paused fetch */
    LINK_WINDOW_BYTES = 1 << 30,      /* reopened as bytes arrive, so that no stream holds up another */
    BACKLOG_BYTES = 64 * 1024,        /* of frames made ahead of the socket */
    REQUEST_HEAD_BYTES = 16 << 20,    /* past any that a client can cause */
    MOST_CALLS = 1 << 29,             /* well before stream ids run out */
    MOST_RESENDS = 3,
    QUIET_MS = 1000, /* a request after this much silence takes a PING along */
    PING_MS = 2000,
};

enum outcome {
    OUTCOME_NONE,
    OUTCOME_COMPLETE,
    OUTCOME_REFUSED, /* the origin has not acted on it */
    OUTCOME_CUT,
    OUTCOME_INVALID,
    OUTCOME_TIMED_OUT,
    OUTCOME_NO_MEMORY,
};

struct session {
    nghttp2_session *frames;
    struct link *link;
    struct list streams;
    struct list ended; /* streams whose fetches are told once nghttp2 has returned */
    size_t stream_count;
    struct task send;
    uint64_t heard_ms;
    int32_t last_sent; /* the stream whose request the newest frame completed, or 0 */
    bool is_pinging;
    bool is_retired; /* it takes no more streams, and closes after the last */
};

struct stream {
    struct list node;
    struct session *session;
    struct fetch *fetch; /* NULL once released */
    int32_t id;
    struct timer silence;
    size_t unsent_bytes;     /* of the request's body */
    size_t unreported_bytes; /* received, but not yet given back to the origin's window */
    struct reply_head head;
    struct buf fields;
    enum outcome outcome;
    const char *why;
    bool has_head, is_paused;
    bool is_closed; /* as far as nghttp2 knows */
};

static struct str text_of(const uint8_t *at, size_t len) {
    return (struct str){(const char *)at, len};
}

static void send_soon(struct session *session) {
    if (session->link->conn.state == CONN_OPEN)
        loop_defer_output(session->link->conn.loop, &session->send);
}

/* Streams */

/* NULL if it is over for us, though frames may still come. */
static struct stream *find_stream(nghttp2_session *frames, int32_t id) {
    struct stream *stream = nghttp2_session_get_stream_user_data(frames, id);
    return stream && !stream->outcome ? stream : NULL;
}

static void note_progress(struct stream *stream) {
    if (stream->fetch)
        timer_set(&stream->silence, stream->fetch->idle_timeout_ms);
}

static void reopen_window(struct stream *stream) {
    if (stream->is_paused || stream->unreported_bytes == 0)
        return;
    if (nghttp2_session_consume_stream(stream->session->frames, stream->id, stream->unreported_bytes) == 0)
        stream->unreported_bytes = 0;
    send_soon(stream->session);
}

static void end_stream(struct stream *stream, enum outcome outcome, const char *why) {
    stream->outcome = outcome;
    stream->why = why;
    list_remove(&stream->node);
    list_append(&stream->session->ended, &stream->node);
}

static void on_stream_freed(struct timer *timer) {
    struct stream *stream = CONTAINER_OF(timer, struct stream, silence);
    buf_release(&stream->fields);
    free(stream);
}

/* Resets the stream if it is open, and returns the fetch that it carried, if any. */
static struct fetch *drop_stream(struct stream *stream) {
    struct session *session = stream->session;
    if (!stream->is_closed) {
        nghttp2_session_set_stream_user_data(session->frames, stream->id, NULL);
        if (nghttp2_submit_rst_stream(session->frames, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_CANCEL) != 0)
            session->is_retired = true;
    }
    list_remove(&stream->node);
    session->stream_count--;
    timer_close(&stream->silence, on_stream_freed);
    send_soon(session);
    if (session->link->conn.state == CONN_OPEN)
        pool_wake(session->link->pool);
    if (stream->fetch)
        stream->fetch->stream = NULL;
    return stream->fetch;
}

static void report(const struct stream *stream, struct fetch *fetch) {
    switch (stream->outcome) {
    case OUTCOME_COMPLETE:
        fetch->ops->complete(fetch);
        break;
    case OUTCOME_REFUSED:
        fetch->delivered = false;
        if (fetch->resends++ < MOST_RESENDS)
            pool_place(fetch->pool, fetch);
        else
            fetch_fail(fetch, FAULT_UPSTREAM_UNREACHABLE, "would not take the request", stream->why);
        break;
    case OUTCOME_INVALID:
        fetch_fail(fetch, FAULT_UPSTREAM_INVALID, "sent a bad reply", stream->why);
        break;
    case OUTCOME_TIMED_OUT:
        fetch_fail(fetch, FAULT_UPSTREAM_TIMEOUT, "timed out", stream->why);
        break;
    case OUTCOME_NO_MEMORY:
        fetch_fail(fetch, FAULT_OVERLOADED, "could not be heard out", stream->why);
        break;
    default:
        fetch_fail(fetch, FAULT_UPSTREAM_CUT, stream->has_head ? "broke off its reply" : "did not reply",
                   stream->why);
    }
}

/* Calls fetches back. */
static void report_ended(struct session *session) {
    for (struct list *node; (node = list_shift(&session->ended));) {
        struct stream *stream = CONTAINER_OF(node, struct stream, node);
        struct fetch *fetch = drop_stream(stream);
        if (fetch)
            report(stream, fetch);
    }
}

static void on_silence(struct timer *timer) {
    struct stream *stream = CONTAINER_OF(timer, struct stream, silence);
    struct session *session = stream->session;
    if (stream->is_paused)
        return;
    /* If nothing else was heard in all that time, it may be the connection that is dead. */
    uint64_t silent_ms = loop_now_ms(session->link->conn.loop) - session->heard_ms;
    session->is_retired |= stream->fetch && (int64_t)silent_ms >= stream->fetch->idle_timeout_ms;
    end_stream(stream, OUTCOME_TIMED_OUT, "it was silent for too long");
    report_ended(session);
}

/* nghttp2's callbacks */

static ssize_t on_body_wanted(nghttp2_session *frames, int32_t id, uint8_t *out, size_t room, uint32_t *flags,
                              nghttp2_data_source *source, void *context) {
    (void)source, (void)context;
    struct stream *stream = find_stream(frames, id);
    if (!stream || stream->has_head) /* the pieces may be gone, and a reset will follow */
        return NGHTTP2_ERR_DEFERRED;

    struct fetch *fetch = stream->fetch;
    size_t len = 0, skip = fetch->sent_bytes;
    for (size_t i = 0; i < fetch->piece_count && len < room; i++) {
        size_t skipped = MIN(skip, fetch->pieces[i].len);
        size_t taken = MIN(fetch->pieces[i].len - skipped, room - len);
        if (taken)
            memcpy(out + len, fetch->pieces[i].at + skipped, taken);
        skip -= skipped;
        len += taken;
    }
    fetch->sent_bytes += len;
    stream->unsent_bytes -= len;
    if (stream->unsent_bytes == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    note_progress(stream);
    return (ssize_t)len;
}

static bool ends_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static int on_frame_sent(nghttp2_session *frames, const nghttp2_frame *frame, void *context) {
    struct session *session = context;
    struct stream *stream = find_stream(frames, frame->hd.stream_id);
    session->last_sent = ends_stream(frame) ? frame->hd.stream_id : 0;
    if (stream && stream->fetch && ends_stream(frame))
        stream->fetch->delivered = true;
    if (stream && frame->hd.type == NGHTTP2_RST_STREAM) /* of nghttp2's own accord */
        end_stream(stream, OUTCOME_INVALID, "it broke the rules of HTTP/2");
    return 0;
}

static int on_field(nghttp2_session *frames, const nghttp2_frame *frame, const uint8_t *name, size_t name_len,
                    const uint8_t *value, size_t value_len, uint8_t flags, void *context) {
    (void)flags, (void)context;
    struct stream *stream = find_stream(frames, frame->hd.stream_id);
    if (!stream || stream->has_head) /* a trailer must not pass for a header */
        return 0;
    struct http_field field = {text_of(name, name_len), text_of(value, value_len)};
    int64_t number;
    if (str_equal(field.name, STR(":status")) && str_to_count(field.value, &number))
        stream->head.status = (int)number; /* nghttp2 has seen that it has three digits */
    else
        http_add_field(&stream->fields, field);
    if (str_equal(field.name, STR("content-length")) && str_to_count(field.value, &number))
        stream->head.body_bytes = (uint64_t)number;

    if (stream->fields.failure == BUF_TOO_BIG)
        end_stream(stream, OUTCOME_INVALID, "its headers are too large");
    else if (stream->fields.failure)
        end_stream(stream, OUTCOME_NO_MEMORY, "out of memory");
    return 0;
}

static void take_head(struct stream *stream) {
    note_progress(stream);
    if (stream->head.status / 100 != 1) {
        stream->has_head = stream->fetch->delivered = true;
        stream->head.fields = buf_str(&stream->fields);
        stream->fetch->ops->head(stream->fetch, &stream->head);
    }
    stream->head = (struct reply_head){0};
    buf_release(&stream->fields);
}

static int on_frame(nghttp2_session *frames, const nghttp2_frame *frame, void *context) {
    struct session *session = context;
    struct link *link = session->link;
    if (frame->hd.type == NGHTTP2_GOAWAY) /* nghttp2 goes on to refuse the streams that it leaves out */
        session->is_retired = true;
    if (frame->hd.type == NGHTTP2_SETTINGS && link->conn.state == CONN_OPEN) {
        pool_wake(link->pool);
        if (link->state == LINK_GREETING && http2_room(link)) {
            link->state = LINK_SHARED;
            timer_clear(&link->conn.deadline);
            pool_adopt(link);
        }
    }

    struct stream *stream = find_stream(frames, frame->hd.stream_id);
    if (stream && frame->hd.type == NGHTTP2_HEADERS && !stream->has_head)
        take_head(stream);
    if (ends_stream(frame) && (stream = find_stream(frames, frame->hd.stream_id)))
        end_stream(stream, OUTCOME_COMPLETE, NULL);
    return 0;
}

/* The bytes lie within what the connection read, and so are padded. */
static int on_body(nghttp2_session *frames, uint8_t flags, int32_t id, const uint8_t *at, size_t len,
                   void *context) {
    (void)flags, (void)context;
    struct stream *stream = find_stream(frames, id);
    if (stream) {
        note_progress(stream);
        stream->unreported_bytes += len;
        reopen_window(stream);
        if (stream->fetch && len)
            stream->fetch->ops->body(stream->fetch, text_of(at, len));
    }
    return nghttp2_session_consume_connection(frames, len) == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_stream_closed(nghttp2_session *frames, int32_t id, uint32_t error, void *context) {
    struct session *session = context;
    struct stream *stream = nghttp2_session_get_stream_user_data(frames, id);
    if (!stream)
        return 0;
    stream->is_closed = true;
    if (stream->outcome)
        return 0;
    bool refused = error == NGHTTP2_REFUSED_STREAM && !stream->has_head;
    session->is_retired |= refused;
    end_stream(stream, refused ? OUTCOME_REFUSED : OUTCOME_CUT, nghttp2_http2_strerror(error));
    return 0;
}

/* The connection */

/* Calls fetches back. `last_unread` says that the newest frame provably never reached the origin. */
static void break_off(struct session *session, enum outcome outcome, const char *why, bool last_unread) {
    struct link *link = session->link;
    list_remove(&session->send.link);
    if (link->state == LINK_GREETING) {
        dial_fail(link->dial, FAULT_UPSTREAM_UNREACHABLE, "failed the HTTP/2 handshake", why);
        return;
    }
    link_close(link);
    LIST_EACH (node, &session->streams) {
        struct stream *stream = CONTAINER_OF(node, struct stream, node);
        /* A POST that was read may be billed, so it is sent again only if it provably wasn't. */
        bool unread = !stream->has_head &&
                      (!stream->fetch->delivered || (last_unread && stream->id == session->last_sent));
        end_stream(stream, unread && outcome == OUTCOME_CUT ? OUTCOME_REFUSED : outcome, why);
    }
    report_ended(session);
}

static void fail_session(struct session *session, ssize_t error) {
    break_off(session, error == NGHTTP2_ERR_NOMEM ? OUTCOME_NO_MEMORY : OUTCOME_INVALID,
              nghttp2_strerror((int)error), false);
}

/* Returns nghttp2's error, or 0. */
static ssize_t make_frames(struct session *session) {
    struct conn *conn = &session->link->conn;
    while (conn_backlog(conn) < BACKLOG_BYTES) {
        const uint8_t *at;
        ssize_t len = nghttp2_session_mem_send(session->frames, &at);
        if (len <= 0)
            return len;
        buf_append(&conn->out, text_of(at, (size_t)len));
        if (conn->out.failure)
            return NGHTTP2_ERR_NOMEM;
    }
    return 0;
}

/* The GOAWAY is a courtesy, and isn't waited for. */
static void take_leave(struct session *session) {
    struct conn *conn = &session->link->conn;
    if (nghttp2_session_terminate_session(session->frames, NGHTTP2_NO_ERROR) == 0 &&
        make_frames(session) == 0) {
        struct str rest = str_after(buf_str(&conn->out), conn->out_sent);
        conn_write(conn, &rest, 1);
    }
}

static void on_send(struct task *task) {
    struct session *session = CONTAINER_OF(task, struct session, send);
    struct link *link = session->link;
    struct conn *conn = &link->conn;
    if (conn->state != CONN_OPEN) /* its dial was given up */
        return;
    ssize_t error = make_frames(session);
    if (error) {
        fail_session(session, error);
        return;
    }
    bool is_over =
        !nghttp2_session_want_read(session->frames) && !nghttp2_session_want_write(session->frames);
    bool is_unused = link->state == LINK_SHARED && session->stream_count == 0;
    if (is_over || (is_unused && session->is_retired)) {
        take_leave(session);
        fail_session(session, NGHTTP2_ERR_PROTO); /* streams are left only if nghttp2 gave up on the origin */
        return;
    }
    if (is_unused && !conn->deadline.due_ms)
        timer_set(&conn->deadline, link->pool->origin->keepalive_timeout_ms);
    if (conn_backlog(conn))
        conn_flush(conn);
    report_ended(session);
}

static void on_received(struct conn *conn, struct str input) {
    struct session *session = link_of(conn)->session;
    session->heard_ms = loop_now_ms(conn->loop);
    if (session->is_pinging)
        timer_clear(&conn->deadline);
    session->is_pinging = false;

    ssize_t result = nghttp2_session_mem_recv(session->frames, (const uint8_t *)input.at, input.len);
    if (result < 0 && conn->state == CONN_OPEN) {
        fail_session(session, result);
        return;
    }
    send_soon(session);
    report_ended(session);
}

static void on_sent(struct conn *conn) {
    if (!conn->blocked)
        send_soon(link_of(conn)->session);
}

static void on_ended(struct conn *conn, const char *error) {
    break_off(link_of(conn)->session, OUTCOME_CUT, error ? error : "the connection closed",
              !error && conn_closed_unread(conn));
}

/* A link that has been unused for too long closes. One that leaves a PING unanswered may only be busy, so its
 * streams keep their own deadlines. */
static void on_timed_out(struct conn *conn) {
    struct link *link = link_of(conn);
    if (link->state == LINK_GREETING) {
        on_ended(conn, "timed out");
        return;
    }
    link->session->is_retired = true;
    send_soon(link->session);
}

static bool open_session(struct session *session) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, REPLY_HEAD_BYTES},
    };
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool ok = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (ok) {
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_body);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_auto_window_update(options, 1);
        nghttp2_option_set_max_send_header_block_length(options, REQUEST_HEAD_BYTES);
        /* HTTP/1.1 allows spaces around a value, and some proxies pass them on. */
        nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
        nghttp2_session *frames;
        ok = nghttp2_session_client_new2(&frames, callbacks, session, options) == 0;
        session->frames = ok ? frames : NULL;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return ok &&
           nghttp2_submit_settings(session->frames, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(session->frames, NGHTTP2_FLAG_NONE, 0, LINK_WINDOW_BYTES) ==
               0;
}

bool http2_greet(struct link *link) {
    static const struct conn_ops ops = {
        .received = on_received,
        .sent = on_sent,
        .ended = on_ended,
        .timed_out = on_timed_out,
        .freed = link_free,
    };
    struct session *session = link->session = malloc(sizeof *session);
    if (!session)
        return false;
    *session = (struct session){.link = link, .send.run = on_send};
    list_init(&session->streams);
    list_init(&session->ended);
    if (!open_session(session))
        return false;
    link->state = LINK_GREETING;
    link->conn.ops = &ops;
    send_soon(session);
    return true;
}

void http2_close(struct link *link) {
    struct session *session = link->session;
    link_close(link);
    list_splice(&session->streams, &session->ended);
    LIST_EACH (node, &session->streams) {
        struct fetch *unfinished = drop_stream(CONTAINER_OF(node, struct stream, node));
        CHECK(!unfinished);
    }
}

void http2_free(struct session *session) {
    list_remove(&session->send.link);
    nghttp2_session_del(session->frames);
    free(session);
}

static size_t calls_left(const struct link *link) {
    size_t most = limit_or_none(link->pool->origin->limits.max_calls_per_connection);
    return MIN(most, MOST_CALLS) - link->calls;
}

size_t http2_room(const struct link *link) {
    const struct session *session = link->session;
    size_t ours = limit_or_none(link->pool->origin->limits.max_streams);
    size_t theirs =
        nghttp2_session_get_remote_settings(session->frames, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    size_t most = MIN(ours, theirs), left = calls_left(link);
    return session->is_retired || session->stream_count >= most ? 0 : MIN(most - session->stream_count, left);
}

/* The answer to a request may rightly take minutes, so it can't show that a quiet connection is alive. */
static void check_pulse(struct session *session) {
    struct conn *conn = &session->link->conn;
    if (session->is_pinging)
        return;
    timer_clear(&conn->deadline);
    session->is_pinging = loop_now_ms(conn->loop) - session->heard_ms >= QUIET_MS &&
                          nghttp2_submit_ping(session->frames, NGHTTP2_FLAG_NONE, NULL) == 0;
    if (session->is_pinging)
        timer_set(&conn->deadline, PING_MS);
}

static bool submit_request(struct stream *stream) {
    static const nghttp2_data_provider body = {.read_callback = on_body_wanted};
    struct fetch *fetch = stream->fetch;
    struct buf fields = {0};
    fetch->sent_bytes = http2_convert_head(fetch->pieces[0], &fields);
    for (size_t i = 0; i < fetch->piece_count; i++)
        stream->unsent_bytes += fetch->pieces[i].len;
    stream->unsent_bytes -= fetch->sent_bytes;
    if (!fields.failure)
        stream->id = nghttp2_submit_request(stream->session->frames, NULL, (nghttp2_nv *)(void *)fields.at,
                                            fields.len / sizeof(nghttp2_nv),
                                            stream->unsent_bytes ? &body : NULL, stream);
    buf_release(&fields);
    return stream->id > 0;
}

void http2_start(struct link *link, struct fetch *fetch) {
    struct session *session = link->session;
    struct stream *stream = malloc(sizeof *stream);
    if (stream)
        *stream = (struct stream){.session = session, .fetch = fetch, .fields.ceiling = REPLY_HEAD_BYTES};
    send_soon(session);
    if (!stream || !submit_request(stream)) {
        free(stream);
        fetch_fail_for_memory(fetch);
        return;
    }
    fetch->stream = stream;
    list_append(&session->streams, &stream->node);
    session->stream_count++;
    link->calls++;
    session->is_retired |= calls_left(link) == 0;
    timer_init(&stream->silence, link->conn.loop, on_silence);
    note_progress(stream);
    check_pulse(session);
}

void http2_pause(struct stream *stream, bool paused) {
    if (!stream->has_head)
        return;
    stream->is_paused = paused;
    reopen_window(stream);
    note_progress(stream);
}

/* A reset for every reply whose end is a frame behind would look like an attack to the origin. */
void http2_stop(struct stream *stream, bool gently) {
    if (!gently || !stream->has_head) {
        drop_stream(stream);
        return;
    }
    stream->fetch->stream = NULL;
    stream->fetch = NULL;
    http2_pause(stream, false);
    timer_set(&stream->silence, RELEASE_MS);
}
