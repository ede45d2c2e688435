#include "net/fetch_once.h"

struct run {
    struct fetch fetch;
    struct lone_fetch *lone;
    struct resolver resolver;
    struct pool pool;
    struct task finish;
    struct fault *fault;
    bool ok;
};

static struct run *run_of(struct fetch *fetch) {
    return CONTAINER_OF(fetch, struct run, fetch);
}

static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    run_of(fetch)->lone->status = reply->status;
}

static void on_body(struct fetch *fetch, struct str bytes) {
    buf_append(run_of(fetch)->lone->body, bytes);
}

static void on_complete(struct fetch *fetch) {
    struct run *run = run_of(fetch);
    run->ok =
        !run->lone->body->failure || FAIL(run->fault, FAULT_OVERLOADED, "sent more than fits in memory");
    loop_defer(run->resolver.loop, &run->finish);
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    *run_of(fetch)->fault = *fault;
    loop_defer(run_of(fetch)->resolver.loop, &run_of(fetch)->finish);
}

static void on_finish(struct task *task) {
    struct run *run = CONTAINER_OF(task, struct run, finish);
    struct loop *loop = run->resolver.loop;
    resolver_fini(&run->resolver);
    pool_fini(&run->pool);
    loop_stop(loop);
}

bool fetch_once(struct lone_fetch *lone, struct fault *fault) {
    static const struct fetch_ops ops = {on_head, on_body, on_complete, on_failed};
    struct loop *loop = loop_new(fault);
    if (!loop)
        return false;
    struct run run = {
        {&ops, .piece_count = lone->piece_count}, lone, .finish.run = on_finish, .fault = fault};
    memcpy(run.fetch.pieces, lone->pieces, sizeof lone->pieces);
    resolver_init(&run.resolver, loop, NULL);
    pool_init(&run.pool, lone->origin, &run.resolver);
    run.pool.connect = lone->connect;
    run.pool.connect_context = lone->connect_context;
    fetch_start(&run.fetch, &run.pool);
    loop_run(loop);
    loop_free(loop);
    return run.ok;
}
