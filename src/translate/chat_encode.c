/* From the neutral form to a chat request. */
#include <sys/param.h>

#include "translate/conversation.h"

static void write_part(struct buf *out, const struct part *part) {
    json_open(out, NULL, '{');
    if (part->kind == PART_TEXT) {
        json_put_escaped(out, "type", STR("text"));
        json_put_escaped(out, "text", part->text);
    } else if (part->kind == PART_IMAGE) {
        buf_append(out, STR("\"type\":\"image_url\",\"image_url\":{"));
        part_write_url(out, "url", part);
        if (part->detail.len)
            json_put_escaped(out, "detail",
                             str_equal(part->detail, STR("original")) ? STR("high") : part->detail);
        json_close(out, '}');
    } else {
        buf_append(out, STR("\"type\":\"file\",\"file\":{"));
        json_put_escaped(out, "filename", part->name.len ? part->name : STR("document.pdf"));
        part_write_url(out, "file_data", part);
        json_close(out, '}');
    }
    write_cache_marker(out, part->cache_marker);
    json_close(out, '}');
}

/* One string suits every server, but can't hold a marker. */
static void write_text(struct buf *out, const struct part *first, const struct part *end,
                       const struct json *marker) {
    for (const struct part *part = first; part != end; part = part->next)
        marker = part->cache_marker ? part->cache_marker : marker;
    if (marker)
        json_put_raw(out, "content", STR("[{\"type\":\"text\""));
    parts_write_text(out, marker ? "text" : "content", first, end);
    write_cache_marker(out, marker);
    buf_append(out, marker ? STR("}]") : STR(""));
}

static void open_message(struct buf *out, struct str role) {
    json_open(out, NULL, '{');
    json_put_escaped(out, "role", role);
}

/* A tool's message holds only text, so its media follow all the results, in a message of the user's. */
static void write_results(struct buf *out, const struct part *first, const struct part *end) {
    bool has_media = false;
    for (const struct part *result = first; result != end; result = result->next) {
        if (result->kind != PART_RESULT)
            continue;
        bool has_text = false, has_own_media = false;
        PART_EACH (part, result->content)
            *(part->kind == PART_TEXT ? &has_text : &has_own_media) = true;
        has_media |= has_own_media;
        open_message(out, STR("tool"));
        json_put_escaped(out, "tool_call_id", result->id);
        if (has_own_media && !has_text)
            json_put_escaped(out, "content", STR("The result is attached to the next message."));
        else
            write_text(out, result->content, NULL, result->cache_marker);
        json_close(out, '}');
    }
    if (!has_media)
        return;
    open_message(out, STR("user"));
    json_open(out, "content", '[');
    for (const struct part *result = first; result != end; result = result->next)
        PART_EACH (part, result->content)
            if (part->kind != PART_TEXT)
                write_part(out, part);
    buf_append(out, STR("]}"));
}

static void write_user_turn(struct buf *out, const struct part *first, const struct part *end) {
    write_results(out, first, end);
    for (const struct part *start = first, *stop; start != end; start = stop) {
        stop = start->next;
        if (start->kind == PART_RESULT)
            continue;
        while (stop != end && !stop->starts_message && stop->kind != PART_RESULT)
            stop = stop->next;
        open_message(out, STR("user"));
        if (start->next == stop && start->kind == PART_TEXT) {
            write_text(out, start, stop, NULL);
        } else {
            json_open(out, "content", '[');
            for (const struct part *part = start; part != stop; part = part->next)
                write_part(out, part);
            json_close(out, ']');
        }
        json_close(out, '}');
    }
}

static void write_detail(struct buf *out, const struct part *part) {
    struct str id = part->seal.label, format = str_take_until(&id, '|');
    bool is_text = part->seal.kind == SEAL_DETAIL;
    json_open(out, NULL, '{');
    json_put_escaped(out, "type", is_text ? STR("reasoning.text") : STR("reasoning.encrypted"));
    if (is_text)
        json_put_escaped(out, "text", part->text);
    json_put_escaped(out, is_text ? "signature" : "data", part->seal.signature);
    if (format.len)
        json_put_escaped(out, "format", format);
    if (id.len)
        json_put_escaped(out, "id", id);
    json_close(out, '}');
}

static void write_reasoning(struct buf *out, const struct part *first, const struct part *end) {
    const char *closing = "";
    for (const struct part *part = first; part != end; part = part->next) {
        if (part->kind != PART_REASONING || part->seal.kind != SEAL_FIELD)
            continue;
        if (!*closing)
            json_put_raw(out,
                         str_equal(part->seal.label, STR("reasoning")) ? "reasoning" : "reasoning_content",
                         STR("\""));
        buf_append(out, part->text);
        closing = "\"";
    }
    buf_append(out, str_from(closing));
    closing = "";
    for (const struct part *part = first; part != end; part = part->next) {
        if (part->kind != PART_REASONING || part->seal.kind == SEAL_FIELD)
            continue;
        if (!*closing)
            json_open(out, "reasoning_details", '[');
        write_detail(out, part);
        closing = "]";
    }
    buf_append(out, str_from(closing));
}

