#include "net/conn.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    READS_PER_TURN = 16, /* so that one fast peer can't starve the others */
    MOST_PIECES = 16,
    TLS_RECORD_BYTES = 16 * 1024,
};

/* The outcome of a transfer that moved no bytes. */
enum {
    IO_EOF = 0,
    IO_AGAIN = -1,
    IO_FAILED = -2,
};

static void on_poll(uv_poll_t *handle, int status, int events);

static void poll_for(struct conn *conn, int events) {
    if (conn->state == CONN_CLOSED || events == conn->polled)
        return;
    conn->polled = events;
    uv_poll_start(&conn->poll, events, on_poll);
}

static void update_poll(struct conn *conn) {
    if (conn->state == CONN_OPEN)
        poll_for(conn, (conn->paused ? 0 : UV_READABLE) | (conn->blocked ? UV_WRITABLE : 0));
}

static ssize_t socket_result(ssize_t result) {
    return result >= 0 ? result : errno == EAGAIN || errno == EINTR ? IO_AGAIN : IO_FAILED;
}

static ssize_t tls_result(struct conn *conn, int result) {
    if (result > 0)
        return result;
    switch (SSL_get_error(conn->tls, result)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return IO_AGAIN;
    case SSL_ERROR_ZERO_RETURN:
        return IO_EOF;
    case SSL_ERROR_SYSCALL:
        return IO_FAILED;
    default:
        errno = EPROTO;
        return IO_FAILED;
    }
}

/* Call straight after the transfer that failed. */
static const char *failure(struct conn *conn) {
    int error = errno;
    conn->was_reset |= error == ECONNRESET;
    const char *tls_reason = conn->tls ? tls_failure(conn->tls) : NULL;
    return tls_reason && (error == EPROTO || error == 0) ? tls_reason : strerror(error);
}

static ssize_t receive(struct conn *conn, struct iovec space) {
    if (!conn->tls)
        return socket_result(recv(conn->fd, space.iov_base, space.iov_len, 0));
    return tls_result(conn, SSL_read(conn->tls, space.iov_base, (int)MIN(space.iov_len, INT_MAX)));
}

static void read_some(struct conn *conn) {
    for (int i = 0; i < READS_PER_TURN; i++) {
        if (conn->state != CONN_OPEN || conn->paused)
            return;
        struct iovec space = conn->ops->space ? conn->ops->space(conn) : (struct iovec){0};
        if (space.iov_len == 0)
            space = (struct iovec){conn->loop->read_space, LOOP_READ_BYTES};

        ssize_t got = receive(conn, space);
        if (got == IO_AGAIN)
            return;
        if (got <= 0) {
            conn->ops->ended(conn, got == IO_EOF ? NULL : failure(conn));
            return;
        }
        conn->ops->received(conn, (struct str){space.iov_base, (size_t)got});

        /* A short read has emptied the socket, which saves the call that would say so. */
        if (conn->tls ? !SSL_has_pending(conn->tls) : (size_t)got < space.iov_len)
            return;
    }
    if (conn->tls && conn->state == CONN_OPEN) /* the poll can't see what OpenSSL has buffered */
        loop_defer(conn->loop, &conn->resume);
}

/* Small pieces are gathered into one record. OpenSSL wants the same bytes again after it was blocked, and
 * gets them, because the caller's pieces only advance by what was sent. */
static ssize_t transmit_tls(struct conn *conn, const struct str *pieces, size_t count) {
    if (count == 1 || pieces->len >= TLS_RECORD_BYTES)
        return tls_result(conn, SSL_write(conn->tls, pieces->at, (int)MIN(pieces->len, TLS_RECORD_BYTES)));
    char record[TLS_RECORD_BYTES];
    size_t len = 0;
    for (size_t i = 0; i < count; i++) {
        size_t taken = MIN(pieces[i].len, sizeof record - len);
        if (taken)
            memcpy(record + len, pieces[i].at, taken);
        len += taken;
    }
    return tls_result(conn, SSL_write(conn->tls, record, (int)len));
}

static ssize_t transmit(struct conn *conn, const struct str *pieces, size_t count) {
    if (conn->tls)
        return transmit_tls(conn, pieces, count);
    if (count == 1)
        return socket_result(send(conn->fd, pieces->at, pieces->len, MSG_NOSIGNAL));
    struct iovec vectors[MOST_PIECES];
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = MIN(count, MOST_PIECES)};
    for (size_t i = 0; i < message.msg_iovlen; i++)
        vectors[i] = (struct iovec){(void *)pieces[i].at, pieces[i].len};
    return socket_result(sendmsg(conn->fd, &message, MSG_NOSIGNAL));
}

bool conn_write(struct conn *conn, struct str *pieces, size_t count) {
    ssize_t result = 1;
    for (size_t sent = 0; result > 0; sent = (size_t)result) {
        for (; count && pieces->len <= sent; pieces++, count--) {
            sent -= pieces->len;
            pieces->len = 0;
        }
        if (count == 0)
            break;
        *pieces = str_after(*pieces, sent);
        result = transmit(conn, pieces, count);
    }
    if (result == IO_FAILED)
        failure(conn);
    conn->blocked = result == IO_AGAIN;
    update_poll(conn);
    return result > 0 || conn->blocked;
}

void conn_stop_writing(struct conn *conn) {
    conn->blocked = false;
    update_poll(conn);
}

