#include "net/pipe.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/check.h"

static const char *last_error(const struct pipe *pipe) {
    bool is_late = errno == EAGAIN || errno == EINPROGRESS;
    const char *cause = pipe->tls && (ERR_peek_error() || !errno) ? tls_failure(pipe->tls)
                        : errno                                   ? strerror(errno)
                                                                  : "the connection closed";
    return is_late ? "it did not answer in time" : cause;
}

/* Linux holds connect to the timeout for sending. */
static bool connect_to(struct pipe *pipe, const struct addrinfo *address, int64_t timeout_ms) {
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    pipe_close(pipe);
    pipe->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return pipe->fd >= 0 && setsockopt(pipe->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
           setsockopt(pipe->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
           setsockopt(pipe->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
           connect(pipe->fd, address->ai_addr, address->ai_addrlen) == 0;
}

static bool shake_hands(struct pipe *pipe, SSL_CTX *context, struct str host) {
    errno = 0;
    return (pipe->tls = tls_client_session(context, host, false)) && SSL_set_fd(pipe->tls, pipe->fd) &&
           SSL_connect(pipe->tls) == 1;
}

const char *pipe_open(struct pipe *pipe, struct str host, uint16_t port, SSL_CTX *tls, int64_t timeout_ms) {
    char name[256], service[8];
    struct addrinfo *addresses;
    *pipe = (struct pipe){.fd = -1};
    snprintf(name, sizeof name, "%.*s", (int)host.len, host.at);
    snprintf(service, sizeof service, "%u", port);
    int error = getaddrinfo(name, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (error)
        return gai_strerror(error);
    const struct addrinfo *address = addresses;
    while (address && !connect_to(pipe, address, timeout_ms))
        address = address->ai_next;
    const char *problem = address && (!tls || shake_hands(pipe, tls, host)) ? NULL : last_error(pipe);
    freeaddrinfo(addresses);
    if (problem)
        pipe_close(pipe);
    return problem;
}

/* A socket with a timeout is interrupted by any signal, even by one that only stops the process. */

const char *pipe_write(struct pipe *pipe, struct str bytes) {
    while (bytes.len) {
        errno = 0;
        ssize_t sent = pipe->tls ? SSL_write(pipe->tls, bytes.at, (int)MIN(bytes.len, 1 << 30))
                                 : send(pipe->fd, bytes.at, bytes.len, MSG_NOSIGNAL);
        if (sent > 0)
            bytes = str_after(bytes, (size_t)sent);
        else if (errno != EINTR)
            return last_error(pipe);
    }
    return NULL;
}

const char *pipe_read(struct pipe *pipe, char *space, size_t *len) {
    ssize_t got;
    do {
        errno = 0;
        got = pipe->tls ? SSL_read(pipe->tls, space, (int)*len) : recv(pipe->fd, space, *len, 0);
    } while (got < 0 && errno == EINTR);
    *len = got > 0 ? (size_t)got : 0;
    return got > 0 ? NULL : last_error(pipe);
}

bool pipe_has_input(const struct pipe *pipe, int wait_ms) {
    return (pipe->tls && SSL_has_pending(pipe->tls)) ||
           poll(&(struct pollfd){pipe->fd, .events = POLLIN}, 1, wait_ms) > 0;
}

void pipe_close(struct pipe *pipe) {
    SSL_free(pipe->tls);
    if (pipe->fd >= 0)
        close(pipe->fd);
    *pipe = (struct pipe){.fd = -1};
}
