/* Making a job of a call, in order: resolve any job that it names, try it against the rules, store it,
 * answer. */
#include "api/petition.h"
#include "jobs/event.h"
#include "jobs/run.h"

enum {
    LONGEST_WAIT_S = 600,
    LONGEST_KEY_BYTES = 255,
    HIGHEST_PRIORITY = 9,
};

struct submission {
    struct petition petition;
    struct sink trial;
    struct wishes wishes;
    struct form form;
    struct job job;
    void (*usual_done)(struct chore *chore);
    struct fault refusal; /* which a repeat of an accepted request is spared */
    int64_t wait_s, timeout_ms;
    bool is_async, is_background, streams, is_refused;
};

static struct submission *submission_of(struct inquiry *inquiry) {
    return CONTAINER_OF(inquiry, struct submission, petition.inquiry);
}

/* Read. */

bool prefers_async(const struct http_reader *head, int64_t *wait_s) {
    struct http_field field;
    bool is_async = false;
    for (struct str fields = http_fields(head); http_next_field(&fields, &field);) {
        while (str_equal_nocase(field.name, STR("prefer")) && field.value.len) {
            struct str preference = str_take_until(&field.value, ',');
            struct str value = str_take_until(&preference, ';'), name = str_trim(str_take_until(&value, '='));
            is_async |= str_equal_nocase(name, STR("respond-async"));
            if (str_equal_nocase(name, STR("wait")) && str_to_count(str_trim(value), wait_s))
                *wait_s = MIN(*wait_s, LONGEST_WAIT_S);
        }
    }
    return is_async;
}

static bool may_concern_background(const struct order *order) {
    struct str body = buf_str(&order->body);
    return order->dialect == &responses_dialect &&
           (str_find(body, STR("\"background\"")) || str_find(body, STR("\"resp_job")));
}

bool submission_is_wanted(const struct order *order) {
    return prefers_async(order->heading.head, &(int64_t){0}) || may_concern_background(order);
}

static bool keep(struct petition *petition, struct str *kept, struct str text, struct fault *fault) {
    return !text.len || (*kept = arena_copy(&petition->inquiry.arena, text)).at || FAIL_NO_MEMORY(fault);
}

static bool read_labels(struct petition *petition, struct form *form, struct fault *fault) {
    const struct http_reader *head = &petition->client->exchange.request;
    struct buf lines = {0};
    heading_keep(head, station_view(client_station(petition->client))->config, &lines);
    bool ok = (!lines.failure || FAIL_NO_MEMORY(fault)) &&
              keep(petition, &form->routing_headers, buf_str(&lines), fault) &&
              keep(petition, &form->tag, http_header(head, STR("x-weir-tag")), fault) &&
              keep(petition, &form->user, http_header(head, STR("x-weir-user")), fault);
    buf_release(&lines);
    return ok;
}

bool submission_read_head(struct petition *petition, struct wishes *wishes, struct form *form,
                          struct fault *fault) {
    const struct http_reader *head = &petition->client->exchange.request;
    struct str priority = str_trim(http_header(head, STR("x-weir-priority"))),
               key = str_trim(http_header(head, STR("idempotency-key"))),
               webhook = str_trim(http_header(head, STR("x-weir-webhook")));
    wishes->priority = USUAL_PRIORITY;
    if (priority.len && (!str_to_count(priority, &wishes->priority) || wishes->priority > HIGHEST_PRIORITY))
        return FAIL(fault, FAULT_BAD_REQUEST, "x-weir-priority must be from 0 to %d.", HIGHEST_PRIORITY);
    if (key.len > LONGEST_KEY_BYTES)
        return FAIL(fault, FAULT_BAD_REQUEST, "Idempotency-Key must have at most %d bytes.",
                    LONGEST_KEY_BYTES);
    if (webhook.len && !config_find_webhook(station_view(client_station(petition->client))->config, webhook))
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "x-weir-webhook must name a webhook in Weir's config, and \"%.*s\" does not.",
                    STR_SHOWN(webhook));
    if (http_header(head, STR("x-weir-timeout")).len)
        return FAIL(fault, FAULT_BAD_REQUEST, "A job takes no x-weir-timeout. Cancel it instead.");
    if (key.len)
        wishes->request = digest_sign(http_target(head), buf_str(&petition->body));
    return keep(petition, &wishes->idempotency_key, key, fault) &&
           keep(petition, &wishes->webhook, webhook, fault) && read_labels(petition, form, fault);
}

static const struct json *read_body(struct petition *petition, struct json_reader *json,
                                    const struct config *config, struct fault *fault) {
    struct json_limits limits = {(size_t)config->server.max_json_depth,
                                 (size_t)config->server.max_json_values};
    return json_read(json, str_skip_bom(buf_str(&petition->body)), limits, fault);
}

