/* The configuration. Once loaded it never changes, so every thread may read it. */
#ifndef WEIR_CONFIG_CONFIG_H
#define WEIR_CONFIG_CONFIG_H

#include "base/map.h"
#include "base/secret.h"
#include "cluster/settings.h"
#include "config/catalog.h"
#include "net/origin.h"
#include "net/server.h"
#include "policy/balance.h"
#include "policy/rules.h"

#define DEFAULT_DATA_DIR "./weir-data"

struct vitals;

struct upstream {
    struct str name, zone;
    struct rate rates[FLOW_COUNT];
    struct str provider_name, base_url, api_key, ca_file;
    int cap_field; /* an enum cap_field */
    ARRAY_OF(int) dialect_list;
    bool stream_usage, all_models;
    int64_t finish_timeout_ms, max_reply_bytes;

    const struct provider *provider;
    struct vitals *vitals; /* for the gateway to set, if it has rates */
    struct origin origin;
    unsigned dialects;                 /* a bit for each */
    struct str headers[DIALECT_COUNT]; /* the end of a request's first line, and its headers but for the
                                          body's length */
    struct str escaped_key;            /* as some JSON writers would spell `api_key`; empty if the same */
};

struct target {
    struct str upstream_name, model;
    int64_t weight;
    struct facts facts;
    int dialect; /* an enum dialect_id, or UNSET */

    const struct upstream *upstream;
    const struct vision *vision;
    bool most_output_is_real;                 /* the provider's own limit, and not only the operator's */
    unsigned dialects;                        /* a bit for each */
    struct str title;                         /* "upstream/model" */
    struct str quoted_model, quoted_resource; /* as JSON strings; the second as Gemini names it */
    struct str resource_path;                 /* of Gemini's */
    struct provenance provenance;             /* but for the project */
    int64_t spill_at;
    bool is_local;
    struct vitals *vitals; /* for the gateway to set */
};

struct caching {
    bool is_exact;
    int64_t ttl_ms; /* not above 0 for the top level's */
    struct semantics {
        struct str embedder, judge; /* names of models; with no embedder, there is no semantic cache */
        int64_t threshold;          /* out of WHOLE_SHARE */
        int64_t timeout_ms;
        bool is_shadow;
    } semantic;
};

struct model {
    struct str name;
    ARRAY_OF(struct target) targets;
    int64_t total_weight;
    ARRAY_OF(struct str) fallback_names;
    int balance; /* an enum balance */
    bool has_affinity;
    struct traffic traffic;
    struct caching cache;
    ARRAY_OF(const struct model *) fallbacks; /* theirs too, each once */
    struct digest identity;                   /* of its name and its targets */
};

enum {
    MOST_FALLBACKS = 7
};

struct header_match {
    struct str name, pattern;
};

struct routing_rule {
    struct match {
        struct str model, path, project; /* patterns; empty for any */
        ARRAY_OF(struct header_match) headers;
    } match;
    struct str model_name;
    struct injection {
        int64_t delay_ms, delay_share, abort_status, abort_share;
    } fault;
    struct traffic traffic;
    const struct model *model; /* NULL to keep the one that was asked for */
};

struct key {
    struct str secret; /* wiped once it has its digest */
    struct str name;
    struct rules rules;
    struct digest digest;
};

struct project {
    struct str name;
    ARRAY_OF(struct key) keys;
    struct rules rules;
};

struct webhook {
    struct str name, url, secret, ca_file;
    struct str key; /* what the secret stands for */
    struct origin origin;
};

enum forge_kind {
    FORGE_GITHUB,
    FORGE_GITLAB,
};

struct forge {
    struct str name, api_url, token, webhook_secret, ca_file, project, key, model;
    int kind; /* an enum forge_kind */
    ARRAY_OF(struct str) repositories;
    int64_t max_comments, write_interval_ms, timeout_ms;
    struct origin origin;
};

struct config_jobs {
    int64_t max_running, max_queued, max_stored_bytes, deliveries;
    int64_t lease_ms, backoff_ms, max_backoff_ms, retention_ms, token_ms;
    int64_t batch_concurrency;
    ARRAY_OF(struct webhook) webhooks;
};

struct header {
    struct str name, value;
};

struct config_traces {
    struct webhook collector; /* with no URL, no spans are made */
    struct str service;
    int64_t sample; /* out of WHOLE_SHARE */
    ARRAY_OF(struct header) headers;
};

struct config_audit {
    struct str calls_file;
    int64_t max_body_bytes;
};

struct config_alerts {
    ARRAY_OF(struct webhook) webhooks, slack;
    ARRAY_OF(int64_t) thresholds; /* each out of WHOLE_SHARE */
    int64_t check_ms, quiet_ms, throttled_ms;
    int64_t spike_window_ms, spike_factor, spike_pico_usd;
};

/* What a node of a cluster does. */
enum role {
    ROLE_BOTH,
    ROLE_API,
    ROLE_WORKER,
};

