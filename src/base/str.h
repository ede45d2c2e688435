/* Borrowed bytes: a pointer and a length, with no terminator. */
#ifndef WEIR_BASE_STR_H
#define WEIR_BASE_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

struct str {
    const char *at;
    size_t len;
};

#define STR_INIT(literal) \
    { "" literal, sizeof(literal) - 1 }
#define STR(literal) ((struct str)STR_INIT(literal))

/* The arguments of "%.*s", for a message: long text is cut short. */
#define STR_SHOWN(s) (int)((s).len < 120 ? (s).len : 120), (s).at ? (s).at : ""

static inline struct str str_from(const char *text) {
    return (struct str){text, text ? strlen(text) : 0};
}

static inline struct str str_between(const char *start, const char *end) {
    return (struct str){start, (size_t)(end - start)};
}

static inline const char *str_end(struct str s) {
    return s.at + s.len;
}

static inline struct str str_after(struct str s, size_t count) {
    return count ? (struct str){s.at + count, s.len - count} : s;
}

static inline bool str_equal(struct str a, struct str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.at, b.at, a.len) == 0);
}

static inline bool str_starts_with(struct str s, struct str prefix) {
    return s.len >= prefix.len && str_equal((struct str){s.at, prefix.len}, prefix);
}

/* Removes `prefix` from the front of `s`, if it is there. */
static inline bool str_take_prefix(struct str *s, struct str prefix) {
    if (!str_starts_with(*s, prefix))
        return false;
    *s = str_after(*s, prefix.len);
    return true;
}

static inline bool str_equal_nocase(struct str a, struct str b) {
    return a.len == b.len && (a.len == 0 || strncasecmp(a.at, b.at, a.len) == 0);
}

/* Whether it is one of `words`, which have a space between each two. */
bool str_is_among(struct str s, const char *words);

/* By bytes, as strcmp orders them. */
int str_compare(struct str a, struct str b);

/* Where `needle` first occurs, or NULL. */
const char *str_find(struct str s, struct str needle);

/* Without spaces, tabs and line ends on either side. */
struct str str_trim(struct str s);

/* Without a leading UTF-8 byte order mark. */
struct str str_skip_bom(struct str s);

/* Removes and returns what comes before the first `separator`, or everything. The separator is dropped. */
struct str str_take_until(struct str *s, char separator);

/* Reads decimal digits and nothing else. Fails on overflow. */
bool str_to_count(struct str s, int64_t *count);

/* Finds the candidate that `word` is most likely a misspelling of. Start with only `word` set. */
struct nearest {
    struct str word;
    struct str best; /* empty until a candidate has been considered */
    size_t distance;
};

void nearest_consider(struct nearest *nearest, struct str candidate);

#endif
