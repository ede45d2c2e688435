#include "forge/trip.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "jobs/event.h"

static int64_t now_ms(void) {
    return calendar_now_us() / 1000;
}

/* Step. */

void trip_go_on(struct trip *trip, step *next) {
    trip->next = next;
    timer_clear(&trip->timer);
    loop_defer(trip->run->crew->station->loop, &trip->turn);
}

static void on_turn(struct task *turn) {
    struct trip *trip = CONTAINER_OF(turn, struct trip, turn);
    struct fault fault;
    if (trip->is_leaving || (!trip->is_stopped && !trip->has_lost_claim)) {
        trip->next(trip);
        return;
    }
    fault_set(&fault, FAULT_STOPPING, NULL, "The review was stopped.");
    trip_fail(trip, &fault);
}

void trip_wait(struct trip *trip, int64_t until_ms, step *next) {
    trip->next = next;
    timer_set(&trip->timer, MAX(until_ms - now_ms(), 1));
}

static void on_returned(struct courier *courier) {
    struct trip *trip = CONTAINER_OF(courier, struct trip, courier);
    if (trip->writing && courier_is_in_doubt(courier))
        trip->gave_up_ms = now_ms();
    trip->writing = NULL;
    trip_go_on(trip, trip->next);
}

static void end_wait(struct trip *trip, const char *why) {
    if (trip->courier.is_busy) {
        courier_abandon(&trip->courier, why);
        on_returned(&trip->courier);
    } else {
        trip_go_on(trip, trip->next);
    }
}

static void on_timer(struct timer *timer) {
    end_wait(CONTAINER_OF(timer, struct trip, timer), "did not answer in time");
}

/* Whatever else it may be waiting for can't be cancelled, and ends soon. */
void trip_stop(void *context) {
    struct trip *trip = context;
    trip->is_stopped = true;
    if (trip->timer.due_ms)
        end_wait(trip, "was not waited for");
}

/* The keeper. */

static bool on_chore(struct chore *chore, struct keeper *keeper, struct fault *fault) {
    (void)fault;
    struct trip *trip = CONTAINER_OF(chore, struct trip, chore);
    const struct run *run = trip->run;
    struct job job;
    trip->is_cost_saved = false;
    if (trip->turn_ms)
        push_end_write(keeper, run->job.id, trip->turn_ms, trip->gave_up_ms);
    if (trip->courier.rests_until_ms > keeper->now_ms)
        forge_rest(keeper, trip->forge->name, trip->courier.rests_until_ms);
    trip->rests_until_ms = forge_rests_until_ms(keeper, trip->forge->name);
    if (trip->business && queue_find(keeper->queue, run->job.id, &job) && run_holds_claim(run, &job))
        trip->business(trip, keeper, &job);
    trip->has_lost_claim = !queue_find(keeper->queue, run->job.id, &job) || !run_holds_claim(run, &job);
    return true;
}

static void on_chore_done(struct chore *chore) {
    struct trip *trip = CONTAINER_OF(chore, struct trip, chore);
    trip->is_stopped |= !chore->ok;
    if (chore->ok && trip->is_cost_saved)
        trip->run->pico_usd = 0;
    trip_go_on(trip, trip->next);
}

void trip_consult(struct trip *trip,
                  void (*business)(struct trip *trip, struct keeper *keeper, struct job *job), step *next) {
    trip->business = business;
    trip->next = next;
    trip->chore.project = trip->run->key;
    trip->chore.job_id = trip->run->job.id;
    crew_send(trip->run->crew, &trip->chore);
}

/* Leave. */

static void on_closed(struct timer *timer) {
    free(CONTAINER_OF(timer, struct trip, timer));
}

static void finish(struct trip *trip) {
    struct run *run = trip->run;
    run->stop = NULL;
    if (trip->outcome == RUN_UNDER_WAY)
        run_fail(run, &trip->fault);
    else
        run_end(run, trip->outcome);
    courier_fini(&trip->courier);
    patches_fini(&trip->patches);
    review_fini(&trip->review);
    comments_fini(&trip->comments);
    buf_release(&trip->places);
    station_leave_view(run->crew->station, trip->view);
    timer_close(&trip->timer, on_closed);
}

