#include "net/server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    CONGESTED_BYTES = 64 * 1024,
    PIPELINED_BYTES = 4 * 1024, /* reading stops at this much, so only less can hide a hang-up */
    FIRST_BODY_BYTES = 128 * 1024,
    DIRECT_READ_BYTES = 4 * 1024,
    BODY_BYTES_PER_MS = 64, /* a body that keeps up this rate never times out */
    LINGER_MS = 5000,
    MOST_SPOOLS = 32,
    SPARE_CONNECTIONS = 128, /* past the limit, kept only long enough to say so */
};

static struct exchange *exchange_of(struct conn *conn) {
    return CONTAINER_OF(conn, struct exchange, conn);
}

static const struct server_limits *limits_of(const struct exchange *exchange) {
    return &exchange->server->site->limits;
}

static void close_spool(struct exchange *exchange) {
    if (!exchange->spool.most_bytes)
        return;
    close(exchange->spool.fd);
    exchange->server->site->spools--;
    --*exchange->spool.owners;
    exchange->spool = (struct spool){0};
}

static bool fits_spool(size_t bytes, size_t most_bytes, struct fault *fault) {
    return bytes <= most_bytes ||
           FAIL(fault, FAULT_BODY_TOO_LARGE, "The upload is larger than the limit of %zu bytes.", most_bytes);
}

bool exchange_spool(struct exchange *exchange, const char *directory, size_t most_bytes, atomic_int *owners,
                    struct fault *fault) {
    if (!fits_spool(http_body_remaining(&exchange->request), most_bytes, fault))
        return false;
    if (exchange->server->site->spools >= MOST_SPOOLS || *owners >= MOST_SPOOLS / 4)
        return FAIL(fault, FAULT_OVERLOADED, "Weir is taking as many uploads as it may. Try again shortly.");
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL(fault, FAULT_STORE, "Weir cannot store the upload: %s.", strerror(errno));
    exchange->server->site->spools++;
    exchange->spool = (struct spool){fd, owners, .most_bytes = most_bytes};
    ++*owners;
    return true;
}

static bool write_spool(struct spool *spool, struct str piece, struct fault *fault) {
    errno = ENOSPC;
    return fits_spool(spool->bytes += piece.len, spool->most_bytes, fault) &&
           (write(spool->fd, piece.at, piece.len) == (ssize_t)piece.len ||
            FAIL(fault, FAULT_STORE, "Weir cannot store the upload: %s.", strerror(errno)));
}

static void hang_up(struct exchange *exchange) {
    if (exchange->conn.state == CONN_CLOSED)
        return;
    list_remove(&exchange->link);
    close_spool(exchange);
    exchange->server->site->connections--;
    conn_close(&exchange->conn);
    if (exchange->state == EXCHANGE_ANSWERING)
        exchange->server->handler->abandoned(exchange);
}

static bool is_reading(const struct exchange *exchange) {
    return exchange->state <= EXCHANGE_BODY && exchange->conn.state != CONN_CLOSED;
}

static void refuse(struct exchange *exchange, const struct fault *fault) {
    exchange->keep_alive = false;
    exchange->server->handler->refuse(exchange, fault);
    CHECK(exchange->state == EXCHANGE_FLUSHING);
}

static void refuse_body(struct exchange *exchange) {
    struct fault fault;
    if (exchange->body.failure == BUF_TOO_BIG)
        fault_set(&fault, FAULT_BODY_TOO_LARGE, NULL,
                  "The body is larger than the limit of %" PRId64 " bytes.",
                  limits_of(exchange)->max_body_bytes);
    else
        fault_set(&fault, FAULT_OVERLOADED, NULL,
                  "Weir is buffering as many request bodies as it may. Try again shortly.");
    refuse(exchange, &fault);
}

static bool has_body(const struct exchange *exchange) {
    return http_body_remaining(&exchange->request) || http_is_chunked(&exchange->request);
}

