/* The replies of Responses, to and from the neutral form. */
#include "dialect/parts.h"
#include "translate/block.h"

static void hear_parts(struct interpreter *interpreter, const struct json *parts, enum block_kind kind) {
    JSON_EACH (part, parts) {
        if (kind == BLOCK_REASONING && part != parts + 1)
            hear_text(interpreter, kind, STR("\\n\\n"));
        hear_text(interpreter, kind, json_escaped(JSON_GET(part, "text")));
        hear_text(interpreter, BLOCK_REFUSAL, json_escaped(JSON_GET(part, "refusal")));
    }
}

static struct block *hear_call_item(struct interpreter *interpreter, const struct json *item, int64_t index) {
    struct block *call = find_call(interpreter, index);
    return call ? call
                : hear_call(interpreter, index, json_escaped(JSON_GET(item, "call_id")),
                            json_escaped(JSON_GET(item, "name")), STR(""));
}

/* Whatever of it did not come in deltas is heard now. */
static void hear_whole_item(struct interpreter *interpreter, const struct json *item, int64_t index) {
    const struct json *type = JSON_GET(item, "type");
    struct str encrypted = json_escaped(JSON_GET(item, "encrypted_content"));
    bool is_reasoning = JSON_SAYS(type, "reasoning");
    if (JSON_SAYS(type, "function_call")) {
        struct block *call = hear_call_item(interpreter, item, index);
        hear_arguments(interpreter, call && call->text.len ? NULL : call,
                       json_escaped(JSON_GET(item, "arguments")));
    } else if ((is_reasoning || JSON_SAYS(type, "message")) && !interpreter->has_heard_delta) {
        hear_parts(interpreter, JSON_GET(item, "summary"), BLOCK_REASONING);
        hear_parts(interpreter, JSON_GET(item, "content"), is_reasoning ? BLOCK_REASONING : BLOCK_TEXT);
    }
    if (is_reasoning && encrypted.len)
        hear_seal(interpreter, (struct seal){SEAL_ITEM, json_escaped(JSON_GET(item, "id")), encrypted});
    hear_end_of_block(interpreter);
    interpreter->has_heard_delta = false;
}

static void hear_response(struct interpreter *interpreter, const struct json *response) {
    int64_t index = 0;
    if (block_count(interpreter) == 0)
        JSON_EACH (item, JSON_GET(response, "output"))
            hear_whole_item(interpreter, item, index++);
    if (JSON_SAYS(JSON_GET(response, "status"), "incomplete"))
        interpreter->stop =
            JSON_SAYS(JSON_GET(JSON_GET(response, "incomplete_details"), "reason"), "content_filter")
                ? STOP_FILTERED
                : STOP_LENGTH;
    if (str_is_among(json_escaped(JSON_GET(response, "status")), "cancelled queued in_progress"))
        interpreter->problem = "gave up before its answer was complete";
}

void responses_listen(struct interpreter *interpreter, const struct json *message) {
    struct str type = json_escaped(JSON_GET(message, "type")),
               delta = json_escaped(JSON_GET(message, "delta"));
    const struct json *item = JSON_GET(message, "item");
    int64_t index = count_of(JSON_GET(message, "output_index"));
    if (!str_take_prefix(&type, STR("response.")) && !type.len)
        hear_response(interpreter, message);
    else if (str_is_among(
                 type, "output_text.delta refusal.delta reasoning_summary_text.delta reasoning_text.delta"))
        interpreter->has_heard_delta |= hear_text(interpreter,
                                                  type.at[0] == 'o'   ? BLOCK_TEXT
                                                  : type.at[2] == 'f' ? BLOCK_REFUSAL
                                                                      : BLOCK_REASONING,
                                                  delta) != NULL;
    else if (str_equal(type, STR("function_call_arguments.delta")))
        hear_arguments(interpreter, find_call(interpreter, index), delta);
    else if (str_equal(type, STR("reasoning_summary_part.added")) && interpreter->has_heard_delta)
        hear_text(interpreter, BLOCK_REASONING, STR("\\n\\n"));
    else if (str_equal(type, STR("output_item.added")) && JSON_SAYS(JSON_GET(item, "type"), "function_call"))
        hear_call_item(interpreter, item, index);
    else if (str_equal(type, STR("output_item.done")))
        hear_whole_item(interpreter, item, index);
    else if (str_is_among(type, "completed incomplete"))
        hear_response(interpreter, JSON_GET(message, "response"));
}

