#include "review/reviewer.h"

#include <stdlib.h>

#include "jobs/event.h"
#include "review/reply.h"
#include "review/telling.h"

enum {
    LEAST_PAUSE_MS = 250, /* after a limit has turned a call away */
    LONGEST_PAUSE_MS = 5000,
    SPARE_ATTEMPTS = 3, /* that may be billed and fail, where the token limit has room for them */
    MOST_REPLY_BYTES = 8 << 20,
};

struct reviewer;

/* One part's call. */
struct sitting {
    struct sink sink;
    struct reviewer *reviewer;
    const struct part *part;
    struct list link; /* in `waiting` or `flying` */
    struct tether tether;
    int64_t cap, held_tokens;
    bool has_schema;
    struct str failure; /* that its finish reason shows */
    struct sse_reader stream;
    struct buf padded;
    struct reply_reader reply;
};

struct reviewer {
    struct run *run;
    struct review_sequel *sequel; /* may be NULL */
    struct station *station;
    struct view *view;
    struct review review;
    struct telling telling;
    uv_work_t planning;
    bool is_planning, is_planned;
    struct fault planning_fault;

    struct list waiting, flying;
    int64_t flying_count;
    int64_t waiting_count;
    int64_t input_excess;   /* the most by which the provider has counted a prompt above its estimate */
    int64_t waiting_tokens; /* the least that those which wait will need */
    bool lacks_schema;      /* the provider has refused one */
    struct task turn;
    struct timer pause;
    int64_t pause_ms; /* it doubles until a call goes through */

    bool is_leaving; /* no more calls are made, and `fault` is the run's */
    struct fault fault;
};

struct order review_order(const struct review *review, const struct form *form, struct buf *lines) {
    struct order order = order_from(form);
    buf_append(lines, STR("x-weir-cache: off\r\n")); /* reuse is exact, and never by likeness alone */
    buf_append(lines, form->routing_headers);
    order.key = review->key;
    order.heading.kept = buf_str(lines);
    return order;
}

static void go_on_soon(struct reviewer *reviewer) {
    loop_defer(reviewer->station->loop, &reviewer->turn);
}

static void leave(struct reviewer *reviewer, const struct fault *fault) {
    if (!reviewer->is_leaving)
        reviewer->fault = *fault;
    reviewer->is_leaving = true;
    go_on_soon(reviewer);
}

static int64_t least_tokens(const struct sitting *sitting) {
    return sitting->part->input_tokens + sitting->reviewer->review.terms.least_cap;
}

static void queue_up(struct sitting *sitting) {
    list_append(&sitting->reviewer->waiting, &sitting->link);
    sitting->reviewer->waiting_count++;
    sitting->reviewer->waiting_tokens += least_tokens(sitting);
}

/* Hear. */

static struct sitting *sitting_of(struct sink *sink) {
    return CONTAINER_OF(sink, struct sitting, sink);
}

/* A note on the review may be about any file of its part, so it can be kept only with one that is alone. */
static void keep_finding(struct sitting *sitting, struct finding finding) {
    struct reviewer *reviewer = sitting->reviewer;
    tell_finding(&reviewer->telling, &finding);
    ARRAY_EACH (piece, sitting->part->pieces) {
        if (finding.file && finding.file != piece->file)
            continue;
        bool can_keep = finding.message.at && (finding.file || sitting->part->pieces.count == 1);
        struct finding *kept = can_keep ? arena_alloc(&reviewer->review.arena, sizeof *kept) : NULL;
        piece->file->is_unfit |= !kept;
        if (kept) {
            *kept = finding;
            kept->next = piece->file->findings;
            piece->file->findings = kept;
        }
    }
}

static void hear_event(struct sitting *sitting, const struct json *event, struct buf *escaped) {
    struct str reason = json_escaped(JSON_GET(json_first(JSON_GET(event, "choices")), "finish_reason"));
    gather_text(&chat_dialect, event, true, escaped);
    if (reason.len && !str_is_among(reason, "stop eos end_turn"))
        sitting->failure = str_equal(reason, STR("length"))
                               ? STR("the model's reply was cut off at its cap on output")
                               : STR("the provider stopped the model's reply");
}

static void on_open(struct sink *sink, const struct call *call) {
    (void)call;
    telling_begin(&sitting_of(sink)->reviewer->telling);
}

