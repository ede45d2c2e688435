/* From a chat request to the neutral form. */
#include "translate/conversation.h"

static const struct field fields[] = {
    {STR_INIT("model"), FEATURE_MODEL, NULL},
    {STR_INIT("messages"), FEATURE_TURNS, NULL},
    {STR_INIT("max_tokens"), FEATURE_CAP, NULL},
    {STR_INIT("max_completion_tokens"), FEATURE_CAP, NULL},
    {STR_INIT("stream"), FEATURE_STREAM, NULL},
    {STR_INIT("stream_options.include_usage"), FEATURE_STREAM, NULL},
    {STR_INIT("temperature"), FEATURE_TEMPERATURE, NULL},
    {STR_INIT("top_p"), FEATURE_TOP_P, NULL},
    {STR_INIT("top_k"), FEATURE_TOP_K, NULL},
    {STR_INIT("seed"), FEATURE_SEED, NULL},
    {STR_INIT("presence_penalty"), FEATURE_PRESENCE_PENALTY, "0 0.0"},
    {STR_INIT("frequency_penalty"), FEATURE_FREQUENCY_PENALTY, "0 0.0"},
    {STR_INIT("stop"), FEATURE_STOP, NULL},
    {STR_INIT("user"), FEATURE_USER, NULL},
    {STR_INIT("safety_identifier"), FEATURE_USER, NULL},
    {STR_INIT("service_tier"), FEATURE_SERVICE_TIER, "\"auto\" \"default\""},
    {STR_INIT("prompt_cache_key"), FEATURE_CACHE_KEY, NULL},
    {STR_INIT("cache_control"), FEATURE_CACHE_KEY, NULL},
    {STR_INIT("verbosity"), FEATURE_VERBOSITY, NULL},
    {STR_INIT("reasoning_effort"), FEATURE_EFFORT, NULL},
    {STR_INIT("response_format"), FEATURE_FORMAT, NULL},
    {STR_INIT("response_format.type=json_object"), FEATURE_JSON_MODE, NULL},
    {STR_INIT("tools"), FEATURE_TOOLS, NULL},
    {STR_INIT("tool_choice"), FEATURE_TOOL_CHOICE, NULL},
    {STR_INIT("parallel_tool_calls"), FEATURE_SERIAL_CALLS, "true"},
    {STR_INIT("store"), FEATURE_NOWHERE, "false"},
    {STR_INIT("n"), FEATURE_FORBIDDEN, "1"},
    {STR_INIT("logprobs"), FEATURE_FORBIDDEN, "false"},
    {STR_INIT("top_logprobs"), FEATURE_FORBIDDEN, "0"},
    {STR_INIT("logit_bias"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("modalities"), FEATURE_FORBIDDEN, "[\"text\"]"},
    {STR_INIT("audio"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("moderation"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("web_search_options"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("functions"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("function_call"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("messages[].role=system,developer"), FEATURE_SYSTEM, NULL},
    {STR_INIT("messages[].content[].image_url"), FEATURE_IMAGE, NULL},
    {STR_INIT("messages[].content[].image_url.detail"), FEATURE_IMAGE_DETAIL, NULL},
    {STR_INIT("messages[].content[].file"), FEATURE_FILE, NULL},
    {STR_INIT("messages[].content[].file.filename"), FEATURE_FILE_NAME, NULL},
    {STR_INIT("messages[].content[].file.file_url"), FEATURE_FILE_LINK, NULL},
    {STR_INIT("messages[].content[].file.file_id"), FEATURE_FORBIDDEN, NULL},
    {STR_INIT("messages[].content[].input_audio"), FEATURE_SOUND, NULL},
    {STR_INIT("messages[].content[].cache_control"), FEATURE_CACHE_MARKER, NULL},
    {STR_INIT("messages[].tool_calls[].id"), FEATURE_SEALED_REASONING, NULL},
    {STR_INIT("tools[].function.strict"), FEATURE_STRICT, NULL},
    {STR_INIT("tools[].custom"), FEATURE_CUSTOM_TOOL, NULL},
    {.idle = NULL},
};

static void add_sound(struct conversation *conversation, const struct json *sound) {
    struct part *part = conversation_add(conversation, PART_SOUND, json_escaped(JSON_GET(sound, "data")));
    conversation_use(conversation, FEATURE_SOUND);
    buf_append(&conversation->scratch, STR("audio/"));
    buf_append(&conversation->scratch, json_escaped(JSON_GET(sound, "format")));
    part->media_type = conversation_keep(conversation, &conversation->scratch);
}

static void add_part(struct conversation *conversation, const struct json *part) {
    struct str type = json_escaped(JSON_GET(part, "type"));
    const struct json *value = json_member(part, type);
    if (str_is_among(type, "text refusal") && json_is(value, JSON_STRING)) {
        conversation_add(conversation, PART_TEXT, json_escaped(value));
    } else if (str_equal(type, STR("image_url"))) {
        conversation_add_image(conversation, json_is(value, JSON_STRING) ? value : JSON_GET(value, "url"),
                               JSON_GET(value, "detail"));
        conversation_drop_others(conversation, value, "messages[].content[].image_url.", "url detail");
    } else if (str_equal(type, STR("file"))) {
        conversation_add_file(conversation, value);
        conversation_drop_others(conversation, value, "messages[].content[].file.",
                                 "file_data file_url filename");
    } else if (str_equal(type, STR("input_audio"))) {
        add_sound(conversation, value);
        conversation_drop_others(conversation, value, "messages[].content[].input_audio.", "data format");
    } else {
        conversation_refuse(conversation, "messages[].content[]", type);
    }
    conversation_mark(conversation, part);
    conversation_drop_others(
        conversation, part, "messages[].content[].",
        "type text refusal image_url file input_audio cache_control prompt_cache_breakpoint");
}

static void add_content(struct conversation *conversation, const struct json *content) {
    if (json_is(content, JSON_STRING))
        conversation_add(conversation, PART_TEXT, json_escaped(content));
    else if (json_is(content, JSON_ARRAY))
        JSON_EACH (part, content)
            add_part(conversation, part);
    else if (json_is_set(content))
        conversation_reject(conversation, "messages[].content", "a string or an array");
}

static void add_call(struct conversation *conversation, const struct json *call, struct seal seal) {
    bool is_custom = JSON_SAYS(JSON_GET(call, "type"), "custom");
    const struct json *inner = is_custom ? JSON_GET(call, "custom") : JSON_GET(call, "function");
    const struct json *arguments = is_custom ? JSON_GET(inner, "input") : JSON_GET(inner, "arguments");
    struct part *part = conversation_add_call(
        conversation, JSON_GET(call, "id"), STR(""), json_escaped(JSON_GET(inner, "name")),
        is_custom ? TOOL_CUSTOM : TOOL_FUNCTION, json_escaped(arguments));
    part->input = json_is(arguments, JSON_OBJECT) ? arguments : NULL;
    part->seal = seal;
    conversation_drop_others(conversation, call, "messages[].tool_calls[].", "id type index function custom");
    conversation_drop_others(conversation, inner, "messages[].tool_calls[].function.",
                             "name arguments input");
}

static void add_message(struct conversation *conversation, const struct json *message) {
    const struct json *role = JSON_GET(message, "role"), *content = JSON_GET(message, "content");
    const struct json *calls = JSON_GET(message, "tool_calls"), *refusal = JSON_GET(message, "refusal");
    conversation_expect(conversation, "messages[].tool_calls", calls, JSON_ARRAY);
    if (JSON_SAYS(role, "tool")) {
        conversation_start_message(conversation, ROLE_USER);
        conversation_add_result(conversation, JSON_GET(message, "tool_call_id"), content, add_content);
    } else if (conversation_start_named_message(conversation, role)) {
        /* The reasoning that the first call carries came before the message's text. */
        struct seal first = conversation_unload(conversation, JSON_GET(json_first(calls), "id"));
        add_content(conversation, content);
        add_content(conversation, json_escaped(refusal).len ? refusal : NULL);
        JSON_EACH (call, calls)
            add_call(conversation, call,
                     call == calls + 1 ? first : conversation_unload(conversation, JSON_GET(call, "id")));
    }
    if (json_is_set(JSON_GET(message, "function_call")) || json_is_set(JSON_GET(message, "audio")))
        conversation_refuse(conversation, "messages[]", STR("function_call or audio"));
    conversation_mark(conversation, message);
    bool carries = call_id_load(json_escaped(JSON_GET(json_first(calls), "id"))).len;
    conversation_drop_others(conversation, message, "messages[].",
                             carries ? "role content tool_calls refusal cache_control reasoning_content"
                                     : "role content tool_calls tool_call_id refusal cache_control");
}

static void decode(struct conversation *conversation, const struct json *body) {
    JSON_EACH (message, conversation->values[FEATURE_TURNS])
        add_message(conversation, message);
    JSON_EACH (tool, conversation->values[FEATURE_TOOLS]) {
        const struct json *function = JSON_GET(tool, "function"), *custom = JSON_GET(tool, "custom");
        struct tool *added = NULL;
        if (json_is_set(function) || json_is_set(custom))
            added = conversation_add_tool(conversation, json_is_set(function) ? function : custom, STR(""),
                                          json_is_set(function) ? TOOL_FUNCTION : TOOL_CUSTOM,
                                          JSON_GET(function, "parameters"));
        else
            conversation_refuse(conversation, "tools[]", json_escaped(JSON_GET(tool, "type")));
        if (added && json_is_set(JSON_GET(tool, "cache_control")) &&
            conversation_use(conversation, FEATURE_CACHE_MARKER))
            added->cache_marker = JSON_GET(tool, "cache_control");
        conversation_drop_others(conversation, tool, "tools[].", "type function custom cache_control");
    }
    if (json_is(JSON_GET(body, "web_search_options"), JSON_OBJECT)) /* even an empty one asks for a search */
        conversation_refuse(conversation, "web_search_options", STR(""));
    const struct json *format = conversation->values[FEATURE_FORMAT];
    conversation_read_format(conversation, "response_format.", format, JSON_GET(format, "json_schema"));
    conversation_read_choice(conversation, conversation->values[FEATURE_TOOL_CHOICE]);
    conversation->shows_thinking = conversation->thinks && conversation->to->dialect->id != DIALECT_RESPONSES;
}

const struct decoder chat_decoder = {fields, decode};
