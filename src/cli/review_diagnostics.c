/* A review as SARIF and as reviewdog's JSON.
 *
 * Their readers drop whatever is not on a line of the new code, and take an empty list for a clean review. So
 * a note, a finding on a removed line and a failure are each put on a line nearby, and say what they are
 * about.
 */
#include <inttypes.h>

#include "base/json_write.h"
#include "cli/review_report.h"
#include "review/findings.h"
#include "wire/url.h"

#define INCOMPLETE_RULE "incomplete"

struct remark {
    struct str rule, message, path; /* the path is empty only if the diff has no file */
    enum severity severity;
    int64_t line, end_line; /* 0 if the file has no new line to stand on */
};

struct lister {
    struct report_draft *draft;
    struct diff diff;
    struct map files;               /* by path */
    const struct diff_file *anchor; /* for remarks on the whole change */
    void (*write)(struct buf *out, const struct remark *remark);
};

/* Placing. */

/* The number of the new line that is nearest to a removed one, or to the top if that is 0. An added line is
 * best, as reviewdog shows only those unless it is told otherwise. */
static int64_t find_nearby(const struct diff_file *file, int64_t removed) {
    const struct diff_line *from = file->lines.at, *best = NULL;
    ARRAY_EACH (line, file->lines)
        if (line->kind == LINE_REMOVED && line->old_number == removed)
            from = line;
    size_t least = SIZE_MAX;
    ARRAY_EACH (line, file->lines) {
        bool is_best_kind = line->kind == LINE_ADDED && (!removed || line->hunk == from->hunk);
        size_t distance =
            (size_t)(line < from ? from - line : line - from) + (is_best_kind ? 0 : file->lines.count);
        if (line->kind != LINE_REMOVED && distance < least) {
            least = distance;
            best = line;
        }
    }
    return best ? best->number : 0;
}

/* Gives it a place if it has none, and puts `preface` before its message. */
static void add(struct lister *lister, struct remark remark, const char *preface, int64_t removed) {
    const struct diff_file *file = remark.path.len ? map_get(&lister->files, remark.path) : lister->anchor;
    if (file && !remark.line) {
        remark.path = file->path;
        remark.line = remark.end_line = find_nearby(file, removed);
    }
    struct buf message = {0}, *out = &lister->draft->out;
    buf_append(&message, str_from(preface));
    buf_append(&message, remark.message);
    remark.message = buf_str(&message);
    lister->write(out, &remark);
    out->failure = message.failure ? message.failure : out->failure;
    buf_release(&message);
}

/* Where the model said it was is all that a reader has to find it by. */
static void add_note(struct lister *lister, struct remark remark, const struct json *finding) {
    struct str quote = draft_text(lister->draft, finding, "claimed_code");
    int64_t claimed = draft_count(finding, "claimed_line");
    struct buf message = {0};
    if (claimed)
        buf_printf(&message, ", perhaps near line %" PRId64, claimed);
    buf_append(&message, STR(": "));
    buf_append(&message, remark.message);
    buf_append(&message, quote.len ? STR(" The model quoted: ") : STR(""));
    buf_append(&message, quote);
    remark.message = buf_str(&message);
    add(lister, remark, remark.path.len ? "On this file" : "On the whole change", 0);
    if (message.failure)
        lister->draft->out.failure = message.failure;
    buf_release(&message);
}

static void add_finding(struct lister *lister, const struct json *finding) {
    struct report_draft *draft = lister->draft;
    struct remark remark = {draft_text(draft, finding, "category"), draft_text(draft, finding, "message"),
                            draft_text(draft, finding, "path"),     SEVERITY_WARNING,
                            draft_count(finding, "line"),           draft_count(finding, "end_line")};
    for (unsigned severity = 0; severity < SEVERITIES; severity++)
        if (str_equal(json_escaped(JSON_GET(finding, "severity")), str_from(severity_names[severity])))
            remark.severity = severity;
    if (!remark.line) {
        add_note(lister, remark, finding);
    } else if (JSON_SAYS(JSON_GET(finding, "side"), "old")) {
        char preface[48];
        int64_t removed = remark.line;
        snprintf(preface, sizeof preface, "On removed line %" PRId64 ": ", removed);
        remark.line = 0;
        add(lister, remark, preface, removed);
    } else {
        add(lister, remark, "", 0);
    }
}

