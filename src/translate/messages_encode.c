/* From the neutral form to a Messages request. */
#include <sys/param.h>

#include "translate/conversation.h"

/* From Claude 4.6 a model is given an effort, and some refuse a budget. Names are like "claude-opus-4-6" and
 * "claude-3-7-sonnet-20250219". */
static bool takes_effort(struct str model) {
    int64_t version[2] = {0};
    const char *start = str_find(model, STR("claude-"));
    struct str rest = start ? str_between(start, str_end(model)) : STR("");
    for (size_t found = 0; rest.len && found < COUNT_OF(version);) {
        struct str word = str_take_until(&rest, '-');
        found += word.len && word.len <= 2 && str_to_count(word, &version[found]);
    }
    return version[0] > 4 || (version[0] == 4 && version[1] >= 6);
}

static void write_media(struct buf *out, const struct part *part) {
    json_put_escaped(out, "type", part->kind == PART_IMAGE ? STR("image") : STR("document"));
    json_open(out, "source", '{');
    json_put_escaped(out, "type", part->text.len ? STR("base64") : STR("url"));
    if (part->text.len)
        json_put_escaped(out, "media_type",
                         str_equal(part->media_type, STR("image/jpg")) ? STR("image/jpeg")
                                                                       : part->media_type);
    json_put_escaped(out, part->text.len ? "data" : "url", part->text.len ? part->text : part->url);
    json_close(out, '}');
    if (part->name.len)
        json_put_escaped(out, "title", part->name);
}

static void write_block(struct conversation *conversation, struct buf *out, const struct part *part,
                        bool is_nested) {
    if (conversation_omits(conversation, part))
        return;
    json_open(out, NULL, '{');
    if (part->kind == PART_TEXT) {
        json_put_escaped(out, "type", STR("text"));
        json_put_escaped(out, "text", part->text);
    } else if (part->kind == PART_REASONING && part->seal.kind == SEAL_REDACTED) {
        json_put_escaped(out, "type", STR("redacted_thinking"));
        json_put_escaped(out, "data", part->seal.signature);
    } else if (part->kind == PART_REASONING) {
        json_put_escaped(out, "type", STR("thinking"));
        json_put_escaped(out, "thinking", part->text);
        json_put_escaped(out, "signature", part->seal.signature);
    } else if (part->kind == PART_CALL) {
        json_put_escaped(out, "type", STR("tool_use"));
        json_put_escaped(out, "id", part->id);
        json_put_escaped(out, "name", part->name);
        conversation_write_input(conversation, out, "input", part);
    } else if (part->kind == PART_RESULT) {
        json_put_escaped(out, "type", STR("tool_result"));
        json_put_escaped(out, "tool_use_id", part->id);
        json_open(out, "content", '[');
        PART_EACH (inner, part->content)
            write_block(conversation, out, inner, true);
        json_close(out, ']');
        if (part->is_error)
            json_put_flag(out, "is_error", true);
    } else {
        write_media(out, part);
    }
    if (!is_nested && part->kind != PART_REASONING)
        write_cache_marker(out, part->cache_marker);
    json_close(out, '}');
}

static void write_system(struct conversation *conversation, struct buf *out) {
    size_t start = out->len;
    json_open(out, "system", '[');
    PART_EACH (part, conversation->parts)
        if (part->role <= ROLE_DEVELOPER)
            write_block(conversation, out, part, false);
    json_close_unless_empty(out, start, STR("]"));
}

/* A side's messages in a row become one, in which results come first. */
static void write_messages(struct conversation *conversation, struct buf *out) {
    json_open(out, "messages", '[');
    for (const struct part *first = parts_next_turn(conversation->parts, ROLE_SYSTEM), *end; first;
         first = end) {
        end = parts_next_turn(first, first->role);
        size_t start = out->len;
        json_put_raw(out, NULL,
                     first->role == ROLE_USER ? STR("{\"role\":\"user\",\"content\":[")
                                              : STR("{\"role\":\"assistant\",\"content\":["));
        for (int is_rest = 0; is_rest <= 1; is_rest++)
            for (const struct part *part = first; part != end; part = part->next)
                if (part->role == first->role && (part->kind != PART_RESULT) == is_rest)
                    write_block(conversation, out, part, false);
        json_close_unless_empty(out, start, STR("]}"));
    }
    json_close(out, ']');
}

static void write_schema(struct buf *out, const struct tool *tool) {
    if (!tool->schema || tool->schema->size == 1 || JSON_GET(tool->schema, "type")) {
        json_put_raw(out, "input_schema", tool_schema_text(tool));
        return;
    }
    json_put_raw(out, "input_schema", STR("{\"type\":\"object\","));
    buf_append(out, str_after(tool->schema->raw, 1));
}

