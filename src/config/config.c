/* Loading a configuration, and the table of its top level. */
#include "config/config.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "net/dns.h"
#include "net/service.h"

#define HOUR_MS INT64_C(3600000)

enum {
    MOST_FILE_BYTES = 64 << 20
};

#define AT(field) offsetof(struct config_tls, field)
static const struct setting tls_settings[] = {
    {"cert_file", SETTING_TEXT, AT(cert_file),
     .help = "The certificate chain, as PEM. With it, Weir speaks only HTTPS."},
    {"key_file", SETTING_TEXT, AT(key_file), .help = "The certificate's private key, as PEM."},
    {0},
};
#undef AT

static bool finish_tls(void *object, const struct node *node, struct settings_reader *reader) {
    struct config_tls *tls = object;
    if (!tls->cert_file.len && !tls->key_file.len)
        return true;
    if (!tls->cert_file.len || !tls->key_file.len)
        return settings_fail(reader, node, NULL, "give both cert_file and key_file");
    struct fault cause;
    tls->context = tls_server_context(tls->cert_file.at, tls->key_file.at, &cause);
    return tls->context || settings_fail(reader, node, NULL, "%s", cause.message);
}

#define AT(field) offsetof(struct config_server, field)
static const struct setting server_settings[] = {
    {"max_header_bytes", SETTING_BYTES, AT(limits.max_header_bytes), .preset = "32KiB", .least = 1024,
     .most = 1 << 20, .help = "A request's line and headers. More gets 431."},
    {"max_body_bytes", SETTING_BYTES, AT(limits.max_body_bytes), .preset = "32MiB", .least = 1024,
     .most = 1 << 30, .help = "A request's body. More gets 413."},
    {"max_buffered_bytes", SETTING_BYTES, AT(max_buffered_bytes), .preset = "512MiB", .least = 1024,
     .help = "All request bodies in memory together; more gets 503. Replies have the same bound, apart."},
    {"max_json_depth", SETTING_COUNT, AT(max_json_depth), .preset = "128", .least = 8, .most = 512,
     .help = "Nesting in a request's JSON. More gets 400."},
    {"max_json_values", SETTING_COUNT, AT(max_json_values), .preset = "1000000", .least = 100,
     .most = 1 << 30, .help = "Values in a request's JSON. More gets 413."},
    {"max_connections", SETTING_COUNT, AT(limits.max_connections), .preset = "65536", .least = 1,
     .help = "Clients' connections; more get 503. It is lowered to half of the limit on open files."},
    {"header_timeout", SETTING_DURATION, AT(limits.header_timeout_ms), .preset = "10s", .least = 1,
     .most = HOUR_MS, .help = "For a request's headers to arrive. Slower gets 408."},
    {"body_timeout", SETTING_DURATION, AT(limits.body_timeout_ms), .preset = "30s", .least = 1,
     .most = HOUR_MS,
     .help = "For a body to arrive, plus a second for each 64 KB that has. Slower gets 408."},
    {"send_timeout", SETTING_DURATION, AT(limits.send_timeout_ms), .preset = "60s", .least = 1,
     .most = HOUR_MS, .help = "A client that takes none of its reply for this long is disconnected."},
    {"idle_timeout", SETTING_DURATION, AT(limits.idle_timeout_ms), .preset = "75s", .least = 1,
     .most = 24 * HOUR_MS, .help = "An unused keep-alive connection is closed after this."},
    {"heartbeat_interval", SETTING_DURATION, AT(heartbeat_interval_ms), .preset = "15s", .least = 10,
     .most = HOUR_MS,
     .help = "A stream that is silent for this long gets its headers and a keep-alive comment."},
    {"drain_timeout", SETTING_DURATION, AT(drain_timeout_ms), .preset = "30s", .most = 24 * HOUR_MS,
     .help = "How long calls in flight may go on after SIGTERM."},
    {0},
};
#undef AT

static bool finish_server(void *object, const struct node *node, struct settings_reader *reader) {
    const struct config_server *server = object;
    return server->max_buffered_bytes >= server->limits.max_body_bytes ||
           settings_fail(reader, node, "max_buffered_bytes", "this must be no less than max_body_bytes");
}

#define AT(field) offsetof(struct config_admission, field)
static const struct setting admission_settings[] = {
    {"max_wait", SETTING_DURATION, AT(max_wait_ms), .preset = "120s", .most = HOUR_MS,
     .help = "How long a call may wait for other calls' holds to settle."},
    {"max_waiting", SETTING_COUNT, AT(max_waiting), .preset = "4096",
     .help = "How many of a project's calls may wait at once."},
    {0},
};
#undef AT

