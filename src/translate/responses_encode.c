/* From the neutral form to a Responses request. */
#include <sys/param.h>

#include "translate/conversation.h"

enum {
    LEAST_CAP = 16
};

static void write_part(struct buf *out, const struct part *part) {
    json_open(out, NULL, '{');
    if (part->kind == PART_TEXT) {
        json_put_escaped(out, "type", STR("input_text"));
        json_put_escaped(out, "text", part->text);
    } else if (part->kind == PART_IMAGE) {
        json_put_escaped(out, "type", STR("input_image"));
        part_write_url(out, "image_url", part);
        json_put_escaped(out, "detail", part->detail.len ? part->detail : STR("auto"));
    } else {
        json_put_escaped(out, "type", STR("input_file"));
        if (part->text.len)
            json_put_escaped(out, "filename", part->name.len ? part->name : STR("document.pdf"));
        part_write_url(out, part->text.len ? "file_data" : "file_url", part);
    }
    json_close(out, '}');
}

static void write_content(struct buf *out, const char *key, const struct part *first, const struct part *end,
                          bool joins_text) {
    bool is_text = joins_text || first->next == end;
    for (const struct part *part = first; part != end; part = part->next)
        is_text &= part->kind == PART_TEXT;
    if (is_text) {
        parts_write_text(out, key, first, end);
        return;
    }
    json_open(out, key, '[');
    for (const struct part *part = first; part != end; part = part->next)
        write_part(out, part);
    json_close(out, ']');
}

static void write_reasoning(struct buf *out, const struct part *part) {
    json_put_escaped(out, "type", STR("reasoning"));
    json_put_escaped(out, "id", part->seal.label);
    json_put_escaped(out, "encrypted_content", part->seal.signature);
    json_open(out, "summary", '[');
    if (part->text.len) {
        json_put_raw(out, NULL, STR("{\"type\":\"summary_text\""));
        json_put_escaped(out, "text", part->text);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* Returns the part after those that it took. */
static const struct part *write_item(struct buf *out, const struct part *part) {
    static const char *const roles[] = {"system", "developer", "user", "assistant"};
    const struct part *end = part->next;
    json_open(out, NULL, '{');
    if (part->kind == PART_REASONING) {
        write_reasoning(out, part);
    } else if (part->kind == PART_CALL) {
        json_put_escaped(out, "type", STR("function_call"));
        json_put_escaped(out, "call_id", part->id);
        json_put_escaped(out, "name", part->name);
        part_write_arguments(out, part);
    } else if (part->kind == PART_RESULT) {
        json_put_escaped(out, "type", STR("function_call_output"));
        json_put_escaped(out, "call_id", part->id);
        write_content(out, "output", part->content, NULL, true);
    } else {
        while (end && !end->starts_message && end->kind < PART_REASONING)
            end = end->next;
        json_put_escaped(out, "role", str_from(roles[part->role]));
        write_content(out, "content", part, end, part->role != ROLE_USER);
    }
    json_close(out, '}');
    return end;
}

static void write_tools(const struct conversation *conversation, struct buf *out) {
    json_open(out, "tools", '[');
    for (const struct tool *tool = conversation->tools; tool; tool = tool->next) {
        json_put_raw(out, NULL, STR("{\"type\":\"function\""));
        openai_write_function(out, tool);
        json_put_flag(out, "strict", tool->is_strict); /* here the default is true */
        json_close(out, '}');
    }
    json_close(out, ']');
    openai_write_choice(conversation, out);
}

static void write_text_options(const struct conversation *conversation, struct buf *out) {
    json_open(out, "text", '{');
    if (conversation->values[FEATURE_VERBOSITY])
        json_put_raw(out, "verbosity", conversation->values[FEATURE_VERBOSITY]->raw);
    if (conversation->wants_json) {
        json_open(out, "format", '{');
        json_put_escaped(out, "type", conversation->schema ? STR("json_schema") : STR("json_object"));
        if (conversation->schema)
            conversation_write_schema_format(conversation, out);
        json_close(out, '}');
    }
    json_close(out, '}');
}

void responses_encode(struct conversation *conversation, struct buf *out) {
    const struct request *request = conversation->request;
    json_open(out, "input", '[');
    for (const struct part *part = conversation->parts; part;)
        part = write_item(out, part);
    json_close(out, ']');
    if (conversation->tools)
        write_tools(conversation, out);
    if (request->cap)
        json_put_count(out, "max_output_tokens", MAX(request->cap, LEAST_CAP));
    if (request->cap && request->cap < LEAST_CAP)
        conversation_drop_feature(conversation, FEATURE_CAP);
    if (request->stream)
        json_put_flag(out, "stream", true);
    json_put_flag(out, "store", false); /* the client could never refer to it */
    if (conversation->to->reasons)
        json_put_raw(out, "include", STR("[\"reasoning.encrypted_content\"]"));
    conversation_write_values(conversation, out);
    conversation_write_user(conversation, out, "user");
    if (json_is(conversation->values[FEATURE_CACHE_KEY], JSON_STRING))
        json_put_raw(out, "prompt_cache_key", conversation->values[FEATURE_CACHE_KEY]->raw);
    else
        conversation_drop_feature(conversation, FEATURE_CACHE_KEY);
    if (conversation->wants_json || conversation->values[FEATURE_VERBOSITY])
        write_text_options(conversation, out);
    if (conversation->effort || conversation->shows_thinking) {
        json_open(out, "reasoning", '{');
        if (conversation->effort)
            json_put_escaped(out, "effort", str_from(effort_names[conversation->effort]));
        if (conversation->shows_thinking)
            json_put_escaped(out, "summary", STR("auto"));
        json_close(out, '}');
    }
}
