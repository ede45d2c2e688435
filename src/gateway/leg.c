#include "gateway/leg.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "gateway/bill.h"
#include "gateway/cooldown.h"

enum {
    RECOUNT_MS = 10000,
    PACE_CHECK_MS = 20,      /* a shorter wait is taken whole, and a longer one is looked at again half way */
    BLIND_COOLDOWN_MS = 250, /* after a 429 that says nothing of when to come back */
    LONGEST_COOLDOWN_MS = 3600000,
};

static int64_t now_of(const struct leg *leg) {
    return station_now_ms(leg->brief->station);
}

static struct quotation quotation_of(const struct leg *leg) {
    const struct passage *passage = &leg->passage;
    const struct config *config = leg->brief->view->config;
    return (struct quotation){passage->request,
                              &passage->prompt,
                              passage->target,
                              passage->dialect,
                              passage_can_be_recounted(passage),
                              &config->catalog,
                              leg->guard,
                              config->admission.estimate_margin};
}

static void set_due(struct leg *leg, int64_t due_ms) {
    leg->due_ms = due_ms;
    leg->brief->ops->changed(leg);
}

/* Settle. */

static enum failure classify_complaint(struct leg *leg) {
    struct complaint complaint;
    attempt_read_complaint(&leg->attempt, &complaint);
    complaint_fini(&complaint);
    int status = leg->status = complaint.status;
    if (complaint.retry_after_ms && leg->retry_after_ms < 0)
        leg->retry_after_ms = complaint.retry_after_ms;
    if (complaint.is_of_account || complaint.is_too_long)
        return complaint.is_of_account ? FAILURE_ACCOUNT : FAILURE_TOO_LONG;
    /* A 403 or a 404 may be for the caller's content, or for the target's model. */
    if (status == 403 || status == 404 || status == 413 ||
        (status == 429 && (complaint.is_over_rate_alone || leg->forbids_retry)))
        return FAILURE_UNSUITED;
    return status == 429                                     ? FAILURE_THROTTLE
           : status >= 500 || status == 408 || status == 409 ? FAILURE_SERVER
                                                             : FAILURE_CALLER;
}

static enum failure classify(struct leg *leg, enum ending ending) {
    switch (ending) {
    case ENDING_REJECTED:
        return classify_complaint(leg);
    case ENDING_UNREACHABLE:
        return FAILURE_CONNECT;
    case ENDING_CUT:
        return FAILURE_RESET;
    case ENDING_TIMED_OUT:
        return FAILURE_TIMEOUT;
    case ENDING_INVALID:
        return FAILURE_SERVER;
    default:
        return FAILURE_NONE;
    }
}

static void judge_target(struct leg *leg) {
    int64_t now_ms = now_of(leg);
    bool is_throttled = leg->failure == FAILURE_THROTTLE;
    if (leg->attempt.started_ms && !leg->claim.is_free &&
        (is_throttled || (leg->failure == FAILURE_SERVER && leg->retry_after_ms > 0)))
        cooldown_start(leg->brief->station->gateway, leg->visit.target,
                       leg->retry_after_ms < 0 ? BLIND_COOLDOWN_MS
                                               : MIN(leg->retry_after_ms, LONGEST_COOLDOWN_MS));
    /* A caller can bring about an answer that can't be translated. */
    bool may_be_callers = leg->attempt.interpreter && leg->attempt.interpreter->problem;
    bool is_bad = leg->failure <= FAILURE_ACCOUNT && !is_throttled && !may_be_callers;
    bool is_good = leg->ending == ENDING_COMPLETE || leg->attempt.has_content;
    bool was_slow = leg->ending == ENDING_TIMED_OUT || leg->ending == ENDING_CANCELLED;
    bool counts = leg->attempt.started_ms && !leg->claim.is_free;
    if (counts && (is_good || was_slow))
        visit_time(&leg->visit, now_ms - (int64_t)leg->attempt.started_ms, !is_good, now_ms);
    visit_judge(&leg->visit,
                !counts   ? OUTCOME_UNKNOWN
                : is_bad  ? OUTCOME_BAD
                : is_good ? OUTCOME_GOOD
                          : OUTCOME_UNKNOWN,
                now_ms);
    const struct quote *quote = &leg->quote;
    bool was_guessed =
        !quote->is_counted && !quote->attached_tokens && !leg->passage.request->has_outside_input;
    struct farewell farewell = {
        leg->attempt.started_ms ? &leg->claim.entry.usage : NULL,
        was_guessed && counts && leg->attempt.reading.knows_input ? quote->input_estimate : 0,
        leg->failure == FAILURE_TIMEOUT && leg->brief->asking.request.stream && !is_good};
    visit_end(&leg->visit, farewell, now_ms);
}

