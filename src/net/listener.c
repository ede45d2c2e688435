#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>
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

#define CONTROL_NAME "admin.sock"

/* A socket's path may be only 107 bytes long, so it is spelt through the directory's descriptor. */
static int open_control(const char *directory, bool listens) {
    int folder = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" CONTROL_NAME, folder);
    bool ok =
        fd >= 0 && (listens ? fchmod(fd, 0600) == 0 && bind(fd, (void *)&address, sizeof address) == 0 &&
                                  listen(fd, INT_MAX) == 0
                            : connect(fd, (void *)&address, sizeof address) == 0);
    int error = errno;
    if (!ok && fd >= 0)
        close(fd);
    if (folder >= 0)
        close(folder);
    errno = error;
    return ok ? fd : -1;
}

int control_listen(const char *directory) {
    control_remove(directory);
    return open_control(directory, true);
}

int control_connect(const char *directory) {
    return open_control(directory, false);
}

void control_remove(const char *directory) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" CONTROL_NAME, directory);
    unlink(path);
}
