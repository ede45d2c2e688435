/* From a Responses request to the neutral form. */
#include "translate/conversation.h"

static const struct field fields[] = {
    {STR_INIT("model"), FEATURE_MODEL, NULL},
    {STR_INIT("input"), FEATURE_TURNS, NULL},
    {STR_INIT("instructions"), FEATURE_SYSTEM, NULL},
    {STR_INIT("max_output_tokens"), FEATURE_CAP, NULL},
    {STR_INIT("stream"), FEATURE_STREAM, NULL},
    {STR_INIT("temperature"), FEATURE_TEMPERATURE, NULL},
    {STR_INIT("top_p"), FEATURE_TOP_P, NULL},
    {STR_INIT("user"), FEATURE_USER, NULL},
    {STR_INIT("safety_identifier"), FEATURE_USER, NULL},
    {STR_INIT("service_tier"), FEATURE_SERVICE_TIER, "\"auto\" \"default\""},
    {STR_INIT("prompt_cache_key"), FEATURE_CACHE_KEY, NULL},
    {STR_INIT("reasoning.effort"), FEATURE_EFFORT, NULL},
    {STR_INIT("reasoning.summary"), FEATURE_SUMMARY, NULL},
    {STR_INIT("text.verbosity"), FEATURE_VERBOSITY, NULL},
    {STR_INIT("text.format"), FEATURE_FORMAT, NULL},
    {STR_INIT("text.format.type=json_object"), FEATURE_JSON_MODE, NULL},
    {STR_INIT("tools"), FEATURE_TOOLS, NULL},
    {STR_INIT("tool_choice"), FEATURE_TOOL_CHOICE, NULL},
    {STR_INIT("parallel_tool_calls"), FEATURE_SERIAL_CALLS, "true"},
    {STR_INIT("include"), FEATURE_SEALED_REASONING, NULL},
    {STR_INIT("store"), FEATURE_NOWHERE, "false"},
    {STR_INIT("background"), FEATURE_FORBIDDEN, "false"},
    {STR_INIT("truncation"), FEATURE_NOWHERE, "\"disabled\""},
    {STR_INIT("previous_response_id"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("conversation"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("prompt"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("moderation"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("top_logprobs"), FEATURE_FORBIDDEN, "0"},
    {STR_INIT("input[].content[].input_image"), FEATURE_IMAGE, NULL},
    {STR_INIT("input[].content[].detail"), FEATURE_IMAGE_DETAIL, NULL},
    {STR_INIT("input[].content[].file_data"), FEATURE_FILE, NULL},
    {STR_INIT("input[].content[].file_url"), FEATURE_FILE_LINK, NULL},
    {STR_INIT("input[].content[].filename"), FEATURE_FILE_NAME, NULL},
    {STR_INIT("input[].content[].file_id"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("input[].content[].prompt_cache_breakpoint"), FEATURE_CACHE_MARKER, NULL},
    {STR_INIT("input[].type=reasoning"), FEATURE_SEALED_REASONING, NULL},
    {STR_INIT("input[].type=item_reference,compaction"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("tools[].strict"), FEATURE_STRICT, NULL},
    {STR_INIT("tools[].type=custom"), FEATURE_CUSTOM_TOOL, NULL},
    {STR_INIT("tools[].type=namespace,tool_search"), FEATURE_TOOLS, NULL},
    {STR_INIT("tools[].web_search"), FEATURE_SPARE_SEARCH, NULL},
    {.idle = NULL},
};

static void add_part(struct conversation *conversation, const struct json *part) {
    struct str type = json_escaped(JSON_GET(part, "type"));
    const struct json *text =
        str_equal(type, STR("refusal")) ? JSON_GET(part, "refusal") : JSON_GET(part, "text");
    if (str_is_among(type, "input_text output_text text refusal") && json_is(text, JSON_STRING))
        conversation_add(conversation, PART_TEXT, json_escaped(text));
    else if (str_equal(type, STR("input_image")) && json_escaped(JSON_GET(part, "image_url")).len)
        conversation_add_image(conversation, JSON_GET(part, "image_url"), JSON_GET(part, "detail"));
    else if (str_is_among(type, "input_file input_image"))
        conversation_add_file(conversation, part);
    else
        conversation_refuse(conversation, "input[].content[]", type);
    conversation_mark(conversation, part);
    conversation_drop_others(conversation, part, "input[].content[].",
                             "type text refusal image_url detail file_data file_url filename cache_control "
                             "prompt_cache_breakpoint");
}

static void add_content(struct conversation *conversation, const struct json *content) {
    if (json_is(content, JSON_STRING))
        conversation_add(conversation, PART_TEXT, json_escaped(content));
    else if (json_is(content, JSON_ARRAY))
        JSON_EACH (part, content)
            add_part(conversation, part);
    else
        conversation_reject(conversation, "input[].content", "a string or an array");
}

static void add_tools(struct conversation *conversation, const struct json *tools, struct str namespace) {
    conversation_expect(conversation, "tools", tools, JSON_ARRAY);
    JSON_EACH (tool, tools) {
        struct str type = json_escaped(JSON_GET(tool, "type"));
        bool is_search = str_equal(type, STR("tool_search"));
        if (str_is_among(type, "function custom") ||
            (is_search && JSON_SAYS(JSON_GET(tool, "execution"), "client"))) {
            conversation_add_tool(conversation, tool, namespace,
                                  is_search                        ? TOOL_SEARCH
                                  : str_equal(type, STR("custom")) ? TOOL_CUSTOM
                                                                   : TOOL_FUNCTION,
                                  JSON_GET(tool, "parameters"));
        } else if (str_equal(type, STR("namespace"))) {
            add_tools(conversation, JSON_GET(tool, "tools"), json_escaped(JSON_GET(tool, "name")));
            conversation_drop_others(conversation, tool, "tools[].namespace.", "type name description tools");
            if (json_escaped(JSON_GET(tool, "description")).len)
                conversation_drop(conversation, "tools[].namespace.description");
        } else if (is_search) {
            conversation_drop(conversation, "tools[].tool_search"); /* every tool is loaded */
        } else if (str_starts_with(type, STR("web_search"))) {
            conversation->offers_search = true;
        } else {
            conversation_refuse(conversation, "tools[]", type);
        }
    }
}

static void add_found_tools(struct conversation *conversation, const struct json *tools) {
    add_tools(conversation, tools, STR(""));
    conversation_add(conversation, PART_TEXT,
                     json_first(tools) ? STR("The tools that were found can now be called.")
                                       : STR("No tool was found."));
}

static void add_reasoning(struct conversation *conversation, const struct json *item) {
    JSON_EACH (part, JSON_GET(item, "summary"))
        buf_append(&conversation->scratch, json_escaped(JSON_GET(part, "text")));
    conversation_add_reasoning(conversation, conversation_keep(conversation, &conversation->scratch),
                               json_escaped(JSON_GET(item, "encrypted_content")));
}

static void add_call(struct conversation *conversation, const struct json *item, enum tool_kind kind) {
    const struct json *id = JSON_GET(item, "call_id"), *arguments = kind == TOOL_CUSTOM
                                                                        ? JSON_GET(item, "input")
                                                                        : JSON_GET(item, "arguments");
    struct seal seal = conversation_unload(conversation, id);
    struct part *call =
        conversation_add_call(conversation, id, json_escaped(JSON_GET(item, "namespace")),
                              kind == TOOL_SEARCH ? STR("tool_search") : json_escaped(JSON_GET(item, "name")),
                              kind, json_escaped(arguments));
    call->input = json_is(arguments, JSON_OBJECT) ? arguments : NULL;
    call->seal = seal;
}

static void add_item(struct conversation *conversation, const struct json *item) {
    struct str type = json_escaped(JSON_GET(item, "type"));
    conversation_start_message(conversation, str_find(type, STR("_output")) ? ROLE_USER : ROLE_ASSISTANT);
    if (type.len ? str_equal(type, STR("message")) : JSON_GET(item, "role") != NULL) {
        if (conversation_start_named_message(conversation, JSON_GET(item, "role")))
            add_content(conversation, JSON_GET(item, "content"));
    } else if (str_is_among(type, "function_call custom_tool_call tool_search_call")) {
        add_call(conversation, item,
                 str_equal(type, STR("function_call"))      ? TOOL_FUNCTION
                 : str_equal(type, STR("custom_tool_call")) ? TOOL_CUSTOM
                                                            : TOOL_SEARCH);
    } else if (str_is_among(type, "function_call_output custom_tool_call_output")) {
        conversation_add_result(conversation, JSON_GET(item, "call_id"), JSON_GET(item, "output"),
                                add_content);
    } else if (str_equal(type, STR("tool_search_output"))) {
        conversation_add_result(conversation, JSON_GET(item, "call_id"), JSON_GET(item, "tools"),
                                add_found_tools);
    } else if (str_equal(type, STR("reasoning"))) {
        add_reasoning(conversation, item);
    } else if (str_equal(type, STR("additional_tools"))) {
        add_tools(conversation, JSON_GET(item, "tools"), STR(""));
    } else if (str_equal(type, STR("web_search_call"))) {
        conversation_drop(conversation, "input[].web_search_call"); /* what came of it is in the answer */
        return;
    } else {
        conversation_refuse(conversation, "input[]", type.len ? type : STR("item_reference"));
    }
    conversation_drop_others(conversation, item, "input[].",
                             "type role content id status call_id name namespace arguments input output "
                             "summary encrypted_content tools execution");
}

static void decode(struct conversation *conversation, const struct json *body) {
    (void)body;
    const struct json *const *values = conversation->values, *input = values[FEATURE_TURNS];
    add_tools(conversation, values[FEATURE_TOOLS], STR(""));
    conversation->is_finding_tools = true;
    conversation_start_message(conversation, ROLE_SYSTEM);
    if (values[FEATURE_SYSTEM])
        add_content(conversation, values[FEATURE_SYSTEM]);
    conversation_start_message(conversation, ROLE_USER);
    if (json_is(input, JSON_STRING))
        add_content(conversation, input);
    JSON_EACH (item, input)
        add_item(conversation, item);

    conversation_expect(conversation, "include", values[FEATURE_SEALED_REASONING], JSON_ARRAY);
    JSON_EACH (included, values[FEATURE_SEALED_REASONING])
        if (!JSON_SAYS(included, "reasoning.encrypted_content"))
            conversation_drop(conversation, "include");
    conversation_read_format(conversation, "text.format.", values[FEATURE_FORMAT], values[FEATURE_FORMAT]);
    conversation_read_choice(conversation, values[FEATURE_TOOL_CHOICE]);
    conversation_weigh_search(conversation);
}

const struct decoder responses_decoder = {fields, decode};
