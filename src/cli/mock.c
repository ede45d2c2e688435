#include "mock/mock.h"

#include "cli/command.h"
#include "cli/process.h"
#include "net/service.h"

#define HOUR_MS INT64_C(3600000)

struct options {
    struct str listen;
    struct mock_behaviour behaviour;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--listen", SETTING_TEXT, AT(listen), .preset = "127.0.0.1:4010",
     .help = "Host and port. Port 0 takes any free one."},
    {"--tokens", SETTING_COUNT, AT(behaviour.tokens), .preset = "13", .least = 1, .most = 1000000,
     .help = "The length of an answer."},
    {"--tokens-per-second", SETTING_COUNT, AT(behaviour.tokens_per_second), .preset = "0",
     .help = "Its speed; 0 is all at once."},
    {"--first-token", SETTING_DURATION, AT(behaviour.first_token_ms), .preset = "0ms", .most = HOUR_MS,
     .help = "The wait before it starts."},
    {"--error-percent", SETTING_COUNT, AT(behaviour.error_percent), .preset = "0", .most = 100,
     .help = "Calls that get an error."},
    {"--error-status", SETTING_COUNT, AT(behaviour.error_status), .preset = "503", .least = 400, .most = 599,
     .help = "That error's status."},
    {"--cut-percent", SETTING_COUNT, AT(behaviour.cut_percent), .preset = "0", .most = 100,
     .help = "Calls whose connection closes half way."},
    {"--stall-percent", SETTING_COUNT, AT(behaviour.stall_percent), .preset = "0", .most = 100,
     .help = "Calls that fall silent half way."},
    {"--seed", SETTING_COUNT, AT(behaviour.seed), .preset = "1", .help = "Decides which calls fail."},
    {0},
};

struct context {
    struct server_site site;
    struct listener listener;
    const struct mock_behaviour *behaviour;
};

static bool start(struct server *server, struct loop *loop, size_t index, void *given, struct fault *fault) {
    (void)index, (void)fault;
    struct context *context = given;
    mock_init(CONTAINER_OF(server, struct mock, server), loop, &context->site, context->behaviour);
    return true;
}

static void announce(void *context) {
    printf("The mock provider's base URL is http://%s/v1\n", ((struct context *)context)->listener.address);
    fflush(stdout);
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    (void)operands;
    const struct options *options = given;
    const struct mock_behaviour *behaviour = &options->behaviour;
    if (behaviour->error_percent + behaviour->cut_percent + behaviour->stall_percent > 100)
        return FAIL(fault, FAULT_USAGE, "the percentages of failures add up to more than 100");

    struct context context = {.site.limits = mock_limits, .behaviour = behaviour};
    context.site.limits.max_connections = process_prepare();
    struct service_ops ops = {.worker_size = sizeof(struct mock), .start = start};
    struct service_plan plan = {.listener = &context.listener,
                                .threads = 1,
                                .ops = &ops,
                                .context = &context,
                                .ready = announce,
                                .ready_context = &context};
    return listener_open(&context.listener, options->listen.at, fault) && service_run(&plan, fault);
}

const struct command mock_command = {
    .name = "mock",
    .synopsis = "[OPTIONS]",
    .summary = "Be a pretend provider, for tests.\nIt speaks OpenAI's chat dialect, takes any key and any "
               "model's name, and reports usage.",
    .examples = "  weir mock --tokens 200 --tokens-per-second 50 --first-token 300ms\n"
                "  weir mock --error-percent 10 --error-status 429 --cut-percent 5\n",
    .options = {settings, .size = sizeof(struct options)},
    .run = run,
};
