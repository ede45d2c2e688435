/* Reading a request in Anthropic's Messages dialect. */
#include <sys/param.h>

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

static void survey_content(struct survey *survey, const struct json *content, const struct json *message);

static void survey_image(struct survey *survey, const struct json *block) {
    const struct json *source = JSON_GET(block, "source"), *marker = JSON_GET(block, "cache_control");
    bool says_no_more = block->size == 6 + (marker ? marker->size : 0) && has_only_types(source, "base64") &&
                        JSON_GET(source, "media_type");
    survey_attachment(survey, block, MEDIUM_PICTURE,
                      says_no_more ? json_escaped(JSON_GET(source, "data")) : STR(""));
}

/* What only its maker can open, as in a compaction or in an advisor's result. */
static void survey_sealed(struct survey *survey, const struct json *block) {
    JSON_EACH (member, block) {
        if (IS_NAMED(member, "encrypted_content") || IS_NAMED(member, "signature") ||
            IS_NAMED(member, "data"))
            survey_relic(survey, RELIC_BOND, "messages[].content[]", member, NULL);
        else if (member->type == JSON_OBJECT && IS_NAMED(member, "content"))
            survey_sealed(survey, member);
    }
}

/* Returns whether it is reasoning that may have to go. */
static bool survey_block(struct survey *survey, const struct json *block) {
    bool may_go = false;
    if (has_only_types(block, "text tool_reference") || block->type != JSON_OBJECT)
        return false;
    if (has_only_types(block, "thinking redacted_thinking")) {
        JSON_EACH (member, block)
            if (IS_NAMED(member, "signature") || IS_NAMED(member, "data"))
                may_go |= survey_relic(survey, RELIC_SIGNATURE, "thinking", member, block) != NULL;
    } else if (has_only_types(block, "tool_use tool_result")) {
        JSON_EACH (member, block) {
            if (str_is_among(member->key, "id tool_use_id"))
                survey_call_id(survey, member);
            else if (IS_NAMED(member, "content"))
                survey_content(survey, member, NULL);
        }
    } else if (has_only_types(block, "image")) {
        survey_image(survey, block);
    } else {
        survey_sealed(survey, block);
        if (!has_only_types(block, "server_tool_use compaction search_result web_search_tool_result "
                                   "tool_search_tool_result tool_addition tool_removal"))
            survey_attachment(survey, block, MEDIUM_OTHER, STR(""));
    }
    return may_go;
}

/* `message` may be NULL. Anthropic refuses one that is left with no content. */
static void survey_content(struct survey *survey, const struct json *content, const struct json *message) {
    if (json_is(content, JSON_OBJECT)) {
        survey_block(survey, content);
        return;
    }
    struct relic **first = survey->relics_end;
    size_t blocks = 0;
    bool all_may_go = true;
    JSON_EACH (block, content) {
        all_may_go &= survey_block(survey, block);
        blocks++;
    }
    if (message && all_may_go && *first) {
        (*first)->holder = json_span(message);
        (*first)->holder_spans = blocks;
    }
}

/* A provider's tool that names a model, which is billed at its own price. */
static bool survey_advisor(struct survey *survey, const struct json *tool, struct fault *fault) {
    static const struct str names[] = {STR_INIT("model"), STR_INIT("max_tokens")};
    const struct json *found[COUNT_OF(names)] = {0};
    struct request *request = survey->request;
    if (!find_fields(tool, names, COUNT_OF(names), found, fault))
        return false;
    if (!json_is_set(found[0]))
        return true;
    struct str model;
    int64_t cap = 0;
    survey_text(survey, found[0], &model);
    if (!read_count(found[1], "tools[].max_tokens", MOST_TOKENS, &cap, fault))
        return false;
    if (request->advisor.len && !str_equal(request->advisor, model))
        return FAIL_FIELD(fault, "tools", "A request may name only one model as its advisor.");
    bool was_uncapped = request->advisor.len && !request->advisor_cap;
    request->advisor_cap = was_uncapped || !cap ? 0 : MAX(request->advisor_cap, cap);
    request->advisor = model;
    return true;
}