static void log_settlement(const struct leg *leg) {
    const struct entry *entry = &leg->claim.entry;
    const struct str *parts = leg->claim.label.parts;
    if (leg->fault && leg->attempt.started_ms)
        LOG_ABOUT(LOG_WARN, LOG_IDS(leg->envelope.id, leg->brief), "%s", leg->fault->message);
    else if (leg->ending == ENDING_REJECTED && leg->status >= 500)
        LOG_ABOUT(LOG_WARN, LOG_IDS(leg->envelope.id, leg->brief), "The upstream \"%s\" answered %d.",
                  parts[LABEL_UPSTREAM].at, leg->status);
    if (entry->flags & ENTRY_PASSED_HOLD)
        LOG_ABOUT(LOG_WARN, LOG_IDS(leg->envelope.id, leg->brief),
                  "the provider billed $%s, which is more money or tokens than was held ($%s)",
                  money_format(entry->pico_usd).text, money_format(entry->held.in[UNIT_USD]).text);
    LOG_ABOUT(LOG_DEBUG, LOG_IDS(leg->envelope.id, leg->brief),
              "project %.*s, model %s, upstream %s, status %" PRId64 ", %" PRId64 " in, %" PRId64 " out, $%s",
              STR_SHOWN(parts[LABEL_PROJECT]), parts[LABEL_MODEL].at, parts[LABEL_UPSTREAM].at,
              entry->http_status, usage_input(&entry->usage), usage_output(&entry->usage),
              money_format(entry->pico_usd).text);
}

void leg_stop(struct leg *leg, enum ending ending) {
    if (leg->state == LEG_OVER)
        return;
    leg->state = LEG_OVER;
    leg->due_ms = NEVER;
    leg->ending = ending;
    leg->ended_ms = now_of(leg);
    attempt_stop(&leg->attempt, false);
    if ((leg->was_held = leg->claim.state == CLAIM_HELD)) {
        struct quotation asked = quotation_of(leg);
        bill_settle(&leg->claim, &asked, &leg->quote, &leg->attempt, ending);
        log_settlement(leg);
    }
    port_settle(&leg->claim);
    judge_target(leg);
    if (leg->recount)
        recount_cancel(leg->recount);
    if (leg->is_counting)
        census_cancel(&leg->census);
    else
        buf_release(&leg->passage.body);
}

static void conclude(struct leg *leg, enum ending ending, enum failure failure, const struct fault *fault) {
    static struct fault no_memory = {FAULT_OVERLOADED, NULL, "Weir is out of memory."};
    leg->failure = failure;
    if (fault)
        leg->fault = arena_alloc(&leg->passage.legend.arena, sizeof *fault);
    if (leg->fault && fault)
        *leg->fault = *fault;
    leg->fault = fault && !leg->fault ? &no_memory : leg->fault;
    leg_stop(leg, ending);
}

static void end(struct leg *leg, enum ending ending, enum failure failure, const struct fault *fault) {
    conclude(leg, ending, failure, fault);
    leg->brief->ops->ended(leg);
}

void leg_fini(struct leg *leg) {
    attempt_fini(&leg->attempt);
    passage_release(&leg->passage);
    buf_release(&leg->envelope.provider_id);
    buf_release(&leg->claim.marks);
}

/* Send. */

static struct leg *leg_of(struct attempt *attempt) {
    return CONTAINER_OF(attempt, struct leg, attempt);
}

static int64_t deadline_after(const struct leg *leg, int64_t timeout_ms) {
    return timeout_ms ? (int64_t)leg->attempt.started_ms + timeout_ms : NEVER;
}

static void on_events(struct attempt *attempt, struct str bytes, enum message_kind kind) {
    struct leg *leg = leg_of(attempt);
    if (attempt->has_content && !leg->visit.is_timed) {
        leg->first_content_ms = now_of(leg);
        visit_time(&leg->visit, now_of(leg) - (int64_t)attempt->started_ms, false, now_of(leg));
        if (leg->visit.is_probe) /* others should not wait for its end */
            visit_judge(&leg->visit, OUTCOME_GOOD, now_of(leg));
        leg->due_ms = deadline_after(leg, leg->stop.timeouts.per_try_ms);
    }
    leg->brief->ops->events(leg, bytes, kind);
}

