/* OpenAI's Responses: its replies and errors. */
#include <inttypes.h>

#include "base/json_write.h"
#include "dialect/carry.h"
#include "dialect/counter.h"
#include "dialect/parts.h"
#include "wire/sse.h"

/* Empty unless the item ran code at the provider. */
static struct str container_of(const struct json *item) {
    const struct json *environment = JSON_GET(item, "environment");
    return json_escaped(JSON_GET(json_is_set(environment) ? environment : item, "container_id"));
}

static void mark_item(const struct json *item, struct reading *reading) {
    marks_add(reading->marks, json_escaped(JSON_GET(item, "encrypted_content")));
    marks_add(reading->marks, container_of(item));
    if (!reading->is_unstored)
        marks_add(reading->marks, json_escaped(JSON_GET(item, "id")));
}

/* Fees for tools are not in the usage. */
static void count_item(const struct json *item, struct reading *reading) {
    const struct json *type = JSON_GET(item, "type"), *action = JSON_GET(JSON_GET(item, "action"), "type");
    reading->usage.searches += JSON_SAYS(type, "web_search_call") && (!action || JSON_SAYS(action, "search"));
    reading->file_searches += JSON_SAYS(type, "file_search_call");
    reading->containers |= JSON_SAYS(type, "code_interpreter_call") || container_of(item).len;
}

static void mark_response(const struct json *response, struct reading *reading) {
    marks_add(reading->marks, json_escaped(JSON_GET(JSON_GET(response, "conversation"), "id")));
    if (!reading->is_unstored)
        marks_add(reading->marks, json_escaped(JSON_GET(response, "id")));
}

static enum message_kind read_response(const struct json *response, struct reading *reading) {
    const struct json *output = JSON_GET(response, "output"), *usage = JSON_GET(response, "usage");
    int64_t streamed_searches = reading->usage.searches;
    if (!reading->seen_tokens)
        JSON_EACH (item, output)
            reading_see(reading,
                        JSON_GET(item, "content") ? JSON_GET(item, "content") : JSON_GET(item, "arguments"));
    if (json_is_set(usage))
        openai_read_usage(usage, reading);
    reading->usage.searches = json_first(output) ? 0 : streamed_searches;
    reading->file_searches = json_first(output) ? 0 : reading->file_searches;
    JSON_EACH (item, output) {
        count_item(item, reading);
        mark_item(item, reading);
    }
    mark_response(response, reading);
    reading_note_service(reading, JSON_GET(response, "service_tier"));
    reading->knows_searches = true;
    if (json_is_set(JSON_GET(response, "error")) || JSON_SAYS(JSON_GET(response, "status"), "failed"))
        return MESSAGE_ERROR;
    if (output || usage)
        reading_note_choice(reading, 0, true);
    return MESSAGE_LAST;
}

static void follow(const struct json *event, const struct json *response, struct envelope *envelope) {
    const struct json *number = JSON_GET(event, "sequence_number");
    envelope->sequence = number ? count_of(number) + 1 : envelope->sequence + 1;
    if (json_escaped(JSON_GET(response, "id")).len) {
        envelope->provider_id.len = 0;
        buf_append(&envelope->provider_id, json_escaped(JSON_GET(response, "id")));
    }
}

/* It goes by the type in the data, since OpenRouter sends no event names. */
static enum message_kind read_message(const struct json *message, struct reading *reading) {
    struct str type = json_escaped(JSON_GET(message, "type"));
    if (!type.len)
        return read_response(message, reading);
    const struct json *delta = JSON_GET(message, "delta"),
                      *response = delta ? NULL : JSON_GET(message, "response");
    if (reading->envelope)
        follow(message, response, reading->envelope);
    if (delta)
        return reading_see(reading, delta) ? MESSAGE_CONTENT : MESSAGE_PREAMBLE;
    if (str_is_among(type, "error response.error"))
        return MESSAGE_ERROR;
    if (str_is_among(type, "response.completed response.incomplete response.failed")) {
        enum message_kind kind = read_response(response, reading);
        return str_equal(type, STR("response.failed")) ? MESSAGE_ERROR : kind;
    }
    mark_response(response, reading);
    const struct json *item = JSON_GET(message, "item");
    if (str_equal(type, STR("response.output_item.done"))) {
        count_item(item, reading);
        mark_item(item, reading);
        return MESSAGE_CONTENT;
    }
    return item && !str_is_among(json_escaped(JSON_GET(item, "type")), "reasoning message")
               ? MESSAGE_CONTENT
               : MESSAGE_PREAMBLE;
}