static bool survey_tool(struct survey *survey, const struct json *tool, struct fault *fault) {
    static const char *const run_by_client[] = {"bash_", "text_editor_", "computer_", "memory_"};
    bool is_providers = false;
    JSON_EACH (member, tool) {
        if (!IS_NAMED(member, "type") || !json_is_set(member) || JSON_SAYS(member, "custom"))
            continue;
        bool is_clients = false;
        for (size_t i = 0; i < COUNT_OF(run_by_client); i++)
            is_clients |= str_starts_with(json_escaped(member), str_from(run_by_client[i]));
        is_providers |= !is_clients;
        survey->request->hidden_tokens += DESIGNED_TOOL_TOKENS;
    }
    survey->request->runs_tools |= is_providers;
    return !is_providers || survey_advisor(survey, tool, fault);
}

/* A turn may define tools too: in a tool_addition, or among a compaction's tool_changes. */
static bool survey_added_tools(struct survey *survey, const struct json *holder, struct fault *fault) {
    JSON_EACH (member, holder) {
        if (member->type < JSON_ARRAY)
            continue;
        bool leads_on = holder->type == JSON_ARRAY || IS_NAMED(member, "content") ||
                        IS_NAMED(member, "tool") || IS_NAMED(member, "tool_changes");
        if (leads_on ? !survey_added_tools(survey, member, fault)
                     : IS_NAMED(member, "definition") && !survey_tool(survey, member, fault))
            return false;
    }
    return true;
}

static void survey_state(struct survey *survey, const struct json **fields) {
    survey_relic(survey, RELIC_BOND, "container", fields[CONTAINER], NULL);
    survey_members(survey, RELIC_BOND, "container", fields[CONTAINER], STR("id"));
    survey_members(survey, RELIC_REFERENCE, "thread.previous_message_id", fields[THREAD],
                   STR("previous_message_id"));
    survey_members(survey, RELIC_REFERENCE, "resumption.token", fields[RESUMPTION], STR("token"));
    survey->request->has_shifting_input |= json_is_set(fields[THREAD]) || json_is_set(fields[RESUMPTION]);
    survey->request->is_unstored = !json_is_set(fields[THREAD]);
}

static void survey_extras(struct survey *survey, const struct json **fields) {
    struct request *request = survey->request;
    JSON_EACH (edits, fields[CONTEXT_MANAGEMENT])
        JSON_EACH (edit, edits) /* compaction is a call of its own, which the cap doesn't bound */
            request->runs_tools |= !str_starts_with(json_escaped(JSON_GET(edit, "type")), STR("clear_"));
    request->runs_tools |= json_first(fields[MCP_SERVERS]) || json_is_set(fields[COMPACTION]);
    request->service = json_is_set(fields[SPEED]) && !JSON_SAYS(fields[SPEED], "standard") ? SERVICE_PRIORITY
                                                                                           : SERVICE_DEFAULT;
    request->is_regional = json_is_set(fields[INFERENCE_GEO]) && !JSON_SAYS(fields[INFERENCE_GEO], "global");
    const struct json *budget = JSON_GET(fields[THINKING], "budget_tokens");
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
    JSON_EACH (tool, fields[TOOLS])
        if (!survey_tool(&survey, tool, fault))
            return false;
    if (!survey_added_tools(&survey, fields[MESSAGES], fault))
        return false;
    survey_state(&survey, fields);
    survey_extras(&survey, fields);
    survey_cap(&survey, body, fields[MAX_TOKENS]);
    request->never_writes_cache = !survey_cache_markers(&survey, body);
    int64_t cap;
    bool only_warms_cache = json_to_count(fields[MAX_TOKENS], &cap) && cap == 0;
    request->choices = !only_warms_cache;
    return (only_warms_cache ||
            read_count(fields[MAX_TOKENS], "max_tokens", MOST_TOKENS, &request->cap, fault)) &&
           read_flag(fields[STREAM], "stream", &request->stream, fault) && survey_finish(&survey, fault);
}
