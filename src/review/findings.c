#include "review/findings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_write.h"

#define WORD_JOINER "\u2060" /* which can't be seen */

enum {
    MOST_FINDINGS = 5000,
    MOST_NAMED_FILES = 100, /* of each status, in the Markdown */
};

struct listed_finding {
    uintptr_t file, line; /* for their order */
    int64_t id;
    struct str members;
};

void markdown_write_text(struct buf *out, struct str text) {
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        char c = text.at[0];
        if (rune_is_control(rune.code)) {
            buf_append(out, STR(" "));
            continue;
        }
        buf_append(out, strchr("\\`*_[]<>&|~$", c) ? STR("\\") : STR(""));
        buf_append(out, (struct str){text.at, rune.len});
        bool is_number_sign = strchr("#!", c) && text.len > 1 && text.at[1] >= '0' && text.at[1] <= '9';
        if (c == '@' || is_number_sign || str_starts_with(text, STR("://")) ||
            str_starts_with(text, STR("ww.")))
            buf_append(out, STR(WORD_JOINER));
    }
}

static void write_finding(const struct finding *finding, struct buf *out) {
    const struct diff_line *line = finding->line;
    json_put_optional_text(out, "path", finding->file ? finding->file->diff->path : STR(""));
    if (line) {
        json_put_count(out, "line", line_number(line));
        json_put_count(out, "end_line", line_number(finding->last));
    } else {
        json_put_raw(out, NULL, STR("\"line\":null,\"end_line\":null"));
    }
    json_put_optional_text(out, "side",
                           !line                        ? STR("")
                           : line->kind == LINE_REMOVED ? STR("old")
                                                        : STR("new"));
    json_put_text(out, "severity", str_from(severity_names[finding->severity]));
    json_put_text(out, "category", str_from(category_names[finding->category]));
    json_put_text(out, "message", finding->message);
    if (finding->claimed_line)
        json_put_count(out, "claimed_line", finding->claimed_line);
    if (finding->quote.len)
        json_put_text(out, "claimed_code", finding->quote);
}

static void write_bullet(const struct finding *finding, struct buf *out) {
    buf_printf(out, "- **%s** (%s)", severity_names[finding->severity], category_names[finding->category]);
    buf_append(out, finding->file ? STR(" in ") : STR(""));
    markdown_write_text(out, finding->file ? finding->file->diff->path : STR(""));
    if (finding->line)
        buf_printf(out, ", %sline %" PRId64, finding->line->kind == LINE_REMOVED ? "removed " : "",
                   line_number(finding->line));
    if (finding->claimed_line)
        buf_printf(out, ", perhaps near line %" PRId64, finding->claimed_line);
    buf_append(out, STR(": "));
    markdown_write_text(out, finding->message);
    buf_append(out, STR("\n"));
}

struct str findings_add(struct findings *findings, const struct finding *finding) {
    static const char *const finders[] = {"model", "cache", "secrets"};
    struct listed_finding listed = {(uintptr_t)finding->file, (uintptr_t)finding->line,
                                    .id = (int64_t)(findings->listed.len / sizeof listed) + 1};
    struct buf text = {0};
    write_finding(finding, &text);
    size_t telling_len = text.len;
    bool is_known = !text.failure && map_get(&findings->known, buf_str(&text));
    findings->by_severity[finding->severity] += !is_known;
    findings->omitted += !is_known && listed.id > MOST_FINDINGS;
    if (is_known || listed.id > MOST_FINDINGS) {
        buf_release(&text);
        return STR("");
    }
    json_put_count(&text, "id", listed.id);
    json_put_text(&text, "source", str_from(finders[finding->finder]));
    json_put_optional_text(&text, "code", finding->line ? utf8_beginning(finding->line->text, 400) : STR(""));
    listed.members = arena_keep(&findings->arena, &text);
    if (!listed.members.at || !finding->message.at ||
        !map_put(&findings->known, (struct str){listed.members.at, telling_len}, findings)) {
        findings->has_failed = true;
        return STR("");
    }
    buf_append(&findings->listed, BYTES_OF(listed));
    write_bullet(finding, &findings->markdown);
    return listed.members;
}

static bool is_chinese(struct str language) {
    static const char *const marks[] = {"Chinese", "chinese", "Mandarin", "中文"};
    bool is_named = str_equal_nocase((struct str){language.at, MIN(language.len, 2)}, STR("zh"));
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        is_named |= str_find(language, str_from(marks[i])) != NULL;
    return is_named;
}

struct finding finding_of_secret(struct review *review, const struct spotted_secret *secret) {
    const struct review_file *file = &review->files.at[secret->file];
    const struct diff_line *line = &file->diff->lines.at[secret->line];
    struct buf message = {0};
    if (is_chinese(review->terms.language))
        buf_printf(&message, "这一行含有密钥（%.*s）。请将其从代码中移除，并立即更换。",
                   STR_SHOWN(secret->kind));
    else
        buf_printf(&message,
                   "This line has a secret (%.*s). Take it out of the code, and replace it with a new one.",
                   STR_SHOWN(secret->kind));
    return (struct finding){file,
                            line,
                            line,
                            SEVERITY_ERROR,
                            CATEGORY_SECURITY,
                            FOUND_BY_SCANNER,
                            .message = arena_keep(&review->arena, &message)};
}

/* Sum up. */

size_t review_count_files(const struct review *review, enum file_status status) {
    size_t count = 0;
    ARRAY_EACH (file, review->files)
        count += file->status == status;
    return count;
}

