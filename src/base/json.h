/* Reading JSON. A document is validated whole and indexed once; values stay spans of the original text. */
#ifndef WEIR_BASE_JSON_H
#define WEIR_BASE_JSON_H

#include "base/buf.h"
#include "base/fault.h"
#include "base/utf8.h"

enum json_type {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

/* Values lie in one array in document order, so a container's members follow it. */
struct json {
    struct str raw;    /* as written, with any quotes or brackets */
    struct str key;    /* in an object: the member's name, unescaped */
    const char *start; /* in an object: the opening quote of the name */
    uint32_t size;     /* this value and all those inside it */
    enum json_type type;
};

struct json_limits {
    size_t depth;
    size_t values;
};

/* For what providers send, which is bounded in bytes already. */
#define JSON_REPLY_LIMITS ((struct json_limits){.depth = 512, .values = 16 << 20})

/* Scratch space for one thread. */
struct json_reader;

struct json_reader *json_reader_new(void);
void json_reader_free(struct json_reader *reader);

/* Reads an object or an array. BUF_PADDING bytes after `text` must be readable. The result lasts until the
 * reader is next used. */
const struct json *json_read(struct json_reader *reader, struct str text, struct json_limits limits,
                             struct fault *fault);

/* All that follows takes NULL for a value that is absent. */

static inline bool json_is(const struct json *value, enum json_type type) {
    return value && value->type == type;
}

/* Neither absent nor null. */
static inline bool json_is_set(const struct json *value) {
    return value && value->type != JSON_NULL;
}

/* Visits the members of an object or an array, and nothing for any other value. */
#define JSON_EACH(member, container)                                                                     \
    for (const struct json *member##_of = (container), *(member) = member##_of ? member##_of + 1 : NULL; \
         (member) && (member) < member##_of + member##_of->size; (member) += (member)->size)

const struct json *json_member(const struct json *object, struct str key);
#define JSON_GET(object, literal) json_member(object, STR(literal))

/* A string's text between its quotes, still escaped; empty for any other value. */
static inline struct str json_escaped(const struct json *value) {
    struct str text = {NULL, 0};
    if (json_is(value, JSON_STRING)) {
        text.at = value->raw.at + 1;
        text.len = value->raw.len - 2;
    }
    return text;
}

#define JSON_SAYS(value, literal) str_equal(json_escaped(value), STR(literal))

/* A value as it is written, with its name if it has one. */
static inline struct str json_span(const struct json *value) {
    return str_between(value->start, str_end(value->raw));
}

/* The first member of an array or an object, or NULL. */
static inline const struct json *json_first(const struct json *container) {
    return container && container->size > 1 ? container + 1 : NULL;
}

/* A string's text. It is borrowed from the document or, if it has escapes, from `scratch`. */
struct str json_text(const struct json *value, struct buf *scratch);

struct arena;

/* The same as a copy, with padding. Its `at` is NULL when out of memory. */
struct str json_keep_text(const struct json *string, struct arena *arena);

/* Reads a whole number that is not negative, however it is written (12, 12.0, 1.2e1). */
bool json_to_count(const struct json *value, int64_t *count);

/* Appends the text that valid `escaped` stands for. A lone surrogate becomes U+FFFD. */
void json_unescape(struct buf *out, struct str escaped);

/* Reads the escape at the start of `text`. Its length is 0 if JSON has no such escape. */
struct rune json_read_escape(struct str text);

/* The first escape in `text`, which is padded, that JSON doesn't have; or NULL. */
const char *json_find_bad_escape(struct str text);

/* False only if `text`, which is padded, has neither of the escapes that have another spelling: \u and \/. */
bool json_may_have_optional_escape(struct str text);

/* Whether `text`, which is padded, could stand between a string's quotes. */
bool json_is_escaped(struct str text);

/* Appends what would stand between the quotes of json_write_string. */
void json_escape(struct buf *out, struct str text);

/* Appends `text` as a quoted string. Bytes that aren't UTF-8 become U+FFFD. */
void json_write_string(struct buf *out, struct str text);

#endif
