/* Sharing and storing the answer that a call fetches. */
#include "gateway/recall.h"
#include "gateway/seeker.h"

/* Any other answer is less than the request asks for, or is one that another key might not have had. */
static bool is_fit(const struct recall *recall, const struct leg *leg) {
    return leg->stop.stage->model == recall->model &&
           (!leg->imposed_cap || quote_cap_is_stand_in(&leg->quote, leg->imposed_cap));
}

void recall_watch(struct recall *recall, const struct leg *leg) {
    if (is_fit(recall, leg) || !recall->seat.flight)
        return;
    flight_leave(&recall->seat);
    seat_rouse(&recall->seat); /* as nobody may want it now */
}

/* Until there is content another attempt may take over, so what opens the stream is kept back. A passenger
 * that was given events at once could not be told what translation dropped. */
static void share(struct recall *recall, const struct leg *leg, struct str events) {
    recall->must_flow = false;
    if (!recall->seat.flight || leg->passage.legend.dropped.len)
        return;
    if (!leg->attempt.has_content || recall->space.len) {
        buf_append(&recall->space, events);
        events = leg->attempt.has_content ? buf_str(&recall->space) : STR("");
    }
    if (recall->space.failure)
        flight_leave(&recall->seat);
    else if (events.len)
        recall->must_flow = flight_relay(&recall->seat, events);
    if (leg->attempt.has_content)
        buf_release(&recall->space);
}

void recall_hear(struct recall *recall, const struct leg *leg, struct str events) {
    const struct brief *brief = recall->brief;
    if (recall->directives.may_store && is_fit(recall, leg))
        transcript_take(&recall->transcript, brief->asking.dialect, brief->station->spare_json, events);
    share(recall, leg, events);
}

bool recall_is_needed(struct recall *recall) {
    return recall && recall->seat.is_pilot && flight_is_needed(&recall->seat);
}

static struct memo *memo_for(const struct recall *recall, const struct leg *leg, struct str answer) {
    const struct entry *entry = &leg->claim.entry;
    int64_t now_ms = calendar_now_us() / 1000;
    return memo_new(&recall->key,
                    (int64_t[MEMO_NUMBERS]){now_ms, now_ms + recall->ttl_ms, entry->pico_usd,
                                            usage_input(&entry->usage) + usage_output(&entry->usage)},
                    (struct str[MEMO_TEXTS]){recall->brief->key->parent->name, recall->model->name,
                                             leg->stop.target->title, buf_str(&leg->passage.legend.dropped),
                                             answer});
}

static struct memo *memo_of_answer(struct recall *recall, const struct leg *leg, struct str reply) {
    const struct asking *asking = &recall->brief->asking;
    struct json_reader *json = recall->brief->station->spare_json;
    struct buf whole = {0}, kept = {0};
    if (asking->request.stream) {
        bool lacks_usage = asking->dialect == &chat_dialect && !asking->request.wants_usage;
        transcript_write(&recall->transcript, json, lacks_usage ? &leg->claim.entry.usage : NULL, &whole);
        reply = whole.failure ? STR("") : buf_str(&whole);
    }
    struct memo *memo = keepsake_make(asking->dialect, json, reply, &recall->echoes, &kept)
                            ? memo_for(recall, leg, buf_str(&kept))
                            : NULL;
    buf_release(&whole);
    buf_release(&kept);
    return memo;
}

static void store_answer(struct recall *recall, const struct leg *leg, struct str reply) {
    const struct asking *asking = &recall->brief->asking;
    if (asking->request.stream)
        recall_hear(recall, leg, reply);
    bool met_our_cap = leg->imposed_cap && usage_output(&leg->claim.entry.usage) >= leg->imposed_cap;
    bool is_worthy = recall->directives.may_store && is_fit(recall, leg) && !met_our_cap &&
                     (!asking->request.choices || reading_is_finished(&leg->attempt.reading));
    struct memo *memo = is_worthy ? memo_of_answer(recall, leg, reply) : NULL;
    if (memo && (int64_t)memo->texts[MEMO_ANSWER].len <= recall->brief->view->config->cache.max_entry_bytes) {
        seeker_leave(recall->seeker, memo);
        recall->seeker = NULL;
        cache_put(recall->cache, memo, recall->era);
    }
    if (recall->seat.flight)
        flight_land(&recall->seat, memo, false);
    memo_drop(memo);
}

static bool store_embeddings(struct recall *recall, const struct leg *leg, struct answer *answer,
                             struct fault *fault) {
    struct inputs *inputs = recall->inputs;
    bool was_narrowed = inputs->asked_count < inputs->count;
    const struct json *reply =
        json_read(recall->brief->station->spare_json, str_skip_bom(answer->body), JSON_REPLY_LIMITS, fault);
    struct memo *pattern = memo_for(recall, leg, STR(""));
    bool is_read = pattern && inputs_take_reply(inputs, reply, pattern);
    if (is_read && recall->directives.may_store && is_fit(recall, leg))
        inputs_store(inputs, recall->cache, recall->brief->view->config->cache.max_entry_bytes, recall->era);
    if (!is_read)
        fault_set(fault, FAULT_UPSTREAM_INVALID, NULL,
                  "The upstream \"%s\" did not send one embedding for each input.",
                  leg->stop.target->upstream->name.at);
    struct memo *whole =
        is_read && (was_narrowed || recall_is_needed(recall)) ? inputs_assemble(inputs, fault) : NULL;
    if (whole && recall->seat.flight)
        flight_land(&recall->seat, whole, false);
    if (whole && was_narrowed) {
        recall->saved.in[UNIT_USD] = whole->numbers[MEMO_PICO_USD] - pattern->numbers[MEMO_PICO_USD];
        recall->saved.in[UNIT_TOKENS] = whole->numbers[MEMO_TOKENS] - pattern->numbers[MEMO_TOKENS];
        buf_append(&recall->space, whole->texts[MEMO_ANSWER]);
        answer->body = buf_str(&recall->space);
    }
    bool ok = !was_narrowed || (whole && (!recall->space.failure || FAIL_NO_MEMORY(fault)));
    memo_drop(pattern);
    memo_drop(whole);
    return ok;
}

bool recall_store(struct recall *recall, const struct leg *leg, struct answer *answer, struct fault *fault) {
    if (recall->inputs)
        return store_embeddings(recall, leg, answer, fault);
    store_answer(recall, leg, answer->body);
    return true;
}
