#include "jobs/job.h"

#include <inttypes.h>

#include "base/random.h"
#include "jobs/event.h"
#include "jobs/run.h"

enum {
    MOST_PRUNED = 512,
    RECORD_BYTES = 512,
    WEBHOOK_DELIVERIES = 12,
};

bool jobs_find_repeated(struct keeper *keeper, const struct account *key, const struct wishes *wishes,
                        struct job *job, struct fault *fault) {
    const struct lane *project = wishes->idempotency_key.len ? keeper_enter(keeper, key) : NULL;
    struct digest request;
    int64_t id = project ? keeper->queue->ops->find_named(keeper->queue, project->id, wishes->idempotency_key,
                                                          &request)
                         : 0;
    if (!id || !queue_find(keeper->queue, id, job))
        job->id = 0;
    return !job->id || digest_equal(&request, &wishes->request) ||
           FAIL(fault, FAULT_CONFLICT, "This Idempotency-Key was used for another request, which is %s.",
                job_id(job).text);
}

bool jobs_have_room(struct keeper *keeper, const struct lane *project, int64_t count, int64_t bytes,
                    struct fault *fault) {
    const struct config_jobs *limits = &keeper->config->jobs;
    if (count && project->all.unfinished + count > limits->max_queued)
        return FAIL(fault, FAULT_QUEUE_FULL,
                    "This project has reached its limit of %" PRId64 " unfinished jobs.", limits->max_queued);
    return project->stored_bytes + bytes <= limits->max_stored_bytes ||
           FAIL(fault, FAULT_QUEUE_FULL,
                "This project's files and jobs would pass its limit of %" PRId64 " bytes.",
                limits->max_stored_bytes);
}

static int64_t size_of(const struct form *form) {
    size_t bytes = RECORD_BYTES;
    for (size_t i = 0; form && i < COUNT_OF(form->texts); i++)
        bytes += form->texts[i].len;
    return (int64_t)bytes;
}

void job_add(struct keeper *keeper, struct job *job, const struct form *form) {
    job->bytes = size_of(form);
    keeper->queue->ops->add(keeper->queue, job, form);
    lanes_count(&keeper->lanes, job, 1, 1);
}

bool jobs_submit(struct keeper *keeper, struct account *key, const struct wishes *wishes,
                 const struct form *form, struct job *job, struct fault *fault) {
    const struct lane *lane = lanes_open(&keeper->lanes, keeper->queue, key);
    if (!lane)
        return FAIL_NO_MEMORY(fault);
    if (!jobs_have_room(keeper, lane->project, 1, size_of(form), fault))
        return false;
    job->owner = lane->id;
    job->project = lane->project->id;
    job->priority = wishes->priority;
    job->webhook = wishes->webhook;
    job_add(keeper, job, form);
    if (wishes->idempotency_key.len)
        keeper->queue->ops->name(keeper->queue, job, wishes->idempotency_key, &wishes->request);
    return true;
}

static void save_as(struct keeper *keeper, struct job *job, enum job_status status) {
    lanes_count(&keeper->lanes, job, 1, -1);
    job->status = status;
    lanes_count(&keeper->lanes, job, 1, 1);
    queue_save(keeper->queue, job);
    keeper_announce(keeper, job->id);
}

void job_move(struct keeper *keeper, struct job *job, enum job_status status) {
    save_as(keeper, job, status);
    if (job->kind == JOB_LINE && status != JOB_RUNNING)
        keeper->ops->line_moved(keeper, job, NULL);
}

void job_set_reason(struct keeper *keeper, struct job *job, const char *code, const char *message) {
    struct buf text = {0};
    reason_write(&text, str_from(code), str_from(message));
    job->reason = queue_keep(keeper->queue, text.failure ? STR("") : buf_str(&text));
    buf_release(&text);
}

static void set_bytes(struct keeper *keeper, struct job *job, int64_t bytes) {
    lanes_at(&keeper->lanes, job->owner)->project->stored_bytes += bytes - job->bytes;
    job->bytes = bytes;
}

