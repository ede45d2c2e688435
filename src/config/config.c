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
    {"drain_delay", SETTING_DURATION, AT(drain_delay_ms), .preset = "0s", .most = HOUR_MS,
     .help =
         "How long new calls are still taken after SIGTERM, while a balancer notices that /readyz fails."},
    {"drain_timeout", SETTING_DURATION, AT(drain_timeout_ms), .preset = "30s", .most = 24 * HOUR_MS,
     .help = "How long calls in flight may go on after that."},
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
    {"estimate_margin", SETTING_FRACTION, AT(estimate_margin), .preset = "1.15", .least = WHOLE_SHARE,
     .most = 10 * WHOLE_SHARE,
     .help = "What a count is multiplied by, for guards, rate limits and estimated charges, when the target "
             "has another vendor's tokenizer."},
    {0},
};
#undef AT

#define AT(field) offsetof(struct config_ledger, field)
static const struct setting ledger_settings[] = {
    {"max_backlog_bytes", SETTING_BYTES, AT(max_backlog_bytes), .preset = "1GiB", .least = 1024,
     .help = "New calls get 503 while this much of the journal, on disk, has yet to reach the ledger."},
    {"retention", SETTING_DURATION, AT(retention_ms), .preset = "400d", .least = 24 * HOUR_MS,
     .most = HOUR_MS * 24 * 36500,
     .help = "How long each call's own row is kept. Totals, reports and anomalies are kept for good."},
    {"state_retention", SETTING_DURATION, AT(state_retention_ms), .preset = "35d", .least = HOUR_MS,
     .most = HOUR_MS * 24 * 36500,
     .help = "How long Weir remembers which project and target a stored response or a signature belongs to."},
    {0},
};
#undef AT

static bool finish_index(void *object, const struct node *node, struct settings_reader *reader) {
    const struct config *config = object;
    return config_index_models(reader, node_member(node, "models")) &&
           (config->models.count || settings_fail(reader, node, "models", "there must be at least one"));
}

/* It has no settings, and stands where the models are complete and projects have yet to name them. */
static const struct section index_section = {(const struct setting[]){{0}}, .finish = finish_index};
static const struct section tls_section = {tls_settings, .finish = finish_tls};
static const struct section server_section = {server_settings, .finish = finish_server};
static const struct section admission_section = {.settings = admission_settings};
static const struct section ledger_section = {.settings = ledger_settings};

static const char *const role_names[] = {"both", "api", "worker", NULL};

