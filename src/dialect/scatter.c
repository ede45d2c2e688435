#include "dialect/scatter.h"

#include "base/json_write.h"
#include "dialect/parts.h"

/* A reply may have line breaks between its values, and an event may not. */
static void put_value(struct buf *out, const char *key, const struct json *value) {
    json_put_on_one_line(out, key, value ? value->raw : STR("null"));
}

static void put_members(struct buf *out, const struct json *object, const char *but) {
    JSON_EACH (member, json_is(object, JSON_OBJECT) ? object : NULL)
        if (!str_is_among(member->key, but))
            json_put_on_one_line(out, NULL, json_span(member));
}

static void close_event(struct buf *out) {
    buf_append(out, STR("}\n\n"));
}

/* Chat Completions. */

static void open_chunk(struct buf *out, const struct json *reply) {
    buf_append(out, STR("data: {\"object\":\"chat.completion.chunk\""));
    put_members(out, reply, "object choices usage");
    json_open(out, "choices", '[');
}

static void put_delta(struct buf *out, const struct json *message) {
    const struct json *calls = JSON_GET(message, "tool_calls");
    int64_t index = 0;
    json_open(out, "delta", '{');
    put_members(out, message, json_first(calls) ? "tool_calls" : "");
    if (json_first(calls)) {
        json_open(out, "tool_calls", '[');
        JSON_EACH (call, calls) {
            json_open(out, NULL, '{');
            json_put_count(out, "index", index++);
            put_members(out, call, "index");
            json_close(out, '}');
        }
        json_close(out, ']');
    }
    json_close(out, '}');
}

/* OpenAI's SDK counts the logprobs of a choice's first chunk twice, so they go in its second. */
static void scatter_chat(const struct json *reply, bool wants_usage, struct buf *out) {
    int64_t place = 0;
    JSON_EACH (choice, JSON_GET(reply, "choices")) {
        int64_t index = JSON_GET(choice, "index") ? count_of(JSON_GET(choice, "index")) : place;
        place++;
        open_chunk(out, reply);
        json_open(out, NULL, '{');
        json_put_count(out, "index", index);
        put_delta(out, JSON_GET(choice, "message"));
        buf_append(out, STR(",\"finish_reason\":null}]}\n\n"));

        open_chunk(out, reply);
        json_open(out, NULL, '{');
        json_put_count(out, "index", index);
        put_members(out, choice, "index message delta");
        buf_append(out, STR(",\"delta\":{}}]}\n\n"));
    }
    if (wants_usage) {
        open_chunk(out, reply);
        json_close(out, ']');
        put_value(out, "usage", JSON_GET(reply, "usage"));
        close_event(out);
    }
    buf_append(out, chat_dialect.terminator);
}

/* Messages. */

static void open_message_event(struct buf *out, const char *type, int64_t index) {
    buf_printf(out, "event: %s\ndata: {\"type\":\"%s\"", type, type);
    if (index >= 0)
        json_put_count(out, "index", index);
}

static void open_block_delta(struct buf *out, int64_t index, const char *type) {
    open_message_event(out, "content_block_delta", index);
    buf_printf(out, ",\"delta\":{\"type\":\"%s\"", type);
}

static void put_block_delta(struct buf *out, int64_t index, const char *type, const char *key,
                            const struct json *value) {
    if (!json_is_set(value))
        return;
    open_block_delta(out, index, type);
    if (strcmp(key, "partial_json") == 0)
        json_put_text(out, key, value->raw);
    else
        put_value(out, key, value);
    json_close(out, '}');
    close_event(out);
}