static void write_verdict(const struct findings *findings, const struct review *review, struct buf *out) {
    const int64_t *counts = findings->by_severity;
    size_t failed = review_count_files(review, FILE_FAILED),
           reviewed = review_count_files(review, FILE_REVIEWED),
           cached = review_count_files(review, FILE_CACHED);
    if (failed)
        buf_printf(out, "This review is incomplete: %zu of %zu files failed. ", failed, review->files.count);
    else if (!reviewed && !cached)
        buf_printf(out, "No model reviewed this code%s; it was only searched for secrets. ",
                   review->terms.is_simulated ? ", as the model is simulated" : "");
    if (counts[SEVERITY_ERROR] || counts[SEVERITY_WARNING] || counts[SEVERITY_INFO])
        buf_printf(out, "Findings: %" PRId64 " error, %" PRId64 " warning, %" PRId64 " info. ",
                   counts[SEVERITY_ERROR], counts[SEVERITY_WARNING], counts[SEVERITY_INFO]);
    else if (!failed && (reviewed || cached))
        buf_append(out, STR("No findings. "));
    if (findings->omitted)
        buf_printf(out, "%" PRId64 " of them are not listed. ", findings->omitted);
    size_t in_part = 0;
    ARRAY_EACH (file, review->files)
        in_part += file->status == FILE_REVIEWED && file->is_seen;
    buf_printf(out, "Files: %zu reviewed", reviewed);
    if (in_part)
        buf_printf(out, " (%zu partly reused)", in_part);
    buf_printf(out, ", %zu cached, %zu skipped, %zu failed.", cached,
               review_count_files(review, FILE_SKIPPED), failed);
}

static void name_files(const struct review *review, enum file_status status, struct buf *out) {
    size_t count = 0;
    ARRAY_EACH (file, review->files) {
        if (file->status != status || count++ >= MOST_NAMED_FILES)
            continue;
        buf_printf(out, "%s- %s ", count == 1 ? "\n" : "", status == FILE_FAILED ? "Failed:" : "Skipped:");
        markdown_write_text(out, file->diff->path);
        buf_append(out, STR(" ("));
        markdown_write_text(out, file->reason);
        buf_append(out, STR(")\n"));
    }
    if (count > MOST_NAMED_FILES)
        buf_printf(out, "- And %zu more\n", count - MOST_NAMED_FILES);
}

void findings_sum_up(struct findings *findings, const struct review *review, struct buf *summary) {
    struct buf *markdown = &findings->markdown;
    buf_append(markdown, markdown->len ? STR("\n") : STR(""));
    size_t start = markdown->len;
    write_verdict(findings, review, markdown);
    json_put_text(summary, "text", str_after(buf_str(markdown), start));
    buf_append(markdown, STR("\n"));
    name_files(review, FILE_FAILED, markdown);
    name_files(review, FILE_SKIPPED, markdown);

    json_put_flag(summary, "complete", !review_count_files(review, FILE_FAILED));
    json_put_flag(summary, "model_reviewed",
                  review_count_files(review, FILE_REVIEWED) + review_count_files(review, FILE_CACHED));
    for (unsigned severity = 0; severity < SEVERITIES; severity++)
        json_put_count(summary, severity_names[severity], findings->by_severity[severity]);
    for (unsigned status = 0; status < FILE_PENDING; status++)
        json_put_count(summary, file_status_names[status], (int64_t)review_count_files(review, status));
}

void review_write_files(const struct review *review, struct buf *out) {
    json_open(out, "files", '[');
    ARRAY_EACH (file, review->files) {
        const struct diff_file *diff = file->diff;
        json_open(out, NULL, '{');
        json_put_text(out, "path", diff->path);
        json_put_text(out, "status", str_from(file_status_names[file->status]));
        json_put_optional_text(out, "reason", file->reason);
        json_put_text(out, "change", str_from(change_names[diff->change]));
        json_put_optional_text(out, "old_path",
                               str_equal(diff->old_path, diff->path) ? STR("") : diff->old_path);
        json_put_count(out, "added", diff->added);
        json_put_count(out, "removed", diff->removed);
        json_put_count(out, "reused", reuse_count_lines(file));
        json_close(out, '}');
    }
    json_close(out, ']');
}

static int compare_listed(const void *first, const void *second) {
    const struct listed_finding *a = first, *b = second;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return a->line != b->line ? a->line < b->line ? -1 : 1 : a->id < b->id ? -1 : 1;
}

void findings_write_result(struct findings *findings, const struct review *review, struct str summary,
                           struct buf *out) {
    struct listed_finding *listed = (void *)findings->listed.at;
    size_t count = findings->listed.len / sizeof *listed;
    if (count)
        qsort(listed, count, sizeof *listed, compare_listed);
    json_put_text(out, "result", buf_str(&findings->markdown));
    json_open(out, "findings", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(out, NULL, '{');
        buf_append(out, listed[i].members);
        json_close(out, '}');
    }
    json_close(out, ']');
    review_write_files(review, out);
    json_open(out, "summary", '{');
    buf_append(out, summary);
    json_close(out, '}');
    json_put_flag(out, "cache_hit",
                  review_count_files(review, FILE_CACHED) && !review_count_files(review, FILE_REVIEWED) &&
                      !review_count_files(review, FILE_FAILED));
    if (findings->has_failed || findings->markdown.failure || findings->listed.failure)
        out->failure = BUF_NO_MEMORY;
}

void findings_fini(struct findings *findings) {
    buf_release(&findings->markdown);
    buf_release(&findings->listed);
    map_release(&findings->known);
    arena_release(&findings->arena);
}
