/* Spans as OTLP's protocol buffers have them. No I/O. */
#ifndef WEIR_OBSERVE_SPAN_H
#define WEIR_OBSERVE_SPAN_H

#include "observe/trace.h"

/* These numbers are the protocol's. */
enum span_kind {
    SPAN_SERVER = 2,
    SPAN_CLIENT = 3,
    SPAN_CONSUMER = 5,
};

struct span {
    const struct trace *trace;
    uint64_t id, parent;
    enum span_kind kind;
    struct str operation, model; /* its name */
    int64_t start_us, end_us;
    struct str error; /* its type; empty if it succeeded */
};

/* Attributes go between these two. The first returns what the second needs. */
size_t span_open(struct buf *out, const struct span *span);
void span_close(struct buf *out, size_t start);

/* An empty text is left out, and a long one is cut short. */
void span_put_text(struct buf *out, const char *key, struct str text);
void span_put_count(struct buf *out, const char *key, int64_t count);
void span_put_real(struct buf *out, const char *key, double real);

/* Appends the start of an export request, whose rest is so many bytes of spans. */
void spans_introduce(struct buf *out, struct str service, size_t span_bytes);

#endif
