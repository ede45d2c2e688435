/* Reading, following, cancelling and retrying jobs, and background responses. */
#include "api/petition.h"
#include "batch/batch.h"
#include "jobs/event.h"

#define CALLS (1U << JOB_CALL | 1U << JOB_RESPONSE | 1U << JOB_REVIEW)

int64_t inquiry_project(const struct inquiry *inquiry) {
    const struct lane *project =
        inquiry->key ? lanes_open(&inquiry->keeper->lanes, inquiry->keeper->queue, inquiry->key->parent)
                     : NULL;
    return project ? project->id : inquiry->key ? -1 : 0;
}

bool inquiry_may_see(const struct inquiry *inquiry, int64_t project) {
    return !inquiry->key || inquiry_project(inquiry) == project;
}

bool inquiry_find_job(struct inquiry *inquiry, struct str prefix, struct str id, unsigned kinds,
                      struct job *job, struct fault *fault) {
    int64_t number;
    bool is_id = id_parse_as(prefix, id, &number);
    if (is_id)
        keeper_locate(inquiry->keeper, number, false);
    return (is_id && queue_find(inquiry->keeper->queue, number, job) && kinds >> job->kind & 1 &&
            inquiry_may_see(inquiry, job->project)) ||
           FAIL(fault, FAULT_NOT_FOUND, "There is no %s \"%.*s\".",
                kinds == 1U << JOB_RESPONSE ? "background response"
                : kinds == 1U << JOB_REVIEW ? "review"
                : kinds == 1U << JOB_BATCH  ? "batch"
                                            : "job",
                STR_SHOWN(id));
}

static struct str prefix_of(struct str id) {
    return str_starts_with(id, BATCH_PREFIX)      ? BATCH_PREFIX
           : str_starts_with(id, RESPONSE_PREFIX) ? RESPONSE_PREFIX
                                                  : JOB_PREFIX;
}

static bool find_job(struct inquiry *inquiry, struct job *job, struct fault *fault) {
    struct str id = inquiry->names[0];
    return inquiry_find_job(inquiry, prefix_of(id), id,
                            str_starts_with(id, BATCH_PREFIX) ? 1U << JOB_BATCH : CALLS, job, fault);
}

void write_job(struct inquiry *inquiry, const struct job *job, bool has_result) {
    static const char *const kinds[] = {"call", "response", "batch", [JOB_REVIEW] = "review"};
    struct keeper *keeper = inquiry->keeper;
    struct buf *out = &inquiry->out;
    const struct lane *lane = lanes_at(&keeper->lanes, job->owner);
    struct batch batch;
    bool is_batch = job->kind == JOB_BATCH && batch_find(keeper, job->id, &batch),
         has_ended = job_has_ended(job);
    struct str reason = job->reason.len || !lane->stride ? job->reason : buf_str(&lane->reason);
    CHECK((size_t)job->kind < COUNT_OF(kinds));
    json_open(out, NULL, '{');
    json_put_text(out, "id", str_from(job_id(job).text));
    json_put_text(out, "status", job_status_name(job));
    if (job->kind == JOB_REVIEW)
        json_put_text(out, "job_id", str_from(job_id(job).text));
    else
        json_put_raw(out, "progress",
                     is_batch                  ? str_from(batch_progress(&batch).text)
                     : job->status == JOB_DONE ? STR("1")
                                               : STR("0"));
    if (has_result && job->kind == JOB_REVIEW)
        job_put_review(out, keeper, job);
    else if (has_result)
        job_put_result(out, "result",
                       job->status == JOB_DONE ? queue_result(keeper->queue, job->id) : STR(""));
    job_put_result(out, "error", has_ended ? job->reason : STR(""));
    job_put_result(out, "reason", has_ended || job->status == JOB_RUNNING ? STR("") : reason);
    json_put_flag(out, "dead_letter", job->status == JOB_DEAD);
    json_put_usd(out, "cost_usd", job->pico_usd);
    json_put_text(out, "kind", str_from(kinds[job->kind]));
    json_put_text(out, "project", lane->project->account->name);
    json_put_text(out, "key", lane->account->name);
    json_put_optional_text(out, "model", is_batch ? STR("") : job->name);
    json_put_count(out, "priority", job->priority);
    json_put_count(out, "deliveries", job->deliveries);
    json_put_optional_text(out, "call_id", job->call_id ? str_from(id_format(job->call_id).text) : STR(""));
    json_put_time(out, "created_at", job->id / 1000);
    json_put_time(out, "ended_at", has_ended ? job->at_ms : NEVER);
    if (job_notes(job).len)
        json_put_raw(out, NULL, job_notes(job));
    json_close(out, '}');
}

bool answer_job(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!find_job(inquiry, &job, fault))
        return false;
    write_job(inquiry, &job, true);
    return true;
}

bool cancel_job(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!find_job(inquiry, &job, fault))
        return false;
    if (job.kind != JOB_BATCH)
        job_cancel(inquiry->keeper, &job);
    else
        batch_cancel(inquiry->keeper, &job);
    write_job(inquiry, &job, true);
    return true;
}

bool retry_job(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!find_job(inquiry, &job, fault) || !job_retry(inquiry->keeper, &job, inquiry->key, fault))
        return false;
    write_job(inquiry, &job, true);
    return true;
}

/* Events. */

