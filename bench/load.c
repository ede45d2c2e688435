/* Makes CALLS calls over CONNECTIONS keep-alive connections, sending the REQUEST files in turn, and fails
 * unless every reply is a 200 whose body is exactly the file EXPECTED, in which a byte 1 stands for any
 * hexadecimal digit. Prints the line "open" once every connection has had content, and a line of JSON figures
 * at the end. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "http.h"
#include "sys.h"

enum {
    OPENING_AT_ONCE = 64, /* so that no listen queue overflows */
    DEADLINE_S = 60,
    ANY_DIGIT = 1, /* which JSON never holds */
};

struct connection {
    int fd;
    bool had_content;
    bool blocked;
    uint64_t began_ns; /* 0 when no call is under way */
    struct span unsent;
    struct span awaited;
    struct http_reader reader;
};

static int epoll;
static struct sockaddr_in address;
static struct span *requests, expected;
static size_t request_count, len_after_first_content;
static struct connection *connections;
static size_t connection_count, connections_opened, connections_with_content;
static size_t call_count, calls_begun, calls_ended, reads;
static uint64_t *latencies_ns;

static uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void send_request(struct connection *c) {
    ssize_t sent = send(c->fd, c->unsent.at, c->unsent.len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0)
        span_take(&c->unsent, (size_t)sent);
    else if (errno != EAGAIN)
        die("send: %s", strerror(errno));

    bool blocked = c->unsent.len > 0;
    if (blocked != c->blocked)
        watch(epoll, EPOLL_CTL_MOD, c->fd, blocked ? EPOLLIN | EPOLLOUT : EPOLLIN, c);
    c->blocked = blocked;
}

static void begin_call(struct connection *c) {
    c->unsent = requests[calls_begun++ % request_count];
    c->awaited = expected;
    c->began_ns = clock_ns(CLOCK_MONOTONIC);
    send_request(c);
}

static void open_connection(void) {
    if (connections_opened == connection_count)
        return;
    struct connection *c = &connections[connections_opened++];
    c->fd = tcp_socket();
    /* Closing with a reset leaves no port in TIME_WAIT to slow the next run. */
    struct linger reset = {.l_onoff = 1};
    must(setsockopt(c->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "SO_LINGER");
    must(connect(c->fd, (struct sockaddr *)&address, sizeof address), "connect");
    watch(epoll, EPOLL_CTL_ADD, c->fd, EPOLLIN, c);
    begin_call(c);
}

static void on_first_content(struct connection *c) {
    c->had_content = true;
    open_connection();
    if (++connections_with_content == connection_count) {
        puts("open");
        fflush(stdout);
    }
}

static bool matches(struct span due, struct span body) {
    if (due.len != body.len)
        return false;
    for (const char *any; (any = memchr(due.at, ANY_DIGIT, due.len));) {
        size_t len = (size_t)(any - due.at);
        if (memcmp(due.at, body.at, len) != 0 || !isxdigit((unsigned char)body.at[len]))
            return false;
        span_take(&due, len + 1);
        span_take(&body, len + 1);
    }
    return memcmp(due.at, body.at, due.len) == 0;
}

static void on_body(struct connection *c, struct span body) {
    struct span due = span_take(&c->awaited, body.len);
    if (!matches(due, body))
        die("wrong reply (%s) from byte %td\nexpected: %.*s\nreceived: %.*s", c->reader.start_line,
            due.at - expected.at, (int)due.len, due.at, (int)body.len, body.at);
    if (!c->had_content && c->awaited.len <= len_after_first_content)
        on_first_content(c);
}

static void on_end(struct connection *c) {
    static const char ok[] = "HTTP/1.1 200 ";
    if (strncmp(c->reader.start_line, ok, sizeof ok - 1) != 0 || c->awaited.len > 0)
        die("wrong reply (%s), ending %zu bytes short", c->reader.start_line, c->awaited.len);
    latencies_ns[calls_ended++] = clock_ns(CLOCK_MONOTONIC) - c->began_ns;

    size_t kept_for_unopened = connection_count - connections_opened;
    if (calls_begun + kept_for_unopened < call_count)
        begin_call(c);
    else
        c->began_ns = 0;
}

static void on_readable(struct connection *c) {
    static char buffer[64 * 1024];
    ssize_t len = recv(c->fd, buffer, sizeof buffer, 0);
    if (len <= 0)
        die("lost a connection after %zu calls: %s", calls_ended, len ? strerror(errno) : "closed by peer");
    reads++;

    struct span input = {buffer, (size_t)len}, body;
    enum http_found found;
    while ((found = http_read(&c->reader, &input, &body)) != HTTP_NOTHING) {
        if (!c->began_ns)
            die("a reply to no request (%s)", c->reader.start_line);
        if (found == HTTP_BODY)
            on_body(c, body);
        else
            on_end(c);
    }
}

static void run(void) {
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + DEADLINE_S * UINT64_C(1000000000);
    for (int i = 0; i < OPENING_AT_ONCE; i++)
        open_connection();
    while (calls_ended < call_count) {
        if (clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            die("only %zu of %zu calls ended in %d s", calls_ended, call_count, DEADLINE_S);
        struct epoll_event ready[256];
        int count = epoll_wait(epoll, ready, sizeof ready / sizeof *ready, 1000);
        for (int i = 0; i < count; i++) {
            if (ready[i].events & EPOLLOUT)
                send_request(ready[i].data.ptr);
            if (ready[i].events != EPOLLOUT)
                on_readable(ready[i].data.ptr);
        }
    }
}

static int compare_latencies(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv) {
    if (argc < 6)
        die("usage: PORT CONNECTIONS CALLS EXPECTED REQUEST...");
    address = loopback(argv[1]);
    connection_count = parse_count(argv[2]);
    call_count = parse_count(argv[3]);
    if (call_count < connection_count)
        die("fewer calls than connections");
    expected = map_file(argv[4]);
    request_count = (size_t)argc - 5;
    requests = allocate(request_count, sizeof *requests);
    for (size_t i = 0; i < request_count; i++)
        requests[i] = map_file(argv[5 + i]);

    /* A stream's first event names the role, and its second has content or leaves with it. */
    struct span rest = expected;
    span_take_through(&rest, "\n\n");
    span_take_through(&rest, "\n\n");
    len_after_first_content = rest.len;

    connections = allocate(connection_count, sizeof *connections);
    latencies_ns = allocate(call_count, sizeof *latencies_ns);
    epoll = must(epoll_create1(0), "epoll_create1");

    uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    run();
    uint64_t wall_ns = clock_ns(CLOCK_MONOTONIC) - began_ns, cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

    qsort(latencies_ns, call_count, sizeof *latencies_ns, compare_latencies);
    printf("{\"wall_ns\":%" PRIu64 ",\"cpu_ns\":%" PRIu64 ",\"p50_ns\":%" PRIu64 ",\"p99_ns\":%" PRIu64
           ",\"reads\":%zu}\n",
           wall_ns, cpu_ns, latencies_ns[call_count / 2], latencies_ns[call_count * 99 / 100], reads);
    return 0;
}
