/* The HTTP/1.1 server on one loop. It enforces the limits, and leaves every answer to its handler. */
#ifndef WEIR_NET_SERVER_H
#define WEIR_NET_SERVER_H

#include <stdatomic.h>

#include "net/conn.h"
#include "wire/http.h"

struct server_limits {
    int64_t max_header_bytes, max_body_bytes, max_connections;
    int64_t header_timeout_ms, body_timeout_ms, send_timeout_ms, idle_timeout_ms;
};

/* What the servers of all loops have in common. */
struct server_site {
    struct server_limits limits;
    _Atomic(SSL_CTX *) tls; /* NULL for plain HTTP */
    struct quota *requests, *replies;
    _Atomic int64_t connections, spools;
    pthread_mutex_t tls_lock; /* over changing `tls` for another, and starting a session with it */
};

enum exchange_state {
    EXCHANGE_IDLE,
    EXCHANGE_HEAD,
    EXCHANGE_BODY,
    EXCHANGE_ANSWERING,
    EXCHANGE_FLUSHING,  /* the answer is complete, but not all sent */
    EXCHANGE_LINGERING, /* closing; reading on, lest a reset destroy the answer */
};

/* A client's connection, which carries one request and its answer at a time. */
struct exchange {
    struct conn conn;
    struct server *server;
    struct list link;
    struct http_reader request;
    struct buf body;      /* the handler may take it */
    struct buf pipelined; /* what came after the request in hand */
    struct spool {
        int fd;
        atomic_int *owners;       /* counts those of one tenant, who may not take them all */
        size_t bytes, most_bytes; /* the second is 0 if there is none */
    } spool;
    uint64_t body_started_ms;
    enum exchange_state state;
    bool keep_alive, chunked, head_only, congested;
    bool is_operator; /* it came through the socket in the data directory */
};

struct server_handler {
    /* Of the handler's own struct, which starts with a `struct exchange` and is zeroed for a connection. */
    size_t exchange_size;
    /* The head has come. Answering now spares reading the body. May be NULL. */
    void (*head)(struct exchange *exchange);
    /* The whole request has come. Answer now or later. The head lasts only until this returns. */
    void (*request)(struct exchange *exchange);
    /* The request is refused, perhaps before it has a head. Answer now. */
    void (*refuse)(struct exchange *exchange, const struct fault *fault);
    /* A congested stream may go on. */
    void (*drained)(struct exchange *exchange);
    /* The client has gone before its answer was complete. Forget the exchange. */
    void (*abandoned)(struct exchange *exchange);
};

struct server {
    struct loop *loop;
    struct server_site *site;
    const struct server_handler *handler;
    struct list exchanges;
    bool draining;
    uint64_t date_expires_ms;
    char date_header[48];
};

void server_init(struct server *server, struct loop *loop, struct server_site *site,
                 const struct server_handler *handler);

/* Takes over a connected, non-blocking socket. */
void server_adopt(struct server *server, int fd);

/* The same for an operator's, which is plain, and is served however many others there are. */
void server_adopt_operator(struct server *server, int fd);

/* Closes each connection once it has no request in hand. */
void server_drain(struct server *server);

/* Closes every connection now. */
void server_fini(struct server *server);

/* From `head`: the body goes to a nameless file in `directory`, and not to memory. The file is closed once
 * `request` returns. */
bool exchange_spool(struct exchange *exchange, const char *directory, size_t most_bytes, atomic_int *owners,
                    struct fault *fault);

/* Starts the answer, and returns the buffer for its further headers. Follow it with exchange_send, or with
 * exchange_stream, any number of exchange_write and exchange_finish. None of them calls the handler. */
struct buf *exchange_answer(struct exchange *exchange, int status);
void exchange_send(struct exchange *exchange, struct str body);
void exchange_stream(struct exchange *exchange);
void exchange_finish(struct exchange *exchange);

/* Always takes the bytes. Returns false when the client is behind: wait for `drained`. */
bool exchange_write(struct exchange *exchange, struct str bytes);

/* Ends the connection after what has been written, without completing the answer. */
void exchange_cut(struct exchange *exchange);

#endif
