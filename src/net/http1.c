/* HTTP/1.1 to an origin: one fetch at a time on a link. */
#include "net/link.h"

static struct fetch *detach(struct link *link) {
    struct fetch *fetch = link->fetch;
    if (fetch)
        fetch->link = NULL;
    link->fetch = NULL;
    return fetch;
}

/* Returns the fetch that it carried, if any. */
static struct fetch *close_link(struct link *link) {
    link_close(link);
    return detach(link);
}

static void send_request(struct link *link) {
    struct fetch *fetch = link->fetch;
    struct str rest[FETCH_MOST_PIECES];
    size_t total = 0, left = 0;
    for (size_t i = 0; i < fetch->piece_count; i++) {
        size_t skipped = fetch->sent_bytes > total ? fetch->sent_bytes - total : 0;
        rest[i] = str_after(fetch->pieces[i], MIN(skipped, fetch->pieces[i].len));
        total += fetch->pieces[i].len;
    }
    /* If this breaks, the origin may have answered early, so it is the reading that decides. */
    conn_write(&link->conn, rest, fetch->piece_count);
    for (size_t i = 0; i < fetch->piece_count; i++)
        left += rest[i].len;

    fetch->sent_bytes = total - left;
    fetch->delivered = left == 0;
    link->state = left ? LINK_SENDING : LINK_WAITING;
    timer_set(&link->conn.deadline, link->fetch->idle_timeout_ms);
}

static void take_head(struct link *link) {
    link->interim = link->reply.parser.status_code / 100 == 1;
    if (link->interim)
        return;
    link->reusable = link->reply.keep_alive && link->state == LINK_WAITING;
    link->state = LINK_RECEIVING;
    conn_stop_writing(&link->conn);
    link->fetch->delivered = true;
    struct reply_head head = {link->reply.parser.status_code, http_fields(&link->reply),
                              http_body_remaining(&link->reply)};
    link->fetch->ops->head(link->fetch, &head);
    http_forget_head(&link->reply);
}

static void take_end(struct link *link, bool has_trailing_bytes) {
    struct fetch *fetch = detach(link);
    link->heard = false;
    if (link->reusable && !has_trailing_bytes)
        pool_park(link);
    else
        link_close(link);
    if (fetch)
        fetch->ops->complete(fetch);
}

static void on_received(struct conn *conn, struct str input) {
    struct link *link = link_of(conn);
    if (link->state == LINK_IDLE) {
        close_link(link);
        return;
    }
    link->heard = true;
    if (link->fetch)
        timer_set(&conn->deadline, link->fetch->idle_timeout_ms);

    while (conn->state == CONN_OPEN) {
        struct fault fault;
        switch (http_read(&link->reply, &input, &fault)) {
        case HTTP_NEED_MORE:
            return;
        case HTTP_GOT_HEAD:
            take_head(link);
            break;
        case HTTP_GOT_BODY:
            if (link->fetch)
                link->fetch->ops->body(link->fetch, link->reply.body);
            break;
        case HTTP_GOT_END:
            if (link->interim)
                break;
            take_end(link, input.len > 0);
            return;
        case HTTP_BAD:
            fetch_fail(close_link(link), FAULT_UPSTREAM_INVALID, "sent a bad reply", fault.message);
            return;
        }
    }
}

static void on_sent(struct conn *conn) {
    if (link_of(conn)->state == LINK_SENDING)
        send_request(link_of(conn));
}

static void on_ended(struct conn *conn, const char *error) {
    struct link *link = link_of(conn);
    enum link_state state = link->state;
    if (state == LINK_RECEIVING && !error && http_ends_at_eof(&link->reply)) {
        take_end(link, true);
        return;
    }
    if (state == LINK_IDLE)
        pool_note_hang_up(link);

    /* A POST that was read may be billed, so it is sent again only if it provably wasn't. */
    bool unread =
        !link->heard && (state == LINK_SENDING || (state == LINK_WAITING && conn_closed_unread(conn)));
    struct fetch *fetch = close_link(link);
    if (!fetch)
        return;
    fetch->delivered &= !unread;
    if (unread && link->idle_since_ms)
        pool_redial(link->pool, fetch);
    else
        fetch_fail(fetch, FAULT_UPSTREAM_CUT,
                   state == LINK_RECEIVING ? "broke off its reply" : "did not reply",
                   error ? error : "the connection closed");
}

static void on_timed_out(struct conn *conn) {
    if (!conn->paused)
        fetch_fail(close_link(link_of(conn)), FAULT_UPSTREAM_TIMEOUT, "timed out",
                   "it was silent for too long");
}

void http1_start(struct link *link, struct fetch *fetch) {
    static const struct conn_ops ops = {
        .received = on_received,
        .sent = on_sent,
        .ended = on_ended,
        .timed_out = on_timed_out,
        .freed = link_free,
    };
    link->conn.ops = &ops;
    link->calls++;
    link->fetch = fetch;
    fetch->link = link;
    fetch->sent_bytes = 0;
    send_request(link);
}

void http1_pause(struct link *link, bool paused) {
    if (link->state != LINK_RECEIVING)
        return;
    conn_pause(&link->conn, paused);
    timer_set(&link->conn.deadline, link->fetch->idle_timeout_ms);
}

void http1_stop(struct link *link, bool gently) {
    detach(link);
    if (!gently || link->state != LINK_RECEIVING) {
        link_close(link);
        return;
    }
    conn_pause(&link->conn, false);
    timer_set(&link->conn.deadline, RELEASE_MS);
}
