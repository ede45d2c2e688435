/* One request on a loop of its own, for commands. It blocks. */
#ifndef WEIR_NET_FETCH_ONCE_H
#define WEIR_NET_FETCH_ONCE_H

#include "net/fetch.h"

struct lone_fetch {
    const struct origin *origin;
    int (*connect)(void *context); /* as a pool's; may be NULL */
    void *connect_context;
    struct str pieces[FETCH_MOST_PIECES]; /* of the request, as a fetch's */
    size_t piece_count;

    int status;
    struct buf *body;
};

/* A fault's message completes a sentence about the server. */
bool fetch_once(struct lone_fetch *lone, struct fault *fault);

#endif
