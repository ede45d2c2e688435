/* Finding an answer in the cache, or in another call's flight, and serving it. */
#include "gateway/recall.h"

#include <stdlib.h>

#include "cache/fingerprint.h"
#include "gateway/seeker.h"

enum {
    MOST_FLIGHTS_JOINED = 2 /* or calls that all fail would do so one after another */
};

static struct freshness freshness_of(const struct recall *recall) {
    return (struct freshness){calendar_now_us() / 1000, recall->directives.max_age_ms};
}

/* Read. */

static bool read_directives(const struct heading *heading, struct directives *directives,
                            struct fault *fault) {
    struct buf value = {0};
    heading_join(heading, STR("cache-control"), &value);
    bool ok = value.failure ? FAIL_NO_MEMORY(fault) : directives_read(buf_str(&value), directives, fault);
    buf_release(&value);
    return ok;
}

/* The same words may ask something else of a conversation that has moved on, or of a link; and a provider's
 * tools may do things. */
static bool can_be_cached(const struct request *request, const struct model *model) {
    ARRAY_EACH (target, model->targets)
        if (target->facts.runs_tools)
            return false;
    return (request->action == ACTION_ANSWER || request->action == ACTION_STREAM) &&
           !request->has_shifting_input;
}

static void on_roused(struct seat *seat);

static bool identify(struct recall *recall, const struct heading *heading, bool is_semantic) {
    struct brief *brief = recall->brief;
    const struct asking *asking = &brief->asking;
    struct circumstances circumstances = {
        brief->key->parent->name, &recall->model->identity,
        asking->dialect->id,      asking->headers,
        asking->is_beta,          heading_header(heading, STR("x-weir-cache-context"))};
    const struct json *subject = fingerprint_subject(circumstances.dialect, asking->tree);
    struct digest context;
    if (!shortcuts_fingerprint(&brief->station->shortcuts, &circumstances, asking->tree, subject, &context,
                               &recall->key))
        return false;
    if (asking->dialect == &embeddings_dialect) {
        recall->inputs = subject && !asking->request.attachments
                             ? inputs_new(recall->model, &context, asking->tree, subject)
                             : NULL;
        return recall->is_exact;
    }
    recall->echoes = echoes_of(asking->dialect, asking->tree);
    recall->seeker = is_semantic && subject ? seeker_new(brief, recall->model, &context, subject) : NULL;
    return true;
}

bool recall_new(struct brief *brief, const struct model *model, const struct heading *heading,
                struct recall **made, struct fault *fault) {
    const struct config_cache *bounds = &brief->view->config->cache;
    const struct request *request = &brief->asking.request;
    enum cache_switch wanted;
    if (!cache_switch_read(heading_header(heading, STR("x-weir-cache")), &wanted, fault))
        return false;
    bool is_semantic = model->cache.semantic.embedder.len && wanted != CACHE_EXACT_ONLY;
    bool takes_similar = is_semantic && !model->cache.semantic.is_shadow;
    bool is_exact = model->cache.is_exact || wanted != CACHE_AS_CONFIGURED || takes_similar;
    if (wanted == CACHE_OFF || !(is_exact || is_semantic) || !bounds->max_bytes ||
        !can_be_cached(request, model))
        return true;
    int64_t ttl_ms = model->cache.ttl_ms > 0 ? model->cache.ttl_ms : bounds->ttl_ms;
    struct directives directives = {true, ttl_ms};
    if (!read_directives(heading, &directives, fault))
        return false;
    struct recall *recall = brief->purpose < PURPOSE_TRIAL ? calloc(1, sizeof *recall) : NULL;
    if (!recall)
        return true;
    recall->state = RECALL_FETCHING;
    recall->due_ms = NEVER;
    recall->brief = brief;
    recall->cache = brief->station->gateway->cache;
    recall->era = cache_era(recall->cache, brief->key->parent->name);
    recall->model = model;
    recall->directives = directives;
    recall->ttl_ms = ttl_ms;
    recall->is_exact = is_exact;
    recall->takes_similar = takes_similar;
    recall->seat.loop = brief->station->loop;
    recall->seat.form = !request->stream       ? FORM_PLAIN
                        : request->wants_usage ? FORM_STREAM_WITH_USAGE
                                               : FORM_STREAM;
    recall->seat.roused = on_roused;
    if (identify(recall, heading, is_semantic))
        *made = recall;
    else
        recall_free(recall);
    return true;
}

void recall_free(struct recall *recall) {
    if (!recall)
        return;
    seeker_leave(recall->seeker, NULL);
    inputs_free(recall->inputs);
    memo_drop(recall->memo);
    transcript_fini(&recall->transcript);
    buf_release(&recall->space);
    free(recall);
}

