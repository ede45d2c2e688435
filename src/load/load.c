#include "load/load.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

struct load {
    const struct load_plan *plan;
    struct load_figures *figures;
    struct loop *loop;
    struct resolver resolver;
    struct pool pool;
    char *callers;
    size_t hired,
        opening; /* callers that have had a call, and those of them that await their first content */
    struct list idle, busy; /* oldest first */
    size_t most_calls;
    uint64_t began_ns;
    struct buf latencies, first_contents; /* of uint64_t */

    /* Not a loop's timer, which can be a millisecond late: that would count as latency. */
    int alarm_fd;
    uint64_t alarm_ns; /* 0 when it isn't set */
    uv_poll_t alarm;
    uv_signal_t interrupt;
    struct task advance;
};

static struct caller *caller_of(struct fetch *fetch) {
    return CONTAINER_OF(fetch, struct caller, fetch);
}

static struct caller *oldest_busy(const struct load *load) {
    return list_is_empty(&load->busy) ? NULL : CONTAINER_OF(load->busy.next, struct caller, link);
}

static uint64_t deadline_of(const struct caller *caller) {
    return caller->began_ns + (uint64_t)caller->load->plan->timeout_ms * NS_PER_MS;
}

static void wake_by(struct load *load, uint64_t at_ns) {
    if (load->alarm_ns && load->alarm_ns <= at_ns)
        return;
    load->alarm_ns = at_ns;
    struct itimerspec when = {.it_value = {(time_t)(at_ns / NS_PER_S), (long)(at_ns % NS_PER_S)}};
    int failed = timerfd_settime(load->alarm_fd, TFD_TIMER_ABSTIME, &when, NULL);
    CHECK(!failed);
}

static void stop_opening(struct caller *caller) {
    if (!caller->is_opening)
        return;
    caller->is_opening = false;
    caller->load->opening--;
    loop_defer(caller->loop, &caller->load->advance);
}

void load_note_content(struct caller *caller) {
    if (!caller->content_ns)
        caller->content_ns = uv_hrtime();
    stop_opening(caller);
}

static void end_call(struct caller *caller, const struct fault *fault) {
    struct load *load = caller->load;
    uint64_t latency_ns = uv_hrtime() - caller->due_ns;
    if (load->plan->ops->end(caller, fault)) {
        uint64_t first_content_ns = caller->content_ns - caller->due_ns;
        buf_append(&load->latencies, BYTES_OF(latency_ns));
        if (caller->content_ns)
            buf_append(&load->first_contents, BYTES_OF(first_content_ns));
    }
    stop_opening(caller);
    list_remove(&caller->link);
    list_append(&load->idle, &caller->link);
    loop_defer(load->loop, &load->advance);
}

static void abandon(struct caller *caller, enum fault_kind kind, const char *why) {
    struct fault fault;
    fault_set(&fault, kind, NULL, "%s", why);
    fetch_cancel(&caller->fetch);
    end_call(caller, &fault);
}

static void begin_due_calls(struct load *load);

static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    struct caller *caller = caller_of(fetch);
    caller->status = reply->status;
    if (caller->load->plan->ops->head)
        caller->load->plan->ops->head(caller, reply);
}

static void on_body(struct fetch *fetch, struct str bytes) {
    caller_of(fetch)->load->plan->ops->body(caller_of(fetch), bytes);
}

/* Separate clients don't wait for each other, so the next call leaves now, not in a burst after the turn. */
static void on_complete(struct fetch *fetch) {
    end_call(caller_of(fetch), NULL);
    begin_due_calls(caller_of(fetch)->load);
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    end_call(caller_of(fetch), fault);
}

/* NULL if none is free. Without a rate, each has a call kept for it, so that all of them take part. */
static struct caller *take_caller(struct load *load) {
    const struct load_plan *plan = load->plan;
    size_t unhired = plan->callers - load->hired;
    bool is_kept = plan->gap_ns == 0 && load->most_calls - load->figures->calls <= unhired;
    if (!is_kept && !list_is_empty(&load->idle))
        return CONTAINER_OF(list_shift(&load->idle), struct caller, link);
    if (!unhired || (plan->opening_at_once && load->opening == plan->opening_at_once))
        return NULL;
    struct caller *caller = (void *)(load->callers + load->hired++ * plan->ops->caller_size);
    *caller = (struct caller){.loop = load->loop, .context = plan->context, .load = load, .is_opening = true};
    load->opening++;
    return caller;
}

static void begin_call(struct caller *caller, uint64_t due_ns, uint64_t now_ns) {
    static const struct fetch_ops ops = {on_head, on_body, on_complete, on_failed};
    struct load *load = caller->load;
    caller->fetch = (struct fetch){.ops = &ops};
    caller->number = load->figures->calls++;
    caller->status = 0;
    caller->due_ns = due_ns;
    caller->began_ns = now_ns;
    caller->content_ns = 0;
    list_append(&load->busy, &caller->link);
    load->plan->ops->begin(caller);
    fetch_start(&caller->fetch, &load->pool);
}

