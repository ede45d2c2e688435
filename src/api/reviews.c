/* Making a job of a review, in order: mask and plan it, appraise it, store it, answer. */
#include "api/petition.h"
#include "jobs/event.h"
#include "review/appraisal.h"
#include "review/findings.h"

struct application {
    struct petition petition;
    struct station *station;
    struct view *view;
    struct wishes wishes;
    struct form form;
    struct job job;
    int64_t wait_s;
    bool is_bare_diff, streams;

    uv_work_t planning;
    struct review review;
    struct review_estimate estimate;
    struct appraisal appraisal;
    bool is_refused; /* which a repeat of an accepted request is spared */
    struct fault fault;
};

/* Store and answer, on the keeper's thread. */

static bool store(struct application *application, struct fault *fault) {
    struct inquiry *inquiry = &application->petition.inquiry;
    struct job repeated;
    if (!jobs_find_repeated(inquiry->keeper, inquiry->key, &application->wishes, &repeated, fault))
        return false;
    if (repeated.id) {
        application->job = repeated;
        return true;
    }
    if (application->is_refused) {
        *fault = application->fault;
        return false;
    }
    inquiry->cursor = -1;
    application->form.body = buf_str(&application->petition.body);
    return jobs_submit(inquiry->keeper, inquiry->key, &application->wishes, &application->form,
                       &application->job, fault);
}

static bool store_and_answer(struct inquiry *inquiry, struct fault *fault) {
    struct application *application = CONTAINER_OF(inquiry, struct application, petition.inquiry);
    struct job *job = &application->job;
    if (!(job->id ? queue_find(inquiry->keeper->queue, job->id, job) ||
                        FAIL(fault, FAULT_NOT_FOUND, "The review is no longer kept.")
                  : store(application, fault)))
        return false;
    buf_release(&application->petition.body);
    bool waits = application->wait_s && !application->streams;
    if (waits && !job_has_ended(job) && keeper_await(inquiry->keeper, job->id))
        return true;
    bool is_in_place = application->streams || (waits && job_has_ended(job));
    if (!inquiry->is_open)
        buf_printf(&inquiry->headers, "%slocation: " REVIEW_PATH "/%s\r\n", is_in_place ? "content-" : "",
                   job_id(job).text);
    if (application->streams)
        return follow_job(inquiry, job, CHANNEL_OWN, fault);
    inquiry->status = is_in_place ? 200 : 202;
    write_job(inquiry, job, true);
    return true;
}

static bool answer_as_written(struct inquiry *inquiry, struct fault *fault) {
    (void)inquiry;
    (void)fault;
    return true;
}

/* Decide. */

static void conclude(struct application *application, answerer *answer) {
    struct petition *petition = &application->petition;
    review_fini(&application->review);
    station_leave_view(application->station, application->view);
    petition->chore.crew->pending--;
    petition->chore.patient_until_ms = station_now_ms(application->station) + application->wait_s * 1000;
    if (petition->client && (!application->is_refused || application->wishes.idempotency_key.len))
        petition_send(petition, answer);
    else
        petition_refuse(petition, &application->fault);
}

static void on_appraised(struct appraisal *appraisal, const struct fault *refusal) {
    struct application *application = CONTAINER_OF(appraisal, struct application, appraisal);
    application->is_refused = refusal;
    if (refusal)
        application->fault = *refusal;
    conclude(application, store_and_answer);
}

static void write_dry_run(const struct application *application, struct buf *out) {
    const struct review_estimate *estimate = &application->estimate;
    json_open(out, NULL, '{');
    json_put_text(out, "model", application->review.terms.model->name);
    json_put_count(out, "calls", (int64_t)application->review.parts.count);
    json_put_count(out, "prompt_tokens", estimate->input_tokens);
    json_put_count(out, "completion_tokens", estimate->output_tokens);
    json_put_count(out, "per_review_token_limit", application->review.terms.token_limit);
    json_put_usd(out, "est_cost_usd", estimate->pico_usd);
    json_put_usd(out, "most_cost_usd", estimate->most_pico_usd);
    review_write_files(&application->review, out);
    json_close(out, '}');
}