/* The names that each kind of item goes by. */
struct shape {
    const char *type, *id_prefix, *text_key;
    const char *delta_event, *done_event;
    const char *list_key, *index_key, *part_type, *part_added_event,
        *part_done_event; /* if its text is in a part */
};

static const struct shape *shape_of(const struct block *block) {
    static const struct shape shapes[] = {
        [BLOCK_TEXT] = {"message", "\"msg_", "text", "response.output_text.delta",
                        "response.output_text.done", "content", "content_index", "output_text",
                        "response.content_part.added", "response.content_part.done"},
        [BLOCK_REFUSAL] = {"message", "\"msg_", "refusal", "response.refusal.delta", "response.refusal.done",
                           "content", "content_index", "refusal", "response.content_part.added",
                           "response.content_part.done"},
        [BLOCK_REASONING] = {"reasoning", "\"rs_", "text", "response.reasoning_summary_text.delta",
                             "response.reasoning_summary_text.done", "summary", "summary_index",
                             "summary_text", "response.reasoning_summary_part.added",
                             "response.reasoning_summary_part.done"},
        [BLOCK_CALL + TOOL_FUNCTION] = {"function_call", "\"fc_", "arguments",
                                        "response.function_call_arguments.delta",
                                        .done_event = "response.function_call_arguments.done"},
        [BLOCK_CALL + TOOL_CUSTOM] = {"custom_tool_call", "\"ctc_", "input",
                                      "response.custom_tool_call_input.delta",
                                      .done_event = "response.custom_tool_call_input.done"},
        [BLOCK_CALL + TOOL_SEARCH] = {"tool_search_call", "\"tsc_", .text_key = "arguments"},
    };
    return &shapes[(int)block->kind + (int)block_tool_kind(block)];
}

static void write_item_id(const struct interpreter *interpreter, struct buf *out, const char *key,
                          const struct block *block) {
    json_put_raw(out, key, str_from(shape_of(block)->id_prefix));
    buf_append_hex(out, (uint64_t)interpreter->envelope->id);
    buf_append(out, STR("_"));
    buf_append_decimal(out, (uint64_t)(block - block_at(interpreter, 0)));
    buf_append(out, STR("\""));
}

static void write_part(struct buf *out, const char *key, const struct block *block, struct str text) {
    json_open(out, key, '{');
    json_put_escaped(out, "type", str_from(shape_of(block)->part_type));
    json_put_escaped(out, shape_of(block)->text_key, text);
    buf_append(out, block->kind == BLOCK_TEXT ? STR(",\"annotations\":[],\"logprobs\":[]}") : STR("}"));
}

static void write_call(struct interpreter *interpreter, struct buf *out, struct block *call, bool is_done) {
    json_put_escaped(out, "call_id", call->id);
    if (block_tool_kind(call) == TOOL_SEARCH) {
        buf_append(out, STR(",\"execution\":\"client\",\"arguments\":"));
        if (!is_done || !call_is_whole(interpreter, call, out))
            buf_append(out, STR("{}"));
        return;
    }
    json_put_escaped(out, "name", call->name);
    if (call->alias && call->alias->namespace.len)
        json_put_escaped(out, "namespace", call->alias->namespace);
    json_put_escaped(out, shape_of(call)->text_key, is_done ? buf_str(&call->text) : STR(""));
}

static void write_item(struct interpreter *interpreter, struct buf *out, const char *key, struct block *block,
                       bool is_done) {
    const struct shape *shape = shape_of(block);
    bool is_cut = interpreter->stop >= STOP_LENGTH &&
                  block == block_at(interpreter, block_count(interpreter) - 1) && !block->is_whole;
    json_open(out, key, '{');
    write_item_id(interpreter, out, "id", block);
    json_put_escaped(out, "type", str_from(shape->type));
    if (block->kind != BLOCK_REASONING)
        json_put_escaped(out, "status",
                         !is_done ? STR("in_progress")
                         : is_cut ? STR("incomplete")
                                  : STR("completed"));
    if (block->kind == BLOCK_CALL) {
        write_call(interpreter, out, block, is_done);
    } else {
        json_open(out, shape->list_key, '[');
        if (is_done && block->text.len)
            write_part(out, NULL, block, buf_str(&block->text));
        json_close(out, ']');
    }
    if (block->kind < BLOCK_REASONING)
        json_put_escaped(out, "role", STR("assistant"));
    else if (block->kind == BLOCK_REASONING && is_done)
        json_put_escaped(out, "encrypted_content", block->seal);
    json_close(out, '}');
}

