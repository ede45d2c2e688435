/* Anthropic's replies, to and from the neutral form. */
#include "translate/block.h"

/* Of a block or a delta. A provider's own tools leave blocks that have no place in another dialect. */
static void hear_block(struct interpreter *interpreter, const struct json *block, int64_t index) {
    struct str type = json_escaped(JSON_GET(block, "type")),
               signature = json_escaped(JSON_GET(block, "signature"));
    if (str_is_among(type, "text_delta text")) {
        hear_text(interpreter, BLOCK_TEXT, json_escaped(JSON_GET(block, "text")));
    } else if (str_equal(type, STR("input_json_delta"))) {
        hear_arguments(interpreter, find_call(interpreter, index),
                       json_escaped(JSON_GET(block, "partial_json")));
    } else if (str_is_among(type, "thinking_delta signature_delta thinking")) {
        hear_text(interpreter, BLOCK_REASONING, json_escaped(JSON_GET(block, "thinking")));
        if (signature.len)
            hear_seal(interpreter, (struct seal){SEAL_THINKING, .signature = signature});
    } else if (str_equal(type, STR("redacted_thinking"))) {
        hear_seal(interpreter,
                  (struct seal){SEAL_REDACTED, .signature = json_escaped(JSON_GET(block, "data"))});
    } else if (str_equal(type, STR("tool_use"))) {
        struct block *call = hear_call(interpreter, index, json_escaped(JSON_GET(block, "id")),
                                       json_escaped(JSON_GET(block, "name")), STR(""));
        if (json_first(JSON_GET(block, "input")))
            hear_input(interpreter, call, JSON_GET(block, "input"));
    }
}

static void hear_stop(struct interpreter *interpreter, const struct json *ending) {
    struct str reason = json_escaped(JSON_GET(ending, "stop_reason"));
    if (reason.len)
        interpreter->stop = str_is_among(reason, "max_tokens model_context_window_exceeded pause_turn")
                                ? STOP_LENGTH
                            : str_equal(reason, STR("refusal")) ? STOP_FILTERED
                                                                : STOP_END;
    if (str_equal(reason, STR("schema_enforcement_failed")))
        interpreter->problem = "could not keep to the schema";
}

void messages_listen(struct interpreter *interpreter, const struct json *message) {
    const struct json *type = JSON_GET(message, "type");
    int64_t index = count_of(JSON_GET(message, "index"));
    if (JSON_SAYS(type, "content_block_delta")) {
        hear_block(interpreter, JSON_GET(message, "delta"), index);
    } else if (JSON_SAYS(type, "content_block_start")) {
        hear_block(interpreter, JSON_GET(message, "content_block"), index);
    } else if (JSON_SAYS(type, "content_block_stop") && find_call(interpreter, index)) {
        hear_end_of_block(interpreter);
    } else if (JSON_SAYS(type, "message_delta")) {
        hear_stop(interpreter, JSON_GET(message, "delta"));
    } else {
        JSON_EACH (block, JSON_GET(message, "content"))
            hear_block(interpreter, block, index++);
        hear_stop(interpreter, message);
    }
}

static void open_event(struct buf *out, struct str type) {
    buf_append(out, STR("event: "));
    buf_append(out, type);
    buf_append(out, STR("\ndata: {"));
    json_put_escaped(out, "type", type);
}

static void open_block_event(const struct interpreter *interpreter, struct buf *out, struct str type) {
    open_event(out, type);
    json_put_count(out, "index", (int64_t)interpreter->live);
}

static void open_message(const struct interpreter *interpreter, struct buf *out, const char *key) {
    json_put_raw(out, key, STR("{\"id\":\"msg_"));
    buf_append_hex(out, (uint64_t)interpreter->envelope->id);
    buf_append(out, STR("\",\"type\":\"message\",\"role\":\"assistant\""));
    json_put_text(out, "model", interpreter->envelope->model);
}

static void write_stop(const struct interpreter *interpreter, struct buf *out) {
    static const char *const reasons[] = {"end_turn", "tool_use", "max_tokens", "refusal"};
    json_put_escaped(out, "stop_reason",
                     str_from(reasons[interpreter->has_refusal ? STOP_FILTERED : interpreter->stop]));
    json_put_raw(out, "stop_sequence", STR("null"));
}

