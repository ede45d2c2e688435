#include "forge/patches.h"

#include <inttypes.h>
#include <stdio.h>

#include "review/request.h"

/* Files that the forge doesn't list are stood for by one with such a name, which no pattern may skip. */
#define UNLISTED "more files)"
#define UNLISTED_PATTERN "!(*" UNLISTED

enum {
    MOST_FILES = 3000, /* which is the most that either forge lists */
    MOST_PATCH_BYTES = 16 << 20,
    MOST_PATH_BYTES = 4096,
    HEADER_LINES = 8,
    MOST_PATCH_LINES = REVIEW_MOST_LINES - HEADER_LINES * (MOST_FILES + 1),
};

static size_t file_count(const struct patches *patches) {
    return patches->files.len / sizeof(struct changed_file);
}

bool patches_add(struct patches *patches, struct changed_file file) {
    if (file_count(patches) >= MOST_FILES) {
        patches->has_unlisted = true;
        return false;
    }
    if (!file.path.len || MAX(file.path.len, file.old_path.len) > MOST_PATH_BYTES) {
        patches->has_unlisted = true;
        return true;
    }
    if (file.state == PATCH_GIVEN && file.patch.len > MOST_PATCH_BYTES - patches->bytes)
        file.state = PATCH_WITHHELD;
    file.patch = arena_copy(&patches->arena, file.state == PATCH_GIVEN ? file.patch : STR(""));
    file.old_path = arena_copy(&patches->arena, file.old_path.len ? file.old_path : file.path);
    file.path = arena_copy(&patches->arena, file.path);
    if (!file.patch.at || !file.old_path.at || !file.path.at)
        patches->files.failure = BUF_NO_MEMORY;
    patches->bytes += file.patch.len;
    patches->changed_lines += file.changed_lines;
    buf_append(&patches->files, BYTES_OF(file));
    return !patches->files.failure;
}

/* Quoted as git does it, so that no name can pass for a line of the diff. */
static void write_path(struct buf *out, const char *before, const char *side, struct str escaped) {
    struct buf path = {0};
    json_unescape(&path, escaped);
    buf_printf(out, "%s\"%s", before, side);
    for (size_t i = 0; i < path.len; i++) {
        unsigned char byte = (unsigned char)path.at[i];
        if (byte < ' ' || byte == '"' || byte == '\\')
            buf_printf(out, "\\%03o", byte);
        else
            buf_append(out, (struct str){path.at + i, 1});
    }
    buf_append(out, STR("\""));
    out->failure = path.failure ? path.failure : out->failure;
    buf_release(&path);
}

static void write_header(struct buf *out, const struct changed_file *file) {
    bool is_renamed = file->change == CHANGE_RENAMED,
         has_two_paths = is_renamed || file->change == CHANGE_COPIED;
    write_path(out, "diff --git ", "a/", has_two_paths ? file->old_path : file->path);
    write_path(out, " ", "b/", file->path);
    if (has_two_paths) {
        write_path(out, is_renamed ? "\nrename from " : "\ncopy from ", "", file->old_path);
        write_path(out, is_renamed ? "\nrename to " : "\ncopy to ", "", file->path);
    }
    /* No review reads a mode, but a header with no hunk after it needs one. */
    buf_printf(out, "\n%s mode 100644\n",
               file->change == CHANGE_ADDED     ? "new file"
               : file->change == CHANGE_DELETED ? "deleted file"
                                                : "new");
}

/* Each patch is read on its own, so that one which is cut short costs only its file. */
static bool write_patch(struct buf *out, size_t header_at, const struct changed_file *file,
                        size_t *lines_left) {
    size_t patch_at = out->len, lines = 0;
    json_unescape(out, file->patch);
    buf_append(out, STR("\n"));
    if (out->failure)
        return true;
    for (size_t i = patch_at; i < out->len; i++)
        lines += out->at[i] == '\n';
    struct arena arena = {0};
    struct diff alone;
    bool ok = lines <= *lines_left &&
              diff_read(str_after(buf_str(out), header_at), &arena, &alone, &(struct fault){0}) &&
              alone.files.count == 1 && alone.files.at[0].lines.count &&
              alone.files.at[0].added + alone.files.at[0].removed >= file->changed_lines;
    arena_release(&arena);
    *lines_left -= ok ? lines : 0;
    out->len = ok ? out->len : patch_at;
    buf_append(out, ok ? STR("\n") : STR("")); /* for a last line of context that is empty, and was trimmed */
    return ok;
}

static void write_diff(const struct patches *patches, const struct pull *pull, struct buf *out) {
    const struct changed_file *files = (const void *)patches->files.at;
    size_t lines_left = MOST_PATCH_LINES;
    bool lacks_lines = patches->changed_lines < pull->changed_lines;
    for (size_t i = 0; i < file_count(patches); i++) {
        const struct changed_file *file = &files[i];
        size_t header_at = out->len;
        write_header(out, file);
        if (file->state == PATCH_WITHHELD || (file->is_in_doubt && lacks_lines) ||
            (file->patch.len && !write_patch(out, header_at, file, &lines_left)))
            buf_append(out, STR(DIFF_WITHHELD "\n"));
        else if (file->state == PATCH_BINARY)
            buf_append(out, STR("Binary files differ\n"));
    }
    int64_t unlisted = pull->file_count - (int64_t)file_count(patches);
    if (unlisted <= 0 && !pull->has_uncounted && !patches->has_unlisted)
        return;
    char name[64] = "(" UNLISTED;
    if (unlisted > 0 && !pull->has_uncounted)
        snprintf(name, sizeof name, "(%" PRId64 " " UNLISTED, unlisted);
    write_header(out, &(struct changed_file){.path = str_from(name)});
    buf_append(out, STR(DIFF_WITHHELD "\n"));
}

bool patches_write_request(const struct patches *patches, const struct pull *pull, struct str model,
                           struct buf *kept, struct fault *fault) {
    struct buf diff = {0}, request = {0};
    struct json_reader *json = json_reader_new();
    write_diff(patches, pull, &diff);
    json_open(&request, NULL, '{');
    json_put_text(&request, "diff", buf_str(&diff));
    json_put_optional_text(&request, "model", model);
    json_put_raw(&request, "ignore", STR("[\"" UNLISTED_PATTERN "\"]"));
    json_close(&request, '}');
    bool has_memory = json && !patches->files.failure && !diff.failure && !request.failure;
    buf_release(&diff);
    const struct json *body = has_memory || FAIL_NO_MEMORY(fault)
                                  ? json_read(json, buf_str(&request), JSON_REPLY_LIMITS, fault)
                                  : NULL;
    bool ok = body && review_request_mask(body, kept, fault);
    json_reader_free(json);
    buf_release(&request);
    return ok;
}

void patches_fini(struct patches *patches) {
    buf_release(&patches->files);
    arena_release(&patches->arena);
}