static bool on_write(struct sink *sink, struct str events) {
    struct sitting *sitting = sitting_of(sink);
    struct json_reader *json = sitting->reviewer->run->crew->json;
    struct buf escaped = {0};
    struct sse_block block;
    sitting->padded.len = 0;
    buf_append(&sitting->padded, events);
    for (events = buf_str(&sitting->padded); sse_read(&sitting->stream, &events, &block) == SSE_BLOCK;)
        if (block.data.len)
            hear_event(sitting, json_read(json, block.data, JSON_REPLY_LIMITS, &(struct fault){0}), &escaped);
    json_unescape(&sitting->reply.text, escaped.failure ? STR("") : buf_str(&escaped));
    sitting->reply.has_junk |= escaped.failure || sitting->padded.failure;
    buf_release(&escaped);
    for (const struct json *said; (said = reply_next(&sitting->reply, json));)
        keep_finding(sitting, reply_anchor(said, sitting->part, &sitting->reviewer->review.arena));
    return true;
}

/* Settle. */

static void land(struct sitting *sitting, const struct call *call) {
    struct reviewer *reviewer = sitting->reviewer;
    struct review_usage *usage = &reviewer->telling.usage;
    struct usage used = call ? call_usage(call) : (struct usage){0};
    int64_t pico_usd = call ? saturate(call->pico_usd) : 0, all = 0;
    usage->input_tokens += usage_input(&used);
    usage->output_tokens += usage_output(&used);
    usage->pico_usd = saturate((int128)usage->pico_usd + pico_usd);
    usage->held_tokens -= sitting->held_tokens;
    reviewer->run->pico_usd = saturate((int128)reviewer->run->pico_usd + pico_usd);
    reviewer->run->call_id = call && call->attempts ? call->id : reviewer->run->call_id;
    ARRAY_EACH (piece, sitting->part->pieces)
        all += piece->tokens;
    ARRAY_EACH (piece, sitting->part->pieces) {
        piece->file->pico_usd += saturate((int128)pico_usd * piece->tokens / MAX(all, 1));
        piece->file->tokens +=
            saturate((int128)(usage_input(&used) + usage_output(&used)) * piece->tokens / MAX(all, 1));
    }
    list_remove(&sitting->link);
    reviewer->flying_count--;
    sse_reader_fini(&sitting->stream);
    buf_release(&sitting->padded);
    reply_fini(&sitting->reply);
    telling_note_usage(&reviewer->telling);
    go_on_soon(reviewer);
}

/* `failure` is empty if the model saw the whole part, and all that it said was read. */
static void conclude(struct sitting *sitting, struct str failure) {
    struct reviewer *reviewer = sitting->reviewer;
    struct str reason =
        failure.len ? arena_copy(&reviewer->review.arena, utf8_beginning(failure, 500)) : failure;
    telling_begin(&reviewer->telling);
    ARRAY_EACH (piece, sitting->part->pieces) {
        struct review_file *file = piece->file;
        if (failure.len && file->status != FILE_FAILED) {
            file->status = FILE_FAILED;
            file->reason = reason.at ? reason : STR("out of memory");
        }
        if (--file->pieces_left)
            continue;
        if (file->status == FILE_PENDING) {
            file->status = FILE_REVIEWED;
            reuse_store(&reviewer->review, file);
        }
        tell_file(&reviewer->telling, file);
    }
}

static void on_close(struct sink *sink, const struct call *call) {
    struct sitting *sitting = sitting_of(sink);
    const struct leg *leg = call->leg;
    bool is_lesser =
        !digest_equal(&leg->stop.stage->model->identity, &sitting->reviewer->review.terms.model->identity);
    ARRAY_EACH (piece, sitting->part->pieces) {
        piece->file->is_unfit |= is_lesser;
        if (is_lesser && piece->file->status != FILE_FAILED)
            piece->file->reason = STR("a fallback or a cheaper model reviewed it");
    }
    struct str failure = leg->stop.target->upstream->provider->is_simulated
                             ? STR("only the simulated model answered")
                         : sitting->failure.len || reply_is_whole(&sitting->reply)
                             ? sitting->failure
                             : STR("the model's reply could not be read as findings");
    struct reviewer *reviewer = sitting->reviewer;
    reviewer->input_excess =
        MAX(reviewer->input_excess, usage_input(&leg->claim.entry.usage) - sitting->part->input_tokens);
    reviewer->pause_ms = 0;
    timer_clear(&reviewer->pause); /* what it gives back may make room */
    land(sitting, call);
    conclude(sitting, failure);
}

