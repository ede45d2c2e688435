/* Reading a request in OpenAI's Responses dialect. */
#include "dialect/parts.h"
#include "dialect/survey.h"

enum {
    DESIGNED_TOOL_TOKENS = 4096 /* the definition of a tool such as shell, which OpenAI supplies */
};

/* The fields that decide what a call may cost, or whose state it may see. */
enum field {
    MODEL,
    INPUT,
    STREAM,
    MAX_OUTPUT_TOKENS,
    TOOLS,
    SERVICE_TIER,
    USER,
    STORE,
    BACKGROUND,
    PREVIOUS_RESPONSE_ID,
    CONVERSATION,
    PROMPT,
    CONTEXT_MANAGEMENT,
    REASONING,
    FIELD_COUNT,
};

static const struct str field_names[FIELD_COUNT] = {
    STR_INIT("model"),
    STR_INIT("input"),
    STR_INIT("stream"),
    STR_INIT("max_output_tokens"),
    STR_INIT("tools"),
    STR_INIT("service_tier"),
    STR_INIT("user"),
    STR_INIT("store"),
    STR_INIT("background"),
    STR_INIT("previous_response_id"),
    STR_INIT("conversation"),
    STR_INIT("prompt"),
    STR_INIT("context_management"),
    STR_INIT("reasoning"),
};

static void survey_part(struct survey *survey, const struct json *part) {
    if (!json_is(part, JSON_OBJECT) ||
        has_only_types(part, "input_text output_text text refusal summary_text reasoning_text"))
        return;
    const struct json *detail = JSON_GET(part, "detail"), *marker = JSON_GET(part, "prompt_cache_breakpoint");
    bool is_picture = has_only_types(part, "input_image computer_screenshot");
    bool says_no_more = is_picture && part->size == 3U + (detail != NULL) + (marker ? marker->size : 0);
    struct attachment *attachment =
        survey_attachment(survey, part, is_picture ? MEDIUM_PICTURE : MEDIUM_OTHER,
                          says_no_more ? picture_in_url(JSON_GET(part, "image_url")) : STR(""));
    if (attachment)
        attachment->picture.is_low_detail = JSON_SAYS(detail, "low");
}

/* Of a tool, or of an item that a tool made. */
static void survey_containers(struct survey *survey, const char *field, const struct json *holder) {
    JSON_EACH (member, holder) {
        if (IS_NAMED(member, "container") || IS_NAMED(member, "container_id"))
            survey_relic(survey, RELIC_BOND, field, member, NULL);
        if (IS_NAMED(member, "container") || IS_NAMED(member, "environment"))
            survey_members(survey, RELIC_BOND, field, member, STR("container_id"));
    }
}

/* Whether a shell, or a call of one, says that the client runs it, and says nothing else. */
static bool is_local(const struct json *shell, bool unless_said) {
    bool is_said = false;
    JSON_EACH (member, shell) {
        if (!IS_NAMED(member, "environment") || !json_is_set(member))
            continue;
        if (!has_only_types(member, "local"))
            return false;
        is_said = true;
    }
    return is_said || unless_said;
}

static bool survey_tools(struct survey *survey, const struct json *tools, struct fault *fault) {
    JSON_EACH (tool, tools) {
        if (has_only_types(tool, "image_generation"))
            return FAIL_FIELD(fault, "tools",
                              "The tool image_generation has no price in Weir, so no budget could cover it.");
        bool is_clients =
            has_only_types(tool, "local_shell apply_patch computer computer_use_preview") ||
            (has_only_types(tool, "shell") && is_local(tool, false)) ||
            (has_only_types(tool, "tool_search") && JSON_SAYS(JSON_GET(tool, "execution"), "client"));
        survey->request->hidden_tokens += is_clients ? DESIGNED_TOOL_TOKENS : 0;
        survey->request->runs_tools |= !is_clients && !has_only_types(tool, "function custom namespace");
        survey_containers(survey, "tools[].container", tool);
        JSON_EACH (member, tool)
            if (IS_NAMED(member, "tools") && !survey_tools(survey, member, fault))
                return false;
    }
    return true;
}

