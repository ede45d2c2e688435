/* Finds the bodies in a sequence of HTTP/1.1 messages, wherever the reads happen to end. */
#ifndef BENCH_HTTP_H
#define BENCH_HTTP_H

#include <stdbool.h>

#include "span.h"

enum http_state {
    HTTP_START_LINE,
    HTTP_HEADER,
    HTTP_CHUNK_SIZE,
    HTTP_DATA,
    HTTP_CHUNK_END,
    HTTP_TRAILER,
    HTTP_COMPLETE,
};

enum http_found {
    HTTP_NOTHING, /* the input is used up */
    HTTP_BODY,
    HTTP_END,
};

/* Ready when zeroed. Lines are cut to fit: only their beginnings matter here. */
struct http_reader {
    enum http_state state;
    bool chunked;
    size_t data_left;
    size_t line_len;
    char line[64];
    char start_line[64];
};

/* Consumes `input` up to the next find. On HTTP_BODY, `body` is a piece of it. Exits on bad framing. */
enum http_found http_read(struct http_reader *reader, struct span *input, struct span *body);

#endif
