/* Host names, looked up without blocking the loop and remembered for their time to live. */
#ifndef WEIR_NET_DNS_H
#define WEIR_NET_DNS_H

#include "net/loop.h"

enum {
    DNS_MOST_ADDRESSES = 8
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* One for each loop. */
struct resolver {
    struct loop *loop;
    const char *servers; /* "address[:port],..."; NULL for the system's */
    struct ares_channeldata *channel;
    struct list sockets;
    struct list lookups; /* of hosts */
    struct timer retry;
};

/* What is known of one name. It must outlive its resolver's lookups. */
struct host {
    char name[256];
    uint16_t port;
    union address addresses[DNS_MOST_ADDRESSES];
    size_t count;
    size_t preferred; /* the address that last took a connection */
    uint64_t expires_ms;
    const char *error; /* of the last lookup */
    struct resolver *resolver;
    struct list waiting;
    struct list lookup;
};

void resolver_init(struct resolver *resolver, struct loop *loop, const char *servers);
void resolver_fini(struct resolver *resolver);

/* Whether resolver_init would understand the list. */
bool resolver_accepts_servers(const char *servers);

void host_init(struct host *host, struct resolver *resolver, struct str name, uint16_t port);

/* Runs `task` on the loop once the host has been looked up, never before returning. If that fails or is slow,
 * the old addresses serve, so there are none only if there never were any. */
void host_resolve(struct host *host, struct task *task);

#endif
