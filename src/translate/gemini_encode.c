/* From the neutral form to a Gemini request. */
#include <sys/param.h>

#include "dialect/parts.h"
#include "translate/conversation.h"

enum {
    MOST_BUDGET = 24576 /* that every model takes */
};

/* These take a thinking budget and no level, and don't insist on signatures. */
static bool is_early_model(const struct conversation *conversation) {
    return str_find(conversation->to->model, STR("gemini-2"));
}

static struct str guess_media_type(const struct part *part) {
    static const char *const types[][2] = {
        {".png", "image/png"}, {".webp", "image/webp"}, {".gif", "image/gif"}};
    for (size_t i = 0; i < COUNT_OF(types) && part->kind == PART_IMAGE; i++)
        if (str_find(part->url, str_from(types[i][0])))
            return str_from(types[i][1]);
    return part->kind == PART_IMAGE ? STR("image/jpeg") : STR("application/pdf");
}

static void write_content_part(struct buf *out, const struct part *part) {
    if (part->kind == PART_TEXT && !part->text.len)
        return;
    json_open(out, NULL, '{');
    if (part->kind == PART_TEXT) {
        json_put_escaped(out, "text", part->text);
    } else {
        json_open(out, part->text.len ? "inlineData" : "fileData", '{');
        json_put_escaped(out, "mimeType", part->text.len ? part->media_type : guess_media_type(part));
        json_put_escaped(out, part->text.len ? "data" : "fileUri", part->text.len ? part->text : part->url);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void write_call(struct conversation *conversation, struct buf *out, const struct part *call,
                       bool is_first) {
    json_put_raw(out, NULL, STR("{\"functionCall\":{"));
    json_put_escaped(out, "id", call->id);
    json_put_escaped(out, "name", call->name);
    conversation_write_input(conversation, out, "args", call);
    json_close(out, '}');
    if (call->seal.signature.len || (is_first && !is_early_model(conversation)))
        json_put_escaped(out, "thoughtSignature",
                         call->seal.signature.len ? call->seal.signature : STR(GEMINI_NO_SIGNATURE));
    json_close(out, '}');
}

static void write_result(struct conversation *conversation, struct buf *out, const struct part *result,
                         const struct map *calls) {
    const struct part *call = map_get(calls, result->id);
    if (!call) {
        conversation_reject(conversation, "id", "that of an earlier tool call, in a tool's result");
        return;
    }
    json_put_raw(out, NULL, STR("{\"functionResponse\":{"));
    json_put_escaped(out, "id", result->id);
    json_put_escaped(out, "name", call->name);
    json_open(out, "response", '{');
    parts_write_text(out, result->is_error ? "error" : "output", result->content, NULL);
    buf_append(out, STR("}}}"));
}

/* Results come first. Their media follow as parts of their own, which every model takes. */
static void write_turn(struct conversation *conversation, struct buf *out, const struct part *first,
                       const struct part *end, struct map *calls) {
    for (const struct part *part = first; part != end; part = part->next)
        if (part->kind == PART_RESULT)
            write_result(conversation, out, part, calls);
    bool has_call = false;
    for (const struct part *part = first; part != end; part = part->next) {
        if (part->kind == PART_CALL) {
            write_call(conversation, out, part, !has_call);
            has_call = true;
            out->failure = map_put(calls, part->id, (void *)part) ? out->failure : BUF_NO_MEMORY;
        } else if (part->role == first->role && part->kind < PART_REASONING) {
            write_content_part(out, part);
        }
        PART_EACH (inner, part->content)
            if (inner->kind != PART_TEXT)
                write_content_part(out, inner);
    }
}

static void write_contents(struct conversation *conversation, struct buf *out) {
    size_t start = out->len;
    json_put_raw(out, "systemInstruction", STR("{\"parts\":["));
    PART_EACH (part, conversation->parts)
        if (part->role <= ROLE_DEVELOPER)
            write_content_part(out, part);
    json_close_unless_empty(out, start, STR("]}"));

    struct map calls = {0};
    json_open(out, "contents", '[');
    for (const struct part *first = parts_next_turn(conversation->parts, ROLE_SYSTEM), *end; first;
         first = end) {
        end = parts_next_turn(first, first->role);
        start = out->len;
        json_put_raw(out, NULL,
                     first->role == ROLE_USER ? STR("{\"role\":\"user\",\"parts\":[")
                                              : STR("{\"role\":\"model\",\"parts\":["));
        write_turn(conversation, out, first, end, &calls);
        json_close_unless_empty(out, start, STR("]}"));
    }
    json_close(out, ']');
    map_release(&calls);
}

static void write_tools(struct conversation *conversation, struct buf *out) {
    static const char *const modes[] = {[CHOICE_AUTO] = "AUTO", "NONE", "ANY", "ANY"};
    json_put_raw(out, "tools", STR("[{\"functionDeclarations\":["));
    for (const struct tool *tool = conversation->tools; tool; tool = tool->next) {
        json_open(out, NULL, '{');
        json_put_escaped(out, "name", tool->name);
        json_put_escaped(out, "description", tool->description);
        if (tool->schema && tool->schema->size > 1)
            gemini_write_schema(conversation, out, "parametersJsonSchema", tool->schema);
        else
            json_put_raw(out, "parametersJsonSchema", tool_schema_text(tool));
        json_close(out, '}');
    }
    buf_append(out, STR("]}]"));
    if (!conversation->choice)
        return;
    json_put_raw(out, "toolConfig", STR("{\"functionCallingConfig\":{"));
    json_put_escaped(out, "mode", str_from(modes[conversation->choice]));
    if (conversation->choice == CHOICE_NAMED) {
        json_open(out, "allowedFunctionNames", '[');
        json_put_escaped(out, NULL, conversation->chosen_tool);
        json_close(out, ']');
    }
    buf_append(out, STR("}}"));
}

static void write_thinking(const struct conversation *conversation, struct buf *out) {
    static const char *const levels[] = {[EFFORT_NONE] = "MINIMAL", "MINIMAL", "LOW", "MEDIUM", "HIGH"};
    size_t start = out->len;
    json_open(out, "thinkingConfig", '{');
    if (conversation->thinking_budget || (conversation->effort && is_early_model(conversation)))
        json_put_count(out, "thinkingBudget", MIN(conversation_budget(conversation), MOST_BUDGET));
    else if (conversation->effort)
        json_put_escaped(out, "thinkingLevel", str_from(levels[MIN(conversation->effort, EFFORT_HIGH)]));
    if (conversation->shows_thinking)
        json_put_flag(out, "includeThoughts", true);
    json_close_unless_empty(out, start, STR("}"));
}

void gemini_encode(struct conversation *conversation, struct buf *out) {
    write_contents(conversation, out);
    if (conversation->tools)
        write_tools(conversation, out);
    json_open(out, "generationConfig", '{');
    if (conversation->request->cap)
        json_put_count(out, "maxOutputTokens", conversation->request->cap);
    conversation_write_values(conversation, out);
    conversation_write_stops(conversation, out, "stopSequences");
    write_thinking(conversation, out);
    if (conversation->wants_json)
        json_put_escaped(out, "responseMimeType", STR("application/json"));
    if (conversation->schema)
        gemini_write_schema(conversation, out, "responseJsonSchema", conversation->schema);
    json_close(out, '}');
}
