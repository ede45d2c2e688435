/* What a caller asks to have reviewed. No I/O. */
#ifndef WEIR_REVIEW_REQUEST_H
#define WEIR_REVIEW_REQUEST_H

#include "base/json.h"
#include "review/diff.h"

enum {
    REVIEW_MOST_FILES = 10000,
    REVIEW_MOST_LINES = 1000000,
    REVIEW_MOST_SECRETS = 20000, /* that are counted; all are masked */
    REVIEW_MOST_PATTERNS = 1000,
};

struct spotted_secret {
    size_t file, line; /* places in the diff */
    struct str kind;
};

/* Zero it. Its texts lie in the arena, padded, and a number that was left out is UNSET. */
struct review_request {
    struct str diff, code, path; /* one of the first two has an `at` */
    struct str project, model, language, context, rules, dependencies;
    ARRAY_OF(struct str) ignore;
    int64_t max_output_tokens, token_limit, daily_limit;
    bool is_fresh, is_dry_run;

    struct diff change;
    ARRAY_OF(struct spotted_secret) secrets;
};

/* Checks a caller's request, and appends its kept form, in which secrets are masked and listed. Nothing else
 * may be stored, or read further. */
bool review_request_mask(const struct json *body, struct buf *kept, struct fault *fault);

/* Reads the kept form. */
bool review_request_read(const struct json *kept, struct arena *arena, struct review_request *request,
                         struct fault *fault);

#endif
