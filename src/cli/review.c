/* "weir review", in order: read the change, find a gateway, follow the review, print it, judge it. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/review_follow.h"
#include "cli/review_gateway.h"
#include "cli/review_order.h"
#include "cli/review_report.h"
#include "cli/rule_options.h"
#include "cli/terminal.h"
#include "review/review.h"

enum form_of_report {
    AS_TEXT,
    AS_MARKDOWN,
    AS_JSON,
    AS_SARIF,
    AS_RDJSON,
};

static const char *const forms[] = {"text", "markdown", "json", "sarif", "rdjson", NULL};

/* The severities, and then one that no finding reaches. */
static const char *const thresholds[] = {"info", "warning", "error", [SEVERITIES] = "never", NULL};

#define AT(field) offsetof(struct review_options, field)
static const struct setting settings[] = {
    {"--staged", SETTING_FLAG, AT(is_staged), .preset = "false",
     .help = "Review the index, and not the working tree."},
    {"--untracked", SETTING_FLAG, AT(has_untracked), .preset = "false",
     .help = "Also review the files that git neither tracks nor ignores."},
    {"--dry-run", SETTING_FLAG, AT(is_dry_run), .preset = "false",
     .help = "Print the files and the cost, and review nothing."},
    {"--format", SETTING_CHOICE, AT(format), .preset = "text", .choices = forms,
     .help = "text, markdown, json, sarif or rdjson."},
    {"--fail-on", SETTING_CHOICE, AT(fail_on), .preset = "never", .choices = thresholds,
     .help = "Exit with 3 for a finding this severe: info, warning or error."},
    {"--model", SETTING_TEXT, AT(model), .help = "The model, in place of the gateway's choice."},
    {"--language", SETTING_TEXT, AT(language), .help = "Of the findings, such as Chinese."},
    {"--rules", SETTING_LIST, AT(rules), .of = &rule_word_section,
     .help = "What to look for. This and the next four may be repeated."},
    {"--rules-file", SETTING_LIST, AT(rule_files), .of = &rule_word_section, .help = "A file of rules."},
    {"--context", SETTING_LIST, AT(context_files), .of = &rule_word_section,
     .help = "A file for the model to consult."},
    {"--dependencies", SETTING_LIST, AT(dependency_files), .of = &rule_word_section,
     .help = "A lock file. Findings are reused only while it is the same."},
    {"--ignore", SETTING_LIST, AT(ignore), .of = &rule_word_section,
     .help = "Files to skip, as .gitignore would name them."},
    {"--max-output-tokens", SETTING_COUNT, AT(max_output_tokens), .least = 1,
     .help = "The cap on each call."},
    {"--per-review-token-limit", SETTING_COUNT, AT(token_limit),
     .help = "Input and output of all the calls."},
    {"--per-project-daily-limit", SETTING_COUNT, AT(daily_limit),
     .help = "The project's tokens in the UTC day."},
    {"--fresh", SETTING_FLAG, AT(is_fresh), .preset = "false", .help = "Reuse no earlier findings."},
    {"--config", SETTING_TEXT, AT(admin.config),
     .help = "Take models and budgets from this file, and not from the environment."},
    {"--url", SETTING_TEXT, AT(admin.url),
     .help = "Use this server. The project's key is read from WEIR_KEY."},
    {"--ca-file", SETTING_TEXT, AT(admin.ca_file),
     .help = "Certificate authorities to trust for --url, as PEM."},
    {0},
};

static bool check_options(const struct review_options *options, struct fault *fault) {
    if (options->admin.url.len && options->admin.config.len)
        return FAIL(fault, FAULT_USAGE, "give --url or --config, not both");
    if (options->is_staged && options->has_untracked)
        return FAIL(fault, FAULT_USAGE, "give --staged or --untracked, not both");
    return !options->is_dry_run || options->format == AS_TEXT || options->format == AS_JSON ||
           FAIL(fault, FAULT_USAGE, "--dry-run has no findings, so its --format is text or json");
}

