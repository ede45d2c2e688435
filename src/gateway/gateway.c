#include "gateway/gateway.h"

#include "base/log.h"
#include "gateway/cooldown.h"
#include "observe/audit.h"
#include "store/embedded.h"

static struct config *share_with_observer(struct observer *observer) {
    return gateway_share_config(CONTAINER_OF(observer, struct gateway, observer));
}

bool gateway_init(struct gateway *gateway, struct config *config, struct fault *fault) {
    size_t buffered_bytes = (size_t)config->server.max_buffered_bytes;
    *gateway = (struct gateway){
        .first_config = config,
        .config = config,
        .data_dir = config->data_dir.at,
        .config_lock = PTHREAD_MUTEX_INITIALIZER,
        .site = {config->server.limits, config->tls.context, quota_new(buffered_bytes),
                 quota_new(buffered_bytes), .tls_lock = PTHREAD_MUTEX_INITIALIZER},
        .simulator_site = {.limits = mock_limits},
    };
    config->users = 2;
    observer_init(&gateway->observer, share_with_observer);
    return (gateway->site.requests && gateway->site.replies &&
            vitals_attach(&gateway->vitals, config, steady_now_ms())) ||
           FAIL_NO_MEMORY(fault);
}

static bool follow_peers(void *context, struct fault *fault) {
    struct gateway *gateway = context;
    return roster_follow(&gateway->roster, fault) &&
           (!gateway->cache || cache_follow_purges(gateway->cache, fault));
}

/* Or its budgets would start again from nothing, and its revoked keys work. */
static bool check_has_no_past(const char *data_dir, struct fault *fault) {
    return !data_dir_has(data_dir, "ledger.db") || data_dir_has(data_dir, MOVED_MARK) ||
           FAIL(fault, FAULT_SETUP,
                "%s has spending and keys that Redis does not. Move them with \"weir cluster import\", or "
                "give "
                "another data_dir to start without them",
                data_dir);
}

static struct store *join_cluster(struct gateway *gateway, const struct store_settings *settings,
                                  struct fault *fault) {
    if (!check_has_no_past(settings->data_dir, fault) ||
        !(gateway->cluster = cluster_new(&gateway->first_config->redis, fault)))
        return NULL;
    cluster_hear(gateway->cluster, NEWS_OF_COOLDOWN, (struct hearing){cooldown_hear, gateway});
    return cluster_open_store(gateway->cluster, settings, fault);
}

bool gateway_open(struct gateway *gateway, struct fault *fault) {
    const struct config *config = gateway->config;
    struct store_settings settings = {
        .data_dir = config->data_dir.at,
        .max_wait_ms = config->admission.max_wait_ms,
        .max_waiting = config->admission.max_waiting,
        .max_backlog_bytes = config->ledger.max_backlog_bytes,
        .retention_ms = config->ledger.retention_ms,
        .state_retention_ms = config->ledger.state_retention_ms,
        .loop_count = gateway->loop_count,
        .follow = follow_peers,
        .context = gateway,
    };
    gateway->store =
        config->redis.url.len ? join_cluster(gateway, &settings, fault) : store_open(&settings, fault);
    return gateway->store && roster_init(&gateway->roster, gateway->store, fault) &&
           roster_declare(&gateway->roster, config, fault);
}

bool gateway_open_cache(struct gateway *gateway, struct fault *fault) {
    const struct config *config = gateway->first_config;
    return gateway->cache ||
           (gateway->cache = cache_open(config->data_dir.at, gateway->cluster, &config->cache)) ||
           FAIL_NO_MEMORY(fault);
}

void gateway_close(struct gateway *gateway) {
    store_close(gateway->store);
    observer_fini(&gateway->observer);
    cache_close(gateway->cache);
    cluster_free(gateway->cluster);
    roster_fini(&gateway->roster);
    quota_free(gateway->site.requests);
    quota_free(gateway->site.replies);
    vitals_release(&gateway->vitals);
    config_drop(gateway->config);
    config_drop(gateway->first_config);
}

static void note_unheeded(struct buf *out, const char *name, bool is_same) {
    if (!is_same)
        buf_printf(out, "%s%s", out->len ? ", " : "", name);
}

static void list_unheeded(const struct config *first, const struct config *next, struct buf *out) {
    note_unheeded(out, "listen", str_equal(first->as_written.listen, next->listen));
    note_unheeded(out, "data_dir", str_equal(first->as_written.data_dir, next->data_dir));
    note_unheeded(out, "threads", first->as_written.threads == next->threads);
    note_unheeded(out, "dns_servers", str_equal(first->dns_servers, next->dns_servers));
    note_unheeded(out, "tls", !first->tls.context == !next->tls.context);
    note_unheeded(out, "server",
                  memcmp(&first->as_written.limits, &next->server.limits, sizeof next->server.limits) == 0 &&
                      first->server.max_buffered_bytes == next->server.max_buffered_bytes &&
                      first->server.drain_delay_ms == next->server.drain_delay_ms &&
                      first->server.drain_timeout_ms == next->server.drain_timeout_ms);
    note_unheeded(out, "admission",
                  first->admission.max_wait_ms == next->admission.max_wait_ms &&
                      first->admission.max_waiting == next->admission.max_waiting);
    note_unheeded(out, "role", first->role == next->role);
    note_unheeded(out, "redis", config_redis_equal(&first->redis, &next->redis));
    note_unheeded(out, "ledger", memcmp(&first->ledger, &next->ledger, sizeof next->ledger) == 0);
}

static void put_in_force(struct gateway *gateway, struct config *config) {
    struct config *old = gateway->config;
    if (gateway->first_config->tls.context) {
        pthread_mutex_lock(&gateway->site.tls_lock);
        gateway->site.tls = config->tls.context ? config->tls.context : gateway->first_config->tls.context;
        pthread_mutex_unlock(&gateway->site.tls_lock);
    }
    config->users = 1;
    pthread_mutex_lock(&gateway->config_lock);
    gateway->config = config;
    pthread_mutex_unlock(&gateway->config_lock);
    config_drop(old);
    if (gateway->cache)
        cache_set_bound(gateway->cache, config->cache.max_bytes);
    log_threshold = (enum log_level)config->log_level;
    log_format = (enum log_format)config->log_format;
}

bool gateway_reload(struct gateway *gateway, struct buf *unheeded, struct fault *fault) {
    const char *path = gateway->first_config->path.at;
    struct config *config = config_load(path, fault);
    if (!config || !audit_check(&config->audit, fault) ||
        !(vitals_attach(&gateway->vitals, config, steady_now_ms()) || FAIL_NO_MEMORY(fault)) ||
        !roster_declare(&gateway->roster, config, fault)) {
        LOG(LOG_ERROR, "the old config stays in force: %s", fault->message);
        config_free(config);
        return false;
    }
    put_in_force(gateway, config);
    list_unheeded(gateway->first_config, config, unheeded);
    LOG(unheeded->len ? LOG_WARN : LOG_INFO, "reloaded %s%s%.*s", path,
        unheeded->len ? ", but these need a restart: " : "", STR_SHOWN(buf_str(unheeded)));
    return true;
}

struct config *gateway_share_config(struct gateway *gateway) {
    pthread_mutex_lock(&gateway->config_lock);
    struct config *config = gateway->config;
    config->users++;
    pthread_mutex_unlock(&gateway->config_lock);
    return config;
}
