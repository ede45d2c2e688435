#include "batch/line.h"

#include <inttypes.h>
#include <stdio.h>

#include "jobs/event.h"

enum {
    READ_BYTES = 16 * 1024,
    LONGEST_CUSTOM_ID = 512,
};

void line_reader_open(struct line_reader *reader, struct keeper *keeper, const struct batch *batch) {
    *reader = (struct line_reader){keeper, batch->file, (size_t)keeper->config->server.limits.max_body_bytes,
                                   .at = batch->offset};
}

void line_reader_close(struct line_reader *reader) {
    buf_release(&reader->window);
}

static bool read_more(struct line_reader *reader) {
    return file_read(reader->keeper, reader->file, reader->at + (int64_t)reader->window.len, READ_BYTES,
                     &reader->window);
}

bool line_read(struct line_reader *reader, struct batch *batch, struct str *line) {
    struct buf *window = &reader->window;
    bool is_too_long = false, has_more = true;
    for (size_t start = (size_t)(batch->offset - reader->at), searched = start;;) {
        const char *end =
            searched < window->len ? memchr(window->at + searched, '\n', window->len - searched) : NULL;
        if (!end && has_more) {
            is_too_long |= window->len - start > reader->most_bytes;
            start = is_too_long ? window->len : start;
            buf_consume(window, start);
            reader->at += (int64_t)start;
            start = 0;
            searched = window->len;
            has_more = read_more(reader);
            continue;
        }
        size_t stop = end ? (size_t)(end - window->at) + 1 : window->len;
        if (stop == start && !is_too_long)
            return false;
        struct str whole = {window->at + start, stop - start};
        *line = is_too_long ? STR("") : str_trim(batch->offset ? whole : str_skip_bom(whole));
        batch->offset = reader->at + (int64_t)stop;
        batch->line++;
        line->at = line->len || is_too_long ? line->at : NULL;
        return true;
    }
}

static bool check_line(struct keeper *keeper, const struct json *line, struct form *form, struct job *job,
                       struct fault *fault) {
    const struct json *id = JSON_GET(line, "custom_id"), *body = JSON_GET(line, "body"),
                      *method = JSON_GET(line, "method"), *url = JSON_GET(line, "url");
    struct buf scratch = {0};
    bool is_elsewhere = url && !str_equal(json_text(url, &scratch), form->path);
    buf_release(&scratch);
    if (!json_escaped(id).len || id->raw.len > LONGEST_CUSTOM_ID + 2)
        return FAIL(fault, FAULT_BAD_REQUEST, "\"custom_id\" must be a string of 1 to %d bytes.",
                    LONGEST_CUSTOM_ID);
    job->name = queue_keep(keeper->queue, id->raw);
    if (method && !str_equal_nocase(json_escaped(method), STR("POST")))
        return FAIL(fault, FAULT_BAD_REQUEST, "\"method\" must be POST.");
    if (is_elsewhere)
        return FAIL(fault, FAULT_BAD_REQUEST, "\"url\" must be the batch's endpoint, %.*s.",
                    STR_SHOWN(form->path));
    if (!json_is(body, JSON_OBJECT))
        return FAIL(fault, FAULT_BAD_REQUEST, "\"body\" must be an object.");
    form->body = body->raw;
    return !json_is(JSON_GET(body, "stream"), JSON_TRUE) ||
           FAIL(fault, FAULT_BAD_REQUEST, "A line of a batch cannot stream.");
}

struct job line_add(struct keeper *keeper, const struct job *job, const struct batch *batch,
                    const struct form *shared, struct str text) {
    const struct config_server *server = &keeper->config->server;
    struct job line = {.project = job->project,
                       .parent = job->id,
                       .kind = JOB_LINE,
                       .priority = job->priority,
                       .owner = job->owner};
    struct form form = *shared;
    struct fault fault;
    fault_set(&fault, FAULT_BODY_TOO_LARGE, NULL, "It is larger than the limit of %" PRId64 " bytes.",
              server->limits.max_body_bytes);
    const struct json *tree = text.len ? json_read(keeper->json, text,
                                                   (struct json_limits){(size_t)server->max_json_depth + 1,
                                                                        (size_t)server->max_json_values},
                                                   &fault)
                                       : NULL;
    bool ok = tree && check_line(keeper, tree, &form, &line, &fault);

    /* No header can hold a line break, so this is no caller's idempotency key. */
    char name[LONGEST_CUSTOM_ID + 32];
    struct digest digest = {0};
    snprintf(name, sizeof name, "%" PRId64 "\n%s", job->id, ok ? line.name.at : "");
    if (ok && keeper->queue->ops->find_named(keeper->queue, job->project, str_from(name), &digest))
        ok = FAIL(&fault, FAULT_BAD_REQUEST, "An earlier line has the same \"custom_id\".");
    if (!ok) {
        char message[sizeof fault.message + 32];
        snprintf(message, sizeof message, "Line %" PRId64 ": %s", batch->line, fault.message);
        job_set_reason(keeper, &line, fault_class_of(&fault)->code, message);
        line.status = JOB_FAILED;
    }
    line.at_ms = keeper->now_ms;
    job_add(keeper, &line, ok ? &form : NULL);
    if (ok)
        keeper->queue->ops->name(keeper->queue, &line, str_from(name), &digest);
    return line;
}

void line_store_output(struct keeper *keeper, const struct job *line, struct str result) {
    struct buf out = {0};
    json_open(&out, NULL, '{');
    json_put_text(&out, "id", str_from(id_format_as(STR("batch_req_"), line->id).text));
    job_put_result(&out, "custom_id", line->name);
    if (line->http_status) {
        json_open(&out, "response", '{');
        json_put_count(&out, "status_code", line->http_status);
        json_put_optional_text(&out, "request_id",
                               line->call_id ? str_from(id_format(line->call_id).text) : STR(""));
        job_put_result(&out, "body", result);
        json_close(&out, '}');
    } else {
        job_put_result(&out, "response", STR(""));
    }
    job_put_result(&out, "error", line->reason);
    json_put_usd(&out, "cost_usd", line->pico_usd);
    if (line->notes.len)
        json_put_raw(&out, NULL, line->notes);
    buf_append(&out, STR("}\n"));
    if (out.failure)
        queue_fail_for_memory(keeper->queue);
    keeper->queue->ops->set_result(keeper->queue, line->id, buf_str(&out));
    buf_release(&out);
}