#define AT(field) offsetof(struct config_ledger, field)
static const struct setting ledger_settings[] = {
    {"max_backlog_bytes", SETTING_BYTES, AT(max_backlog_bytes), .preset = "1GiB", .least = 1024,
     .help = "New calls get 503 while this much of the journal, on disk, has yet to reach the ledger."},
    {0},
};
#undef AT

static const struct section tls_section = {tls_settings, .finish = finish_tls};
static const struct section server_section = {server_settings, .finish = finish_server};
static const struct section admission_section = {.settings = admission_settings};
static const struct section ledger_section = {.settings = ledger_settings};

#define AT(field) offsetof(struct config, field)
static const struct setting top_settings[] = {
    {"listen", SETTING_TEXT, AT(listen), .preset = "127.0.0.1:4000",
     .help = "Host and port. Port 0 takes any free one."},
    {"data_dir", SETTING_TEXT, AT(data_dir), .preset = DEFAULT_DATA_DIR,
     .help = "Where spending is recorded. One process uses it at a time."},
    {"threads", SETTING_COUNT, AT(threads), .least = 1, .most = SERVICE_MOST_THREADS,
     .help = "Event loops. One for each core if left out."},
    {"admin_key", SETTING_SECRET, AT(admin.secret),
     .help = "The operator's key, or `sha256:` and its digest. It cannot call models."},
    {"log_level", SETTING_CHOICE, AT(log_level), .preset = "info", .choices = log_level_names,
     .help = "What goes to standard error. `debug` adds a line for each call."},
    {"dns_servers", SETTING_TEXT, AT(dns_servers),
     .help = "Name servers to use in place of the system's, as `address[:port],...`."},
    {"tls", SETTING_SECTION, AT(tls), .of = &tls_section},
    {"server", SETTING_SECTION, AT(server), .of = &server_section},
    {"admission", SETTING_SECTION, AT(admission), .of = &admission_section},
    {"ledger", SETTING_SECTION, AT(ledger), .of = &ledger_section},
    {"upstreams", SETTING_MAP, AT(upstreams), .of = &upstream_section,
     .help = "Providers' endpoints, by name."},
    {"models", SETTING_MAP, AT(models), .of = &model_section, .help = "What clients may ask for, by name."},
    {"projects", SETTING_MAP, AT(projects), .of = &project_section, .help = "Tenants, by name."},
    {"rules", SETTING_INLINE, AT(rules), .of = &rules_section, .help = "Rules for all projects together."},
    {0},
};
#undef AT

static bool finish_config(void *object, const struct node *node, struct settings_reader *reader) {
    struct config *config = object;
    if (!url_split_listen_address(config->listen, &(struct str){0}, &(uint16_t){0}))
        return settings_fail(reader, node, "listen", "write this as host:port, such as 127.0.0.1:4000");
    if (config->dns_servers.len && !resolver_accepts_servers(config->dns_servers.at))
        return settings_fail(reader, node, "dns_servers",
                             "write this as address[:port], with commas between");
    if (config->models.count == 0)
        return settings_fail(reader, node, "models", "there must be at least one");
    return !config->admin.secret.len || key_finish_secret(&config->admin, node, "admin_key", reader);
}

const struct section config_section = {top_settings, sizeof(struct config), .title = "Top level",
                                       .finish = finish_config};

struct config *config_parse(struct str yaml, const char *source, struct fault *fault) {
    struct config *config = calloc(1, sizeof *config);
    if (!config) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    struct arena nodes = {0};
    struct settings_reader reader = {source, &config->arena, config, fault, .reads_environment = true};
    const struct node *root = node_from_yaml(&nodes, yaml, source, fault);
    bool ok = root && settings_read(&reader, &config_section, root, config);
    arena_release(&nodes);
    map_release(&config->keys_by_digest);
    if (!ok)
        config_free(config);
    return ok ? config : NULL;
}

struct config *config_load(const char *path, struct fault *fault) {
    struct buf yaml = {.ceiling = MOST_FILE_BYTES};
    struct config *config = NULL;
    if (buf_read_file(&yaml, path))
        config = config_parse(buf_str(&yaml), path, fault);
    else
        fault_set(fault, FAULT_SETUP, NULL, "cannot read %s: %s", path, strerror(errno));
    buf_release(&yaml);
    return config;
}

void config_free(struct config *config) {
    if (!config)
        return;
    ARRAY_EACH (upstream, config->upstreams)
        if (upstream->origin.tls != config->system_tls)
            SSL_CTX_free(upstream->origin.tls);
    SSL_CTX_free(config->system_tls);
    SSL_CTX_free(config->tls.context);
    map_release(&config->models_by_name);
    arena_release(&config->arena);
    free(config);
}
