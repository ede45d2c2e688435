/* The keeper's side of a run. */
#include <stdlib.h>

#include "base/random.h"
#include "jobs/job.h"
#include "jobs/peers.h"
#include "jobs/run.h"

enum {
    MOST_CLAIMS = 1024,      /* in a round */
    CROWDED_PAUSE_MS = 1000, /* at most */
    BUDGET_PAUSE_MS = 250,
    FIRST_WAIT_MS = 500, /* it doubles, so that a job which can't fit doesn't keep those behind it back */
    LONGEST_WAIT_MS = 30000,
};

static bool take_form(struct run *run, const struct form *form, const struct job *job) {
    run->form = *form;
    run->form.body = STR("");
    buf_append(&run->body, form->body);
    bool ok = !run->body.failure && (run->job.name = arena_copy(&run->arena, job->name)).at &&
              (!job->notes.len || (run->job.notes = arena_copy(&run->arena, job->notes)).at);
    for (struct str *text = run->form.texts; text < run->form.texts + COUNT_OF(form->texts); text++)
        ok = ok && (!text->len || (*text = arena_copy(&run->arena, *text)).at);
    return ok;
}

static void count_run(struct keeper *keeper, const struct run *run, int sign) {
    keeper->running += sign;
    keeper->running_bytes += sign * run->job.bytes;
}

static void claim(struct keeper *keeper, const struct lane *lane, struct job *job) {
    struct form form;
    if (!keeper->queue->ops->read_form(keeper->queue, job->id, &form) || form.dialect >= DIALECT_COUNT ||
        form.action >= ACTIONS) {
        job_set_reason(keeper, job, "input_lost", "The job's input is not in the store.");
        job_end(keeper, job, JOB_FAILED, STR(""));
        return;
    }
    struct run *run = calloc(1, sizeof *run);
    if (!run || !take_form(run, &form, job)) {
        if (run)
            run_free(run);
        queue_fail_for_memory(keeper->queue);
        return;
    }
    job->run++;
    job->deliveries++;
    job_move(keeper, job, JOB_RUNNING);
    memcpy(run->job.numbers, job->numbers, sizeof job->numbers);
    run->key = lane->account;
    count_run(keeper, run, 1);
    list_append(&keeper->starting, &run->start.link);
}

void runs_claim(struct keeper *keeper) {
    struct queue *queue = keeper->queue;
    struct lane *lane;
    struct job job;
    int count = 0;
    for (; count < MOST_CLAIMS && keeper_has_room(keeper) &&
           (lane = lanes_pick(&keeper->lanes, keeper->now_ms));
         count++) {
        keeper_enter(keeper, lane->account);
        if (lane->queued && queue->ops->take(queue, lane->id, &job)) {
            claim(keeper, lane, &job);
            continue;
        }
        lane_set_aside(lane);
        if (queue->sharing && lane->queued) /* those that this round has queued can be taken in the next */
            peers_look_again(keeper, lane->project);
    }
    keeper->wants_another_round |= count == MOST_CLAIMS;
}

void runs_hand_out(struct keeper *keeper, bool is_committed) {
    for (struct list *link; (link = list_shift(&keeper->starting));) {
        struct run *run = CONTAINER_OF(link, struct run, start.link);
        if (!is_committed) {
            count_run(keeper, run, -1);
            run_free(run);
            continue;
        }
        run->crew = leases_next_holder(keeper);
        run->crew->pending++;
        run->start.run = run_start;
        run->cancel.run = run_cancel;
        list_append(&keeper->run_chains[run->job.id % JOB_CHAINS], &run->chain);
        loop_post(run->crew->station->loop, &run->start);
    }
}

/* A run is freed when its last report returns, which is after this arrives. */
static void tell_to_stop(struct run *run) {
    if (!run->is_cancelled)
        loop_post(run->crew->station->loop, &run->cancel);
    run->is_cancelled = true;
}

void runs_cancel(struct keeper *keeper, int64_t job_id) {
    LIST_EACH (link, &keeper->run_chains[job_id % JOB_CHAINS]) {
        struct run *run = CONTAINER_OF(link, struct run, chain);
        if (run->job.id == job_id)
            tell_to_stop(run);
    }
}

bool run_holds_claim(const struct run *run, const struct job *job) {
    return job->status == JOB_RUNNING && job->run == run->job.run;
}

/* Returns whether it still has it. */
static bool check_claim(struct keeper *keeper, struct run *run) {
    struct job job;
    keeper_enter(keeper, run->key);
    bool is_found = queue_find(keeper->queue, run->job.id, &job);
    if (is_found && !run_holds_claim(run, &job))
        tell_to_stop(run);
    return is_found && run_holds_claim(run, &job);
}

void runs_check_claims(struct keeper *keeper, int64_t job_id) {
    LIST_EACH (link, &keeper->run_chains[job_id % JOB_CHAINS])
        if (CONTAINER_OF(link, struct run, chain)->job.id == job_id)
            check_claim(keeper, CONTAINER_OF(link, struct run, chain));
}

void runs_renew_claims(struct keeper *keeper) {
    const struct queue_sharing *sharing = keeper->queue->sharing;
    for (size_t i = 0; i < JOB_CHAINS && keeper->running; i++) {
        LIST_EACH (link, &keeper->run_chains[i]) {
            const struct job *job = &CONTAINER_OF(link, struct run, chain)->job;
            sharing->expect(keeper->queue, job->project, job->id);
        }
    }
    for (size_t i = 0; i < JOB_CHAINS && keeper->running; i++) {
        LIST_EACH (link, &keeper->run_chains[i]) {
            struct run *run = CONTAINER_OF(link, struct run, chain);
            if (check_claim(keeper, run) && !run->crew->lease.has_lapsed)
                sharing->renew(keeper->queue, run->job.id);
        }
    }
}