/* Serve. An answer from the cache costs nothing, but is still a request to the rate limits. */

static void follow(struct recall *recall);
static void seek(struct recall *recall);

static void on_decided(struct claim *claim) {
    struct recall *recall = CONTAINER_OF(claim, struct recall, claim);
    struct fault fault;
    recall->brief->is_let_in = claim->ticket.verdict == VERDICT_GRANTED;
    port_settle(claim);
    if (!recall->brief->is_let_in) {
        ticket_explain(&claim->ticket, &fault);
        recall->source = 0;
        recall->ops->ended(recall, ENDING_STOPPED, &fault);
    } else if (recall->memo) {
        recall->ops->ended(recall, ENDING_COMPLETE, NULL);
    } else if (recall->source != ENTRY_JOINED) {
        seek(recall);
    } else {
        recall->state = RECALL_WAITING;
        follow(recall);
    }
}

static void ask_leave(struct recall *recall) {
    const struct brief *brief = recall->brief;
    recall->state = RECALL_ASKING;
    recall->claim.ticket =
        (struct ticket){brief->key, .takes_no_slot = true, .is_background = brief->purpose == PURPOSE_JOB};
    recall->claim.is_free = true;
    recall->claim.decided = on_decided;
    port_hold(brief->station->port, &recall->claim);
}

/* It takes over the hold on the memo. */
static void serve(struct recall *recall, struct memo *memo, int64_t source) {
    if (recall->seat.is_pilot)
        flight_land(&recall->seat, memo, source == ENTRY_SEMANTIC);
    flight_leave(&recall->seat);
    recall->memo = memo;
    recall->source = source;
    if (recall->brief->is_let_in)
        recall->ops->ended(recall, ENDING_COMPLETE, NULL);
    else
        ask_leave(recall);
}

/* Look. */

static void miss(struct recall *recall) {
    recall->state = RECALL_FETCHING;
    recall->ops->missed(recall);
}

static void on_sought(void *context, struct memo *memo, float similarity) {
    struct recall *recall = context;
    recall->due_ms = NEVER;
    recall->similarity = similarity;
    if (memo)
        serve(recall, memo_hold(memo), ENTRY_SEMANTIC);
    else
        miss(recall);
}

/* Only once the rate limits have let the call in, since it costs money. */
static void seek(struct recall *recall) {
    recall->state = RECALL_SEEKING;
    recall->due_ms = station_now_ms(recall->brief->station) + recall->model->cache.semantic.timeout_ms;
    seeker_look(recall->seeker, recall->directives.max_age_ms, on_sought, recall);
    recall->ops->changed(recall);
}

void recall_tick(struct recall *recall) {
    seeker_stop_looking(recall->seeker);
    miss(recall);
}

void recall_consult(struct recall *recall, const struct recall_ops *ops) {
    struct freshness freshness = freshness_of(recall);
    bool may_read = recall->is_exact && freshness.max_age_ms;
    struct boarding boarding = {&recall->key,
                                freshness,
                                recall->era,
                                may_read && !recall->inputs,
                                may_read && recall->flights_joined < MOST_FLIGHTS_JOINED,
                                recall->directives.may_store};
    struct memo *memo = flight_board(recall->cache, &recall->seat, boarding);
    recall->ops = ops;
    recall->source = 0;
    if (recall->seat.flight && !recall->seat.is_pilot) {
        recall->flights_joined++;
        recall->source = ENTRY_JOINED;
        recall->state = RECALL_WAITING;
        ops->changed(recall);
        follow(recall);
        return;
    }
    if (recall->inputs) {
        inputs_look_up(recall->inputs, recall->cache, freshness);
        struct fault fault;
        if (!recall->inputs->asked_count && !(memo = inputs_assemble(recall->inputs, &fault))) {
            ops->ended(recall, ENDING_STOPPED, &fault);
            return;
        }
    }
    if (memo) {
        serve(recall, memo, ENTRY_HIT);
    } else if (recall->seeker && recall->takes_similar && may_read) {
        (recall->brief->is_let_in ? seek : ask_leave)(recall);
    } else {
        miss(recall);
    }
}

bool recall_narrow(struct recall *recall, struct buf *body) {
    const struct inputs *inputs = recall->inputs;
    if (!inputs || inputs->asked_count == inputs->count)
        return false;
    inputs_write_request(inputs, recall->brief->asking.request.body, body);
    return true;
}

/* Follow another call. */

