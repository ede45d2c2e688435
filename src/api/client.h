/* A client's connection, and the answers that go down it. */
#ifndef WEIR_API_CLIENT_H
#define WEIR_API_CLIENT_H

#include "api/route.h"
#include "gateway/watch.h"
#include "jobs/keeper.h"

/* The API on one loop. */
struct worker {
    struct server server;
    struct station station;
    struct crew crew;
    struct watch watch; /* on the first loop */
};

struct client {
    struct exchange exchange;
    struct sink sink;
    struct deferred_inquiry *waiting_for;
    struct petition *petition;
    /* Of the request in hand. */
    int64_t id;
    const struct route *route;
    const struct dialect *dialect; /* of its errors; NULL for OpenAI's */
    struct account *key;
    bool is_anonymous;
};

static inline struct station *client_station(const struct client *client) {
    return &CONTAINER_OF(client->exchange.server, struct worker, server)->station;
}

static inline struct crew *client_crew(const struct client *client) {
    return &CONTAINER_OF(client->exchange.server, struct worker, server)->crew;
}

/* Starts the answer, and returns the buffer for its further headers. */
struct buf *client_answer(struct client *client, int status, struct str content_type);

/* The two halves of an answer that is a fault, between which more headers may be written. */
struct buf *client_start_fault(struct client *client, const struct fault *fault);
void client_send_fault(struct client *client, const struct fault *fault);

bool start_scrape(struct client *client, struct fault *fault);

extern const struct sink_ops client_sink_ops;

#endif