/* Not every provider takes a schema, and each says so in its own words. */
static bool try_without_schema(struct sitting *sitting, int status) {
    if (!sitting->has_schema || (status != 400 && status != 422))
        return false;
    sitting->reviewer->lacks_schema = true;
    queue_up(sitting);
    return true;
}

static void on_reply(struct sink *sink, const struct call *call, const struct answer *answer) {
    struct sitting *sitting = sitting_of(sink);
    bool has_spoken = sitting->reply.text.len;
    struct complaint complaint;
    complaint_read(&complaint, answer->status,
                   answer->is_json ? json_read(sitting->reviewer->run->crew->json, answer->body,
                                               JSON_REPLY_LIMITS, &(struct fault){0})
                                   : NULL,
                   answer->body);
    land(sitting, call);
    if (has_spoken || !try_without_schema(sitting, complaint.status))
        conclude(sitting, complaint.message.len ? complaint.message : STR("the provider refused the call"));
    complaint_fini(&complaint);
}

/* The review was let in on the least cap, and a larger one may not fit. */
static bool try_with_lower_cap(struct sitting *sitting, const struct fault *fault) {
    struct terms *terms = &sitting->reviewer->review.terms;
    bool is_too_large = fault->kind == FAULT_BUDGET_EXCEEDED || fault->kind == FAULT_OVER_GUARD ||
                        fault->kind == FAULT_OVER_RATE_LIMIT;
    if (!is_too_large || sitting->cap <= terms->least_cap)
        return false;
    terms->cap = MIN(terms->cap, MAX(sitting->cap / 2, terms->least_cap));
    queue_up(sitting);
    return true;
}

static void pause_for(struct reviewer *reviewer, const struct fault *fault) {
    if (!reviewer->pause.due_ms)
        reviewer->pause_ms = MIN(MAX(2 * reviewer->pause_ms, LEAST_PAUSE_MS), LONGEST_PAUSE_MS);
    int64_t known_ms =
        fault->kind == FAULT_BUDGET_EXCEEDED ? 0 : MIN(reviewer->run->retry_in_ms, LONGEST_PAUSE_MS);
    timer_set(&reviewer->pause, known_ms                 ? MAX(known_ms, LEAST_PAUSE_MS)
                                : reviewer->flying_count ? LEAST_PAUSE_MS
                                                         : reviewer->pause_ms);
    if (!reviewer->flying_count)
        telling_note_wait(&reviewer->telling, fault);
}

static bool never_fits(const struct call *call, const struct fault *fault) {
    const struct obstacle *obstacle =
        call && fault->kind == FAULT_BUDGET_EXCEEDED ? call_obstacle(call) : NULL;
    return obstacle && obstacle->budget &&
           (obstacle->refills_at_ms == NEVER || obstacle->needed > obstacle->budget->limit);
}

/* A review that has paid for something waits out a limit where it is, lest it pay again. One that hasn't
 * gives up its place. */
static void on_fail(struct sink *sink, const struct call *call, const struct fault *fault) {
    struct sitting *sitting = sitting_of(sink);
    struct reviewer *reviewer = sitting->reviewer;
    enum run_outcome outcome = run_outcome_of(fault);
    land(sitting, call);
    bool has_paid = reviewer->telling.has_begun || reviewer->flying_count;
    if (try_with_lower_cap(sitting, fault) ||
        (fault->kind == FAULT_BAD_REQUEST && try_without_schema(sitting, 400)))
        return;
    if (outcome < RUN_INTERRUPTED || (reviewer->telling.has_begun && never_fits(call, fault))) {
        conclude(sitting, str_from(fault->message));
        return;
    }
    queue_up(sitting);
    reviewer->run->retry_in_ms = call ? run_retry_in_ms(call, fault) : 0;
    if (outcome == RUN_INTERRUPTED || !has_paid || reviewer->run->crew->keeper->is_draining)
        leave(reviewer, fault);
    else
        pause_for(reviewer, fault);
}

/* Send. */