void responses_open_event(struct buf *out, const char *type, struct envelope *envelope) {
    buf_append(out, STR("event: "));
    buf_append(out, str_from(type));
    buf_append(out, STR("\ndata: {"));
    json_put_escaped(out, "type", str_from(type));
    json_put_count(out, "sequence_number", envelope->sequence++);
}

void responses_close_event(struct buf *out) {
    buf_append(out, STR("}\n\n"));
}

void responses_open_response(struct buf *out, const char *key, const struct envelope *envelope,
                             const char *status) {
    json_open(out, key, '{');
    if (envelope->provider_id.len)
        json_put_escaped(out, "id", buf_str(&envelope->provider_id));
    else
        buf_printf(out, "\"id\":\"resp_%016" PRIx64 "\"", envelope->id);
    json_put_count(out, "created_at", envelope->created_s);
    json_put_escaped(out, "status", str_from(status));
    json_put_text(out, "model", envelope->model);
    buf_append(
        out,
        STR(",\"object\":\"response\",\"instructions\":null,\"metadata\":{},\"parallel_tool_calls\":true,"
            "\"temperature\":null,\"top_p\":null,\"tool_choice\":\"auto\",\"tools\":[]"));
}

void responses_write_progress(struct buf *out, const char *type, struct envelope *envelope) {
    responses_open_event(out, type, envelope);
    responses_open_response(out, "response", envelope, "in_progress");
    buf_append(out, STR(",\"error\":null,\"incomplete_details\":null,\"output\":[]}"));
    responses_close_event(out);
}

static void write_heartbeat(struct buf *out, struct envelope *envelope) {
    if (!envelope->has_begun) {
        write_comment_heartbeat(out, envelope);
        return;
    }
    envelope->sequence -=
        envelope->provider_id.len && envelope->sequence; /* the provider will use the next number */
    responses_write_progress(out, "response.in_progress", envelope);
}

/* The codes that Codex goes by. */
static struct str failure_code(const struct complaint *complaint) {
    if (complaint->is_too_long)
        return STR("context_length_exceeded");
    if (complaint->is_over_budget || str_equal(complaint->code, STR("insufficient_quota")))
        return STR("insufficient_quota");
    return complaint->status == 429   ? STR("rate_limit_exceeded")
           : complaint->status == 400 ? STR("invalid_prompt")
                                      : STR("server_error");
}

static void write_own_error(struct buf *out, const struct complaint *complaint, struct envelope *envelope) {
    struct buf nested = {0};
    openai_write_error(&nested, complaint);
    responses_open_event(out, "error", envelope);
    json_put_optional_text(out, "code", complaint->code.len ? complaint->code : complaint->type);
    json_put_text(out, "message", complaint->message);
    json_put_optional_text(out, "param", complaint->param);
    if (!nested.failure)
        json_put_raw(out, NULL, (struct str){nested.at + 1, nested.len - 2});
    responses_close_event(out);
    buf_release(&nested);
}

/* SDKs raise on the first event, and Codex reads only the second. OpenAI sends both. */
static void write_error_event(struct buf *out, const struct complaint *complaint, struct str own,
                              struct envelope *envelope) {
    bool is_last = str_find(own, STR("\"response.failed\""));
    if (own.len) {
        buf_append(out, is_last ? STR("event: response.failed\n") : STR("event: error\n"));
        sse_write_data(out, own);
    } else {
        write_own_error(out, complaint, envelope);
    }
    if (is_last)
        return;
    responses_open_event(out, "response.failed", envelope);
    responses_open_response(out, "response", envelope, "failed");
    json_open(out, "error", '{');
    json_put_text(out, "code", failure_code(complaint));
    json_put_text(out, "message", complaint->message);
    buf_append(out, STR("},\"incomplete_details\":null,\"output\":[]}"));
    responses_close_event(out);
}

const struct dialect responses_dialect = {
    .id = DIALECT_RESPONSES,
    .title = "Responses",
    .paths = {STR_INIT("/responses"), STR_INIT("/responses/input_tokens"), STR_INIT("/responses/compact")},
    .cap_name = "max_output_tokens",
    .ignores_comments = true,
    .count_name = "input_tokens",
    .uncounted_members = "model max_output_tokens stream stream_options store include temperature top_p "
                         "top_logprobs user safety_identifier metadata "
                         "client_metadata service_tier background max_tool_calls prompt_cache_key "
                         "prompt_cache_retention prompt_cache_options",
    .read_request = responses_read_request,
    .count_prompt = count_any_prompt,
    .read_message = read_message,
    .write_error = openai_write_error,
    .write_error_event = write_error_event,
    .write_heartbeat = write_heartbeat,
};
