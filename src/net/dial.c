/* Making a connection: the name, each address in turn, the proxy's tunnel, TLS and the choice of protocol. */
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/link.h"

enum {
    LEAST_CONNECT_MS = 2000 /* for each address */
};

static void try_next_address(struct dial *dial, const char *last_error);

void dial_free(struct dial *dial, struct list *fetches) {
    LIST_EACH (node, &dial->fetches)
        fetch_of(node)->dial = NULL;
    list_splice(fetches, &dial->fetches);
    if (dial->link)
        link_close(dial->link);
    list_remove(&dial->resolved.link);
    list_remove(&dial->node);
    dial->pool->dial_count--;
    pool_wake(dial->pool);
    free(dial);
}

void dial_fail(struct dial *dial, enum fault_kind kind, const char *what, const char *why) {
    struct list fetches;
    list_init(&fetches);
    dial_free(dial, &fetches);
    for (struct list *node; (node = list_shift(&fetches));)
        fetch_fail(fetch_of(node), kind, what, why);
}

static void secure(struct link *link) {
    const struct origin *origin = link->pool->origin;
    SSL *session = tls_client_session(origin->tls, origin->url.host, origin->offers_http2);
    if (!session) {
        dial_fail(link->dial, FAULT_OVERLOADED, "could not be reached", "out of memory");
        return;
    }
    link->state = LINK_SECURING;
    conn_start_tls(&link->conn, session);
}

/* Only a proxy speaks during a dial. */
static void on_received(struct conn *conn, struct str input) {
    struct link *link = link_of(conn);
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
    dial_fail(link->dial, FAULT_UPSTREAM_UNREACHABLE, "could not be reached through the proxy",
              fault.message);
}

static void on_opened(struct conn *conn) {
    struct link *link = link_of(conn);
    struct dial *dial = link->dial;
    struct pool *pool = link->pool;
    pool->host.preferred = (dial->first_address + dial->addresses_tried - 1) % pool->host.count;
    if (link->state == LINK_SECURING && tls_chose_http2(conn->tls)) {
        if (!http2_greet(link))
            dial_fail(dial, FAULT_OVERLOADED, "could not be reached", "out of memory");
    } else if (link->state == LINK_SECURING || !pool->origin->url.secure) {
        pool_adopt(link);
    } else if (pool->origin->tunnel_request.len) {
        link->state = LINK_TUNNELLING;
        buf_append(&conn->out, pool->origin->tunnel_request);
        conn_flush(conn);
    } else {
        secure(link);
    }
}

static void on_sent(struct conn *conn) {
    (void)conn;
}

static void on_ended(struct conn *conn, const char *error) {
    struct link *link = link_of(conn);
    error = error ? error : "the connection closed";
    if (link->state == LINK_DIALLING) {
        link_close(link);
        link->dial->link = NULL;
        try_next_address(link->dial, error);
    } else {
        dial_fail(link->dial, FAULT_UPSTREAM_UNREACHABLE,
                  link->state == LINK_SECURING ? "failed the TLS handshake"
                                               : "could not be reached through the proxy",
                  error);
    }
}

static void on_timed_out(struct conn *conn) {
    on_ended(conn, "timed out");
}

/* Takes over `fd`, or passes on the errno that came with -1. */
static bool open_link(struct dial *dial, int fd, int64_t timeout_ms) {
    static const struct conn_ops ops = {
        .opened = on_opened,
        .received = on_received,
        .sent = on_sent,
        .ended = on_ended,
        .timed_out = on_timed_out,
        .freed = link_free,
    };
    struct link *link = fd < 0 ? NULL : calloc(1, sizeof *link);
    if (!link && fd >= 0)
        close(fd);
    if (!link || !conn_init(&link->conn, dial->pool->host.resolver->loop, fd, CONN_CONNECTING, &ops)) {
        free(link);
        return false;
    }
    link->pool = dial->pool;
    link->dial = dial;
    dial->link = link;
    http_reader_init(&link->reply, HTTP_RESPONSE, REPLY_HEAD_BYTES);
    timer_set(&link->conn.deadline, timeout_ms);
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

static void try_next_address(struct dial *dial, const char *last_error) {
    struct pool *pool = dial->pool;
    const struct host *host = &pool->host;
    int64_t whole_ms = pool->origin->connect_timeout_ms;

    while (dial->addresses_tried < host->count) {
        int64_t share_ms = MAX(whole_ms / (int64_t)host->count, MIN(whole_ms, LEAST_CONNECT_MS));
        size_t index = (dial->first_address + dial->addresses_tried++) % host->count;
        int fd = pool->connect ? pool->connect(pool->connect_context) : connect_to(&host->addresses[index]);
        if (open_link(dial, fd, share_ms))
            return;
        last_error = strerror(errno);
    }
    bool proxied = pool->origin->tunnel_request.len;
    const char *what = host->count ? "could not be reached" : "has a name that could not be looked up";
    dial_fail(dial, FAULT_UPSTREAM_UNREACHABLE, proxied ? "has a proxy that could not be reached" : what,
              last_error);
}

static void on_resolved(struct task *task) {
    struct dial *dial = CONTAINER_OF(task, struct dial, resolved);
    dial->first_address = dial->pool->host.preferred;
    try_next_address(dial, dial->pool->host.error);
}

struct dial *dial_new(struct pool *pool) {
    struct dial *dial = malloc(sizeof *dial);
    if (!dial)
        return NULL;
    *dial = (struct dial){.pool = pool, .resolved.run = on_resolved};
    list_init(&dial->fetches);
    list_append(&pool->dials, &dial->node);
    pool->dial_count++;
    host_resolve(&pool->host, &dial->resolved);
    return dial;
}

void dial_join(struct dial *dial, struct fetch *fetch) {
    list_append(&dial->fetches, &fetch->task.link);
    dial->fetch_count++;
    fetch->dial = dial;
}

void dial_leave(struct fetch *fetch) {
    struct dial *dial = fetch->dial;
    list_remove(&fetch->task.link);
    fetch->dial = NULL;
    if (--dial->fetch_count)
        pool_wake(dial->pool);
    else
        dial_free(dial, &dial->fetches);
}
