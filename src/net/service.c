#include "net/service.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

enum {
    ACCEPTS_PER_TURN = 64,
    ACCEPT_REST_MS = 100,
    STOP_CHECK_MS = 10,
    FAREWELL_MS = 500, /* for the errors of an abort to reach the clients */
};

static const int stop_signals[] = {SIGTERM, SIGINT};

struct shift {
    struct service *service;
    struct loop *loop;
    struct server *worker;
    pthread_t thread;
    struct task drain;
    struct timer stop_check;
    uint64_t abort_at_ms;
    bool aborted;
};

struct door {
    struct service *service;
    int fd;
    uv_poll_t poll;
    struct timer rest;
};

/* The first loop, which runs on the main thread, also accepts connections and hears signals. */
struct service {
    const struct service_plan *plan;
    struct shift shifts[SERVICE_MOST_THREADS];
    size_t count, next;
    struct door doors[2]; /* the clients', then any operator's */
    size_t door_count;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    atomic_int signals_heard;
    struct timer drain_delay;
    bool is_draining;
};

struct handover {
    struct task task;
    struct server *worker;
    int fd;
};

static void on_handover(struct task *task) {
    struct handover *handover = CONTAINER_OF(task, struct handover, task);
    server_adopt(handover->worker, handover->fd);
    free(handover);
}

/* Dealing connections out in turn spreads long-lived ones evenly, which SO_REUSEPORT's hash does not. */
static void deal(struct service *service, int fd) {
    struct shift *shift = &service->shifts[service->next++ % service->count];
    struct handover *handover = shift == service->shifts ? NULL : malloc(sizeof *handover);
    if (!handover) {
        server_adopt(service->shifts->worker, fd);
        return;
    }
    *handover = (struct handover){{.run = on_handover}, shift->worker, fd};
    loop_post(shift->loop, &handover->task);
}

static void on_acceptable(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    struct door *door = CONTAINER_OF(handle, struct door, poll);
    struct service *service = door->service;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(door->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0 && door != service->doors) {
            server_adopt_operator(service->shifts->worker, fd);
        } else if (fd >= 0) {
            deal(service, fd);
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            LOG(LOG_WARN, "cannot accept a connection: %s", strerror(errno));
            uv_poll_stop(handle);
            timer_set(&door->rest, ACCEPT_REST_MS);
            return;
        } else if (errno == EAGAIN) {
            return;
        }
    }
}

static void on_rested(struct timer *timer) {
    uv_poll_start(&CONTAINER_OF(timer, struct door, rest)->poll, UV_READABLE, on_acceptable);
}

static void stop_shift(struct shift *shift) {
    const struct service_ops *ops = shift->service->plan->ops;
    if (ops->stop)
        ops->stop(shift->worker);
    timer_close(&shift->stop_check, NULL);
    loop_stop(shift->loop);
}

static void on_stop_check(struct timer *timer) {
    struct shift *shift = CONTAINER_OF(timer, struct shift, stop_check);
    const struct service_ops *ops = shift->service->plan->ops;
    uint64_t now_ms = loop_now_ms(shift->loop);

    if (!shift->aborted && (now_ms >= shift->abort_at_ms || shift->service->signals_heard > 1)) {
        shift->aborted = true;
        shift->abort_at_ms = now_ms;
        if (ops->abort)
            ops->abort(shift->worker);
    } else if (shift->aborted && now_ms >= shift->abort_at_ms + FAREWELL_MS) {
        server_fini(shift->worker);
    }
    if (list_is_empty(&shift->worker->exchanges) && !(ops->is_busy && ops->is_busy(shift->worker)))
        stop_shift(shift);
    else
        timer_set(timer, STOP_CHECK_MS);
}

static void on_drain(struct task *task) {
    struct shift *shift = CONTAINER_OF(task, struct shift, drain);
    shift->abort_at_ms = loop_now_ms(shift->loop) + (uint64_t)shift->service->plan->drain_timeout_ms;
    server_drain(shift->worker);
    if (shift->service->plan->ops->drain)
        shift->service->plan->ops->drain(shift->worker);
    timer_set(&shift->stop_check, 0);
}

