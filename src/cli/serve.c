#include "cli/serve.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "api/api.h"
#include "base/log.h"
#include "batch/batch.h"
#include "cli/admin.h"
#include "cli/command.h"
#include "cli/process.h"
#include "cli/starter.h"
#include "forge/trip.h"
#include "gateway/gateway.h"
#include "gateway/lookout.h"
#include "observe/audit.h"

/* Open files that are not a call's two sockets: those of the store and of each loop, and refused connections.
 */
enum {
    RESERVED_FILES = 192,
    FILES_PER_THREAD = 12,
};

struct options {
    struct str config, listen, data_dir;
    int64_t threads;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--config", SETTING_TEXT, AT(config),
     .help = "The config file. Without one, Weir makes its own, and prints keys for it."},
    {"--listen", SETTING_TEXT, AT(listen), .help = "Host and port, in place of the file's."},
    {"--data-dir", SETTING_TEXT, AT(data_dir), .help = "Where spending is recorded, in place of the file's."},
    {"--threads", SETTING_COUNT, AT(threads), .least = 1, .most = SERVICE_MOST_THREADS,
     .help = "Event loops, in place of the file's."},
    {0},
};

struct serving {
    struct gateway gateway;
    struct keeper *keeper;
    struct lookout *lookout;
    struct listener listener;
    struct starter *starter; /* NULL if a config file was given */
    int ready_fd;            /* -1 unless it serves privately */
};

static void apply_options(struct config *config, const struct options *options) {
    config->listen = options->listen.len ? options->listen : config->listen;
    config->data_dir = options->data_dir.len ? options->data_dir : config->data_dir;
    config->threads = options->threads != UNSET ? options->threads : config->threads;
    if (config->threads == UNSET)
        config->threads = MIN(uv_available_parallelism(), SERVICE_MOST_THREADS);
    log_threshold = (enum log_level)config->log_level;
    log_format = (enum log_format)config->log_format;

    int64_t room = (process_prepare() - RESERVED_FILES - FILES_PER_THREAD * config->threads) / 2;
    config->server.limits.max_connections = MAX(MIN(config->server.limits.max_connections, room), 1);
}

static void warn_of_unsettled(const struct gateway *gateway) {
    struct standing standing;
    store_read_standing(gateway->store, store_account(gateway->store, STR(""), STR("")), &standing);
    if (!standing.unsettled[UNIT_TOKENS])
        return;
    char path[PATH_MAX];
    struct buf folder = {0};
    const char *data_dir = gateway->config->data_dir.at;
    shell_quote(&folder, str_from(realpath(data_dir, path) ? path : data_dir));
    LOG(LOG_WARN,
        "$%s is unsettled: it was held for calls that a crash cut off, and counts against budgets until you "
        "run: "
        "weir spend --data-dir %.*s --resolve estimate (or void)",
        money_format(standing.unsettled[UNIT_USD]).text, (int)folder.len, folder.at);
    buf_release(&folder);
}

static void announce(void *context) {
    struct serving *serving = context;
    const struct config *config = serving->gateway.first_config;
    char url[sizeof serving->listener.address + 16], data_dir[PATH_MAX];
    snprintf(url, sizeof url, "%s://%s", config->tls.context ? "https" : "http", serving->listener.address);
    LOG(LOG_INFO,
        "weir " WEIR_VERSION " serves up to %" PRId64 " connections on %" PRId64
        " threads, and records spending in %s",
        config->server.limits.max_connections, config->threads,
        serving->gateway.cluster                  ? "Redis"
        : realpath(config->data_dir.at, data_dir) ? data_dir
                                                  : config->data_dir.at);
    serving->keeper->crew_count = (size_t)config->threads;
    printf("Weir is listening on %s\n", url);
    if (serving->starter)
        starter_welcome(serving->starter, url);
    fflush(stdout);
}

static void announce_privately(void *context) {
    struct serving *serving = context;
    serving->keeper->crew_count = (size_t)serving->gateway.first_config->threads;
    if (write(serving->ready_fd, "", 1) != 1)
        LOG(LOG_ERROR, "cannot say that the gateway is ready: %s", strerror(errno));
}