static void send_off(struct sitting *sitting) {
    static const struct sink_ops ops = {on_reply, on_fail,  on_open,
                                        on_write, on_close, .takes_errors_whole = true};
    struct reviewer *reviewer = sitting->reviewer;
    struct buf lines = {0};
    struct fault fault;
    struct order order = review_order(&reviewer->review, &reviewer->run->form, &lines);
    order.id = port_new_id(reviewer->station->port);
    order.purpose = PURPOSE_JOB;
    order.tether = &sitting->tether;
    sitting->sink.ops = &ops;
    sitting->tether.day_limit = review_day_limit(&reviewer->review);
    sitting->failure = STR("");
    sitting->has_schema = !reviewer->lacks_schema;
    sitting->reply = (struct reply_reader){.text.ceiling = MOST_REPLY_BYTES};
    sse_reader_init(&sitting->stream, SIZE_MAX, NULL);
    list_append(&reviewer->flying, &sitting->link);
    reviewer->flying_count++;
    reviewer->telling.usage.held_tokens += sitting->held_tokens;
    telling_note_usage(&reviewer->telling);
    prompt_write_request(&reviewer->review, sitting->part, sitting->cap, sitting->has_schema, &order.body);
    if (order.body.failure || lines.failure) {
        buf_release(&order.body);
        (void)FAIL_NO_MEMORY(&fault);
        on_fail(&sitting->sink, NULL, &fault);
    } else if (!call_start(reviewer->station, &order, &sitting->sink, &fault)) {
        on_fail(&sitting->sink, NULL, &fault);
    }
    buf_release(&lines);
}

/* Sets tokens aside for the next part, and leaves enough for those after it. Returns false if it must wait.
 */
static bool send_next(struct reviewer *reviewer) {
    struct sitting *sitting = CONTAINER_OF(reviewer->waiting.next, struct sitting, link);
    const struct terms *terms = &reviewer->review.terms;
    const struct review_usage *usage = &reviewer->telling.usage;
    int64_t left = terms->token_limit - usage->input_tokens - usage->output_tokens - usage->lost_tokens -
                   usage->held_tokens - reviewer->flying_count * reviewer->input_excess;
    int64_t needed = reviewer->waiting_tokens + reviewer->waiting_count * reviewer->input_excess;
    /* Half is left, for the case that a crash takes all that is set aside. */
    int64_t sharers = MIN(reviewer->view->config->review.parallel, (int64_t)reviewer->review.parts.count);
    int64_t surplus = MAX(left - needed, 0) / 2 / sharers;
    if (left < needed && reviewer->flying_count)
        return false;
    list_remove(&sitting->link);
    reviewer->waiting_tokens -= least_tokens(sitting);
    reviewer->waiting_count--;
    if (left < least_tokens(sitting) + reviewer->input_excess) {
        conclude(sitting, STR("the review reached its per_review_token_limit"));
        return true;
    }
    sitting->cap = MIN(terms->cap, terms->least_cap + surplus);
    surplus -= sitting->cap - terms->least_cap;
    sitting->held_tokens = sitting->part->input_tokens + sitting->cap;
    sitting->tether.spare_tokens = MIN(surplus, SPARE_ATTEMPTS * sitting->held_tokens);
    sitting->held_tokens += sitting->tether.spare_tokens;
    send_off(sitting);
    return true;
}

/* End. */

static void on_closed(struct timer *pause) {
    free(CONTAINER_OF(pause, struct reviewer, pause));
}

/* It is no call, so its id is not the first of one. */
static void record_saving(const struct reviewer *reviewer) {
    const struct review *review = &reviewer->review;
    const struct form *form = &reviewer->run->form;
    struct entry entry = {.id = port_new_id(reviewer->station->port) + 1,
                          .ending = ENDING_COMPLETE,
                          .flags = ENTRY_HIT,
                          .at_ms = calendar_now_us() / 1000,
                          .saved = review->saved};
    struct label label = {
        {review->key->parent->name, review->key->name,
         review->terms.model->name, [LABEL_TAG] = utf8_beginning(form->tag, LABEL_PART_BYTES),
         utf8_beginning(form->user, LABEL_PART_BYTES)}};
    if (review->saved.in[UNIT_TOKENS])
        port_record(reviewer->station->port, review->key, &entry, &label);
}

static void hand_over(struct run *run, struct review_sequel *sequel, enum run_outcome outcome,
                      const struct fault *fault) {
    if (sequel)
        sequel->go_on(sequel, outcome, fault);
    else if (fault)
        run_fail(run, fault);
    else
        run_end(run, outcome);
}

