/* Makes CALLS calls over CONNECTIONS keep-alive connections, sending the REQUEST files in turn, and fails
 * unless every reply is a 200 whose body is exactly the file EXPECTED, in which a byte 1 stands for any
 * hexadecimal digit. Prints the line "open" once every connection has had content, and a line of JSON figures
 * at the end. */
#include "load/load.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "sys.h"

enum {
    OPENING_AT_ONCE = 64, /* so that no listen queue overflows */
    DEADLINE_MS = 60000,
    ANY_DIGIT = 1, /* which JSON never holds */
};

struct checker {
    struct caller caller;
    struct span awaited;
    bool had_content;
    size_t last_read_turn;
};

static struct sockaddr_in address;
static struct span *requests, expected;
static size_t request_count, len_after_first_content;
static size_t connection_count, connections_opened, connections_with_content;
static size_t reads, turn = 1;

static int open_connection(void *context) {
    (void)context;
    if (connections_opened++ == connection_count)
        die("the server closed a connection");
    int fd = tcp_socket();
    /* Closing with a reset leaves no port in TIME_WAIT to slow the next run. */
    struct linger reset = {.l_onoff = 1};
    must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "SO_LINGER");
    must(connect(fd, (struct sockaddr *)&address, sizeof address), "connect");
    must(fcntl(fd, F_SETFL, O_NONBLOCK), "O_NONBLOCK");
    return fd;
}

static void on_begin(struct caller *caller) {
    struct span request = requests[caller->number % request_count];
    caller->fetch.pieces[caller->fetch.piece_count++] = (struct str){request.at, request.len};
    CONTAINER_OF(caller, struct checker, caller)->awaited = expected;
}

static void on_turn_ended(struct task *task) {
    (void)task;
    turn++;
}

/* What a connection delivers in one turn of the loop arrived together. */
static void count_read(struct checker *checker) {
    static struct task end_turn = {.run = on_turn_ended};
    reads += checker->last_read_turn != turn;
    checker->last_read_turn = turn;
    loop_defer(checker->caller.loop, &end_turn);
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

static void on_body(struct caller *caller, struct str body) {
    struct checker *checker = CONTAINER_OF(caller, struct checker, caller);
    count_read(checker);
    struct span due = span_take(&checker->awaited, body.len);
    if (!matches(due, (struct span){body.at, body.len}))
        die("wrong reply (%d) from byte %td\nexpected: %.*s\nreceived: %.*s", caller->status,
            due.at - expected.at, (int)due.len, due.at, (int)body.len, body.at);
    if (checker->had_content || checker->awaited.len > len_after_first_content)
        return;
    checker->had_content = true;
    load_note_content(caller);
    if (++connections_with_content == connection_count) {
        puts("open");
        fflush(stdout);
    }
}

static bool on_end(struct caller *caller, const struct fault *fault) {
    size_t missing = CONTAINER_OF(caller, struct checker, caller)->awaited.len;
    if (fault)
        die("in call %zu, the server %s", caller->number, fault->message);
    if (caller->status != 200 || missing)
        die("wrong reply (%d), ending %zu bytes short", caller->status, missing);
    return true;
}

static struct load_figures run(size_t call_count) {
    static const struct load_ops ops = {sizeof(struct checker), on_begin, .body = on_body, .end = on_end};
    struct origin origin = {.connect_timeout_ms = DEADLINE_MS,
                            .idle_timeout_ms = DEADLINE_MS,
                            .keepalive_timeout_ms = DEADLINE_MS};
    url_parse(STR("http://127.0.0.1"), &origin.url);
    struct load_plan plan = {.origin = &origin,
                             .connect = open_connection,
                             .ops = &ops,
                             .calls = call_count,
                             .callers = connection_count,
                             .duration_ms = DEADLINE_MS,
                             .timeout_ms = DEADLINE_MS,
                             .opening_at_once = OPENING_AT_ONCE};
    struct load_figures figures;
    struct fault fault;
    if (!load_run(&plan, &figures, &fault))
        die("%s", fault.message);
    if (figures.calls < call_count)
        die("only %zu of %zu calls began in %d ms", figures.calls, call_count, DEADLINE_MS);
    return figures;
}

int main(int argc, char **argv) {
    if (argc < 6)
        die("usage: PORT CONNECTIONS CALLS EXPECTED REQUEST...");
    address = loopback(argv[1]);
    connection_count = parse_count(argv[2]);
    size_t call_count = parse_count(argv[3]);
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

    struct load_figures figures = run(call_count);
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    printf("{\"wall_ns\":%" PRIu64 ",\"cpu_ns\":%" PRIu64 ",\"p50_ns\":%" PRIu64 ",\"p99_ns\":%" PRIu64
           ",\"reads\":%zu}\n",
           figures.wall_ns, (uint64_t)cpu.tv_sec * 1000000000 + (uint64_t)cpu.tv_nsec, figures.latency.p50,
           figures.latency.p99, reads);
    return 0;
}