static bool pass_events_on(struct recall *recall) {
    recall->space.len = 0;
    flight_take(&recall->seat, &recall->space);
    recall->has_relayed = true;
    if (!recall->space.failure)
        recall->is_paused = !recall->ops->events(recall, buf_str(&recall->space));
    return !recall->space.failure;
}

/* An answer that was fetched for the flight is as fresh as any could be. */
static bool suits(const struct recall *recall, struct flight_news news) {
    struct freshness freshness = freshness_of(recall);
    return recall->has_relayed ||
           (news.memo && ((!news.is_similar || recall->takes_similar) &&
                          (!(news.is_similar || recall->inputs) ||
                           memo_is_fresh(news.memo, freshness.now_ms, freshness.max_age_ms))));
}

static void follow(struct recall *recall) {
    struct flight_news news = flight_look(&recall->seat);
    if (news.state == FLIGHT_LOST && !recall->has_relayed)
        news.has_events = false;
    if (news.has_events && !recall->brief->is_let_in) {
        ask_leave(recall);
        return;
    }
    for (; news.has_events && !recall->is_paused; news = flight_look(&recall->seat)) {
        if (!pass_events_on(recall)) {
            news = (struct flight_news){.state = FLIGHT_LOST};
            break;
        }
    }
    if (news.has_events || news.state == FLIGHT_UNDER_WAY)
        return;
    if (news.state == FLIGHT_LANDED && suits(recall, news)) {
        serve(recall, memo_hold(news.memo), news.is_similar ? ENTRY_SEMANTIC : ENTRY_JOINED);
    } else if (recall->has_relayed) {
        struct fault fault;
        fault_set(&fault, FAULT_UPSTREAM_CUT, NULL,
                  "The answer, which this call shared with an identical one, was cut off.");
        recall->ops->ended(recall, ENDING_CUT, &fault);
    } else {
        flight_leave(&recall->seat);
        recall_consult(recall, recall->ops);
    }
}

static void on_roused(struct seat *seat) {
    struct recall *recall = CONTAINER_OF(seat, struct recall, seat);
    if (recall->state == RECALL_WAITING)
        follow(recall);
    else
        recall->ops->changed(recall);
}

void recall_resume(struct recall *recall) {
    if (recall->state != RECALL_WAITING || !recall->is_paused)
        return;
    recall->is_paused = false;
    seat_rouse(&recall->seat);
}

/* End. */

static bool give_memo(struct recall *recall, struct answer *answer, struct fault *fault) {
    const struct asking *asking = &recall->brief->asking;
    const struct memo *memo = recall->memo;
    buf_release(&recall->space);
    *answer = (struct answer){200, .is_json = true};
    if (memo && !recall->has_relayed)
        answer->body =
            keepsake_give(asking->dialect, recall->brief->station->spare_json, memo->texts[MEMO_ANSWER],
                          &asking->request, &recall->echoes, &recall->space);
    if (memo)
        recall->saved = (struct amount){
            {[UNIT_USD] = memo->numbers[MEMO_PICO_USD], [UNIT_TOKENS] = memo->numbers[MEMO_TOKENS]}};
    return !recall->space.failure || FAIL_NO_MEMORY(fault);
}

static void record(const struct recall *recall, struct upshot upshot) {
    const struct brief *brief = recall->brief;
    struct entry entry = {.id = upshot.entry_id,
                          .ending = upshot.ending,
                          .flags = recall->source ? recall->source : ENTRY_HIT,
                          .at_ms = calendar_now_us() / 1000,
                          .saved = recall->saved};
    struct label label = {{brief->key->parent->name, brief->key->name,
                           recall->model->name, [LABEL_TAG] = brief->tag, brief->user}};
    port_record(brief->station->port, brief->key, &entry, &label);
}

bool recall_finish(struct recall *recall, struct upshot upshot, struct answer *answer, struct fault *fault) {
    bool ok = true, is_complete = upshot.ending == ENDING_COMPLETE && answer->status == 200;
    recall->state = RECALL_OVER;
    recall->due_ms = NEVER;
    port_settle(&recall->claim);
    if (is_complete && !upshot.leg)
        ok = give_memo(recall, answer, fault);
    else if (is_complete)
        ok = recall_store(recall, upshot.leg, answer, fault);
    flight_leave(&recall->seat);
    seeker_leave(recall->seeker, NULL);
    recall->seeker = NULL;
    if (!recall->has_relayed && !(ok && is_complete))
        recall->source = 0;
    if (ok && upshot.entry_id && (recall->source || recall->saved.in[UNIT_TOKENS]))
        record(recall, upshot);
    return ok;
}
