#include "review/diff.h"

#include <ctype.h>

#include "review/diff_path.h"

#define PATH_MAX_BYTES 4096

const char *const change_names[] = {
    [CHANGE_MODIFIED] = "modified", [CHANGE_ADDED] = "added",   [CHANGE_DELETED] = "deleted",
    [CHANGE_RENAMED] = "renamed",   [CHANGE_COPIED] = "copied",
};

struct reader {
    struct str line, rest; /* the line in hand, without its end, and what follows it */
    size_t number;
    bool has_ended;
    bool is_mail, is_in_message; /* a mail's message isn't indented, so its prose can look like a diff */
    bool is_after_hunk;          /* and nothing since has begun something else */
    struct diff_file file;       /* the latest, which has no path before the first */
    uint32_t hunk_count;
    struct buf lines, files; /* those of `file`, and those before it */
    struct arena *arena;
    struct fault *fault;
};

/* A hunk's lines on one side. */
struct range {
    int64_t next, left;
};

static struct str take_line(struct str *text) {
    struct str line = str_take_until(text, '\n');
    if (line.len && line.at[line.len - 1] == '\r')
        line.len--;
    return line;
}

static void advance(struct reader *r) {
    r->has_ended = !r->rest.len;
    r->number += !r->has_ended;
    r->line = take_line(&r->rest);
}

static struct str peek(const struct reader *r, int ahead) {
    struct str rest = r->rest, line = r->line;
    while (ahead--)
        line = take_line(&rest);
    return line;
}

static bool starts(struct str line, const char *prefix) {
    return str_starts_with(line, str_from(prefix));
}

/* Whether `line` has this start and this end, and what is between them. */
static bool is_framed(struct str line, const char *prefix, const char *suffix, struct str *inside) {
    struct str end = str_from(suffix);
    if (!str_take_prefix(&line, str_from(prefix)) || line.len < end.len ||
        !str_equal(str_after(line, line.len - end.len), end))
        return false;
    *inside = (struct str){line.at, line.len - end.len};
    return true;
}

static bool fail(const struct reader *r, const char *what) {
    return FAIL_FIELD(r->fault, "diff", "At line %zu of the diff, %s.", r->number, what);
}

static bool unquote(struct reader *r, struct str *path) {
    *path = path_unquote(*path, r->arena);
    return path->at || FAIL_NO_MEMORY(r->fault);
}

static bool name_file(struct reader *r, struct path_pair pair, struct diff_file *file) {
    if (!unquote(r, &pair.before) || !unquote(r, &pair.after))
        return false;
    file->path = file->old_path = path_of_pair(pair);
    if (path_is_null(pair.before) || path_is_null(pair.after))
        file->change = path_is_null(pair.before) ? CHANGE_ADDED : CHANGE_DELETED;
    return true;
}

static bool is_path(struct str path) {
    return path.len && path.len <= PATH_MAX_BYTES && !memchr(path.at, 0, path.len);
}

/* Copies an array into the arena, and empties its buffer. NULL when out of memory. */
static void *keep_array(struct arena *arena, struct buf *array) {
    void *kept = array->failure ? NULL : arena_alloc(arena, MAX(array->len, 1));
    if (kept && array->len)
        memcpy(kept, array->at, array->len);
    array->len = 0;
    return kept;
}

static bool end_file(struct reader *r) {
    if (!r->file.path.len)
        return true;
    r->file.lines.count = r->lines.len / sizeof(struct diff_line);
    r->file.lines.at = keep_array(r->arena, &r->lines);
    buf_append(&r->files, BYTES_OF(r->file));
    return r->file.lines.at || FAIL_NO_MEMORY(r->fault);
}

static bool begin_file(struct reader *r, const struct diff_file *file) {
    if (!is_path(file->path) || !is_path(file->old_path))
        return fail(r, "a file's path is missing, has a NUL or is longer than 4096 bytes");
    if (!end_file(r))
        return false;
    r->file = *file;
    r->hunk_count = 0;
    r->is_in_message = r->is_after_hunk = false;
    return true;
}

