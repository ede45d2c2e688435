#include "cli/review_gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/process.h"
#include "cli/serve.h"
#include "cli/starter.h"
#include "net/service.h"

/* The directory. It is never a config file's own, where a server's jobs would be taken up and dropped. */

static bool name_directory(struct own_gateway *own, struct fault *fault) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    bool has_state = state && state[0] == '/';
    if (!has_state && !(home && home[0] == '/'))
        return FAIL(fault, FAULT_SETUP, "set HOME or XDG_STATE_HOME, under which spending is recorded");
    int len = snprintf(own->data_dir, sizeof own->data_dir, "%s%s/weir/review", has_state ? state : home,
                       has_state ? "" : "/.local/state");
    return (size_t)len < sizeof own->data_dir ||
           FAIL(fault, FAULT_SETUP, "the state directory's name is too long");
}

static bool claim_directory(struct own_gateway *own, struct fault *fault) {
    for (int tries = 0; (own->claim = store_claim_for_server(own->data_dir, fault)) < 0;) {
        if (fault->kind == FAULT_STORE_IN_USE)
            fault_set(
                fault, FAULT_STORE_IN_USE, NULL,
                "another \"weir review\" is using %s, and only one can (a server, by --url, takes many)",
                own->data_dir);
        if (!wait_for_directory(&tries, fault))
            return false;
    }
    own->has_claim = true;
    return true;
}

/* A job holds the code, and one that a killed command left would be run, and paid for, with no reader. */
static void forget_jobs(const struct own_gateway *own) {
    static const char *const names[] = {"jobs.db-wal", "jobs.db-shm", "jobs.db"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[PATH_MAX + 16];
        snprintf(path, sizeof path, "%s/%s", own->data_dir, names[i]);
        unlink(path);
    }
}

/* The config. */

static struct config *load_config(const char *path, struct fault *fault) {
    if (path)
        return config_load(path, fault);
    struct config *config = starter_for_command(fault);
    if (config && config->upstreams.count == 1)
        fputs(
            "No provider's key, such as OPENAI_API_KEY or ANTHROPIC_API_KEY, is in the environment, so this "
            "only looks for secrets.\n",
            stderr);
    return config;
}

/* Gives a config that has no project one with no rules. Its key's secret is about to be replaced. */
static bool add_project(struct config *config, struct fault *fault) {
    static const char yaml[] =
        "projects: {review: {keys: [{name: command, key: to-be-replaced-before-use}]}}";
    const struct setting *projects = config_section.settings;
    while (strcmp(projects->name, "projects") != 0)
        projects++;
    struct settings_reader reader = {config->path.at, &config->arena, config, fault, .path = ""};
    const struct node *root = node_from_yaml(&config->arena, str_from(yaml), reader.source, fault);
    bool ok =
        root &&
        settings_read(&reader, &(struct section){(struct setting[]){*projects, {0}}, .size = sizeof *config},
                      root, config);
    map_release(&config->keys_by_digest);
    return ok;
}

/* The one whose rules apply: WEIR_KEY's, or else the only one. */
static struct key *choose_key(struct config *config, struct fault *fault) {
    struct digest wanted = digest_of(str_trim(str_from(getenv("WEIR_KEY"))));
    struct key *last = NULL;
    size_t count = 0;
    ARRAY_EACH (project, config->projects) {
        ARRAY_EACH (key, project->keys) {
            if (digest_equal(&key->digest, &wanted))
                return key;
            last = key;
            count++;
        }
    }
    if (count != 1)
        fault_set(fault, FAULT_USAGE, NULL, "%s has %zu keys; put the one whose budgets apply in WEIR_KEY",
                  config->path.at, count);
    return count == 1 ? last : NULL;
}

