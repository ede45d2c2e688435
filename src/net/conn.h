/* A connection: one socket, with or without TLS, and one deadline. It lives inside its owner. */
#ifndef WEIR_NET_CONN_H
#define WEIR_NET_CONN_H

#include <sys/uio.h>

#include "net/loop.h"
#include "net/tls.h"

struct conn;

/* Any of these may close the connection. None is called from inside a conn_ function, and only `freed` after
 * conn_close. */
struct conn_ops {
    /* Connecting, or a TLS handshake, has finished. May be NULL. */
    void (*opened)(struct conn *conn);
    /* Where the next read should land, if not in the loop's scratch space. May be NULL, or give no room. */
    struct iovec (*space)(struct conn *conn);
    /* The bytes are padded, and last until this returns. */
    void (*received)(struct conn *conn, struct str bytes);
    /* Some or none of `out` has gone, or there is room for conn_write. */
    void (*sent)(struct conn *conn);
    /* The peer has closed (`error` is NULL) or the connection has failed. The owner must close it. */
    void (*ended)(struct conn *conn, const char *error);
    void (*timed_out)(struct conn *conn);
    /* The owner may now free its memory. */
    void (*freed)(struct conn *conn);
};

enum conn_state {
    CONN_CONNECTING,
    CONN_HANDSHAKING,
    CONN_OPEN,
    CONN_CLOSED,
};

struct conn {
    const struct conn_ops *ops;
    struct loop *loop;
    SSL *tls;
    struct buf out; /* append to it, then call conn_flush */
    size_t out_sent;
    int fd, polled, open_handles;
    enum conn_state state;
    bool paused, blocked;
    bool was_reset; /* by a peer that had not closed first */
    struct task flush, resume;
    struct timer deadline;
    uv_poll_t poll;
};

/* Takes over `fd`, which is connected or connecting, in a zeroed `conn`. On failure `fd` is closed, and the
 * memory may be freed at once. */
bool conn_init(struct conn *conn, struct loop *loop, int fd, enum conn_state state,
               const struct conn_ops *ops);

/* Takes over `session` and shakes hands. */
void conn_start_tls(struct conn *conn, SSL *session);

/* Sends `out` at the end of this turn, and goes on as the peer makes room. */
void conn_flush(struct conn *conn);

static inline size_t conn_backlog(const struct conn *conn) {
    return conn->out.len - conn->out_sent;
}

/* Sends what it can of `pieces`, without a copy, and drops that from their fronts. If some is left, `sent`
 * says when to call again. Returns false if the connection is broken, which a read will then report. */
bool conn_write(struct conn *conn, struct str *pieces, size_t count);

/* Gives up on the rest of a conn_write. */
void conn_stop_writing(struct conn *conn);

/* Whether the peer closed before the last bytes sent had reached it, so that it cannot have acted on them. */
bool conn_closed_unread(const struct conn *conn);

void conn_pause(struct conn *conn, bool paused);

/* Tells the peer that nothing more will be sent. */
void conn_shut_output(struct conn *conn);

/* May be called any number of times. */
void conn_close(struct conn *conn);

#endif