/* Replaces the body with one that has `members` in place of those that are `named`. */
static bool rewrite(struct petition *petition, const struct json *body, const char *named, struct str members,
                    struct fault *fault) {
    struct buf out = {.quota = petition->body.quota};
    json_open(&out, NULL, '{');
    JSON_EACH (member, body)
        if (!str_is_among(member->key, named))
            json_put_member(&out, member);
    json_put_raw(&out, NULL, members);
    json_close(&out, '}');
    buf_release(&petition->body);
    petition->body = out;
    return !out.failure || FAIL_NO_MEMORY(fault);
}

/* Answer, on the keeper's thread. */

static void write_notes_as_headers(struct inquiry *inquiry, const struct job *job) {
    struct buf notes = {0};
    buf_printf(&notes, "{\"cost_usd\":%s", money_format(job->pico_usd).text);
    if (job->notes.len)
        json_put_raw(&notes, NULL, job->notes);
    json_close(&notes, '}');
    JSON_EACH (note,
               json_read(inquiry->keeper->json, buf_str(&notes), JSON_REPLY_LIMITS, &(struct fault){0})) {
        buf_append(&inquiry->headers, STR("x-weir-"));
        buf_append_replacing(&inquiry->headers, note->key, STR("_"), STR("-"));
        http_write_header(&inquiry->headers, STR(""),
                          note->type == JSON_STRING ? json_escaped(note) : note->raw);
    }
    buf_release(&notes);
}

static void answer_for_call(struct inquiry *inquiry, const struct job *job) {
    struct keeper *keeper = inquiry->keeper;
    bool waits = submission_of(inquiry)->wait_s && !submission_of(inquiry)->streams;
    if (waits && !job_has_ended(job) && keeper_await(keeper, job->id))
        return;
    buf_append(&inquiry->out, waits && job_has_ended(job) ? queue_result(keeper->queue, job->id) : STR(""));
    bool is_in_place = inquiry->out.len;
    buf_printf(&inquiry->headers, "%slocation: /v1/jobs/%s\r\n",
               is_in_place ? "content-" : "preference-applied: respond-async\r\n", job_id(job).text);
    inquiry->status = is_in_place ? (int)job->http_status : 202;
    if (is_in_place)
        write_notes_as_headers(inquiry, job);
    else
        write_job(inquiry, job, true);
}

static bool store_and_answer(struct inquiry *inquiry, struct fault *fault) {
    struct submission *submission = submission_of(inquiry);
    struct keeper *keeper = inquiry->keeper;
    struct job *job = &submission->job, repeated;
    if (job->id) {
        if (!queue_find(keeper->queue, job->id, job))
            return FAIL(fault, FAULT_NOT_FOUND, "The job is no longer kept.");
    } else if (!jobs_find_repeated(keeper, inquiry->key, &submission->wishes, &repeated, fault)) {
        return false;
    } else if (repeated.id) {
        *job = repeated;
    } else if (submission->is_refused) {
        *fault = submission->refusal;
        return false;
    } else {
        inquiry->cursor = -1;
        submission->form.body = buf_str(&submission->petition.body);
        if (!jobs_submit(keeper, inquiry->key, &submission->wishes, &submission->form, job, fault))
            return false;
    }
    buf_release(&submission->petition.body);
    if (!submission->is_background)
        answer_for_call(inquiry, job);
    else if (submission->streams)
        return follow_job(inquiry, job, CHANNEL_RESPONSE, fault);
    else
        job_put_response(&inquiry->out, NULL, keeper, job);
    return true;
}

/* Try. */

static void on_refused(struct sink *sink, const struct call *call, const struct fault *fault) {
    (void)call;
    struct submission *submission = CONTAINER_OF(sink, struct submission, trial);
    submission->is_refused = true;
    submission->refusal = *fault;
    if (submission->wishes.idempotency_key.len)
        petition_send(&submission->petition, store_and_answer);
    else
        petition_refuse(&submission->petition, fault);
}

static void on_allowed(struct sink *sink, const struct call *call, const struct answer *answer) {
    (void)answer;
    struct submission *submission = CONTAINER_OF(sink, struct submission, trial);
    struct fault fault;
    submission->job.kind = submission->is_background ? JOB_RESPONSE : JOB_CALL;
    submission->streams |= !submission->is_background && call->brief.asking.request.stream;
    submission->petition.chore.patient_until_ms =
        station_now_ms(call->brief.station) + submission->wait_s * 1000;
    if (keep(&submission->petition, &submission->job.name, call->model->name, &fault))
        petition_send(&submission->petition, store_and_answer);
    else
        petition_refuse(&submission->petition, &fault);
}