void job_log_events(struct keeper *keeper, struct job *job, enum channel channel, struct str events,
                    int64_t count) {
    if (!count)
        return;
    job->last_events[channel] += count;
    keeper->queue->ops->log(keeper->queue, job->id, channel,
                            &(struct log_piece){job->last_events[channel], count, events});
    set_bytes(keeper, job, job->bytes + (int64_t)events.len);
}

/* Appends to a log, or fails the round: a log has no gaps. */
static void log_one(struct keeper *keeper, struct job *job, enum channel channel, struct buf *event) {
    if (event->failure)
        queue_fail_for_memory(keeper->queue);
    job_log_events(keeper, job, channel, buf_str(event), 1);
    buf_release(event);
}

void job_log(struct keeper *keeper, struct job *job, enum channel channel, const char *name,
             struct str members) {
    struct buf event = {0};
    event_open(&event, channel, job->last_events[channel] + 1, str_from(name));
    if (members.len)
        json_put_raw(&event, NULL, members);
    event_close(&event);
    log_one(keeper, job, channel, &event);
}

void job_log_restart(struct keeper *keeper, struct job *job) {
    if (job_is_callers_own(job))
        job_log(keeper, job, CHANNEL_OWN, "restart", STR(""));
    if (job->last_events[CHANNEL_RESPONSE])
        job_log(keeper, job, CHANNEL_RESPONSE, "restart", STR(""));
}

/* The payload has no prompt and no answer: those stay behind the project's keys. */
static void order_webhook(struct keeper *keeper, const struct job *job) {
    struct job notice = {.project = job->project,
                         .parent = job->id,
                         .kind = JOB_WEBHOOK,
                         .owner = job->project,
                         .name = job->webhook};
    struct buf body = {0};
    buf_printf(&body, "{\"type\":\"job.%s\"", job_status_name(job).at);
    json_put_count(&body, "created_at", job->at_ms / 1000);
    json_open(&body, "data", '{');
    json_put_text(&body, "id", str_from(job_id(job).text));
    json_put_text(&body, "project", lanes_at(&keeper->lanes, job->project)->account->name);
    json_put_text(&body, "status", job_status_name(job));
    json_put_usd(&body, "cost_usd", job->pico_usd);
    buf_append(&body, STR("}}"));
    if (body.failure)
        queue_fail_for_memory(keeper->queue);
    job_add(keeper, &notice, &(struct form){.body = buf_str(&body)});
    buf_release(&body);
}

static int64_t log_bytes(struct queue *queue, const struct job *job) {
    return job->last_events[CHANNEL_OWN] || job->last_events[CHANNEL_RESPONSE]
               ? queue->ops->log_bytes(queue, job->id)
               : 0;
}

void job_end(struct keeper *keeper, struct job *job, enum job_status status, struct str result) {
    job->at_ms = keeper->now_ms;
    job->reason.len = status == JOB_DONE ? 0 : job->reason.len;
    bool keeps_form = status != JOB_DONE && !job->parent;
    int64_t kept_bytes = keeps_form ? job->bytes : RECORD_BYTES + log_bytes(keeper->queue, job);
    set_bytes(keeper, job, kept_bytes + (int64_t)result.len);
    save_as(keeper, job, status);
    counters_add(&keeper->gateway->observer.common, TOPIC_JOBS,
                 lanes_at(&keeper->lanes, job->project)->account->name, STR(""),
                 JOBS_ENDED + status - JOB_DONE, 1);
    if (job->kind == JOB_LINE)
        keeper->ops->line_moved(keeper, job, &result);
    else if (result.len)
        keeper->queue->ops->set_result(keeper->queue, job->id, result);
    if (!keeps_form)
        keeper->queue->ops->drop_form(keeper->queue, job->id);
    if (job->webhook.len)
        order_webhook(keeper, job);
}