static void write_tools(struct conversation *conversation, struct buf *out) {
    static const char *const choices[] = {"auto", "auto", "none", "any", "tool"};
    json_open(out, "tools", '[');
    for (const struct tool *tool = conversation->tools; tool; tool = tool->next) {
        json_open(out, NULL, '{');
        json_put_escaped(out, "name", tool->name);
        if (tool->description.len)
            json_put_escaped(out, "description", tool->description);
        write_schema(out, tool);
        if (tool->is_strict)
            json_put_flag(out, "strict", true);
        write_cache_marker(out, tool->cache_marker);
        json_close(out, '}');
    }
    json_close(out, ']');
    bool is_serial = conversation->values[FEATURE_SERIAL_CALLS] && conversation->choice != CHOICE_NONE;
    if (!conversation->choice && !is_serial)
        return;
    json_open(out, "tool_choice", '{');
    json_put_escaped(out, "type", str_from(choices[conversation->choice]));
    if (conversation->choice == CHOICE_NAMED)
        json_put_escaped(out, "name", conversation->chosen_tool);
    if (is_serial)
        json_put_flag(out, "disable_parallel_tool_use", true);
    json_close(out, '}');
}

/* With a budget, thinking can't begin in the middle of a tool loop that began without it. */
static bool is_in_unthinking_loop(const struct conversation *conversation) {
    bool has_calls = false, has_reasoning = false;
    for (const struct part *part = conversation->parts, *before = NULL; part;
         before = part, part = part->next) {
        bool starts_turn =
            part->role == ROLE_USER && part->kind != PART_RESULT && (!before || before->role != ROLE_USER);
        has_calls = (has_calls && !starts_turn) || part->kind == PART_CALL;
        has_reasoning = (has_reasoning && !starts_turn) || part->kind == PART_REASONING;
    }
    return has_calls && !has_reasoning;
}

static void write_thinking(struct conversation *conversation, struct buf *out, bool is_adaptive) {
    int64_t cap = conversation->request->cap;
    bool may_think =
        conversation->choice < CHOICE_ANY &&
        (is_adaptive || ((!cap || cap > LEAST_THINKING_BUDGET) && !is_in_unthinking_loop(conversation)));
    if (!conversation->thinks || !may_think) {
        conversation_drop_feature(conversation, FEATURE_SUMMARY);
        if (conversation->thinks && !is_adaptive)
            conversation_drop_feature(conversation, FEATURE_EFFORT);
        return;
    }
    json_open(out, "thinking", '{');
    json_put_escaped(out, "type", is_adaptive ? STR("adaptive") : STR("enabled"));
    if (!is_adaptive)
        json_put_count(out, "budget_tokens", conversation_budget(conversation));
    else if (conversation->shows_thinking)
        json_put_escaped(out, "display", STR("summarized"));
    json_close(out, '}');
    for (unsigned feature = FEATURE_TEMPERATURE; feature <= FEATURE_TOP_K; feature++)
        conversation_drop_feature(conversation, feature); /* Anthropic refuses them beside thinking */
}

static void write_output_config(const struct conversation *conversation, struct buf *out, bool has_effort) {
    json_open(out, "output_config", '{');
    if (has_effort)
        json_put_escaped(out, "effort", str_from(effort_names[MAX(conversation->effort, EFFORT_LOW)]));
    if (conversation->schema) {
        json_put_raw(out, "format", STR("{\"type\":\"json_schema\""));
        json_put_raw(out, "schema", conversation->schema->raw);
        json_close(out, '}');
    }
    json_close(out, '}');
}

void messages_encode(struct conversation *conversation, struct buf *out) {
    bool is_adaptive = takes_effort(conversation->to->model);
    write_system(conversation, out);
    write_messages(conversation, out);
    if (conversation->tools)
        write_tools(conversation, out);
    if (conversation->request->cap)
        json_put_count(out, "max_tokens", conversation->request->cap);
    if (conversation->request->stream)
        json_put_flag(out, "stream", true);
    write_thinking(conversation, out, is_adaptive);
    if (conversation->schema || (is_adaptive && conversation->thinks))
        write_output_config(conversation, out, is_adaptive && conversation->thinks);
    conversation_write_values(conversation, out);
    conversation_write_stops(conversation, out, "stop_sequences");
    if (conversation->values[FEATURE_USER]) {
        json_open(out, "metadata", '{');
        conversation_write_user(conversation, out, "user_id");
        json_close(out, '}');
    }

    /* A cache key says that the prompt will come again, and OpenAI would cache it unasked. */
    const struct json *key = conversation->values[FEATURE_CACHE_KEY];
    if (json_is(key, JSON_STRING) && conversation->has_markers)
        conversation_drop_feature(conversation, FEATURE_CACHE_KEY);
    else
        write_cache_marker(out, key);
}
