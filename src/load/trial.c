#include "load/trial.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json_write.h"
#include "dialect/dialect.h"
#include "wire/sse.h"

enum {
    MOST_REPLY_BYTES = 16 << 20,
    MARK_BYTES = 20, /* every mark has this length, so that one head serves all calls */
};

struct run {
    const struct trial_plan *plan;
    struct trial *trial;
    struct buf opening, closing; /* the request, before and after its mark */
    uint32_t mark_seed;
    const struct price *price;
    bool has_sought_price;
};

/* What is known of the call under way. */
struct answer {
    struct sse_reader events;
    struct buf body; /* if it isn't a stream */
    struct reading reading;
    bool is_stream, is_done, has_cost;
    int128 cost_pico_usd;
    struct cause cause; /* its name is empty while all is well */
};

struct asker {
    struct caller caller;
    char mark[MARK_BYTES + 1];
    struct answer answer;
};

static struct answer *answer_of(struct caller *caller) {
    return &CONTAINER_OF(caller, struct asker, caller)->answer;
}

static void blame(struct caller *caller, const char *name, struct str words) {
    struct cause *cause = &answer_of(caller)->cause;
    if (cause->name[0])
        return;
    struct str key = ((struct run *)caller->context)->plan->key;
    struct buf masked = {0};
    if (key.len) {
        buf_append_replacing(&masked, words, key, STR("[key]"));
        words = buf_str(&masked);
    }
    words = utf8_beginning(str_trim(words), sizeof cause->example - 1);
    snprintf(cause->name, sizeof cause->name, "%s", name);
    snprintf(cause->example, sizeof cause->example, "%.*s", (int)words.len, words.len ? words.at : "");
    buf_release(&masked);
}

static void blame_error(struct caller *caller, const char *name, const struct json *error, struct str text) {
    struct complaint complaint = {0};
    complaint_read(&complaint, caller->status == 200 ? 0 : caller->status, error, text);
    blame(caller, name, complaint.message);
    complaint_fini(&complaint);
}

/* A gateway's name for a model is its own, so the name in the reply comes first. */
static void seek_price(struct run *run, const struct json *message) {
    const struct str names[] = {json_escaped(JSON_GET(message, "model")), run->plan->model};
    for (size_t i = 0; i < COUNT_OF(names) && !run->price; i++) {
        const struct catalog_entry *entry =
            names[i].len ? catalog_find(run->plan->catalog, NULL, names[i], &(struct nearest){0}) : NULL;
        run->price = entry ? &entry->facts.price : NULL;
    }
    run->has_sought_price = true;
}

static void read_message(struct caller *caller, struct str text, bool is_error) {
    struct run *run = caller->context;
    struct answer *answer = answer_of(caller);
    const struct json *message = NULL;
    enum message_kind kind =
        dialect_read_message(&chat_dialect, caller->loop->json, text, &answer->reading, &message);
    if (caller->status != 200) {
        char name[sizeof answer->cause.name];
        snprintf(name, sizeof name, "%d", caller->status);
        blame_error(caller, name, message, text);
    } else if (is_error || kind == MESSAGE_ERROR || kind == MESSAGE_FAILURE) {
        blame_error(caller, "error", message, text);
    } else if (kind == MESSAGE_UNREADABLE) {
        blame(caller, "invalid", STR("the reply is not JSON"));
    } else if (kind == MESSAGE_DONE) {
        answer->is_done = true;
    } else if (kind == MESSAGE_CONTENT) {
        if (answer->is_stream && answer->reading.seen_tokens)
            load_note_content(caller);
        if (!run->has_sought_price)
            seek_price(run, message);
    }
}

static void read_event(struct caller *caller, const struct sse_block *block) {
    if (block->data.len)
        read_message(caller, block->data, block->is_error);
}

