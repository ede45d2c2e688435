#include <stdlib.h>
#include <sys/socket.h>

#include "gateway/gateway.h"

enum {
    GAUGE_EVERY_MS = 1000
};

static int connect_locally(void *server) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    server_adopt(server, ends[1]);
    return ends[0];
}

static struct view *open_view(struct station *station) {
    struct config *config = gateway_share_config(station->gateway);
    size_t pool_count = config->upstreams.count + config->jobs.webhooks.count + config->review.forges.count;
    struct view *view = calloc(1, sizeof *view + pool_count * sizeof(struct pool));
    if (!view) {
        config_drop(config);
        return NULL;
    }
    view->config = config;
    view->pool_count = pool_count;
    ARRAY_EACH (webhook, config->jobs.webhooks)
        pool_init(view_webhook_pool(view, webhook), &webhook->origin, &station->resolver);
    ARRAY_EACH (forge, config->review.forges)
        pool_init(view_forge_pool(view, forge), &forge->origin, &station->resolver);
    ARRAY_EACH (upstream, config->upstreams) {
        struct pool *pool = view_pool(view, upstream);
        pool_init(pool, &upstream->origin, &station->resolver);
        pool->connect = upstream->provider->is_simulated ? connect_locally : NULL;
        pool->connect_context = &station->simulator.server;
    }
    return view;
}

/* A lookup can't be cancelled, and writes to its pool when it ends. */
static bool is_in_use(const struct view *view) {
    bool is_looking_up = false;
    for (size_t i = 0; i < view->pool_count; i++)
        is_looking_up |= list_is_linked(&view->pools[i].host.lookup);
    return view->users || is_looking_up;
}

static void close_old_views(struct station *station) {
    LIST_EACH (link, &station->old_views) {
        struct view *view = CONTAINER_OF(link, struct view, link);
        if (is_in_use(view))
            continue;
        for (size_t i = 0; i < view->pool_count; i++)
            pool_fini(&view->pools[i]);
        list_remove(link);
        config_drop(view->config);
        free(view);
    }
}

struct view *station_view(struct station *station) {
    struct view *newer = station->view->config == station->gateway->config ? NULL : open_view(station);
    if (newer) {
        list_append(&station->old_views, &station->view->link);
        station->view = newer;
        close_old_views(station);
    }
    return station->view;
}

void station_leave_view(struct station *station, struct view *view) {
    if (--view->users == 0 && view != station->view)
        close_old_views(station);
}

static void gauge_pools(struct counters *counters, struct view *view) {
    ARRAY_EACH (upstream, view->config->upstreams) {
        const struct pool *pool = view_pool(view, upstream);
        int128 *cells = counters_row(counters, TOPIC_POOLS, upstream->name, STR(""));
        cells[POOLS_BUSY] += pool->link_count - pool->idle_count;
        cells[POOLS_IDLE] += pool->idle_count;
        cells[POOLS_DIALING] += pool->dial_count;
        cells[POOLS_PENDING] += pool->pending_count;
    }
}

/* Pools are their loop's alone, so other threads see copies. */
static void on_gauge_timer(struct timer *timer) {
    struct station *station = CONTAINER_OF(timer, struct station, gauge_timer);
    struct counters *counters = &station->counters;
    pthread_mutex_lock(&counters->lock);
    MAP_EACH (struct row, row, &counters->topics[TOPIC_POOLS])
        memset(row->cells, 0, POOLS_CELLS * sizeof *row->cells);
    gauge_pools(counters, station->view);
    LIST_EACH (link, &station->old_views)
        gauge_pools(counters, CONTAINER_OF(link, struct view, link));
    pthread_mutex_unlock(&counters->lock);
    timer_set(timer, GAUGE_EVERY_MS);
}

bool station_open(struct station *station, struct gateway *gateway, struct loop *loop, size_t index,
                  struct fault *fault) {
    *station = (struct station){.gateway = gateway,
                                .loop = loop,
                                .port = port_open(gateway->store, loop, index),
                                .spare_json = json_reader_new()};
    uv_random(NULL, NULL, &station->random, sizeof station->random, 0, NULL);
    list_init(&station->calls);
    list_init(&station->old_views);
    resolver_init(&station->resolver, loop, gateway->first_config->dns_servers.at);
    mock_init(&station->simulator, loop, &gateway->simulator_site, &mock_usual_behaviour);
    observer_join(&gateway->observer, &station->counters);
    timer_init(&station->gauge_timer, loop, on_gauge_timer);
    if ((station->view = open_view(station)))
        timer_set(&station->gauge_timer, 0);
    return (station->view && station->port && station->spare_json) || FAIL_NO_MEMORY(fault);
}

bool station_is_busy(struct station *station) {
    return !list_is_empty(&station->calls) || station->seeker_count || port_is_busy(station->port);
}

void station_close(struct station *station) {
    timer_close(&station->gauge_timer, NULL);
    observer_leave(&station->gateway->observer, &station->counters);
    resolver_fini(&station->resolver);
    if (station->view)
        list_append(&station->old_views, &station->view->link);
    close_old_views(station);
    server_fini(&station->simulator.server);
    port_close(station->port);
    json_reader_free(station->spare_json);
    buf_release(&station->events);
    shortcuts_release(&station->shortcuts);
    for (size_t i = 0; i < ENCODING_COUNT; i++)
        tokenizer_free(station->tokenizers[i]);
}

struct tokenizer *station_tokenizer(struct station *station, enum encoding encoding) {
    if (!station->tokenizers[encoding])
        station->tokenizers[encoding] = tokenizer_new(encoding, false);
    return station->tokenizers[encoding];
}
