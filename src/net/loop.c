#include "net/loop.h"

#include <stdlib.h>

static void run_tasks(struct loop *loop) {
    for (struct list *link; (link = list_shift(&loop->deferred)) || (link = list_shift(&loop->output));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

static void on_before_poll(uv_prepare_t *handle) {
    run_tasks(CONTAINER_OF(handle, struct loop, before_poll));
}

static void on_after_poll(uv_check_t *handle) {
    run_tasks(CONTAINER_OF(handle, struct loop, after_poll));
}

static void on_wake(uv_async_t *handle) {
    struct loop *loop = CONTAINER_OF(handle, struct loop, wake);
    pthread_mutex_lock(&loop->posted_lock);
    list_splice(&loop->deferred, &loop->posted);
    pthread_mutex_unlock(&loop->posted_lock);
}

struct loop *loop_new(struct fault *fault) {
    struct loop *loop = calloc(1, sizeof *loop);
    int error = loop && (loop->json = json_reader_new()) ? uv_loop_init(&loop->uv) : UV_ENOMEM;
    if (!error && (error = uv_async_init(&loop->uv, &loop->wake, on_wake)))
        uv_loop_close(&loop->uv);
    if (error) {
        fault_set(fault, FAULT_SETUP, NULL, "cannot make an event loop: %s", uv_strerror(error));
        json_reader_free(loop ? loop->json : NULL);
        free(loop);
        return NULL;
    }

    list_init(&loop->deferred);
    list_init(&loop->output);
    list_init(&loop->posted);
    pthread_mutex_init(&loop->posted_lock, NULL);
    uv_prepare_init(&loop->uv, &loop->before_poll);
    uv_prepare_start(&loop->before_poll, on_before_poll);
    uv_check_init(&loop->uv, &loop->after_poll);
    uv_check_start(&loop->after_poll, on_after_poll);
    return loop;
}

void loop_run(struct loop *loop) {
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void loop_stop(struct loop *loop) {
    uv_close((uv_handle_t *)&loop->wake, NULL);
    uv_close((uv_handle_t *)&loop->before_poll, NULL);
    uv_close((uv_handle_t *)&loop->after_poll, NULL);
}

void loop_free(struct loop *loop) {
    int still_busy = uv_loop_close(&loop->uv);
    CHECK(!still_busy);
    pthread_mutex_destroy(&loop->posted_lock);
    json_reader_free(loop->json);
    free(loop);
}

void loop_post(struct loop *loop, struct task *task) {
    /* Waking under the lock means that a loop which has run the task has no waker left to wait for. */
    pthread_mutex_lock(&loop->posted_lock);
    list_append(&loop->posted, &task->link);
    uv_async_send(&loop->wake);
    pthread_mutex_unlock(&loop->posted_lock);
}

static void on_timer(uv_timer_t *handle) {
    struct timer *timer = CONTAINER_OF(handle, struct timer, uv);
    uint64_t now_ms = uv_now(handle->loop);
    timer->armed_ms = 0;
    if (timer->due_ms > now_ms) {
        timer_set(timer, (int64_t)(timer->due_ms - now_ms));
    } else if (timer->due_ms) {
        timer->due_ms = 0;
        timer->fire(timer);
    }
}

void timer_init(struct timer *timer, struct loop *loop, void (*fire)(struct timer *timer)) {
    uv_timer_init(&loop->uv, &timer->uv);
    timer->due_ms = timer->armed_ms = 0;
    timer->fire = fire;
}

void timer_set(struct timer *timer, int64_t after_ms) {
    timer->due_ms = uv_now(timer->uv.loop) + (uint64_t)after_ms;
    if (timer->armed_ms == 0 || timer->due_ms < timer->armed_ms) {
        timer->armed_ms = timer->due_ms;
        uv_timer_start(&timer->uv, on_timer, (uint64_t)after_ms, 0);
    }
}

static void on_timer_closed(uv_handle_t *handle) {
    struct timer *timer = CONTAINER_OF(handle, struct timer, uv);
    if (timer->fire)
        timer->fire(timer);
}

void timer_close(struct timer *timer, void (*closed)(struct timer *timer)) {
    timer->fire = closed;
    uv_close((uv_handle_t *)&timer->uv, on_timer_closed);
}