#define AT(field) offsetof(struct config, field)
static const struct setting top_settings[] = {
    {"listen", SETTING_TEXT, AT(listen), .preset = "127.0.0.1:4000",
     .help = "Host and port. Port 0 takes any free one."},
    {"data_dir", SETTING_TEXT, AT(data_dir), .preset = DEFAULT_DATA_DIR,
     .help = "Where spending is recorded. One process uses it at a time."},
    {"role", SETTING_CHOICE, AT(role), .preset = "both", .choices = role_names,
     .help = "In a cluster, whether this node takes clients' requests, runs jobs, or does both."},
    {"threads", SETTING_COUNT, AT(threads), .least = 1, .most = SERVICE_MOST_THREADS,
     .help = "Event loops. One for each core if left out."},
    {"admin_key", SETTING_SECRET, AT(admin.secret),
     .help = "The operator's key, or `sha256:` and its digest. It cannot call models."},
    {"metrics_key", SETTING_SECRET, AT(metrics.secret),
     .help = "A key that can read `/metrics` and nothing else, or `sha256:` and its digest."},
    {"log_format", SETTING_CHOICE, AT(log_format), .preset = "text", .choices = log_format_names,
     .help = "With `json`, each line is an object."},
    {"log_level", SETTING_CHOICE, AT(log_level), .preset = "info", .choices = log_level_names,
     .help = "What goes to standard error. `debug` adds a line for each call."},
    {"dns_servers", SETTING_TEXT, AT(dns_servers),
     .help = "Name servers to use in place of the system's, as `address[:port],...`."},
    {"catalog_file", SETTING_TEXT, AT(catalog_file),
     .help = "A catalog whose models override the built-in one's."},
    {"providers_from_environment", SETTING_FLAG, AT(providers_from_environment), .preset = "false",
     .help = "Add an upstream, with `all_models`, for each provider whose usual key is in the environment."},
    {"watch", SETTING_FLAG, AT(watch), .preset = "true",
     .help = "Reload when this file or the catalog's changes."},
    {"zone", SETTING_NAME, AT(zone),
     .help = "Where this gateway is. Upstreams in the same zone are preferred."},
    {"traffic", SETTING_INLINE, AT(traffic), .of = &traffic_section,
     .help = "For every model that doesn't say otherwise."},
    {"tls", SETTING_SECTION, AT(tls), .of = &tls_section},
    {"server", SETTING_SECTION, AT(server), .of = &server_section},
    {"admission", SETTING_SECTION, AT(admission), .of = &admission_section},
    {"ledger", SETTING_SECTION, AT(ledger), .of = &ledger_section},
    {"redis", SETTING_SECTION, AT(redis), .of = &redis_section},
    {"jobs", SETTING_SECTION, AT(jobs), .of = &jobs_section},
    {"traces", SETTING_SECTION, AT(traces), .of = &traces_section},
    {"audit", SETTING_SECTION, AT(audit), .of = &audit_section},
    {"alerts", SETTING_SECTION, AT(alerts), .of = &alerts_section},
    {"cache", SETTING_SECTION, AT(cache), .of = &cache_section},
    {"upstreams", SETTING_MAP, AT(upstreams), .of = &upstream_section,
     .help = "Providers' endpoints, by name."},
    {"models", SETTING_MAP, AT(models), .of = &model_section, .help = "What clients may ask for, by name."},
    {"(index of models)", SETTING_INLINE, 0, .of = &index_section},
    {"routes", SETTING_LIST, AT(routes), .of = &route_section,
     .help = "Rules that choose a call's model. The first that matches counts."},
    {"review", SETTING_SECTION, AT(review), .of = &review_section},
    {"projects", SETTING_MAP, AT(projects), .of = &project_section, .help = "Tenants, by name."},
    {"rules", SETTING_INLINE, AT(rules), .of = &gateway_rules_section,
     .help = "Rules for all projects together."},
    {0},
};
#undef AT

static bool finish_config(void *object, const struct node *node, struct settings_reader *reader) {
    struct config *config = object;
    config->as_written =
        (struct as_written){config->listen, config->data_dir, config->threads, config->server.limits};
    if (!url_split_listen_address(config->listen, &(struct str){0}, &(uint16_t){0}))
        return settings_fail(reader, node, "listen", "write this as host:port, such as 127.0.0.1:4000");
    if (config->role != ROLE_BOTH && !config->redis.url.len)
        return settings_fail(reader, node, "role", "this needs redis, so that another node can do the rest");
    if (config->dns_servers.len && !resolver_accepts_servers(config->dns_servers.at))
        return settings_fail(reader, node, "dns_servers",
                             "write this as address[:port], with commas between");
    return (!config->admin.secret.len || key_finish_secret(&config->admin, node, "admin_key", reader)) &&
           (!config->metrics.secret.len || key_finish_secret(&config->metrics, node, "metrics_key", reader));
}

const struct section config_section = {top_settings, sizeof(struct config), .title = "Top level",
                                       .finish = finish_config};

bool config_load_catalog(struct config *config, struct fault *fault) {
    return catalog_load(&config->catalog, config->catalog_file.at, &config->arena, fault);
}

