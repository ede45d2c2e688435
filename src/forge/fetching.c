/* The first half of a trip, in order: list the files, mask and plan, appraise, review, save. */
#include "forge/trip.h"

#include "jobs/event.h"

enum {
    MOST_FILE_PAGES = 200
};

static void ask_for_files(struct trip *trip);

/* Save. */

/* A crash from here on must lose neither the review nor the record of its cost. */
static void save(struct trip *trip, struct keeper *keeper, struct job *job) {
    const struct run *run = trip->run;
    trip->is_cost_saved = true;
    if (trip->chore.is_repeated && queue_result(keeper->queue, job->id).len)
        return;
    job->name = trip->review.terms.model->name;
    job->notes = buf_str(&run->notes);
    job->pico_usd = saturate((int128)job->pico_usd + run->pico_usd);
    lanes_count(&keeper->lanes, job, 1, -1);
    job->bytes += (int64_t)(run->result.len + trip->places.len); /* which stay even if it is cancelled */
    lanes_count(&keeper->lanes, job, 1, 1);
    queue_save(keeper->queue, job);
    push_save(keeper, job->id,
              &(struct checkpoint){buf_str(&run->result), buf_str(&run->reason), buf_str(&trip->places)});
}

static void on_reviewed(struct review_sequel *sequel, enum run_outcome outcome, const struct fault *fault) {
    (void)outcome; /* a review that failed has a reason */
    struct trip *trip = CONTAINER_OF(sequel, struct trip, sequel);
    struct run *run = trip->run;
    run->stop = trip_stop;
    run->stop_context = trip;
    if (fault) {
        trip_fail(trip, fault);
        return;
    }
    const struct json *result = run->result.failure ? NULL
                                                    : json_read(run->crew->json, buf_str(&run->result),
                                                                JSON_REPLY_LIMITS, &(struct fault){0});
    comments_write_places(result, &trip->review.request.change, &trip->places);
    review_fini(&trip->review);
    if (!result || run->reason.failure || run->notes.failure || trip->places.failure)
        trip_run_out_of_memory(trip);
    else
        trip_consult(trip, save, publishing_begin);
}

/* Review, or say why not. The fault's own message may have a budget in it, so only the job has that. */

static void on_verdict(struct trip *trip) {
    const struct fault *fault = &trip->fault;
    struct run *run = trip->run;
    if (!trip->has_failed) {
        trip->sequel.go_on = on_reviewed;
        reviewer_start_before(run, &trip->sequel);
        return;
    }
    bool is_for_cost = fault->kind == FAULT_BUDGET_EXCEEDED || fault->kind == FAULT_OVER_GUARD ||
                       fault->kind == FAULT_OVER_RATE_LIMIT;
    if (!is_for_cost && run_outcome_of(fault) != RUN_FAILED) {
        trip_fail(trip, fault);
        return;
    }
    trip->comments.verdict =
        is_for_cost ? STR("This commit was not reviewed: the review would cost more than its limits allow.")
        : trip->is_empty ? STR("This commit was not reviewed: the pull request has no changes.")
                         : STR("This commit was not reviewed. Weir has the reason under the id below.");
    reason_write(&run->reason, str_from(fault_class_of(fault)->code), str_from(fault->message));
    publishing_begin(trip);
}

static void on_appraised(struct appraisal *appraisal, const struct fault *refusal) {
    struct trip *trip = CONTAINER_OF(appraisal, struct trip, appraisal);
    trip->has_failed = refusal;
    if (refusal)
        trip->fault = *refusal;
    trip_go_on(trip, on_verdict);
}

static void appraise(struct trip *trip) {
    trip->appraisal =
        (struct appraisal){trip->run->crew->station, &trip->review, &trip->run->form, .done = on_appraised};
    appraisal_start(&trip->appraisal);
}

/* Mask and plan, on another thread. */

static void on_planning(uv_work_t *work) {
    struct trip *trip = CONTAINER_OF(work, struct trip, planning);
    struct buf *kept = &trip->run->body;
    buf_release(kept);
    trip->has_failed =
        !patches_write_request(&trip->patches, &trip->pull, trip->forge->model, kept, &trip->fault) ||
        !review_plan(&trip->review, buf_str(kept), &trip->fault);
    patches_fini(&trip->patches);
}

static void on_planned(uv_work_t *work, int status) {
    (void)status;
    struct trip *trip = CONTAINER_OF(work, struct trip, planning);
    trip_go_on(trip, trip->has_failed ? on_verdict : appraise);
}

static void plan(struct trip *trip) {
    struct run *run = trip->run;
    struct station *station = run->crew->station;
    trip->is_empty = !trip->patches.files.len;
    trip->review = (struct review){trip->view->config, station->gateway->cache, run->key,
                                   .heading = order_from(&run->form).heading};
    uv_queue_work(&station->loop->uv, &trip->planning, on_planning, on_planned);
}

/* List. A page is of whatever head the pull request has just then, so that is checked before and after. */

/* Otherwise the summary of an earlier push, which may be clean, would stand. */
static void publish_lack_of_diff(struct trip *trip) {
    trip->has_failed = true;
    trip->fault.kind = FAULT_UPSTREAM_CUT; /* for its status */
    trip->comments.verdict = STR("This commit was not reviewed: Weir could not get its diff.");
    patches_fini(&trip->patches);
    publishing_begin(trip);
}

static void on_files(struct trip *trip) {
    if (trip_note_last_failure(trip, &trip->run->reason)) {
        publish_lack_of_diff(trip);
        return;
    }
    const struct json *page = trip_take_reply(trip, JSON_ARRAY);
    bool has_room = true;
    if (!page)
        return;
    JSON_EACH (item, page) {
        struct changed_file file = {0};
        trip->api->read_file(item, &file);
        has_room = has_room && patches_add(&trip->patches, file);
    }
    if (trip->courier.has_next_page && has_room && trip->courier.page < MOST_FILE_PAGES) {
        ask_for_files(trip);
        return;
    }
    trip->patches.has_unlisted |= trip->courier.has_next_page;
    trip_check_head(trip, plan);
}

static void ask_for_files(struct trip *trip) {
    trip->courier.page++;
    trip_ask(trip, &trip->api->list_files, on_files);
}

void fetching_begin(struct trip *trip) {
    trip_check_head(trip, ask_for_files);
}
