#include "wire/http.h"

typedef uint32_t piece_length;

static struct http_reader *reader_of(llhttp_t *parser) {
    return CONTAINER_OF(parser, struct http_reader, parser);
}

static int report(llhttp_t *parser, enum http_step step) {
    reader_of(parser)->step = step;
    return HPE_PAUSED;
}

static int on_message_begin(llhttp_t *parser) {
    reader_of(parser)->head.len = 0;
    return HPE_OK;
}

static int on_piece(llhttp_t *parser, const char *at, size_t len) {
    struct http_reader *reader = reader_of(parser);
    struct buf *head = &reader->head;
    if (reader->in_body) /* a trailer must not pass for a header */
        return HPE_OK;
    if (!buf_reserve(head, sizeof(piece_length) + len))
        return HPE_USER;

    if (!reader->in_piece) {
        reader->in_piece = true;
        reader->piece_at = head->len;
        head->len += sizeof(piece_length);
    }
    buf_append(head, (struct str){at, len});
    piece_length length = (piece_length)(head->len - reader->piece_at - sizeof length);
    memcpy(head->at + reader->piece_at, &length, sizeof length);
    return HPE_OK;
}

static int on_piece_complete(llhttp_t *parser) {
    struct http_reader *reader = reader_of(parser);
    int result = reader->in_piece ? HPE_OK : on_piece(parser, "", 0);
    reader->in_piece = false;
    return result;
}

static int on_headers_complete(llhttp_t *parser) {
    struct http_reader *reader = reader_of(parser);
    reader->in_body = true;
    reader->keep_alive = llhttp_should_keep_alive(parser);
    parser->upgrade = 0; /* an offer to switch protocols is declined by ignoring it */
    return report(parser, HTTP_GOT_HEAD);
}

static int on_body(llhttp_t *parser, const char *at, size_t len) {
    reader_of(parser)->body = (struct str){at, len};
    return len ? report(parser, HTTP_GOT_BODY) : HPE_OK;
}

static int on_message_complete(llhttp_t *parser) {
    return report(parser, HTTP_GOT_END);
}

