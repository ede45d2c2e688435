#include "wire/resp.h"

struct str numeral_of(struct numeral *space, int64_t number) {
    char *end = space->text + sizeof space->text, *at = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    return str_between(at, end);
}

static void write_length(struct buf *out, struct str mark, size_t length) {
    buf_append(out, mark);
    buf_append_decimal(out, length);
    buf_append(out, STR("\r\n"));
}

static void write_words(struct buf *out, const struct str *each, size_t count) {
    for (size_t i = 0; i < count; i++) {
        write_length(out, STR("$"), each[i].len);
        buf_append(out, each[i]);
        buf_append(out, STR("\r\n"));
    }
}

static void append_written(struct buf *out, const struct words *more) {
    buf_append(out, buf_str(&more->bytes));
    out->failure = more->bytes.failure ? more->bytes.failure : out->failure;
}

void words_add(struct words *words, const struct str *each, size_t count) {
    write_words(&words->bytes, each, count);
    words->count += count;
}

void words_join(struct words *words, const struct words *more) {
    append_written(&words->bytes, more);
    words->count += more->count;
}

void words_release(struct words *words) {
    buf_release(&words->bytes);
    words->count = 0;
}

void resp_write(struct buf *out, const struct str *first, size_t count, const struct words *more) {
    write_length(out, STR("*"), count + (more ? more->count : 0));
    write_words(out, first, count);
    if (more)
        append_written(out, more);
}