static void finish(struct reviewer *reviewer) {
    struct run *run = reviewer->run;
    run->stop = NULL;
    if (reviewer->is_leaving) {
        telling_note_usage(&reviewer->telling); /* it waits here no longer */
        hand_over(run, reviewer->sequel, RUN_UNDER_WAY, &reviewer->fault);
    } else {
        record_saving(reviewer);
        hand_over(run, reviewer->sequel, telling_end(&reviewer->telling), NULL);
    }
    list_remove(&reviewer->turn.link);
    findings_fini(&reviewer->telling.findings);
    review_fini(&reviewer->review);
    station_leave_view(reviewer->station, reviewer->view);
    timer_close(&reviewer->pause, on_closed);
}

static void on_turn(struct task *turn) {
    struct reviewer *reviewer = CONTAINER_OF(turn, struct reviewer, turn);
    struct fault fault;
    if (!list_is_empty(&reviewer->waiting) && !run_check_key(reviewer->run, &fault))
        leave(reviewer, &fault);
    while (!reviewer->is_leaving && !reviewer->pause.due_ms && !list_is_empty(&reviewer->waiting) &&
           reviewer->flying_count < reviewer->view->config->review.parallel && send_next(reviewer))
        continue;
    if (!reviewer->is_planning && !reviewer->flying_count &&
        (reviewer->is_leaving || list_is_empty(&reviewer->waiting)))
        finish(reviewer);
}

static void on_pause_over(struct timer *pause) {
    go_on_soon(CONTAINER_OF(pause, struct reviewer, pause));
}

static void on_stop(void *context) {
    struct reviewer *reviewer = context;
    struct fault fault;
    fault_set(&fault, FAULT_STOPPING, NULL, "The review was stopped.");
    leave(reviewer, &fault);
    LIST_EACH (link, &reviewer->flying)
        call_cancel(CONTAINER_OF(link, struct sitting, link)->sink.call);
}

/* Plan, on another thread. */

static void on_planning(uv_work_t *work) {
    struct reviewer *reviewer = CONTAINER_OF(work, struct reviewer, planning);
    reviewer->is_planned =
        review_plan(&reviewer->review, buf_str(&reviewer->run->body), &reviewer->planning_fault);
}

static void on_planned(uv_work_t *work, int status) {
    (void)status;
    struct reviewer *reviewer = CONTAINER_OF(work, struct reviewer, planning);
    struct review *review = &reviewer->review;
    reviewer->is_planning = false;
    buf_release(&reviewer->run->body);
    struct sitting *sittings =
        reviewer->is_planned ? arena_alloc(&review->arena, review->parts.count * sizeof *sittings) : NULL;
    if (reviewer->is_planned && !sittings)
        (void)FAIL_NO_MEMORY(&reviewer->planning_fault);
    if (!sittings)
        leave(reviewer, &reviewer->planning_fault);
    for (size_t i = 0; sittings && i < review->parts.count; i++) {
        sittings[i] = (struct sitting){.reviewer = reviewer, .part = &review->parts.at[i]};
        queue_up(&sittings[i]);
    }
    go_on_soon(reviewer);
}

void reviewer_start(struct run *run) {
    reviewer_start_before(run, NULL);
}

void reviewer_start_before(struct run *run, struct review_sequel *sequel) {
    struct station *station = run->crew->station;
    struct reviewer *reviewer = calloc(1, sizeof *reviewer);
    if (!reviewer) {
        struct fault fault;
        (void)FAIL_NO_MEMORY(&fault);
        hand_over(run, sequel, RUN_UNDER_WAY, &fault);
        return;
    }
    reviewer->run = run;
    reviewer->sequel = sequel;
    reviewer->station = station;
    reviewer->view = station_view(station);
    reviewer->view->users++;
    reviewer->review = (struct review){reviewer->view->config, station->gateway->cache, run->key,
                                       order_from(&run->form).heading, .asked_ms = run->job.id / 1000};
    reviewer->telling = (struct telling){run, .review = &reviewer->review};
    reviewer->turn.run = on_turn;
    list_init(&reviewer->waiting);
    list_init(&reviewer->flying);
    timer_init(&reviewer->pause, station->loop, on_pause_over);
    telling_recall_usage(&reviewer->telling);
    run->stop = on_stop;
    run->stop_context = reviewer;
    reviewer->is_planning = true;
    uv_queue_work(&station->loop->uv, &reviewer->planning, on_planning, on_planned);
}
