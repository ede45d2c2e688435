#include "jobs/event.h"

struct str job_status_name(const struct job *job) {
    static const char *const names[] = {"queued", "queued", "running", "running",
                                        "done",   "failed", "failed",  "cancelled"};
    CHECK((size_t)job->status < COUNT_OF(names));
    return str_from(names[job->status]);
}

void reason_write(struct buf *out, struct str code, struct str message) {
    json_open(out, NULL, '{');
    json_put_escaped(out, "code", code);
    json_put_text(out, "message", message);
    json_close(out, '}');
}

void event_open(struct buf *out, enum channel channel, int64_t number, struct str name) {
    if (channel == CHANNEL_OWN) {
        buf_append(out, STR("id: "));
        buf_append_decimal(out, (uint64_t)number);
        buf_append(out, STR("\n"));
    }
    buf_append(out, STR("event: "));
    buf_append(out, name);
    buf_append(out, STR("\ndata: {"));
    if (channel == CHANNEL_RESPONSE) {
        json_put_escaped(out, "type", name);
        json_put_count(out, "sequence_number", number);
    }
}

void event_close(struct buf *out) {
    buf_append(out, STR("}\n\n"));
}

void job_put_result(struct buf *out, const char *key, struct str result) {
    json_put_on_one_line(out, key, result.len ? result : STR("null"));
}

void job_put_review(struct buf *out, struct keeper *keeper, const struct job *job) {
    struct str result = job_has_ended(job) ? queue_result(keeper->queue, job->id) : STR("");
    json_put_raw(
        out, NULL,
        result.len > 2
            ? (struct str){result.at + 1, result.len - 2}
            : STR("\"result\":null,\"findings\":null,\"files\":null,\"summary\":null,\"cache_hit\":false"));
}

struct str job_notes(const struct job *job) {
    /* Why a review waits comes last, and is true only while it runs. */
    const char *wait = job->kind == JOB_REVIEW && job->status != JOB_RUNNING
                           ? str_find(job->notes, STR(",\"waiting\":"))
                           : NULL;
    if (wait)
        return str_between(job->notes.at, wait);
    return job->notes.len || job->kind != JOB_REVIEW ? job->notes
                                                     : STR("\"progress\":0,\"prompt_tokens\":0,\"completion_"
                                                           "tokens\":0,\"held_tokens\":0,\"est_cost_usd\":0");
}

const struct json *job_read_result(struct keeper *keeper, const struct job *job, struct buf *space) {
    buf_append(space, job->status == JOB_DONE ? queue_result(keeper->queue, job->id) : STR(""));
    return space->len ? json_read(keeper->json, buf_str(space), JSON_REPLY_LIMITS, &(struct fault){0}) : NULL;
}

static void put_response(struct buf *out, const char *key, const struct job *job, const struct json *result) {
    json_open(out, key, '{');
    json_put_text(out, "id", str_from(id_format_as(RESPONSE_PREFIX, job->id).text));
    json_put_flag(out, "background", true);
    JSON_EACH (member, result)
        if (!str_is_among(member->key, "id background"))
            json_put_on_one_line(out, NULL, json_span(member));
    if (!result) {
        bool has_failed = job->status == JOB_FAILED || job->status == JOB_DEAD;
        json_put_text(out, "status", job->status == JOB_RUNNING ? STR("in_progress") : job_status_name(job));
        json_put_count(out, "created_at", job->id / 1000000);
        json_put_text(out, "model", job->name);
        job_put_result(out, "error", has_failed ? job->reason : STR(""));
        buf_append(out,
                   STR(",\"object\":\"response\",\"output\":[],\"usage\":null,\"incomplete_details\":null,"
                       "\"parallel_tool_calls\":true,\"tool_choice\":\"auto\",\"tools\":[]"));
    }
    json_close(out, '}');
}

void job_put_response(struct buf *out, const char *key, struct keeper *keeper, const struct job *job) {
    struct buf space = {0};
    put_response(out, key, job, job_read_result(keeper, job, &space));
    out->failure = space.failure ? space.failure : out->failure;
    buf_release(&space);
}

void event_write_created(struct buf *out, const struct job *job) {
    event_open(out, CHANNEL_RESPONSE, 0, STR("response.created"));
    put_response(out, "response", &(struct job){.id = job->id, .name = job->name}, NULL);
    event_close(out);
}

static void write_last_of_response(struct buf *out, struct keeper *keeper, const struct job *job) {
    struct buf space = {0};
    const struct json *result = job_read_result(keeper, job, &space);
    event_open(out, CHANNEL_RESPONSE, job->last_events[CHANNEL_RESPONSE] + 1,
               JSON_SAYS(JSON_GET(result, "status"), "incomplete") ? STR("response.incomplete")
               : result                                            ? STR("response.completed")
                                                                   : STR("response.failed"));
    put_response(out, "response", job, result);
    out->failure = space.failure ? space.failure : out->failure;
    buf_release(&space);
}

void event_write_last(struct buf *out, struct keeper *keeper, const struct job *job, enum channel channel) {
    if (channel == CHANNEL_RESPONSE) {
        write_last_of_response(out, keeper, job);
    } else {
        event_open(out, channel, job->last_events[channel] + 1,
                   job->status == JOB_DONE ? STR("done") : STR("error"));
        json_put_text(out, "status", job_status_name(job));
        if (job->kind == JOB_REVIEW) {
            json_put_raw(out, NULL, job_notes(job));
            job_put_review(out, keeper, job);
        } else if (job->status == JOB_DONE) {
            job_put_result(out, "result", queue_result(keeper->queue, job->id));
        }
        if (job->status != JOB_DONE)
            job_put_result(out, "error", job->reason);
    }
    event_close(out);
}
