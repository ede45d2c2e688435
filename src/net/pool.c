/* Which connection a fetch gets, when another is made, and who waits. */
#include <stdlib.h>

#include "net/link.h"

enum {
    MOST_IDLE = 1024,
    UNANNOUNCED_CLOSE_MS = 100,
};

/* The deadline of the oldest pending fetch. It is apart because a timer must outlast pool_fini. */
struct pool_clock {
    struct timer timer;
    struct pool *pool;
};

static struct loop *loop_of(const struct pool *pool) {
    return pool->host.resolver->loop;
}

static struct link *link_at(struct list *node) {
    return CONTAINER_OF(node, struct link, node);
}

void pool_wake(struct pool *pool) {
    if (pool->pending_count)
        loop_defer(loop_of(pool), &pool->serve);
}

void link_close(struct link *link) {
    if (list_is_linked(&link->node)) {
        list_remove(&link->node);
        link->pool->link_count--;
        link->pool->idle_count -= link->state == LINK_IDLE;
        pool_wake(link->pool);
    }
    conn_close(&link->conn);
}

void link_free(struct conn *conn) {
    struct link *link = link_of(conn);
    if (link->session)
        http2_free(link->session);
    http_reader_fini(&link->reply);
    free(link);
}

void pool_park(struct link *link) {
    struct pool *pool = link->pool;
    if (pool->idle_count >= MOST_IDLE ||
        link->calls >= limit_or_none(pool->origin->limits.max_calls_per_connection)) {
        link_close(link);
        return;
    }
    list_remove(&link->node);
    list_append(&pool->idle, &link->node);
    pool->idle_count++;
    link->state = LINK_IDLE;
    link->idle_since_ms = loop_now_ms(link->conn.loop);
    conn_pause(&link->conn, false);
    timer_set(&link->conn.deadline, pool->origin->keepalive_timeout_ms);
    pool_wake(pool);
}

static bool was_just_parked(const struct link *link) {
    return loop_now_ms(link->conn.loop) - link->idle_since_ms < UNANNOUNCED_CLOSE_MS;
}

void pool_note_hang_up(struct link *link) {
    link->pool->closes_unannounced |= was_just_parked(link);
}

/* The newest connection is the likeliest to be alive, unless its origin closes without saying so (llama.cpp
 * does after a stream). Then only one that has outlasted that moment will do. */
static bool try_idle(struct pool *pool, struct fetch *fetch) {
    if (list_is_empty(&pool->idle))
        return false;
    struct link *link = link_at(pool->closes_unannounced ? pool->idle.next : pool->idle.prev);
    if (pool->closes_unannounced && was_just_parked(link))
        return false;
    list_remove(&link->node);
    list_append(&pool->busy, &link->node);
    pool->idle_count--;
    http1_start(link, fetch);
    return true;
}

/* The oldest is filled first, so that those which a burst added fall idle and close. */
static bool try_shared(struct pool *pool, struct fetch *fetch) {
    LIST_EACH (node, &pool->shared) {
        if (http2_room(link_at(node))) {
            http2_start(link_at(node), fetch);
            return true;
        }
    }
    return false;
}

/* Only when the origin is known to speak HTTP/2, so that no HTTP/1 fetch waits for another's handshake. */
static bool try_joining(struct pool *pool, struct fetch *fetch) {
    if (pool->streams_per_link < 2)
        return false;
    LIST_EACH (node, &pool->dials) {
        struct dial *dial = CONTAINER_OF(node, struct dial, node);
        if (dial->fetch_count < pool->streams_per_link) {
            dial_join(dial, fetch);
            return true;
        }
    }
    return false;
}

void pool_redial(struct pool *pool, struct fetch *fetch) {
    struct dial *dial = dial_new(pool);
    if (dial)
        dial_join(dial, fetch);
    else
        fetch_fail_for_memory(fetch);
}

static bool try_dialling(struct pool *pool, struct fetch *fetch) {
    if (pool->link_count + pool->dial_count >= limit_or_none(pool->origin->limits.max_connections)) {
        if (list_is_empty(&pool->idle))
            return false;
        link_close(link_at(pool->idle.next)); /* one that this fetch has passed over */
    }
    pool_redial(pool, fetch);
    return true;
}

static bool try_placing(struct pool *pool, struct fetch *fetch) {
    /* An origin that ends each connection after so many calls may be about to end the oldest too. One
     * refusal is too common to be worth a handshake. */
    if (fetch->resends > 1)
        return try_joining(pool, fetch) || try_dialling(pool, fetch) || try_shared(pool, fetch);
    return try_idle(pool, fetch) || try_shared(pool, fetch) || try_joining(pool, fetch) ||
           try_dialling(pool, fetch);
}

void pool_withdraw(struct fetch *fetch) {
    if (fetch->dial)
        dial_leave(fetch);
    if (fetch->pending_until_ms)
        fetch->pool->pending_count--;
    fetch->pending_until_ms = 0;
    list_remove(&fetch->task.link);
}

