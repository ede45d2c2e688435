/* OpenAI's embeddings. */
#include <sys/param.h>

#include "dialect/counter.h"
#include "dialect/parts.h"
#include "dialect/survey.h"

static bool read_request(const struct json *body, struct arena *arena, struct request *request,
                         struct fault *fault) {
    enum {
        MODEL,
        INPUT,
        USER,
        MESSAGES,
        FIELD_COUNT
    };
    static const struct str names[] = {STR_INIT("model"), STR_INIT("input"), STR_INIT("user"),
                                       STR_INIT("messages")};
    const struct json *fields[FIELD_COUNT] = {0};
    struct survey survey = {request, DIALECT_EMBEDDINGS, .arena = arena};
    if (!find_fields(body, names, FIELD_COUNT, fields, fault) ||
        !survey_start(&survey, body, fields[MODEL], fields[USER], fault))
        return false;
    if (!json_is(fields[INPUT], JSON_STRING) && !json_is(fields[INPUT], JSON_ARRAY))
        return FAIL_FIELD(fault, "input",
                          "\"input\" is required: a string, an array of tokens, or an array of either.");
    int64_t prompts = 0;
    JSON_EACH (input, fields[INPUT]) {
        prompts += input->type != JSON_NUMBER;
        if (input->type == JSON_OBJECT) /* some servers embed pictures */
            survey_attachment(&survey, input, MEDIUM_OTHER, STR(""));
    }
    request->has_outside_input |= json_is_set(fields[MESSAGES]); /* vLLM's way to the same */
    request->prompts = MAX(prompts, 1);
    request->choices = 0;
    return survey_finish(&survey, fault);
}

static bool count_prompt(const struct json *body, const struct attachment *attachments,
                         struct tokenizer *tokenizer, struct prompt_count *count) {
    struct counter counter = {tokenizer, .attachment = attachments};
    const struct json *input = JSON_GET(body, "input");
    for (const struct json *value = input; value < input + input->size;
         value += value->type == JSON_OBJECT ? value->size : 1) {
        int64_t tokens =
            value->type == JSON_STRING ? count_value(&counter, value) : value->type == JSON_NUMBER;
        counter.sum.likely += tokens;
        counter.sum.most += tokens + (value->type == JSON_NUMBER ? 0 : MOST_TOKENS_PER_VALUE);
    }
    return counter_finish(&counter, count);
}

static enum message_kind read_message(const struct json *message, struct reading *reading) {
    const struct json *usage = JSON_GET(message, "usage");
    int64_t tokens =
        MAX(count_of(JSON_GET(usage, "prompt_tokens")), count_of(JSON_GET(usage, "total_tokens")));
    reading->usage.tokens[BUCKET_INPUT] = tokens;
    reading->knows_input = tokens > 0;
    return json_is_set(JSON_GET(message, "error")) ? MESSAGE_ERROR : MESSAGE_CONTENT;
}

const struct dialect embeddings_dialect = {
    .id = DIALECT_EMBEDDINGS,
    .title = "embeddings",
    .paths = {STR_INIT("/embeddings")},
    .read_request = read_request,
    .count_prompt = count_prompt,
    .read_message = read_message,
    .write_error = openai_write_error,
};
