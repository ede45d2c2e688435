#include "gateway/seeker.h"

#include <stdlib.h>

#include "cache/guard.h"
#include "cache/questions.h"
#include "cache/shadow.h"
#include "cache/vector.h"
#include "dialect/gather.h"
#include "gateway/call.h"

enum {
    UNKNOWN_WINDOW = 256, /* that of small sentence models, which cut what is longer without a word */
    ASKING_MS = 30000,
    MOST_SEEKERS = 8192, /* on one loop, however slow the embedder */
};

/* In order. Each does nothing where it isn't wanted. */
enum step {
    STEP_EMBED,
    STEP_SEARCH,
    STEP_JUDGE,
    STEP_REPORT,
    STEP_STORE, /* which waits for the call's end */
    STEP_NOTE,
};

struct seeker {
    struct station *station;
    struct view *view;
    const struct model *model;
    const struct dialect *dialect;
    struct account *key;
    struct str tag, user;
    struct digest context;
    uint32_t era;
    size_t window_bytes;
    int64_t max_age_ms;
    seeker_callback *found; /* NULL if nobody waits */
    void *found_context;

    enum step step;
    struct task task;
    bool is_busy, is_left, is_repeat;
    struct sink sink;
    void (*hear)(struct seeker *seeker, const struct call *call, const struct json *reply);
    uv_work_t work;

    struct likeness likeness; /* its vector is empty until the embedder has answered */
    struct neighbour match;
    struct memo *fresh;
    struct buf turn, vector, names, answers[2];
    enum opinion agreement;
};

static const struct semantics *settings_of(const struct seeker *seeker) {
    return &seeker->model->cache.semantic;
}

static struct cache *cache_of(const struct seeker *seeker) {
    return seeker->station->gateway->cache;
}

static void go_on_soon(struct seeker *seeker) {
    loop_defer(seeker->station->loop, &seeker->task);
}

static void drop_match(struct seeker *seeker) {
    memo_drop(seeker->match.memo);
    seeker->match = (struct neighbour){0};
}

static void seeker_free(struct seeker *seeker) {
    seeker->station->seeker_count--;
    list_remove(&seeker->task.link);
    drop_match(seeker);
    memo_drop(seeker->fresh);
    struct buf *buffers[] = {&seeker->turn, &seeker->vector, &seeker->names, &seeker->answers[0],
                             &seeker->answers[1]};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buf_release(buffers[i]);
    station_leave_view(seeker->station, seeker->view);
    free(seeker);
}

/* Ask a model. */

static void take_reply(struct sink *sink, const struct call *call, const struct json *reply) {
    struct seeker *seeker = CONTAINER_OF(sink, struct seeker, sink);
    seeker->hear(seeker, call, reply);
    seeker->is_busy = false;
    go_on_soon(seeker);
}

static void on_reply(struct sink *sink, const struct call *call, const struct answer *answer) {
    struct json_reader *json = call->brief.station->spare_json;
    take_reply(sink, call,
               answer->status == 200
                   ? json_read(json, str_skip_bom(answer->body), JSON_REPLY_LIMITS, &(struct fault){0})
                   : NULL);
}

static void on_fail(struct sink *sink, const struct call *call, const struct fault *fault) {
    (void)fault;
    take_reply(sink, call, NULL);
}

/* It is no request and takes no slot, or the call that it serves could be refused for it. `hear` gets a NULL
 * reply if there is none. */
static void ask(struct seeker *seeker, const struct dialect *dialect, struct buf *body,
                void (*hear)(struct seeker *seeker, const struct call *call, const struct json *reply)) {
    static const struct sink_ops ops = {on_reply, .fail = on_fail};
    struct order order = {port_new_id(seeker->station->port),
                          seeker->key,
                          dialect,
                          .body = *body,
                          .tag = seeker->tag,
                          .user = seeker->user,
                          .timeout_ms = ASKING_MS,
                          .purpose = PURPOSE_JOB,
                          .is_weirs_own = true};
    seeker->sink.ops = &ops;
    seeker->hear = hear;
    seeker->is_busy = true;
    if (body->failure)
        buf_release(&order.body);
    if (body->failure || !call_start(seeker->station, &order, &seeker->sink, &(struct fault){0}))
        take_reply(&seeker->sink, NULL, NULL);
}

/* Embed. The space is of the embedder as it is configured and as it names itself. */

static void hear_vector(struct seeker *seeker, const struct call *call, const struct json *reply) {
    if (!reply || !vector_read(JSON_GET(json_first(JSON_GET(reply, "data")), "embedding"), &seeker->vector))
        return;
    struct digester digester;
    uint64_t width = seeker->vector.len;
    digester_init(&digester);
    digester_add(&digester, BYTES_OF(seeker->context));
    digester_add(&digester, BYTES_OF(call->model->identity));
    digester_add(&digester, BYTES_OF(width));
    digester_add_field(&digester, call->leg->stop.target->model);
    digester_add_field(&digester, json_escaped(JSON_GET(reply, "model")));
    seeker->likeness.space = digester_finish(&digester);
    seeker->likeness.vector = buf_str(&seeker->vector);
}

