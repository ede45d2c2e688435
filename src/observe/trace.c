#include "observe/trace.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "wire/http.h"

enum {
    MOST_VALUE_BYTES = 512, /* which W3C asks of tracestate */
    MOST_PASSED_BYTES = 2048,
    SPAN_DIGITS = 16,
};

/* Not baggage, which may say who the user is. */
static const struct str names[] = {
    STR_INIT("traceparent"),       STR_INIT("tracestate"),  STR_INIT("b3"),
    STR_INIT("x-b3-traceid"),      STR_INIT("x-b3-spanid"), STR_INIT("x-b3-parentspanid"),
    STR_INIT("x-b3-sampled"),      STR_INIT("x-b3-flags"),  STR_INIT("x-request-id"),
    STR_INIT("x-ot-span-context"),
};

bool trace_is_header(struct str name) {
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_equal_nocase(name, names[i]))
            return true;
    return false;
}

/* Only lower case is valid. */
static bool read_hex(struct str text, size_t digits, uint64_t *number) {
    *number = 0;
    for (size_t i = 0; i < text.len; i++) {
        char digit = text.at[i];
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f'))
            return false;
        *number = *number << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return text.len == digits;
}

static bool read_id(struct str text, struct trace *trace) {
    uint64_t high = 0, low;
    struct str rest = text.len > SPAN_DIGITS ? str_after(text, SPAN_DIGITS) : text;
    if (!read_hex(rest, SPAN_DIGITS, &low) ||
        (rest.len != text.len && !read_hex((struct str){text.at, SPAN_DIGITS}, SPAN_DIGITS, &high)))
        return false;
    trace->id[0] = high;
    trace->id[1] = low;
    return trace_exists(trace);
}

/* A later version may have more fields. */
static void read_parent(struct trace *trace, struct str value) {
    struct trace read = {.has_decision = true, .is_w3c = true};
    struct str version_text = str_take_until(&value, '-'), id = str_take_until(&value, '-');
    struct str parent = str_take_until(&value, '-');
    uint64_t version, flags;
    if (read_hex(version_text, 2, &version) && version != 0xff && id.len > SPAN_DIGITS &&
        read_id(id, &read) && read_hex(parent, SPAN_DIGITS, &read.parent) && read.parent &&
        read_hex(version ? str_take_until(&value, '-') : value, 2, &flags)) {
        read.is_sampled = flags & 1;
        *trace = read;
    }
}

static void read_b3_span(struct trace *trace, struct str text) {
    if (!read_hex(text, SPAN_DIGITS, &trace->parent))
        trace->parent = 0;
}

static void read_b3_decision(struct trace *trace, struct str text) {
    if (!str_is_among(text, "0 1 d true false"))
        return;
    trace->has_decision = true;
    trace->is_sampled = !str_is_among(text, "0 false");
}

static void read_b3(struct trace *trace, struct str name, struct str value) {
    if (str_equal_nocase(name, STR("b3"))) {
        if (value.len > SPAN_DIGITS && read_id(str_take_until(&value, '-'), trace))
            read_b3_span(trace, str_take_until(&value, '-'));
        read_b3_decision(trace, str_take_until(&value, '-'));
    } else if (str_equal_nocase(name, STR("x-b3-traceid"))) {
        read_id(value, trace);
    } else if (str_equal_nocase(name, STR("x-b3-spanid"))) {
        read_b3_span(trace, value);
    } else if (str_equal_nocase(name, STR("x-b3-sampled"))) {
        read_b3_decision(trace, value);
    }
}

void trace_take_header(struct trace *trace, struct str name, struct str value, struct buf *passed) {
    if (!value.len || value.len > MOST_VALUE_BYTES || passed->len > MOST_PASSED_BYTES)
        return;
    if (str_equal_nocase(name, STR("traceparent"))) {
        read_parent(trace, value);
        return;
    }
    if (!trace->is_w3c)
        read_b3(trace, name, value);
    http_write_header(passed, name, value);
}

void trace_sample(struct trace *trace, int64_t share, uint64_t *random) {
    if (!trace->has_decision)
        trace->is_sampled = (int64_t)random_below(random, 1000000) < share;
    if (!trace->is_sampled)
        return;
    if (!trace_exists(trace)) {
        trace->id[0] = random_below(random, UINT64_MAX);
        trace->id[1] = 1 + random_below(random, UINT64_MAX);
        trace->parent = 0;
    }
    trace->span = 1 + random_below(random, UINT64_MAX - UINT16_MAX); /* so that no attempt's is 0 */
}

void trace_write_parent(const struct trace *trace, uint64_t attempt_span, struct buf *out) {
    if (trace->is_w3c || attempt_span)
        buf_printf(out, "traceparent: 00-%s-%016" PRIx64 "-0%d\r\n", trace_format(trace).text,
                   attempt_span ? attempt_span : trace->parent, trace->is_sampled);
}

struct trace_text trace_format(const struct trace *trace) {
    struct trace_text id = {""};
    if (trace_exists(trace))
        snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64, trace->id[0], trace->id[1]);
    return id;
}
