/* The life of a call, in order: read, route, consult the cache, attempt, relay, answer. Each attempt is a
 * leg. */
#include "gateway/call.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gateway/delivery.h"
#include "gateway/intake.h"
#include "gateway/tracing.h"
#include "gateway/witness.h"

enum {
    LAST_ATTEMPT_MS = 3600000, /* the ledger finds an attempt by the time in its call's id */
    PROBE_CHECK_MS = 25,
};

#define LEG_EACH(each, call) for (struct leg * (each) = (call)->legs; (each); (each) = (each)->next)

static void end(struct call *call, enum ending ending, const struct fault *fault);
static void on_timer(struct timer *timer);

static struct call *call_of(const struct leg *leg) {
    return CONTAINER_OF(leg->brief, struct call, brief);
}

static int64_t now_of(const struct call *call) {
    return station_now_ms(call->brief.station);
}

/* The oldest leg that is not over, or NULL. */
static struct leg *live_leg(const struct call *call) {
    struct leg *found = NULL;
    LEG_EACH (leg, call)
        found = leg->state == LEG_OVER ? found : leg;
    return found;
}

/* Most plain calls have no deadline but their connection's, and never need the timer. */
static void set_timer(struct call *call) {
    int64_t due_ms = MIN(MIN(call->brief.deadline_ms, MIN(call->delayed_until_ms, call->again_ms)),
                         MIN(call->hedge_ms, MIN(call->heartbeat_ms, call->give_up_ms)));
    LEG_EACH (leg, call)
        due_ms = MIN(due_ms, leg->due_ms);
    due_ms = call->recall ? MIN(due_ms, call->recall->due_ms) : due_ms;
    if (due_ms == NEVER || call->is_over)
        return;
    if (!call->has_timer)
        timer_init(&call->timer, call->brief.station->loop, on_timer);
    call->has_timer = true;
    timer_set(&call->timer, MAX(due_ms - now_of(call), 0));
}

static void call_free(struct call *call) {
    for (struct leg *leg = call->legs, *older; leg; leg = older) {
        older = leg->next;
        leg_fini(leg);
        free(leg);
    }
    recall_free(call->recall);
    minutes_free(call->minutes);
    list_remove(&call->link);
    station_leave_view(call->brief.station, call->brief.view);
    buf_release(&call->body);
    arena_release(&call->arena);
    free(call);
}

static void on_reap(struct task *task) {
    call_free(CONTAINER_OF(task, struct call, reaper));
}

static void on_timer_closed(struct timer *timer) {
    call_free(CONTAINER_OF(timer, struct call, timer));
}

static bool is_lent(const struct call *call) {
    bool is_read_elsewhere = call->is_tracing || recall_is_busy(call->recall);
    LEG_EACH (leg, call)
        is_read_elsewhere |= leg->is_counting;
    return is_read_elsewhere;
}

/* It is freed later, as its callers may still look at it, and not while another thread reads its body. */
static void retire(struct call *call) {
    if (call->is_retired || is_lent(call))
        return;
    call->is_retired = true;
    call->reaper.run = on_reap;
    if (call->has_timer)
        timer_close(&call->timer, on_timer_closed);
    else
        loop_defer(call->brief.station->loop, &call->reaper);
}

/* Attempt. */

static struct leg *add_leg(struct call *call, const struct stop_off *stop) {
    struct leg *leg = calloc(1, sizeof *leg), *before = call->legs;
    if (!leg)
        return NULL;
    leg->brief = &call->brief;
    leg->stop = *stop;
    leg->next = before;
    leg->guard = account_guard(call->brief.key);
    LEG_EACH (other, call)
        if (leg->guard.pico_usd != UNSET && other->attempt.started_ms)
            leg->guard.pico_usd = MAX(leg->guard.pico_usd - other->claim.entry.pico_usd, 0);
    leg->claim.entry.id = call->next_id++;
    leg->envelope = (struct envelope){call->id, .created_s = (call->id >> ID_TIME_SHIFT) / 1000000};
    if (before && before->envelope.has_begun) { /* a keep-alive has opened the stream */
        leg->envelope.has_begun = true;
        leg->envelope.sequence = before->envelope.sequence;
    }
    return call->legs = leg;
}

/* Takes note of a leg that gave no answer, and returns whether another may be tried. What a provider said
 * tells the client more than why some other target was passed over. */
