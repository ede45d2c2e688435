#include "base/fault.h"

#include <stdarg.h>
#include <stdio.h>

static const struct fault_class classes[] = {
    [FAULT_BAD_HTTP] = {400, RETRY_UNSAID, "invalid_http"},
    [FAULT_BAD_JSON] = {400, RETRY_UNSAID, "invalid_json"},
    [FAULT_BAD_REQUEST] = {400, RETRY_UNSAID, "invalid_request"},
    [FAULT_OVER_GUARD] = {400, RETRY_NEVER, "per_call_limit_exceeded"},
    [FAULT_CONFLICT] = {409, RETRY_NEVER, "conflict"},
    [FAULT_BAD_KEY] = {401, RETRY_UNSAID, "invalid_api_key"},
    [FAULT_FORBIDDEN] = {403, RETRY_UNSAID, "permission_denied"},
    [FAULT_NOT_FOUND] = {404, RETRY_UNSAID, "not_found"},
    [FAULT_NO_SUCH_MODEL] = {404, RETRY_UNSAID, "model_not_found"},
    [FAULT_BAD_METHOD] = {405, RETRY_UNSAID, "method_not_allowed"},
    [FAULT_SLOW_CLIENT] = {408, RETRY_UNSAID, "request_timeout"},
    [FAULT_BODY_TOO_LARGE] = {413, RETRY_UNSAID, "request_too_large"},
    [FAULT_BAD_ENCODING] = {415, RETRY_UNSAID, "unsupported_encoding"},
    [FAULT_BAD_EXPECTATION] = {417, RETRY_UNSAID, "expectation_failed"},
    [FAULT_HEAD_TOO_LARGE] = {431, RETRY_UNSAID, "headers_too_large"},
    [FAULT_BUDGET_EXCEEDED] = {429, RETRY_NEVER, "budget_exceeded"},
    [FAULT_BUDGET_BUSY] = {429, RETRY_SOON, "budget_busy"},
    [FAULT_RATE_LIMITED] = {429, RETRY_UNSAID, "rate_limit_exceeded"},
    [FAULT_OVER_RATE_LIMIT] = {429, RETRY_NEVER, "rate_limit_exceeded"},
    [FAULT_QUEUE_FULL] = {429, RETRY_SOON, "queue_full"},
    [FAULT_UPSTREAM_UNREACHABLE] = {502, RETRY_UNSAID, "upstream_unreachable"},
    [FAULT_UPSTREAM_TIMEOUT] = {504, RETRY_UNSAID, "upstream_timeout"},
    [FAULT_UPSTREAM_CUT] = {502, RETRY_UNSAID, "upstream_cut"},
    [FAULT_UPSTREAM_INVALID] = {502, RETRY_UNSAID, "upstream_error"},
    [FAULT_UPSTREAM_THROTTLED] = {429, RETRY_UNSAID, "upstream_rate_limited"},
    [FAULT_UPSTREAM_EJECTED] = {503, RETRY_SOON, "upstream_unavailable"},
    [FAULT_OVERLOADED] = {503, RETRY_SOON, "overloaded"},
    [FAULT_STORE] = {503, RETRY_SOON, "store_unavailable"},
    [FAULT_STORE_IN_USE] = {503, RETRY_UNSAID, "store_unavailable"},
    [FAULT_STOPPING] = {503, RETRY_SOON, "shutting_down"},
    [FAULT_USAGE] = {400, RETRY_UNSAID, "invalid_request"},
    [FAULT_SETUP] = {500, RETRY_UNSAID, "internal_error"},
};

const struct fault_class *fault_class_of(const struct fault *fault) {
    return &classes[fault->kind];
}

void fault_set(struct fault *fault, enum fault_kind kind, const char *param, const char *format, ...) {
    fault->kind = kind;
    fault->param = param;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
}
