#include "forge/comments.h"

#include <inttypes.h>

#include "dialect/reading.h"
#include "review/findings.h"

#define FINDING_MARK "<!-- weir:finding "
#define SUMMARY_MARK "<!-- weir:summary -->"

/* GitHub takes 65,536 characters in a comment, and escaping can make a text four times as long. */
enum {
    MOST_MESSAGE_BYTES = 4000,
    MOST_SHOWN_PATH_BYTES = 300,
    MOST_UNREVIEWED_BYTES = 8000,
    MOST_SUMMARY_BYTES = 64000,
    LAST_WORDS_BYTES = 300,
};

static void digest_fields(const struct str *fields, size_t count, char digits[MARK_DIGITS]) {
    struct digester digester;
    digester_init(&digester);
    for (size_t i = 0; i < count; i++)
        digester_add_field(&digester, str_trim(fields[i]));
    struct digest digest = digester_finish(&digester);
    memcpy(digits, digest_format(&digest).text, MARK_DIGITS);
}

/* Place. */

static void write_place(const struct diff_file *file, size_t at, struct buf *places) {
    const struct diff_line *line = &file->lines.at[at];
    struct str sides[2] = {at ? line[-1].text : STR(""), at + 1 < file->lines.count ? line[1].text : STR("")};
    char setting[MARK_DIGITS];
    digest_fields(sides, COUNT_OF(sides), setting);
    buf_printf(places, "%" PRId64 " %" PRId64 " %.*s", line->number, line->old_number, MARK_DIGITS, setting);
}

/* One line for each finding, which is empty for a note. Findings are in the order of the diff. */
void comments_write_places(const struct json *result, const struct diff *change, struct buf *places) {
    struct buf scratch = {0};
    size_t file_at = 0, line_at = 0;
    JSON_EACH (finding, JSON_GET(result, "findings")) {
        int64_t number = count_of(JSON_GET(finding, "line"));
        bool is_removed = JSON_SAYS(JSON_GET(finding, "side"), "old");
        scratch.len = 0;
        struct str path = number ? json_text(JSON_GET(finding, "path"), &scratch) : STR("");
        for (; number && file_at < change->files.count; file_at++, line_at = 0) {
            const struct diff_file *file = &change->files.at[file_at];
            const struct diff_line *lines = file->lines.at;
            size_t end = str_equal(file->path, path) ? file->lines.count : 0;
            while (line_at < end && (line_number(&lines[line_at]) != number ||
                                     (lines[line_at].kind == LINE_REMOVED) != is_removed))
                line_at++;
            if (line_at < end) {
                write_place(file, line_at, places);
                break;
            }
        }
        buf_append(places, STR("\n"));
    }
    buf_release(&scratch);
}

/* Read. */

struct reader {
    struct arena *arena;
    struct map old_paths; /* from escaped paths to their JSON values */
    bool has_failed;
};

static struct str text_of(struct reader *reader, const struct json *value) {
    struct buf text = {0};
    json_unescape(&text, json_escaped(value));
    struct str kept = arena_keep(reader->arena, &text);
    reader->has_failed |= !kept.at;
    return kept.at ? kept : STR("");
}

static struct comment read_comment(struct reader *reader, const struct json *finding, struct str place) {
    const struct json *path = JSON_GET(finding, "path"),
                      *old_path = json_is_set(path) ? map_get(&reader->old_paths, json_escaped(path)) : NULL;
    struct comment comment = {
        .anchor = {text_of(reader, path), text_of(reader, old_path ? old_path : path), 0, 0},
        .last_number = count_of(JSON_GET(finding, "end_line")),
        .severity = text_of(reader, JSON_GET(finding, "severity")),
        .category = text_of(reader, JSON_GET(finding, "category")),
        .message = text_of(reader, JSON_GET(finding, "message")),
        .state = COMMENT_IN_SUMMARY};
    if (!str_to_count(str_take_until(&place, ' '), &comment.anchor.number) ||
        !str_to_count(str_take_until(&place, ' '), &comment.anchor.old_number) || place.len != MARK_DIGITS)
        return comment;
    struct str subject[] = {comment.anchor.old_path, json_escaped(JSON_GET(finding, "side")),
                            text_of(reader, JSON_GET(finding, "code")), comment.category};
    digest_fields(subject, COUNT_OF(subject), comment.mark.subject);
    digest_fields((struct str[]){comment.message, comment.severity}, 2, comment.mark.words);
    memcpy(comment.mark.setting, place.at, MARK_DIGITS);
    comment.state = COMMENT_DUE;
    return comment;
}