static bool learn_from(struct call *call, struct leg *leg) {
    if (!call->leg || leg->attempt.started_ms || (!call->attempts && leg->failure == FAILURE_NONE))
        call->leg = leg;
    leg->stop.stage->attempts -= !leg->attempt.started_ms;
    call->next_id -= !leg->was_held && leg->claim.entry.id + 1 == call->next_id;
    return itinerary_learn(&call->brief.itinerary, &leg->stop, leg->failure, leg->status, leg->forbids_retry);
}

struct usage call_usage(const struct call *call) {
    struct usage usage = {0};
    LEG_EACH (leg, call)
        if (leg->was_held)
            usage_add(&usage, &leg->claim.entry.usage);
    return usage;
}

static bool is_at_end_of_tether(const struct call *call) {
    if (!call->brief.tether)
        return false;
    struct usage used = call_usage(call);
    const struct leg *live = live_leg(call);
    return usage_input(&used) + usage_output(&used) + (live ? live->claim.ticket.expected_tokens : 0) >
           call->brief.tether->spare_tokens;
}

/* Returns whether a leg is under way. */
static bool start_leg(struct call *call, enum urgency urgency, struct impasse *impasse) {
    struct brief *brief = &call->brief;
    struct stop_off stop;
    struct leg *leg;
    *impasse = (struct impasse){.wait_ms = NEVER};
    while (call->next_id - call->id < ID_ATTEMPTS && !is_at_end_of_tether(call) &&
           now_of(call) - call->started_ms < LAST_ATTEMPT_MS &&
           itinerary_next(&brief->itinerary, urgency,
                          MIN(brief->deadline_ms - now_of(call), leg_patience_ms(brief)), brief->station,
                          &stop, impasse) &&
           now_of(call) + stop.backoff_ms < brief->deadline_ms && (leg = add_leg(call, &stop))) {
        if (leg_start(leg, call->next_id == call->id + 1 ? call->downgrade_at : 0))
            return true;
        if (!learn_from(call, leg))
            break;
    }
    return false;
}

static void explain_impasse(struct call *call, const struct impasse *impasse, struct fault *fault) {
    call->leg = NULL;
    if (impasse->wait_ms != NEVER)
        leg_explain_wait(call->retry_after_ms = impasse->wait_ms, fault);
    else if (impasse->has_ejected)
        fault_set(fault, FAULT_UPSTREAM_EJECTED, NULL,
                  "Every target of the model \"%s\" is failing, and is being probed. Try again shortly.",
                  call->model->name.at);
    else
        (void)FAIL_NO_MEMORY(fault);
}

static void end_as_leg_did(struct call *call) {
    call->retry_after_ms = call->leg->retry_after_ms;
    end(call, call->leg->ending, call->leg->fault);
}

static void go_on(struct call *call) {
    struct impasse impasse;
    struct fault fault;
    if (start_leg(call, call->attempts ? RETRY : FIRST_ATTEMPT, &impasse))
        return;
    if (impasse.awaits_probe && now_of(call) - call->started_ms < PROBE_WAIT_MS) {
        call->again_ms = now_of(call) + PROBE_CHECK_MS;
        set_timer(call);
        return;
    }
    /* A target that would do if it weren't busy matters more than one that could never take the call. */
    if (call->leg && (call->attempts || call->leg->failure == FAILURE_NONE ||
                      (impasse.wait_ms == NEVER && !impasse.has_ejected))) {
        end_as_leg_did(call);
        return;
    }
    explain_impasse(call, &impasse, &fault);
    end(call, ENDING_STOPPED, &fault);
}

static void downgrade(struct call *call) {
    call->downgraded_from = call->model;
    call->model = call->cheaper;
    call->downgrade_at = 0;
    call->next_id = call->id;
    call->leg = NULL;
    itinerary_plan(&call->brief.itinerary, call->model, call->brief.key);
    go_on(call);
}

static void on_leg_ended(struct leg *leg) {
    struct call *call = call_of(leg);
    if (call->finishing == leg) {
        call->finishing = NULL;
        call->give_up_ms = NEVER;
    }
    if (leg->ending == ENDING_COMPLETE || leg->attempt.has_content) {
        call->leg = leg;
        end_as_leg_did(call);
    } else if (leg->claim.ticket.verdict == VERDICT_DOWNGRADE) {
        downgrade(call);
    } else {
        bool may_go_on = learn_from(call, leg) && !call->is_unwanted && !call->brief.station->is_stopping;
        call->hedge_ms = NEVER;
        if (!live_leg(call))
            (may_go_on ? go_on : end_as_leg_did)(call);
    }
}

static int64_t heartbeat_due_ms(const struct call *call) {
    return now_of(call) + call->brief.view->config->server.heartbeat_interval_ms;
}

