/* Answers every request with the files HEAD and BODY, until it is killed.
 *
 * With GAP_MS, BODY is an OpenAI chat stream. The role and the first content go at once, and then one event
 * every GAP_MS, each as one chunk in one write. With "held", the streams go no further than their first
 * content until SIGUSR1 arrives. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "http.h"
#include "sys.h"

enum {
    MAX_FDS = 16 * 1024,
    MAX_EVENTS = 4096,
    OPENING_EVENTS = 2,
};

struct connection {
    int fd;
    bool wants_usage;
    size_t next_event; /* 0 when no stream is under way */
    struct http_reader reader;
    size_t request_len;
    char request[2048]; /* the body, kept only when streaming */
};

static int epoll, listener, timer;
static struct connection connections[MAX_FDS]; /* by descriptor */
static size_t fd_limit;
static struct span plain_reply, events[MAX_EVENTS];
static size_t event_count, gap_ms;
static volatile sig_atomic_t held;

static void send_whole(struct connection *c, struct span bytes) {
    ssize_t sent = send(c->fd, bytes.at, bytes.len, MSG_NOSIGNAL);
    bool peer_left = sent < 0 && (errno == EPIPE || errno == ECONNRESET); /* the next read closes it */
    if (sent != (ssize_t)bytes.len && !peer_left)
        die("a peer stopped reading");
}

static void send_event(struct connection *c) {
    size_t usage_event = event_count - 2;
    if (c->next_event == usage_event && !c->wants_usage)
        c->next_event++;
    send_whole(c, events[c->next_event]);
    c->next_event = (c->next_event + 1) % event_count;
}

static bool asks_for_usage(const char *request) {
    static const char key[] = "\"include_usage\"";
    const char *value = strstr(request, key);
    if (!value)
        return false;
    value += strlen(key);
    return value[strspn(value, ": \t\r\n")] == 't';
}

static void on_body(struct connection *c, struct span body) {
    if (!gap_ms)
        return;
    if (body.len >= sizeof c->request - c->request_len)
        die("a request for a stream is longer than %zu bytes", sizeof c->request - 1);
    memcpy(c->request + c->request_len, body.at, body.len);
    c->request_len += body.len;
}

static void on_end(struct connection *c) {
    if (!gap_ms) {
        send_whole(c, plain_reply);
        return;
    }
    c->request[c->request_len] = '\0';
    c->request_len = 0;
    c->wants_usage = asks_for_usage(c->request);
    for (int i = 0; i < OPENING_EVENTS; i++)
        send_event(c);
}

static void on_readable(struct connection *c) {
    static char buffer[256 * 1024];
    ssize_t len = recv(c->fd, buffer, sizeof buffer, 0);
    if (len < 0 && errno == EAGAIN)
        return;
    if (len <= 0) {
        close(c->fd);
        c->next_event = 0;
        return;
    }

    struct span input = {buffer, (size_t)len}, body;
    enum http_found found;
    while ((found = http_read(&c->reader, &input, &body)) != HTTP_NOTHING) {
        if (found == HTTP_BODY)
            on_body(c, body);
        else
            on_end(c);
    }
}

static void on_connection(void) {
    int fd = must(accept4(listener, NULL, NULL, SOCK_NONBLOCK), "accept");
    if (fd >= MAX_FDS)
        die("too many connections");
    if ((size_t)fd >= fd_limit)
        fd_limit = (size_t)fd + 1;
    connections[fd] = (struct connection){.fd = fd};
    watch(epoll, EPOLL_CTL_ADD, fd, EPOLLIN, &connections[fd]);
}

/* Each millisecond serves its share of the streams. Missed ticks are not made up, since catching up would
 * let a contender take several events in one read. */
static void on_tick(void) {
    static size_t ticks;
    uint64_t elapsed;
    must((int)read(timer, &elapsed, sizeof elapsed), "timer");
    if (held)
        return;
    for (size_t fd = ticks++ % gap_ms; fd < fd_limit; fd += gap_ms)
        if (connections[fd].next_event)
            send_event(&connections[fd]);
}

static void on_release(int signal_number) {
    (void)signal_number;
    held = 0;
}

static struct span join(struct span front, struct span back) {
    char *both = allocate(front.len + back.len, 1);
    memcpy(both, front.at, front.len);
    memcpy(both + front.len, back.at, back.len);
    return (struct span){both, front.len + back.len};
}

static void prepare_events(struct span head, struct span body) {
    while (body.len > 0) {
        if (event_count == MAX_EVENTS)
            die("too many events");
        struct span event = span_take_through(&body, "\n\n");
        struct span before = event_count == 0 ? head : (struct span){"", 0};
        const char *after = body.len == 0 ? "0\r\n\r\n" : "";
        char *chunk;
        int len = must(asprintf(&chunk, "%.*s%zx\r\n%.*s\r\n%s", (int)before.len, before.at, event.len,
                                (int)event.len, event.at, after),
                       "asprintf");
        events[event_count++] = (struct span){chunk, (size_t)len};
    }
    if (event_count < OPENING_EVENTS + 2)
        die("a stream needs a role, content, usage and [DONE]");
}

static void start_ticking(void) {
    struct timespec millisecond = {.tv_nsec = 1000000};
    timer = must(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd_create");
    must(timerfd_settime(timer, 0, &(struct itimerspec){millisecond, millisecond}, NULL), "timerfd_settime");
    watch(epoll, EPOLL_CTL_ADD, timer, EPOLLIN, &timer);
}

static void start_listening(struct sockaddr_in address) {
    listener = tcp_socket();
    must(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), "SO_REUSEADDR");
    must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    must(listen(listener, SOMAXCONN), "listen");
    watch(epoll, EPOLL_CTL_ADD, listener, EPOLLIN, &listener);
}

int main(int argc, char **argv) {
    held = argc == 6 && strcmp(argv[5], "held") == 0;
    if (argc != 4 && argc != 5 && !held)
        die("usage: PORT HEAD BODY [GAP_MS [held]]");
    signal(SIGUSR1, on_release);
    epoll = must(epoll_create1(0), "epoll_create1");

    struct span head = map_file(argv[2]), body = map_file(argv[3]);
    if (argc == 4) {
        plain_reply = join(head, body);
    } else {
        gap_ms = parse_count(argv[4]);
        prepare_events(head, body);
        start_ticking();
    }
    start_listening(loopback(argv[1]));

    for (;;) {
        struct epoll_event ready[256];
        int count = epoll_wait(epoll, ready, sizeof ready / sizeof *ready, -1);
        for (int i = 0; i < count; i++) {
            void *owner = ready[i].data.ptr;
            if (owner == &listener)
                on_connection();
            else if (owner == &timer)
                on_tick();
            else
                on_readable(owner);
        }
    }
}
