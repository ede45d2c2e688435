#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "net/dns.h"
#include "net/service.h"
#include "wire/url.h"

static int listen_on(const struct addrinfo *address) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* accepted sockets inherit it */
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, INT_MAX) == 0)
        return fd;
    close(fd);
    return -1;
}

static void describe(struct listener *listener) {
    union address bound = {0};
    char host[INET6_ADDRSTRLEN] = "";
    getsockname(listener->fd, &bound.any, &(socklen_t){sizeof bound});
    uv_ip_name(&bound.any, host, sizeof host);
    bool is_v6 = bound.any.sa_family == AF_INET6;
    snprintf(listener->address, sizeof listener->address, is_v6 ? "[%s]:%u" : "%s:%u", host,
             ntohs(is_v6 ? bound.v6.sin6_port : bound.v4.sin_port));
}

bool listener_open(struct listener *listener, const char *address, struct fault *fault) {
    struct str host;
    uint16_t port;
    if (!url_split_listen_address(str_from(address), &host, &port))
        return FAIL(fault, FAULT_SETUP, "cannot listen on \"%s\": write it as host:port", address);

    char name[256], service[8];
    snprintf(name, sizeof name, "%.*s", (int)host.len, host.at);
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int error = getaddrinfo(name, service, &hints, &found);
    if (error)
        return FAIL(fault, FAULT_SETUP, "cannot listen on %s: %s", address, gai_strerror(error));

    listener->fd = listen_on(found);
    freeaddrinfo(found);
    if (listener->fd < 0)
        return FAIL(fault, FAULT_SETUP, "cannot listen on %s: %s", address, strerror(errno));
    describe(listener);
    return true;
}