static void add_line(struct reader *r, struct diff_line line) {
    r->file.added += line.kind == LINE_ADDED;
    r->file.removed += line.kind == LINE_REMOVED;
    r->file.is_binary |= line.text.len && memchr(line.text.at, 0, line.text.len);
    buf_append(&r->lines, BYTES_OF(line));
}

/* Reads "START,COUNT" or "START". The limits leave room for sums of line numbers. */
static bool read_range(struct str text, struct range *range) {
    bool has_count = str_find(text, STR(","));
    struct str start = str_take_until(&text, ',');
    range->left = 1;
    return start.len && str_to_count(start, &range->next) &&
           (!has_count || (text.len && str_to_count(text, &range->left))) && range->next <= INT32_MAX &&
           range->left <= INT32_MAX && (range->next || !range->left);
}

static bool read_hunk_header(struct str line, struct range *before, struct range *after) {
    return str_take_prefix(&line, STR("@@ -")) && read_range(str_take_until(&line, ' '), before) &&
           str_take_prefix(&line, STR("+")) && read_range(str_take_until(&line, ' '), after) &&
           starts(line, "@@");
}

static int64_t take_number(struct range *range) {
    range->left--;
    return range->next++;
}

static bool read_hunk(struct reader *r) {
    struct range before, after;
    if (!read_hunk_header(r->line, &before, &after))
        return fail(r, "a hunk's header is not of the form \"@@ -START,COUNT +START,COUNT @@\"");
    size_t header_number = r->number;
    bool has_change = false;
    for (advance(r); before.left || after.left; advance(r)) {
        /* An empty line is context that lost its space. As the last of a text, it may be gone altogether. */
        int marker = r->line.len ? r->line.at[0] : ' ';
        if (marker == '\\')
            continue;
        bool is_before = marker == ' ' || marker == '-', is_after = marker == ' ' || marker == '+';
        if (r->has_ended && !(has_change && before.left == 1 && after.left == 1))
            return FAIL_FIELD(
                r->fault, "diff",
                "At line %zu of the diff, the text ends, and the hunk of line %zu is cut short.", r->number,
                header_number);
        if (!(is_before || is_after) || (is_before && !before.left) || (is_after && !after.left))
            return FAIL_FIELD(
                r->fault, "diff",
                "At line %zu of the diff, the hunk of line %zu is cut short, or its counts are wrong.",
                r->number, header_number);
        has_change |= marker != ' ';
        add_line(r, (struct diff_line){
                        .text = str_after(r->line, MIN(r->line.len, 1)),
                        .kind = marker == ' ' ? LINE_KEPT
                                : is_after    ? LINE_ADDED
                                              : LINE_REMOVED,
                        .hunk = r->hunk_count,
                        .old_number = is_before ? take_number(&before) : 0,
                        .number = is_after ? take_number(&after) : 0,
                    });
    }
    r->hunk_count++;
    r->is_after_hunk = true;
    return true;
}

static bool read_hunks(struct reader *r) {
    if (!starts(r->line, "@@"))
        return fail(r, "a file's header has no hunk after it");
    while (starts(r->line, "@@")) {
        if (!read_hunk(r))
            return false;
        while (!r->has_ended && (!r->line.len || starts(r->line, "\\")))
            advance(r);
    }
    return true;
}

static bool is_at_labels(const struct reader *r) {
    return starts(r->line, "--- ") && starts(peek(r, 1), "+++ ");
}

/* Takes the "---" and "+++" lines, and returns their paths. */
static struct path_pair take_labels(struct reader *r, struct str dates[2]) {
    for (int i = 0; i < 2; i++) {
        dates[i] = str_after(r->line, 4);
        advance(r);
    }
    return (struct path_pair){path_take(&dates[0]), path_take(&dates[1])};
}

/* How "diff -N" and Subversion say that a side has no file. The epoch is in local time. */
static bool means_absent(struct str date) {
    date = str_trim(date);
    return starts(date, "1970-01-01 ") || starts(date, "1969-12-31 ") ||
           starts(date, "Thu Jan  1 00:00:00 1970") || starts(date, "(nonexistent)") ||
           starts(date, "(revision 0)");
}