static void on_advised(struct attempt *attempt, const struct advice *advice) {
    struct leg *leg = leg_of(attempt);
    leg->retry_after_ms = attempt->status >= 400 ? advice->retry_after_ms : -1;
    leg->forbids_retry = advice->forbids_retry;
    if (advice->has_limits && !leg->claim.is_free) /* counting has limits of its own */
        visit_take_advice(&leg->visit, advice, (int64_t)attempt->started_ms, now_of(leg));
}

static void on_attempt_ended(struct attempt *attempt, enum ending ending, const struct fault *fault) {
    bool is_pool_full = ending == ENDING_STOPPED && !attempt->fetch.delivered;
    end(leg_of(attempt), ending, is_pool_full ? FAILURE_UNSUITED : classify(leg_of(attempt), ending), fault);
}

static void send_off(struct leg *leg) {
    static const struct attempt_ops ops = {on_events, on_advised, on_attempt_ended};
    struct brief *brief = leg->brief;
    const struct passage *passage = &leg->passage;
    const struct upstream *upstream = passage->target->upstream;
    const struct timeouts *timeouts = &leg->stop.timeouts;
    int64_t cap = leg->claim.ticket.cap;
    leg->imposed_cap = cap < leg->quote.natural_cap ? cap : 0;
    struct edits edits = {
        .quoted_model = passage_quoted_model(passage),
        .cap = leg->quote.needs_cap || leg->imposed_cap ? cap : 0,
        .cap_name =
            passage->dialect->cap_name ? passage->dialect->cap_name : cap_field_names[upstream->cap_field],
        .asks_usage = upstream->stream_usage,
        .lowers_thinking =
            leg->imposed_cap || (passage->dialect != brief->asking.dialect && passage->dialect->requires_cap),
    };
    struct attempt *attempt = &leg->attempt;
    attempt->ops = &ops;
    attempt->departure = leg->visit.departure;
    attempt->asking = &brief->asking;
    attempt->passage = passage;
    attempt->envelope = &leg->envelope;
    attempt->marks = &leg->claim.marks;
    attempt->pool = view_pool(brief->view, upstream);
    attempt->fetch.idle_timeout_ms = timeouts->idle_ms;
    leg->state = LEG_SENT;
    struct fault fault;
    if (!attempt_start(attempt, &edits, &fault)) {
        end(leg, ENDING_STOPPED, FAILURE_NONE, &fault);
        return;
    }
    int64_t first_token_ms = deadline_after(leg, brief->asking.request.stream ? timeouts->first_token_ms : 0);
    set_due(leg, MIN(first_token_ms, deadline_after(leg, timeouts->per_try_ms)));
}

static void time_out(struct leg *leg) {
    int64_t per_try_ms = leg->stop.timeouts.per_try_ms;
    bool is_per_try = now_of(leg) >= deadline_after(leg, per_try_ms);
    struct fault fault;
    fault_set(&fault, FAULT_UPSTREAM_TIMEOUT, NULL, "The upstream \"%s\" timed out: it %s within %s.",
              leg->attempt.upstream->name.at, is_per_try ? "did not finish" : "sent no content",
              duration_format(is_per_try ? per_try_ms : leg->stop.timeouts.first_token_ms).text);
    end(leg, ENDING_TIMED_OUT, FAILURE_TIMEOUT, &fault);
}

/* Wait. */

static void keep_pace(struct leg *leg) {
    const struct ticket *ticket = &leg->claim.ticket;
    int64_t now_ms = now_of(leg), output = ticket->expected_tokens - leg->quote.input_estimate;
    struct pace demand = {{1, (double)ticket->expected_tokens, (double)output}};
    int64_t wait_ms = leg->claim.is_free ? 0 : visit_wait_ms(&leg->visit, demand, now_ms);
    if (wait_ms && now_ms + wait_ms > leg->patient_until_ms) {
        struct fault fault;
        leg->retry_after_ms = wait_ms;
        leg_explain_wait(wait_ms, &fault);
        end(leg, ENDING_STOPPED, FAILURE_UNSUITED, &fault);
    } else if (wait_ms || now_ms < leg->not_before_ms) {
        set_due(leg, MAX(now_ms + (wait_ms > PACE_CHECK_MS ? wait_ms / 2 : wait_ms), leg->not_before_ms));
    } else {
        visit_depart(&leg->visit, now_ms);
        send_off(leg);
    }
}

