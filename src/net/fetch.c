#include "net/fetch.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_IDLE = 1024,
    REPLY_HEAD_BYTES = 64 * 1024,
    LEAST_CONNECT_MS = 2000, /* for each address */
    RELEASE_MS = 1000,
    UNANNOUNCED_CLOSE_MS = 100,
};

enum link_state {
    LINK_DIALLING,
    LINK_TUNNELLING,
    LINK_SECURING,
    LINK_SENDING,
    LINK_WAITING,
    LINK_RECEIVING,
    LINK_IDLE,
};

/* A connection to the origin. */
struct link {
    struct conn conn;
    struct list node; /* in one of the pool's lists */
    struct pool *pool;
    struct fetch *fetch; /* NULL when idle or released */
    struct http_reader reply;
    uint64_t idle_since_ms; /* 0 until it has carried a reply */
    enum link_state state;
    bool reusable, heard, interim;
};

static struct link *link_of(struct conn *conn) {
    return CONTAINER_OF(conn, struct link, conn);
}

static struct fetch *detach(struct link *link) {
    struct fetch *fetch = link->fetch;
    if (fetch)
        fetch->link = NULL;
    link->fetch = NULL;
    return fetch;
}

/* Returns the fetch that it carried, if any. */
static struct fetch *close_link(struct link *link) {
    if (link->state == LINK_IDLE && list_is_linked(&link->node))
        link->pool->idle_count--;
    list_remove(&link->node);
    conn_close(&link->conn);
    return detach(link);
}

static void fail_fetch(struct fetch *fetch, enum fault_kind kind, const char *what, const char *why) {
    struct fault fault;
    fault_set(&fault, kind, NULL, "%s: %s", what, why);
    if (fetch)
        fetch->ops->failed(fetch, &fault);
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

static void park(struct link *link) {
    struct pool *pool = link->pool;
    list_remove(&link->node);
    list_append(&pool->idle, &link->node);
    pool->idle_count++;
    link->state = LINK_IDLE;
    link->heard = false;
    link->idle_since_ms = loop_now_ms(link->conn.loop);
    conn_pause(&link->conn, false);
    timer_set(&link->conn.deadline, pool->origin->keepalive_timeout_ms);
}

static void secure(struct link *link) {
    const struct origin *origin = link->pool->origin;
    SSL *session = tls_client_session(origin->tls, origin->url.host);
    if (!session) {
        fail_fetch(close_link(link), FAULT_OVERLOADED, "could not be reached", "out of memory");
        return;
    }
    link->state = LINK_SECURING;
    conn_start_tls(&link->conn, session);
}

static void take_tunnel_head(struct link *link, struct str input) {
    struct fault fault;
    enum http_step step = http_read(&link->reply, &input, &fault);
    if (step == HTTP_NEED_MORE)
        return;
    int status = link->reply.parser.status_code;
    if (step == HTTP_GOT_HEAD && status / 100 == 2) {
        http_reader_fini(&link->reply);
        http_reader_init(&link->reply, HTTP_RESPONSE, REPLY_HEAD_BYTES);
        secure(link);
        return;
    }
    if (step == HTTP_GOT_HEAD)
        snprintf(fault.message, sizeof fault.message, "it answered %d", status);
    fail_fetch(close_link(link), FAULT_UPSTREAM_UNREACHABLE, "could not be reached through the proxy",
               fault.message);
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
    if (link->reusable && !has_trailing_bytes && link->pool->idle_count < MOST_IDLE)
        park(link);
    else
        close_link(link);
    if (fetch)
        fetch->ops->complete(fetch);
}

static void on_received(struct conn *conn, struct str input) {
    struct link *link = link_of(conn);
    if (link->state == LINK_TUNNELLING) {
        take_tunnel_head(link, input);
        return;
    }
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
            fail_fetch(close_link(link), FAULT_UPSTREAM_INVALID, "sent a bad reply", fault.message);
            return;
        }
    }
}

