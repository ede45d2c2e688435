/* From a Messages request to the neutral form. */
#include "translate/conversation.h"

enum {
    LEAST_MEDIUM_BUDGET = 4096,
    LEAST_HIGH_BUDGET = 16384,
};

static const struct field fields[] = {
    {STR_INIT("model"), FEATURE_MODEL, NULL},
    {STR_INIT("messages"), FEATURE_TURNS, NULL},
    {STR_INIT("system"), FEATURE_SYSTEM, NULL},
    {STR_INIT("max_tokens"), FEATURE_CAP, NULL},
    {STR_INIT("stream"), FEATURE_STREAM, NULL},
    {STR_INIT("temperature"), FEATURE_TEMPERATURE, NULL},
    {STR_INIT("top_p"), FEATURE_TOP_P, NULL},
    {STR_INIT("top_k"), FEATURE_TOP_K, NULL},
    {STR_INIT("stop_sequences"), FEATURE_STOP, NULL},
    {STR_INIT("metadata.user_id"), FEATURE_USER, NULL},
    {STR_INIT("thinking"), FEATURE_THINKING, NULL},
    {STR_INIT("output_config.effort"), FEATURE_EFFORT, NULL},
    {STR_INIT("output_format"), FEATURE_FORMAT, NULL},
    {STR_INIT("output_config.format"), FEATURE_FORMAT, NULL},
    {STR_INIT("tools"), FEATURE_TOOLS, NULL},
    {STR_INIT("tool_choice"), FEATURE_TOOL_CHOICE, NULL},
    {STR_INIT("tool_choice.disable_parallel_tool_use"), FEATURE_SERIAL_CALLS, NULL},
    {STR_INIT("cache_control"), FEATURE_CACHE_MARKER, NULL},
    {STR_INIT("service_tier"), FEATURE_NOWHERE, "\"auto\" \"standard_only\""},
    {STR_INIT("speed"), FEATURE_NOWHERE, "\"standard\""},
    {STR_INIT("context_management"), FEATURE_NOWHERE, NULL},
    {STR_INIT("inference_geo"), FEATURE_FORBIDDEN, "\"global\""},
    {STR_INIT("container"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("mcp_servers"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("thread"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("resumption"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("messages[].content[].image"), FEATURE_IMAGE, NULL},
    {STR_INIT("messages[].content[].document"), FEATURE_FILE, NULL},
    {STR_INIT("messages[].content[].document.source.url"), FEATURE_FILE_LINK, NULL},
    {STR_INIT("messages[].content[].document.title"), FEATURE_FILE_NAME, NULL},
    {STR_INIT("messages[].content[].source.file_id"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("messages[].content[].thinking"), FEATURE_SEALED_REASONING, NULL},
    {STR_INIT("messages[].content[].is_error"), FEATURE_FAILED_RESULT, NULL},
    {STR_INIT("messages[-1].role=assistant"), FEATURE_PREFILL, NULL},
    {STR_INIT("tools[].strict"), FEATURE_STRICT, NULL},
    {STR_INIT("tools[].web_search"), FEATURE_SPARE_SEARCH, NULL},
    {.idle = NULL},
};

static void add_content(struct conversation *conversation, const struct json *content);

static void add_media(struct conversation *conversation, const struct json *block, enum part_kind kind) {
    const struct json *source = JSON_GET(block, "source"), *type = JSON_GET(source, "type");
    struct str title = json_escaped(JSON_GET(block, "title"));
    conversation_drop_others(conversation, source, "messages[].content[].source.",
                             "type data media_type url content");
    if (kind == PART_FILE && str_is_among(json_escaped(type), "text content")) {
        if (title.len)
            conversation_add(conversation, PART_TEXT, title);
        add_content(conversation,
                    JSON_SAYS(type, "text") ? JSON_GET(source, "data") : JSON_GET(source, "content"));
        return;
    }
    bool is_link = JSON_SAYS(type, "url") && JSON_GET(source, "url");
    if (!is_link && !(JSON_SAYS(type, "base64") && json_escaped(JSON_GET(source, "data")).len)) {
        conversation_refuse(conversation, "messages[].content[].source", json_escaped(type));
        return;
    }
    struct part *part = conversation_add_media(conversation, kind, is_link ? JSON_GET(source, "url") : NULL);
    if (!is_link) {
        part->text = json_escaped(JSON_GET(source, "data"));
        part->media_type = json_escaped(JSON_GET(source, "media_type"));
    }
    if (kind == PART_FILE && conversation_use(conversation, is_link ? FEATURE_FILE_LINK : FEATURE_FILE) &&
        title.len && conversation_use(conversation, FEATURE_FILE_NAME))
        part->name = title;
}

static void add_call(struct conversation *conversation, const struct json *block) {
    const struct json *id = JSON_GET(block, "id"), *input = JSON_GET(block, "input");
    struct seal seal = conversation_unload(conversation, id);
    struct part *call = conversation_add_call(conversation, id, STR(""),
                                              json_escaped(JSON_GET(block, "name")), TOOL_FUNCTION, STR(""));
    call->seal = seal;
    call->input = input;
    if (!json_is(input, JSON_OBJECT))
        conversation_reject(conversation, "messages[].content[].input", "an object");
}

static void add_block(struct conversation *conversation, const struct json *block) {
    struct str type = json_escaped(JSON_GET(block, "type"));
    if (str_equal(type, STR("text")) && json_is(JSON_GET(block, "text"), JSON_STRING)) {
        conversation_add(conversation, PART_TEXT, json_escaped(JSON_GET(block, "text")));
    } else if (str_equal(type, STR("tool_use"))) {
        add_call(conversation, block);
    } else if (str_equal(type, STR("tool_result"))) {
        struct part *result = conversation_add_result(conversation, JSON_GET(block, "tool_use_id"),
                                                      JSON_GET(block, "content"), add_content);
        result->is_error = json_is(JSON_GET(block, "is_error"), JSON_TRUE) &&
                           conversation_use(conversation, FEATURE_FAILED_RESULT);
    } else if (str_is_among(type, "thinking redacted_thinking")) {
        conversation_add_reasoning(conversation, json_escaped(JSON_GET(block, "thinking")),
                                   json_escaped(JSON_GET(block, "signature")));
    } else if (str_is_among(type, "image document")) {
        add_media(conversation, block, str_equal(type, STR("image")) ? PART_IMAGE : PART_FILE);
    } else if (str_equal(type, STR("tool_reference"))) { /* every tool is loaded already */
        buf_append(&conversation->scratch, STR("This tool can now be called: "));
        buf_append(&conversation->scratch, json_escaped(JSON_GET(block, "tool_name")));
        conversation_add(conversation, PART_TEXT, conversation_keep(conversation, &conversation->scratch));
    } else {
        conversation_refuse(conversation, "messages[].content[]", type);
    }
    conversation_mark(conversation, block);
    conversation_drop_others(conversation, block, "messages[].content[].",
                             "type text cache_control id name input tool_use_id content is_error thinking "
                             "signature data source title tool_name");
}

static void add_content(struct conversation *conversation, const struct json *content) {
    if (json_is(content, JSON_STRING))
        conversation_add(conversation, PART_TEXT, json_escaped(content));
    else if (json_is(content, JSON_ARRAY))
        JSON_EACH (block, content)
            add_block(conversation, block);
    else if (json_is_set(content))
        conversation_reject(conversation, "messages[].content", "a string or an array");
}

static void add_tool(struct conversation *conversation, const struct json *tool) {
    struct str type = json_escaped(JSON_GET(tool, "type"));
    if (!type.len || str_equal(type, STR("custom")))
        conversation_add_tool(conversation, tool, STR(""), TOOL_FUNCTION, JSON_GET(tool, "input_schema"));
    else if (str_starts_with(type, STR("tool_search_")))
        conversation_drop(conversation, "tools[].tool_search");
    else if (str_starts_with(type, STR("web_search_")))
        conversation->offers_search = true;
    else
        conversation_refuse(conversation, "tools[]", type);
}

static void read_choice(struct conversation *conversation, const struct json *choice) {
    const struct json *type = JSON_GET(choice, "type"),
                      *is_serial = JSON_GET(choice, "disable_parallel_tool_use");
    if (JSON_SAYS(type, "tool") && JSON_SAYS(JSON_GET(choice, "name"), "web_search") &&
        conversation->offers_search)
        conversation_refuse(conversation, "tools[]", STR("web_search"));
    if (JSON_SAYS(type, "tool") && json_escaped(JSON_GET(choice, "name")).len) {
        conversation->choice = CHOICE_NAMED;
        conversation->chosen_tool =
            conversation_wire_name(conversation, STR(""), json_escaped(JSON_GET(choice, "name")));
    } else {
        conversation_read_choice(conversation, type ? type : choice);
    }
    conversation_drop_others(conversation, choice, "tool_choice.", "type name disable_parallel_tool_use");
    if (json_is(is_serial, JSON_TRUE) && conversation_use(conversation, FEATURE_SERIAL_CALLS))
        conversation->values[FEATURE_SERIAL_CALLS] = is_serial;
}

/* Not every model elsewhere can be told not to think, so "disabled" is left unsaid. */
static void read_thinking(struct conversation *conversation, const struct json *thinking) {
    if (!thinking)
        return;
    conversation_expect(conversation, "thinking", thinking, JSON_OBJECT);
    conversation_drop_others(conversation, thinking, "thinking.", "type budget_tokens display");
    if (JSON_SAYS(JSON_GET(thinking, "type"), "disabled")) {
        conversation_drop_feature(conversation, FEATURE_THINKING);
        return;
    }
    int64_t budget = conversation->thinking_budget = count_of(JSON_GET(thinking, "budget_tokens"));
    conversation->thinks = true;
    conversation->shows_thinking = !JSON_SAYS(JSON_GET(thinking, "display"), "omitted");
    if (budget && !conversation->effort)
        conversation->effort = budget < LEAST_MEDIUM_BUDGET ? EFFORT_LOW
                               : budget < LEAST_HIGH_BUDGET ? EFFORT_MEDIUM
                                                            : EFFORT_HIGH;
}

static void decode(struct conversation *conversation, const struct json *body) {
    const struct json *const *values = conversation->values;
    if (!conversation->request->choices)
        conversation_refuse(conversation, "max_tokens", STR("0"));
    conversation_start_message(conversation, ROLE_SYSTEM);
    add_content(conversation, values[FEATURE_SYSTEM]);
    JSON_EACH (message, values[FEATURE_TURNS]) {
        if (conversation_start_named_message(conversation, JSON_GET(message, "role")))
            add_content(conversation, JSON_GET(message, "content"));
        conversation_drop_others(conversation, message, "messages[].", "role content");
    }
    conversation_mark(conversation, body);
    JSON_EACH (tool, values[FEATURE_TOOLS])
        add_tool(conversation, tool);
    conversation_weigh_search(conversation);
    read_choice(conversation, values[FEATURE_TOOL_CHOICE]);
    read_thinking(conversation, values[FEATURE_THINKING]);
    const struct json *format = values[FEATURE_FORMAT];
    bool is_at_top = format == JSON_GET(body, "output_format");
    conversation_read_format(conversation, is_at_top ? "output_format." : "output_config.format.", format,
                             format);
}

const struct decoder messages_decoder = {fields, decode};
