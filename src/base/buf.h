/* A growing byte buffer. Failure is sticky, so a run of appends is checked once, at its end. */
#ifndef WEIR_BASE_BUF_H
#define WEIR_BASE_BUF_H

#include <stdarg.h>

#include "base/check.h"
#include "base/str.h"

/* This many bytes past a buffer's capacity are readable, which is what the JSON reader asks for. */
#define BUF_PADDING 64

/* A ceiling on what many buffers, on any threads, hold together. */
struct quota;

struct quota *quota_new(size_t limit_bytes);
void quota_free(struct quota *quota);

enum buf_failure {
    BUF_OK,
    BUF_TOO_BIG,    /* past its own ceiling */
    BUF_OVER_QUOTA, /* past the shared one */
    BUF_NO_MEMORY,
};

/* Zeros are an empty buffer with no ceiling. */
struct buf {
    char *at;
    size_t len, capacity;
    size_t ceiling;      /* 0 for none */
    struct quota *quota; /* NULL for none */
    enum buf_failure failure;
    bool overdraws; /* it counts against the quota, but is never refused for it */
};

/* Empties the buffer, forgets a failure and returns the memory. The ceiling and the quota stay. */
void buf_release(struct buf *buf);

/* Hands the contents to the caller, who must release them, and leaves `buf` empty. */
struct buf buf_take(struct buf *buf);

bool buf_grow(struct buf *buf, size_t more);

/* Makes room for `more` bytes at `at + len`. */
static inline bool buf_reserve(struct buf *buf, size_t more) {
    return !buf->failure && (more <= buf->capacity - buf->len || buf_grow(buf, more));
}

static inline void buf_append(struct buf *buf, struct str bytes) {
    if (bytes.len && buf_reserve(buf, bytes.len)) {
        ASSUME(buf->at && bytes.at);
        memcpy(buf->at + buf->len, bytes.at, bytes.len);
        buf->len += bytes.len;
    }
}

static inline struct str buf_str(const struct buf *buf) {
    return (struct str){buf->at, buf->len};
}

/* The bytes of a value, in this machine's own form. */
#define BYTES_OF(value) ((struct str){(const char *)&(value), sizeof(value)})

void buf_append_decimal(struct buf *buf, uint64_t number);
void buf_append_hex(struct buf *buf, uint64_t number);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends `text` with each `from` in it turned into `to`. */
void buf_append_replacing(struct buf *buf, struct str text, struct str from, struct str to);

/* Drops the first `count` bytes. */
void buf_consume(struct buf *buf, size_t count);

/* Appends what is left to read from `fd`. On failure errno says why. */
bool buf_read_fd(struct buf *buf, int fd);
bool buf_read_file(struct buf *buf, const char *path);

#endif
