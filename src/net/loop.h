/* One thread's event loop, with deferred work and timers. Only loop_post may be called from another thread.
 */
#ifndef WEIR_NET_LOOP_H
#define WEIR_NET_LOOP_H

#include <pthread.h>
#include <uv.h>

#include "base/json.h"
#include "base/list.h"

enum {
    LOOP_READ_BYTES = 32 * 1024
};

/* Work to do soon. Taking `link` out of its list cancels a deferred task. */
struct task {
    struct list link;
    void (*run)(struct task *task);
};

struct loop {
    uv_loop_t uv;
    uv_prepare_t before_poll;
    uv_check_t after_poll;
    uv_async_t wake;
    struct list deferred, output;

    pthread_mutex_t posted_lock;
    struct list posted;

    /* Scratch space, which holds nothing from one callback to the next. */
    struct json_reader *json;
    char read_space[LOOP_READ_BYTES + BUF_PADDING];
};

struct loop *loop_new(struct fault *fault);

/* Returns after loop_stop, once every handle on the loop has closed. */
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);
void loop_free(struct loop *loop);

static inline uint64_t loop_now_ms(const struct loop *loop) {
    return uv_now(&loop->uv);
}

/* On the same scale as a loop's, from any thread. */
static inline int64_t steady_now_ms(void) {
    return (int64_t)(uv_hrtime() / 1000000);
}

/* Runs `task` once at the end of this turn, however often it is asked for. */
static inline void loop_defer(struct loop *loop, struct task *task) {
    if (!list_is_linked(&task->link))
        list_append(&loop->deferred, &task->link);
}

/* The same, but after all other deferred work: a turn's journal is written before its replies leave. */
static inline void loop_defer_output(struct loop *loop, struct task *task) {
    if (!list_is_linked(&task->link))
        list_append(&loop->output, &task->link);
}

/* Runs `task`, which must not be waiting already, on the loop's thread. It can't be cancelled. */
void loop_post(struct loop *loop, struct task *task);

/* A deadline that costs two stores to push back or to clear, as traffic does at every read. */
struct timer {
    uv_timer_t uv;
    uint64_t due_ms;   /* 0 when clear */
    uint64_t armed_ms; /* when `uv` fires, which may be sooner; 0 if it won't */
    void (*fire)(struct timer *timer);
};

void timer_init(struct timer *timer, struct loop *loop, void (*fire)(struct timer *timer));
void timer_set(struct timer *timer, int64_t after_ms);

static inline void timer_clear(struct timer *timer) {
    timer->due_ms = 0;
}

/* The timer's memory must last until `closed`, which may be NULL, is called in a later phase of the loop. */
void timer_close(struct timer *timer, void (*closed)(struct timer *timer));

#endif
