/* OpenAI's Batches API. */
#include "api/files.h"
#include "api/petition.h"
#include "jobs/event.h"

enum {
    LONGEST_METADATA_BYTES = 16 * 1024
};

static void put_seconds(struct buf *out, const char *key, bool is_set, int64_t at_ms) {
    if (is_set)
        json_put_count(out, key, at_ms / 1000);
    else
        json_put_raw(out, key, STR("null"));
}

static void write_batch(struct inquiry *inquiry, const struct job *job) {
    struct buf *out = &inquiry->out;
    struct batch batch = {0};
    bool has_ended = job_has_ended(job);
    batch_find(inquiry->keeper, job->id, &batch);
    json_open(out, NULL, '{');
    json_put_text(out, "id", str_from(job_id(job).text));
    json_put_text(out, "object", STR("batch"));
    json_put_text(out, "status",
                  job->status == JOB_DONE ? STR("completed")
                  : has_ended             ? job_status_name(job)
                  : batch.cancelled_ms    ? STR("cancelling")
                                          : STR("in_progress"));
    json_put_text(out, "endpoint", job->name);
    json_put_text(out, "completion_window", STR("24h"));
    json_put_text(out, "input_file_id", str_from(id_format_as(FILE_PREFIX, batch.file).text));
    json_put_optional_text(out, "output_file_id",
                           has_ended && batch.completed ? str_from(id_format_as(OUTPUT_PREFIX, job->id).text)
                                                        : STR(""));
    json_put_optional_text(out, "error_file_id",
                           has_ended && batch.failed ? str_from(id_format_as(ERRORS_PREFIX, job->id).text)
                                                     : STR(""));
    put_seconds(out, "created_at", true, job->id / 1000);
    put_seconds(out, "in_progress_at", true, job->id / 1000);
    put_seconds(out, "completed_at", job->status == JOB_DONE, job->at_ms);
    put_seconds(out, "failed_at", job->status == JOB_FAILED, job->at_ms);
    put_seconds(out, "cancelling_at", batch.cancelled_ms, batch.cancelled_ms);
    put_seconds(out, "cancelled_at", job->status == JOB_CANCELLED, job->at_ms);
    if (job->status == JOB_FAILED)
        buf_printf(out, ",\"errors\":{\"object\":\"list\",\"data\":[%.*s]}", (int)job->reason.len,
                   job->reason.at);
    json_open(out, "request_counts", '{');
    json_put_count(out, "total", batch.total);
    json_put_count(out, "completed", batch.completed);
    json_put_count(out, "failed", batch.failed);
    json_close(out, '}');
    job_put_result(out, "metadata", batch.metadata);
    job_put_result(out, "reason", has_ended ? STR("") : job->reason);
    json_put_count(out, "concurrency", batch.concurrency);
    json_put_usd(out, "cost_usd", job->pico_usd);
    if (batch.is_quote) {
        json_put_usd(out, "likely_usd", batch.likely_pico_usd);
        json_put_usd(out, "most_usd", batch.most_pico_usd);
    }
    json_close(out, '}');
}

struct commission {
    struct petition petition;
    struct wishes wishes;
    struct form form;
};

static bool read_endpoint(const struct json *endpoint, struct commission *commission, struct fault *fault) {
    struct buf scratch = {0};
    struct form *form = &commission->form;
    form->path = arena_copy(&commission->petition.inquiry.arena, json_text(endpoint, &scratch));
    buf_release(&scratch);
    const struct route *route = form->path.len ? route_find(HTTP_POST, form->path, fault) : NULL;
    if (!route || !route->dialect || route->dialect == &gemini_dialect)
        return FAIL_FIELD(
            fault, "endpoint",
            "\"endpoint\" must be /v1/chat/completions, /v1/responses, /v1/messages or /v1/embeddings.");
    form->dialect = route->dialect->id;
    form->action = route->action;
    return true;
}

