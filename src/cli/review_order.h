/* From the options of "weir review" to the request that it sends. */
#ifndef WEIR_CLI_REVIEW_ORDER_H
#define WEIR_CLI_REVIEW_ORDER_H

#include "cli/admin.h"

struct review_options {
    struct admin_options admin;
    bool is_staged, has_untracked, is_fresh, is_dry_run;
    int format, fail_on;
    struct str model, language;
    ARRAY_OF(struct str) rules, rule_files, context_files, dependency_files, ignore;
    int64_t max_output_tokens, token_limit, daily_limit;
};

/* Reads the diff that the options and the operand, which may be NULL, stand for. It may be empty. Says on
 * standard error what it leaves out. */
bool review_read_change(const struct review_options *options, const char *operand, struct buf *diff,
                        struct fault *fault);

bool review_write_order(const struct review_options *options, struct str diff, struct buf *out,
                        struct fault *fault);

#endif
