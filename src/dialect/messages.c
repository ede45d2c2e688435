/* Anthropic's Messages: its replies and errors. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/json_write.h"
#include "dialect/carry.h"
#include "dialect/counter.h"
#include "dialect/parts.h"

static void overwrite(int64_t *count, const struct json *value) {
    if (json_is(value, JSON_NUMBER))
        *count = count_of(value);
}

/* Each report is of the whole so far, and may leave fields out. Only the first splits the cache writes. */
static void read_counts(const struct json *reported, struct usage *usage) {
    int64_t *tokens = usage->tokens, written = tokens[BUCKET_CACHE_WRITE] + tokens[BUCKET_CACHE_WRITE_1H];
    int64_t for_an_hour = tokens[BUCKET_CACHE_WRITE_1H], output = usage_output(usage),
            thinking = tokens[BUCKET_REASONING];
    overwrite(&tokens[BUCKET_INPUT], JSON_GET(reported, "input_tokens"));
    overwrite(&tokens[BUCKET_CACHE_READ], JSON_GET(reported, "cache_read_input_tokens"));
    overwrite(&written, JSON_GET(reported, "cache_creation_input_tokens"));
    overwrite(&for_an_hour, JSON_GET(JSON_GET(reported, "cache_creation"), "ephemeral_1h_input_tokens"));
    overwrite(&output, JSON_GET(reported, "output_tokens"));
    overwrite(&thinking, JSON_GET(JSON_GET(reported, "output_tokens_details"), "thinking_tokens"));
    int64_t briefly = count_of(JSON_GET(JSON_GET(reported, "cache_creation"), "ephemeral_5m_input_tokens"));
    tokens[BUCKET_CACHE_WRITE] = MAX(written - for_an_hour, briefly);
    tokens[BUCKET_CACHE_WRITE_1H] = for_an_hour;
    tokens[BUCKET_REASONING] = MIN(thinking, output);
    tokens[BUCKET_OUTPUT] = output - tokens[BUCKET_REASONING];
}

/* The top level leaves out compaction, and what an advisor did (anthropic-112b276d89-00). */
static void read_iterations(const struct json *iterations, struct reading *reading) {
    int64_t thinking = reading->usage.tokens[BUCKET_REASONING];
    memset(reading->usage.tokens, 0, sizeof reading->usage.tokens);
    reading_fini(reading);
    JSON_EACH (iteration, iterations) {
        struct usage own = {0}, *sum = &reading->usage;
        read_counts(iteration, &own);
        if (JSON_SAYS(JSON_GET(iteration, "type"), "advisor_message") &&
            (reading->side || (reading->side = calloc(1, sizeof *reading->side)))) {
            sum = &reading->side->usage;
            reading->side->model.len = 0;
            buf_append(&reading->side->model, json_escaped(JSON_GET(iteration, "model")));
        }
        usage_add(sum, &own);
    }
    usage_set_apart(&reading->usage, BUCKET_OUTPUT, BUCKET_REASONING,
                    thinking - MIN(thinking, reading->usage.tokens[BUCKET_REASONING]));
}

static void read_usage(const struct json *reported, bool is_final, struct reading *reading) {
    if (!json_is(reported, JSON_OBJECT))
        return;
    read_counts(reported, &reading->usage);
    overwrite(&reading->usage.searches,
              JSON_GET(JSON_GET(reported, "server_tool_use"), "web_search_requests"));
    if (json_first(JSON_GET(reported, "iterations")))
        read_iterations(JSON_GET(reported, "iterations"), reading);
    if (!is_final) /* the opening event's count is a placeholder */
        reading->usage.tokens[BUCKET_OUTPUT] = reading->usage.tokens[BUCKET_REASONING] = 0;
    reading->splits_cache_writes |= json_is_set(JSON_GET(reported, "cache_creation"));
    reading->knows_input = usage_input(&reading->usage) > 0;
    reading->knows_output = is_final && (usage_output(&reading->usage) ||
                                         (JSON_GET(reported, "output_tokens") && !reading->seen_tokens));
    reading->knows_searches = is_final;
    reading_note_service(reading, JSON_GET(reported, "speed"));
    const struct json *region = JSON_GET(reported, "inference_geo");
    reading->is_regional = JSON_SAYS(region, "us") || (reading->is_regional && !JSON_SAYS(region, "global"));
}

/* Of a block or a delta. Returns whether the model has said anything in it. */
static bool read_block(const struct json *block, struct reading *reading) {
    bool has_output = false;
    JSON_EACH (member, block) {
        if (str_is_among(member->key, "text thinking partial_json input name")) {
            has_output |= reading_see(reading, member);
        } else if (str_is_among(member->key, "signature data encrypted_content")) {
            marks_add(reading->marks, json_escaped(member));
            has_output |= json_escaped(member).len > 0;
        } else if (str_equal(member->key, STR("content"))) { /* an advisor's result */
            marks_add(reading->marks, json_escaped(JSON_GET(member, "encrypted_content")));
        }
    }
    return has_output;
}

