/* A fetch as its caller sees it, wherever it is and whichever protocol carries it. */
#include "net/link.h"

void fetch_fail(struct fetch *fetch, enum fault_kind kind, const char *what, const char *why) {
    if (!fetch)
        return;
    struct fault fault;
    fault_set(&fault, kind, NULL, "%s: %s", what, why);
    fetch->ops->failed(fetch, &fault);
}

static void on_no_memory(struct task *task) {
    fetch_fail(fetch_of(&task->link), FAULT_OVERLOADED, "could not be reached", "out of memory");
}

void fetch_fail_for_memory(struct fetch *fetch) {
    fetch->task.run = on_no_memory;
    loop_defer(fetch->pool->host.resolver->loop, &fetch->task);
}

void fetch_start(struct fetch *fetch, struct pool *pool) {
    fetch->pool = pool;
    fetch->idle_timeout_ms = fetch->idle_timeout_ms ? fetch->idle_timeout_ms : pool->origin->idle_timeout_ms;
    fetch->delivered = false;
    fetch->resends = 0;
    pool_place(pool, fetch);
}

void fetch_pause(struct fetch *fetch, bool paused) {
    if (fetch->link)
        http1_pause(fetch->link, paused);
    else if (fetch->stream)
        http2_pause(fetch->stream, paused);
}

static void stop(struct fetch *fetch, bool gently) {
    if (fetch->link)
        http1_stop(fetch->link, gently);
    else if (fetch->stream)
        http2_stop(fetch->stream, gently);
    else
        pool_withdraw(fetch);
}

void fetch_cancel(struct fetch *fetch) {
    stop(fetch, false);
}

void fetch_release(struct fetch *fetch) {
    stop(fetch, true);
}
