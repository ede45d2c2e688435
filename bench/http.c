#include "http.h"

#include <stdlib.h>
#include <strings.h>

#include "sys.h"

/* True once `line` holds a whole line, without its ending. */
static bool take_line(struct http_reader *r, struct span *input) {
    struct span piece = span_take_through(input, "\n");
    bool whole = piece.at[piece.len - 1] == '\n';
    struct span kept = span_take(&piece, sizeof r->line - 1 - r->line_len);
    memcpy(r->line + r->line_len, kept.at, kept.len);
    r->line_len += kept.len;
    if (!whole)
        return false;
    r->line[r->line_len] = '\0';
    r->line[strcspn(r->line, "\r\n")] = '\0';
    r->line_len = 0;
    return true;
}

static size_t parse_length(const char *text, int base) {
    char *end;
    size_t length = strtoul(text, &end, base);
    if (end == text || *end)
        die("bad length in HTTP framing: %s", text);
    return length;
}

static const char *header_value(const char *line, const char *name) {
    size_t len = strlen(name);
    return strncasecmp(line, name, len) == 0 ? line + len : NULL;
}

static void on_header(struct http_reader *r) {
    const char *length = header_value(r->line, "content-length:");
    if (length)
        r->data_left = parse_length(length, 10);
    else if (header_value(r->line, "transfer-encoding:"))
        r->chunked = true;
}

static enum http_state state_after_line(struct http_reader *r) {
    bool blank = r->line[0] == '\0';
    switch (r->state) {
    case HTTP_START_LINE:
        memcpy(r->start_line, r->line, sizeof r->start_line);
        r->chunked = false;
        return HTTP_HEADER;
    case HTTP_HEADER:
        if (!blank) {
            on_header(r);
            return HTTP_HEADER;
        }
        if (r->chunked)
            return HTTP_CHUNK_SIZE;
        return r->data_left ? HTTP_DATA : HTTP_COMPLETE;
    case HTTP_CHUNK_SIZE:
        r->data_left = parse_length(r->line, 16);
        return r->data_left ? HTTP_DATA : HTTP_TRAILER;
    case HTTP_CHUNK_END:
        if (!blank)
            die("a chunk is longer than its size");
        return HTTP_CHUNK_SIZE;
    default:
        return blank ? HTTP_COMPLETE : HTTP_TRAILER;
    }
}

enum http_found http_read(struct http_reader *reader, struct span *input, struct span *body) {
    while (reader->state != HTTP_COMPLETE) {
        if (input->len == 0)
            return HTTP_NOTHING;
        if (reader->state == HTTP_DATA) {
            *body = span_take(input, reader->data_left);
            reader->data_left -= body->len;
            if (reader->data_left == 0)
                reader->state = reader->chunked ? HTTP_CHUNK_END : HTTP_COMPLETE;
            return HTTP_BODY;
        }
        if (take_line(reader, input))
            reader->state = state_after_line(reader);
    }
    reader->state = HTTP_START_LINE;
    return HTTP_END;
}
