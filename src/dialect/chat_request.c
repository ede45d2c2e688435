/* Reading a chat request. */
#include <sys/param.h>

#include "dialect/counter.h"
#include "dialect/parts.h"
#include "dialect/survey.h"

/* The fields that decide what a call may cost. Weir and the provider must read the same value of each. */
enum field {
    MODEL,
    MESSAGES,
    STREAM,
    STREAM_OPTIONS,
    MAX_TOKENS,
    MAX_COMPLETION_TOKENS,
    N_PREDICT,
    TOOLS,
    PREDICTION,
    SERVICE_TIER,
    MODALITIES,
    USER,
    N, /* from here, other names for the number of choices */
    BEST_OF,
    N_CMPL,
    WEB_SEARCH_OPTIONS, /* from here, what lets a provider fetch input of its own */
    SEARCH_SETTINGS,
    SEARCH_PARAMETERS,
    PLUGINS,
    DATA_SOURCES,
    FIELD_COUNT,
};

static const struct str field_names[FIELD_COUNT] = {
    [MODEL] = STR_INIT("model"),
    [MESSAGES] = STR_INIT("messages"),
    [STREAM] = STR_INIT("stream"),
    [STREAM_OPTIONS] = STR_INIT("stream_options"),
    [MAX_TOKENS] = STR_INIT("max_tokens"),
    [MAX_COMPLETION_TOKENS] = STR_INIT("max_completion_tokens"),
    [N_PREDICT] = STR_INIT("n_predict"),
    [TOOLS] = STR_INIT("tools"),
    [PREDICTION] = STR_INIT("prediction"),
    [SERVICE_TIER] = STR_INIT("service_tier"),
    [MODALITIES] = STR_INIT("modalities"),
    [USER] = STR_INIT("user"),
    [N] = STR_INIT("n"),
    [BEST_OF] = STR_INIT("best_of"),
    [N_CMPL] = STR_INIT("n_cmpl"),
    [WEB_SEARCH_OPTIONS] = STR_INIT("web_search_options"),
    [SEARCH_SETTINGS] = STR_INIT("search_settings"),
    [SEARCH_PARAMETERS] = STR_INIT("search_parameters"),
    [PLUGINS] = STR_INIT("plugins"),
    [DATA_SOURCES] = STR_INIT("data_sources"),
};

static bool read_output_bounds(struct survey *survey, const struct json *body, const struct json **fields,
                               struct fault *fault) {
    struct request *request = survey->request;
    if (fields[N_PREDICT]) /* llama.cpp prefers it to the cap that Weir sends */
        return FAIL_FIELD(fault, "n_predict", "Use \"max_tokens\" in place of \"n_predict\".");
    for (unsigned field = MAX_TOKENS; field <= MAX_COMPLETION_TOKENS; field++)
        if (!read_count(fields[field], field_names[field].at, MOST_TOKENS, &request->cap, fault))
            return false;
    const struct json *one = fields[MAX_TOKENS], *other = fields[MAX_COMPLETION_TOKENS];
    bool in_order = one && (!other || one < other);
    survey_cap(survey, body, in_order ? one : other);
    if (one && other)
        request->second_cap = json_span(in_order ? other : one);

    for (unsigned field = N; field < WEB_SEARCH_OPTIONS; field++) {
        int64_t choices = 1;
        if (!read_count(fields[field], field_names[field].at, MOST_CHOICES, &choices, fault))
            return false;
        request->choices = MAX(request->choices, choices);
        request->shown_choices = field == N ? choices : request->shown_choices;
    }
    request->predicted_bytes = json_is_set(fields[PREDICTION]) ? (int64_t)fields[PREDICTION]->raw.len : 0;
    return true;
}

