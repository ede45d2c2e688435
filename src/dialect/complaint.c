#include "dialect/complaint.h"

#include <sys/param.h>

#include "dialect/advice.h"

enum {
    LONGEST_MESSAGE_BYTES = 4096
};

struct complaint complaint_of(const struct fault *fault) {
    const struct fault_class *class = fault_class_of(fault);
    return (struct complaint){class->status, str_from(fault->message), .code = str_from(class->code),
                              .param = str_from(fault->param),
                              .is_over_budget = fault->kind == FAULT_BUDGET_EXCEEDED};
}

static int status_within_stream(const struct json *error, const struct complaint *complaint) {
    static const struct {
        const char *names;
        int status;
    } classes[] = {
        {"overloaded_error", 529},
        {"rate_limit_error rate_limit_exceeded insufficient_quota", 429},
        {"authentication_error", 401},
        {"permission_error", 403},
        {"invalid_request_error invalid_prompt context_length_exceeded", 400},
        {"api_error server_error", 500},
    };
    int64_t status = 0;
    if (!json_to_count(JSON_GET(error, "status_code"), &status)) /* Groq */
        json_to_count(JSON_GET(error, "code"), &status);
    if (status >= 400 && status <= 599)
        return (int)status;
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (str_is_among(complaint->type, classes[i].names) ||
            str_is_among(complaint->code, classes[i].names))
            return classes[i].status;
    return 502;
}

/* Only OpenAI has a code for it. The phrases are those of Anthropic, Gemini, Mistral, xAI, vLLM and
 * llama.cpp. */
static bool says_too_long(const struct complaint *complaint) {
    static const char *const phrases[] = {
        "prompt is too long",    "exceeds the maximum number of tokens", "maximum context length",
        "maximum prompt length", "exceeds the available context",        "exceeds the context window"};
    bool says_so = str_is_among(complaint->code, "context_length_exceeded tokens_limit_reached") ||
                   str_equal(complaint->type, STR("too_many_prompt_tokens"));
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        says_so |= str_find(complaint->message, str_from(phrases[i])) != NULL;
    return says_so;
}

/* Gemini words a passing throttle as an exceeded quota, so that phrase is not among these. */
static bool blames_account(const struct json *error, const struct complaint *complaint) {
    static const char codes[] =
        "insufficient_quota credit_balance_exhausted organization_spend_limit_exceeded "
        "project_spend_limit_exceeded billing_error";
    static const char *const openings[] = {"Your credit balance is too low",
                                           "You have reached your specified", "API key not valid",
                                           "API key expired", "Incorrect API key provided"};
    bool says_so =
        complaint->status == 401 || complaint->status == 402 || str_is_among(complaint->code, codes) ||
        str_is_among(complaint->type, codes) ||
        JSON_SAYS(JSON_GET(JSON_GET(error, "details"), "error_code"), "enforced_spend_limit_reached");
    for (size_t i = 0; i < COUNT_OF(openings); i++) /* a message may quote the caller, but not at its start */
        says_so |= str_starts_with(complaint->message, str_from(openings[i]));
    return says_so;
}

void complaint_read(struct complaint *complaint, int status, const struct json *error, struct str text) {
    error = json_is(error, JSON_ARRAY) ? json_first(error) : error; /* Gemini */
    error = JSON_GET(error, "response") ? JSON_GET(error, "response") : error;
    const struct json *inner = json_is_set(JSON_GET(error, "error")) ? JSON_GET(error, "error") : error;
    const struct json *message =
        json_is(inner, JSON_STRING) ? inner : JSON_GET(inner, "message"); /* xAI's is a string */
    message = message ? message : JSON_GET(inner, "detail");              /* Mistral */
    const struct json *type = JSON_GET(inner, "type"), *code = JSON_GET(inner, "code");

    *complaint = (struct complaint){
        .type = JSON_SAYS(type, "error") ? STR("") : json_escaped(type),
        .param = json_escaped(JSON_GET(inner, "param")),
        .code = json_escaped(json_is(code, JSON_STRING) ? code : JSON_GET(inner, "status"))};
    complaint->message = json_is(message, JSON_STRING) ? json_text(message, &complaint->space)
                         : message                     ? message->raw
                                                       : str_trim(text);
    complaint->message.len = MIN(complaint->message.len, LONGEST_MESSAGE_BYTES);
    complaint->message = complaint->message.len ? complaint->message : STR("The provider gave no reason.");
    complaint->status = status ? status : status_within_stream(inner, complaint);
    complaint->is_too_long = says_too_long(complaint);
    complaint->is_of_account = blames_account(inner, complaint);
    complaint->is_over_rate_alone =
        complaint->status == 429 && str_find(complaint->message, STR("Request too large"));
    JSON_EACH (detail, JSON_GET(inner, "details")) { /* Gemini */
        int64_t delay_ms = advice_duration_ms(json_escaped(JSON_GET(detail, "retryDelay")));
        complaint->retry_after_ms = MAX(complaint->retry_after_ms, delay_ms);
    }
}

void complaint_fini(struct complaint *complaint) {
    buf_release(&complaint->space);
}