static void go_on(struct submission *submission) {
    static const struct sink_ops ops = {.reply = on_allowed, .fail = on_refused};
    struct petition *petition = &submission->petition;
    struct client *client = petition->client;
    struct order order = order_from(&submission->form);
    struct fault fault;
    order.id = client->id;
    order.key = client->key;
    if (submission->is_async || submission->is_background) {
        order.purpose = PURPOSE_TRIAL;
        submission->trial.ops = &ops;
        buf_append(&order.body, buf_str(&petition->body));
        if (!call_start(client_station(client), &order, &submission->trial, &fault))
            on_refused(&submission->trial, NULL, &fault);
        return;
    }
    order.timeout_ms = submission->timeout_ms;
    order.body = buf_take(&petition->body);
    if (call_start(client_station(client), &order, &client->sink, &fault))
        petition_free(petition);
    else
        petition_refuse(petition, &fault);
}

/* Resolve: the provider knows a background response by an id of its own. */

static bool resolve_previous(struct inquiry *inquiry, struct fault *fault) {
    struct submission *submission = submission_of(inquiry);
    struct keeper *keeper = inquiry->keeper;
    struct buf space = {0}, member = {0};
    struct job job;
    if (!inquiry_find_job(inquiry, RESPONSE_PREFIX, inquiry->names[0], 1U << JOB_RESPONSE, &job, fault))
        return false;
    const struct json *id = JSON_GET(job_read_result(keeper, &job, &space), "id"), *body;
    json_put_escaped(&member, "previous_response_id", json_escaped(id));
    bool ok = (id || FAIL_FIELD(fault, "previous_response_id", "That response has not completed.")) &&
              (body = read_body(&submission->petition, keeper->json, keeper->config, fault)) &&
              rewrite(&submission->petition, body, "previous_response_id", buf_str(&member), fault);
    buf_release(&space);
    buf_release(&member);
    return ok;
}

static void on_resolved(struct chore *chore) {
    struct submission *submission = CONTAINER_OF(chore, struct submission, petition.chore);
    chore->done = submission->usual_done;
    if (chore->ok && submission->petition.client)
        go_on(submission);
    else
        petition_refuse(&submission->petition, &chore->fault);
}

/* A background response always runs as a stream, so that it can be followed, and cancelling stops its bill.
 */
static bool read_request(struct submission *submission, const struct order *order, bool looks_inside,
                         struct fault *fault) {
    struct petition *petition = &submission->petition;
    struct station *station = client_station(petition->client);
    struct form *form = &submission->form;
    const struct json *body =
        looks_inside ? read_body(petition, station->loop->json, station_view(station)->config, fault) : NULL;
    struct str previous = json_escaped(JSON_GET(body, "previous_response_id"));
    submission->is_async = prefers_async(order->heading.head, &submission->wait_s);
    submission->is_background =
        order->action == ACTION_ANSWER && json_is(JSON_GET(body, "background"), JSON_TRUE);
    submission->streams = json_is(JSON_GET(body, "stream"), JSON_TRUE);
    submission->timeout_ms = order->timeout_ms;
    *form = (struct form){.dialect = order->dialect->id, .action = order->action, .is_beta = order->is_beta};
    petition->inquiry.names[0] = STR("");
    return (body || !looks_inside) && keep(petition, &form->model, order->model, fault) &&
           keep(petition, &form->headers, order->headers, fault) &&
           keep(petition, &form->path, order->heading.path, fault) &&
           (!str_starts_with(previous, RESPONSE_PREFIX) ||
            keep(petition, &petition->inquiry.names[0], previous, fault)) &&
           (submission->is_async || submission->is_background
                ? submission_read_head(petition, &submission->wishes, form, fault)
                : read_labels(petition, form, fault)) &&
           (!submission->is_background ||
            rewrite(petition, body, "background stream", STR("\"stream\":true"), fault));
}

bool submission_start(struct client *client, struct order *order, struct fault *fault) {
    bool looks_inside = may_concern_background(order);
    client->exchange.body = buf_take(&order->body);
    struct submission *submission = petition_new(client, sizeof *submission, fault);
    if (!submission)
        return false;
    struct petition *petition = &submission->petition;
    if (!read_request(submission, order, looks_inside, fault)) {
        petition_free(petition);
        return false;
    }
    if (petition->inquiry.names[0].len) {
        submission->usual_done = petition->chore.done;
        petition->chore.done = on_resolved;
        petition_send(petition, resolve_previous);
    } else {
        go_on(submission);
    }
    return true;
}