static bool read_streaming(const struct json **fields, struct request *request, struct fault *fault) {
    const struct json *options = fields[STREAM_OPTIONS], *include = NULL;
    if (json_is_set(options) && !json_is(options, JSON_OBJECT))
        return FAIL_FIELD(fault, "stream_options", "\"stream_options\" must be an object.");
    if (!read_flag(fields[STREAM], "stream", &request->stream, fault) ||
        !find_fields(options, &STR("include_usage"), 1, &include, fault) ||
        !read_flag(include, "include_usage", &request->wants_usage, fault))
        return false;
    if (!request->stream || request->wants_usage)
        return true;

    if (include) {
        request->usage_value = include->raw;
        request->usage_text = STR("true");
    } else if (json_is_set(options) && options->size > 1) {
        request->usage_value = (struct str){options->raw.at + 1, 0};
        request->usage_text = STR("\"include_usage\":true,");
    } else if (options) {
        request->usage_value = options->raw;
        request->usage_text = STR("{\"include_usage\":true}");
    } else {
        request->usage_value = (struct str){str_end(fields[STREAM]->raw), 0};
        request->usage_text = STR(",\"stream_options\":{\"include_usage\":true}");
    }
    return true;
}

static void survey_part(struct survey *survey, const struct json *part) {
    if (!json_is(part, JSON_OBJECT) || has_only_types(part, "text refusal thinking"))
        return;
    const struct json *image = JSON_GET(part, "image_url"), *detail = JSON_GET(image, "detail");
    const struct json *marker = JSON_GET(part, "cache_control");
    const struct json *url = json_is(image, JSON_STRING) ? image : JSON_GET(image, "url");
    bool says_no_more = part->size == 3U + (url != image) + (detail != NULL) + (marker ? marker->size : 0) &&
                        JSON_SAYS(JSON_GET(part, "type"), "image_url");
    enum medium medium = image ? MEDIUM_PICTURE : JSON_GET(part, "input_audio") ? MEDIUM_SOUND : MEDIUM_OTHER;
    struct attachment *attachment =
        survey_attachment(survey, part, medium, says_no_more ? picture_in_url(url) : STR(""));
    if (attachment)
        attachment->picture.is_low_detail = JSON_SAYS(detail, "low");
}

/* Gemini's, in the "extra_content" of a message or a call. */
static void survey_thought_signatures(struct survey *survey, const char *field, const struct json *extra) {
    for (const struct json *value = extra; value < extra + extra->size; value++) {
        if ((!IS_NAMED(value, "thought_signature") && !IS_NAMED(value, "thoughtSignature")) ||
            JSON_SAYS(value, GEMINI_NO_SIGNATURE))
            continue;
        struct relic *relic = survey_relic(survey, RELIC_SIGNATURE, field, value, value);
        if (relic)
            relic->replacement = STR("\"thought_signature\":\"" GEMINI_NO_SIGNATURE "\"");
    }
}

static void survey_call(struct survey *survey, const struct json *call) {
    JSON_EACH (member, call) {
        if (str_equal(member->key, STR("id")))
            survey_call_id(survey, member);
        else if (IS_NAMED(member, "extra_content"))
            survey_thought_signatures(survey, "messages[].tool_calls[].extra_content", member);
    }
}

/* One of OpenRouter's reasoning_details. */
static void survey_detail(struct survey *survey, const struct json *detail) {
    JSON_EACH (member, detail)
        if (IS_NAMED(member, "signature") || IS_NAMED(member, "data"))
            survey_relic(survey, RELIC_SIGNATURE, "messages[].reasoning_details", member, detail);
}

static void survey_message(struct survey *survey, const struct json *message) {
    JSON_EACH (member, message) {
        if (member->type == JSON_STRING && str_equal(member->key, STR("tool_call_id"))) {
            survey_call_id(survey, member);
        } else if (json_is_set(member) && (IS_NAMED(member, "audio") || IS_NAMED(member, "images"))) {
            /* OpenAI's earlier sound, or Ollama's images. */
            survey_attachment(survey, member, IS_NAMED(member, "audio") ? MEDIUM_SOUND : MEDIUM_OTHER,
                              STR(""));
        } else if (member->type == JSON_OBJECT && IS_NAMED(member, "content")) {
            survey_part(survey, member);
        } else if (member->type == JSON_OBJECT && IS_NAMED(member, "extra_content")) {
            survey_thought_signatures(survey, "messages[].extra_content", member);
        } else if (member->type == JSON_ARRAY) {
            JSON_EACH (each, member) {
                if (IS_NAMED(member, "content"))
                    survey_part(survey, each);
                else if (IS_NAMED(member, "tool_calls"))
                    survey_call(survey, each);
                else if (IS_NAMED(member, "reasoning_details"))
                    survey_detail(survey, each);
            }
        }
    }
}

