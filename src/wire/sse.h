/* Server-sent events, without I/O. Where the input happens to be cut never changes what is read. */
#ifndef WEIR_WIRE_SSE_H
#define WEIR_WIRE_SSE_H

#include "base/buf.h"

/* The lines up to a blank one. Both spans last until the reader is next used, or the input goes. */
struct sse_block {
    struct str raw;  /* as sent, with its blank line; only a lone CR is changed, to CRLF */
    struct str data; /* the data lines, joined; followed by the input's padding or a buffer's */
    bool is_comment; /* nothing but comment lines */
    bool is_error;   /* named "error", or with its data in an "error:" line, as llama.cpp has written it */
};

struct sse_reader {
    struct buf block; /* a block that came in several lines or reads */
    struct buf joined;
    size_t line_at; /* where in `block` the unfinished line starts */
    bool after_cr, delivered, started;
};

enum sse_step {
    SSE_NEED_MORE,
    SSE_BLOCK,
    SSE_TOO_BIG, /* or out of memory */
};

void sse_reader_init(struct sse_reader *reader, size_t max_block_bytes, struct quota *quota);
void sse_reader_fini(struct sse_reader *reader);

/* Takes bytes off `input` until a block is complete. */
enum sse_step sse_read(struct sse_reader *reader, struct str *input, struct sse_block *block);

/* At the end of the input: the block that no blank line closed, if there is one. It may be cut short. */
bool sse_read_rest(struct sse_reader *reader, struct sse_block *block);

/* Appends an event whose data is `data`, whatever line breaks it holds. */
void sse_write_data(struct buf *out, struct str data);

#endif