static bool read_batch(const struct json *body, struct batch *batch, struct fault *fault) {
    const struct json *metadata = JSON_GET(body, "metadata"), *concurrency = JSON_GET(body, "concurrency"),
                      *estimate = JSON_GET(body, "estimate");
    JSON_EACH (member, body)
        if (json_is_set(member) &&
            !str_is_among(member->key,
                          "input_file_id endpoint completion_window metadata concurrency estimate"))
            return FAIL(fault, FAULT_BAD_REQUEST, "A batch has no \"%.*s\".", STR_SHOWN(member->key));
    if (json_is_set(metadata) &&
        (metadata->type != JSON_OBJECT || metadata->raw.len > LONGEST_METADATA_BYTES))
        return FAIL_FIELD(fault, "metadata", "\"metadata\" must be an object of at most %d bytes.",
                          LONGEST_METADATA_BYTES);
    if (json_is_set(concurrency) && (!json_to_count(concurrency, &batch->concurrency) ||
                                     batch->concurrency < 1 || batch->concurrency > MOST_BATCH_CONCURRENCY))
        return FAIL_FIELD(fault, "concurrency", "\"concurrency\" must be from 1 to %d.",
                          MOST_BATCH_CONCURRENCY);
    if (estimate && estimate->type > JSON_TRUE)
        return FAIL_FIELD(fault, "estimate", "\"estimate\" must be true or false.");
    batch->metadata = json_is_set(metadata) ? metadata->raw : STR("");
    batch->is_quote = json_is(estimate, JSON_TRUE);
    return true;
}

static bool add_batch(struct inquiry *inquiry, struct fault *fault) {
    struct commission *commission = CONTAINER_OF(inquiry, struct commission, petition.inquiry);
    struct keeper *keeper = inquiry->keeper;
    struct batch batch = {.concurrency = keeper->config->jobs.batch_concurrency};
    struct job job;
    struct file file;
    if (!jobs_find_repeated(keeper, inquiry->key, &commission->wishes, &job, fault))
        return false;
    if (!job.id) {
        const struct json *body = json_read(keeper->json, str_skip_bom(buf_str(&commission->petition.body)),
                                            (struct json_limits){8, 1024}, fault);
        if (!body || !read_batch(body, &batch, fault) ||
            !read_endpoint(JSON_GET(body, "endpoint"), commission, fault) ||
            !inquiry_find_file(inquiry, json_escaped(JSON_GET(body, "input_file_id")), &file, fault))
            return false;
        batch.file = file.id;
        batch.total = file.lines;
        commission->form.is_quote = batch.is_quote;
        if (!batch_submit(keeper, inquiry->key, &commission->wishes, &commission->form, &batch, &job, fault))
            return false;
    }
    write_batch(inquiry, &job);
    return true;
}

bool start_batch(struct client *client, struct fault *fault) {
    struct commission *commission = petition_new(client, sizeof *commission, fault);
    if (!commission)
        return false;
    if (submission_read_head(&commission->petition, &commission->wishes, &commission->form, fault))
        petition_send(&commission->petition, add_batch);
    else
        petition_refuse(&commission->petition, fault);
    return true;
}

static bool find_batch(struct inquiry *inquiry, struct job *job, struct fault *fault) {
    return inquiry_find_job(inquiry, BATCH_PREFIX, inquiry->names[0], 1U << JOB_BATCH, job, fault);
}

bool answer_batch(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!find_batch(inquiry, &job, fault))
        return false;
    write_batch(inquiry, &job);
    return true;
}

bool cancel_batch(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!find_batch(inquiry, &job, fault))
        return false;
    batch_cancel(inquiry->keeper, &job);
    write_batch(inquiry, &job);
    return true;
}

bool answer_batches(struct inquiry *inquiry, struct fault *fault) {
    return list_jobs(inquiry, 1U << JOB_BATCH, write_batch, fault);
}