static bool check_head(const struct http_reader *request, struct str expectation, struct fault *fault) {
    struct str encoding = http_header(request, STR("content-encoding"));
    if (encoding.len && !str_equal_nocase(encoding, STR("identity")))
        return FAIL(fault, FAULT_BAD_ENCODING, "Send the body without a Content-Encoding.");
    if (expectation.len && !str_equal_nocase(expectation, STR("100-continue")))
        return FAIL(fault, FAULT_BAD_EXPECTATION, "The only Expect that Weir meets is 100-continue.");
    return true;
}

static void take_head(struct exchange *exchange) {
    const struct http_reader *request = &exchange->request;
    exchange->state = EXCHANGE_BODY;
    exchange->chunked = http_is_1_1(request);
    exchange->head_only = request->parser.method == HTTP_HEAD;
    exchange->body_started_ms = loop_now_ms(exchange->conn.loop);
    timer_set(&exchange->conn.deadline, limits_of(exchange)->body_timeout_ms);

    struct fault fault;
    struct str expectation = http_header(request, STR("expect"));
    if (!check_head(request, expectation, &fault)) {
        refuse(exchange, &fault);
        return;
    }
    /* An answer from `head` leaves the request unfinished, so the connection can't carry another. */
    exchange->keep_alive = false;
    if (exchange->server->handler->head)
        exchange->server->handler->head(exchange);
    if (!is_reading(exchange) || !has_body(exchange))
        return;

    /* Room is taken as the body comes, or a few idle clients could claim all that there is. */
    uint64_t announced = http_body_remaining(request), most = (uint64_t)limits_of(exchange)->max_body_bytes;
    exchange->body.ceiling = announced ? MIN(announced, most) : most;
    if (!exchange->spool.most_bytes &&
        !buf_reserve(&exchange->body, announced > most ? announced : MIN(announced, FIRST_BODY_BYTES))) {
        refuse_body(exchange);
    } else if (expectation.len && http_is_1_1(request)) {
        buf_append(&exchange->conn.out, STR("HTTP/1.1 100 Continue\r\n\r\n"));
        conn_flush(&exchange->conn);
    }
}

static void take_body(struct exchange *exchange, struct str piece) {
    struct buf *body = &exchange->body;
    struct fault fault;
    if (exchange->spool.most_bytes) {
        if (!write_spool(&exchange->spool, piece, &fault)) {
            refuse(exchange, &fault);
            return;
        }
    } else if (body->at && piece.at == body->at + body->len) {
        body->len += piece.len; /* it was read into place */
    } else {
        buf_append(body, piece);
    }
    if (body->failure) {
        refuse_body(exchange);
        return;
    }
    int64_t allowed_ms = limits_of(exchange)->body_timeout_ms +
                         (int64_t)(body->len + exchange->spool.bytes) / BODY_BYTES_PER_MS;
    int64_t left_ms = allowed_ms - (int64_t)(loop_now_ms(exchange->conn.loop) - exchange->body_started_ms);
    timer_set(&exchange->conn.deadline, MAX(0, MIN(left_ms, limits_of(exchange)->body_timeout_ms)));
}

static void take_request(struct exchange *exchange) {
    exchange->state = EXCHANGE_ANSWERING;
    exchange->keep_alive = exchange->request.keep_alive && exchange->chunked;
    timer_clear(&exchange->conn.deadline);
    exchange->server->handler->request(exchange);
    http_forget_head(&exchange->request);
    close_spool(exchange);
    buf_release(&exchange->body);
}

static void take_input(struct exchange *exchange, struct str input) {
    if (exchange->state == EXCHANGE_IDLE && str_trim(input).len) {
        exchange->state = EXCHANGE_HEAD;
        timer_set(&exchange->conn.deadline, limits_of(exchange)->header_timeout_ms);
    }
    while (is_reading(exchange)) {
        struct fault fault;
        switch (http_read(&exchange->request, &input, &fault)) {
        case HTTP_NEED_MORE:
            return;
        case HTTP_GOT_HEAD:
            take_head(exchange);
            break;
        case HTTP_GOT_BODY:
            take_body(exchange, exchange->request.body);
            break;
        case HTTP_GOT_END:
            take_request(exchange);
            break;
        case HTTP_BAD:
            refuse(exchange, &fault);
            break;
        }
    }
    if (input.len && exchange->keep_alive) {
        buf_append(&exchange->pipelined, input);
        exchange->keep_alive = !exchange->pipelined.failure;
        conn_pause(&exchange->conn, exchange->pipelined.len >= PIPELINED_BYTES);
    }
}