static void on_leg_changed(struct leg *leg) {
    struct call *call = call_of(leg);
    if (call->is_over) {
        retire(call);
        return;
    }
    if (leg->state == LEG_SENT) {
        call->attempts++;
        if (call->recall)
            recall_watch(call->recall, leg);
        if (leg->stop.retry.hedge_after_ms && !call->has_hedged)
            call->hedge_ms = now_of(call) + leg->stop.retry.hedge_after_ms;
        if (call->brief.asking.request.stream && call->heartbeat_ms == NEVER)
            call->heartbeat_ms = heartbeat_due_ms(call);
    }
    set_timer(call);
}

/* Relay. */

static void relay(struct call *call, struct leg *leg, struct str events) {
    struct attempt *attempt = &leg->attempt;
    call->leg = leg;
    if (!deliver_events(call, events) && attempt->has_content && !attempt->is_paused &&
        !(call->recall && call->recall->must_flow))
        attempt_pause(attempt, true);
}

/* From its first content, the call is this leg's. */
static void commit_to(struct call *call, struct leg *winner) {
    LEG_EACH (leg, call)
        if (leg != winner)
            leg_stop(leg, ENDING_CANCELLED);
    call->finishing = call->finishing == winner ? winner : NULL;
    call->hedge_ms = NEVER;
    buf_release(&winner->passage.body);
    buf_release(&winner->attempt.headers);
    if (!is_lent(call))
        buf_release(&call->body);
}

static void expect_more(struct call *call) {
    call->heartbeat_ms = call->finishing ? NEVER : heartbeat_due_ms(call);
    call->give_up_ms =
        call->finishing ? now_of(call) + call->finishing->attempt.upstream->finish_timeout_ms : NEVER;
    set_timer(call);
}

static void on_leg_events(struct leg *leg, struct str bytes, enum message_kind kind) {
    struct call *call = call_of(leg);
    call->leg = leg;
    if (bytes.len && call->recall)
        recall_hear(call->recall, leg, bytes);
    if (bytes.len)
        relay(call, leg, bytes);
    if (call->body.at && leg->attempt.has_content)
        commit_to(call, leg);
    if (kind == MESSAGE_CONTENT)
        call->finishing = reading_is_finished(&leg->attempt.reading) ? leg : NULL;
    if (call->finishing ? kind == MESSAGE_CONTENT
                        : bytes.len > 0) /* comments don't prolong a finished stream */
        expect_more(call);
}

static void send_heartbeat(struct call *call, struct leg *leg) {
    const struct dialect *dialect = call->brief.asking.dialect;
    struct leg *failed = call->attempts > 1 || leg->state != LEG_SENT ? call->leg : NULL;
    if (dialect->ignores_comments && !leg->envelope.has_begun && leg->state == LEG_SENT)
        attempt_open_stream(&leg->attempt);
    if (leg->state == LEG_OVER)
        return;
    struct buf heartbeat = {0};
    dialect->write_heartbeat(&heartbeat, &leg->envelope);
    relay(call, leg, heartbeat.failure ? STR("") : buf_str(&heartbeat));
    buf_release(&heartbeat);
    LEG_EACH (other, call) {
        other->envelope.has_begun |= leg->envelope.has_begun;
        other->envelope.sequence = MAX(other->envelope.sequence, leg->envelope.sequence);
    }
    call->leg = failed && !leg->attempt.has_content ? failed : leg;
}

/* While it waits for another call's answer. */
static void send_plain_heartbeat(struct call *call) {
    struct buf heartbeat = {0};
    call->brief.asking.dialect->write_heartbeat(&heartbeat, &(struct envelope){0});
    if (!heartbeat.failure && call->recall && !call->recall->is_paused)
        deliver_events(call, buf_str(&heartbeat));
    buf_release(&heartbeat);
}

void call_resume(struct call *call) {
    if (call->recall)
        recall_resume(call->recall);
    if (!call->leg || !call->leg->attempt.is_paused)
        return;
    attempt_pause(&call->leg->attempt, false);
    expect_more(call);
}

/* Closing a stream stops the provider, and its bill. A plain request that has left would be billed anyway,
 * and a stream that has finished has been, so those run on until their usage is known. So does a call that
 * others wait for. */