/* Why a call failed is for the project to read: it may name a provider, a limit or a budget. */
static void list_files(struct reader *reader, const struct json *files, enum file_status status,
                       struct buf *out) {
    size_t unnamed = 0;
    JSON_EACH (file, files) {
        if (!str_equal(json_escaped(JSON_GET(file, "status")), str_from(file_status_names[status])))
            continue;
        if (out->len > MOST_UNREVIEWED_BYTES) {
            unnamed++;
            continue;
        }
        const struct json *reason = JSON_GET(file, "reason");
        buf_append(out, status == FILE_FAILED ? STR("- Failed: ") : STR("- Skipped: "));
        markdown_write_text(out,
                            utf8_beginning(text_of(reader, JSON_GET(file, "path")), MOST_SHOWN_PATH_BYTES));
        if (status == FILE_SKIPPED || JSON_SAYS(reason, WITHHELD_REASON))
            buf_printf(out, " (%s)", text_of(reader, reason).at);
        buf_append(out, STR("\n"));
    }
    if (unnamed)
        buf_printf(out, "- And %zu more %s\n", unnamed, file_status_names[status]);
}

bool comments_read(struct comments *comments, const struct json *result, struct str places) {
    const struct json *findings = JSON_GET(result, "findings"), *files = JSON_GET(result, "files");
    struct reader reader = {.arena = &comments->arena};
    struct buf unreviewed = {0};
    size_t count = 0;
    JSON_EACH (finding, findings)
        count++;
    if (!(comments->all.at = arena_alloc(&comments->arena, count * sizeof *comments->all.at)))
        return false;
    JSON_EACH (file, files)
        if (json_is_set(JSON_GET(file, "old_path")))
            reader.has_failed |= !map_put(&reader.old_paths, json_escaped(JSON_GET(file, "path")),
                                          (void *)JSON_GET(file, "old_path"));
    for (int severity = SEVERITIES; severity--;) {
        struct str rest = places;
        JSON_EACH (finding, findings) {
            struct str place = str_take_until(&rest, '\n');
            if (str_equal(json_escaped(JSON_GET(finding, "severity")), str_from(severity_names[severity])))
                comments->all.at[comments->all.count++] = read_comment(&reader, finding, place);
        }
    }
    list_files(&reader, files, FILE_FAILED, &unreviewed);
    list_files(&reader, files, FILE_SKIPPED, &unreviewed);
    comments->verdict = text_of(&reader, JSON_GET(JSON_GET(result, "summary"), "text"));
    comments->unreviewed = arena_keep(&comments->arena, &unreviewed);
    map_release(&reader.old_paths);
    return comments->unreviewed.at && !reader.has_failed;
}

/* Match. */

/* A mark counts only at the very start, where no one's words can be. */
void comments_notice(struct comments *comments, int64_t id, const struct json *body) {
    struct buf scratch = {0};
    struct str text = json_is(body, JSON_STRING) ? json_text(body, &scratch) : STR("");
    if (!comments->summary_id && str_starts_with(text, STR(SUMMARY_MARK)))
        comments->summary_id = id;
    else if (str_take_prefix(&text, STR(FINDING_MARK)) && text.len >= sizeof(struct mark))
        buf_append(&comments->earlier, (struct str){text.at, sizeof(struct mark)});
    if (scratch.failure)
        comments->earlier.failure = scratch.failure;
    buf_release(&scratch);
}

static bool same(const char *a, const char *b) {
    return !memcmp(a, b, MARK_DIGITS);
}

/* An earlier comment stands for one finding at most, so it is used up. If that finding now has other words
 * they may mean something else, and with other neighbours it may be on another line that reads the same.
 * Either goes in the summary. */