/* The keeper has yet to hear how the last write ended, and of any rate limit. */
void trip_leave(struct trip *trip, enum run_outcome outcome) {
    trip->is_leaving = true;
    trip->outcome = outcome;
    trip_consult(trip, NULL, finish);
}

void trip_fail(struct trip *trip, const struct fault *fault) {
    trip->fault = *fault;
    buf_release(&trip->run->reason);
    trip_leave(trip, RUN_UNDER_WAY);
}

void trip_run_out_of_memory(struct trip *trip) {
    struct fault fault;
    (void)FAIL_NO_MEMORY(&fault);
    trip_fail(trip, &fault);
}

static void note_blame(const struct trip *trip, enum run_outcome outcome, const char *message,
                       struct buf *reason) {
    char text[1024];
    snprintf(text, sizeof text, "For %s#%" PRId64 ", the forge \"%.*s\" %s.", trip->push.repository,
             trip->push.number, STR_SHOWN(trip->forge->name), message);
    LOG(outcome == RUN_THROTTLED ? LOG_DEBUG : LOG_WARN, "%s", text);
    if (reason)
        reason_write(reason, outcome == RUN_THROTTLED ? STR("forge_wait") : STR("forge_error"),
                     str_from(text));
}

void trip_blame_forge(struct trip *trip, enum run_outcome outcome, const char *message) {
    struct run *run = trip->run;
    buf_release(&run->reason);
    note_blame(trip, outcome, message, &run->reason);
    run->http_status = 502;
    trip_leave(trip, outcome);
}

void trip_come_back(struct trip *trip, int64_t at_ms, const char *message) {
    trip->run->retry_in_ms = MAX(at_ms - now_ms(), 0);
    trip_blame_forge(trip, RUN_THROTTLED, message);
}

/* The forge. */

void trip_ask(struct trip *trip, const struct endpoint *endpoint, step *next) {
    int64_t rests_until_ms = MAX(trip->rests_until_ms, trip->courier.rests_until_ms);
    trip->asked_us = calendar_now_us();
    if (rests_until_ms > now_ms())
        trip_come_back(trip, rests_until_ms, "has asked Weir to wait");
    else if (courier_send(&trip->courier, endpoint))
        trip_wait(trip, now_ms() + trip->forge->timeout_ms, next);
    else
        trip_run_out_of_memory(trip);
}

static bool is_lasting(int status) {
    return status >= 300 && status < 500 && status != 408 && status != 409;
}

/* A refusal's own words are not passed on, as they could repeat the token. */
static struct fault failure_of(const struct courier *courier) {
    struct fault fault = courier->fault;
    struct str request = buf_str(&courier->request), method = str_take_until(&request, ' '),
               target = str_take_until(&request, ' ');
    if (courier->status)
        fault_set(&fault, FAULT_UPSTREAM_CUT, NULL, "answered %d%s to %.*s %.*s", courier->status,
                  courier->status / 100 == 2 ? ", but not as its API does," : "", STR_SHOWN(method),
                  STR_SHOWN(target));
    return fault;
}

bool trip_note_last_failure(struct trip *trip, struct buf *reason) {
    const struct courier *courier = &trip->courier;
    if (courier->status / 100 == 2 || courier->is_limited ||
        (!is_lasting(courier->status) && trip->run->job.deliveries < trip->view->config->jobs.deliveries))
        return false;
    struct fault failure = failure_of(courier);
    note_blame(trip, RUN_FAILED, failure.message, reason);
    return true;
}

const struct json *trip_take_reply(struct trip *trip, enum json_type type) {
    const struct courier *courier = &trip->courier;
    int status = courier->status;
    const struct json *reply = status / 100 == 2 && courier->reply.len
                                   ? json_read(trip->run->crew->json, buf_str(&courier->reply),
                                               JSON_REPLY_LIMITS, &(struct fault){0})
                                   : NULL;
    if (json_is(reply, type))
        return reply;
    struct fault failure = failure_of(courier);
    if (courier->is_limited)
        trip_come_back(trip, courier->rests_until_ms, "has asked Weir to wait");
    else
        trip_blame_forge(trip, is_lasting(status) ? RUN_FAILED : RUN_BROKE, failure.message);
    return NULL;
}