void call_cancel(struct call *call) {
    const struct leg *leg = live_leg(call);
    struct fault fault;
    call->is_unwanted = true;
    call->is_for_others = recall_is_needed(call->recall);
    if (call->finishing) {
        call_resume(call);
    } else if (!call->brief.asking.request.stream && leg && leg->attempt.fetch.delivered) {
        LEG_EACH (other, call)
            if (!other->attempt.fetch.delivered)
                leg_stop(other, ENDING_CANCELLED);
        call->hedge_ms = NEVER;
        call->give_up_ms = now_of(call) + leg->attempt.fetch.idle_timeout_ms;
        set_timer(call);
    } else if (call->is_for_others) {
        call->is_unwanted = false;
        call_resume(call);
    } else {
        fault_set(&fault, FAULT_STOPPING, NULL, "The call was cancelled.");
        end(call, ENDING_CANCELLED, &fault);
    }
}

void call_abandon(struct call *call) {
    call->sink->call = NULL;
    call->sink = NULL;
    call_cancel(call);
}

void call_abort_all(struct station *station) {
    struct fault fault;
    fault_set(&fault, FAULT_STOPPING, NULL, "Weir was stopped before this call ended.");
    station->is_stopping = true;
    LIST_EACH (link, &station->calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (call->finishing && !call->is_over)
            attempt_complete(&call->finishing->attempt);
        end(call, ENDING_STOPPED, &fault);
    }
}

/* Consult the cache. */

static struct call *call_of_recall(const struct recall *recall) {
    return CONTAINER_OF(recall->brief, struct call, brief);
}

static void on_missed(struct recall *recall) {
    struct call *call = call_of_recall(recall);
    struct buf body = {.quota = call->body.quota};
    struct fault fault;
    if (recall->inputs && recall->inputs->found_count) /* a fallback's vectors would not go with them */
        call->brief.itinerary.stage_count = 1;
    if (!recall_narrow(recall, &body) || intake_read_again(call, &body, &fault))
        go_on(call);
    else
        end(call, ENDING_STOPPED, &fault);
}

static bool on_recalled_events(struct recall *recall, struct str bytes) {
    struct call *call = call_of_recall(recall);
    call->heartbeat_ms = heartbeat_due_ms(call);
    return deliver_events(call, bytes);
}

static void on_recall_ended(struct recall *recall, enum ending ending, const struct fault *fault) {
    end(call_of_recall(recall), ending, fault);
}

static void on_recall_changed(struct recall *recall) {
    struct call *call = call_of_recall(recall);
    if (recall->state == RECALL_WAITING && call->brief.asking.request.stream && call->heartbeat_ms == NEVER)
        call->heartbeat_ms = heartbeat_due_ms(call);
    set_timer(call);
    if (call->is_over)
        retire(call);
    else if (call->is_for_others)
        call_cancel(call);
}

static void consult(struct call *call) {
    static const struct recall_ops ops = {on_missed, on_recalled_events, on_recall_ended, on_recall_changed};
    if (call->recall)
        recall_consult(call->recall, &ops);
    else
        go_on(call);
}

/* Start. */

static void on_traced(void *context, const struct fault *failure) {
    struct call *call = context;
    struct relic *relics = call->brief.asking.request.relics;
    struct fault fault;
    call->is_tracing = false;
    call->brief.itinerary.home = relics_home(relics);
    if (call->is_over)
        retire(call);
    else if (failure || !relics_check_owner(relics, call->brief.key->parent->name, &fault))
        end(call, ENDING_STOPPED, failure ? failure : &fault);
    else
        consult(call);
}

static void set_out(struct call *call) {
    struct asking *asking = &call->brief.asking;
    struct fault fault;
    if (call->injected & INJECTED_ABORT) {
        end(call, ENDING_STOPPED, NULL);
    } else if (relics_recall(asking->request.relics, call->brief.station->gateway->store)) {
        on_traced(call, NULL);
    } else if (!(call->is_tracing =
                     tracing_start(asking->request.relics, call->brief.station, on_traced, call))) {
        (void)FAIL_NO_MEMORY(&fault);
        end(call, ENDING_STOPPED, &fault);
    }
}