void runs_take_back(struct keeper *keeper, const struct crew *crew) {
    struct job job;
    for (size_t i = 0; i < JOB_CHAINS; i++) {
        LIST_EACH (link, &keeper->run_chains[i]) {
            struct run *run = CONTAINER_OF(link, struct run, chain);
            if (run->crew != crew)
                continue;
            list_remove(link);
            list_append(&keeper->taken_back, link);
            keeper_enter(keeper, run->key);
            if (queue_find(keeper->queue, run->job.id, &job) && run_holds_claim(run, &job))
                job_take_back(keeper, &job, "lease_lapsed",
                              "The thread that ran the job stalled for longer than jobs.lease.");
        }
    }
}

void runs_write_off(struct keeper *keeper, bool is_committed) {
    for (struct list *link; (link = list_shift(&keeper->taken_back));) {
        struct run *run = CONTAINER_OF(link, struct run, chain);
        if (is_committed) {
            count_run(keeper, run, -1);
            tell_to_stop(run);
        } else { /* the next tick tries again */
            list_append(&keeper->run_chains[run->job.id % JOB_CHAINS], link);
        }
    }
}

static void defer(struct keeper *keeper, struct job *job, const struct run *run) {
    struct lane *lane = lanes_at(&keeper->lanes, job->owner);
    job->deliveries--;
    job->http_status = 0;
    if (run->has_spoken)
        job_log_restart(keeper, job);
    if (run->outcome == RUN_CROWDED_OUT) {
        lane_slow(lane, job->reason, keeper->now_ms + MIN(run->retry_in_ms, CROWDED_PAUSE_MS));
        job->at_ms = keeper->now_ms + MIN(run->retry_in_ms, LONGEST_WAIT_MS);
        job_move(keeper, job, run->retry_in_ms > CROWDED_PAUSE_MS ? JOB_DELAYED : JOB_QUEUED);
        return;
    }
    int64_t wait_ms = MIN((int64_t)FIRST_WAIT_MS << MIN(job->deferrals, 8), LONGEST_WAIT_MS);
    job->deferrals++;
    if (run->outcome == RUN_THROTTLED) {
        job->at_ms = keeper->now_ms + (int64_t)random_below(&keeper->random, (uint64_t)wait_ms) +
                     MIN(run->retry_in_ms, LONGEST_WAIT_MS);
    } else {
        job->at_ms = keeper->now_ms + MIN(wait_ms, run->retry_in_ms);
        lane_slow(lane, job->reason, keeper->now_ms + BUDGET_PAUSE_MS);
    }
    job_move(keeper, job, JOB_DELAYED);
}

static void record_end(struct keeper *keeper, struct job *job, const struct run *run) {
    job->reason = buf_str(&run->reason);
    job->notes = job->kind == JOB_REVIEW ? job->notes : buf_str(&run->notes);
    job->http_status = run->http_status;
    job->call_id = run->call_id ? run->call_id : job->call_id;
    if (run->outcome >= RUN_OVER_BUDGET) {
        defer(keeper, job, run);
        return;
    }
    struct lane *lane = lanes_at(&keeper->lanes, job->owner);
    lane->allowance++;
    lane->reason.len = 0;
    job->deliveries -= run->outcome == RUN_INTERRUPTED;
    if (run->outcome <= RUN_FAILED)
        job_end(keeper, job, run->outcome == RUN_DONE ? JOB_DONE : JOB_FAILED, buf_str(&run->result));
    else
        job_redeliver(keeper, job, run->outcome == RUN_BROKE, buf_str(&run->result));
}

/* A batch takes in a line's cost when that ends, so what a run reports later must be added to both. */
static void add_cost(struct keeper *keeper, struct job *job, int64_t pico_usd) {
    struct job batch;
    job->pico_usd = saturate((int128)job->pico_usd + pico_usd);
    if (job->kind == JOB_LINE && job_has_ended(job) && queue_find(keeper->queue, job->parent, &batch)) {
        batch.pico_usd = saturate((int128)batch.pico_usd + pico_usd);
        queue_save(keeper->queue, &batch);
    }
}

bool run_record(struct chore *report, struct keeper *keeper, struct fault *fault) {
    (void)fault;
    struct run *run = CONTAINER_OF(report, struct run, report);
    struct job job;
    if (run->reports_end && list_is_linked(&run->chain)) {
        list_remove(&run->chain);
        count_run(keeper, run, -1);
    }
    if (!queue_find(keeper->queue, run->job.id, &job))
        return true;
    bool may_write = run_holds_claim(run, &job);
    bool may_be_stored = report->is_repeated && keeper->queue->sharing;
    for (unsigned channel = 0; channel < CHANNELS && may_write; channel++) {
        const struct log_batch *batch = &run->reported[channel];
        if (!may_be_stored || job.last_events[channel] < batch->last)
            job_log_events(keeper, &job, channel, buf_str(&batch->events), batch->count);
    }
    if (may_write && run->reported_notes.len)
        job.notes = buf_str(&run->reported_notes);
    if (run->reports_end && (may_write || !may_be_stored))
        add_cost(keeper, &job, run->pico_usd);
    if (may_write && run->reports_end) {
        record_end(keeper, &job, run);
    } else {
        queue_save(keeper->queue, &job);
        keeper_announce(keeper, job.id);
    }
    return true;
}