static void on_opened(struct conn *conn) {
    struct link *link = link_of(conn);
    struct pool *pool = link->pool;
    pool->host.preferred = (link->fetch->first_address + link->fetch->addresses_tried - 1) % pool->host.count;
    if (link->state == LINK_SECURING || !pool->origin->url.secure) {
        send_request(link);
    } else if (pool->origin->tunnel_request.len) {
        link->state = LINK_TUNNELLING;
        buf_append(&conn->out, pool->origin->tunnel_request);
        conn_flush(conn);
    } else {
        secure(link);
    }
}

static void on_sent(struct conn *conn) {
    if (link_of(conn)->state == LINK_SENDING)
        send_request(link_of(conn));
}

static void dial(struct fetch *fetch, const char *last_error);

static void redial(struct fetch *fetch) {
    fetch->delivered = false;
    fetch->sent_bytes = fetch->addresses_tried = 0;
    host_resolve(&fetch->pool->host, &fetch->dial);
}

static void on_ended(struct conn *conn, const char *error) {
    struct link *link = link_of(conn);
    enum link_state state = link->state;
    if (state == LINK_RECEIVING && !error && http_ends_at_eof(&link->reply)) {
        take_end(link, true);
        return;
    }
    if (state == LINK_IDLE && loop_now_ms(conn->loop) - link->idle_since_ms < UNANNOUNCED_CLOSE_MS)
        link->pool->closes_unannounced = true;

    /* A POST that was read may be billed, so it is sent again only if it provably wasn't. */
    bool unread =
        !link->heard && (state == LINK_SENDING || (state == LINK_WAITING && conn_closed_unread(conn)));
    struct fetch *fetch = close_link(link);
    if (!fetch)
        return;
    error = error ? error : "the connection closed";
    fetch->delivered &= !unread;
    if (state == LINK_DIALLING)
        dial(fetch, error);
    else if (state < LINK_SENDING)
        fail_fetch(fetch, FAULT_UPSTREAM_UNREACHABLE,
                   state == LINK_SECURING ? "failed the TLS handshake"
                                          : "could not be reached through the proxy",
                   error);
    else if (unread && link->idle_since_ms)
        redial(fetch);
    else
        fail_fetch(fetch, FAULT_UPSTREAM_CUT,
                   state == LINK_RECEIVING ? "broke off its reply" : "did not reply", error);
}

static void on_timed_out(struct conn *conn) {
    struct link *link = link_of(conn);
    if (link->state < LINK_SENDING)
        on_ended(conn, "timed out");
    else if (!conn->paused)
        fail_fetch(close_link(link), FAULT_UPSTREAM_TIMEOUT, "timed out", "it was silent for too long");
}

static void on_freed(struct conn *conn) {
    http_reader_fini(&link_of(conn)->reply);
    free(link_of(conn));
}

static const struct conn_ops link_ops = {
    .opened = on_opened,
    .received = on_received,
    .sent = on_sent,
    .ended = on_ended,
    .timed_out = on_timed_out,
    .freed = on_freed,
};

static void attach(struct link *link, struct fetch *fetch) {
    link->fetch = fetch;
    fetch->link = link;
    list_append(&link->pool->busy, &link->node);
}

/* Takes over `fd`, or passes on the errno that came with -1. */
static bool open_link(struct fetch *fetch, int fd, int64_t timeout_ms) {
    struct link *link = fd < 0 ? NULL : calloc(1, sizeof *link);
    if (!link && fd >= 0)
        close(fd);
    if (!link || !conn_init(&link->conn, fetch->pool->host.resolver->loop, fd, CONN_CONNECTING, &link_ops)) {
        free(link);
        return false;
    }
    link->pool = fetch->pool;
    http_reader_init(&link->reply, HTTP_RESPONSE, REPLY_HEAD_BYTES);
    timer_set(&link->conn.deadline, timeout_ms);
    attach(link, fetch);
    return true;
}