bool call_start(struct station *station, struct order *order, struct sink *sink, struct fault *fault) {
    static const struct leg_ops ops = {on_leg_events, on_leg_ended, on_leg_changed};
    struct call *call = station->is_stopping ? NULL : calloc(1, sizeof *call);
    if (!call) {
        buf_release(&order->body);
        return station->is_stopping ? FAIL(fault, FAULT_STOPPING, "Weir is stopping.")
                                    : FAIL_NO_MEMORY(fault);
    }
    struct brief *brief = &call->brief;
    brief->ops = &ops;
    brief->station = station;
    brief->view = station_view(station);
    brief->view->users++;
    brief->key = order->key;
    brief->purpose = order->purpose;
    brief->tether = order->tether;
    brief->is_let_in = brief->takes_no_slot = order->is_weirs_own;
    brief->itinerary.ignores_health = order->purpose >= PURPOSE_TRIAL;
    call->id = call->next_id = order->id;
    call->started_ms = now_of(call);
    call->delayed_until_ms = call->again_ms = call->hedge_ms = call->heartbeat_ms = call->give_up_ms = NEVER;
    call->body = buf_take(&order->body);
    if (!intake_read(call, order, fault)) {
        call_free(call);
        return false;
    }
    witness_start(call);
    call->sink = sink;
    sink->call = call;
    list_append(&station->calls, &call->link);
    if (call->injected & INJECTED_DELAY)
        call->delayed_until_ms = call->started_ms + brief->itinerary.rule->fault.delay_ms;
    else
        set_out(call);
    brief->asking.tree = NULL;
    set_timer(call);
    return true;
}

/* Time. */

/* Whether it has come. If so, it is cleared. */
static bool has_come(const struct call *call, int64_t *due_ms) {
    bool is_due = !call->is_over && now_of(call) >= *due_ms;
    *due_ms = is_due ? NEVER : *due_ms;
    return is_due;
}

/* A caller's own deadline is like a hang-up, or it would be a way to have plain calls for next to nothing.
 * The operator's counts against a target that had most of the time and gave nothing. */
static void time_out(struct call *call, enum ending ending, int64_t allowed_ms) {
    struct sink *sink = call->sink;
    struct leg *live = live_leg(call);
    struct fault fault;
    fault_set(&fault, FAULT_UPSTREAM_TIMEOUT, NULL, "The call timed out: it did not end within %s.",
              duration_format(allowed_ms).text);
    bool runs_on = sink && !call->brief.asking.request.stream && live && live->attempt.fetch.delivered;
    if (call->has_callers_deadline && ending == ENDING_TIMED_OUT &&
        (runs_on || recall_is_needed(call->recall))) {
        call->leg = live ? live : call->leg;
        if (sink) {
            deliver_failure(call, ending, &fault);
            call_abandon(call);
        }
        return;
    }
    LEG_EACH (leg, call)
        if (ending == ENDING_TIMED_OUT && !call->has_callers_deadline && leg->state == LEG_SENT &&
            !leg->attempt.has_content && now_of(call) - (int64_t)leg->attempt.started_ms >= allowed_ms / 2)
            leg->failure = FAILURE_TIMEOUT;
    end(call, ending, &fault);
}

static void on_timer(struct timer *timer) {
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    bool is_paused = call->leg && call->leg->attempt.is_paused; /* then the silence is ours */
    int64_t allowed_ms = call->brief.deadline_ms - call->started_ms;
    bool is_late = has_come(call, &call->brief.deadline_ms),
         gives_up = has_come(call, &call->give_up_ms) && !is_paused;
    if ((is_late || gives_up) && call->finishing) {
        attempt_complete(&call->finishing->attempt);
    } else if (is_late || gives_up) {
        time_out(call, is_late ? ENDING_TIMED_OUT : ENDING_CANCELLED, allowed_ms);
    }
    if (has_come(call, &call->delayed_until_ms))
        set_out(call);
    if (has_come(call, &call->again_ms))
        go_on(call);
    if (call->recall && has_come(call, &call->recall->due_ms))
        recall_tick(call->recall);
    LEG_EACH (leg, call)
        if (has_come(call, &leg->due_ms))
            leg_tick(leg);
    if (has_come(call, &call->hedge_ms)) {
        call->has_hedged = true;
        start_leg(call, HEDGE, &(struct impasse){0});
    }
    if (has_come(call, &call->heartbeat_ms) && !is_paused && (live_leg(call) || call->recall)) {
        call->heartbeat_ms = heartbeat_due_ms(call);
        if (live_leg(call))
            send_heartbeat(call, live_leg(call));
        else
            send_plain_heartbeat(call);
    }
    set_timer(call);
}

/* End. */

/* Every call comes here, and only the first time counts. */
static void end(struct call *call, enum ending ending, const struct fault *fault) {
    if (call->is_over)
        return;
    call->is_over = true;
    if (ending != ENDING_COMPLETE && live_leg(call))
        call->leg = live_leg(call);
    LEG_EACH (leg, call) {
        leg_stop(leg, ending == ENDING_COMPLETE ? ENDING_CANCELLED : ending);
        call->pico_usd += leg->was_held ? leg->claim.entry.pico_usd : 0;
    }
    deliver_end(call, ending, fault);
    retire(call);
}
