/* Writing a conversation out: what the encoders share. */
#include <inttypes.h>
#include <stdio.h>

#include "translate/conversation.h"

enum {
    LONGEST_USER_BYTES = 64
};

/* Anthropic refuses a text of white space alone, and Gemini an empty one. */
bool conversation_omits(const struct conversation *conversation, const struct part *part) {
    enum dialect_id to = conversation->to->dialect->id;
    if (part->kind != PART_TEXT || to != DIALECT_MESSAGES)
        return part->kind == PART_TEXT && to == DIALECT_GEMINI && !part->text.len;
    for (struct str rest = part->text; rest.len;)
        if (!str_take_prefix(&rest, STR(" ")) && !str_take_prefix(&rest, STR("\\n")) &&
            !str_take_prefix(&rest, STR("\\r")) && !str_take_prefix(&rest, STR("\\t")))
            return false;
    return true;
}

void conversation_write_values(const struct conversation *conversation, struct buf *out) {
    for (unsigned feature = FEATURE_TEMPERATURE; feature < FEATURE_STOP; feature++)
        if (conversation->values[feature])
            json_put_raw(out, feature_fates[feature][conversation->to->dialect->id],
                         conversation->values[feature]->raw);
}

void conversation_write_stops(const struct conversation *conversation, struct buf *out, const char *key) {
    const struct json *stops = conversation->values[FEATURE_STOP];
    if (json_is(stops, JSON_ARRAY)) {
        json_put_raw(out, key, stops->raw);
    } else if (stops) {
        json_open(out, key, '[');
        json_put_raw(out, NULL, stops->raw);
        json_close(out, ']');
    }
}

/* Providers only tell users apart, and OpenAI refuses a name as long as Claude Code's. */
void conversation_write_user(const struct conversation *conversation, struct buf *out, const char *key) {
    struct str user = json_escaped(conversation->values[FEATURE_USER]);
    char digest[32];
    if (user.len > LONGEST_USER_BYTES)
        user =
            (struct str){digest, (size_t)snprintf(digest, sizeof digest, "user-%016" PRIx64, mark_of(user))};
    if (user.len)
        json_put_escaped(out, key, user);
}

/* Anthropic's has no name, and is always kept to. OpenAI would refuse many of those schemas as strict. */
void conversation_write_schema_format(const struct conversation *conversation, struct buf *out) {
    JSON_EACH (member, conversation->schema_holder)
        if (str_is_among(member->key, "name description schema strict") && json_is_set(member))
            json_put_member(out, member);
    if (json_is_set(JSON_GET(conversation->schema_holder, "name")))
        return;
    bool is_closed = true;
    const struct json *schema = conversation->schema;
    for (const struct json *each = schema; each < schema + schema->size; each++) {
        const struct json *properties = JSON_GET(each, "properties");
        size_t optional = 0;
        JSON_EACH (property, properties)
            optional++;
        JSON_EACH (name, JSON_GET(each, "required"))
            optional--;
        is_closed &=
            !properties || (optional == 0 && json_is(JSON_GET(each, "additionalProperties"), JSON_FALSE));
    }
    json_put_escaped(out, "name", STR("answer"));
    if (!JSON_GET(conversation->schema_holder, "strict"))
        json_put_flag(out, "strict", is_closed);
    if (!is_closed)
        legend_note_dropped(conversation->legend, STR(""), STR("format.strict"));
}

/* Text that is not an object is what some model once wrote. Refusing it would end the conversation for good.
 */
void conversation_write_input(struct conversation *conversation, struct buf *out, const char *key,
                              const struct part *call) {
    struct buf *text = &conversation->scratch;
    json_unescape(text, call->text);
    const struct json *input = call->input;
    if (!input && str_trim(buf_str(text)).len)
        input = json_read(conversation->spare, buf_str(text), JSON_REPLY_LIMITS, &(struct fault){0});
    if (json_is(input, JSON_OBJECT)) {
        json_put_raw(out, key, input->raw);
    } else {
        json_open(out, key, '{');
        if (str_trim(buf_str(text)).len)
            json_put_escaped(out, "unparsed_arguments", call->text);
        json_close(out, '}');
    }
    text->len = 0;
}

