/* The usage that OpenAI reports, and those who follow it. Each quirk names a provider that has it. */
#include <sys/param.h>

#include "base/json_write.h"
#include "dialect/parts.h"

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
        usage_set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_WRITE,
                        count_of(JSON_GET(reported, "cache_creation_input_tokens")));
    const struct json *by_lifetime = JSON_GET(reported, "cache_creation");
    by_lifetime = by_lifetime ? by_lifetime : JSON_GET(details, "cache_creation_token_details");
    reading->splits_cache_writes = json_is_set(by_lifetime);
    usage_set_apart(usage, BUCKET_CACHE_WRITE, BUCKET_CACHE_WRITE_1H,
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
void openai_read_usage(const struct json *reported, struct reading *reading) {
    bool is_chat = JSON_GET(reported, "prompt_tokens") || JSON_GET(reported, "completion_tokens");
    const struct json *input =
        json_member(reported, is_chat ? STR("prompt_tokens_details") : STR("input_tokens_details"));
    const struct json *output =
        json_member(reported, is_chat ? STR("completion_tokens_details") : STR("output_tokens_details"));
    const struct json *said_completion =
        json_member(reported, is_chat ? STR("completion_tokens") : STR("output_tokens"));
    int64_t prompt = count_of(json_member(reported, is_chat ? STR("prompt_tokens") : STR("input_tokens"))),
            completion = count_of(said_completion);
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
    usage_set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_READ, cached_tokens(reported, input));
    usage_set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_WRITE, count_of(JSON_GET(input, "cache_write_tokens")));
    usage_set_apart(usage, BUCKET_INPUT, BUCKET_AUDIO_INPUT, audio);
    usage_set_apart(usage, BUCKET_OUTPUT, BUCKET_AUDIO_OUTPUT, count_of(JSON_GET(output, "audio_tokens")));
    usage_set_apart(usage, BUCKET_OUTPUT, BUCKET_REASONING, reasoning);
    read_cache_writes(reported, input, reading);
}

void openai_write_usage_details(struct buf *out, const struct usage *usage, const char *input_key,
                                const char *output_key) {
    json_put_count(out, "total_tokens", usage_input(usage) + usage_output(usage));
    json_open(out, input_key, '{');
    json_put_count(out, "cached_tokens", usage->tokens[BUCKET_CACHE_READ]);
    json_put_count(out, "cache_write_tokens", usage_between(usage, BUCKET_CACHE_WRITE, BUCKET_AUDIO_INPUT));
    json_close(out, '}');
    json_open(out, output_key, '{');
    json_put_count(out, "reasoning_tokens", usage->tokens[BUCKET_REASONING]);
    json_close(out, '}');
}

void chat_write_usage(struct buf *out, const struct usage *usage) {
    json_open(out, "usage", '{');
    json_put_count(out, "prompt_tokens", usage_input(usage));
    json_put_count(out, "completion_tokens", usage_output(usage));
    openai_write_usage_details(out, usage, "prompt_tokens_details", "completion_tokens_details");
    json_close(out, '}');
}
