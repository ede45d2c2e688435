/* Reading chat replies, and wording errors. Each quirk names a provider that has it. */
#include "dialect/chat.h"

#include "tokens/estimate.h"
#include "wire/sse.h"

bool reading_is_finished(const struct reading *reading) {
    int64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(reading->started); i++) {
        if (reading->started[i] & ~reading->finished[i])
            return false;
        count += __builtin_popcountll(reading->finished[i]);
    }
    return count >= MAX(reading->choices, 1);
}

enum service chat_service(const struct json *tier) {
    struct str name = json_escaped(tier);
    if (str_equal(name, STR("flex")))
        return SERVICE_FLEX;
    if (str_equal(name, STR("priority")) || str_equal(name, STR("fast")))
        return SERVICE_PRIORITY;
    if (str_equal(name, STR("ultrafast")))
        return SERVICE_ULTRAFAST;
    bool is_default = str_equal(name, STR("default")) || str_equal(name, STR("on_demand")) ||
                      str_equal(name, STR("standard"));
    return is_default ? SERVICE_DEFAULT : SERVICE_UNSAID;
}

static int64_t count_of(const struct json *value) {
    int64_t count;
    return json_to_count(value, &count) ? MIN(count, MOST_TOKENS) : 0;
}

/* Moves up to `count` tokens from one bucket to another. */
static void set_apart(struct usage *usage, enum bucket from, enum bucket to, int64_t count) {
    count = MIN(count, usage->tokens[from]);
    usage->tokens[from] -= count;
    usage->tokens[to] += count;
}

static int64_t cached_tokens(const struct json *reported, const struct json *details) {
    int64_t count = count_of(JSON_GET(details, "cached_tokens"));
    count = count ? count : count_of(JSON_GET(reported, "prompt_cache_hit_tokens")); /* DeepSeek */
    count = count ? count : count_of(JSON_GET(reported, "num_cached_tokens"));       /* Mistral */
    return count ? count : count_of(JSON_GET(reported, "cached_tokens"));            /* Together */
}

/* Gateways in front of Anthropic pass its counts on, under its names, beside or inside the details. */
static void read_cache_writes(const struct json *reported, const struct json *details,
                              struct reading *reading) {
    struct usage *usage = &reading->usage;
    if (usage->tokens[BUCKET_CACHE_WRITE] == 0)
        set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_WRITE,
                  count_of(JSON_GET(reported, "cache_creation_input_tokens")));
    const struct json *by_lifetime = JSON_GET(reported, "cache_creation");
    by_lifetime = by_lifetime ? by_lifetime : JSON_GET(details, "cache_creation_token_details");
    reading->splits_cache_writes = json_is_set(by_lifetime);
    set_apart(usage, BUCKET_CACHE_WRITE, BUCKET_CACHE_WRITE_1H,
              count_of(JSON_GET(by_lifetime, "ephemeral_1h_input_tokens")));
}

/* The names of Perplexity's, xAI's and OpenRouter's counts. */
static int64_t searches(const struct json *reported, bool *is_known) {
    const struct json *queries = JSON_GET(reported, "num_search_queries");
    const struct json *sources = JSON_GET(reported, "num_sources_used");
    const struct json *requests = JSON_GET(JSON_GET(reported, "server_tool_use"), "web_search_requests");
    *is_known = json_is_set(queries) || json_is_set(sources) || json_is_set(requests);
    return count_of(queries) + count_of(sources) + count_of(requests);
}

/* A count of 0 may be a placeholder: no prompt is empty, and nor is output that has been seen. */
static void read_usage(const struct json *reported, struct reading *reading) {
    const struct json *input = JSON_GET(reported, "prompt_tokens_details");
    const struct json *output = JSON_GET(reported, "completion_tokens_details");
    const struct json *said_completion = JSON_GET(reported, "completion_tokens");
    int64_t prompt = count_of(JSON_GET(reported, "prompt_tokens")), completion = count_of(said_completion);
    int64_t audio = count_of(JSON_GET(input, "audio_tokens")),
            reasoning = count_of(JSON_GET(output, "reasoning_tokens"));
    int64_t total = count_of(JSON_GET(reported, "total_tokens")), gap = MAX(total - prompt - completion, 0);
    if (prompt + completion == 0)
        return;

    /* What only the total shows is sound at Mistral, and reasoning at xAI and Gemini. */
    if (gap == audio || prompt == 0) {
        prompt += gap;
    } else {
        completion += gap;
        reasoning = MAX(reasoning, said_completion ? gap : 0);
    }
    if (total == 0 && reasoning > completion)
        completion += reasoning;
    struct usage *usage = &reading->usage;
    *usage = (struct usage){{[BUCKET_INPUT] = prompt, [BUCKET_OUTPUT] = completion},
                            searches(reported, &reading->knows_searches)};
    reading->knows_input = prompt > 0;
    reading->knows_output = completion > 0 || (json_is_set(said_completion) && reading->seen_tokens == 0);

    /* The parts can add up to more than the whole (Azure, OpenRouter), so each takes from what is left. */
    set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_READ, cached_tokens(reported, input));
    set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_WRITE, count_of(JSON_GET(input, "cache_write_tokens")));
    set_apart(usage, BUCKET_INPUT, BUCKET_AUDIO_INPUT, audio);
    set_apart(usage, BUCKET_OUTPUT, BUCKET_AUDIO_OUTPUT, count_of(JSON_GET(output, "audio_tokens")));
    set_apart(usage, BUCKET_OUTPUT, BUCKET_REASONING, reasoning);
    read_cache_writes(reported, input, reading);
}