static const llhttp_settings_t callbacks = {
    .on_message_begin = on_message_begin,
    .on_url = on_piece,
    .on_url_complete = on_piece_complete,
    .on_header_field = on_piece,
    .on_header_field_complete = on_piece_complete,
    .on_header_value = on_piece,
    .on_header_value_complete = on_piece_complete,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

void http_reader_init(struct http_reader *reader, llhttp_type_t type, size_t max_head_bytes) {
    *reader = (struct http_reader){.max_head_bytes = max_head_bytes};
    llhttp_init(&reader->parser, type, &callbacks);
}

void http_reader_fini(struct http_reader *reader) {
    buf_release(&reader->head);
}

void http_forget_head(struct http_reader *reader) {
    buf_release(&reader->head);
}

static struct str take_piece(struct str *pieces) {
    piece_length length;
    memcpy(&length, pieces->at, sizeof length);
    struct str piece = {pieces->at + sizeof length, length};
    *pieces = str_after(*pieces, sizeof length + length);
    return piece;
}

struct str http_target(const struct http_reader *reader) {
    struct str pieces = buf_str(&reader->head);
    return take_piece(&pieces);
}

struct str http_fields(const struct http_reader *reader) {
    struct str pieces = buf_str(&reader->head);
    if (reader->parser.type == HTTP_REQUEST && pieces.len)
        take_piece(&pieces);
    return pieces;
}

bool http_next_field(struct str *fields, struct http_field *field) {
    if (fields->len == 0)
        return false;
    field->name = take_piece(fields);
    field->value = take_piece(fields);
    return true;
}

static void add_piece(struct buf *pieces, struct str piece) {
    piece_length length = (piece_length)piece.len;
    buf_append(pieces, BYTES_OF(length));
    buf_append(pieces, piece);
}

void http_add_field(struct buf *fields, struct http_field field) {
    add_piece(fields, field.name);
    add_piece(fields, field.value);
}

struct str http_header(const struct http_reader *reader, struct str name) {
    struct http_field field;
    for (struct str fields = http_fields(reader); http_next_field(&fields, &field);)
        if (str_equal_nocase(field.name, name))
            return str_trim(field.value);
    return (struct str){0};
}

struct str http_method(const struct http_reader *reader) {
    return str_from(llhttp_method_name(reader->parser.method));
}

bool http_is_chunked(const struct http_reader *reader) {
    return reader->parser.flags & F_CHUNKED;
}

bool http_is_1_1(const struct http_reader *reader) {
    return reader->parser.http_major == 1 && reader->parser.http_minor == 1;
}

uint64_t http_body_remaining(const struct http_reader *reader) {
    return reader->parser.flags & F_CONTENT_LENGTH ? reader->parser.content_length : 0;
}

bool http_ends_at_eof(const struct http_reader *reader) {
    return reader->in_body && llhttp_message_needs_eof(&reader->parser);
}

/* What llhttp lets through although two programs could frame it differently; NULL if nothing. */
static const char *ambiguity(const struct http_reader *reader) {
    if (reader->parser.http_major != 1)
        return "only HTTP/1.1 and HTTP/1.0 are spoken here";

    size_t codings = 0, hosts = 0;
    struct http_field field;
    for (struct str fields = http_fields(reader); http_next_field(&fields, &field);) {
        if (field.name.len == 0 || field.name.at[field.name.len - 1] == ' ')
            return "a header's name is empty or ends in a space";
        hosts += str_equal_nocase(field.name, STR("host"));
        if (!str_equal_nocase(field.name, STR("transfer-encoding")))
            continue;
        if (codings++ || !str_equal_nocase(str_trim(field.value), STR("chunked")) || !http_is_chunked(reader))
            return "Transfer-Encoding must be given once, as \"chunked\"";
        if (!http_is_1_1(reader) || (reader->parser.flags & F_CONTENT_LENGTH))
            return "Transfer-Encoding can't go with Content-Length or with HTTP/1.0";
    }
    if (reader->parser.type == HTTP_REQUEST && (hosts > 1 || (hosts == 0 && http_is_1_1(reader))))
        return "a request needs exactly one Host header";
    return NULL;
}

static enum http_step malformed(struct fault *fault, const char *reason) {
    fault_set(fault, FAULT_BAD_HTTP, NULL, "Malformed HTTP: %s.", reason);
    return HTTP_BAD;
}

/* llhttp joins a line that starts with a space to the one before, and other programs don't. */
static bool has_folded_line(struct http_reader *reader, struct str head) {
    while (head.len) {
        if (reader->at_line_start && (head.at[0] == ' ' || head.at[0] == '\t'))
            return true;
        size_t len = head.len;
        reader->at_line_start = str_take_until(&head, '\n').len < len;
    }
    return false;
}

static enum http_step too_large(const struct http_reader *reader, struct fault *fault) {
    fault_set(fault, FAULT_HEAD_TOO_LARGE, NULL, "The %s are larger than the limit of %zu bytes.",
              reader->in_body ? "trailers or chunk extensions" : "headers", reader->max_head_bytes);
    return HTTP_BAD;
}

enum http_step http_read(struct http_reader *reader, struct str *input, struct fault *fault) {
    const char *start = input->at ? input->at : "";
    bool in_head = !reader->in_body;
    size_t offered = in_head ? MIN(input->len, reader->max_head_bytes - reader->head_bytes) : input->len;

    llhttp_errno_t result = llhttp_execute(&reader->parser, start, offered);
    if (reader->head.failure) {
        (void)FAIL_NO_MEMORY(fault);
        return HTTP_BAD;
    }
    if (result != HPE_OK && result != HPE_PAUSED)
        return malformed(fault, llhttp_get_error_reason(&reader->parser));

    size_t used = result == HPE_OK ? offered : (size_t)(llhttp_get_error_pos(&reader->parser) - start);
    *input = str_after(*input, used);
    if (in_head && reader->parser.type == HTTP_REQUEST && has_folded_line(reader, (struct str){start, used}))
        return malformed(fault, "a header is folded over several lines");
    bool got_body = result == HPE_PAUSED && reader->step == HTTP_GOT_BODY;
    reader->head_bytes += used - (got_body ? reader->body.len : 0);
    if (reader->head_bytes > reader->max_head_bytes || (result == HPE_OK && input->len))
        return too_large(reader, fault);
    if (result == HPE_OK)
        return HTTP_NEED_MORE;

    llhttp_resume(&reader->parser);
    reader->head_bytes = 0;
    if (reader->step == HTTP_GOT_END)
        reader->in_body = reader->at_line_start = false;
    const char *reason = reader->step == HTTP_GOT_HEAD ? ambiguity(reader) : NULL;
    return reason ? malformed(fault, reason) : reader->step;
}

/* Clients go by the number, and HTTP allows an empty phrase. */
static struct str reason_phrase(int status) {
    static const struct {
        int status;
        struct str phrase;
    } phrases[] = {
        {200, STR_INIT("OK")},
        {400, STR_INIT("Bad Request")},
        {401, STR_INIT("Unauthorized")},
        {403, STR_INIT("Forbidden")},
        {404, STR_INIT("Not Found")},
        {405, STR_INIT("Method Not Allowed")},
        {408, STR_INIT("Request Timeout")},
        {413, STR_INIT("Content Too Large")},
        {415, STR_INIT("Unsupported Media Type")},
        {417, STR_INIT("Expectation Failed")},
        {429, STR_INIT("Too Many Requests")},
        {431, STR_INIT("Request Header Fields Too Large")},
        {500, STR_INIT("Internal Server Error")},
        {502, STR_INIT("Bad Gateway")},
        {503, STR_INIT("Service Unavailable")},
        {504, STR_INIT("Gateway Timeout")},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return STR("");
}

void http_write_status(struct buf *out, int status) {
    buf_append(out, STR("HTTP/1.1 "));
    buf_append_decimal(out, (uint64_t)status);
    buf_append(out, STR(" "));
    buf_append(out, reason_phrase(status));
    buf_append(out, STR("\r\n"));
}

void http_write_header(struct buf *out, struct str name, struct str value) {
    buf_append(out, name);
    buf_append(out, STR(": "));
    buf_append(out, value);
    buf_append(out, STR("\r\n"));
}

void http_write_length(struct buf *out, size_t body_bytes) {
    buf_append(out, STR("content-length: "));
    buf_append_decimal(out, body_bytes);
    buf_append(out, STR("\r\n\r\n"));
}

void http_write_chunk(struct buf *out, struct str bytes) {
    buf_append_hex(out, bytes.len);
    buf_append(out, STR("\r\n"));
    buf_append(out, bytes);
    buf_append(out, STR("\r\n"));
}