void job_redeliver(struct keeper *keeper, struct job *job, bool backs_off, struct str result) {
    const struct config_jobs *settings = &keeper->config->jobs;
    if (job->deliveries >= (job->kind == JOB_WEBHOOK ? WEBHOOK_DELIVERIES : settings->deliveries)) {
        job_end(keeper, job, JOB_DEAD, result);
        return;
    }
    int64_t most_ms =
        MIN(settings->backoff_ms << 2 * MIN(MAX(job->deliveries - 1, 0), 15), settings->max_backoff_ms);
    job->at_ms = keeper->now_ms + most_ms - (int64_t)random_below(&keeper->random, (uint64_t)most_ms / 2 + 1);
    job_log_restart(keeper, job);
    job_move(keeper, job, backs_off ? JOB_DELAYED : JOB_QUEUED);
}

void job_take_back(struct keeper *keeper, struct job *job, const char *code, const char *message) {
    job_set_reason(keeper, job, code, message);
    job->http_status = 0;
    job_redeliver(keeper, job, false, STR(""));
}

void job_cancel(struct keeper *keeper, struct job *job) {
    job_cancel_for(keeper, job, "cancelled", "The job was cancelled.");
}

void job_cancel_for(struct keeper *keeper, struct job *job, const char *code, const char *message) {
    if (job_has_ended(job))
        return;
    runs_cancel(keeper, job->id);
    job_set_reason(keeper, job, code, message);
    job->http_status = 0;
    job_end(keeper, job, JOB_CANCELLED, STR(""));
}

bool job_retry(struct keeper *keeper, struct job *job, struct account *key, struct fault *fault) {
    if (job->status <= JOB_DONE || !job_is_callers_own(job))
        return FAIL(fault, FAULT_CONFLICT,
                    "Only a call or a review that has failed or was cancelled can be retried.");
    const struct lane *lane =
        key ? lanes_open(&keeper->lanes, keeper->queue, key) : lanes_at(&keeper->lanes, job->owner);
    if (!lane)
        return FAIL_NO_MEMORY(fault);
    if (!jobs_have_room(keeper, lane->project, 1, 0, fault))
        return false;
    /* A reader may have seen its last event, whose number must keep that meaning. */
    for (unsigned channel = 0; channel < (job->kind == JOB_RESPONSE ? CHANNELS : 1); channel++) {
        struct buf event = {0};
        event_write_last(&event, keeper, job, channel);
        log_one(keeper, job, channel, &event);
    }
    job_log_restart(keeper, job);
    keeper->queue->ops->set_result(keeper->queue, job->id, STR(""));
    job->owner = lane->id;
    job->deliveries = job->deferrals = job->http_status = 0;
    job->reason.len = job->notes.len = 0;
    job_move(keeper, job, JOB_QUEUED);
    return true;
}

void jobs_requeue_due(struct keeper *keeper) {
    struct buf ids = {0};
    struct job job;
    keeper->queue->ops->select(keeper->queue, SELECT_DUE, keeper->now_ms, &ids);
    IDS_EACH (id, ids)
        if (queue_find(keeper->queue, *id, &job) && job.status == JOB_DELAYED)
            save_as(keeper, &job, JOB_QUEUED);
    queue_release(keeper->queue, &ids);
}

void jobs_recover(struct keeper *keeper, const char *code, const char *message) {
    struct buf ids = {0};
    struct job job;
    keeper->queue->ops->select(keeper->queue, SELECT_LOST, keeper->config->jobs.lease_ms, &ids);
    IDS_EACH (id, ids)
        if (queue_find(keeper->queue, *id, &job) && job.status == JOB_RUNNING)
            job_take_back(keeper, &job, code, message);
    queue_release(keeper->queue, &ids);
}

bool jobs_prune(struct keeper *keeper, int64_t before_ms) {
    struct buf ids = {0};
    struct job job;
    int64_t pruned = 0;
    keeper->queue->ops->select(keeper->queue, SELECT_EXPIRED, before_ms, &ids);
    IDS_EACH (id, ids) {
        if (pruned >= MOST_PRUNED || !queue_find(keeper->queue, *id, &job) || !job_has_ended(&job))
            continue;
        pruned += keeper->queue->ops->remove(keeper->queue, &job);
        lanes_count(&keeper->lanes, &job, 1, -1);
    }
    queue_release(keeper->queue, &ids);
    return pruned >= MOST_PRUNED;
}
