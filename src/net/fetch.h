/* The HTTP client: pooled connections, through TLS, a proxy and HTTP/2 where the origin has them. */
#ifndef WEIR_NET_FETCH_H
#define WEIR_NET_FETCH_H

#include "net/conn.h"
#include "net/dns.h"
#include "net/origin.h"
#include "wire/http.h"

enum {
    FETCH_MOST_PIECES = 14
};

/* One loop's connections to one origin. */
struct pool {
    const struct origin *origin;
    struct host host;
    /* If set, connections come from this and not from the network. It returns a socket, or -1 and errno. */
    int (*connect)(void *context);
    void *connect_context;
    struct list dials;      /* connections on their way */
    struct list idle, busy; /* HTTP/1 connections, oldest first */
    struct list shared;     /* HTTP/2 connections, oldest first */
    struct list pending;    /* fetches that max_connections holds back, oldest first */
    size_t dial_count, link_count, idle_count, pending_count;
    size_t streams_per_link; /* what the newest connection could take at once; 0 if it was HTTP/1 */
    struct task serve;       /* gives pending fetches the room that has come free */
    struct pool_clock *clock;
    bool closes_unannounced; /* the origin has been seen to close just after a keep-alive reply */
};

void pool_init(struct pool *pool, const struct origin *origin, struct resolver *resolver);

/* Every fetch must be over, and so must a lookup of `host`. The pool and its origin may then be freed at
 * once, even while the loop goes on. */
void pool_fini(struct pool *pool);

struct fetch;

struct reply_head {
    int status;
    struct str fields;   /* a cursor for http_next_field */
    uint64_t body_bytes; /* 0 if it doesn't say */
};

/* A fetch ends with `complete` or `failed`, unless it is cancelled first, which any of these may do. */
struct fetch_ops {
    /* The reply's head lasts until this returns. From now on the request's pieces aren't needed. */
    void (*head)(struct fetch *fetch, const struct reply_head *reply);
    /* The bytes are padded, and last until this returns. */
    void (*body)(struct fetch *fetch, struct str bytes);
    void (*complete)(struct fetch *fetch);
    void (*failed)(struct fetch *fetch, const struct fault *fault);
};

/* One request and its reply. Zero it, and set `ops` and the pieces. */
struct fetch {
    const struct fetch_ops *ops;
    struct str pieces[FETCH_MOST_PIECES]; /* the request as HTTP/1.1; the first has the whole head */
    size_t piece_count;
    int64_t idle_timeout_ms; /* 0 for the origin's */
    bool delivered;          /* the origin may have acted on the request */

    struct pool *pool;
    /* Where it is: one of these at most. */
    struct link *link;
    struct stream *stream;
    struct dial *dial;
    uint64_t pending_until_ms;

    struct task task; /* its link is also the fetch's place among the pending, or in a dial */
    size_t sent_bytes;
    unsigned resends;
};

/* Never calls back before returning. */
void fetch_start(struct fetch *fetch, struct pool *pool);

/* While paused, the origin's silence isn't timed. What has been read already is still delivered, and so is
 * the rest of an HTTP/2 stream's window. */
void fetch_pause(struct fetch *fetch, bool paused);

/* Both end the fetch without a callback, and do nothing to one that is over. Cancelling closes the
 * connection or resets the stream, which tells the origin to stop. Releasing spares it if the reply is about
 * to end anyway. */
void fetch_cancel(struct fetch *fetch);
void fetch_release(struct fetch *fetch);

#endif
