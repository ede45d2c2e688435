/* HTTP/1.1 framing, without I/O: bytes in, one message at a time out. */
#ifndef WEIR_WIRE_HTTP_H
#define WEIR_WIRE_HTTP_H

#include <llhttp.h>

#include "base/buf.h"
#include "base/fault.h"

enum http_step {
    HTTP_NEED_MORE,
    HTTP_GOT_HEAD, /* the start line and the headers are complete */
    HTTP_GOT_BODY, /* a piece of the body, without its framing */
    HTTP_GOT_END,  /* of the message; the next byte begins another */
    HTTP_BAD,      /* nothing more can be read */
};

struct http_reader {
    llhttp_t parser;
    struct buf head;   /* a request's target, then each name and value, each behind its length */
    size_t piece_at;   /* where the length of the piece being read is */
    size_t head_bytes; /* on the wire: of the head, or of the framing since the last piece of body */
    size_t max_head_bytes;
    enum http_step step;
    struct str body;
    bool in_body, in_piece, at_line_start, keep_alive;
};

void http_reader_init(struct http_reader *reader, llhttp_type_t type, size_t max_head_bytes);
void http_reader_fini(struct http_reader *reader);

/* Takes bytes off `input` until there is something to report. Call it until it needs more, even when the
 * input is empty. A piece of body is in `reader->body`, and borrows from the input. */
enum http_step http_read(struct http_reader *reader, struct str *input, struct fault *fault);

/* Whether the end of the input, coming now, is the proper end of a message's body. */
bool http_ends_at_eof(const struct http_reader *reader);

/* These hold from HTTP_GOT_HEAD until http_forget_head or the next message. */
struct str http_method(const struct http_reader *reader);
struct str http_target(const struct http_reader *reader);
bool http_is_chunked(const struct http_reader *reader);
bool http_is_1_1(const struct http_reader *reader);

/* The first value of a header, whose `at` is NULL if there is none. */
struct str http_header(const struct http_reader *reader, struct str name);

/* The bytes of the body that are still to come, where Content-Length gave them; otherwise 0. */
uint64_t http_body_remaining(const struct http_reader *reader);

void http_forget_head(struct http_reader *reader);

struct http_field {
    struct str name, value;
};

/* A cursor for http_next_field. */
struct str http_fields(const struct http_reader *reader);
bool http_next_field(struct str *fields, struct http_field *field);

/* Adds to a list that http_next_field can walk, for fields that came in another framing. */
void http_add_field(struct buf *fields, struct http_field field);

/* Writing. Names and values must hold no line break. */
void http_write_status(struct buf *out, int status);
void http_write_header(struct buf *out, struct str name, struct str value);
void http_write_chunk(struct buf *out, struct str bytes);

/* Ends a head with the length of the body that follows it. */
void http_write_length(struct buf *out, size_t body_bytes);

#endif