static void begin_due_calls(struct load *load) {
    const struct load_plan *plan = load->plan;
    while (load->figures->calls < load->most_calls) {
        uint64_t now_ns = uv_hrtime(), due_ns = now_ns;
        if (plan->gap_ns > 0)
            due_ns = load->began_ns + (uint64_t)llround(plan->gap_ns * (double)load->figures->calls);
        bool is_too_late = plan->duration_ms && load->figures->calls &&
                           due_ns - load->began_ns >= (uint64_t)plan->duration_ms * NS_PER_MS;
        if (is_too_late) {
            load->most_calls = load->figures->calls;
            return;
        }
        if (due_ns > now_ns) {
            wake_by(load, due_ns);
            return;
        }
        struct caller *caller = take_caller(load);
        if (!caller)
            return;
        begin_call(caller, due_ns, now_ns);
    }
}

static void on_advance(struct task *task) {
    struct load *load = CONTAINER_OF(task, struct load, advance);
    begin_due_calls(load);
    if (oldest_busy(load)) {
        wake_by(load, deadline_of(oldest_busy(load)));
    } else if (load->figures->calls == load->most_calls) {
        load->figures->wall_ns = uv_hrtime() - load->began_ns;
        uv_close((uv_handle_t *)&load->alarm, NULL);
        uv_close((uv_handle_t *)&load->interrupt, NULL);
        resolver_fini(&load->resolver);
        pool_fini(&load->pool);
        loop_stop(load->loop);
    }
}

static void on_alarm(uv_poll_t *handle, int status, int events) {
    (void)status, (void)events;
    struct load *load = CONTAINER_OF(handle, struct load, alarm);
    uint64_t expiries;
    if (read(load->alarm_fd, &expiries, sizeof expiries) < 0)
        return; /* it has been set anew since it rang */
    load->alarm_ns = 0;
    for (struct caller *caller; (caller = oldest_busy(load)) && deadline_of(caller) <= uv_hrtime();)
        abandon(caller, FAULT_UPSTREAM_TIMEOUT, "did not finish its reply in time");
    loop_defer(load->loop, &load->advance);
}

static void on_interrupt(uv_signal_t *handle, int number) {
    (void)number;
    struct load *load = CONTAINER_OF(handle, struct load, interrupt);
    load->figures->was_interrupted = true;
    load->most_calls = load->figures->calls;
    for (struct caller *caller; (caller = oldest_busy(load));)
        abandon(caller, FAULT_STOPPING, "had not finished its reply");
    loop_defer(load->loop, &load->advance);
}

static int compare_times(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static struct percentiles take_percentiles(struct buf *samples) {
    uint64_t *times = (void *)samples->at;
    size_t count = samples->len / sizeof *times;
    struct percentiles found = {0};
    if (count) {
        qsort(times, count, sizeof *times, compare_times);
        found = (struct percentiles){count, times[(count * 50 - 1) / 100], times[(count * 95 - 1) / 100],
                                     times[(count * 99 - 1) / 100]};
    }
    buf_release(samples);
    return found;
}

static void drive(struct load *load) {
    list_init(&load->idle);
    list_init(&load->busy);
    resolver_init(&load->resolver, load->loop, NULL);
    pool_init(&load->pool, load->plan->origin, &load->resolver);
    load->pool.connect = load->plan->connect;
    load->pool.connect_context = load->plan->context;
    uv_poll_init(&load->loop->uv, &load->alarm, load->alarm_fd);
    uv_poll_start(&load->alarm, UV_READABLE, on_alarm);
    uv_signal_init(&load->loop->uv, &load->interrupt);
    uv_signal_start(&load->interrupt, on_interrupt, SIGINT);
    load->began_ns = uv_hrtime();
    wake_by(load, load->began_ns);
    loop_run(load->loop);
    loop_free(load->loop);
}

bool load_run(const struct load_plan *plan, struct load_figures *figures, struct fault *fault) {
    *figures = (struct load_figures){0};
    struct load load = {plan, figures, .most_calls = plan->calls, .advance.run = on_advance};
    load.alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (load.alarm_fd < 0)
        return FAIL(fault, FAULT_SETUP, "cannot make a timer: %s", strerror(errno));
    load.callers = calloc(plan->callers, plan->ops->caller_size);
    bool ok = (load.callers || FAIL_NO_MEMORY(fault)) && (load.loop = loop_new(fault));
    if (ok)
        drive(&load);
    ok = ok && (!(load.latencies.failure || load.first_contents.failure) || FAIL_NO_MEMORY(fault));
    figures->latency = take_percentiles(&load.latencies);
    figures->first_content = take_percentiles(&load.first_contents);
    free(load.callers);
    close(load.alarm_fd);
    return ok;
}