static bool read_plain_file(struct reader *r) {
    struct diff_file file = {0};
    struct str dates[2];
    struct range before, after;
    if (!name_file(r, take_labels(r, dates), &file))
        return false;
    if (read_hunk_header(r->line, &before, &after)) {
        if (!before.next && means_absent(dates[0]))
            file.change = CHANGE_ADDED;
        else if (!after.next && means_absent(dates[1]))
            file.change = CHANGE_DELETED;
    }
    if (!begin_file(r, &file))
        return false;
    return (!r->line.len && starts(peek(r, 1), "Property changes on: ")) || read_hunks(r);
}

/* Notes what a line of git's extended header says. False if it is not one. */
static bool note_git_header(struct str line, struct diff_file *file) {
    static const struct {
        const char *prefix;
        enum file_change change; /* CHANGE_MODIFIED says nothing */
        enum {
            GIVES_NOTHING,
            GIVES_MODE,
            GIVES_OLD_PATH,
            GIVES_PATH
        } gives;
    } headers[] = {
        {"index ", CHANGE_MODIFIED, GIVES_MODE},
        {"old mode ", CHANGE_MODIFIED, GIVES_NOTHING},
        {"new mode ", CHANGE_MODIFIED, GIVES_MODE},
        {"new file mode ", CHANGE_ADDED, GIVES_MODE},
        {"deleted file mode ", CHANGE_DELETED, GIVES_MODE},
        {"similarity index ", CHANGE_MODIFIED, GIVES_NOTHING},
        {"dissimilarity index ", CHANGE_MODIFIED, GIVES_NOTHING},
        {"rename from ", CHANGE_RENAMED, GIVES_OLD_PATH},
        {"rename to ", CHANGE_RENAMED, GIVES_PATH},
        {"copy from ", CHANGE_COPIED, GIVES_OLD_PATH},
        {"copy to ", CHANGE_COPIED, GIVES_PATH},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct str value;
        if (!is_framed(line, headers[i].prefix, "", &value))
            continue;
        if (headers[i].change != CHANGE_MODIFIED)
            file->change = headers[i].change;
        if (headers[i].gives == GIVES_MODE)
            file->is_submodule |= is_framed(line, "", " 160000", &value);
        else if (headers[i].gives != GIVES_NOTHING)
            *(headers[i].gives == GIVES_PATH ? &file->path : &file->old_path) = value;
        return true;
    }
    return false;
}

/* `follows_git_file` is whether the line before belongs to one. */
static bool read_git_file(struct reader *r, bool follows_git_file) {
    struct diff_file file = {0};
    struct path_pair pair = path_pair_split(str_after(r->line, strlen("diff --git ")), STR(" "));
    bool changes_mode = false;
    for (advance(r); note_git_header(r->line, &file); advance(r))
        changes_mode |= starts(r->line, "new mode ");
    if (r->has_ended && file.change == CHANGE_MODIFIED && !changes_mode)
        return fail(r, "the text ends in a file's header");

    file.is_binary = starts(r->line, "Binary file") || starts(r->line, "GIT binary patch");
    bool has_hunks = starts(r->line, "--- ") || starts(r->line, "@@");
    file.is_withheld = starts(r->line, DIFF_WITHHELD);
    if (file.is_binary || file.is_withheld) {
        advance(r);
    } else if (is_at_labels(r)) {
        struct str dates[2];
        struct path_pair labels = take_labels(r, dates);
        /* Only the first line names both sides of an added file, and that is what shows the prefixes. */
        if (path_is_null(labels.before) || path_is_null(labels.after))
            file.change = path_is_null(labels.before) ? CHANGE_ADDED : CHANGE_DELETED;
        else
            pair = labels;
    }
    bool has_two_paths = file.change == CHANGE_RENAMED || file.change == CHANGE_COPIED;
    if (has_two_paths ? !unquote(r, &file.path) || !unquote(r, &file.old_path) : !name_file(r, pair, &file))
        return false;

    /* Git writes a change of type, such as from link to file, as a deletion and an addition. */
    if (follows_git_file && r->file.change == CHANGE_DELETED && file.change == CHANGE_ADDED &&
        str_equal(r->file.path, file.path)) {
        r->file.change = CHANGE_MODIFIED;
        r->file.is_binary |= file.is_binary;
        r->file.is_withheld |= file.is_withheld;
        r->file.is_submodule = file.is_submodule;
    } else if (!begin_file(r, &file)) {
        return false;
    }
    r->is_after_hunk = !file.is_binary;
    return !has_hunks || read_hunks(r);
}