static void on_received(struct conn *conn, struct str bytes) {
    take_input(exchange_of(conn), bytes);
}

static struct iovec on_space(struct conn *conn) {
    struct exchange *exchange = exchange_of(conn);
    uint64_t remaining = exchange->state == EXCHANGE_BODY ? http_body_remaining(&exchange->request) : 0;
    size_t room = MIN(remaining, exchange->body.capacity - exchange->body.len);
    if (room < DIRECT_READ_BYTES)
        return (struct iovec){0};
    return (struct iovec){exchange->body.at + exchange->body.len, room};
}

static void after_answer(struct exchange *exchange) {
    buf_release(&exchange->body);
    conn_pause(&exchange->conn, false);
    if (!exchange->keep_alive || exchange->server->draining) {
        exchange->state = EXCHANGE_LINGERING;
        exchange->keep_alive = false;
        conn_shut_output(&exchange->conn);
        timer_set(&exchange->conn.deadline, LINGER_MS);
        return;
    }
    exchange->state = EXCHANGE_IDLE;
    exchange->head_only = false;
    timer_set(&exchange->conn.deadline, limits_of(exchange)->idle_timeout_ms);
    if (exchange->pipelined.len) {
        struct buf next = buf_take(&exchange->pipelined);
        take_input(exchange, buf_str(&next));
        buf_release(&next);
    }
}

static void on_sent(struct conn *conn) {
    struct exchange *exchange = exchange_of(conn);
    if (is_reading(exchange)) /* that was "100 Continue" */
        return;
    if (conn_backlog(conn)) {
        timer_set(&conn->deadline, limits_of(exchange)->send_timeout_ms);
        return;
    }
    timer_clear(&conn->deadline);
    bool was_congested = exchange->congested;
    exchange->congested = false;
    if (exchange->state == EXCHANGE_FLUSHING)
        after_answer(exchange);
    else if (was_congested)
        exchange->server->handler->drained(exchange);
}

static void on_ended(struct conn *conn, const char *error) {
    (void)error;
    hang_up(exchange_of(conn));
}

static void on_timed_out(struct conn *conn) {
    struct exchange *exchange = exchange_of(conn);
    if (exchange->state != EXCHANGE_HEAD && exchange->state != EXCHANGE_BODY) {
        hang_up(exchange);
        return;
    }
    struct fault fault;
    fault_set(&fault, FAULT_SLOW_CLIENT, NULL, "The request's %s came too slowly.",
              exchange->state == EXCHANGE_HEAD ? "headers" : "body");
    refuse(exchange, &fault);
}

static void on_freed(struct conn *conn) {
    struct exchange *exchange = exchange_of(conn);
    http_reader_fini(&exchange->request);
    buf_release(&exchange->body);
    buf_release(&exchange->pipelined);
    free(exchange);
}

static const struct conn_ops exchange_ops = {
    .space = on_space,
    .received = on_received,
    .sent = on_sent,
    .ended = on_ended,
    .timed_out = on_timed_out,
    .freed = on_freed,
};

void server_init(struct server *server, struct loop *loop, struct server_site *site,
                 const struct server_handler *handler) {
    *server = (struct server){.loop = loop, .site = site, .handler = handler};
    list_init(&server->exchanges);
}

static SSL *new_session(struct server_site *site) {
    pthread_mutex_lock(&site->tls_lock);
    SSL *session = tls_server_session(site->tls);
    pthread_mutex_unlock(&site->tls_lock);
    return session;
}

