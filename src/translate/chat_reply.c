/* Chat's replies, to and from the neutral form. */
#include "dialect/parts.h"
#include "translate/block.h"

static void hear_reasoning(struct interpreter *interpreter, struct str text, struct str field) {
    if (hear_text(interpreter, BLOCK_REASONING, text))
        hear_seal(interpreter, (struct seal){SEAL_FIELD, .label = field});
}

/* Mistral's is a list of parts, among which is its thinking. */
static void hear_content(struct interpreter *interpreter, const struct json *content, enum block_kind kind) {
    hear_text(interpreter, kind, json_escaped(content));
    JSON_EACH (part, content) {
        hear_content(interpreter, JSON_GET(part, "thinking"), BLOCK_REASONING);
        hear_text(interpreter, kind, json_escaped(JSON_GET(part, "text")));
    }
}

/* OpenRouter's. Their text repeats that of the field "reasoning", where there is one. */
static void hear_details(struct interpreter *interpreter, const struct json *details, bool has_text) {
    JSON_EACH (detail, details) {
        struct str signature = json_escaped(JSON_GET(detail, "signature")),
                   data = json_escaped(JSON_GET(detail, "data"));
        if (!has_text)
            hear_reasoning(interpreter,
                           json_escaped(JSON_GET(detail, "text") ? JSON_GET(detail, "text")
                                                                 : JSON_GET(detail, "summary")),
                           STR("reasoning"));
        if (!signature.len && !data.len)
            continue;
        struct buf label = {0};
        buf_append(&label, json_escaped(JSON_GET(detail, "format")));
        buf_append(&label, STR("|"));
        buf_append(&label, json_escaped(JSON_GET(detail, "id")));
        hear_seal(interpreter, (struct seal){data.len ? SEAL_ENCRYPTED_DETAIL : SEAL_DETAIL, buf_str(&label),
                                             data.len ? data : signature});
        buf_release(&label);
    }
}

static struct str wire_name_of(const struct block *call) {
    return call->alias ? call->alias->wire_name : call->name;
}

/* Some servers number every call 0, some give no ids, and some repeat the id and the name in each fragment,
 * even in an empty last one. So the same name begins another call only once other arguments begin. */
static bool begins_another(struct interpreter *interpreter, struct block *call, struct str id,
                           struct str name, const struct json *arguments) {
    if (name.len && id.len && call->provider_id.len && !str_equal(id, call->provider_id))
        return true;
    struct str text = str_trim(json_escaped(arguments));
    bool starts_object = json_is(arguments, JSON_OBJECT) || str_starts_with(text, STR("{"));
    bool is_named = name.len || call->is_named_again;
    bool has_other_name = name.len && !id.len && call->name.len && !str_equal(name, wire_name_of(call));
    call->is_named_again = is_named && !text.len;
    return ((is_named && starts_object) || has_other_name) && call_is_whole(interpreter, call, NULL);
}

/* `signature` is for a call that has none of its own. */
static void hear_fragment(struct interpreter *interpreter, const struct json *fragment, bool is_delta,
                          struct str signature) {
    const struct json *function = JSON_GET(fragment, "function"),
                      *arguments = JSON_GET(function, "arguments");
    struct str id = json_escaped(JSON_GET(fragment, "id")), name = json_escaped(JSON_GET(function, "name"));
    int64_t key = count_of(JSON_GET(fragment, "index"));
    struct block *call = is_delta ? find_call(interpreter, key) : NULL;
    if (!call || begins_another(interpreter, call, id, name, arguments))
        call = hear_call(interpreter, key, id, call && !name.len ? wire_name_of(call) : name,
                         chat_thought_signature(fragment).len ? chat_thought_signature(fragment) : signature);
    else if (!call->name.len)
        call->name = interpreter_keep(interpreter, name);
    if (json_is(arguments, JSON_OBJECT))
        hear_input(interpreter, call, arguments);
    hear_arguments(interpreter, call, json_escaped(arguments));
}

void chat_listen(struct interpreter *interpreter, const struct json *message) {
    const struct json *choice = json_first(JSON_GET(message, "choices")), *delta = JSON_GET(choice, "delta");
    if (count_of(JSON_GET(choice, "index")))
        return;
    bool is_delta = json_is_set(delta);
    delta = is_delta ? delta : JSON_GET(choice, "message");
    const struct json *reasoning = JSON_GET(delta, "reasoning_content");
    reasoning = json_escaped(reasoning).len ? reasoning : JSON_GET(delta, "reasoning");
    if (json_escaped(reasoning).len)
        hear_reasoning(interpreter, json_escaped(reasoning), reasoning->key);
    hear_details(interpreter, JSON_GET(delta, "reasoning_details"), json_escaped(reasoning).len);
    hear_content(interpreter, JSON_GET(delta, "content"), BLOCK_TEXT);
    hear_text(interpreter, BLOCK_REFUSAL, json_escaped(JSON_GET(delta, "refusal")));
    JSON_EACH (fragment, JSON_GET(delta, "tool_calls"))
        hear_fragment(interpreter, fragment, is_delta,
                      interpreter->call_count ? STR("") : chat_thought_signature(delta));

    struct str reason = json_escaped(JSON_GET(choice, "finish_reason"));
    if (reason.len)
        interpreter->stop = str_is_among(reason, "length model_length") ? STOP_LENGTH
                            : str_equal(reason, STR("content_filter"))  ? STOP_FILTERED
                                                                        : STOP_END;
    if (str_is_among(reason, "error insufficient_system_resource abort")) /* DeepSeek's and vLLM's */
        interpreter->problem = "gave up before its answer was complete";
}

