/* Records that any thread hands in, and that a thread of their own takes away in batches. Nobody waits for
 * it. */
#ifndef WEIR_OBSERVE_OUTBOX_H
#define WEIR_OBSERVE_OUTBOX_H

#include <uv.h>

#include "base/buf.h"

struct outbox {
    void (*deliver)(struct outbox *outbox, struct str records, int64_t count); /* they are padded */
    size_t most_bytes;

    uv_mutex_t lock;
    uv_cond_t bell;
    struct buf records;
    int64_t count;
    pthread_t thread; /* from the first record on */
    bool has_thread, is_closing;
};

void outbox_init(struct outbox *outbox, size_t most_bytes,
                 void (*deliver)(struct outbox *outbox, struct str records, int64_t count));

/* One record, in pieces. Fails if there is no room. */
bool outbox_put(struct outbox *outbox, const struct str *pieces, size_t count);

/* For `deliver`: waits before another try. False if the outbox is closing. */
bool outbox_rest(struct outbox *outbox, int64_t ms);

/* Delivers what it still has. */
void outbox_fini(struct outbox *outbox);

#endif