static void write_out(struct conn *conn) {
    struct str rest = str_after(buf_str(&conn->out), conn->out_sent);
    if (conn->out.failure || !conn_write(conn, &rest, 1)) {
        conn->ops->ended(conn, conn->out.failure ? "out of memory" : "the peer has gone");
        return;
    }
    conn->out_sent = conn->out.len - rest.len;
    if (conn->out_sent >= rest.len) {
        buf_consume(&conn->out, conn->out_sent);
        conn->out_sent = 0;
    }
    if (rest.len == 0)
        buf_release(&conn->out);
    conn->ops->sent(conn);
}

static void become_open(struct conn *conn) {
    conn->state = CONN_OPEN;
    update_poll(conn);
    if (conn->tls)
        loop_defer(conn->loop, &conn->resume); /* data may have come with the handshake */
    if (conn_backlog(conn))
        conn_flush(conn);
    if (conn->ops->opened)
        conn->ops->opened(conn);
}

static void finish_connecting(struct conn *conn) {
    int error = 0;
    getsockopt(conn->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error)
        conn->ops->ended(conn, strerror(error));
    else
        become_open(conn);
}

static void shake_hands(struct conn *conn) {
    ssize_t result = tls_result(conn, SSL_do_handshake(conn->tls));
    if (result > 0)
        become_open(conn);
    else if (result == IO_AGAIN)
        poll_for(conn, SSL_want_write(conn->tls) ? UV_WRITABLE : UV_READABLE);
    else
        conn->ops->ended(conn, result == IO_EOF ? "the peer closed during the TLS handshake" : failure(conn));
}

static void advance(struct conn *conn, int events) {
    if (conn->state == CONN_CONNECTING) {
        finish_connecting(conn);
    } else if (conn->state == CONN_HANDSHAKING) {
        shake_hands(conn);
    } else {
        if (events & UV_READABLE)
            read_some(conn);
        if ((events & UV_WRITABLE) && conn->state == CONN_OPEN && conn->blocked)
            write_out(conn);
    }
}

static void on_poll(uv_poll_t *handle, int status, int events) {
    struct conn *conn = CONTAINER_OF(handle, struct conn, poll);
    if (status == 0) {
        advance(conn, events);
        return;
    }
    /* libuv has stopped polling, but a reply may still wait to be read in front of the error. */
    conn->polled = 0;
    advance(conn, UV_READABLE | UV_WRITABLE);
    update_poll(conn);
}

static void on_flush(struct task *task) {
    write_out(CONTAINER_OF(task, struct conn, flush));
}

static void on_resume(struct task *task) {
    advance(CONTAINER_OF(task, struct conn, resume), UV_READABLE);
}

static void on_deadline(struct timer *timer) {
    struct conn *conn = CONTAINER_OF(timer, struct conn, deadline);
    conn->ops->timed_out(conn);
}

bool conn_init(struct conn *conn, struct loop *loop, int fd, enum conn_state state,
               const struct conn_ops *ops) {
    if (uv_poll_init(&loop->uv, &conn->poll, fd) != 0) {
        close(fd);
        return false;
    }
    conn->ops = ops;
    conn->loop = loop;
    conn->fd = fd;
    conn->state = state;
    conn->flush.run = on_flush;
    conn->resume.run = on_resume;
    conn->open_handles = 2;
    timer_init(&conn->deadline, loop, on_deadline);
    poll_for(conn, state == CONN_CONNECTING ? UV_WRITABLE : UV_READABLE);
    return true;
}

void conn_start_tls(struct conn *conn, SSL *session) {
    conn->tls = session;
    conn->state = CONN_HANDSHAKING;
    SSL_set_fd(session, conn->fd); /* if this fails, so does the handshake */
    loop_defer(conn->loop, &conn->resume);
}

void conn_flush(struct conn *conn) {
    if (conn->state == CONN_OPEN && !conn->blocked)
        loop_defer_output(conn->loop, &conn->flush);
}

bool conn_closed_unread(const struct conn *conn) {
    /* An orderly close acknowledges all that had arrived. A reset acknowledges nothing, so proves nothing. */
    int unacknowledged = 0;
    return !conn->was_reset && ioctl(conn->fd, SIOCOUTQ, &unacknowledged) == 0 && unacknowledged > 0;
}

void conn_pause(struct conn *conn, bool paused) {
    if (conn->paused && !paused && conn->tls && conn->state == CONN_OPEN)
        loop_defer(conn->loop, &conn->resume);
    conn->paused = paused;
    update_poll(conn);
}

void conn_shut_output(struct conn *conn) {
    if (conn->tls && SSL_shutdown(conn->tls) < 0)
        tls_failure(NULL);
    shutdown(conn->fd, SHUT_WR);
}

static void drop_handle(struct conn *conn) {
    if (--conn->open_handles)
        return;
    SSL_free(conn->tls);
    buf_release(&conn->out);
    conn->ops->freed(conn);
}

static void on_poll_closed(uv_handle_t *handle) {
    drop_handle(CONTAINER_OF(handle, struct conn, poll));
}

static void on_deadline_closed(struct timer *timer) {
    drop_handle(CONTAINER_OF(timer, struct conn, deadline));
}

void conn_close(struct conn *conn) {
    if (conn->state == CONN_CLOSED)
        return;
    conn->state = CONN_CLOSED;
    list_remove(&conn->flush.link);
    list_remove(&conn->resume.link);
    timer_close(&conn->deadline, on_deadline_closed);
    uv_close((uv_handle_t *)&conn->poll, on_poll_closed);
    close(conn->fd);
}