static void embed(struct seeker *seeker) {
    struct buf body = {0};
    question_embed(&body, settings_of(seeker)->embedder, &seeker->likeness.turn, 1, seeker->window_bytes);
    ask(seeker, &embeddings_dialect, &body, hear_vector);
}

/* Search, on another thread. */

static void on_work(uv_work_t *work) {
    struct seeker *seeker = CONTAINER_OF(work, struct seeker, work);
    const struct semantics *settings = settings_of(seeker);
    float least = settings->is_shadow ? SHADOW_LEAST_SIMILARITY : (float)settings->threshold / WHOLE_SHARE;
    enum resemblance best = settings->judge.len ? RESEMBLANCE_NONE : RESEMBLANCE_DOUBTFUL;
    int64_t now_ms = calendar_now_us() / 1000;
    struct neighbours neighbours;
    vector_index_search(&cache_of(seeker)->index, &seeker->likeness, least, &neighbours);
    for (size_t i = 0; i < neighbours.count && best != RESEMBLANCE_SAME; i++) {
        struct neighbour near = neighbours.at[i];
        if (!memo_is_fresh(near.memo, now_ms, seeker->max_age_ms) ||
            near.memo->likeness->turn.len > GUARD_MOST_BYTES)
            continue;
        enum resemblance resemblance = guard_compare(seeker->likeness.turn, near.memo->likeness->turn);
        if (resemblance > best) {
            best = resemblance;
            seeker->match = near;
        }
    }
    memo_hold(seeker->match.memo);
    neighbours_drop(&neighbours);
}

static void on_work_done(uv_work_t *work, int status) {
    (void)status;
    struct seeker *seeker = CONTAINER_OF(work, struct seeker, work);
    seeker->is_busy = false;
    go_on_soon(seeker);
}

static void search(struct seeker *seeker) {
    seeker->is_busy = true;
    uv_queue_work(&seeker->station->loop->uv, &seeker->work, on_work, on_work_done);
}

/* Judge. */

static void hear_judgement(struct seeker *seeker, const struct call *call, const struct json *reply) {
    (void)call;
    if (opinion_of_judge(reply) != OPINION_YES)
        drop_match(seeker);
}

static void judge(struct seeker *seeker) {
    struct buf body = {0};
    question_same_request(&body, settings_of(seeker)->judge, seeker->match.memo->likeness->turn,
                          seeker->likeness.turn);
    ask(seeker, &chat_dialect, &body, hear_judgement);
}

static void report(struct seeker *seeker) {
    seeker_callback *found = seeker->found;
    struct freshness freshness = {calendar_now_us() / 1000, seeker->max_age_ms};
    if (seeker->match.memo && !cache_touch(cache_of(seeker), seeker->match.memo, freshness))
        drop_match(seeker);
    seeker->found = NULL;
    found(seeker->found_context, seeker->match.memo, seeker->match.similarity);
}

/* In shadow mode, hold the match's answer against the one that the call got. */

static void hear_comparison(struct seeker *seeker, const struct call *call, const struct json *reply) {
    (void)call;
    struct str answers[] = {buf_str(&seeker->answers[0]), buf_str(&seeker->answers[1])};
    seeker->agreement =
        settings_of(seeker)->judge.len ? opinion_of_judge(reply) : opinion_of_embedder(reply, answers);
}

static struct str text_of(struct seeker *seeker, const struct memo *memo, struct buf *out) {
    struct buf escaped = {0};
    gather_text(seeker->dialect,
                json_read(seeker->station->spare_json, memo->texts[MEMO_ANSWER], JSON_REPLY_LIMITS,
                          &(struct fault){0}),
                false, &escaped);
    json_unescape(out, escaped.failure ? STR("") : buf_str(&escaped));
    buf_release(&escaped);
    return buf_str(out);
}

static void compare(struct seeker *seeker) {
    const struct semantics *settings = settings_of(seeker);
    struct str answers[] = {text_of(seeker, seeker->fresh, &seeker->answers[0]),
                            text_of(seeker, seeker->match.memo, &seeker->answers[1])};
    struct buf body = {0};
    if (!answers[0].len || !answers[1].len)
        return;
    if (str_equal(answers[0], answers[1])) {
        seeker->agreement = OPINION_YES;
    } else if (settings->judge.len) {
        question_same_answer(&body, settings->judge, seeker->likeness.turn, answers);
        ask(seeker, &chat_dialect, &body, hear_comparison);
    } else {
        question_embed(&body, settings->embedder, answers, 2, seeker->window_bytes);
        ask(seeker, &embeddings_dialect, &body, hear_comparison);
    }
}