static void start_draining(struct timer *timer) {
    struct service *service = CONTAINER_OF(timer, struct service, drain_delay);
    service->is_draining = true;
    timer_close(timer, NULL);
    for (struct door *door = service->doors; door < service->doors + service->door_count; door++) {
        timer_close(&door->rest, NULL);
        uv_close((uv_handle_t *)&door->poll, NULL);
        close(door->fd);
    }
    for (size_t i = 0; i < service->count; i++)
        loop_post(service->shifts[i].loop, &service->shifts[i].drain);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct service *service = handle->data;
    const struct service_plan *plan = service->plan;
    bool is_first = !service->signals_heard++;
    if (plan->is_leaving)
        *plan->is_leaving = true;
    if (is_first)
        LOG(LOG_INFO, "stopping on %s, once the calls in flight have ended",
            number == SIGINT ? "SIGINT" : "SIGTERM");
    if (!service->is_draining)
        timer_set(&service->drain_delay, is_first ? plan->drain_delay_ms : 0);
}

static bool add_shift(struct service *service, struct fault *fault) {
    const struct service_plan *plan = service->plan;
    struct shift *shift = &service->shifts[service->count];
    *shift = (struct shift){.service = service, .drain.run = on_drain};
    if (!(shift->worker = calloc(1, plan->ops->worker_size)))
        return FAIL_NO_MEMORY(fault);
    if (!(shift->loop = loop_new(fault))) {
        free(shift->worker);
        return false;
    }
    timer_init(&shift->stop_check, shift->loop, on_stop_check);
    return plan->ops->start(shift->worker, shift->loop, service->count++, plan->context, fault);
}

static void *run_shift(void *shift) {
    loop_run(((struct shift *)shift)->loop);
    return NULL;
}

/* The main thread stays to hear a second signal until the others have finished. */
static void join_shifts(struct service *service) {
    uv_loop_t *first = &service->shifts->loop->uv;
    for (size_t i = 1; i < service->count; i++) {
        while (pthread_tryjoin_np(service->shifts[i].thread, NULL) == EBUSY) {
            uv_sleep(STOP_CHECK_MS);
            uv_ref((uv_handle_t *)service->signals);
            uv_run(first, UV_RUN_NOWAIT);
        }
    }
}

static void serve(struct service *service) {
    struct loop *first = service->shifts->loop;
    int error = 0;
    timer_init(&service->drain_delay, first, start_draining);
    for (size_t i = 0; i < service->door_count && !error; i++) {
        error = uv_poll_init(&first->uv, &service->doors[i].poll, service->doors[i].fd);
        timer_init(&service->doors[i].rest, first, on_rested);
    }
    for (size_t i = 0; i < COUNT_OF(stop_signals) && !error; i++) {
        service->signals[i].data = service;
        error = uv_signal_init(&first->uv, &service->signals[i]) ||
                uv_signal_start(&service->signals[i], on_signal, stop_signals[i]);
        uv_unref((uv_handle_t *)&service->signals[i]);
    }
    for (size_t i = 1; i < service->count && !error; i++)
        error = pthread_create(&service->shifts[i].thread, NULL, run_shift, &service->shifts[i]);
    if (error) { /* nothing has been served yet, so there is nothing to lose */
        LOG(LOG_ERROR, "the system has no room for %zu threads", service->count);
        _exit(EXIT_FAILURE);
    }

    for (size_t i = 0; i < service->door_count; i++)
        on_rested(&service->doors[i].rest);
    service->plan->ready(service->plan->ready_context);
    loop_run(first);
    join_shifts(service);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&service->signals[i], NULL);
}

bool service_run(const struct service_plan *plan, struct fault *fault) {
    struct service service = {.plan = plan};
    service.doors[service.door_count++] = (struct door){&service, .fd = plan->listener->fd};
    if (plan->control)
        service.doors[service.door_count++] = (struct door){&service, .fd = *plan->control};
    bool started = true;
    while (started && service.count < MIN(plan->threads, SERVICE_MOST_THREADS))
        started = add_shift(&service, fault);

    if (started && service.count)
        serve(&service);
    for (size_t i = 0; i < service.door_count && !started; i++)
        close(service.doors[i].fd);
    for (size_t i = 0; i < service.count; i++) {
        struct shift *shift = &service.shifts[i];
        if (!started)
            stop_shift(shift);
        loop_run(shift->loop); /* until the last handles have closed */
        loop_free(shift->loop);
        free(shift->worker);
    }
    return started;
}
