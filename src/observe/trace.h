/* The trace that a call is part of, as W3C Trace Context or B3 gives it. No I/O. */
#ifndef WEIR_OBSERVE_TRACE_H
#define WEIR_OBSERVE_TRACE_H

#include "base/buf.h"

/* Zeros are none. */
struct trace {
    uint64_t id[2];
    uint64_t parent; /* the caller's span; 0 for none */
    uint64_t span;   /* the call's own, if Weir records it; its attempts' follow on */
    bool is_sampled, has_decision;
    bool is_w3c; /* the caller sent a valid traceparent */
};

/* Whether a request's header says what trace or mesh it came through. */
bool trace_is_header(struct str name);

/* Takes note of such a header, and appends it as a line if it goes on to the provider unchanged. */
void trace_take_header(struct trace *trace, struct str name, struct str value, struct buf *passed);

/* Decides whether Weir records it. A caller's decision stands; otherwise `share` out of a million are. */
void trace_sample(struct trace *trace, int64_t share, uint64_t *random);

static inline bool trace_exists(const struct trace *trace) {
    return trace->id[0] || trace->id[1];
}

/* 0 if the call isn't recorded. */
static inline uint64_t trace_attempt_span(const struct trace *trace, int64_t attempt) {
    return trace->span ? trace->span + 1 + (uint64_t)attempt : 0;
}

enum {
    TRACEPARENT_BYTES = 72
};

/* Appends the header for an attempt, if there is to be one. */
void trace_write_parent(const struct trace *trace, uint64_t attempt_span, struct buf *out);

struct trace_text {
    char text[33];
};

/* Empty if there is none. */
struct trace_text trace_format(const struct trace *trace);

#endif