/* Appends the review, or the plan of a dry run. A review that fails is appended too. */
static bool obtain(const struct review_options *options, struct str order, struct buf *answer,
                   struct fault *fault) {
    struct admin admin = {options->admin, .key = USES_PROJECT_KEY};
    struct own_gateway own = {0};
    bool ok = options->admin.url.len || own_gateway_start(&own, &admin, fault);
    if (options->is_dry_run) {
        const struct json *plan = ok ? admin_ask(&admin, HTTP_POST, STR("/reviews"), order, fault) : NULL;
        ok = plan && (JSON_GET(plan, "calls") || FAIL(fault, FAULT_SETUP, "the server gave no estimate"));
        if (ok)
            buf_append(answer, plan->raw);
        else
            own_gateway_name_models(&admin, fault);
    } else if (ok) {
        ok = review_follow(&admin, order, answer, fault);
    } else {
        review_write_unordered(answer, fault);
    }
    own_gateway_stop(&own);
    admin_close(&admin);
    return ok;
}

static void write_json(struct report_draft *draft) {
    buf_append(&draft->out, draft->review->raw);
    buf_append(&draft->out, STR("\n"));
}

static bool wants_colour(void) {
    return isatty(STDOUT_FILENO) && !str_from(getenv("NO_COLOR")).len &&
           !str_equal(str_from(getenv("TERM")), STR("dumb"));
}

/* Where a program reads the output, people still see the cost. */
static bool print(int form, struct report_draft *draft, struct fault *fault) {
    static void (*const writers[])(struct report_draft *) = {
        draft_write_text, draft_write_markdown, write_json, draft_write_sarif, draft_write_rdjson};
    const struct json *summary = JSON_GET(draft->review, "summary");
    (form == AS_TEXT && !summary ? draft_write_estimate : writers[form])(draft);
    if (form == AS_TEXT || draft->out.failure)
        return command_print(&draft->out, fault);
    struct buf safe = {0};
    terminal_write_lines(&safe, buf_str(&draft->out));
    bool ok = command_print(&safe, fault);
    if (form != AS_MARKDOWN && summary) {
        draft->out.len = 0;
        draft_write_cost(draft);
        terminal_say("", draft_text(draft, summary, "text"));
        if (draft->out.len)
            fwrite(draft->out.at, draft->out.len, 1, stderr);
    }
    return ok;
}

/* The summary also counts the findings that are too many to list. */
static bool report(const struct review_options *options, const struct buf *answer, struct str diff,
                   bool *has_found, struct fault *fault) {
    struct json_reader *json = answer->failure ? NULL : json_reader_new();
    struct report_draft draft = {
        json || FAIL_NO_MEMORY(fault) ? json_read(json, buf_str(answer), JSON_REPLY_LIMITS, fault) : NULL,
        diff, .has_colour = wants_colour()};
    bool ok = draft.review && print(options->format, &draft, fault);
    for (int severity = options->fail_on; severity < SEVERITIES; severity++)
        *has_found |= draft_count(JSON_GET(draft.review, "summary"), severity_names[severity]) > 0;
    buf_release(&draft.out);
    arena_release(&draft.arena);
    json_reader_free(json);
    return ok;
}

static bool search(const void *given, struct operands operands, bool *has_found, struct fault *fault) {
    const struct review_options *options = given;
    struct buf diff = {0}, order = {0}, answer = {0};
    bool ok = check_options(options, fault) &&
              review_read_change(options, operands.count ? operands.at[0] : NULL, &diff, fault) &&
              review_write_order(options, buf_str(&diff), &order, fault);
    if (ok && !str_trim(str_skip_bom(buf_str(&diff))).len)
        review_write_unordered(&answer, NULL);
    else if (ok)
        ok = obtain(options, buf_str(&order), &answer, fault);

    if (ok)
        ok = report(options, &answer, buf_str(&diff), has_found, fault);
    else if (answer.len && fault->kind != FAULT_USAGE)
        report(options, &answer, buf_str(&diff), has_found, &(struct fault){0});
    buf_release(&diff);
    buf_release(&order);
    buf_release(&answer);
    review_heed_signal();
    return ok;
}

const struct command review_command = {
    .name = "review",
    .synopsis = "[REVISION | RANGE | PATCH-FILE | -] [OPTIONS]",
    .summary =
        "Review a change to code.\n"
        "By default that is the working tree, against the last commit. Without --url it needs only a\n"
        "provider's key in the environment, and with none it looks only for secrets.\n"
        "It exits with 1 if the review is incomplete, 2 for a mistake in the command, and 3 for --fail-on.",
    .examples = "  weir review\n"
                "  weir review --staged --fail-on error\n"
                "  weir review origin/main...HEAD --format sarif > review.sarif\n"
                "  git show | weir review - --url https://weir.example.com\n",
    .options = {settings, .size = sizeof(struct review_options)},
    .most_operands = 1,
    .search = search,
};