void leg_explain_wait(int64_t wait_ms, struct fault *fault) {
    fault_set(fault, FAULT_UPSTREAM_THROTTLED, NULL,
              "The provider's rate limit is reached. Please try again in %.3fs.", (double)wait_ms / 1000);
}

/* Hold. Most calls are admitted on the size of their bodies. One that isn't is counted, and asks again. */

static void on_counted(struct census *census);

static void count_prompt(struct leg *leg) {
    leg->census = (struct census){leg->passage.dialect, leg->passage.request,
                                  quote_encoding(leg->passage.target), .done = on_counted};
    leg->is_counting = true;
    census_start(&leg->census, leg->brief->station);
}

/* The provider has the last word, unless there is somewhere better to go. */
static bool may_not_fit(const struct leg *leg) {
    const struct target *target = leg->passage.target;
    int64_t text = leg->quote.input_estimate - leg->quote.attached_tokens;
    return (leg->quote.is_counted ? text : 2 * text) >
               target->facts.context_window * leg->passage.request->prompts &&
           !leg->claim.is_free && itinerary_has_roomier(&leg->brief->itinerary, target);
}

static bool ask_for_hold(struct leg *leg) {
    struct quotation asked = quotation_of(leg);
    struct fault fault;
    enum verdict verdict = quote_make(&asked, &leg->quote, &leg->claim, &fault);
    bool is_doubtful = verdict == VERDICT_GRANTED && may_not_fit(leg);
    if (is_doubtful && leg->quote.is_counted) {
        (void)FAIL_FIELD(&fault, "messages", "This prompt is too long for the model's context window.");
        conclude(leg, ENDING_STOPPED, FAILURE_TOO_LONG, &fault);
    } else if (verdict == VERDICT_REFUSED) {
        conclude(leg, ENDING_STOPPED, leg->claim.ticket.is_repeat ? FAILURE_UNSUITED : FAILURE_NONE, &fault);
    } else if (verdict == VERDICT_COUNT_FIRST || is_doubtful) {
        count_prompt(leg);
    } else {
        port_hold(leg->brief->station->port, &leg->claim);
    }
    return leg->state != LEG_OVER;
}

/* For a client that asked only for the count, of a provider that gives none. */
static void answer_with_count(struct leg *leg) {
    struct quotation asked = quotation_of(leg);
    buf_printf(&leg->attempt.reply, "{\"%s\":%" PRId64 "}", leg->brief->asking.dialect->count_name,
               quote_estimate_input(&asked));
    leg->attempt.status = 200;
    leg->attempt.is_json = true;
    end(leg, ENDING_COMPLETE, FAILURE_NONE, NULL);
}

static void end_for_memory(struct leg *leg) {
    struct fault fault;
    (void)FAIL_NO_MEMORY(&fault);
    end(leg, ENDING_STOPPED, FAILURE_NONE, &fault);
}

static void on_counted(struct census *census) {
    struct leg *leg = CONTAINER_OF(census, struct leg, census);
    leg->is_counting = false;
    leg->passage.prompt.is_counted = true;
    leg->passage.prompt.count = census->count;
    leg->passage.prompt.encoding = census->encoding;
    if (leg->state == LEG_OVER)
        leg->brief->ops->changed(leg);
    else if (!census->ok)
        end_for_memory(leg);
    else if (leg->claim.state == CLAIM_HELD)
        answer_with_count(leg);
    else if (!ask_for_hold(leg))
        leg->brief->ops->ended(leg);
}

static void on_recounted(void *context, int64_t tokens) {
    struct leg *leg = context;
    leg->recount = NULL;
    leg->due_ms = NEVER;
    leg->passage.prompt.is_recounted = true;
    leg->passage.prompt.providers_count = tokens;
    if (!ask_for_hold(leg))
        leg->brief->ops->ended(leg);
}

static void start_recount(struct leg *leg) {
    struct brief *brief = leg->brief;
    leg->recount = recount_start(&leg->passage, &brief->asking, brief->station,
                                 view_pool(brief->view, leg->stop.target->upstream), on_recounted, leg);
    if (leg->recount)
        set_due(leg, now_of(leg) + RECOUNT_MS);
    else
        end_for_memory(leg);
}

