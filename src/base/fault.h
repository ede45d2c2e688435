/* What went wrong. A function that can fail returns false or NULL and fills in the fault that it was given.
 * Keys and prompts stay out of faults, because clients and logs both see them. */
#ifndef WEIR_BASE_FAULT_H
#define WEIR_BASE_FAULT_H

#include <stdbool.h>

#include "base/check.h"

enum fault_kind {
    /* The caller's. */
    FAULT_BAD_HTTP,
    FAULT_BAD_JSON,
    FAULT_BAD_REQUEST,
    FAULT_OVER_GUARD,
    FAULT_BAD_KEY,
    FAULT_FORBIDDEN,
    FAULT_NOT_FOUND,
    FAULT_NO_SUCH_MODEL,
    FAULT_BAD_METHOD,
    FAULT_CONFLICT,
    FAULT_SLOW_CLIENT,
    FAULT_BODY_TOO_LARGE,
    FAULT_BAD_ENCODING,
    FAULT_BAD_EXPECTATION,
    FAULT_HEAD_TOO_LARGE,
    FAULT_BUDGET_EXCEEDED,
    FAULT_BUDGET_BUSY,
    FAULT_RATE_LIMITED,
    FAULT_OVER_RATE_LIMIT, /* alone, so that no wait would help */
    FAULT_QUEUE_FULL,
    /* The provider's, or the network's. */
    FAULT_UPSTREAM_UNREACHABLE,
    FAULT_UPSTREAM_TIMEOUT,
    FAULT_UPSTREAM_CUT,
    FAULT_UPSTREAM_INVALID,
    FAULT_UPSTREAM_THROTTLED, /* by Weir, on its behalf */
    FAULT_UPSTREAM_EJECTED,
    /* Weir's. */
    FAULT_OVERLOADED,
    FAULT_STORE,
    FAULT_STORE_IN_USE, /* by another process */
    FAULT_STOPPING,
    FAULT_USAGE, /* of a command */
    FAULT_SETUP, /* of the configuration or the machine: only an operator sees it */
};

enum fault_retry {
    RETRY_UNSAID, /* the client goes by the status */
    RETRY_SOON,
    RETRY_NEVER,
};

struct fault_class {
    int status;
    enum fault_retry retry;
    const char *code;
};

struct fault {
    enum fault_kind kind;
    const char *param; /* the request field at fault, as a string that is never freed; or NULL */
    char message[640];
};

const struct fault_class *fault_class_of(const struct fault *fault);

void fault_set(struct fault *fault, enum fault_kind kind, const char *param, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Each is false, for `return FAIL(...)`. */
#define FAIL(fault, kind, ...) (fault_set(fault, kind, NULL, __VA_ARGS__), false)
#define FAIL_FIELD(fault, param, ...) (fault_set(fault, FAULT_BAD_REQUEST, param, __VA_ARGS__), false)
#define FAIL_NO_MEMORY(fault) FAIL(fault, FAULT_OVERLOADED, "Weir is out of memory.")

#endif
