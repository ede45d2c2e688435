/* Telling an operator's server that a job has ended. */
#include "base/log.h"
#include "jobs/run.h"
#include "observe/post.h"

struct notice {
    struct fetch fetch;
    struct run *run;
    struct view *view;
    struct task release;
};

static void on_release(struct task *task) {
    struct notice *notice = CONTAINER_OF(task, struct notice, release);
    station_leave_view(notice->run->crew->station, notice->view);
}

/* The view goes later, since its pool is what called. That is still before the run's report leaves. */
static struct run *end_notice(struct notice *notice) {
    notice->run->notice = NULL;
    notice->release.run = on_release;
    loop_defer(notice->run->crew->station->loop, &notice->release);
    return notice->run;
}

static void on_failed(struct fetch *fetch, const struct fault *cause) {
    struct run *run = end_notice(CONTAINER_OF(fetch, struct notice, fetch));
    struct fault fault;
    fault_set(&fault, FAULT_UPSTREAM_UNREACHABLE, NULL, "The webhook \"%s\" %s.", run->job.name.at,
              cause->message);
    LOG(LOG_WARN, "%s", fault.message);
    run_fail(run, &fault);
}

static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    struct fault cause;
    int status = reply->status;
    fetch_release(fetch);
    fault_set(&cause, FAULT_UPSTREAM_INVALID, NULL, "answered %d", status);
    if (status / 100 == 2)
        run_end(end_notice(CONTAINER_OF(fetch, struct notice, fetch)), RUN_DONE);
    else
        on_failed(fetch, &cause);
}

static struct str write_request(struct run *run, const struct webhook *webhook) {
    struct buf head = {0};
    post_begin(&head, webhook, "application/json", id_format_as(STR("msg_"), run->job.id).text,
               buf_str(&run->body));
    http_write_length(&head, run->body.len);
    return arena_keep(&run->arena, &head);
}

void webhook_start(struct run *run) {
    static const struct fetch_ops ops = {.head = on_head, .failed = on_failed};
    struct station *station = run->crew->station;
    struct view *view = station_view(station);
    const struct webhook *webhook = config_find_webhook(view->config, run->job.name);
    struct str head = webhook ? write_request(run, webhook) : (struct str){0};
    struct notice *notice =
        head.at && !station->is_stopping ? arena_alloc(&run->arena, sizeof *notice) : NULL;
    if (!notice) {
        struct fault fault;
        fault_set(&fault, webhook ? FAULT_STOPPING : FAULT_NOT_FOUND, NULL, "The webhook \"%s\" %s.",
                  run->job.name.at, webhook ? "could not be called just now" : "is no longer in the config");
        run_fail(run, &fault);
        return;
    }
    *notice = (struct notice){{&ops, {head, buf_str(&run->body)}, .piece_count = 2}, run, .view = view};
    run->notice = notice;
    view->users++;
    fetch_start(&notice->fetch, view_webhook_pool(view, webhook));
}

void webhook_stop(struct run *run) {
    fetch_cancel(&run->notice->fetch);
    run_end(end_notice(run->notice), RUN_INTERRUPTED);
}