/* The chosen key gets a secret for this run, as the file may have only a digest. */
static bool adapt_config(struct own_gateway *own, struct config *config, struct fault *fault) {
    struct key *key = config->projects.count || add_project(config, fault) ? choose_key(config, fault) : NULL;
    if (!key)
        return false;
    if (!secret_generate(&own->key))
        return FAIL(fault, FAULT_SETUP, "cannot make a key: %s", strerror(errno));
    key->digest = digest_of(str_from(own->key.text));
    config->data_dir = str_from(own->data_dir);
    config->watch = false;
    config->server.drain_delay_ms = config->server.drain_timeout_ms = 0;
    config->log_level = config->log_level == LOG_DEBUG ? LOG_DEBUG : LOG_ERROR;
    return true;
}

/* The child. */

/* It leaves the terminal's session, so that Ctrl-C reaches only the command, which must first cancel. It
 * shares the claim, so it can tidy up after a command that was killed. */
static _Noreturn void be_gateway(const struct own_gateway *own, struct config *config, pid_t parent,
                                 int report_fd) {
    struct fault fault = {.kind = FAULT_SETUP, .message = "cannot tie the gateway to this command"};
    signal(SIGTERM, SIG_DFL);
    bool ok = setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
              serve_privately(config, report_fd, &fault);
    if (!ok && write(report_fd, &fault, sizeof fault) < 0)
        LOG(LOG_ERROR, "%s", fault.message);
    forget_jobs(own);
    exit(ok ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* The child reports with one byte, or with a fault. */
static bool start_child(struct own_gateway *own, struct config *config, struct fault *fault) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(fault, FAULT_SETUP, "cannot start the gateway: %s", strerror(errno));
    pid_t parent = getpid();
    own->child = fork();
    if (own->child == 0) {
        close(ends[0]);
        be_gateway(own, config, parent, ends[1]);
    }
    fault_set(fault, FAULT_SETUP, NULL, "cannot start the gateway: %s",
              own->child < 0 ? strerror(errno) : "it ended at once");
    close(ends[1]);
    struct fault report;
    ssize_t len = read(ends[0], &report, sizeof report);
    close(ends[0]);
    if (len == sizeof report)
        *fault = report;
    return len == 1;
}

bool own_gateway_start(struct own_gateway *own, struct admin *admin, struct fault *fault) {
    process_prepare();
    struct config *config = name_directory(own, fault) ? load_config(admin->options.config.at, fault) : NULL;
    bool ok = config && adapt_config(own, config, fault) && claim_directory(own, fault);
    if (ok)
        forget_jobs(own);
    ok = ok && start_child(own, config, fault);
    config_free(config);
    admin->options.data_dir = str_from(own->data_dir);
    admin->own_key = str_from(own->key.text);
    return ok;
}

void own_gateway_name_models(struct admin *admin, struct fault *fault) {
    enum {
        MOST_NAME_BYTES = 200 /* of a provider's hundred, the nearest have been suggested already */
    };
    const char *advice = strstr(fault->message, " GET /v1/models lists ");
    if (!advice || !admin->own_key.len)
        return;
    const struct json *list = admin_ask(admin, HTTP_GET, STR("/v1/models"), STR(""), &(struct fault){0});
    struct buf text = {0}, names = {0};
    buf_append(&text, str_between(fault->message, advice));
    JSON_EACH (model, JSON_GET(list, "data"))
        buf_printf(&names, "%s%.*s", names.len ? ", " : "", STR_SHOWN(json_escaped(JSON_GET(model, "id"))));
    if (names.len && names.len <= MOST_NAME_BYTES)
        buf_printf(&text, " --model takes %.*s.", (int)names.len, names.at);
    if (admin->options.config.len)
        buf_printf(&text, " The models are those of %.*s.", STR_SHOWN(admin->options.config));
    else
        buf_append(&text, STR(" Each provider's key in the environment, such as OPENAI_API_KEY, brings that "
                              "provider's models; any other needs --config."));
    if (!text.failure)
        fault_set(fault, fault->kind, NULL, "%.*s", (int)text.len, text.at);
    buf_release(&text);
    buf_release(&names);
}

void own_gateway_stop(struct own_gateway *own) {
    if (own->child > 0) {
        kill(own->child, SIGTERM);
        while (waitpid(own->child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (own->has_claim) {
        forget_jobs(own);
        control_remove(own->data_dir); /* which a child that was killed leaves */
        close(own->claim);
    }
}
