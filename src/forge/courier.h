/* One request at a time to a forge's configured URL. No other is ever called: pages go by their numbers, and
 * redirects are not followed. */
#ifndef WEIR_FORGE_COURIER_H
#define WEIR_FORGE_COURIER_H

#include "forge/forge.h"
#include "net/fetch.h"

/* Zero it, and set the first four. */
struct courier {
    const struct forge *forge;
    const struct push *push;
    struct pool *pool;
    void (*done)(struct courier *courier); /* it must not send from within this */

    int64_t id, page; /* for an endpoint that has them */
    struct buf body;  /* of the next request, which takes it */

    /* Of the last request. */
    int status;         /* 0 if there was no whole reply */
    struct fault fault; /* then: it completes a sentence about the forge */
    struct buf reply;
    bool has_next_page;
    bool is_limited;        /* it was refused for a rate limit */
    int64_t rests_until_ms; /* by the calendar, if the forge wants no request before then */

    struct fetch fetch;
    struct buf request;
    bool is_busy;
};

/* Fails only when out of memory. Never calls back before returning. */
bool courier_send(struct courier *courier, const struct endpoint *endpoint);

/* Ends a request without a callback. It does nothing if there is none. */
void courier_abandon(struct courier *courier, const char *why);

/* Whether the forge may have acted on the last request without saying so, or may yet. */
bool courier_is_in_doubt(const struct courier *courier);

void courier_fini(struct courier *courier);

#endif
