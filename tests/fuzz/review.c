#include "policy/secrets.h"
#include "review/skips.h"
#include "targets.h"

static void check_lines(const struct diff_file *file) {
    int64_t added = 0, removed = 0;
    uint32_t hunk = 0;
    ARRAY_EACH (line, file->lines) {
        CHECK((line->number > 0) == (line->kind != LINE_REMOVED));
        CHECK((line->old_number > 0) == (line->kind != LINE_ADDED));
        CHECK(line->hunk >= hunk && !str_find(line->text, STR("\n")));
        hunk = line->hunk;
        added += line->kind == LINE_ADDED;
        removed += line->kind == LINE_REMOVED;
    }
    CHECK(added == file->added && removed == file->removed);
}

/* The first line is also tried as an ignore pattern. */
void fuzz_diff(struct str input) {
    struct arena arena = {0};
    struct diff diff;
    struct fault fault = {0};
    struct str rest = input, pattern = str_take_until(&rest, '\n');
    if (diff_read(input, &arena, &diff, &fault))
        CHECK(diff.files.count || !str_trim(str_skip_bom(input)).len);
    else
        CHECK(strstr(fault.message, "line "));
    ARRAY_EACH (file, diff.files) {
        CHECK(file->path.len && strlen(file->path.at) == file->path.len);
        CHECK(file->change >= CHANGE_RENAMED || str_equal(file->path, file->old_path));
        check_lines(file);
        skip_reason(file, &pattern, 1);
    }
    CHECK(diff_of_code(STR("code"), input, &arena, &diff, &fault));
    check_lines(diff.files.at);
    arena_release(&arena);
}

static void check_secrets(struct str input, bool is_diff) {
    struct buf found = {0}, masked = {0}, again = {0};
    secrets_find(input, is_diff, &found);
    const char *from = input.at;
    for (size_t at = 0; at < found.len; at += sizeof(struct secret)) {
        struct secret secret;
        memcpy(&secret, found.at + at, sizeof secret);
        CHECK(secret.kind && secret.span.len && !str_find(secret.span, STR("\n")) &&
              (at || !secret.continues));
        CHECK(secret.span.at >= from && str_end(secret.span) <= str_end(input));
        bool starts_line = secret.span.at == input.at || secret.span.at[-1] == '\n';
        CHECK(!(is_diff && starts_line && secret.span.at[0] && strchr("+- ", secret.span.at[0])));
        from = str_end(secret.span);
    }
    secrets_mask(input, &found, &masked);
    secrets_find(buf_str(&masked), is_diff, &again);
    CHECK(!again.len);
    buf_release(&found);
    buf_release(&masked);
}

void fuzz_secrets(struct str input) {
    check_secrets(input, false);
    check_secrets(input, true);
}