/* A block of a kind that has no deltas comes whole. */
static void scatter_block(const struct json *block, int64_t index, struct buf *out) {
    const struct json *type = JSON_GET(block, "type"), *input = JSON_GET(block, "input");
    bool is_text = JSON_SAYS(type, "text"), is_thinking = JSON_SAYS(type, "thinking");
    const struct json *citations = is_text ? JSON_GET(block, "citations") : NULL;
    open_message_event(out, "content_block_start", index);
    json_open(out, "content_block", '{');
    put_members(out, block,
                is_text       ? json_first(citations) ? "text citations" : "text"
                : is_thinking ? "thinking signature"
                              : "input");
    if (is_text || is_thinking || input)
        json_put_raw(out, NULL,
                     is_text       ? STR("\"text\":\"\"")
                     : is_thinking ? STR("\"thinking\":\"\",\"signature\":\"\"")
                                   : STR("\"input\":{}"));
    json_close(out, '}');
    close_event(out);
    JSON_EACH (citation, citations)
        put_block_delta(out, index, "citations_delta", "citation", citation);
    put_block_delta(out, index, "text_delta", "text", is_text ? JSON_GET(block, "text") : NULL);
    put_block_delta(out, index, "thinking_delta", "thinking",
                    is_thinking ? JSON_GET(block, "thinking") : NULL);
    put_block_delta(out, index, "signature_delta", "signature",
                    is_thinking ? JSON_GET(block, "signature") : NULL);
    put_block_delta(out, index, "input_json_delta", "partial_json", input);
    open_message_event(out, "content_block_stop", index);
    close_event(out);
}

static void scatter_message(const struct json *reply, struct buf *out) {
    int64_t index = 0;
    open_message_event(out, "message_start", -1);
    json_open(out, "message", '{');
    json_put_raw(out, NULL, STR("\"content\":[],\"stop_reason\":null,\"stop_sequence\":null"));
    put_members(out, reply, "content stop_reason stop_sequence");
    json_close(out, '}');
    close_event(out);
    JSON_EACH (block, JSON_GET(reply, "content"))
        scatter_block(block, index++, out);
    open_message_event(out, "message_delta", -1);
    json_open(out, "delta", '{');
    JSON_EACH (member, reply)
        if (str_starts_with(member->key, STR("stop_")) || str_equal(member->key, STR("container")))
            json_put_on_one_line(out, NULL, json_span(member));
    json_close(out, '}');
    put_value(out, "usage", JSON_GET(reply, "usage"));
    close_event(out);
    buf_append(out, messages_dialect.terminator);
}

/* Responses. */

/* A text that has deltas: in a part, which is in a list of an item's, or else in the item itself. */
static const struct text_kind {
    const char *type, *key, *delta_event, *done_event;
} text_kinds[] = {
    {"output_text", "text", "response.output_text.delta", "response.output_text.done"},
    {"refusal", "refusal", "response.refusal.delta", "response.refusal.done"},
    {"summary_text", "text", "response.reasoning_summary_text.delta", "response.reasoning_summary_text.done"},
    {"reasoning_text", "text", "response.reasoning_text.delta", "response.reasoning_text.done"},
    {"function_call", "arguments", "response.function_call_arguments.delta",
     "response.function_call_arguments.done"},
    {"custom_tool_call", "input", "response.custom_tool_call_input.delta",
     "response.custom_tool_call_input.done"},
};

static const struct part_list {
    const char *key, *index_key, *added_event, *done_event;
} part_lists[] = {
    {"summary", "summary_index", "response.reasoning_summary_part.added",
     "response.reasoning_summary_part.done"},
    {"content", "content_index", "response.content_part.added", "response.content_part.done"},
};

struct position {
    struct buf *out;
    struct envelope envelope;
    const struct json *item;
    const struct part_list *list; /* NULL outside a part */
    int64_t item_index, part_index;
};

static const struct text_kind *text_kind_of(const struct json *holder) {
    for (size_t i = 0; i < COUNT_OF(text_kinds); i++)
        if (str_equal(json_escaped(JSON_GET(holder, "type")), str_from(text_kinds[i].type)))
            return &text_kinds[i];
    return NULL;
}

static void open_inner_event(struct position *at, const char *type) {
    responses_open_event(at->out, type, &at->envelope);
    put_value(at->out, "item_id", JSON_GET(at->item, "id"));
    json_put_count(at->out, "output_index", at->item_index);
    if (at->list)
        json_put_count(at->out, at->list->index_key, at->part_index);
}

