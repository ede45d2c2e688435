#include "observe/outbox.h"

#include "net/loop.h"

enum {
    LINGER_MS = 200,
    BATCH_BYTES = 256 * 1024,
};

void outbox_init(struct outbox *outbox, size_t most_bytes,
                 void (*deliver)(struct outbox *outbox, struct str records, int64_t count)) {
    *outbox = (struct outbox){deliver, .most_bytes = most_bytes};
    uv_mutex_init(&outbox->lock);
    uv_cond_init(&outbox->bell);
}

static void wait_for(struct outbox *outbox, int64_t ms, size_t enough_bytes) {
    for (int64_t until_ms = steady_now_ms() + ms;
         ms > 0 && !outbox->is_closing && outbox->records.len < enough_bytes; ms = until_ms - steady_now_ms())
        (void)uv_cond_timedwait(&outbox->bell, &outbox->lock, (uint64_t)ms * 1000000);
}

static void *carry(void *context) {
    struct outbox *outbox = context;
    uv_mutex_lock(&outbox->lock);
    while (outbox->count || !outbox->is_closing) {
        if (!outbox->count) {
            uv_cond_wait(&outbox->bell, &outbox->lock);
            continue;
        }
        wait_for(outbox, LINGER_MS, BATCH_BYTES);
        struct buf records = buf_take(&outbox->records);
        int64_t count = outbox->count;
        outbox->count = 0;
        uv_mutex_unlock(&outbox->lock);
        outbox->deliver(outbox, buf_str(&records), count);
        buf_release(&records);
        uv_mutex_lock(&outbox->lock);
    }
    uv_mutex_unlock(&outbox->lock);
    return NULL;
}

bool outbox_put(struct outbox *outbox, const struct str *pieces, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += pieces[i].len;
    uv_mutex_lock(&outbox->lock);
    size_t before = outbox->records.len;
    outbox->has_thread = outbox->has_thread || pthread_create(&outbox->thread, NULL, carry, outbox) == 0;
    bool fits =
        outbox->has_thread && before + bytes <= outbox->most_bytes && buf_reserve(&outbox->records, bytes);
    outbox->records.failure = BUF_OK;
    for (size_t i = 0; i < count && fits; i++)
        buf_append(&outbox->records, pieces[i]);
    outbox->count += fits;
    uv_mutex_unlock(&outbox->lock);
    if (fits && (!before || (before < BATCH_BYTES && before + bytes >= BATCH_BYTES)))
        uv_cond_signal(&outbox->bell);
    return fits;
}

bool outbox_rest(struct outbox *outbox, int64_t ms) {
    uv_mutex_lock(&outbox->lock);
    wait_for(outbox, ms, SIZE_MAX);
    bool is_open = !outbox->is_closing;
    uv_mutex_unlock(&outbox->lock);
    return is_open;
}

void outbox_fini(struct outbox *outbox) {
    uv_mutex_lock(&outbox->lock);
    outbox->is_closing = true;
    uv_mutex_unlock(&outbox->lock);
    uv_cond_signal(&outbox->bell);
    if (outbox->has_thread)
        pthread_join(outbox->thread, NULL);
    buf_release(&outbox->records);
    uv_cond_destroy(&outbox->bell);
    uv_mutex_destroy(&outbox->lock);
}