static void confirm(struct trip *trip, struct keeper *keeper, struct job *job) {
    pushes_confirm(keeper, job->id, trip->asked_us);
}

static void give_way(struct trip *trip, struct keeper *keeper, struct job *job) {
    (void)trip;
    push_supersede(keeper, job->id);
}

/* The API can be behind the delivery. Within one second there is no telling that from a later push, so it is
 * given one more try. */
static void on_pull(struct trip *trip) {
    const struct json *reply = trip_take_reply(trip, JSON_OBJECT);
    const struct push *push = &trip->push;
    struct pull pull = {0};
    if (!reply)
        return;
    if (!trip->api->read_pull(reply, &pull)) {
        trip_blame_forge(trip, RUN_BROKE, "gave a pull request that can't be read");
        return;
    }
    bool is_current = pull.is_open && !strcmp(pull.head.text, push->head.text),
         was_current = trip->pull.is_ready;
    bool is_behind = !was_current && (pull.updated_s < push->updated_s ||
                                      (pull.updated_s == push->updated_s && trip->run->job.deliveries == 1));
    if (is_current ? !pull.is_ready : is_behind) {
        trip_blame_forge(trip, RUN_BROKE, "does not have this push's diff yet");
    } else if (is_current && was_current && trip->patches.files.len &&
               strcmp(pull.base.text, trip->pull.base.text) != 0) {
        trip_blame_forge(trip, RUN_BROKE, "changed the diff's base while Weir fetched it");
    } else {
        trip->pull = pull;
        trip_consult(trip, is_current ? confirm : give_way, trip->after_pull);
    }
}

void trip_check_head(struct trip *trip, step *next) {
    trip->after_pull = next;
    trip_ask(trip, &trip->api->get_pull, on_pull);
}

/* Start. */

static void load(struct trip *trip, struct keeper *keeper, struct job *job) {
    struct checkpoint checkpoint = push_load(keeper, job->id);
    struct run *run = trip->run;
    run->result.len = run->reason.len = trip->places.len = 0; /* a chore can be run again */
    buf_append(&run->result, checkpoint.result);
    buf_append(&run->reason, checkpoint.reason);
    buf_append(&trip->places, checkpoint.places);
    trip->is_resumed = checkpoint.result.len;
}

static void on_loaded(struct trip *trip) {
    if (trip->run->result.failure || trip->run->reason.failure || trip->places.failure)
        trip_run_out_of_memory(trip);
    else
        (trip->is_resumed ? publishing_begin : fetching_begin)(trip);
}

static bool find_push(struct run *run, const struct forge *forge, struct push *push, struct fault *fault) {
    if (!push_read(json_read(run->crew->json, buf_str(&run->body), JSON_REPLY_LIMITS, fault), push))
        return FAIL(fault, FAULT_NOT_FOUND, "The job's input can't be read.");
    return (forge && forge_allows(forge, str_from(push->repository))) ||
           FAIL(fault, FAULT_NOT_FOUND, "The config no longer has this review's forge, or its repository.");
}

void trip_or_review(struct run *run) {
    struct str name = run->form.path;
    if (!str_take_prefix(&name, STR(FORGE_PATH))) {
        reviewer_start(run);
        return;
    }
    struct station *station = run->crew->station;
    struct view *view = station_view(station);
    const struct forge *forge = config_find_forge(view->config, name);
    struct trip *trip = calloc(1, sizeof *trip);
    struct fault fault;
    if (!(trip || FAIL_NO_MEMORY(&fault)) || !find_push(run, forge, &trip->push, &fault) ||
        !run_check_key(run, &fault)) {
        free(trip);
        run_fail(run, &fault);
        return;
    }
    view->users++;
    trip->run = run;
    trip->view = view;
    trip->forge = forge;
    trip->api = forge_api_of(forge);
    trip->turn.run = on_turn;
    trip->chore = (struct chore){on_chore, on_chore_done, .insists = true};
    trip->courier = (struct courier){forge, &trip->push, view_forge_pool(view, forge), .done = on_returned};
    timer_init(&trip->timer, station->loop, on_timer);
    run->form.path = STR(REVIEW_PATH); /* so that routes take it for any other review */
    run->stop = trip_stop;
    run->stop_context = trip;
    trip_consult(trip, load, on_loaded);
}