void part_write_arguments(struct buf *out, const struct part *call) {
    if (call->input)
        json_put_text(out, "arguments", call->input->raw);
    else
        json_put_escaped(out, "arguments", call->text.len ? call->text : STR("{}"));
}

void part_write_url(struct buf *out, const char *key, const struct part *media) {
    if (media->url.len) {
        json_put_escaped(out, key, media->url);
        return;
    }
    json_put_raw(out, key, STR("\"data:"));
    buf_append(out, media->media_type);
    buf_append(out, STR(";base64,"));
    buf_append(out, media->text);
    buf_append(out, STR("\""));
}

void parts_write_text(struct buf *out, const char *key, const struct part *first, const struct part *end) {
    json_put_raw(out, key, STR("\""));
    size_t start = out->len;
    for (const struct part *part = first; part != end; part = part->next) {
        if (part->kind != PART_TEXT)
            continue;
        buf_append(out, out->len > start && part->text.len ? STR("\\n\\n") : STR(""));
        buf_append(out, part->text);
    }
    buf_append(out, STR("\""));
}

const struct part *parts_end_of_turn(const struct part *first) {
    const struct part *part = first;
    while (part && part->role == first->role)
        part = part->next;
    return part;
}

const struct part *parts_next_turn(const struct part *part, enum role role) {
    while (part && (part->role == role || part->role <= ROLE_DEVELOPER))
        part = part->next;
    return part;
}

struct str tool_schema_text(const struct tool *tool) {
    if (tool->kind == TOOL_CUSTOM)
        return STR("{\"type\":\"object\",\"properties\":{\"input\":{\"type\":\"string\"}},\"required\":["
                   "\"input\"]}");
    return tool->schema && tool->schema->size > 1 ? tool->schema->raw
                                                  : STR("{\"type\":\"object\",\"properties\":{}}");
}

int64_t conversation_budget(const struct conversation *conversation) {
    static const int64_t budgets[] = {[EFFORT_MINIMAL] = 1024, [EFFORT_LOW] = 2048,    [EFFORT_MEDIUM] = 8192,
                                      [EFFORT_HIGH] = 16384,   [EFFORT_XHIGH] = 24576, [EFFORT_MAX] = 24576};
    return conversation->thinking_budget ? conversation->thinking_budget : budgets[conversation->effort];
}

void openai_write_choice(const struct conversation *conversation, struct buf *out) {
    static const char *const names[] = {[CHOICE_AUTO] = "auto", "none", "required"};
    bool is_nested = conversation->to->dialect->id == DIALECT_CHAT;
    if (conversation->choice == CHOICE_NAMED) {
        json_put_raw(out, "tool_choice",
                     is_nested ? STR("{\"type\":\"function\",\"function\":{")
                               : STR("{\"type\":\"function\""));
        json_put_escaped(out, "name", conversation->chosen_tool);
        buf_append(out, is_nested ? STR("}}") : STR("}"));
    } else if (conversation->choice) {
        json_put_escaped(out, "tool_choice", str_from(names[conversation->choice]));
    }
    if (conversation->values[FEATURE_SERIAL_CALLS])
        json_put_flag(out, "parallel_tool_calls", false);
}

void openai_write_function(struct buf *out, const struct tool *tool) {
    json_put_escaped(out, "name", tool->name);
    if (tool->description.len)
        json_put_escaped(out, "description", tool->description);
    json_put_raw(out, "parameters", tool_schema_text(tool));
}

void write_cache_marker(struct buf *out, const struct json *marker) {
    if (marker)
        json_put_raw(out, "cache_control",
                     JSON_GET(marker, "type") ? marker->raw : STR("{\"type\":\"ephemeral\"}"));
}
