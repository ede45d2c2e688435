#include "cli/review_order.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json_write.h"
#include "cli/git.h"
#include "cli/terminal.h"

enum {
    MOST_INPUT_BYTES = 256 << 20,
    MOST_NAMED_FILES = 5,
};

/* Files. */

static uint32_t take_unit(struct str *text, bool is_big_endian) {
    const unsigned char *bytes = (const unsigned char *)text->at;
    *text = str_after(*text, 2);
    return (uint32_t)bytes[!is_big_endian] << 8 | bytes[is_big_endian];
}

/* Windows PowerShell's ">" writes UTF-16, behind a byte order mark. */
static void convert_utf16(struct buf *text) {
    struct str rest = buf_str(text);
    bool is_big_endian = str_take_prefix(&rest, STR("\xFE\xFF"));
    if (!is_big_endian && !str_take_prefix(&rest, STR("\xFF\xFE")))
        return;
    struct buf converted = {0};
    while (rest.len >= 2) {
        uint32_t code = take_unit(&rest, is_big_endian);
        struct str after = rest;
        uint32_t low = rest.len >= 2 ? take_unit(&after, is_big_endian) : 0;
        if ((code & 0xFC00) == 0xD800 && (low & 0xFC00) == 0xDC00) {
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            rest = after;
        }
        utf8_append(&converted, code >= 0xD800 && code <= 0xDFFF ? UTF8_REPLACEMENT : code);
    }
    buf_release(text);
    *text = converted;
}

/* With no path, it reads standard input. */
static bool read_text(const char *path, struct buf *text, struct fault *fault) {
    text->ceiling = MOST_INPUT_BYTES;
    if (!(path ? buf_read_file(text, path) : buf_read_fd(text, STDIN_FILENO)))
        return FAIL(fault, FAULT_USAGE, "cannot read %s: %s", path ? path : "standard input",
                    strerror(errno));
    convert_utf16(text);
    return !text->failure || FAIL_NO_MEMORY(fault);
}

/* The change. */

/* Releases them. */
static void name_omitted(const char *why, struct buf *omitted) {
    struct str names = buf_str(omitted);
    struct buf list = {0};
    size_t count = 0;
    while (names.len) {
        struct str name = str_take_until(&names, '\0');
        if (count++ < MOST_NAMED_FILES)
            buf_printf(&list, "%s%.*s", list.len ? ", " : "", (int)name.len, name.at);
    }
    if (count > MOST_NAMED_FILES)
        buf_printf(&list, " and %zu more", count - MOST_NAMED_FILES);
    if (count)
        terminal_say(why, buf_str(&list));
    buf_release(omitted);
    buf_release(&list);
}

/* A revision outranks a file of the same name, or the change under review could bring its own patch. */
static bool is_patch_file(const char *operand) {
    struct stat facts;
    return stat(operand, &facts) == 0 && !S_ISDIR(facts.st_mode) && !git_knows(operand);
}

bool review_read_change(const struct review_options *options, const char *operand, struct buf *diff,
                        struct fault *fault) {
    bool is_input = operand && strcmp(operand, "-") == 0;
    if (is_input && isatty(STDIN_FILENO))
        fputs("Reading a patch from the terminal. Ctrl-D ends it.\n", stderr);
    if (is_input || (operand && is_patch_file(operand)))
        return options->is_staged || options->has_untracked
                   ? FAIL(fault, FAULT_USAGE, "--staged and --untracked do not go with a patch")
                   : read_text(is_input ? NULL : operand, diff, fault);

    /* Hooks and CI runners leave pipes there too, which hold something else or never end. */
    struct stat input;
    if (!operand && !options->is_staged && fstat(STDIN_FILENO, &input) == 0 &&
        (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode)))
        fputs("Reviewing the working tree. To review standard input, write: weir review -\n", stderr);
    struct git_omissions left_out = {0};
    diff->ceiling = MOST_INPUT_BYTES;
    bool ok = git_diff(&(struct git_choice){operand, options->is_staged, options->has_untracked}, diff,
                       &left_out, fault);
    name_omitted("Untracked, and so not reviewed without --untracked: ", &left_out.untracked);
    name_omitted("Changes inside a submodule are reviewed only from inside it: ", &left_out.submodules);
    name_omitted("Marked assume-unchanged or skip-worktree, and so not reviewed: ", &left_out.unwatched);
    return ok;
}

/* The request. */

enum file_use {
    AS_TEXT,
    AS_NAMED_TEXT,
    AS_DIGEST, /* which is all that reuse needs, so the file stays on this machine */
};

static bool put_file(struct buf *out, struct str path, enum file_use use, struct fault *fault) {
    struct buf text = {0};
    bool ok = read_text(path.at, &text, fault);
    struct str content = str_skip_bom(buf_str(&text));
    if (use == AS_NAMED_TEXT) {
        json_open(out, NULL, '{');
        json_put_text(out, "path", path);
        json_put_text(out, "content", content);
        json_close(out, '}');
    } else if (use == AS_DIGEST) {
        struct digest digest = digest_of(content);
        json_put_text(out, NULL, str_from(digest_format(&digest).text));
    } else {
        json_put_text(out, NULL, content);
    }
    buf_release(&text);
    return ok;
}

static void put_limit(struct buf *out, const char *key, int64_t limit) {
    if (limit != UNSET)
        json_put_count(out, key, limit);
}

bool review_write_order(const struct review_options *options, struct str diff, struct buf *out,
                        struct fault *fault) {
    bool ok = true;
    json_open(out, NULL, '{');
    json_put_text(out, "diff", diff);
    json_put_optional_text(out, "model", options->model);
    json_put_optional_text(out, "language", options->language);
    put_limit(out, "max_output_tokens", options->max_output_tokens);
    put_limit(out, "per_review_token_limit", options->token_limit);
    put_limit(out, "per_project_daily_limit", options->daily_limit);
    json_put_flag(out, "fresh", options->is_fresh);
    json_put_flag(out, "dry_run", options->is_dry_run);

    json_open(out, "ignore", '[');
    ARRAY_EACH (pattern, options->ignore)
        json_put_text(out, NULL, *pattern);
    json_close(out, ']');
    json_open(out, "rules", '[');
    ARRAY_EACH (path, options->rule_files)
        ok = ok && put_file(out, *path, AS_TEXT, fault);
    ARRAY_EACH (rule, options->rules)
        json_put_text(out, NULL, *rule);
    json_close(out, ']');
    json_open(out, "context", '[');
    ARRAY_EACH (path, options->context_files)
        ok = ok && put_file(out, *path, AS_NAMED_TEXT, fault);
    json_close(out, ']');

    size_t start = out->len; /* an empty list would have a digest, and share nothing with others' reviews */
    json_open(out, "dependencies", '[');
    ARRAY_EACH (path, options->dependency_files)
        ok = ok && put_file(out, *path, AS_DIGEST, fault);
    json_close_unless_empty(out, start, STR("]"));
    json_close(out, '}');
    return ok && (!out->failure || FAIL_NO_MEMORY(fault));
}
