/* A connection for a thread that may wait: TCP, with or without TLS, where no wait outlasts a timeout. */
#ifndef WEIR_NET_PIPE_H
#define WEIR_NET_PIPE_H

#include "net/tls.h"

struct pipe {
    int fd; /* -1 when it is closed */
    SSL *tls;
};

/* Each of these returns NULL, or what went wrong. */

/* `tls` may be NULL. */
const char *pipe_open(struct pipe *pipe, struct str host, uint16_t port, SSL_CTX *tls, int64_t timeout_ms);
const char *pipe_write(struct pipe *pipe, struct str bytes);
/* Reads at least one byte. */
const char *pipe_read(struct pipe *pipe, char *space, size_t *len);

/* Whether a read would not have to wait, or no longer than this. */
bool pipe_has_input(const struct pipe *pipe, int wait_ms);

/* May be called any number of times. */
void pipe_close(struct pipe *pipe);

#endif