/* An item or a part, as it is before its text and its parts have come. */
static void put_empty(struct buf *out, const char *key, const struct json *holder, bool has_parts) {
    const struct text_kind *kind = text_kind_of(holder);
    json_open(out, key, '{');
    JSON_EACH (member, json_is(holder, JSON_OBJECT) ? holder : NULL) {
        json_put_name(out, member->key);
        if (kind && str_equal(member->key, str_from(kind->key)))
            json_put_raw(out, NULL, STR("\"\""));
        else if (has_parts && member->type == JSON_ARRAY && str_is_among(member->key, "summary content"))
            json_put_raw(out, NULL, STR("[]"));
        else if (str_equal(member->key, STR("status")) && JSON_SAYS(member, "completed"))
            json_put_text(out, NULL, STR("in_progress"));
        else
            put_value(out, NULL, member);
    }
    json_close(out, '}');
}

static void scatter_text(struct position *at, const struct json *holder) {
    const struct text_kind *kind = text_kind_of(holder);
    for (int is_done = 0; kind && is_done <= 1; is_done++) {
        open_inner_event(at, is_done ? kind->done_event : kind->delta_event);
        put_value(at->out, is_done ? kind->key : "delta", json_member(holder, str_from(kind->key)));
        if (kind == text_kinds)
            json_put_on_one_line(at->out, "logprobs",
                                 json_first(JSON_GET(holder, "logprobs")) ? JSON_GET(holder, "logprobs")->raw
                                                                          : STR("[]"));
        if (is_done && JSON_GET(holder, "name"))
            put_value(at->out, "name", JSON_GET(holder, "name"));
        close_event(at->out);
    }
}

static void scatter_parts(struct position *at, const struct part_list *list) {
    const struct json *parts = json_member(at->item, str_from(list->key));
    at->list = list;
    at->part_index = 0;
    JSON_EACH (part, json_is(parts, JSON_ARRAY) ? parts : NULL) {
        open_inner_event(at, list->added_event);
        put_empty(at->out, "part", part, false);
        close_event(at->out);
        scatter_text(at, part);
        open_inner_event(at, list->done_event);
        put_value(at->out, "part", part);
        close_event(at->out);
        at->part_index++;
    }
    at->list = NULL;
}

static void scatter_item(struct position *at) {
    bool has_parts = str_is_among(json_escaped(JSON_GET(at->item, "type")), "message reasoning");
    responses_open_event(at->out, "response.output_item.added", &at->envelope);
    json_put_count(at->out, "output_index", at->item_index);
    put_empty(at->out, "item", at->item, has_parts);
    close_event(at->out);
    for (size_t i = 0; has_parts && i < COUNT_OF(part_lists); i++)
        scatter_parts(at, &part_lists[i]);
    scatter_text(at, at->item);
    responses_open_event(at->out, "response.output_item.done", &at->envelope);
    json_put_count(at->out, "output_index", at->item_index);
    put_value(at->out, "item", at->item);
    close_event(at->out);
}

static void scatter_response(const struct json *reply, struct buf *out) {
    struct position at = {.out = out};
    for (int i = 0; i < 2; i++) {
        responses_open_event(out, i ? "response.in_progress" : "response.created", &at.envelope);
        json_put_raw(
            out, "response",
            STR("{\"status\":\"in_progress\",\"output\":[],\"usage\":null,\"incomplete_details\":null"));
        put_members(out, reply, "status output usage incomplete_details");
        json_close(out, '}');
        close_event(out);
    }
    JSON_EACH (item, JSON_GET(reply, "output")) {
        at.item = item;
        scatter_item(&at);
        at.item_index++;
    }
    bool is_cut = JSON_SAYS(JSON_GET(reply, "status"), "incomplete");
    responses_open_event(out, is_cut ? "response.incomplete" : "response.completed", &at.envelope);
    put_value(out, "response", reply);
    close_event(out);
}

void scatter_reply(const struct dialect *dialect, const struct json *reply, bool wants_usage,
                   struct buf *out) {
    if (dialect == &chat_dialect) {
        scatter_chat(reply, wants_usage, out);
    } else if (dialect == &messages_dialect) {
        scatter_message(reply, out);
    } else if (dialect == &responses_dialect) {
        scatter_response(reply, out);
    } else {
        buf_append(out, STR("data: "));
        put_value(out, NULL, reply);
        buf_append(out, STR("\n\n"));
    }
}
