#include "observe/span.h"

#include <endian.h>

#include "base/utf8.h"

enum {
    MOST_TEXT_BYTES = 255,
    MOST_NESTED_BYTES = (1 << 14) - 1,
};

enum wire_type {
    VARINT = 0,
    FIXED_64 = 1,
    DELIMITED = 2,
};

/* The numbers of fields, from opentelemetry-proto 1.x. */
enum {
    REQUEST_RESOURCE_SPANS = 1,
    RESOURCE_SPANS_RESOURCE = 1,
    RESOURCE_SPANS_SCOPE_SPANS = 2,
    RESOURCE_ATTRIBUTES = 1,
    SCOPE_SPANS_SCOPE = 1,
    SCOPE_SPANS_SPANS = 2,
    SCOPE_NAME = 1,
    SPAN_TRACE_ID = 1,
    SPAN_ID = 2,
    SPAN_PARENT = 4,
    SPAN_NAME = 5,
    SPAN_KIND = 6,
    SPAN_START = 7,
    SPAN_END = 8,
    SPAN_ATTRIBUTES = 9,
    SPAN_STATUS = 15,
    STATUS_CODE = 3,
    STATUS_ERROR = 2,
    PAIR_KEY = 1,
    PAIR_VALUE = 2,
    VALUE_STRING = 1,
    VALUE_INT = 3,
    VALUE_DOUBLE = 4,
};

static void put_varint(struct buf *out, uint64_t number) {
    char bytes[10];
    size_t len = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[len++] = (char)(number | 0x80);
    bytes[len++] = (char)number;
    buf_append(out, (struct str){bytes, len});
}

static void put_field(struct buf *out, unsigned field, enum wire_type type, uint64_t number) {
    uint64_t little = htole64(number);
    put_varint(out, field << 3 | type);
    if (type == FIXED_64)
        buf_append(out, BYTES_OF(little));
    else
        put_varint(out, number);
}

static void put_bytes(struct buf *out, unsigned field, struct str bytes) {
    put_field(out, field, DELIMITED, bytes.len);
    buf_append(out, bytes);
}

/* Its length takes two bytes however small it is, which the format allows, so that it can be filled in later.
 */
static size_t open_message(struct buf *out, unsigned field) {
    put_field(out, field, DELIMITED, MOST_NESTED_BYTES);
    return out->len;
}

static void close_message(struct buf *out, size_t start) {
    size_t len = out->len - start;
    if (out->failure)
        return;
    CHECK(len <= MOST_NESTED_BYTES);
    out->at[start - 2] = (char)(len | 0x80);
    out->at[start - 1] = (char)(len >> 7);
}

/* A receiver refuses a whole request for one string that isn't UTF-8. */
static struct str fit(struct str text) {
    return utf8_is_valid(text) ? utf8_beginning(text, MOST_TEXT_BYTES) : STR("?");
}

static void put_pair(struct buf *out, unsigned field, const char *key, unsigned value_field,
                     enum wire_type type, uint64_t number, struct str text) {
    size_t pair = open_message(out, field);
    put_bytes(out, PAIR_KEY, str_from(key));
    size_t value = open_message(out, PAIR_VALUE);
    put_field(out, value_field, type, type == DELIMITED ? text.len : number);
    buf_append(out, text);
    close_message(out, value);
    close_message(out, pair);
}

void span_put_text(struct buf *out, const char *key, struct str text) {
    if (text.len)
        put_pair(out, SPAN_ATTRIBUTES, key, VALUE_STRING, DELIMITED, 0, fit(text));
}

void span_put_count(struct buf *out, const char *key, int64_t count) {
    put_pair(out, SPAN_ATTRIBUTES, key, VALUE_INT, VARINT, (uint64_t)count, STR(""));
}

void span_put_real(struct buf *out, const char *key, double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    put_pair(out, SPAN_ATTRIBUTES, key, VALUE_DOUBLE, FIXED_64, bits, STR(""));
}

size_t span_open(struct buf *out, const struct span *span) {
    uint64_t trace_id[] = {htobe64(span->trace->id[0]), htobe64(span->trace->id[1])};
    uint64_t id = htobe64(span->id), parent = htobe64(span->parent);
    size_t start = open_message(out, SCOPE_SPANS_SPANS);
    put_bytes(out, SPAN_TRACE_ID, BYTES_OF(trace_id));
    put_bytes(out, SPAN_ID, BYTES_OF(id));
    if (parent)
        put_bytes(out, SPAN_PARENT, BYTES_OF(parent));
    size_t name = open_message(out, SPAN_NAME);
    buf_append(out, span->operation);
    buf_append(out, STR(" "));
    buf_append(out, fit(span->model));
    close_message(out, name);
    put_field(out, SPAN_KIND, VARINT, span->kind);
    put_field(out, SPAN_START, FIXED_64, (uint64_t)span->start_us * 1000);
    put_field(out, SPAN_END, FIXED_64, (uint64_t)span->end_us * 1000);
    if (span->error.len) {
        size_t status = open_message(out, SPAN_STATUS);
        put_field(out, STATUS_CODE, VARINT, STATUS_ERROR);
        close_message(out, status);
    }
    span_put_text(out, "gen_ai.operation.name", span->operation);
    span_put_text(out, "gen_ai.request.model", span->model);
    span_put_text(out, "error.type", span->error);
    return start;
}

void span_close(struct buf *out, size_t start) {
    close_message(out, start);
}

void spans_introduce(struct buf *out, struct str service, size_t span_bytes) {
    struct buf scope = {0}, inner = {0};
    size_t start = open_message(&scope, SCOPE_SPANS_SCOPE);
    put_bytes(&scope, SCOPE_NAME, STR("weir"));
    close_message(&scope, start);

    start = open_message(&inner, RESOURCE_SPANS_RESOURCE);
    put_pair(&inner, RESOURCE_ATTRIBUTES, "service.name", VALUE_STRING, DELIMITED, 0, fit(service));
    put_pair(&inner, RESOURCE_ATTRIBUTES, "service.version", VALUE_STRING, DELIMITED, 0, STR(WEIR_VERSION));
    close_message(&inner, start);
    put_field(&inner, RESOURCE_SPANS_SCOPE_SPANS, DELIMITED, scope.len + span_bytes);
    buf_append(&inner, buf_str(&scope));

    put_field(out, REQUEST_RESOURCE_SPANS, DELIMITED, inner.len + span_bytes);
    buf_append(out, buf_str(&inner));
    out->failure = scope.failure || inner.failure ? BUF_NO_MEMORY : out->failure;
    buf_release(&scope);
    buf_release(&inner);
}