static const char *const text_fields[] = {
    [BLOCK_TEXT] = "content", [BLOCK_REFUSAL] = "refusal", [BLOCK_REASONING] = "reasoning_content"};
static const char *const finish_reasons[] = {"stop", "tool_calls", "length", "content_filter"};

static void open_completion(const struct interpreter *interpreter, struct buf *out) {
    const struct envelope *envelope = interpreter->envelope;
    buf_append(out, interpreter->streams ? STR("data: {\"id\":\"chatcmpl-") : STR("{\"id\":\"chatcmpl-"));
    buf_append_hex(out, (uint64_t)envelope->id);
    buf_append(out, interpreter->streams ? STR("\",\"object\":\"chat.completion.chunk\"")
                                         : STR("\",\"object\":\"chat.completion\""));
    json_put_count(out, "created", envelope->created_s);
    json_put_text(out, "model", envelope->model);
}

static void open_delta(const struct interpreter *interpreter, struct buf *out) {
    open_completion(interpreter, out);
    buf_append(out, STR(",\"choices\":[{\"index\":0,\"delta\":{"));
}

static void close_delta(struct buf *out) {
    buf_append(out, STR("},\"finish_reason\":null}]}\n\n"));
}

static void write_call(struct buf *out, const struct block *call, bool has_head, struct str text) {
    bool is_custom = block_tool_kind(call) == TOOL_CUSTOM;
    if (has_head) {
        json_put_escaped(out, "id", call->id);
        json_put_escaped(out, "type", is_custom ? STR("custom") : STR("function"));
    }
    json_open(out, is_custom ? "custom" : "function", '{');
    if (has_head)
        json_put_escaped(out, "name", call->name);
    json_put_escaped(out, is_custom ? "input" : "arguments", text);
    json_close(out, '}');
}

static void write_call_delta(struct interpreter *interpreter, struct buf *out, const struct block *call,
                             bool has_head, struct str text) {
    open_delta(interpreter, out);
    buf_append(out, STR("\"tool_calls\":[{"));
    json_put_count(out, "index", (int64_t)call->number);
    write_call(out, call, has_head, text);
    buf_append(out, STR("}]"));
    close_delta(out);
}

static void begin(struct interpreter *interpreter, struct buf *out) {
    open_delta(interpreter, out);
    buf_append(out, STR("\"role\":\"assistant\",\"content\":\"\""));
    close_delta(out);
}

static void open_block(struct interpreter *interpreter, struct buf *out, struct block *block) {
    if (block->kind == BLOCK_CALL)
        write_call_delta(interpreter, out, block, true, STR(""));
}

static void write_delta(struct interpreter *interpreter, struct buf *out, const struct block *block,
                        struct str text) {
    if (block->kind == BLOCK_CALL) {
        write_call_delta(interpreter, out, block, false, text);
        return;
    }
    open_delta(interpreter, out);
    json_put_escaped(out, text_fields[block->kind], text);
    close_delta(out);
}

static void close_block(struct interpreter *interpreter, struct buf *out, struct block *block) {
    (void)interpreter, (void)out, (void)block;
}

static void end(struct interpreter *interpreter, struct buf *out, const struct usage *usage) {
    open_delta(interpreter, out);
    buf_printf(out, "},\"finish_reason\":\"%s\"}]}\n\n", finish_reasons[interpreter->stop]);
    if (interpreter->wants_usage) {
        open_completion(interpreter, out);
        json_put_raw(out, "choices", STR("[]"));
        chat_write_usage(out, usage);
        buf_append(out, STR("}\n\n"));
    }
    buf_append(out, chat_dialect.terminator);
}

static void write_texts(const struct interpreter *interpreter, struct buf *out, enum block_kind kind) {
    size_t start = out->len;
    json_put_raw(out, text_fields[kind], STR("\""));
    size_t empty = out->len;
    for (size_t i = 0; i < block_count(interpreter); i++)
        buf_append(out, block_at(interpreter, i)->kind == kind ? buf_str(&block_at(interpreter, i)->text)
                                                               : STR(""));
    if (out->len > empty || (kind == BLOCK_TEXT && !interpreter->call_count && !interpreter->has_refusal)) {
        buf_append(out, STR("\""));
        return;
    }
    out->len = start;
    if (kind != BLOCK_REASONING)
        json_put_raw(out, text_fields[kind], STR("null"));
}

static void write_whole(struct interpreter *interpreter, struct buf *out, const struct usage *usage) {
    open_completion(interpreter, out);
    buf_append(out, STR(",\"choices\":[{\"index\":0,\"logprobs\":null,\"message\":{\"role\":\"assistant\""));
    for (unsigned kind = BLOCK_TEXT; kind < BLOCK_CALL; kind++)
        write_texts(interpreter, out, kind);
    size_t start = out->len;
    json_open(out, "tool_calls", '[');
    for (size_t i = 0; i < block_count(interpreter); i++) {
        const struct block *block = block_at(interpreter, i);
        if (block->kind == BLOCK_CALL) {
            json_open(out, NULL, '{');
            write_call(out, block, true, buf_str(&block->text));
            json_close(out, '}');
        }
    }
    json_close_unless_empty(out, start, STR("]"));
    json_close(out, '}');
    json_put_escaped(out, "finish_reason", str_from(finish_reasons[interpreter->stop]));
    buf_append(out, STR("}]"));
    chat_write_usage(out, usage);
    json_close(out, '}');
}

const struct voice chat_voice = {false, false, begin, open_block, write_delta, close_block, end, write_whole};