/* The tokens in a delta or a message, whichever of its fields they are in. */
static int64_t output_tokens(const struct json *message) {
    int64_t count = 0;
    for (const struct json *value = message; value < message + message->size; value++)
        if (value->type == JSON_STRING && !str_equal(value->key, STR("role")))
            count += tokens_estimate(json_escaped(value));
    return count;
}

static enum message_kind read_choice(const struct json *choice, struct reading *reading) {
    int64_t index = 0, tokens = 0;
    struct str reason = {0};
    JSON_EACH (member, choice) {
        if (str_equal(member->key, STR("index")))
            index = count_of(member) % MOST_CHOICES;
        else if (str_equal(member->key, STR("delta")) || str_equal(member->key, STR("message")))
            tokens = output_tokens(member);
        else if (str_equal(member->key, STR("finish_reason")))
            reason = json_escaped(member); /* Snowflake's is "" until the end */
    }
    bool fails = str_equal(reason, STR("error")), finishes = reason.len && !fails;
    reading->started[index / 64] |= UINT64_C(1) << index % 64;
    reading->finished[index / 64] |= (uint64_t)finishes << index % 64;
    reading->seen_tokens += tokens;
    reading->knows_output &= tokens == 0;
    return fails ? MESSAGE_FAILURE : tokens || finishes ? MESSAGE_CONTENT : MESSAGE_PREAMBLE;
}

static void read_error(const struct json *error, struct reading *reading) {
    int64_t status = count_of(JSON_GET(error, "status_code")); /* Groq */
    status = status ? status : count_of(JSON_GET(error, "code"));
    reading->error_status = status >= 400 && status <= 599 ? (int)status : 0;
}

static enum message_kind read_message(struct json_reader *json, struct str text, struct reading *reading) {
    if (text.len < 16 && str_equal(str_trim(text), STR("[DONE]")))
        return MESSAGE_END;
    struct fault ignored;
    const struct json *message = json_read(json, text, JSON_REPLY_LIMITS, &ignored);
    if (!json_is(message, JSON_OBJECT))
        return MESSAGE_UNREADABLE;

    const struct json *choices = NULL, *usage = NULL, *error = NULL;
    JSON_EACH (member, message) {
        if (member->type == JSON_NULL)
            continue;
        if (str_equal(member->key, STR("choices")))
            choices = member;
        else if (str_equal(member->key, STR("usage")))
            usage = member;
        else if (str_equal(member->key, STR("x_groq")) && !usage)
            usage = JSON_GET(member, "usage");
        else if (str_equal(member->key, STR("error")) && (member->size > 1 || json_escaped(member).len))
            error = member;
        else if (str_equal(member->key, STR("service_tier")) && chat_service(member) != SERVICE_UNSAID)
            reading->service = chat_service(member);
    }
    enum message_kind kind = MESSAGE_PREAMBLE;
    JSON_EACH (choice, choices) {
        enum message_kind own = read_choice(choice, reading);
        kind = MAX(kind, own);
    }
    if (usage)
        read_usage(usage, reading);
    if (error) {
        read_error(error, reading);
        return MESSAGE_ERROR;
    }
    return usage && (!choices || choices->size == 1) ? MESSAGE_USAGE : kind;
}

static const char *error_type(const struct fault *fault) {
    int status = fault_class_of(fault)->status;
    if (fault->kind == FAULT_BUDGET_EXCEEDED)
        return "insufficient_quota";
    return status == 429 ? "rate_limit_error" : status >= 500 ? "server_error" : "invalid_request_error";
}

static void write_error(struct buf *out, const struct fault *fault) {
    buf_append(out, STR("{\"error\":{\"message\":"));
    json_write_string(out, str_from(fault->message));
    buf_printf(out, ",\"type\":\"%s\",\"param\":", error_type(fault));
    if (fault->param)
        json_write_string(out, str_from(fault->param));
    else
        buf_append(out, STR("null"));
    buf_printf(out, ",\"code\":\"%s\"}}", fault_class_of(fault)->code);
}

const struct dialect chat_dialect = {
    .path = STR_INIT("/chat/completions"),
    .terminator = STR_INIT("data: [DONE]\n\n"),
    .heartbeat = STR_INIT(": keep-alive\n\n"),
    .read_request = chat_read_request,
    .count_prompt = chat_count_prompt,
    .splice_request = chat_splice_request,
    .read_message = read_message,
    .write_error = write_error,
    .write_error_event = sse_write_data,
};