static void on_begin(struct caller *caller) {
    struct asker *asker = CONTAINER_OF(caller, struct asker, caller);
    const struct run *run = caller->context;
    asker->answer = (struct answer){.body.ceiling = MOST_REPLY_BYTES, .reading.choices = 1};
    sse_reader_init(&asker->answer.events, MOST_REPLY_BYTES, NULL);

    struct fetch *fetch = &caller->fetch;
    fetch->pieces[fetch->piece_count++] = buf_str(&run->opening);
    if (!run->plan->repeats_prompt) {
        snprintf(asker->mark, sizeof asker->mark, "[%08zu-%08" PRIx32 "] ", caller->number, run->mark_seed);
        fetch->pieces[fetch->piece_count++] = (struct str){asker->mark, MARK_BYTES};
    }
    fetch->pieces[fetch->piece_count++] = buf_str(&run->closing);
}

static void on_head(struct caller *caller, const struct reply_head *reply) {
    struct answer *answer = answer_of(caller);
    struct str fields = reply->fields;
    for (struct http_field field; http_next_field(&fields, &field);) {
        if (str_equal_nocase(field.name, STR("content-type")))
            answer->is_stream =
                reply->status == 200 &&
                str_equal_nocase(str_trim(str_take_until(&field.value, ';')), STR("text/event-stream"));
        else if (str_equal_nocase(field.name, STR("x-weir-cost-usd")))
            answer->has_cost = decimal_parse(field.value, USD_DECIMALS, &answer->cost_pico_usd);
    }
}

static void on_body(struct caller *caller, struct str bytes) {
    struct answer *answer = answer_of(caller);
    enum sse_step step = SSE_NEED_MORE;
    if (!answer->is_stream)
        buf_append(&answer->body, bytes);
    else if (!answer->cause.name[0])
        for (struct sse_block block; (step = sse_read(&answer->events, &bytes, &block)) == SSE_BLOCK;)
            read_event(caller, &block);
    if (step == SSE_TOO_BIG || answer->body.failure)
        blame(caller, "invalid", STR("the reply is too large"));
}

static void judge_whole_reply(struct caller *caller) {
    struct answer *answer = answer_of(caller);
    struct sse_block block;
    if (answer->cause.name[0])
        return;
    if (!answer->is_stream && buf_reserve(&answer->body, 1))
        read_message(caller, buf_str(&answer->body), false);
    else if (sse_read_rest(&answer->events, &block))
        read_event(caller, &block);

    if (reading_is_finished(&answer->reading))
        return;
    if (answer->is_stream && !answer->is_done)
        blame(caller, "cut", STR("the stream ended with no finish reason"));
    else if (!answer->reading.seen_tokens)
        blame(caller, "invalid", STR("the reply has no answer in it"));
}

static const char *name_of(const struct fault *fault) {
    switch (fault->kind) {
    case FAULT_UPSTREAM_TIMEOUT:
        return "timeout";
    case FAULT_UPSTREAM_CUT:
        return "cut";
    case FAULT_UPSTREAM_INVALID:
        return "invalid";
    case FAULT_STOPPING:
        return "interrupted";
    default:
        return "unreachable";
    }
}

static void count_failure(struct trial *trial, const struct cause *cause) {
    size_t i = 0;
    while (i < trial->cause_count && strcmp(trial->causes[i].name, cause->name) != 0)
        i++;
    if (i == TRIAL_MOST_CAUSES)
        snprintf(trial->causes[--i].name, sizeof cause->name, "others");
    else if (i == trial->cause_count)
        trial->causes[trial->cause_count++] = *cause;
    trial->causes[i].calls++;
}

/* Returns whether the cost is known. */
static bool count_cost(const struct run *run, const struct answer *answer) {
    const struct reading *reading = &answer->reading;
    bool is_told = answer->has_cost && !run->plan->price;
    if (!is_told && !(run->price && reading->knows_input && reading->knows_output))
        return false;
    struct trial *trial = run->trial;
    const char *source = is_told ? "endpoint" : run->plan->price ? "given" : "catalog";
    int128 cost =
        is_told ? saturate(answer->cost_pico_usd) : price_cost(run->price, &reading->usage, reading->service);
    trial->cost_pico_usd += cost;
    if (cost || !answer->cause.name[0])
        trial->cost_source = !trial->cost_source || !strcmp(trial->cost_source, source) ? source : "mixed";
    return true;
}