static bool is_complete(const struct report_draft *draft) {
    return json_is(JSON_GET(JSON_GET(draft->review, "summary"), "complete"), JSON_TRUE);
}

static void write_remarks(struct report_draft *draft, void (*write)(struct buf *, const struct remark *)) {
    struct lister lister = {draft, .write = write};
    diff_read(draft->diff, &draft->arena, &lister.diff, &(struct fault){0}); /* or else nothing is moved */
    ARRAY_EACH (file, lister.diff.files) {
        if (!lister.anchor || (!lister.anchor->added && file->added))
            lister.anchor = file;
        if (!map_put(&lister.files, file->path, file))
            draft->out.failure = BUF_NO_MEMORY;
    }

    const struct json *summary = JSON_GET(draft->review, "summary");
    int64_t unlisted = 0;
    for (unsigned severity = 0; severity < SEVERITIES; severity++)
        unlisted += draft_count(summary, severity_names[severity]);
    JSON_EACH (finding, JSON_GET(draft->review, "findings")) {
        add_finding(&lister, finding);
        unlisted--;
    }
    JSON_EACH (file, JSON_GET(draft->review, "files"))
        if (JSON_SAYS(JSON_GET(file, "status"), "failed"))
            add(&lister,
                (struct remark){STR(INCOMPLETE_RULE), draft_text(draft, file, "reason"),
                                draft_text(draft, file, "path"), .severity = SEVERITY_ERROR},
                "This file was not reviewed: ", 0);
    if (!is_complete(draft) || unlisted > 0 || json_is(JSON_GET(summary, "model_reviewed"), JSON_FALSE))
        add(&lister,
            (struct remark){STR(INCOMPLETE_RULE), draft_text(draft, summary, "text"),
                            .severity = is_complete(draft) ? SEVERITY_INFO : SEVERITY_ERROR},
            "", 0);
    map_release(&lister.files);
}

/* Writes a string that was built in `text`, and releases that. */
static void put_built(struct buf *out, const char *key, struct buf *text) {
    json_put_text(out, key, buf_str(text));
    out->failure = text->failure ? text->failure : out->failure;
    buf_release(text);
}

/* SARIF. */

/* Even in its plain text, braces are placeholders and "[text](target)" is a link. */
static void put_sarif_message(struct buf *out, struct str message) {
    struct buf text = {0};
    for (size_t i = 0; i < message.len; i++) {
        struct str byte = {message.at + i, 1};
        buf_append(&text, byte);
        buf_append(&text, str_is_among(byte, "{ }")                           ? byte
                          : str_starts_with(str_after(message, i), STR("](")) ? STR(" ")
                                                                              : STR(""));
    }
    json_open(out, "message", '{');
    put_built(out, "text", &text);
    json_close(out, '}');
}

static void write_sarif_remark(struct buf *out, const struct remark *remark) {
    json_open(out, NULL, '{');
    json_put_text(out, "level",
                  remark->severity == SEVERITY_INFO ? STR("note")
                                                    : str_from(severity_names[remark->severity]));
    if (remark->rule.len)
        json_put_text(out, "ruleId", remark->rule);
    put_sarif_message(out, remark->message);
    if (remark->path.len) {
        struct buf uri = {0};
        for (struct str rest = remark->path; rest.len;) {
            url_encode(&uri, str_take_until(&rest, '/'));
            buf_append(&uri, rest.len ? STR("/") : STR(""));
        }
        json_put_raw(out, "locations",
                     STR("[{\"physicalLocation\":{\"artifactLocation\":{\"uriBaseId\":\"%SRCROOT%\""));
        put_built(out, "uri", &uri);
        json_close(out, '}');
        if (remark->line)
            buf_printf(out, ",\"region\":{\"startLine\":%" PRId64 ",\"endLine\":%" PRId64 "}", remark->line,
                       remark->end_line);
        buf_append(out, STR("}}]"));
    }
    json_close(out, '}');
}