static bool read_git_files(struct reader *r) {
    for (bool follows = false; starts(r->line, "diff --git "); follows = true)
        if (!read_git_file(r, follows))
            return false;
    return true;
}

/* A file of which the diff has only this line. */
static bool read_notice(struct reader *r, struct path_pair pair, struct diff_file file) {
    if (!name_file(r, pair, &file) || !begin_file(r, &file))
        return false;
    advance(r);
    return true;
}

/* Subversion's "Index:" line is all that names a binary file, or an empty one. */
static bool read_index(struct reader *r, struct str path) {
    struct str next = peek(r, 2);
    struct diff_file file = {.is_binary = starts(next, "Cannot display: ")};
    r->is_after_hunk = false;
    if (!file.is_binary && next.len && !starts(next, "Index: ")) {
        advance(r);
        return true;
    }
    if (is_framed(path, "", " (added)", &path))
        file.change = CHANGE_ADDED;
    else if (is_framed(path, "", " (deleted)", &path))
        file.change = CHANGE_DELETED;
    return read_notice(r, (struct path_pair){path, path}, file);
}

/* The path in "Submodule PATH 1a2b3c4..5d6e7f8:", which diff.submodule=log gives. */
static bool is_submodule_notice(struct str line, struct str *path) {
    if (!str_take_prefix(&line, STR("Submodule ")))
        return false;
    const char *dots = str_find(line, STR("..")), *hash = dots;
    if (!dots)
        return false;
    while (hash > line.at && isxdigit((unsigned char)hash[-1]))
        hash--;
    *path = str_trim(str_between(line.at, hash));
    return dots - hash >= 7 && path->len && hash[-1] == ' ';
}

/* A removed "- " looks the same, so it takes a mail, or git's version on the next line. */
static bool is_at_signature(const struct reader *r) {
    struct str next = peek(r, 1);
    if (r->is_mail && starts(r->line, "------------")) /* the boundary of an attachment */
        return true;
    return str_equal(str_trim(r->line), STR("--")) && next.len &&
           (isdigit((unsigned char)next.at[0]) ||
            (r->is_mail && !strchr("+-@ ", next.at[0]) && !starts(next, "diff ")));
}

/* Why a line outside any hunk can't be passed over, or NULL. */
static const char *objection_to(const struct reader *r) {
    struct str line = r->line, inside;
    if (starts(line, "\033["))
        return "there are colour codes. Make the diff with --no-color";
    if (starts(line, "diff --cc ") || starts(line, "diff --combined "))
        return "a merge has a combined diff. Compare it with one parent, as git show --first-parent does";
    if (r->is_in_message)
        return NULL;
    if (starts(line, "*** ") && starts(peek(r, 1), "--- "))
        return "a context diff begins. Make a unified one, with diff -u";
    if (starts(line, "Only in ") && str_find(line, STR(": ")))
        return "a file is on one side only, and its lines are left out. Make the diff with diff -ruN";
    if (is_framed(line, "Files ", " differ", &inside) ||
        is_framed(line, "Symbolic links ", " differ", &inside) ||
        (starts(line, "File ") && str_find(line, STR(" while file "))))
        return "files are said to differ, but not how. Make the diff with git diff --no-index";
    if (starts(line, "@@ -"))
        return "a hunk belongs to no file. It needs \"---\" and \"+++\" lines, or a hunk, right before it";
    if (r->is_after_hunk && (starts(line, "+") || starts(line, "-")) && !is_at_signature(r))
        return "an added or removed line belongs to no hunk. Check the counts in the \"@@\" line before it";
    return NULL;
}

