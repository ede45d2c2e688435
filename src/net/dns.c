#include "net/dns.h"

#include <ares.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    QUERY_TIMEOUT_MS = 1500,
    QUERY_TRIES = 2,
    RETRY_CHECK_MS = 250,
    LEAST_TTL_S = 5, /* also for the hosts file, and for old addresses after a failure */
    MOST_TTL_S = 300,
};

struct dns_socket {
    struct list link;
    struct resolver *resolver;
    ares_socket_t fd;
    uv_poll_t poll;
};

static void on_socket_ready(uv_poll_t *handle, int status, int events) {
    struct dns_socket *socket = CONTAINER_OF(handle, struct dns_socket, poll);
    bool readable = status < 0 || (events & UV_READABLE), writable = status < 0 || (events & UV_WRITABLE);
    ares_process_fd(socket->resolver->channel, readable ? socket->fd : ARES_SOCKET_BAD,
                    writable ? socket->fd : ARES_SOCKET_BAD);
}

static void on_socket_closed(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct dns_socket, poll));
}

/* Without memory to watch the socket, its query times out. */
static struct dns_socket *socket_for(struct resolver *resolver, ares_socket_t fd) {
    LIST_EACH (link, &resolver->sockets)
        if (CONTAINER_OF(link, struct dns_socket, link)->fd == fd)
            return CONTAINER_OF(link, struct dns_socket, link);

    struct dns_socket *socket = calloc(1, sizeof *socket);
    if (!socket || uv_poll_init(&resolver->loop->uv, &socket->poll, fd) != 0) {
        free(socket);
        return NULL;
    }
    socket->resolver = resolver;
    socket->fd = fd;
    list_append(&resolver->sockets, &socket->link);
    return socket;
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable) {
    struct dns_socket *socket = socket_for(context, fd);
    if (socket && (readable || writable)) {
        uv_poll_start(&socket->poll, (readable ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0),
                      on_socket_ready);
    } else if (socket) {
        list_remove(&socket->link);
        uv_close((uv_handle_t *)&socket->poll, on_socket_closed);
    }
}

static void release_waiting(struct host *host) {
    for (struct list *link; (link = list_shift(&host->waiting));)
        loop_defer(host->resolver->loop, CONTAINER_OF(link, struct task, link));
}

static void on_retry(struct timer *timer) {
    struct resolver *resolver = CONTAINER_OF(timer, struct resolver, retry);
    LIST_EACH (link, &resolver->lookups)
        if (CONTAINER_OF(link, struct host, lookup)->count)
            release_waiting(CONTAINER_OF(link, struct host, lookup));
    ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    if (ares_timeout(resolver->channel, NULL, &(struct timeval){0}))
        timer_set(timer, RETRY_CHECK_MS);
}

static int open_channel(struct resolver *resolver) {
    struct ares_options options = {
        .timeout = QUERY_TIMEOUT_MS,
        .tries = QUERY_TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = resolver,
    };
    int status = ares_init_options(&resolver->channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    if (status == ARES_SUCCESS && resolver->servers)
        status = ares_set_servers_ports_csv(resolver->channel, resolver->servers);
    if (status != ARES_SUCCESS && resolver->channel) {
        ares_destroy(resolver->channel);
        resolver->channel = NULL;
    }
    return status;
}

void resolver_init(struct resolver *resolver, struct loop *loop, const char *servers) {
    *resolver = (struct resolver){.loop = loop, .servers = servers};
    list_init(&resolver->sockets);
    list_init(&resolver->lookups);
    timer_init(&resolver->retry, loop, on_retry);
}

void resolver_fini(struct resolver *resolver) {
    if (resolver->channel)
        ares_destroy(resolver->channel);
    timer_close(&resolver->retry, NULL);
}

bool resolver_accepts_servers(const char *servers) {
    struct resolver trial = {.servers = servers};
    if (open_channel(&trial) != ARES_SUCCESS)
        return false;
    ares_destroy(trial.channel);
    return true;
}

void host_init(struct host *host, struct resolver *resolver, struct str name, uint16_t port) {
    *host = (struct host){.resolver = resolver, .port = port};
    snprintf(host->name, sizeof host->name, "%.*s", (int)name.len, name.at);
    list_init(&host->waiting);
    if (uv_ip4_addr(host->name, port, &host->addresses->v4) == 0 ||
        uv_ip6_addr(host->name, port, &host->addresses->v6) == 0) {
        host->count = 1;
        host->expires_ms = UINT64_MAX;
    }
}

/* Returns the addresses' time to live. */
static int keep_addresses(struct host *host, const struct ares_addrinfo_node *node) {
    union address preferred = host->addresses[host->preferred];
    int ttl_s = MOST_TTL_S;
    host->count = host->preferred = 0;
    for (; node && host->count < DNS_MOST_ADDRESSES; node = node->ai_next) {
        if (memcmp(&preferred, node->ai_addr, node->ai_addrlen) == 0)
            host->preferred = host->count;
        memcpy(&host->addresses[host->count++], node->ai_addr, node->ai_addrlen);
        ttl_s = MIN(ttl_s, node->ai_ttl);
    }
    return ttl_s;
}

static void on_looked_up(void *context, int status, int timeouts, struct ares_addrinfo *result) {
    (void)timeouts;
    struct host *host = context;
    struct loop *loop = host->resolver->loop;
    int ttl_s = result && result->nodes ? keep_addresses(host, result->nodes) : 0;
    if (result)
        ares_freeaddrinfo(result);

    host->error = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    host->expires_ms = host->count ? loop_now_ms(loop) + 1000 * (uint64_t)MAX(ttl_s, LEAST_TTL_S) : 0;
    list_remove(&host->lookup);
    release_waiting(host);
}

void host_resolve(struct host *host, struct task *task) {
    struct resolver *resolver = host->resolver;
    if (loop_now_ms(resolver->loop) < host->expires_ms) {
        loop_defer(resolver->loop, task);
        return;
    }
    list_append(&host->waiting, &task->link);
    if (list_is_linked(&host->lookup))
        return;

    int status = resolver->channel ? ARES_SUCCESS : open_channel(resolver);
    if (status != ARES_SUCCESS) {
        on_looked_up(host, status, 0, NULL);
        return;
    }
    char port[8];
    snprintf(port, sizeof port, "%u", host->port);
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    list_append(&resolver->lookups, &host->lookup);
    if (!resolver->retry.due_ms)
        timer_set(&resolver->retry, RETRY_CHECK_MS);
    ares_getaddrinfo(resolver->channel, host->name, port, &hints, on_looked_up, host);
}
