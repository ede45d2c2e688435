#include "cli/admin.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/route.h"
#include "base/log.h"
#include "cli/process.h"
#include "cli/starter.h"
#include "net/fetch_once.h"
#include "net/service.h"
#include "net/tls.h"

enum {
    CONNECT_MS = 10000,
    SILENCE_MS = 600000,
    DIRECTORY_RETRY_MS = 10,
    DIRECTORY_NOTICE_MS = 1000,
    DIRECTORY_WAIT_MS = 60000,
};

static bool explain_status(struct admin *admin, int status, struct fault *fault) {
    const struct json *reply = json_read(admin->json, buf_str(&admin->reply), JSON_REPLY_LIMITS, fault);
    struct buf scratch = {0};
    struct str message = json_text(JSON_GET(JSON_GET(reply, "error"), "message"), &scratch);
    if (message.len)
        fault_set(fault, status == 400 ? FAULT_USAGE : FAULT_SETUP, NULL, "%.*s", (int)message.len,
                  message.at);
    else
        fault_set(fault, FAULT_SETUP, NULL, "the server answered %d, and not as Weir would", status);
    buf_release(&scratch);
    return false;
}

static bool ask_server(struct admin *admin, const struct question *question, struct lone_fetch lone,
                       struct str key, struct fault *fault) {
    struct buf request = {0};
    buf_printf(&request, "%s ", llhttp_method_name(question->method));
    buf_append(&request, lone.origin->url.path);
    buf_append(&request, question->target);
    buf_append(&request, STR(" HTTP/1.1\r\n"));
    http_write_header(&request, STR("content-type"),
                      question->content_type.len ? question->content_type : STR("application/json"));
    if (question->idempotency_key.len)
        http_write_header(&request, STR("idempotency-key"), question->idempotency_key);
    http_write_header(&request, STR("host"), lone.origin->url.authority);
    if (key.len)
        http_write_header(&request, STR("x-api-key"), key);
    http_write_length(&request, question->before.len + question->body.len + question->after.len);

    struct fault cause = {.message = "could not be asked: out of memory"};
    const struct str pieces[] = {buf_str(&request), question->before, question->body, question->after};
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        if (pieces[i].len)
            lone.pieces[lone.piece_count++] = pieces[i];
    lone.body = &admin->reply;
    bool ok = (!request.failure && (question->hearer ? fetch_live(&lone, question->hearer, &cause)
                                                     : fetch_once(&lone, &cause))) ||
              FAIL(fault, FAULT_SETUP, "the server %s", cause.message);
    buf_release(&request);
    admin->status = ok ? lone.status : 0;
    return ok && (lone.status / 100 == 2 || explain_status(admin, lone.status, fault));
}

static struct origin usual_origin(void) {
    return (struct origin){
        .connect_timeout_ms = CONNECT_MS, .idle_timeout_ms = SILENCE_MS, .keepalive_timeout_ms = SILENCE_MS};
}

static bool find_key(enum admin_key wanted, struct str *key, struct fault *fault) {
    static const char *const needs[] = {
        [USES_ADMIN_KEY] = "--url needs the server's admin key in WEIR_ADMIN_KEY",
        [USES_PROJECT_KEY] = "this needs a project's key in WEIR_KEY",
        [USES_EITHER_KEY] =
            "--url needs the server's admin key in WEIR_ADMIN_KEY, or a project's key in WEIR_KEY",
    };
    *key = wanted == USES_PROJECT_KEY ? STR("") : str_trim(str_from(getenv("WEIR_ADMIN_KEY")));
    if (!key->len && wanted != USES_ADMIN_KEY)
        *key = str_trim(str_from(getenv("WEIR_KEY")));
    bool is_visible = key->len;
    for (size_t i = 0; i < key->len; i++)
        is_visible &= isgraph((unsigned char)key->at[i]) != 0;
    return is_visible || FAIL(fault, FAULT_USAGE, "%s", needs[wanted]);
}

static bool ask_by_url(struct admin *admin, const struct question *question, struct fault *fault) {
    struct origin origin = usual_origin();
    if (question->silence_ms)
        origin.idle_timeout_ms = question->silence_ms;
    const char *problem = url_parse(admin->options.url, &origin.url);
    if (problem)
        return FAIL(fault, FAULT_USAGE, "--url: %s", problem);
    struct str key;
    if (!find_key(admin->key, &key, fault))
        return false;
    bool ok = !origin.url.secure || ((origin.tls = tls_client_context(admin->options.ca_file.at, fault)) &&
                                     origin_find_proxy(&origin, &admin->arena, fault));
    ok = ok && ask_server(admin, question, (struct lone_fetch){.origin = &origin}, key, fault);
    SSL_CTX_free(origin.tls);
    return ok;
}

static int take_socket(void *fd) {
    int taken = *(int *)fd;
    *(int *)fd = -1;
    errno = ECONNRESET;
    return taken;
}