static enum message_kind read_ending(const struct json *ending, const struct json *usage,
                                     struct reading *reading) {
    reading_note_choice(reading, 0, json_is_set(JSON_GET(ending, "stop_reason")));
    marks_add(reading->marks, json_escaped(JSON_GET(JSON_GET(ending, "container"), "id")));
    const struct json *resumption = JSON_GET(JSON_GET(ending, "stop_details"), "resumption");
    marks_add(reading->marks, json_escaped(JSON_GET(resumption, "token")));
    read_usage(usage, true, reading);
    return MESSAGE_CONTENT;
}

/* A thread is kept under the id of each of its replies. */
static void mark_message(const struct json *message, struct reading *reading) {
    marks_add(reading->marks, json_escaped(JSON_GET(JSON_GET(message, "container"), "id")));
    if (!reading->is_unstored)
        marks_add(reading->marks, json_escaped(JSON_GET(message, "id")));
}

static enum message_kind read_message(const struct json *message, struct reading *reading) {
    const struct json *type = JSON_GET(message, "type");
    if (JSON_SAYS(type, "content_block_delta"))
        return read_block(JSON_GET(message, "delta"), reading) ? MESSAGE_CONTENT : MESSAGE_PREAMBLE;
    if (JSON_SAYS(type, "content_block_start"))
        return read_block(JSON_GET(message, "content_block"), reading) ? MESSAGE_CONTENT : MESSAGE_PREAMBLE;
    if (JSON_SAYS(type, "message_delta"))
        return read_ending(JSON_GET(message, "delta"), JSON_GET(message, "usage"), reading);
    if (JSON_SAYS(type, "message_stop"))
        return MESSAGE_LAST;
    if (JSON_SAYS(type, "error") || json_is_set(JSON_GET(message, "error")))
        return MESSAGE_ERROR;
    if (JSON_SAYS(type, "message_start")) {
        mark_message(JSON_GET(message, "message"), reading);
        read_usage(JSON_GET(JSON_GET(message, "message"), "usage"), false, reading);
    }
    if (!JSON_GET(message, "content"))
        return MESSAGE_PREAMBLE;
    mark_message(message, reading);
    JSON_EACH (block, JSON_GET(message, "content"))
        read_block(block, reading);
    return read_ending(message, JSON_GET(message, "usage"), reading);
}

static const char *error_type(const struct complaint *complaint) {
    switch (complaint->is_over_budget ? 402 : complaint->status) {
    case 401:
        return "authentication_error";
    case 402:
        return "billing_error";
    case 403:
        return "permission_error";
    case 404:
        return "not_found_error";
    case 413:
        return "request_too_large";
    case 429:
        return "rate_limit_error";
    case 503:
    case 529:
        return "overloaded_error";
    case 504:
        return "timeout_error";
    default:
        return complaint->status >= 500 ? "api_error" : "invalid_request_error";
    }
}

static void write_error(struct buf *out, const struct complaint *complaint) {
    buf_printf(out, "{\"type\":\"error\",\"error\":{\"type\":\"%s\",\"message\":\"", error_type(complaint));
    if (complaint->is_too_long && !str_starts_with(complaint->message, STR("prompt is too long")))
        buf_append(out, STR("prompt is too long: ")); /* the words on which Claude Code compacts */
    json_escape(out, complaint->message);
    buf_append(out, STR("\""));
    if (complaint->code.len)
        json_put_text(out, "code", complaint->code);
    buf_append(out, STR("}}"));
}

static void write_error_event(struct buf *out, const struct complaint *complaint, struct str own,
                              struct envelope *envelope) {
    (void)envelope;
    buf_append(out, STR("event: error\n"));
    write_error_data(&messages_dialect, out, complaint, own);
}

static void write_heartbeat(struct buf *out, struct envelope *envelope) {
    (void)envelope;
    buf_append(out, STR("event: ping\ndata: {\"type\": \"ping\"}\n\n"));
}

const struct dialect messages_dialect = {
    .id = DIALECT_MESSAGES,
    .title = "Messages",
    .paths = {STR_INIT("/messages"), STR_INIT("/messages/count_tokens")},
    .cap_name = "max_tokens",
    .requires_cap = true,
    .terminator = STR_INIT("event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n"),
    .count_name = "input_tokens",
    .uncounted_members = "model max_tokens stream temperature top_p top_k stop_sequences metadata "
                         "service_tier inference_geo container diagnostics",
    .read_request = messages_read_request,
    .count_prompt = count_any_prompt,
    .read_message = read_message,
    .write_error = write_error,
    .write_error_event = write_error_event,
    .write_heartbeat = write_heartbeat,
};
