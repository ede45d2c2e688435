#include "gateway/gateway.h"

#include <stdlib.h>

bool gateway_open(struct gateway *gateway, const struct config *config, struct fault *fault) {
    size_t buffered_bytes = (size_t)config->server.max_buffered_bytes;
    *gateway = (struct gateway){
        .config = config,
        .site = {config->server.limits, config->tls.context, quota_new(buffered_bytes),
                 quota_new(buffered_bytes), 0},
        .simulator_site = {.limits = mock_limits},
    };
    if (!gateway->site.requests || !gateway->site.replies)
        return FAIL_NO_MEMORY(fault);

    struct store_settings settings = {
        .data_dir = config->data_dir.at,
        .max_wait_ms = config->admission.max_wait_ms,
        .max_waiting = config->admission.max_waiting,
        .max_backlog_bytes = config->ledger.max_backlog_bytes,
        .retention_ms = config->ledger.retention_ms,
        .state_retention_ms = config->ledger.state_retention_ms,
    };
    gateway->store = store_open(&settings, fault);
    return gateway->store && roster_init(&gateway->roster, gateway->store, fault) &&
           roster_declare(&gateway->roster, config, fault);
}

void gateway_close(struct gateway *gateway) {
    store_close(gateway->store);
    roster_fini(&gateway->roster);
    quota_free(gateway->site.requests);
    quota_free(gateway->site.replies);
}

static int connect_locally(void *server) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    server_adopt(server, ends[1]);
    return ends[0];
}

bool station_open(struct station *station, struct gateway *gateway, struct loop *loop, size_t index,
                  struct fault *fault) {
    const struct config *config = gateway->config;
    *station = (struct station){
        .gateway = gateway,
        .loop = loop,
        .port = port_open(gateway->store, loop, index),
        .spare_json = json_reader_new(),
        .pools = calloc(config->upstreams.count, sizeof *station->pools),
    };
    uv_random(NULL, NULL, &station->random, sizeof station->random, 0, NULL);
    list_init(&station->calls);
    resolver_init(&station->resolver, loop, config->dns_servers.at);
    mock_init(&station->simulator, loop, &gateway->simulator_site, &mock_usual_behaviour);
    if (!station->pools)
        return FAIL_NO_MEMORY(fault);

    ARRAY_EACH (upstream, config->upstreams) {
        struct pool *pool = station_pool(station, upstream);
        pool_init(pool, &upstream->origin, &station->resolver);
        pool->connect = upstream->provider->is_simulated ? connect_locally : NULL;
        pool->connect_context = &station->simulator.server;
    }
    return (station->port && station->spare_json) || FAIL_NO_MEMORY(fault);
}

bool station_is_busy(struct station *station) {
    return !list_is_empty(&station->calls) || port_is_busy(station->port);
}

void station_close(struct station *station) {
    resolver_fini(&station->resolver);
    for (size_t i = 0; station->pools && i < station->gateway->config->upstreams.count; i++)
        pool_fini(&station->pools[i]);
    free(station->pools);
    server_fini(&station->simulator.server);
    port_close(station->port);
    json_reader_free(station->spare_json);
    buf_release(&station->events);
    for (size_t i = 0; i < ENCODING_COUNT; i++)
        tokenizer_free(station->tokenizers[i]);
}

struct tokenizer *station_tokenizer(struct station *station, enum encoding encoding) {
    if (!station->tokenizers[encoding])
        station->tokenizers[encoding] = tokenizer_new(encoding, false);
    return station->tokenizers[encoding];
}