static void serve_pending(struct pool *pool) {
    for (struct list *node; (node = list_shift(&pool->pending));) {
        if (!try_placing(pool, fetch_of(node))) {
            list_append(pool->pending.next, node); /* back at the front */
            return;
        }
        fetch_of(node)->pending_until_ms = 0;
        pool->pending_count--;
    }
}

static void on_serve(struct task *task) {
    serve_pending(CONTAINER_OF(task, struct pool, serve));
}

static void on_waited_too_long(struct task *task) {
    fetch_fail(fetch_of(&task->link), FAULT_OVERLOADED, "had no connection free within its connect_timeout",
               "all of its pool.max_connections are in use");
}

static void on_too_many_pending(struct task *task) {
    fetch_fail(fetch_of(&task->link), FAULT_OVERLOADED, "has no connection free",
               "its pool.max_pending lets no more calls wait for one");
}

static void turn_away(struct fetch *fetch, void (*fail)(struct task *task)) {
    pool_withdraw(fetch);
    fetch->task.run = fail;
    loop_defer(loop_of(fetch->pool), &fetch->task);
}

static void on_clock(struct timer *timer) {
    struct pool *pool = CONTAINER_OF(timer, struct pool_clock, timer)->pool;
    uint64_t now_ms = loop_now_ms(loop_of(pool));
    LIST_EACH (node, &pool->pending) {
        struct fetch *fetch = fetch_of(node);
        if (fetch->pending_until_ms > now_ms) {
            timer_set(timer, (int64_t)(fetch->pending_until_ms - now_ms));
            return;
        }
        turn_away(fetch, on_waited_too_long);
    }
}

static bool need_clock(struct pool *pool) {
    if (!pool->clock && (pool->clock = malloc(sizeof *pool->clock))) {
        pool->clock->pool = pool;
        timer_init(&pool->clock->timer, loop_of(pool), on_clock);
    }
    return pool->clock;
}

static void hold_back(struct pool *pool, struct fetch *fetch) {
    const struct origin *origin = pool->origin;
    if ((int64_t)pool->pending_count >= origin->limits.max_pending) {
        turn_away(fetch, on_too_many_pending);
    } else if (!need_clock(pool)) {
        fetch_fail_for_memory(fetch);
    } else {
        fetch->pending_until_ms = loop_now_ms(loop_of(pool)) + (uint64_t)origin->connect_timeout_ms;
        list_append(&pool->pending, &fetch->task.link);
        if (pool->pending_count++ == 0)
            timer_set(&pool->clock->timer, origin->connect_timeout_ms);
    }
}

void pool_place(struct pool *pool, struct fetch *fetch) {
    if (pool->pending_count)
        serve_pending(pool); /* they came first */
    if (!try_placing(pool, fetch))
        hold_back(pool, fetch);
}

void pool_adopt(struct link *link) {
    struct pool *pool = link->pool;
    struct list fetches;
    list_init(&fetches);
    link->dial->link = NULL;
    dial_free(link->dial, &fetches);
    link->dial = NULL;
    list_append(link->session ? &pool->shared : &pool->busy, &link->node);
    pool->link_count++;

    bool was_sharing = pool->streams_per_link > 1;
    pool->streams_per_link = link->session ? http2_room(link) : 0;
    if (pool->streams_per_link > 1 && !was_sharing) {
        /* Each of these was begun for one fetch, in case the origin spoke only HTTP/1. */
        LIST_EACH (node, &pool->dials)
            dial_free(CONTAINER_OF(node, struct dial, node), &fetches);
    }

    struct list *node = list_shift(&fetches);
    (link->session ? http2_start : http1_start)(link, fetch_of(node));
    while ((node = list_shift(&fetches)))
        if (!try_placing(pool, fetch_of(node)))
            hold_back(pool, fetch_of(node));
}

void pool_init(struct pool *pool, const struct origin *origin, struct resolver *resolver) {
    const struct url *first_hop = origin->tunnel_request.len ? &origin->proxy : &origin->url;
    *pool = (struct pool){.origin = origin, .serve.run = on_serve};
    host_init(&pool->host, resolver, first_hop->host, first_hop->port);
    list_init(&pool->dials);
    list_init(&pool->idle);
    list_init(&pool->busy);
    list_init(&pool->shared);
    list_init(&pool->pending);
}

static void on_clock_closed(struct timer *timer) {
    free(CONTAINER_OF(timer, struct pool_clock, timer));
}

void pool_fini(struct pool *pool) {
    CHECK(pool->dial_count == 0 && pool->pending_count == 0);
    list_splice(&pool->busy, &pool->idle);
    LIST_EACH (node, &pool->busy) {
        CHECK(!link_at(node)->fetch);
        link_close(link_at(node));
    }
    LIST_EACH (node, &pool->shared)
        http2_close(link_at(node));
    list_remove(&pool->serve.link);
    if (pool->clock)
        timer_close(&pool->clock->timer, on_clock_closed);
}