static bool on_end(struct caller *caller, const struct fault *fault) {
    const struct run *run = caller->context;
    struct trial *trial = run->trial;
    struct answer *answer = answer_of(caller);
    const struct reading *reading = &answer->reading;
    if (fault) {
        char words[sizeof fault->message + 16];
        snprintf(words, sizeof words, "the endpoint %s", fault->message);
        blame(caller, name_of(fault), str_from(words));
    } else {
        judge_whole_reply(caller);
    }

    bool succeeded = !answer->cause.name[0], is_priced = count_cost(run, answer);
    if (succeeded) {
        trial->input_tokens += usage_input(&reading->usage);
        trial->output_tokens += reading->knows_output ? usage_output(&reading->usage) : reading->seen_tokens;
        trial->unreported += !reading->knows_output;
        trial->unpriced += !is_priced;
    } else {
        count_failure(trial, &answer->cause);
    }
    reading_fini(&answer->reading);
    sse_reader_fini(&answer->events);
    buf_release(&answer->body);
    return succeeded;
}

static void write_head(struct buf *out, const struct trial_plan *plan, size_t body_bytes) {
    const struct url *url = &plan->load.origin->url;
    buf_append(out, STR("POST "));
    buf_append(out, url->path.len ? url->path : STR("/v1"));
    buf_append(out, chat_dialect.paths[0]);
    buf_append(out, url->query.len ? STR("?") : STR(""));
    buf_append(out, url->query);
    buf_append(out, STR(" HTTP/1.1\r\n"));
    http_write_header(out, STR("host"), url->authority);
    if (plan->key.len)
        buf_printf(out, "authorization: Bearer %.*s\r\n", (int)plan->key.len, plan->key.at);
    buf_append(out, STR("content-type: application/json\r\naccept-encoding: identity\r\n"
                        "user-agent: weir/" WEIR_VERSION "\r\n"));
    http_write_length(out, body_bytes);
}

static bool write_request(struct run *run) {
    const struct trial_plan *plan = run->plan;
    struct buf start = {0};
    json_open(&start, NULL, '{');
    json_put_text(&start, "model", plan->model);
    json_put_count(&start, cap_field_names[plan->cap_field], plan->max_tokens);
    if (plan->streams) {
        json_put_flag(&start, "stream", true);
        json_put_raw(&start, "stream_options", STR("{\"include_usage\":true}"));
    }
    json_put_raw(&start, "messages", STR("[{\"role\":\"user\",\"content\":\""));
    json_escape(&run->closing, plan->prompt);
    buf_append(&run->closing, STR("\"}]}"));

    write_head(&run->opening, plan, start.len + (plan->repeats_prompt ? 0 : MARK_BYTES) + run->closing.len);
    buf_append(&run->opening, buf_str(&start));
    bool ok = !start.failure && !run->opening.failure && !run->closing.failure;
    buf_release(&start);
    return ok;
}

bool trial_run(const struct trial_plan *plan, struct trial *trial, struct fault *fault) {
    static const struct load_ops ops = {sizeof(struct asker), on_begin, on_head, on_body, on_end};
    *trial = (struct trial){0};
    struct run run = {plan, trial, .mark_seed = (uint32_t)uv_hrtime(), .price = plan->price};
    struct load_plan load = plan->load;
    load.ops = &ops;
    load.context = &run;
    bool ok = (write_request(&run) || FAIL_NO_MEMORY(fault)) && load_run(&load, &trial->figures, fault);
    buf_release(&run.opening);
    buf_release(&run.closing);
    return ok;
}