static int connect_to(const union address *address) {
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    /* The probes keep a NAT from forgetting the connection while a model thinks. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    socklen_t size = address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    if (connect(fd, &address->any, size) == 0 || errno == EINPROGRESS)
        return fd;
    close(fd);
    return -1;
}

/* Tries the next address, and fails the fetch when there is none. */
static void dial(struct fetch *fetch, const char *last_error) {
    struct pool *pool = fetch->pool;
    const struct host *host = &pool->host;
    int64_t whole_ms = pool->origin->connect_timeout_ms;

    while (fetch->addresses_tried < host->count) {
        int64_t share_ms = MAX(whole_ms / (int64_t)host->count, MIN(whole_ms, LEAST_CONNECT_MS));
        size_t index = (fetch->first_address + fetch->addresses_tried++) % host->count;
        int fd = pool->connect ? pool->connect(pool->connect_context) : connect_to(&host->addresses[index]);
        if (open_link(fetch, fd, share_ms))
            return;
        last_error = strerror(errno);
    }
    bool proxied = pool->origin->tunnel_request.len;
    const char *what = host->count ? "could not be reached" : "has a name that could not be looked up";
    fail_fetch(fetch, FAULT_UPSTREAM_UNREACHABLE, proxied ? "has a proxy that could not be reached" : what,
               last_error);
}

static void on_resolved(struct task *task) {
    struct fetch *fetch = CONTAINER_OF(task, struct fetch, dial);
    fetch->first_address = fetch->pool->host.preferred;
    dial(fetch, fetch->pool->host.error);
}

/* The newest connection is the likeliest to be alive, unless its origin closes without saying so (llama.cpp
 * does after a stream). Then only one that has outlasted that moment will do. */
static struct link *take_idle(struct pool *pool) {
    if (list_is_empty(&pool->idle))
        return NULL;
    struct link *link =
        CONTAINER_OF(pool->closes_unannounced ? pool->idle.next : pool->idle.prev, struct link, node);
    if (pool->closes_unannounced && loop_now_ms(link->conn.loop) - link->idle_since_ms < UNANNOUNCED_CLOSE_MS)
        return NULL;
    list_remove(&link->node);
    pool->idle_count--;
    return link;
}

void fetch_start(struct fetch *fetch, struct pool *pool) {
    fetch->pool = pool;
    fetch->idle_timeout_ms = fetch->idle_timeout_ms ? fetch->idle_timeout_ms : pool->origin->idle_timeout_ms;
    fetch->dial.run = on_resolved;
    struct link *link = take_idle(pool);
    if (link) {
        attach(link, fetch);
        send_request(link);
    } else {
        redial(fetch);
    }
}

void fetch_pause(struct fetch *fetch, bool paused) {
    struct link *link = fetch->link;
    if (!link || link->state != LINK_RECEIVING)
        return;
    conn_pause(&link->conn, paused);
    timer_set(&link->conn.deadline, link->fetch->idle_timeout_ms);
}

void fetch_cancel(struct fetch *fetch) {
    list_remove(&fetch->dial.link);
    if (fetch->link)
        close_link(fetch->link);
}

void fetch_release(struct fetch *fetch) {
    struct link *link = fetch->link;
    if (!link || link->state != LINK_RECEIVING) {
        fetch_cancel(fetch);
        return;
    }
    detach(link);
    conn_pause(&link->conn, false);
    timer_set(&link->conn.deadline, RELEASE_MS);
}

void pool_init(struct pool *pool, const struct origin *origin, struct resolver *resolver) {
    const struct url *first_hop = origin->tunnel_request.len ? &origin->proxy : &origin->url;
    *pool = (struct pool){.origin = origin};
    host_init(&pool->host, resolver, first_hop->host, first_hop->port);
    list_init(&pool->idle);
    list_init(&pool->busy);
}

void pool_fini(struct pool *pool) {
    list_splice(&pool->busy, &pool->idle);
    LIST_EACH (node, &pool->busy) {
        struct fetch *unfinished = close_link(CONTAINER_OF(node, struct link, node));
        CHECK(!unfinished);
    }
}
