/* What the parts of the HTTP client share. Its callers need only fetch.h.
 *
 * pool.c finds each fetch a place, dial.c makes connections, and http1.c and http2.c speak on them. Only a
 * function that says so calls a fetch back. The pool may be gone after that, if the fetch was its last. */
#ifndef WEIR_NET_LINK_H
#define WEIR_NET_LINK_H

#include "net/fetch.h"

enum {
    REPLY_HEAD_BYTES = 64 * 1024,
    RELEASE_MS = 1000, /* for the end of a released reply */
};

enum link_state {
    /* In a dial. */
    LINK_DIALLING,
    LINK_TUNNELLING,
    LINK_SECURING,
    LINK_GREETING, /* until an HTTP/2 origin has said how many streams it takes */
    /* HTTP/1. */
    LINK_SENDING,
    LINK_WAITING,
    LINK_RECEIVING,
    LINK_IDLE,
    /* HTTP/2. */
    LINK_SHARED,
};

/* A connection to the origin. Whichever file is in charge of it sets `conn.ops`. */
struct link {
    struct conn conn;
    struct list node; /* in one of the pool's lists, once it has left its dial */
    struct pool *pool;
    struct dial *dial;
    enum link_state state;
    size_t calls; /* that it has taken, ever */

    struct session *session; /* for HTTP/2; the rest is for HTTP/1 */
    struct fetch *fetch;     /* NULL when idle or released */
    struct http_reader reply;
    uint64_t idle_since_ms; /* 0 until it has carried a reply */
    bool reusable, heard, interim;
};

/* The making of one connection, at one address after another, and the fetches that are to use it. */
struct dial {
    struct list node;
    struct pool *pool;
    struct link *link; /* NULL while the name is looked up */
    struct list fetches;
    size_t fetch_count;
    size_t first_address, addresses_tried;
    struct task resolved;
};

static inline struct link *link_of(struct conn *conn) {
    return CONTAINER_OF(conn, struct link, conn);
}

static inline struct fetch *fetch_of(struct list *node) {
    return CONTAINER_OF(node, struct fetch, task.link);
}

static inline size_t limit_or_none(int64_t limit) {
    return limit > 0 ? (size_t)limit : SIZE_MAX;
}

/* fetch.c */

/* Calls the fetch back, unless it is NULL. */
void fetch_fail(struct fetch *fetch, enum fault_kind kind, const char *what, const char *why);

/* Fails a fetch that is nowhere, at the end of this turn. */
void fetch_fail_for_memory(struct fetch *fetch);

/* pool.c */

/* Starts a fetch that is nowhere: on a connection, in a dial or among the pending. */
void pool_place(struct pool *pool, struct fetch *fetch);

/* The same, but on a new connection, in the place of one that has just been closed. */
void pool_redial(struct pool *pool, struct fetch *fetch);

/* Takes out a fetch that has no connection yet, if it is in at all. */
void pool_withdraw(struct fetch *fetch);

/* Takes a link that is ready from its dial, and starts the dial's fetches. */
void pool_adopt(struct link *link);

/* Takes back an HTTP/1 link whose reply has ended, or closes it. */
void pool_park(struct link *link);

/* The origin has closed an idle HTTP/1 link. */
void pool_note_hang_up(struct link *link);

/* There may be room for a pending fetch. */
void pool_wake(struct pool *pool);

/* May be called any number of times. The link's fetches are the caller's to deal with. */
void link_close(struct link *link);

/* The `freed` of every link. */
void link_free(struct conn *conn);

/* dial.c */

/* NULL when out of memory. */
struct dial *dial_new(struct pool *pool);
void dial_join(struct dial *dial, struct fetch *fetch);

/* The dial ends with its last fetch. */
void dial_leave(struct fetch *fetch);

/* Closes the dial's link, if it still has one, and appends its fetches to `fetches`. */
void dial_free(struct dial *dial, struct list *fetches);

/* Frees the dial, and calls its fetches back. */
void dial_fail(struct dial *dial, enum fault_kind kind, const char *what, const char *why);

/* http1.c */

void http1_start(struct link *link, struct fetch *fetch);
void http1_pause(struct link *link, bool paused);
void http1_stop(struct link *link, bool gently);

/* http2.c */

/* Takes charge of a link that has agreed on HTTP/2. False when out of memory. */
bool http2_greet(struct link *link);

/* Closes a link that has no fetches. Its session goes later, with its memory. */
void http2_close(struct link *link);
void http2_free(struct session *session);

/* How many more fetches the link can take now. */
size_t http2_room(const struct link *link);

void http2_start(struct link *link, struct fetch *fetch);
void http2_pause(struct stream *stream, bool paused);
void http2_stop(struct stream *stream, bool gently);

#endif
