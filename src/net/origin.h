/* How to reach one HTTP server. It is shared by all loops, and does not change. */
#ifndef WEIR_NET_ORIGIN_H
#define WEIR_NET_ORIGIN_H

#include "base/arena.h"
#include "net/tls.h"
#include "wire/url.h"

/* For each loop's pool. A limit that isn't positive is none, except that `max_pending` may be 0. */
struct pool_limits {
    int64_t max_connections, max_pending, max_streams, max_calls_per_connection;
};

struct origin {
    struct url url;
    SSL_CTX *tls; /* borrowed; for an https URL */
    struct url proxy;
    struct str tunnel_request; /* the CONNECT to send to `proxy`; empty if there is no proxy */
    int64_t connect_timeout_ms, idle_timeout_ms, keepalive_timeout_ms;
    struct pool_limits limits;
    bool offers_http2;
};

/* Routes an https origin through HTTPS_PROXY, unless NO_PROXY covers it. */
bool origin_find_proxy(struct origin *origin, struct arena *arena, struct fault *fault);

#endif