/* Mistral's clients leave the type out. */
static bool is_own_tool(const struct json *tool) {
    const struct json *function = JSON_GET(tool, "function");
    return has_only_types(tool, "function custom") || (function && tool->size == 1 + function->size);
}

/* Finds what could make the bill larger than the body suggests. */
static void survey_extras(const struct json **fields, struct request *request) {
    JSON_EACH (tool, fields[TOOLS])
        request->runs_tools |= !is_own_tool(tool);
    for (unsigned field = WEB_SEARCH_OPTIONS; field < FIELD_COUNT; field++)
        request->runs_tools |= json_is_set(fields[field]);
    request->service = service_of(fields[SERVICE_TIER]);
}

/* The names of Anthropic's, OpenRouter's, Alibaba's and Google's. */
static void find_thinking_budgets(const struct json *body, struct request *request) {
    const struct json *google = JSON_GET(JSON_GET(JSON_GET(body, "extra_body"), "google"), "thinking_config");
    const struct json *budgets[] = {
        JSON_GET(JSON_GET(body, "thinking"), "budget_tokens"),
        JSON_GET(JSON_GET(body, "reasoning"), "max_tokens"),
        JSON_GET(body, "thinking_budget"),
        JSON_GET(google, "thinking_budget"),
    };
    for (size_t i = 0, found = 0; i < COUNT_OF(budgets) && found < MOST_THINKING_BUDGETS; i++)
        if (json_is(budgets[i], JSON_NUMBER))
            request->thinking_values[found++] = budgets[i]->raw;
}

bool chat_read_request(const struct json *body, struct arena *arena, struct request *request,
                       struct fault *fault) {
    const struct json *fields[FIELD_COUNT] = {0};
    struct survey survey = {request, DIALECT_CHAT, .arena = arena};
    if (!find_fields(body, field_names, FIELD_COUNT, fields, fault) ||
        !survey_start(&survey, body, fields[MODEL], fields[USER], fault))
        return false;
    if (!json_is(fields[MESSAGES], JSON_ARRAY))
        return FAIL_FIELD(fault, "messages", "\"messages\" is required, and must be an array.");
    JSON_EACH (message, fields[MESSAGES])
        survey_message(&survey, message);
    survey_extras(fields, request);
    survey_cache_markers(&survey, body);
    find_thinking_budgets(body, request);
    return read_modalities(fields[MODALITIES], "modalities", request, fault) &&
           read_output_bounds(&survey, body, fields, fault) && read_streaming(fields, request, fault) &&
           survey_finish(&survey, fault);
}

bool chat_count_prompt(const struct json *body, const struct attachment *attachments,
                       struct tokenizer *tokenizer, struct prompt_count *count) {
    struct counter counter = {tokenizer, attachments, .sum = {.likely = REPLY_TOKENS, .most = REPLY_TOKENS}};
    JSON_EACH (member, body) {
        if (!str_equal(member->key, STR("messages"))) {
            count_setting(&counter, member);
            continue;
        }
        JSON_EACH (message, member) {
            counter.sum.likely += MESSAGE_TOKENS + (json_is_set(JSON_GET(message, "name")) ? NAME_TOKENS : 0);
            JSON_EACH (call, JSON_GET(message, "tool_calls"))
                counter.sum.likely += TOOL_CALL_TOKENS;
            count_strings(&counter, message);
        }
    }
    return counter_finish(&counter, count);
}