static void end_refused(struct leg *leg) {
    struct fault fault;
    ticket_explain(&leg->claim.ticket, &fault);
    size_t len = strlen(fault.message);
    if (fault.kind == FAULT_BUDGET_EXCEEDED && !leg->passage.prompt.providers_count &&
        (leg->passage.request->has_outside_input || leg->stop.target->facts.runs_tools))
        snprintf(fault.message + len, sizeof fault.message - len,
                 " Files, links and a provider's own tools can fill the context window, so all %" PRId64
                 " tokens of it are held.",
                 leg->quote.input_bound);
    end(leg, ENDING_STOPPED, leg->claim.ticket.is_repeat ? FAILURE_UNSUITED : FAILURE_NONE, &fault);
}

static void on_decided(struct claim *claim) {
    struct leg *leg = CONTAINER_OF(claim, struct leg, claim);
    enum verdict verdict = claim->ticket.verdict;
    bool counts_itself = claim->is_free && (leg->passage.dialect != leg->brief->asking.dialect ||
                                            !passage_can_be_recounted(&leg->passage));
    if (verdict == VERDICT_AFFORDABLE) {
        end(leg, ENDING_COMPLETE, FAILURE_NONE, NULL);
    } else if (verdict == VERDICT_COUNT_FIRST || (verdict == VERDICT_GRANTED && counts_itself)) {
        count_prompt(leg);
    } else if (verdict == VERDICT_GRANTED) {
        leg->state = LEG_PACING;
        leg->patient_until_ms =
            MIN(now_of(leg) + MIN(leg->stop.retry.max_wait_ms, leg_patience_ms(leg->brief)),
                leg->brief->deadline_ms);
        keep_pace(leg);
    } else if (verdict == VERDICT_RECOUNT) {
        start_recount(leg);
    } else if (verdict == VERDICT_DOWNGRADE) {
        end(leg, ENDING_STOPPED, FAILURE_NONE, NULL);
    } else {
        end_refused(leg);
    }
}

void leg_tick(struct leg *leg) {
    if (leg->state == LEG_PACING) {
        keep_pace(leg);
    } else if (leg->state == LEG_SENT) {
        time_out(leg);
    } else if (leg->recount) {
        recount_cancel(leg->recount);
        on_recounted(leg, 0);
    }
}

/* Prepare. */

bool leg_start(struct leg *leg, int64_t downgrade_at) {
    struct brief *brief = leg->brief;
    const struct model *model = leg->stop.stage->model;
    const struct target *target = leg->stop.target;
    leg->due_ms = NEVER;
    leg->failure = FAILURE_NONE;
    leg->retry_after_ms = -1;
    leg->not_before_ms = now_of(leg) + leg->stop.backoff_ms;
    leg->attempt.station = brief->station;
    leg->passage.span = trace_attempt_span(&brief->asking.trace, leg->claim.entry.id % ID_ATTEMPTS);
    leg->envelope.model = model->name;
    leg->claim.decided = on_decided;
    leg->claim.ticket.key = brief->key;
    leg->claim.ticket.downgrade_at = downgrade_at;
    leg->claim.ticket.day_limit = brief->tether ? brief->tether->day_limit : NULL;
    leg->claim.ticket.is_let_in = brief->is_let_in;
    leg->claim.ticket.takes_no_slot = brief->takes_no_slot;
    leg->claim.ticket.is_background = brief->purpose == PURPOSE_JOB;
    leg->claim.ticket.is_trial = brief->purpose >= PURPOSE_TRIAL;
    leg->claim.ticket.is_quote = brief->purpose == PURPOSE_QUOTE;
    leg->claim.ticket.is_repeat = leg->claim.entry.id % ID_ATTEMPTS != 0;
    leg->claim.label = (struct label){{brief->key->parent->name, brief->key->name, model->name,
                                       target->upstream->name, target->model, brief->tag, brief->user}};
    visit_begin(&leg->visit, target, &model->traffic.breaker, leg->claim.ticket.is_repeat,
                leg->claim.ticket.is_trial, now_of(leg));

    struct fault fault;
    if (passage_prepare(&leg->passage, &brief->asking, target, brief->station, &fault))
        return ask_for_hold(leg);
    conclude(leg, ENDING_STOPPED, fault.kind == FAULT_BAD_REQUEST ? FAILURE_UNSUITED : FAILURE_NONE, &fault);
    return false;
}