static void write_item_event(struct interpreter *interpreter, struct buf *out, struct block *block,
                             bool is_done) {
    responses_open_event(out, is_done ? "response.output_item.done" : "response.output_item.added",
                         interpreter->envelope);
    json_put_count(out, "output_index", (int64_t)interpreter->live);
    write_item(interpreter, out, "item", block, is_done);
    responses_close_event(out);
}

static void open_inner_event(struct interpreter *interpreter, struct buf *out, const char *type,
                             const struct block *block) {
    responses_open_event(out, type, interpreter->envelope);
    write_item_id(interpreter, out, "item_id", block);
    json_put_count(out, "output_index", (int64_t)interpreter->live);
    if (shape_of(block)->index_key)
        json_put_count(out, shape_of(block)->index_key, 0);
}

static void write_part_event(struct interpreter *interpreter, struct buf *out, const char *type,
                             const struct block *block, struct str text) {
    if (!type)
        return;
    open_inner_event(interpreter, out, type, block);
    write_part(out, "part", block, text);
    responses_close_event(out);
}

static void write_text_event(struct interpreter *interpreter, struct buf *out, const struct block *block,
                             struct str text, bool is_done) {
    const struct shape *shape = shape_of(block);
    if (!shape->delta_event)
        return;
    open_inner_event(interpreter, out, is_done ? shape->done_event : shape->delta_event, block);
    json_put_escaped(out, is_done ? shape->text_key : "delta", text);
    if (block->kind == BLOCK_TEXT)
        json_put_raw(out, "logprobs", STR("[]"));
    if (block->kind == BLOCK_CALL && is_done)
        json_put_escaped(out, "name", block->name);
    responses_close_event(out);
}

static void begin(struct interpreter *interpreter, struct buf *out) {
    responses_write_progress(out, "response.created", interpreter->envelope);
    responses_write_progress(out, "response.in_progress", interpreter->envelope);
}

static void open_block(struct interpreter *interpreter, struct buf *out, struct block *block) {
    write_item_event(interpreter, out, block, false);
    if (block->text.len)
        write_part_event(interpreter, out, shape_of(block)->part_added_event, block, STR(""));
}

static void write_delta(struct interpreter *interpreter, struct buf *out, const struct block *block,
                        struct str text) {
    write_text_event(interpreter, out, block, text, false);
}

static void close_block(struct interpreter *interpreter, struct buf *out, struct block *block) {
    if (block->text.len) {
        write_text_event(interpreter, out, block, buf_str(&block->text), true);
        write_part_event(interpreter, out, shape_of(block)->part_done_event, block, buf_str(&block->text));
    }
    write_item_event(interpreter, out, block, true);
}

static void write_whole(struct interpreter *interpreter, struct buf *out, const struct usage *usage) {
    static const char *const details[] = {"null", "null", "{\"reason\":\"max_output_tokens\"}",
                                          "{\"reason\":\"content_filter\"}"};
    responses_open_response(out, interpreter->streams ? "response" : NULL, interpreter->envelope,
                            interpreter->stop >= STOP_LENGTH ? "incomplete" : "completed");
    json_put_raw(out, "error", STR("null"));
    json_put_raw(out, "incomplete_details", str_from(details[interpreter->stop]));
    json_open(out, "output", '[');
    for (size_t i = 0; i < block_count(interpreter); i++)
        write_item(interpreter, out, NULL, block_at(interpreter, i), true);
    json_close(out, ']');
    json_open(out, "usage", '{');
    json_put_count(out, "input_tokens", usage_input(usage));
    json_put_count(out, "output_tokens", usage_output(usage));
    openai_write_usage_details(out, usage, "input_tokens_details", "output_tokens_details");
    buf_append(out, STR("}}"));
}

static void end(struct interpreter *interpreter, struct buf *out, const struct usage *usage) {
    responses_open_event(out, interpreter->stop >= STOP_LENGTH ? "response.incomplete" : "response.completed",
                         interpreter->envelope);
    write_whole(interpreter, out, usage);
    responses_close_event(out);
}

const struct voice responses_voice = {true,        true,        begin, open_block,
                                      write_delta, close_block, end,   write_whole};