/* Reads what starts at the line in hand, which is at least that line. */
static bool read_next(struct reader *r) {
    struct str inside;
    if (starts(r->line, "diff --git "))
        return read_git_files(r);
    if (is_at_labels(r) && (!r->is_in_message || starts(peek(r, 2), "@@ -")))
        return read_plain_file(r);
    if (is_framed(r->line, "Index: ", "", &inside) && starts(peek(r, 1), "========"))
        return read_index(r, inside);
    if (is_framed(r->line, "Binary files ", " differ", &inside) && str_find(inside, STR(" and ")))
        return read_notice(r, path_pair_split(inside, STR(" and ")), (struct diff_file){.is_binary = true});
    if (is_framed(r->line, "Binary file ", " has changed", &inside))
        return read_notice(r, (struct path_pair){inside, inside}, (struct diff_file){.is_binary = true});
    if (!r->is_in_message && is_submodule_notice(r->line, &inside))
        return read_notice(r, (struct path_pair){inside, inside}, (struct diff_file){.is_submodule = true});

    const char *objection = objection_to(r);
    if (objection)
        return fail(r, objection);
    if (is_framed(r->line, "From ", " Mon Sep 17 00:00:00 2001", &inside) ||
        starts(r->line, "# HG changeset patch"))
        r->is_mail = r->is_in_message = true;
    if (r->line.len && !starts(r->line, " ") && !starts(r->line, "\\"))
        r->is_after_hunk = false;
    advance(r);
    return true;
}

/* Hands over the files if all went well, and frees the reader's memory either way. */
static bool finish(struct reader *r, bool is_ok, struct diff *diff) {
    *diff = (struct diff){0};
    is_ok = is_ok && end_file(r);
    if (is_ok) {
        size_t count = r->files.len / sizeof(struct diff_file);
        diff->files.at = keep_array(r->arena, &r->files);
        diff->files.count = diff->files.at ? count : 0;
        is_ok = diff->files.at || FAIL_NO_MEMORY(r->fault);
    }
    buf_release(&r->lines);
    buf_release(&r->files);
    return is_ok;
}

static bool is_utf16(struct str text) {
    return starts(text, "\xFF\xFE") || starts(text, "\xFE\xFF") ||
           (text.len >= 4 && ((!text.at[0] && !text.at[2]) || (!text.at[1] && !text.at[3])));
}

bool diff_read(struct str text, struct arena *arena, struct diff *diff, struct fault *fault) {
    text = str_skip_bom(text);
    struct reader r = {.rest = text, .arena = arena, .fault = fault};
    advance(&r);
    bool is_ok =
        !is_utf16(text) || fail(&r, "the text is UTF-16, as PowerShell's \">\" writes it. Save it as "
                                    "UTF-8, or make it with git diff --output=FILE");
    while (is_ok && !r.has_ended)
        is_ok = read_next(&r);
    if (is_ok && !r.file.path.len && str_trim(text).len)
        is_ok = fail(&r, "the text ends, and no changed file was found. Send a unified diff, as git diff or "
                         "diff -u makes it");
    return finish(&r, is_ok, diff);
}

bool diff_of_code(struct str path, struct str code, struct arena *arena, struct diff *diff,
                  struct fault *fault) {
    struct reader r = {.rest = str_skip_bom(code), .arena = arena, .fault = fault};
    if (!is_path(path))
        return finish(&r, FAIL_FIELD(fault, "path", "A path has 1 to 4096 bytes, and no NUL."), diff);
    path = arena_copy(arena, path);
    if (!path.at)
        return finish(&r, FAIL_NO_MEMORY(fault), diff);
    r.file = (struct diff_file){.path = path, .old_path = path, .change = CHANGE_ADDED};
    for (advance(&r); !r.has_ended; advance(&r))
        add_line(&r, (struct diff_line){.text = r.line, .kind = LINE_ADDED, .number = (int64_t)r.number});
    return finish(&r, true, diff);
}
