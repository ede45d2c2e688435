/* What calls run on: one gateway for the process, and one station for each loop. */
#ifndef WEIR_GATEWAY_GATEWAY_H
#define WEIR_GATEWAY_GATEWAY_H

#include "gateway/roster.h"
#include "mock/mock.h"
#include "net/fetch.h"

struct gateway {
    const struct config *config;
    struct store *store;
    struct roster roster;
    struct server_site site; /* the clients' */
    struct server_site simulator_site;
};

/* gateway_close must follow, even after a failure. */
bool gateway_open(struct gateway *gateway, const struct config *config, struct fault *fault);
void gateway_close(struct gateway *gateway);

struct station {
    struct gateway *gateway;
    struct loop *loop;
    struct port *port;
    struct resolver resolver;
    struct pool *pools; /* one for each upstream */
    struct mock simulator;
    struct list calls;
    struct tokenizer *tokenizers[ENCODING_COUNT]; /* made when first needed */
    struct json_reader *spare_json;               /* for JSON within the JSON that is in the loop's reader */
    struct buf events;                            /* scratch space, as the loop's is */
    uint64_t random;
    bool is_stopping;
};

/* station_close must follow, even after a failure, once the station isn't busy. */
bool station_open(struct station *station, struct gateway *gateway, struct loop *loop, size_t index,
                  struct fault *fault);
bool station_is_busy(struct station *station);
void station_close(struct station *station);

/* NULL when out of memory. */
struct tokenizer *station_tokenizer(struct station *station, enum encoding encoding);

static inline struct pool *station_pool(const struct station *station, const struct upstream *upstream) {
    return &station->pools[upstream - station->gateway->config->upstreams.at];
}

#endif
