#ifndef BENCH_SPAN_H
#define BENCH_SPAN_H

#include <stddef.h>
#include <string.h>

struct span {
    const char *at;
    size_t len;
};

/* Removes up to `len` bytes from the front of `from` and returns them. */
static inline struct span span_take(struct span *from, size_t len) {
    struct span front = {from->at, len < from->len ? len : from->len};
    from->at += front.len;
    from->len -= front.len;
    return front;
}

/* Takes everything through the first `mark`, or all of `from` if it has none. */
static inline struct span span_take_through(struct span *from, const char *mark) {
    const char *found = memmem(from->at, from->len, mark, strlen(mark));
    return span_take(from, found ? (size_t)(found - from->at) + strlen(mark) : from->len);
}

#endif