static void on_planned(uv_work_t *work, int status) {
    (void)status;
    struct application *application = CONTAINER_OF(work, struct application, planning);
    struct inquiry *inquiry = &application->petition.inquiry;
    const struct review *review = &application->review;
    if (!application->is_refused &&
        !(application->job.name = arena_copy(&inquiry->arena, review->terms.model->name)).at)
        application->is_refused = !FAIL_NO_MEMORY(&application->fault);
    if (!application->is_refused && review->request.is_dry_run) {
        conclude(application, answer_as_written);
    } else if (application->is_refused) {
        conclude(application, store_and_answer);
    } else {
        application->appraisal =
            (struct appraisal){application->station, review, &application->form, .done = on_appraised};
        appraisal_start(&application->appraisal);
    }
}

/* Mask and plan, on another thread. */

static bool check_form(const struct application *application, struct fault *fault) {
    struct str body = buf_str(&application->petition.body);
    if (str_starts_with(body, STR("\xFF\xFE")) || str_starts_with(body, STR("\xFE\xFF")))
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "The body is in UTF-16, as PowerShell's > saves it. Use git diff --output=FILE.");
    return application->is_bare_diff || str_starts_with(str_trim(str_skip_bom(body)), STR("{")) ||
           FAIL(fault, FAULT_BAD_REQUEST,
                "The body must be a JSON object, or a diff with Content-Type: text/x-diff.");
}

static bool mask(struct application *application, struct fault *fault) {
    const struct config_server *server = &application->view->config->server;
    struct buf *body = &application->petition.body, given = buf_take(body), wrapped = {0};
    struct json_reader *json = json_reader_new();
    if (application->is_bare_diff) {
        json_open(&wrapped, NULL, '{');
        json_put_text(&wrapped, "diff", buf_str(&given));
        json_close(&wrapped, '}');
    }
    const struct json *request =
        (json && !wrapped.failure) || FAIL_NO_MEMORY(fault)
            ? json_read(json, str_skip_bom(buf_str(application->is_bare_diff ? &wrapped : &given)),
                        (struct json_limits){(size_t)server->max_json_depth, (size_t)server->max_json_values},
                        fault)
            : NULL;
    *body = (struct buf){.quota = given.quota, .overdraws = true};
    bool ok = request && review_request_mask(request, body, fault);
    json_reader_free(json);
    buf_release(&wrapped);
    buf_release(&given);
    return ok;
}

static void on_planning(uv_work_t *work) {
    struct application *application = CONTAINER_OF(work, struct application, planning);
    application->is_refused =
        !check_form(application, &application->fault) || !mask(application, &application->fault) ||
        !review_plan(&application->review, buf_str(&application->petition.body), &application->fault);
    if (application->is_refused)
        return;
    application->estimate = review_estimate(&application->review);
    if (application->review.request.is_dry_run)
        write_dry_run(application, &application->petition.inquiry.out);
}

bool start_review(struct client *client, struct fault *fault) {
    const struct http_reader *head = &client->exchange.request;
    struct application *application = petition_new(client, sizeof *application, fault);
    if (!application)
        return false;
    struct form *form = &application->form;
    if (!submission_read_head(&application->petition, &application->wishes, form, fault) ||
        !((utf8_is_valid(form->tag) && utf8_is_valid(form->user)) ||
          FAIL(fault, FAULT_BAD_REQUEST, "The headers x-weir-tag and x-weir-user must be UTF-8."))) {
        petition_free(&application->petition);
        return false;
    }
    struct str type = http_header(head, STR("content-type")), accepted = http_header(head, STR("accept"));
    type = str_trim(str_take_until(&type, ';'));
    application->is_bare_diff =
        str_equal_nocase(type, STR("text/x-diff")) || str_equal_nocase(type, STR("text/x-patch"));
    application->streams = accepted.len && str_find(accepted, STR("text/event-stream"));
    prefers_async(head, &application->wait_s);
    form->path = STR(REVIEW_PATH);
    application->job.kind = JOB_REVIEW;
    application->station = client_station(client);
    application->view = station_view(application->station);
    application->view->users++;
    application->review = (struct review){application->view->config, application->station->gateway->cache,
                                          client->key, .heading = order_from(form).heading};
    client_crew(client)->pending++; /* so that the loop outlasts all this */
    uv_queue_work(&application->station->loop->uv, &application->planning, on_planning, on_planned);
    return true;
}

bool answer_review(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!inquiry_find_job(inquiry, JOB_PREFIX, inquiry->names[0], 1U << JOB_REVIEW, &job, fault))
        return false;
    write_job(inquiry, &job, true);
    return true;
}