static void write_usage(struct buf *out, const struct usage *usage) {
    json_open(out, "usage", '{');
    json_put_count(out, "input_tokens", usage->tokens[BUCKET_INPUT] + usage->tokens[BUCKET_AUDIO_INPUT]);
    json_put_count(out, "cache_creation_input_tokens",
                   usage_between(usage, BUCKET_CACHE_WRITE, BUCKET_AUDIO_INPUT));
    json_put_count(out, "cache_read_input_tokens", usage->tokens[BUCKET_CACHE_READ]);
    json_put_count(out, "output_tokens", usage_output(usage));
    if (usage->tokens[BUCKET_REASONING]) {
        json_open(out, "output_tokens_details", '{');
        json_put_count(out, "thinking_tokens", usage->tokens[BUCKET_REASONING]);
        json_close(out, '}');
    }
    json_close(out, '}');
}

/* It leaves the object open, and a call's input unwritten. */
static void start_block(struct buf *out, const char *key, const struct block *block, bool is_whole) {
    struct str text = is_whole ? buf_str(&block->text) : STR("");
    json_open(out, key, '{');
    if (block->kind == BLOCK_CALL) {
        json_put_escaped(out, "type", STR("tool_use"));
        json_put_escaped(out, "id", block->id);
        json_put_escaped(out, "name", block->name);
        json_put_raw(out, "input", STR(""));
    } else if (block->kind == BLOCK_REASONING) {
        json_put_escaped(out, "type", STR("thinking"));
        json_put_escaped(out, "thinking", text);
        json_put_escaped(out, "signature", is_whole ? block->seal : STR(""));
    } else {
        json_put_escaped(out, "type", STR("text"));
        json_put_escaped(out, "text", text);
    }
}

static void begin(struct interpreter *interpreter, struct buf *out) {
    open_event(out, STR("message_start"));
    open_message(interpreter, out, "message");
    buf_append(out, STR(",\"content\":[],\"stop_reason\":null,\"stop_sequence\":null,\"usage\":{\"input_"
                        "tokens\":0,\"output_tokens\":0}}}\n\n"));
}

static void open_block(struct interpreter *interpreter, struct buf *out, struct block *block) {
    open_block_event(interpreter, out, STR("content_block_start"));
    start_block(out, "content_block", block, false);
    buf_append(out, block->kind == BLOCK_CALL ? STR("{}}}\n\n") : STR("}}\n\n"));
}

static void write_field_delta(struct interpreter *interpreter, struct buf *out, struct str type,
                              const char *field, struct str text) {
    open_block_event(interpreter, out, STR("content_block_delta"));
    json_open(out, "delta", '{');
    json_put_escaped(out, "type", type);
    json_put_escaped(out, field, text);
    buf_append(out, STR("}}\n\n"));
}

static void write_delta(struct interpreter *interpreter, struct buf *out, const struct block *block,
                        struct str text) {
    if (block->kind == BLOCK_CALL)
        write_field_delta(interpreter, out, STR("input_json_delta"), "partial_json", text);
    else if (block->kind == BLOCK_REASONING)
        write_field_delta(interpreter, out, STR("thinking_delta"), "thinking", text);
    else
        write_field_delta(interpreter, out, STR("text_delta"), "text", text);
}

static void close_block(struct interpreter *interpreter, struct buf *out, struct block *block) {
    if (block->kind == BLOCK_REASONING)
        write_field_delta(interpreter, out, STR("signature_delta"), "signature", block->seal);
    open_block_event(interpreter, out, STR("content_block_stop"));
    buf_append(out, STR("}\n\n"));
}

static void end(struct interpreter *interpreter, struct buf *out, const struct usage *usage) {
    open_event(out, STR("message_delta"));
    json_open(out, "delta", '{');
    write_stop(interpreter, out);
    json_close(out, '}');
    write_usage(out, usage);
    buf_append(out, STR("}\n\n"));
    buf_append(out, messages_dialect.terminator);
}

static void write_whole(struct interpreter *interpreter, struct buf *out, const struct usage *usage) {
    open_message(interpreter, out, NULL);
    json_open(out, "content", '[');
    for (size_t i = 0; i < block_count(interpreter); i++) {
        struct block *block = block_at(interpreter, i);
        start_block(out, NULL, block, true);
        if (block->kind == BLOCK_CALL && !call_is_whole(interpreter, block, out))
            buf_append(out, STR("{}")); /* the cap cut it off */
        json_close(out, '}');
    }
    json_close(out, ']');
    write_stop(interpreter, out);
    write_usage(out, usage);
    json_close(out, '}');
}

const struct voice messages_voice = {false,       true,        begin, open_block,
                                     write_delta, close_block, end,   write_whole};