bool follow_job(struct inquiry *inquiry, const struct job *job, enum channel channel, struct fault *fault) {
    struct keeper *keeper = inquiry->keeper;
    int64_t last = job->last_events[channel];
    if (inquiry->cursor > last + job_has_ended(job))
        return FAIL(fault, FAULT_BAD_REQUEST, "This job has no event %lld.", (long long)inquiry->cursor);
    if (inquiry->cursor > last && channel == CHANNEL_OWN && !inquiry->is_open) {
        inquiry->status = 204; /* which stops a browser from asking again */
        return true;
    }
    inquiry->stream_type = STR("text/event-stream; charset=utf-8");
    if (inquiry->cursor < 0 && channel == CHANNEL_RESPONSE)
        event_write_created(&inquiry->out, job);
    inquiry->cursor =
        queue_read_log(keeper->queue, job->id, channel, MAX(inquiry->cursor, 0), PAGE_BYTES, &inquiry->out);
    inquiry->has_more = inquiry->out.len >= PAGE_BYTES || !job_has_ended(job);
    if (!inquiry->has_more && inquiry->cursor <= last)
        event_write_last(&inquiry->out, keeper, job, channel);
    if (inquiry->has_more && inquiry->is_open && !inquiry->out.len)
        keeper_await(keeper, job->id);
    return true;
}

static struct digest sign(const struct keeper *keeper, int64_t job, int64_t expires_ms) {
    char text[48];
    snprintf(text, sizeof text, "%lld.%lld", (long long)job, (long long)expires_ms);
    return digest_sign(str_from(keeper->queue->secret.text), str_from(text));
}

bool issue_token(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!find_job(inquiry, &job, fault))
        return false;
    int64_t expires_ms = inquiry->keeper->now_ms + inquiry->keeper->config->jobs.token_ms;
    struct digest signature = sign(inquiry->keeper, job.id, expires_ms);
    buf_printf(&inquiry->out, "{\"url\":\"/v1/jobs/%s/events?token=%lld.%s\"", job_id(&job).text,
               (long long)expires_ms, digest_format(&signature).text);
    json_put_time(&inquiry->out, "expires_at", expires_ms);
    json_close(&inquiry->out, '}');
    return true;
}

static bool check_token(struct inquiry *inquiry, struct str token, struct fault *fault) {
    struct digest given;
    int64_t id, expires_ms;
    buf_append(&inquiry->headers,
               STR("access-control-allow-origin: *\r\n")); /* the token is all that lets a page in */
    bool is_good = str_to_count(str_take_until(&token, '.'), &expires_ms) && token.len == 2 * sizeof given &&
                   digest_parse(token.at, &given) && expires_ms > inquiry->keeper->now_ms &&
                   id_parse_as(prefix_of(inquiry->names[0]), inquiry->names[0], &id);
    struct digest wanted = is_good ? sign(inquiry->keeper, id, expires_ms) : (struct digest){0};
    return (is_good && digest_equal(&given, &wanted)) ||
           FAIL(fault, FAULT_BAD_KEY, "The token has expired, or is not for this job.");
}

struct following {
    struct str token, job_id;
    int64_t after;
    bool streams, is_obfuscated;
};

#define AT(field) offsetof(struct following, field)

bool answer_events(struct inquiry *inquiry, struct fault *fault) {
    static const struct setting parameters[] = {{"token", SETTING_TEXT, .at = AT(token)},
                                                {"after", SETTING_COUNT, .at = AT(after)},
                                                {"job_id", SETTING_TEXT, .at = AT(job_id)},
                                                {0}};
    struct following query = {0};
    struct job job;
    if (!inquiry->is_open && !inquiry_read_query(inquiry, parameters, &query, fault))
        return false;
    inquiry->names[0] = inquiry->names[0].len ? inquiry->names[0] : query.job_id;
    if (!inquiry->is_open && inquiry->is_anonymous && !check_token(inquiry, query.token, fault))
        return false;
    inquiry->cursor = inquiry->cursor < 0 ? query.after : inquiry->cursor;
    return find_job(inquiry, &job, fault) && follow_job(inquiry, &job, CHANNEL_OWN, fault);
}

bool answer_response(struct inquiry *inquiry, struct fault *fault) {
    static const struct setting parameters[] = {
        {"stream", SETTING_FLAG, .at = AT(streams)},
        {"starting_after", SETTING_COUNT, .at = AT(after)},
        {"include_obfuscation", SETTING_FLAG, .at = AT(is_obfuscated)},
        {0}};
    struct following query = {.streams = inquiry->is_open, .after = inquiry->cursor};
    struct job job;
    if ((!inquiry->is_open && !inquiry_read_query(inquiry, parameters, &query, fault)) ||
        !inquiry_find_job(inquiry, RESPONSE_PREFIX, inquiry->names[0], 1U << JOB_RESPONSE, &job, fault))
        return false;
    inquiry->cursor = query.after;
    if (query.streams)
        return follow_job(inquiry, &job, CHANNEL_RESPONSE, fault);
    job_put_response(&inquiry->out, NULL, inquiry->keeper, &job);
    return true;
}

bool cancel_response(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    if (!inquiry_find_job(inquiry, RESPONSE_PREFIX, inquiry->names[0], 1U << JOB_RESPONSE, &job, fault))
        return false;
    job_cancel(inquiry->keeper, &job);
    job_put_response(&inquiry->out, NULL, inquiry->keeper, &job);
    return true;
}

static void write_summary(struct inquiry *inquiry, const struct job *job) {
    write_job(inquiry, job, false);
}

bool answer_jobs(struct inquiry *inquiry, struct fault *fault) {
    return list_jobs(inquiry, CALLS | 1U << JOB_BATCH, write_summary, fault);
}