static bool ask_by_socket(struct admin *admin, const struct question *question, int fd, struct fault *fault) {
    struct origin origin = usual_origin();
    url_parse(STR("http://127.0.0.1"), &origin.url);
    bool ok = ask_server(admin, question, (struct lone_fetch){&origin, take_socket, .connect_context = &fd},
                         admin->own_key, fault);
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool has_file(const char *directory, const char *name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return access(path, F_OK) == 0;
}

/* Reports need only the names of the projects, so they work without the secrets that the file refers to. */
static bool open_for_reports(struct admin *admin, const char *file, struct fault *fault) {
    struct gateway *gateway = &admin->gateway;
    const struct node *root = file ? config_peek(file, &admin->arena, fault) : NULL;
    gateway->data_dir = admin->options.data_dir.at;
    if ((file && !root) ||
        !(gateway->store = store_open(&(struct store_settings){.data_dir = gateway->data_dir}, fault)))
        return false;
    NODE_EACH (project, node_member(root, "projects"))
        if (!store_account(gateway->store, project->key, STR("")))
            return FAIL_NO_MEMORY(fault);
    return roster_init(&gateway->roster, gateway->store, fault);
}

static bool open_gateway(struct admin *admin, struct fault *fault) {
    const char *data_dir = admin->options.data_dir.at, *file = admin->options.config.at;
    char path[PATH_MAX];
    const struct node *root = file ? config_peek(file, &admin->arena, fault) : NULL;
    if (file && !root)
        return false;
    bool needs_config = admin->needs_roster || node_member(root, "redis");
    if (!(file && needs_config) && !has_file(data_dir, "ledger.db", path))
        return FAIL(fault, FAULT_SETUP,
                    "%s is not a data directory of Weir's; name one with --config, --data-dir or --url",
                    data_dir);
    if (!file && has_file(data_dir, STARTER_NAME, path))
        file = path;
    if (!needs_config)
        return open_for_reports(admin, file, fault);
    if (!file)
        return FAIL(fault, FAULT_USAGE,
                    "no server is using %s, so give --config, which says what projects there are", data_dir);
    if (!admin->gateway.config) { /* or else this is another try */
        struct config *config = config_load(file, fault);
        if (!config)
            return false;
        config->data_dir = admin->options.data_dir;
        if (!gateway_init(&admin->gateway, config, fault))
            return false;
    }
    return gateway_open(&admin->gateway, fault);
}

static bool answer_here(struct admin *admin, const struct question *question, struct fault *fault) {
    struct str target = question->target;
    const struct route *route = route_find(question->method, str_take_until(&target, '?'), fault);
    struct inquiry inquiry = {.gateway = &admin->gateway, .is_operators = true};
    if (route && route->start)
        return FAIL(fault, FAULT_SETUP, "no server is using %s, and this needs one",
                    admin->options.data_dir.at);
    bool ok = route && inquiry_init(&inquiry, route, question->target, question->body, fault) &&
              inquiry_answer(&inquiry, route, fault) && (!inquiry.audit || inquiry_audit(&inquiry, fault));
    if (!ok && fault_class_of(fault)->status == 400)
        fault->kind = FAULT_USAGE;
    admin->reply = buf_take(&inquiry.out);
    inquiry_fini(&inquiry);
    return ok;
}

bool wait_for_directory(int *tries, const struct fault *fault) {
    int waited_ms = (*tries)++ * DIRECTORY_RETRY_MS;
    if (fault->kind != FAULT_STORE_IN_USE || waited_ms >= DIRECTORY_WAIT_MS)
        return false;
    if (waited_ms == DIRECTORY_NOTICE_MS)
        LOG(LOG_INFO, "%s; waiting up to %d seconds for it", fault->message, DIRECTORY_WAIT_MS / 1000);
    uv_sleep(DIRECTORY_RETRY_MS);
    return true;
}

static bool ask_in_directory(struct admin *admin, const struct question *question, struct fault *fault) {
    struct admin_options *options = &admin->options;
    if (admin->gateway.store)
        return answer_here(admin, question, fault);
    if (!options->data_dir.len && options->config.len &&
        !config_peek_data_dir(options->config.at, &admin->arena, &options->data_dir, fault))
        return false;
    options->data_dir = options->data_dir.len ? options->data_dir : STR(DEFAULT_DATA_DIR);

    int tries = 0;
    do {
        int fd = control_connect(options->data_dir.at);
        if (fd >= 0)
            return ask_by_socket(admin, question, fd, fault);
        if (admin->own_key.len || (errno != ENOENT && errno != ECONNREFUSED))
            return FAIL(fault, FAULT_SETUP, "cannot reach the server in %s: %s", options->data_dir.at,
                        strerror(errno));
        if (open_gateway(admin, fault))
            return answer_here(admin, question, fault);
    } while (wait_for_directory(&tries, fault));
    return false;
}

bool admin_fetch(struct admin *admin, const struct question *question, struct fault *fault) {
    process_prepare();
    buf_release(&admin->reply);
    admin->status = 0;
    if (admin->options.url.len && (admin->options.config.len || admin->options.data_dir.len))
        return FAIL(fault, FAULT_USAGE, "give --url or a place on this machine, not both");
    return (admin->json || (admin->json = json_reader_new()) || FAIL_NO_MEMORY(fault)) &&
           (admin->options.url.len ? ask_by_url : ask_in_directory)(admin, question, fault);
}

const struct json *admin_read(struct admin *admin, struct fault *fault) {
    return json_read(admin->json, buf_str(&admin->reply), (struct json_limits){SIZE_MAX, SIZE_MAX}, fault);
}

const struct json *admin_ask(struct admin *admin, llhttp_method_t method, struct str target, struct str body,
                             struct fault *fault) {
    return admin_fetch(admin, &(struct question){method, target, .body = body}, fault)
               ? admin_read(admin, fault)
               : NULL;
}

void admin_leave(struct admin *admin) {
    gateway_close(&admin->gateway);
    admin->gateway = (struct gateway){0};
}

void admin_close(struct admin *admin) {
    admin_leave(admin);
    json_reader_free(admin->json);
    buf_release(&admin->reply);
    arena_release(&admin->arena);
}