/* A service must have a clients' door, so a private one gets a descriptor that is never ready. */
static bool open_door(struct serving *serving, struct fault *fault) {
    if (serving->ready_fd < 0)
        return listener_open(&serving->listener, serving->gateway.config->listen.at, fault);
    return (serving->listener.fd = eventfd(0, EFD_CLOEXEC)) >= 0 ||
           FAIL(fault, FAULT_SETUP, "cannot start the gateway: %s", strerror(errno));
}

static bool serve(struct serving *serving, struct fault *fault) {
    struct gateway *gateway = &serving->gateway;
    if (!open_door(serving, fault))
        return false;
    warn_of_unsettled(gateway);
    const char *data_dir = gateway->config->data_dir.at;
    if (!(serving->keeper = keeper_open(gateway, &batch_ops, fault)) ||
        !files_prepare(serving->keeper, fault) ||
        (serving->starter && !starter_save(serving->starter, fault)) || !store_start(gateway->store, fault) ||
        !keeper_start(serving->keeper, fault) || !(serving->lookout = lookout_start(gateway, fault))) {
        close(serving->listener.fd);
        return false;
    }
    serving->keeper->start_review = trip_or_review;
    int control = control_listen(data_dir);
    if (control < 0 && serving->ready_fd >= 0) {
        fault_set(fault, FAULT_SETUP, NULL, "cannot make a socket in %s: %s", data_dir, strerror(errno));
        close(serving->listener.fd);
        return false;
    }
    if (control < 0)
        LOG(LOG_WARN, "cannot make a socket in %s, so \"weir keys\" and \"weir spend\" will need --url: %s",
            data_dir, strerror(errno));
    struct service_plan plan = {
        .listener = &serving->listener,
        .control = control < 0 ? NULL : &control,
        .threads = (size_t)gateway->config->threads,
        .drain_delay_ms = gateway->config->server.drain_delay_ms,
        .is_leaving = &gateway->is_leaving,
        .drain_timeout_ms = gateway->config->server.drain_timeout_ms,
        .ops = &api_service,
        .context = serving->keeper,
        .ready = serving->ready_fd < 0 ? announce : announce_privately,
        .ready_context = serving,
    };
    bool ok = service_run(&plan, fault);
    control_remove(data_dir);
    return ok;
}

/* No other server has the directory, but a command may. */
static bool open_when_free(struct gateway *gateway, struct fault *fault) {
    for (int tries = 0; !gateway_open(gateway, fault);)
        if (!wait_for_directory(&tries, fault))
            return false;
    return true;
}

static bool open_and_serve(struct serving *serving, struct config *config, struct fault *fault) {
    bool ok = gateway_init(&serving->gateway, config, fault);
    serving->gateway.loop_count = (size_t)config->threads;
    ok = ok && open_when_free(&serving->gateway, fault) && gateway_open_cache(&serving->gateway, fault) &&
         audit_check(&config->audit, fault) && serve(serving, fault);
    lookout_stop(serving->lookout);
    keeper_close(serving->keeper);
    gateway_close(&serving->gateway);
    return ok;
}

bool serve_privately(struct config *config, int ready_fd, struct fault *fault) {
    config->redis.url.len = 0; /* or it would take the cluster's jobs */
    config->role = ROLE_BOTH;
    apply_options(config, &(struct options){.threads = 1});
    return open_and_serve(&(struct serving){.ready_fd = ready_fd}, config, fault);
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    (void)operands;
    struct options options = *(const struct options *)given;
    struct starter starter;
    struct serving serving = {.starter = options.config.len ? NULL : &starter, .ready_fd = -1};
    if (serving.starter && !options.data_dir.len)
        options.data_dir = STR(DEFAULT_DATA_DIR);
    struct config *config = serving.starter ? starter_load(&starter, options.data_dir.at, fault)
                                            : config_load(options.config.at, fault);
    if (!config)
        return false;
    apply_options(config, &options);
    int claim = store_claim_for_server(config->data_dir.at, fault);
    if (claim < 0) {
        config_free(config);
        return false;
    }
    bool ok = open_and_serve(&serving, config, fault);
    close(claim);
    return ok;
}

const struct command serve_command = {
    .name = "serve",
    .synopsis = "[OPTIONS]",
    .summary = "Run the gateway.\nSIGHUP reloads the config, as does a change to its file.\n"
               "SIGTERM or SIGINT lets calls in flight finish, and a second one ends them.",
    .examples = "  weir serve\n  weir serve --config weir.yaml\n",
    .options = {settings, .size = sizeof(struct options)},
    .run = run,
};
