#include "base/buf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 960, /* with its padding, the largest size that glibc caches for each thread */
    READ_BYTES = 64 * 1024,
    /* Small buffers stay off the shared counter: the limit on connections bounds them. */
    UNCOUNTED_BYTES = 8 * 1024,
};

struct quota {
    size_t limit;
    atomic_size_t used;
};

struct quota *quota_new(size_t limit_bytes) {
    struct quota *quota = calloc(1, sizeof *quota);
    if (quota)
        quota->limit = limit_bytes;
    return quota;
}

void quota_free(struct quota *quota) {
    free(quota);
}

static size_t counted(const struct buf *buf, size_t capacity) {
    return buf->quota && capacity > UNCOUNTED_BYTES ? capacity : 0;
}

static void quota_return(struct quota *quota, size_t bytes) {
    if (bytes)
        quota->used -= bytes;
}

static bool quota_take(struct quota *quota, size_t bytes, bool overdraws) {
    if (bytes == 0 || atomic_fetch_add(&quota->used, bytes) + bytes <= quota->limit || overdraws)
        return true;
    quota_return(quota, bytes);
    return false;
}

struct buf buf_take(struct buf *buf) {
    struct buf taken = *buf;
    *buf = (struct buf){.ceiling = taken.ceiling, .quota = taken.quota, .overdraws = taken.overdraws};
    return taken;
}

void buf_release(struct buf *buf) {
    quota_return(buf->quota, counted(buf, buf->capacity));
    free(buf_take(buf).at);
}

static bool fail(struct buf *buf, enum buf_failure failure) {
    buf->failure = failure;
    return false;
}

bool buf_grow(struct buf *buf, size_t more) {
    size_t ceiling = buf->ceiling ? buf->ceiling : SIZE_MAX / 4;
    if (more > ceiling - buf->len)
        return fail(buf, BUF_TOO_BIG);

    size_t capacity = MAX(buf->len + more, MAX(buf->capacity * 2, FIRST_CAPACITY));
    capacity = MIN(capacity, ceiling);
    size_t charge = counted(buf, capacity) - counted(buf, buf->capacity);
    if (!quota_take(buf->quota, charge, buf->overdraws))
        return fail(buf, BUF_OVER_QUOTA);

    char *at = realloc(buf->at, capacity + BUF_PADDING);
    if (!at) {
        quota_return(buf->quota, charge);
        return fail(buf, BUF_NO_MEMORY);
    }
    buf->at = at;
    buf->capacity = capacity;
    return true;
}

static inline void append_digits(struct buf *buf, uint64_t number, unsigned base) {
    char digits[20];
    char *end = digits + sizeof digits, *at = end;
    do {
        *--at = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    buf_append(buf, str_between(at, end));
}

void buf_append_decimal(struct buf *buf, uint64_t number) {
    append_digits(buf, number, 10);
}

void buf_append_hex(struct buf *buf, uint64_t number) {
    append_digits(buf, number, 16);
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list measuring, writing;
    va_start(measuring, format);
    va_copy(writing, measuring);
    size_t len = (size_t)vsnprintf(NULL, 0, format, measuring);
    if (len && buf_reserve(buf, len)) {
        vsnprintf(buf->at + buf->len, len + 1, format, writing); /* the terminator may land in the padding */
        buf->len += len;
    }
    va_end(writing);
    va_end(measuring);
}

void buf_append_replacing(struct buf *buf, struct str text, struct str from, struct str to) {
    for (const char *found; (found = str_find(text, from));) {
        buf_append(buf, str_between(text.at, found));
        buf_append(buf, to);
        text = str_between(found + from.len, str_end(text));
    }
    buf_append(buf, text);
}

void buf_consume(struct buf *buf, size_t count) {
    if (count == 0)
        return;
    buf->len -= count;
    memmove(buf->at, buf->at + count, buf->len);
}

bool buf_read_fd(struct buf *buf, int fd) {
    for (;;) {
        if (!buf_reserve(buf, READ_BYTES)) {
            errno = buf->failure == BUF_TOO_BIG ? EFBIG : ENOMEM;
            return false;
        }
        ssize_t got = read(fd, buf->at + buf->len, buf->capacity - buf->len);
        if (got <= 0)
            return got == 0;
        buf->len += (size_t)got;
    }
}

bool buf_read_file(struct buf *buf, const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = buf_read_fd(buf, fd);
    close(fd);
    return ok;
}