static void write_sarif_rule(struct buf *out, const char *id, const char *preface, const char *subject) {
    json_open(out, NULL, '{');
    buf_printf(out, "\"id\":\"%s\",\"shortDescription\":{\"text\":\"%s%s\"}}", id, preface, subject);
}

/* A notification has the form of a result with no rule. */
static void write_sarif_invocation(struct report_draft *draft) {
    struct buf *out = &draft->out;
    json_open(out, NULL, '{');
    json_put_flag(out, "executionSuccessful", is_complete(draft));
    json_open(out, "toolExecutionNotifications", '[');
    write_sarif_remark(
        out, &(struct remark){.message = draft_text(draft, JSON_GET(draft->review, "summary"), "text"),
                              .severity = is_complete(draft) ? SEVERITY_INFO : SEVERITY_ERROR});
    JSON_EACH (file, JSON_GET(draft->review, "files")) {
        const struct json *status = JSON_GET(file, "status");
        if (str_is_among(json_escaped(status), "skipped failed"))
            write_sarif_remark(
                out,
                &(struct remark){.message = draft_text(draft, file, "reason"),
                                 .path = draft_text(draft, file, "path"),
                                 .severity = JSON_SAYS(status, "failed") ? SEVERITY_ERROR : SEVERITY_INFO});
    }
    buf_append(out, STR("]}"));
}

void draft_write_sarif(struct report_draft *draft) {
    struct buf *out = &draft->out;
    buf_append(out,
               STR("{\"$schema\":\"https://json.schemastore.org/sarif-2.1.0.json\",\"version\":\"2.1.0\","
                   "\"runs\":[{\"tool\":{\"driver\":{\"name\":\"Weir\",\"version\":\"" WEIR_VERSION
                   "\",\"rules\":["));
    for (unsigned category = 0; category < CATEGORIES; category++)
        write_sarif_rule(out, category_names[category], "A finding about ", category_names[category]);
    write_sarif_rule(out, INCOMPLETE_RULE, "Code that was not reviewed", "");
    buf_append(out, STR("]}},\"invocations\":["));
    write_sarif_invocation(draft);
    buf_append(out, STR("],\"properties\":{"));
    JSON_EACH (member, draft->review)
        if (str_is_among(member->key, "model prompt_tokens completion_tokens est_cost_usd"))
            json_put_member(out, member);
    buf_append(out, STR("},\"results\":["));
    write_remarks(draft, write_sarif_remark);
    buf_append(out, STR("]}]}\n"));
}

/* reviewdog. It posts a message as Markdown. */

static void write_rdjson_remark(struct buf *out, const struct remark *remark) {
    static const char *const severities[] = {"INFO", "WARNING", "ERROR"};
    struct buf message = {0};
    markdown_write_text(&message, remark->message);
    json_open(out, NULL, '{');
    put_built(out, "message", &message);
    json_put_text(out, "severity", str_from(severities[remark->severity]));
    json_open(out, "code", '{');
    json_put_text(out, "value", remark->rule);
    json_close(out, '}');
    json_open(out, "location", '{');
    json_put_text(out, "path", remark->path);
    if (remark->line)
        buf_printf(out, ",\"range\":{\"start\":{\"line\":%" PRId64 "},\"end\":{\"line\":%" PRId64 "}}",
                   remark->line, remark->end_line);
    buf_append(out, STR("}}"));
}

void draft_write_rdjson(struct report_draft *draft) {
    buf_append(&draft->out, STR("{\"source\":{\"name\":\"weir\"},\"diagnostics\":["));
    write_remarks(draft, write_rdjson_remark);
    buf_append(&draft->out, STR("]}\n"));
}