static void match_one(struct comment *comment, struct buf *earlier, bool needs_words, bool needs_setting) {
    struct mark *marks = (void *)earlier->at;
    size_t count = earlier->len / sizeof *marks;
    for (size_t i = 0; i < count; i++) {
        if (!same(marks[i].subject, comment->mark.subject))
            continue;
        bool has_words = same(marks[i].words, comment->mark.words),
             has_setting = same(marks[i].setting, comment->mark.setting);
        if ((needs_words && !has_words) || (needs_setting && !has_setting))
            continue;
        comment->state = has_words && has_setting ? COMMENT_INLINE : COMMENT_IN_SUMMARY;
        marks[i] = marks[count - 1];
        earlier->len -= sizeof *marks;
        return;
    }
}

bool comments_match(struct comments *comments, int64_t most) {
    static const struct {
        bool words, setting;
    } passes[] = {{true, true}, {false, true}, {true, false}, {false, false}};
    for (size_t i = 0; i < COUNT_OF(passes); i++)
        ARRAY_EACH (comment, comments->all)
            if (comment->state == COMMENT_DUE)
                match_one(comment, &comments->earlier, passes[i].words, passes[i].setting);
    ARRAY_EACH (comment, comments->all)
        if (comment->state != COMMENT_IN_SUMMARY && most-- <= 0 && comment->state == COMMENT_DUE)
            comment->state = COMMENT_IN_SUMMARY;
    return !comments->earlier.failure;
}

/* Write. No one's words start a line, so none can be one of GitLab's quick actions. */

static void write_finding(const struct comment *comment, bool names_place, struct buf *out) {
    const struct anchor *anchor = &comment->anchor;
    int64_t first = anchor->number ? anchor->number : anchor->old_number;
    buf_printf(out, "**%s** (%s)", comment->severity.at, comment->category.at);
    if (names_place && anchor->path.len) {
        buf_append(out, STR(" in "));
        markdown_write_text(out, utf8_beginning(anchor->path, MOST_SHOWN_PATH_BYTES));
    }
    if (first && comment->last_number > first)
        buf_printf(out, ", %slines %" PRId64 " to %" PRId64, anchor->number ? "" : "removed ", first,
                   comment->last_number);
    else if (first && names_place)
        buf_printf(out, ", %sline %" PRId64, anchor->number ? "" : "removed ", first);
    buf_append(out, STR(": "));
    markdown_write_text(out, utf8_beginning(comment->message, MOST_MESSAGE_BYTES));
    buf_append(out, comment->message.len > MOST_MESSAGE_BYTES ? STR("…\n") : STR("\n"));
}

void comment_write(const struct comment *comment, struct buf *out) {
    buf_append(out, STR(FINDING_MARK));
    buf_append(out, BYTES_OF(comment->mark));
    buf_append(out, STR(" -->\n"));
    write_finding(comment, false, out);
}

void comments_write_summary(const struct comments *comments, const struct commit *head, const char *review_id,
                            struct buf *out) {
    size_t listed = 0, unlisted = 0;
    buf_printf(out, SUMMARY_MARK "\n### Weir's review of %s\n\n%s\n", head->text, comments->verdict.at);
    ARRAY_EACH (comment, comments->all) {
        if (comment->state != COMMENT_IN_SUMMARY)
            continue;
        size_t start = out->len;
        buf_append(out, listed ? STR("- ") : STR("\nFindings that have no comment of their own:\n\n- "));
        write_finding(comment, true, out);
        bool fits = out->len + comments->unreviewed.len + LAST_WORDS_BYTES <= MOST_SUMMARY_BYTES;
        out->len = fits ? out->len : start;
        ++*(fits ? &listed : &unlisted);
    }
    if (unlisted)
        buf_printf(out, "- And %zu more, which Weir has under the id below\n", unlisted);
    if (comments->unreviewed.len)
        buf_printf(out, "\nFiles that were not reviewed:\n\n%s", comments->unreviewed.at);
    buf_printf(out, "\nReview `%s`\n", review_id);
}

void comments_fini(struct comments *comments) {
    buf_release(&comments->earlier);
    arena_release(&comments->arena);
}
