/* How to reach one HTTP server. It is shared by all loops, and does not change. */
#ifndef WEIR_NET_ORIGIN_H
#define WEIR_NET_ORIGIN_H

#include "base/arena.h"
#include "net/tls.h"
#include "wire/url.h"

struct origin {
    struct url url;
    SSL_CTX *tls; /* borrowed; for an https URL */
    struct url proxy;
    struct str tunnel_request; /* the CONNECT to send to `proxy`; empty if there is no proxy */
    int64_t connect_timeout_ms, idle_timeout_ms, keepalive_timeout_ms;
};

/* Routes an https origin through HTTPS_PROXY, unless NO_PROXY covers it. */
bool origin_find_proxy(struct origin *origin, struct arena *arena, struct fault *fault);

#endif