static bool survey_item(struct survey *survey, const struct json *item, struct fault *fault) {
    enum {
        TYPE,
        ID,
        ROLE,
        ENCRYPTED_CONTENT,
        ITEM_FIELDS
    };
    static const struct str names[] = {STR_INIT("type"), STR_INIT("id"), STR_INIT("role"),
                                       STR_INIT("encrypted_content")};
    const struct json *fields[ITEM_FIELDS] = {0};
    if (!find_fields(item, names, ITEM_FIELDS, fields, fault))
        return false;
    struct str type = json_escaped(fields[TYPE]);
    if (str_find(type, STR("\\")))
        return FAIL_FIELD(fault, "input", "An item's \"type\" must be written without escapes.");

    bool is_message = str_is_among(json_escaped(fields[ROLE]), "user assistant system developer") &&
                      json_is_set(JSON_GET(item, "content"));
    bool is_reference = type.len ? str_equal(type, STR("item_reference")) : !is_message;
    bool is_sealed = json_escaped(fields[ENCRYPTED_CONTENT]).len;
    if (str_equal(type, STR("reasoning"))) {
        struct relic *relic = survey_relic(survey, RELIC_SIGNATURE, "reasoning",
                                           fields[is_sealed ? ENCRYPTED_CONTENT : ID], item);
        survey->request->has_outside_input |= relic && !is_sealed;
    } else {
        survey_relic(survey, RELIC_BOND, "input[].encrypted_content", fields[ENCRYPTED_CONTENT], NULL);
    }
    survey_containers(survey, "input[].container_id", item);

    if (is_reference) {
        survey->request->has_outside_input |=
            survey_relic(survey, RELIC_REFERENCE, "input[].id", fields[ID], NULL) != NULL;
    } else if (type.len &&
               !str_is_among(type,
                             "message reasoning function_call function_call_output custom_tool_call "
                             "custom_tool_call_output "
                             "additional_tools tool_search_call tool_search_output local_shell_call "
                             "local_shell_call_output "
                             "apply_patch_call apply_patch_call_output computer_call computer_call_output")) {
        /* Of a provider's own tool, whose results it may have kept. */
        bool is_all_here = (is_sealed && str_find(type, STR("compaction"))) ||
                           (str_is_among(type, "shell_call shell_call_output") && is_local(item, true));
        survey->request->has_outside_input |= !is_all_here;
        survey_relic(survey, RELIC_BOND, "input[].id", fields[ID], NULL);
    }

    JSON_EACH (member, item) {
        if (str_equal(member->key, STR("call_id"))) {
            survey_call_id(survey, member);
        } else if (IS_NAMED(member, "content") ||
                   (IS_NAMED(member, "output") && !str_equal(type, STR("shell_call_output")))) {
            survey_part(survey, member);
            JSON_EACH (part, member->type == JSON_ARRAY ? member : NULL)
                survey_part(survey, part);
        } else if (IS_NAMED(member, "tools") && !survey_tools(survey, member, fault)) {
            return false;
        }
    }
    return true;
}

static bool survey_state(struct survey *survey, const struct json **fields, struct fault *fault) {
    struct request *request = survey->request;
    const struct json *conversation = fields[CONVERSATION];
    bool is_background = false, stores = true;
    if (!read_flag(fields[BACKGROUND], "background", &is_background, fault) ||
        !read_flag(fields[STORE], "store", &stores, fault))
        return false;
    if (is_background)
        return FAIL_FIELD(fault, "background", "Only POST /v1/responses can run in the background.");
    if (json_is(conversation, JSON_OBJECT)) {
        conversation = NULL;
        if (!find_fields(fields[CONVERSATION], &STR("id"), 1, &conversation, fault))
            return false;
    }
    survey_relic(survey, RELIC_REFERENCE, "previous_response_id", fields[PREVIOUS_RESPONSE_ID], NULL);
    survey_relic(survey, RELIC_BOND, "conversation", conversation, NULL);
    request->is_unstored = !stores;
    request->has_outside_input |= json_is_set(fields[PREVIOUS_RESPONSE_ID]);
    request->has_shifting_input |= json_is_set(fields[CONVERSATION]);
    request->runs_tools |= json_is_set(fields[PROMPT]) ||
                           json_first(fields[CONTEXT_MANAGEMENT]); /* a stored prompt may have tools */
    return true;
}

bool responses_read_request(const struct json *body, struct arena *arena, struct request *request,
                            struct fault *fault) {
    const struct json *fields[FIELD_COUNT] = {0};
    struct survey survey = {request, DIALECT_RESPONSES, .arena = arena};
    if (!find_fields(body, field_names, FIELD_COUNT, fields, fault) ||
        !survey_start(&survey, body, fields[MODEL], fields[USER], fault))
        return false;
    if (json_is_set(fields[INPUT]) && fields[INPUT]->type != JSON_STRING && fields[INPUT]->type != JSON_ARRAY)
        return FAIL_FIELD(fault, "input", "\"input\" must be a string or an array.");
    JSON_EACH (item, fields[INPUT])
        if (!survey_item(&survey, item, fault))
            return false;
    request->service = service_of(fields[SERVICE_TIER]);
    survey_cap(&survey, body, fields[MAX_OUTPUT_TOKENS]);
    survey_cache_markers(&survey, body);
    return survey_tools(&survey, fields[TOOLS], fault) && survey_state(&survey, fields, fault) &&
           read_count(fields[MAX_OUTPUT_TOKENS], "max_output_tokens", MOST_TOKENS, &request->cap, fault) &&
           read_flag(fields[STREAM], "stream", &request->stream, fault) && survey_finish(&survey, fault);
}
