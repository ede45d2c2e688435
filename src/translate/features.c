/* What each dialect does with each feature, and the page that says so. */
#include "translate/conversation.h"

const char feature_dropped[] = "dropped", feature_refused[] = "**refused**";

#define DROP feature_dropped
#define REFUSE feature_refused

/* Chat, Responses, Messages, Gemini. */
const char *const feature_fates[FEATURE_COUNT][DIALECT_EMBEDDINGS] = {
    [FEATURE_NOWHERE] = {DROP, DROP, DROP, DROP},
    [FEATURE_FORBIDDEN] = {REFUSE, REFUSE, REFUSE, REFUSE},
    [FEATURE_MODEL] = {"model", "model", "model", "in the path"},
    [FEATURE_TURNS] = {"messages", "input", "messages", "contents"},
    [FEATURE_SYSTEM] = {"a system message", "a system or developer message", "system", "systemInstruction"},
    [FEATURE_CAP] = {"the upstream's cap_field", "max_output_tokens", "max_tokens", "maxOutputTokens"},
    [FEATURE_STREAM] = {"stream", "stream", "stream", "in the path"},
    [FEATURE_TOOLS] = {"tools", "tools", "tools", "functionDeclarations"},
    [FEATURE_TOOL_CHOICE] = {"tool_choice", "tool_choice", "tool_choice", "functionCallingConfig"},
    [FEATURE_SEALED_REASONING] = {"returned if it came from there", "returned if it came from there",
                                  "returned if it came from there", "returned if it came from there"},
    [FEATURE_TEMPERATURE] = {"temperature", "temperature", "temperature", "temperature"},
    [FEATURE_TOP_P] = {"top_p", "top_p", "top_p", "topP"},
    [FEATURE_TOP_K] = {DROP, DROP, "top_k", "topK"},
    [FEATURE_SEED] = {"seed", DROP, DROP, "seed"},
    [FEATURE_PRESENCE_PENALTY] = {"presence_penalty", DROP, DROP, "presencePenalty"},
    [FEATURE_FREQUENCY_PENALTY] = {"frequency_penalty", DROP, DROP, "frequencyPenalty"},
    [FEATURE_SERVICE_TIER] = {"service_tier", "service_tier", DROP, DROP},
    [FEATURE_STOP] = {"stop", REFUSE, "stop_sequences", "stopSequences"},
    [FEATURE_USER] = {"user", "user", "metadata.user_id", DROP},
    [FEATURE_CACHE_KEY] = {"prompt_cache_key", "prompt_cache_key", "cache_control", DROP},
    [FEATURE_VERBOSITY] = {"verbosity", "text.verbosity", DROP, DROP},
    [FEATURE_SERIAL_CALLS] = {"parallel_tool_calls", "parallel_tool_calls", "disable_parallel_tool_use",
                              DROP},
    [FEATURE_EFFORT] = {"reasoning_effort", "reasoning.effort", "thinking", "thinkingConfig"},
    [FEATURE_THINKING] = {"reasoning_effort", "reasoning", "thinking", "thinkingConfig"},
    [FEATURE_SUMMARY] = {DROP, "reasoning.summary", "thinking.display", "includeThoughts"},
    [FEATURE_FORMAT] = {"response_format", "text.format", "output_config.format", "responseJsonSchema"},
    [FEATURE_JSON_MODE] = {"response_format", "text.format", REFUSE, "responseMimeType"},
    [FEATURE_STRICT] = {"strict", "strict", "strict", DROP},
    [FEATURE_CUSTOM_TOOL] = {"a function of one string", "a function of one string", "a tool of one string",
                             "a function of one string"},
    [FEATURE_SPARE_SEARCH] = {DROP, DROP, DROP, DROP},
    [FEATURE_CACHE_MARKER] = {"cache_control at OpenRouter; otherwise dropped", DROP, "cache_control", DROP},
    [FEATURE_IMAGE] = {"image_url", "input_image", "image", "inlineData or fileData"},
    [FEATURE_IMAGE_DETAIL] = {"detail", "detail", DROP, DROP},
    [FEATURE_FILE] = {"file", "input_file", "document", "inlineData"},
    [FEATURE_FILE_LINK] = {REFUSE, "file_url", "document", "fileData"},
    [FEATURE_FILE_NAME] = {"filename", "filename", "title", DROP},
    [FEATURE_SOUND] = {"input_audio", REFUSE, REFUSE, "inlineData"},
    [FEATURE_FAILED_RESULT] = {DROP, DROP, "is_error", "response.error"},
    [FEATURE_PREFILL] = {DROP, DROP, "a last turn of the assistant's", DROP},
};

static void write_cell(struct buf *out, struct str text) {
    bool is_name = text.at != DROP && text.at != REFUSE && !str_find(text, STR(" "));
    buf_printf(out, is_name ? "| `%.*s` " : "| %.*s ", (int)text.len, text.at);
}

static void write_table(struct buf *out, const struct dialect *from, const struct field *fields) {
    buf_printf(out, "\n## From %s\n\n| Field ", from->title);
    for (unsigned to = 0; to < DIALECT_EMBEDDINGS; to++)
        if (to != from->id)
            buf_printf(out, "| To %s ", dialects[to]->title);
    buf_append(out, STR("|\n|---|---|---|---|\n"));
    for (const struct field *field = fields; field->name.len; field++) {
        write_cell(out, field->name);
        if (field->idle)
            buf_printf(out, "(but for `%s`) ", field->idle);
        for (unsigned to = 0; to < DIALECT_EMBEDDINGS; to++)
            if (to != from->id)
                write_cell(out, str_from(feature_fates[field->feature][to]));
        buf_append(out, STR("|\n"));
    }
}

void translate_write_reference(struct buf *out) {
    write_table(out, &chat_dialect, chat_decoder.fields);
    write_table(out, &responses_dialect, responses_decoder.fields);
    write_table(out, &messages_dialect, messages_decoder.fields);
}