static void note(struct seeker *seeker) {
    static const enum shadow_verdict verdicts[] = {
        [OPINION_NONE] = SHADOW_UNKNOWN, [OPINION_YES] = SHADOW_RIGHT, [OPINION_NO] = SHADOW_WRONG};
    const struct memo *match = seeker->match.memo;
    struct sighting sighting = {.project = seeker->key->parent->name, .model = seeker->model->name};
    if (match) {
        sighting.verdict = verdicts[seeker->agreement];
        sighting.similarity = seeker->match.similarity;
        sighting.pico_usd = seeker->fresh->numbers[MEMO_PICO_USD];
    }
    if (sighting.verdict == SHADOW_WRONG) {
        sighting.asked = seeker->likeness.turn;
        sighting.matched = seeker->is_repeat ? sighting.asked : match->likeness->turn;
    }
    shadow_note(cache_of(seeker), &sighting, seeker->era);
}

static void take_step(struct seeker *seeker, enum step step) {
    bool has_vector = seeker->likeness.vector.len, is_shadow = settings_of(seeker)->is_shadow;
    bool wants_match = (seeker->found || is_shadow) && !seeker->is_repeat;
    if (step == STEP_EMBED)
        embed(seeker);
    if (step == STEP_SEARCH && has_vector && wants_match)
        search(seeker);
    if (step == STEP_JUDGE && seeker->match.memo && wants_match && settings_of(seeker)->judge.len)
        judge(seeker);
    if (step == STEP_REPORT && seeker->found)
        report(seeker);
    if (step == STEP_STORE && has_vector)
        cache_liken(cache_of(seeker), seeker->fresh, &seeker->likeness);
    if (step == STEP_STORE && is_shadow && seeker->match.memo)
        compare(seeker);
    if (step == STEP_NOTE && is_shadow)
        note(seeker);
}

static void on_task(struct task *task) {
    struct seeker *seeker = CONTAINER_OF(task, struct seeker, task);
    while (!seeker->is_busy && (seeker->is_left || seeker->step < STEP_STORE)) {
        if ((seeker->is_left && !seeker->fresh) || seeker->step > STEP_NOTE) {
            seeker_free(seeker);
            return;
        }
        take_step(seeker, seeker->step++);
    }
}

/* No tokenizer makes more tokens than there are bytes. */
static size_t window_bytes(const struct model *embedder) {
    int64_t least = GUARD_MOST_BYTES;
    ARRAY_EACH (target, embedder->targets)
        least =
            MIN(least, target->facts.context_window == UNSET ? UNKNOWN_WINDOW : target->facts.context_window);
    return (size_t)least;
}

struct seeker *seeker_new(const struct brief *brief, const struct model *model, const struct digest *context,
                          const struct json *turn) {
    size_t window =
        window_bytes(map_get(&brief->view->config->models_by_name, model->cache.semantic.embedder));
    struct seeker *seeker =
        turn->raw.len <= window * sizeof "\\u0000" && brief->station->seeker_count < MOST_SEEKERS
            ? malloc(sizeof *seeker)
            : NULL;
    if (!seeker)
        return NULL;
    *seeker = (struct seeker){brief->station,         brief->view,         model,
                              brief->asking.dialect,  brief->key,          .context = *context,
                              .window_bytes = window, .max_age_ms = NEVER, .task.run = on_task};
    seeker->era = cache_era(cache_of(seeker), brief->key->parent->name);
    brief->station->seeker_count++;
    brief->view->users++;
    json_unescape(&seeker->turn, json_escaped(turn));
    buf_append(&seeker->names, brief->tag);
    buf_append(&seeker->names, brief->user);
    if (seeker->turn.failure || seeker->names.failure || seeker->turn.len > window ||
        !str_trim(buf_str(&seeker->turn)).len) {
        seeker_free(seeker);
        return NULL;
    }
    seeker->likeness.turn = buf_str(&seeker->turn);
    seeker->tag = (struct str){seeker->names.at, brief->tag.len};
    seeker->user = str_after(buf_str(&seeker->names), brief->tag.len);
    return seeker;
}

void seeker_look(struct seeker *seeker, int64_t max_age_ms, seeker_callback *found, void *context) {
    seeker->max_age_ms = max_age_ms;
    seeker->found = found;
    seeker->found_context = context;
    go_on_soon(seeker);
}

void seeker_stop_looking(struct seeker *seeker) {
    seeker->found = NULL;
}

void seeker_leave(struct seeker *seeker, struct memo *fresh) {
    if (!seeker)
        return;
    seeker->found = NULL;
    seeker->is_left = true;
    seeker->fresh = memo_hold(fresh);
    if (fresh && settings_of(seeker)->is_shadow) { /* the answer that it replaces would have been a hit */
        struct freshness freshness = {fresh->numbers[MEMO_STORED_MS], NEVER};
        seeker->match = (struct neighbour){cache_find(cache_of(seeker), &fresh->keyed.key, freshness), 1};
        seeker->is_repeat = seeker->match.memo;
    }
    go_on_soon(seeker);
}