/* Adds the upstreams that providers_from_environment stands for, as if they had been written. */
static bool add_environments_upstreams(struct node *root, struct arena *nodes,
                                       struct settings_reader *reader) {
    const struct node *flag = node_member(root, "providers_from_environment");
    bool is_wanted = false;
    if (flag && !setting_read_value(reader, &(struct setting){.type = SETTING_FLAG}, flag, &is_wanted))
        return false;
    if (!is_wanted)
        return true;

    struct node *upstreams = (struct node *)node_member(root, "upstreams");
    struct buf yaml = {0};
    buf_append(&yaml, STR("upstreams: {"));
    for (const struct provider *provider = providers; provider->name; provider++)
        if (provider->key_name && str_trim(str_from(getenv(provider->key_name))).len &&
            !node_member(upstreams, provider->name))
            buf_printf(&yaml, "%s: {provider: %s, api_key: \"${%s}\", all_models: true},", provider->name,
                       provider->name, provider->key_name);
    buf_append(&yaml, STR("}"));
    const struct node *more = node_from_yaml(nodes, buf_str(&yaml), reader->source, reader->fault);
    buf_release(&yaml);
    if (!more || (upstreams && upstreams->kind != NODE_MAP && upstreams->kind != NODE_EMPTY))
        return more; /* the table will say what is wrong with it */

    struct node **end = upstreams ? &upstreams->first : &root->first;
    while (*end)
        end = &(*end)->next;
    *end = upstreams ? more->first->first : more->first;
    if (upstreams)
        upstreams->kind = NODE_MAP;
    return true;
}

struct config *config_parse(struct str yaml, const char *source, struct fault *fault) {
    struct config *config = calloc(1, sizeof *config);
    if (!config) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    struct arena nodes = {0};
    struct settings_reader reader = {source, &config->arena, config, fault, .reads_environment = true};
    struct node *root = node_from_yaml(&nodes, yaml, source, fault);
    bool ok = ((config->path = arena_copy(&config->arena, str_from(source))).at || FAIL_NO_MEMORY(fault)) &&
              root && add_environments_upstreams(root, &nodes, &reader) &&
              settings_read(&reader, &config_section, root, config);
    arena_release(&nodes);
    map_release(&config->keys_by_digest);
    if (!ok)
        config_free(config);
    return ok ? config : NULL;
}

static bool read_file(const char *path, struct buf *yaml, struct fault *fault) {
    *yaml = (struct buf){.ceiling = MOST_FILE_BYTES};
    return buf_read_file(yaml, path) || FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path, strerror(errno));
}

struct config *config_load(const char *path, struct fault *fault) {
    struct buf yaml;
    struct config *config = read_file(path, &yaml, fault) ? config_parse(buf_str(&yaml), path, fault) : NULL;
    buf_release(&yaml);
    return config;
}

const struct node *config_peek(const char *path, struct arena *arena, struct fault *fault) {
    struct buf yaml;
    const struct node *root =
        read_file(path, &yaml, fault) ? node_from_yaml(arena, buf_str(&yaml), path, fault) : NULL;
    buf_release(&yaml);
    return root;
}

bool config_peek_data_dir(const char *path, struct arena *arena, struct str *data_dir, struct fault *fault) {
    const struct node *root = config_peek(path, arena, fault), *node = node_member(root, "data_dir");
    struct settings_reader reader = {path, arena, NULL, fault, true, .path = "data_dir"};
    *data_dir = STR(DEFAULT_DATA_DIR);
    return root &&
           (!node || setting_read_value(&reader, &(struct setting){.type = SETTING_TEXT}, node, data_dir));
}

static void free_own_tls(const struct config *config, const struct origin *origin) {
    if (origin->tls != config->system_tls)
        SSL_CTX_free(origin->tls);
}

void config_free(struct config *config) {
    if (!config)
        return;
    ARRAY_EACH (upstream, config->upstreams)
        free_own_tls(config, &upstream->origin);
    ARRAY_EACH (webhook, config->jobs.webhooks)
        free_own_tls(config, &webhook->origin);
    ARRAY_EACH (webhook, config->alerts.webhooks)
        free_own_tls(config, &webhook->origin);
    ARRAY_EACH (webhook, config->alerts.slack)
        free_own_tls(config, &webhook->origin);
    ARRAY_EACH (forge, config->review.forges)
        free_own_tls(config, &forge->origin);
    free_own_tls(config, &config->traces.collector.origin);
    SSL_CTX_free(config->system_tls);
    SSL_CTX_free(config->tls.context);
    SSL_CTX_free(config->redis.server.tls);
    catalog_release(&config->catalog);
    map_release(&config->models_by_name);
    arena_release(&config->arena);
    free(config);
}

void config_drop(struct config *config) {
    if (config && --config->users == 0)
        config_free(config);
}
