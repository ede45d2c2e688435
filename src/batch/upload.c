/* Reading a multipart form from disk, a window at a time. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "batch/file.h"

enum {
    WINDOW_BYTES = 64 * 1024,
    PART_HEAD_BYTES = 8 * 1024,
    LONGEST_BOUNDARY = 70,
    MOST_PARTS = 16,
};

struct upload {
    int fd;
    char delimiter[LONGEST_BOUNDARY + 8];
    char window[WINDOW_BYTES];
};

static struct str read_at(struct upload *upload, int64_t at, int64_t most_bytes) {
    ssize_t len = pread(upload->fd, upload->window, (size_t)MIN(most_bytes, WINDOW_BYTES), at);
    return (struct str){upload->window, len > 0 ? (size_t)len : 0};
}

/* Where `needle` next occurs, or -1. */
static int64_t find(struct upload *upload, int64_t at, struct str needle) {
    for (struct str bytes; (bytes = read_at(upload, at, WINDOW_BYTES)).len >= needle.len;
         at += (int64_t)(bytes.len - needle.len) + 1) {
        const char *found = str_find(bytes, needle);
        if (found)
            return at + (found - bytes.at);
    }
    return -1;
}

/* Of a header such as `form-data; name="file"`. */
static struct str parameter_of(struct str header, struct str wanted) {
    str_take_until(&header, ';');
    while (header.len) {
        struct str name = str_trim(str_take_until(&header, '='));
        bool is_quoted = str_take_prefix(&header, STR("\""));
        struct str value = str_take_until(&header, is_quoted ? '"' : ';');
        if (str_equal_nocase(name, wanted))
            return str_trim(value);
        if (is_quoted)
            str_take_until(&header, ';');
    }
    return STR("");
}

static struct str disposition_of(struct str head) {
    while (head.len) {
        struct str line = str_take_until(&head, '\n');
        if (str_equal_nocase(str_take_until(&line, ':'), STR("content-disposition")))
            return line;
    }
    return STR("");
}

static void count_lines(struct str bytes, bool *is_in_line, int64_t *lines) {
    while (bytes.len) {
        const char *end = memchr(bytes.at, '\n', bytes.len);
        bool has_text = str_trim(str_take_until(&bytes, '\n')).len;
        *lines += has_text && !*is_in_line;
        *is_in_line = !end && (*is_in_line || has_text);
    }
}

static bool sync_and_close(int fd) {
    bool ok = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool copy_out(const struct keeper *keeper, struct upload *upload, int64_t start, struct file *file,
                     struct fault *fault) {
    struct str first = read_at(upload, start, MIN(file->bytes, 2));
    if (str_equal(first, STR("\xFF\xFE")) || str_equal(first, STR("\xFE\xFF")))
        return FAIL_FIELD(fault, "file", "The file is UTF-16. Save it as UTF-8.");
    if (file->bytes > MOST_FILE_BYTES)
        return FAIL(fault, FAULT_BODY_TOO_LARGE, "The file is larger than the limit of %d bytes.",
                    MOST_FILE_BYTES);
    int fd = open(file_path(keeper, file->id).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = fd >= 0, is_in_line = false;
    for (int64_t done = 0; ok && done < file->bytes;) {
        struct str bytes = read_at(upload, start + done, file->bytes - done);
        errno = ENOSPC;
        ok = bytes.len && write(fd, bytes.at, bytes.len) == (ssize_t)bytes.len;
        count_lines(done ? bytes : str_skip_bom(bytes), &is_in_line, &file->lines);
        done += (int64_t)bytes.len;
    }
    if (!sync_and_close(fd) || !ok || !sync_and_close(open(keeper->files_dir, O_RDONLY | O_CLOEXEC)))
        return FAIL(fault, FAULT_STORE, "Weir cannot store the upload: %s.", strerror(errno));
    return (file->lines && file->lines <= MOST_FILE_LINES) ||
           FAIL_FIELD(fault, "file", "The file has %lld lines, and a batch takes from 1 to %d.",
                      (long long)file->lines, MOST_FILE_LINES);
}

bool file_receive(const struct keeper *keeper, int fd, struct str content_type, struct arena *arena,
                  struct file *file, struct fault *fault) {
    struct str boundary = parameter_of(content_type, STR("boundary"));
    struct upload upload = {.fd = fd};
    if (!boundary.len || boundary.len > LONGEST_BOUNDARY)
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "Send the file as multipart/form-data, with the fields \"purpose\" and \"file\".");
    snprintf(upload.delimiter, sizeof upload.delimiter, "\r\n--%.*s", STR_SHOWN(boundary));
    struct str delimiter = str_from(upload.delimiter);
    int64_t at = find(&upload, 0, str_after(delimiter, 2)) - 2, file_at = -1;
    bool is_for_batch = false;
    for (int parts = 0; at >= -2 && !str_equal(read_at(&upload, at += (int64_t)delimiter.len, 2), STR("--"));
         parts++) {
        struct str head = read_at(&upload, at, PART_HEAD_BYTES);
        const char *head_end = parts < MOST_PARTS ? str_find(head, STR("\r\n\r\n")) : NULL;
        struct str disposition = head_end ? disposition_of(str_between(head.at, head_end)) : STR("");
        bool is_file = str_equal(parameter_of(disposition, STR("name")), STR("file")),
             is_purpose = str_equal(parameter_of(disposition, STR("name")), STR("purpose"));
        if (is_file && !(file->name = arena_copy(arena, parameter_of(disposition, STR("filename")))).at)
            return FAIL_NO_MEMORY(fault);
        int64_t start = head_end ? at + (head_end - head.at) + 4 : 0;
        if (!head_end || (at = find(&upload, start, delimiter)) < 0 || (is_file && file_at >= 0))
            return FAIL(fault, FAULT_BAD_REQUEST,
                        "The multipart form is malformed or cut short, or has more than one file.");
        is_for_batch |= is_purpose && str_equal(read_at(&upload, start, at - start), STR("batch"));
        file_at = is_file ? start : file_at;
        file->bytes = is_file ? at - start : file->bytes;
    }
    if (file_at < 0)
        return FAIL_FIELD(fault, "file", "The form has no field \"file\".");
    return is_for_batch ? copy_out(keeper, &upload, file_at, file, fault)
                        : FAIL_FIELD(fault, "purpose", "Weir keeps files only for the purpose \"batch\".");
}
