/* What calls run on: one gateway for the process, and one station for each loop. */
#ifndef WEIR_GATEWAY_GATEWAY_H
#define WEIR_GATEWAY_GATEWAY_H

#include "cache/cache.h"
#include "cache/shortcut.h"
#include "cluster/store.h"
#include "gateway/roster.h"
#include "gateway/vitals.h"
#include "mock/mock.h"
#include "net/fetch.h"
#include "observe/observer.h"

struct gateway {
    struct config *first_config;     /* whose settings for the process as a whole stay in force */
    _Atomic(struct config *) config; /* the clerk may use it freely; loops go through a view */
    pthread_mutex_t config_lock;     /* over taking a share in it */
    const char *data_dir;            /* a command that needs no config has this too */
    size_t loop_count;               /* that it is to have; set it before gateway_open */
    struct cluster *cluster;         /* NULL with the embedded store */
    struct store *store;
    struct cache *cache; /* NULL until gateway_open_cache */
    struct roster roster;
    struct vitals_register vitals;
    struct observer observer;
    struct server_site site; /* the clients' */
    struct server_site simulator_site;
    atomic_bool is_leaving; /* it has been told to stop */
};

/* Takes over the config. gateway_close must follow, even after a failure. */
bool gateway_init(struct gateway *gateway, struct config *config, struct fault *fault);
/* Takes the data directory, or joins the cluster. After FAULT_STORE_IN_USE it may be called again. */
bool gateway_open(struct gateway *gateway, struct fault *fault);
/* After that, for a gateway that will take calls or has to show its cache. */
bool gateway_open_cache(struct gateway *gateway, struct fault *fault);
void gateway_close(struct gateway *gateway);

/* The config in force, until config_drop. Safe from any thread. */
struct config *gateway_share_config(struct gateway *gateway);

/* On the clerk's thread: reads the config's file again, and puts it in force for new calls. If it fails,
 * nothing has changed. Appends the names of the settings that have changed but need a restart to `unheeded`.
 */
bool gateway_reload(struct gateway *gateway, struct buf *unheeded, struct fault *fault);

/* One config as one loop sees it. A call keeps the view that it began with. */
struct view {
    struct config *config;
    struct list link;
    size_t users;
    size_t pool_count;
    struct pool pools[]; /* one for each upstream, then for each webhook, and then for each forge */
};

static inline struct pool *view_pool(struct view *view, const struct upstream *upstream) {
    return &view->pools[upstream - view->config->upstreams.at];
}

static inline struct pool *view_webhook_pool(struct view *view, const struct webhook *webhook) {
    return &view->pools[view->config->upstreams.count + (size_t)(webhook - view->config->jobs.webhooks.at)];
}

static inline struct pool *view_forge_pool(struct view *view, const struct forge *forge) {
    const struct config *config = view->config;
    return &view->pools[config->upstreams.count + config->jobs.webhooks.count +
                        (size_t)(forge - config->review.forges.at)];
}

struct station {
    struct gateway *gateway;
    struct loop *loop;
    struct port *port;
    struct resolver resolver;
    struct view *view;
    struct list old_views;
    struct mock simulator;
    struct list calls;
    size_t seeker_count;
    struct tokenizer *tokenizers[ENCODING_COUNT]; /* made when first needed */
    struct json_reader *spare_json;               /* for JSON within the JSON that is in the loop's reader */
    struct buf events;                            /* scratch space, as the loop's is */
    struct shortcuts shortcuts;
    struct counters counters;
    struct timer gauge_timer;
    uint64_t random;
    bool is_stopping;
};

/* station_close must follow, even after a failure, once the station isn't busy. */
bool station_open(struct station *station, struct gateway *gateway, struct loop *loop, size_t index,
                  struct fault *fault);
bool station_is_busy(struct station *station);
void station_close(struct station *station);

/* The newest view, which lasts until this is next called; or for as long as `users` is raised. */
struct view *station_view(struct station *station);
void station_leave_view(struct station *station, struct view *view);

/* NULL when out of memory. */
struct tokenizer *station_tokenizer(struct station *station, enum encoding encoding);

static inline int64_t station_now_ms(const struct station *station) {
    return (int64_t)loop_now_ms(station->loop);
}

#endif