static void write_assistant_turn(struct buf *out, const struct part *first, const struct part *end) {
    bool has_text = false, has_calls = false;
    for (const struct part *part = first; part != end; part = part->next) {
        has_text |= part->kind == PART_TEXT;
        has_calls |= part->kind == PART_CALL;
    }
    open_message(out, STR("assistant"));
    if (has_text || !has_calls)
        write_text(out, first, end, NULL);
    else
        json_put_raw(out, "content", STR("null"));
    write_reasoning(out, first, end);
    if (has_calls)
        json_open(out, "tool_calls", '[');
    for (const struct part *part = first; part != end; part = part->next) {
        if (part->kind != PART_CALL)
            continue;
        json_open(out, NULL, '{');
        json_put_escaped(out, "id", part->id);
        buf_append(out, STR(",\"type\":\"function\",\"function\":{"));
        json_put_escaped(out, "name", part->name);
        part_write_arguments(out, part);
        json_close(out, '}');
        if (part->seal.signature.len) {
            json_put_raw(out, "extra_content", STR("{\"google\":{"));
            json_put_escaped(out, "thought_signature", part->seal.signature);
            buf_append(out, STR("}}"));
        }
        json_close(out, '}');
    }
    buf_append(out, has_calls ? STR("]}") : STR("}"));
}

/* Chat allows nothing between calls and their results, so system text that stands there goes after them. */
static void postpone_system_text(struct conversation *conversation) {
    struct part **link = &conversation->parts, *waiting = NULL, **waiting_end = &waiting;
    size_t pending = 0;
    enum role speaker = ROLE_USER;
    for (;;) {
        struct part *part = *link;
        if (!part || (part->role == ROLE_ASSISTANT && speaker == ROLE_USER))
            pending = 0; /* the rest were never answered */
        if (waiting && !pending) {
            *waiting_end = part;
            *link = waiting;
            link = waiting_end;
            waiting = NULL;
            waiting_end = &waiting;
        }
        if (!part)
            return;
        if (pending && part->role <= ROLE_DEVELOPER) {
            *link = part->next;
            *waiting_end = part;
            waiting_end = &part->next;
            continue;
        }
        pending += part->kind == PART_CALL;
        pending -= pending && part->kind == PART_RESULT;
        speaker = part->role;
        link = &part->next;
    }
}

static void write_messages(const struct conversation *conversation, struct buf *out) {
    json_open(out, "messages", '[');
    for (const struct part *first = conversation->parts, *end; first; first = end) {
        end = parts_end_of_turn(first);
        if (first->role == ROLE_USER) {
            write_user_turn(out, first, end);
        } else if (first->role == ROLE_ASSISTANT) {
            write_assistant_turn(out, first, end);
        } else { /* few servers know "developer", and many take only one opening system message */
            while (end && end->role <= ROLE_DEVELOPER)
                end = end->next;
            open_message(out, STR("system"));
            write_text(out, first, end, NULL);
            json_close(out, '}');
        }
    }
    json_close(out, ']');
}

static void write_tools(const struct conversation *conversation, struct buf *out) {
    json_open(out, "tools", '[');
    for (const struct tool *tool = conversation->tools; tool; tool = tool->next) {
        json_put_raw(out, NULL, STR("{\"type\":\"function\",\"function\":{"));
        openai_write_function(out, tool);
        if (tool->is_strict)
            json_put_flag(out, "strict", true);
        json_close(out, '}');
        write_cache_marker(out, tool->cache_marker);
        json_close(out, '}');
    }
    json_close(out, ']');
    openai_write_choice(conversation, out);
}

void chat_encode(struct conversation *conversation, struct buf *out) {
    const struct json *const *values = conversation->values;
    postpone_system_text(conversation);
    write_messages(conversation, out);
    if (conversation->tools)
        write_tools(conversation, out);
    if (conversation->request->cap)
        json_put_count(out, "max_tokens", conversation->request->cap);
    if (conversation->request->stream)
        json_put_flag(out, "stream", true);
    conversation_write_values(conversation, out);
    conversation_write_stops(conversation, out, "stop");
    conversation_write_user(conversation, out, "user");
    if (values[FEATURE_CACHE_KEY])
        json_put_raw(out, "prompt_cache_key", values[FEATURE_CACHE_KEY]->raw);
    if (values[FEATURE_VERBOSITY])
        json_put_raw(out, "verbosity", values[FEATURE_VERBOSITY]->raw);
    if (conversation->effort) /* other servers stop at "high" */
        json_put_escaped(out, "reasoning_effort",
                         str_from(effort_names[MIN(
                             conversation->effort,
                             conversation->to->quirks & QUIRK_OPENAI_OPTIONS ? EFFORT_MAX : EFFORT_HIGH)]));
    else
        conversation_drop_feature(conversation, FEATURE_THINKING);
    if (conversation->schema) {
        json_put_raw(out, "response_format", STR("{\"type\":\"json_schema\",\"json_schema\":{"));
        conversation_write_schema_format(conversation, out);
        buf_append(out, STR("}}"));
    } else if (conversation->wants_json) {
        json_put_raw(out, "response_format", STR("{\"type\":\"json_object\"}"));
    }
}
