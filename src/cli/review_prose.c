/* A review for people to read. */
#include <inttypes.h>

#include "cli/review_report.h"
#include "cli/terminal.h"
#include "review/findings.h"

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[1;31m"
#define YELLOW "\033[1;33m"
#define CYAN "\033[1;36m"
#define PLAIN "\033[m"

struct str draft_text(struct report_draft *draft, const struct json *object, const char *key) {
    struct buf text = {0};
    json_unescape(&text, json_escaped(json_member(object, str_from(key))));
    struct str kept = arena_keep(&draft->arena, &text);
    if (!kept.at)
        draft->out.failure = BUF_NO_MEMORY;
    return kept.at ? kept : STR("");
}

int64_t draft_count(const struct json *object, const char *key) {
    int64_t count;
    return json_to_count(json_member(object, str_from(key)), &count) ? count : 0;
}

static struct str number_of(const struct json *object, const char *key) {
    const struct json *value = json_member(object, str_from(key));
    return json_is(value, JSON_NUMBER) ? value->raw : STR("0");
}

static void paint(struct report_draft *draft, const char *colour) {
    buf_append(&draft->out, str_from(draft->has_colour ? colour : ""));
}

/* Each later line is indented, so that none can pass for one of ours. */
static void show(struct report_draft *draft, const struct json *object, const char *key) {
    for (struct str rest = draft_text(draft, object, key); rest.len;) {
        for (struct str line = str_take_until(&rest, '\n'); line.len;) {
            bool has_tab = str_find(line, STR("\t"));
            terminal_write(&draft->out, str_take_until(&line, '\t'));
            buf_append(&draft->out, has_tab ? STR("    ") : STR(""));
        }
        buf_append(&draft->out, rest.len ? STR("\n  ") : STR(""));
    }
}

/* It starts as a compiler's message does, which editors can follow. */
static void show_finding(struct report_draft *draft, const struct json *finding) {
    struct buf *out = &draft->out;
    const struct json *severity = JSON_GET(finding, "severity");
    int64_t line = draft_count(finding, "line");
    bool is_removed = JSON_SAYS(JSON_GET(finding, "side"), "old");
    struct str path = draft_text(draft, finding, "path");
    paint(draft, BOLD);
    terminal_write(out, path.len ? path : STR("The whole change"));
    if (line)
        buf_printf(out, is_removed ? ", removed line %" PRId64 : ":%" PRId64, line);
    if (draft_count(finding, "claimed_line"))
        buf_printf(out, ", perhaps near line %" PRId64, draft_count(finding, "claimed_line"));
    buf_append(out, STR(": "));
    paint(draft, JSON_SAYS(severity, "error") ? RED : JSON_SAYS(severity, "warning") ? YELLOW : CYAN);
    show(draft, finding, "severity");
    paint(draft, PLAIN);
    buf_append(out, STR(" ("));
    show(draft, finding, "category");
    buf_append(out, STR(")\n  "));
    show(draft, finding, "message");
    if (line) {
        paint(draft, FAINT);
        buf_printf(out, "\n  %5" PRId64 " %c ", line, is_removed ? '-' : '|');
        paint(draft, PLAIN);
        show(draft, finding, "code");
    }
    if (JSON_GET(finding, "claimed_code")) {
        buf_append(out, STR("\n  The model quoted: "));
        show(draft, finding, "claimed_code");
    }
    if (draft_count(finding, "end_line") > line)
        buf_printf(out, "\n        (to line %" PRId64 ")", draft_count(finding, "end_line"));
    buf_append(out, STR("\n\n"));
}

static void show_files(struct report_draft *draft, struct str status, const char *colour,
                       const char *heading) {
    JSON_EACH (file, JSON_GET(draft->review, "files")) {
        if (!str_equal(json_escaped(JSON_GET(file, "status")), status))
            continue;
        paint(draft, colour);
        buf_printf(&draft->out, "%s: ", heading);
        paint(draft, PLAIN);
        terminal_write(&draft->out, draft_text(draft, file, "path"));
        if (json_is_set(JSON_GET(file, "reason"))) {
            buf_append(&draft->out, STR(" ("));
            show(draft, file, "reason");
            buf_append(&draft->out, STR(")"));
        }
        buf_append(&draft->out, STR("\n"));
    }
}

/* A review that was stopped may have had calls in flight, which are charged afterwards. */
void draft_write_cost(struct report_draft *draft) {
    const struct json *review = draft->review;
    if (JSON_GET(review, "est_cost_usd"))
        buf_printf(&draft->out, "Cost: %s$%.*s, for %" PRId64 " tokens in and %" PRId64 " out.\n",
                   json_first(JSON_GET(review, "files")) && !draft_count(review, "held_tokens") ? ""
                                                                                                : "at least ",
                   STR_SHOWN(number_of(review, "est_cost_usd")), draft_count(review, "prompt_tokens"),
                   draft_count(review, "completion_tokens"));
}

void draft_write_text(struct report_draft *draft) {
    const struct json *summary = JSON_GET(draft->review, "summary");
    JSON_EACH (finding, JSON_GET(draft->review, "findings"))
        show_finding(draft, finding);
    show_files(draft, STR("skipped"), FAINT, "Skipped");
    show_files(draft, STR("failed"), RED, "Failed");
    paint(draft, json_is(JSON_GET(summary, "complete"), JSON_TRUE) ? BOLD : RED);
    show(draft, summary, "text");
    paint(draft, PLAIN);
    buf_append(&draft->out, STR("\n"));
    draft_write_cost(draft);
}

void draft_write_markdown(struct report_draft *draft) {
    struct buf *out = &draft->out;
    buf_append(out, draft_text(draft, draft->review, "result"));
    /* That names only the first failed files, to fit in a forge's comment. */
    int64_t named = 0;
    for (struct str rest = buf_str(out); rest.len;)
        named += str_starts_with(str_take_until(&rest, '\n'), STR("- Failed: "));
    JSON_EACH (file, JSON_GET(draft->review, "files")) {
        if (!JSON_SAYS(JSON_GET(file, "status"), "failed") || named-- > 0)
            continue;
        buf_append(out, named == -1 ? STR("\nThe other files that failed:\n\n- ") : STR("- "));
        markdown_write_text(out, draft_text(draft, file, "path"));
        buf_append(out, STR("\n"));
    }
    buf_append(out, STR("\n"));
    draft_write_cost(draft);
}

void draft_write_estimate(struct report_draft *draft) {
    const struct json *plan = draft->review;
    int64_t calls = draft_count(plan, "calls"), in = draft_count(plan, "prompt_tokens"),
            out = draft_count(plan, "completion_tokens"), limit = draft_count(plan, "per_review_token_limit");
    show_files(draft, STR("pending"), BOLD, "To review");
    show_files(draft, STR("cached"), FAINT, "Cached");
    show_files(draft, STR("skipped"), FAINT, "Skipped");
    show_files(draft, STR("failed"), RED, "Would fail");
    buf_printf(&draft->out, "%" PRId64 " call%s to ", calls, calls == 1 ? "" : "s");
    show(draft, plan, "model");
    buf_printf(&draft->out,
               ", with about %" PRId64 " tokens in and %" PRId64
               " out, will probably cost $%.*s, and $%.*s if every reply reaches its cap.\n",
               in, out, STR_SHOWN(number_of(plan, "est_cost_usd")),
               STR_SHOWN(number_of(plan, "most_cost_usd")));
    if (in > limit - out)
        buf_printf(&draft->out, "It would be refused: a review may take %" PRId64 " tokens.\n", limit);
}
