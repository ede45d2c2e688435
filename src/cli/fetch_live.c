#include "cli/fetch_live.h"

enum {
    TICK_MS = 50
};

struct hearing {
    struct fetch fetch;
    struct lone_fetch *lone;
    struct hearer *hearer;
    struct fault *fault;
    struct resolver resolver;
    struct pool pool;
    struct timer tick;
    bool has_ended, has_failed;
};

static struct hearing *hearing_of(struct fetch *fetch) {
    return CONTAINER_OF(fetch, struct hearing, fetch);
}

static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    hearing_of(fetch)->lone->status = reply->status;
}

static void on_body(struct fetch *fetch, struct str bytes) {
    struct hearing *hearing = hearing_of(fetch);
    if (hearing->lone->status == 200)
        hearing->hearer->hear(hearing->hearer, bytes);
    else
        buf_append(hearing->lone->body, bytes);
}

static void on_ended(struct fetch *fetch) {
    hearing_of(fetch)->has_ended = true;
    timer_set(&hearing_of(fetch)->tick, 0);
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    *hearing_of(fetch)->fault = *fault;
    hearing_of(fetch)->has_failed = true;
    on_ended(fetch);
}

static void on_tick(struct timer *tick) {
    struct hearing *hearing = CONTAINER_OF(tick, struct hearing, tick);
    struct loop *loop = hearing->resolver.loop;
    if (!hearing->has_ended && !hearing->hearer->has_had_enough(hearing->hearer)) {
        timer_set(tick, TICK_MS);
        return;
    }
    fetch_cancel(&hearing->fetch);
    timer_close(tick, NULL);
    resolver_fini(&hearing->resolver);
    pool_fini(&hearing->pool);
    loop_stop(loop);
}

bool fetch_live(struct lone_fetch *lone, struct hearer *hearer, struct fault *fault) {
    static const struct fetch_ops ops = {on_head, on_body, on_ended, on_failed};
    struct loop *loop = loop_new(fault);
    if (!loop)
        return false;
    struct hearing hearing = {{&ops, .piece_count = lone->piece_count}, lone, hearer, .fault = fault};
    memcpy(hearing.fetch.pieces, lone->pieces, sizeof lone->pieces);
    resolver_init(&hearing.resolver, loop, NULL);
    pool_init(&hearing.pool, lone->origin, &hearing.resolver);
    hearing.pool.connect = lone->connect;
    hearing.pool.connect_context = lone->connect_context;
    timer_init(&hearing.tick, loop, on_tick);
    timer_set(&hearing.tick, TICK_MS);
    fetch_start(&hearing.fetch, &hearing.pool);
    loop_run(loop);
    loop_free(loop);
    return !hearing.has_failed;
}
