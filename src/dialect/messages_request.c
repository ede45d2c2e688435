/* Reading a request in Anthropic's Messages dialect. */
#include "dialect/parts.h"
#include "dialect/survey.h"

enum {
    DESIGNED_TOOL_TOKENS =
        4096 /* the definition of a tool such as bash or computer, which Anthropic supplies */
};

/* The fields that decide what a call may cost. */
enum field {
    MODEL,
    MESSAGES,
    SYSTEM,
    STREAM,
    MAX_TOKENS,
    TOOLS,
    THINKING,
    METADATA,
    SPEED,
    INFERENCE_GEO,
    CONTAINER,
    CONTEXT_MANAGEMENT,
    COMPACTION,
    MCP_SERVERS,
    FALLBACKS,
    THREAD,
    RESUMPTION,
    FIELD_COUNT,
};

static const struct str field_names[FIELD_COUNT] = {
    STR_INIT("model"),      STR_INIT("messages"),      STR_INIT("system"),    STR_INIT("stream"),
    STR_INIT("max_tokens"), STR_INIT("tools"),         STR_INIT("thinking"),  STR_INIT("metadata"),
    STR_INIT("speed"),      STR_INIT("inference_geo"), STR_INIT("container"), STR_INIT("context_management"),
    STR_INIT("compaction"), STR_INIT("mcp_servers"),   STR_INIT("fallbacks"), STR_INIT("thread"),
    STR_INIT("resumption"),
};

static void survey_content(struct survey *survey, const struct json *content, const struct json *sole_holder);

static void survey_image(struct survey *survey, const struct json *block) {
    const struct json *source = JSON_GET(block, "source"), *marker = JSON_GET(block, "cache_control");
    bool says_no_more = block->size == 6 + (marker ? marker->size : 0) && has_only_types(source, "base64") &&
                        JSON_GET(source, "media_type");
    survey_attachment(survey, block, MEDIUM_PICTURE,
                      says_no_more ? json_escaped(JSON_GET(source, "data")) : STR(""));
}

/* Reasoning that has to go takes `holder` with it. */
static void survey_block(struct survey *survey, const struct json *block, const struct json *holder) {
    if (has_only_types(block, "text tool_reference") || block->type != JSON_OBJECT)
        return;
    if (has_only_types(block, "thinking redacted_thinking")) {
        const struct json *signature = JSON_GET(block, "signature");
        survey_relic(survey, RELIC_SIGNATURE, "thinking", signature ? signature : JSON_GET(block, "data"),
                     holder);
    } else if (has_only_types(block, "tool_use tool_result")) {
        JSON_EACH (member, block) {
            if (str_is_among(member->key, "id tool_use_id"))
                survey_call_id(survey, member);
            else if (IS_NAMED(member, "content"))
                survey_content(survey, member, NULL);
        }
    } else if (has_only_types(block, "image")) {
        survey_image(survey, block);
    } else if (!has_only_types(block, "server_tool_use compaction search_result web_search_tool_result "
                                      "tool_search_tool_result tool_addition tool_removal")) {
        survey_attachment(survey, block, MEDIUM_OTHER, STR(""));
    }
}

static void survey_content(struct survey *survey, const struct json *content,
                           const struct json *sole_holder) {
    if (json_is(content, JSON_OBJECT))
        survey_block(survey, content, content);
    else
        JSON_EACH (block, content)
            survey_block(survey, block,
                         sole_holder && block->size + 1 == content->size ? sole_holder : block);
}

static void survey_tool(struct request *request, const struct json *tool) {
    static const char *const run_by_client[] = {"bash_", "text_editor_", "computer_", "memory_"};
    JSON_EACH (member, tool) {
        if (!IS_NAMED(member, "type") || !json_is_set(member) || JSON_SAYS(member, "custom"))
            continue;
        bool is_clients = false;
        for (size_t i = 0; i < COUNT_OF(run_by_client); i++)
            is_clients |= str_starts_with(json_escaped(member), str_from(run_by_client[i]));
        request->runs_tools |= !is_clients;
        request->hidden_tokens += DESIGNED_TOOL_TOKENS;
    }
}

static void survey_extras(struct survey *survey, const struct json **fields) {
    struct request *request = survey->request;
    JSON_EACH (tool, fields[TOOLS])
        survey_tool(request, tool);
    JSON_EACH (edits, fields[CONTEXT_MANAGEMENT])
        JSON_EACH (edit, edits) /* compaction is a call of its own, which the cap doesn't bound */
            request->runs_tools |= !str_starts_with(json_escaped(JSON_GET(edit, "type")), STR("clear_"));
    request->runs_tools |= json_first(fields[MCP_SERVERS]) || json_is_set(fields[COMPACTION]);
    request->has_shifting_input |= json_is_set(fields[THREAD]) || json_is_set(fields[RESUMPTION]);
    request->service = json_is_set(fields[SPEED]) && !JSON_SAYS(fields[SPEED], "standard") ? SERVICE_PRIORITY
                                                                                           : SERVICE_DEFAULT;
    request->is_regional = json_is_set(fields[INFERENCE_GEO]) && !JSON_SAYS(fields[INFERENCE_GEO], "global");
    const struct json *container = fields[CONTAINER], *budget = JSON_GET(fields[THINKING], "budget_tokens");
    survey_relic(survey, RELIC_BOND, "container",
                 json_is(container, JSON_OBJECT) ? JSON_GET(container, "id") : container, NULL);
    request->wants_reasoning = json_is_set(fields[THINKING]) && !has_only_types(fields[THINKING], "disabled");
    if (json_is(budget, JSON_NUMBER))
        request->thinking_values[0] = budget->raw;
}

bool messages_read_request(const struct json *body, struct arena *arena, struct request *request,
                           struct fault *fault) {
    const struct json *fields[FIELD_COUNT] = {0};
    struct survey survey = {request, DIALECT_MESSAGES, .arena = arena};
    if (!find_fields(body, field_names, FIELD_COUNT, fields, fault) ||
        !survey_start(&survey, body, fields[MODEL], JSON_GET(fields[METADATA], "user_id"), fault))
        return false;
    if (!json_is(fields[MESSAGES], JSON_ARRAY))
        return FAIL_FIELD(fault, "messages", "\"messages\" is required, and must be an array.");
    if (json_is_set(fields[FALLBACKS]))
        return FAIL_FIELD(fault, "fallbacks",
                          "\"fallbacks\" would bill other models than the one that is held for.");

    JSON_EACH (member, body) {
        if (member == fields[SYSTEM])
            survey_content(&survey, member, NULL);
        JSON_EACH (message, member == fields[MESSAGES] ? member : NULL)
            JSON_EACH (content, message)
                if (IS_NAMED(content, "content"))
                    survey_content(&survey, content, message);
    }
    survey_extras(&survey, fields);
    survey_cap(&survey, body, fields[MAX_TOKENS]);
    request->never_writes_cache = !survey_cache_markers(&survey, body);
    return read_count(fields[MAX_TOKENS], "max_tokens", MOST_TOKENS, &request->cap, fault) &&
           read_flag(fields[STREAM], "stream", &request->stream, fault) && survey_finish(&survey, fault);
}