struct config {
    struct str listen, data_dir, dns_servers, catalog_file, zone;
    bool providers_from_environment, watch;
    int64_t threads; /* or UNSET */
    int log_level, log_format, role;
    struct key admin, metrics; /* each has a name only if it was given */
    struct config_tls {
        struct str cert_file, key_file;
        SSL_CTX *context;
    } tls;
    struct config_server {
        struct server_limits limits;
        int64_t max_buffered_bytes, max_json_depth, max_json_values;
        int64_t heartbeat_interval_ms, drain_delay_ms, drain_timeout_ms;
    } server;
    struct config_admission {
        int64_t max_wait_ms, max_waiting;
        int64_t estimate_margin; /* out of WHOLE_SHARE */
    } admission;
    struct config_ledger {
        int64_t max_backlog_bytes, retention_ms, state_retention_ms;
    } ledger;
    struct config_redis redis;
    struct config_jobs jobs;
    struct config_traces traces;
    struct config_audit audit;
    struct config_alerts alerts;
    struct config_review {
        struct str model, language, rules;
        ARRAY_OF(struct str) ignore;
        ARRAY_OF(struct forge) forges;
        int64_t max_output_tokens, part_tokens, token_limit, daily_token_limit, parallel, reuse_ms;
    } review;
    struct config_cache {
        int64_t max_bytes, max_entry_bytes, ttl_ms;
    } cache;
    struct rules rules; /* the gateway's */
    ARRAY_OF(struct upstream) upstreams;
    ARRAY_OF(struct model) models;
    ARRAY_OF(struct project) projects;
    ARRAY_OF(struct routing_rule) routes;
    struct traffic traffic;
    const struct traffic *inherited_traffic; /* only while loading */
    struct as_written {                      /* what the command line and the machine may then override */
        struct str listen, data_dir;
        int64_t threads;
        struct server_limits limits;
    } as_written;
    struct str path;  /* of its file */
    atomic_int users; /* for whoever shares it out */

    struct catalog catalog;
    struct map models_by_name;
    struct map keys_by_digest; /* only while loading */
    SSL_CTX *system_tls;       /* for the upstreams that have no authorities of their own */
    struct arena arena;
};

/* `source` names the YAML in messages. */
struct config *config_parse(struct str yaml, const char *source, struct fault *fault);
struct config *config_load(const char *path, struct fault *fault);
void config_free(struct config *config);

/* Gives up one of its `users`, and frees it with the last. `config` may be NULL. */
void config_drop(struct config *config);

/* The name that a key has if it is given none. */
struct key_name {
    char text[20];
};
struct key_name key_name_of(const struct digest *digest);

/* Refuses a name of a project or a key that "project/key" could not spell. */
bool member_check_name(struct settings_reader *reader, const struct node *node, struct str name);

/* The data directory that a file names, without needing the rest of it to be valid. */
bool config_peek_data_dir(const char *path, struct arena *arena, struct str *data_dir, struct fault *fault);

/* The file as it is written, unchecked. */
const struct node *config_peek(const char *path, struct arena *arena, struct fault *fault);

/* The tables. Their `finish` functions take the config as their context. The last three fill a struct rules,
 * and can also be read with no context, when the models that they name go unchecked. */
extern const struct section config_section, upstream_section, model_section, project_section,
    gateway_rules_section, project_rules_section, key_rules_section;

/* For the tables' own use. */
extern const struct section traffic_section, route_section;
const struct model *config_find_model(struct settings_reader *reader, const struct node *node,
                                      const char *field, struct str name);

bool config_load_catalog(struct config *config, struct fault *fault);

/* Adds the catalog's models to those that were written, and fills `models_by_name`. */
bool config_index_models(struct settings_reader *reader, const struct node *models);

/* Digests and wipes a key's secret, and refuses one that is used twice. */
bool key_finish_secret(struct key *key, const struct node *node, const char *field,
                       struct settings_reader *reader);

extern const struct section jobs_section, redis_section, cache_section, caching_section, review_section,
    forge_section, webhook_section, traces_section, audit_section, alerts_section;

/* Finds its origin, where any one step may take so long. */
bool webhook_finish_url(struct webhook *webhook, int64_t timeout_ms, const struct node *node,
                        struct settings_reader *reader);

/* Gives a model its identity, and checks the models that its cache names. `models` is their node. */
bool config_link_cache(struct settings_reader *reader, const struct node *models, struct model *model);

/* NULL if there is none of that name. */
const struct webhook *config_find_webhook(const struct config *config, struct str name);
const struct forge *config_find_forge(const struct config *config, struct str name);

bool forge_allows(const struct forge *forge, struct str repository);

/* Fills in how to reach `url`, which is the setting `field`. An origin's own `tls` is the config's to free.
 */
bool config_find_origin(struct settings_reader *reader, const struct node *node, const char *field,
                        struct str url, struct str ca_file, struct origin *origin);

bool config_redis_equal(const struct config_redis *a, const struct config_redis *b);

#endif