static void adopt(struct server *server, int fd, bool is_operator) {
    struct server_site *site = server->site;
    bool has_room = !server->draining &&
                    (is_operator || site->connections < site->limits.max_connections + SPARE_CONNECTIONS);
    struct exchange *exchange = has_room ? calloc(1, server->handler->exchange_size) : NULL;
    if (!exchange) {
        close(fd);
        return;
    }
    if (!conn_init(&exchange->conn, server->loop, fd, CONN_OPEN, &exchange_ops)) {
        free(exchange);
        return;
    }
    exchange->server = server;
    exchange->is_operator = is_operator;
    exchange->conn.out = (struct buf){.quota = site->replies, .overdraws = true};
    exchange->body = (struct buf){.quota = site->requests};
    http_reader_init(&exchange->request, HTTP_REQUEST, (size_t)site->limits.max_header_bytes);
    list_append(&server->exchanges, &exchange->link);
    timer_set(&exchange->conn.deadline, site->limits.header_timeout_ms);
    bool over_limit = ++site->connections > site->limits.max_connections;

    if (is_operator)
        return;
    SSL *session = site->tls ? new_session(site) : NULL;
    if (session)
        conn_start_tls(&exchange->conn, session);
    if (site->tls && !session) {
        hang_up(exchange);
    } else if (over_limit) {
        struct fault fault;
        fault_set(&fault, FAULT_OVERLOADED, NULL, "Weir has reached its limit of %" PRId64 " connections.",
                  site->limits.max_connections);
        refuse(exchange, &fault);
    }
}

void server_adopt(struct server *server, int fd) {
    adopt(server, fd, false);
}

void server_adopt_operator(struct server *server, int fd) {
    adopt(server, fd, true);
}

void server_drain(struct server *server) {
    server->draining = true;
    LIST_EACH (link, &server->exchanges) {
        struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
        if (exchange->state == EXCHANGE_IDLE)
            hang_up(exchange);
    }
}

void server_fini(struct server *server) {
    server->draining = true;
    LIST_EACH (link, &server->exchanges)
        hang_up(CONTAINER_OF(link, struct exchange, link));
}

static struct str date_header(struct server *server) {
    if (loop_now_ms(server->loop) >= server->date_expires_ms) {
        time_t now = time(NULL);
        struct tm utc;
        strftime(server->date_header, sizeof server->date_header, "date: %a, %d %b %Y %H:%M:%S GMT\r\n",
                 gmtime_r(&now, &utc));
        server->date_expires_ms = loop_now_ms(server->loop) + 500;
    }
    return str_from(server->date_header);
}

struct buf *exchange_answer(struct exchange *exchange, int status) {
    CHECK(exchange->state <= EXCHANGE_ANSWERING);
    struct buf *out = &exchange->conn.out;
    exchange->state = EXCHANGE_ANSWERING;
    http_write_status(out, status);
    buf_append(out, date_header(exchange->server));
    if (!exchange->keep_alive || exchange->server->draining)
        buf_append(out, STR("connection: close\r\n"));
    return out;
}

static void complete_answer(struct exchange *exchange) {
    exchange->state = EXCHANGE_FLUSHING;
    conn_flush(&exchange->conn);
}

void exchange_send(struct exchange *exchange, struct str body) {
    http_write_length(&exchange->conn.out, body.len);
    if (!exchange->head_only)
        buf_append(&exchange->conn.out, body);
    complete_answer(exchange);
}

void exchange_stream(struct exchange *exchange) {
    buf_append(&exchange->conn.out,
               exchange->chunked ? STR("transfer-encoding: chunked\r\n\r\n") : STR("\r\n"));
    conn_flush(&exchange->conn);
}

bool exchange_write(struct exchange *exchange, struct str bytes) {
    if (exchange->chunked && bytes.len)
        http_write_chunk(&exchange->conn.out, bytes);
    else
        buf_append(&exchange->conn.out, bytes);
    conn_flush(&exchange->conn);
    exchange->congested |= conn_backlog(&exchange->conn) >= CONGESTED_BYTES;
    return !exchange->congested;
}

void exchange_finish(struct exchange *exchange) {
    if (exchange->chunked)
        http_write_chunk(&exchange->conn.out, STR(""));
    complete_answer(exchange);
}

void exchange_cut(struct exchange *exchange) {
    exchange->keep_alive = false;
    complete_answer(exchange);
}
