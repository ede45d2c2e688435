#ifndef WEIR_BASE_UTF8_H
#define WEIR_BASE_UTF8_H

#include "base/buf.h"

#define UTF8_REPLACEMENT UINT32_C(0xFFFD)

struct rune {
    uint32_t code;
    uint32_t len; /* in bytes */
};

/* The first character of `text`, which is not empty. A bad byte reads as U+FFFD with a length of 1. */
static inline struct rune utf8_decode(struct str text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct rune bad = {UTF8_REPLACEMENT, 1};
    const unsigned char *at = (const unsigned char *)text.at;
    if (at[0] < 0x80)
        return (struct rune){at[0], 1};

    uint32_t len = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    if (at[0] < 0xC0 || at[0] > 0xF4 || len > text.len)
        return bad;
    uint32_t code = at[0] & (0x7FU >> len);
    for (uint32_t i = 1; i < len; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return bad;
        code = code << 6 | (at[i] & 0x3FU);
    }
    bool valid = code >= least[len] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
    return valid ? (struct rune){code, len} : bad;
}

bool utf8_is_valid(struct str text);

static inline void utf8_append(struct buf *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char bytes[4];
    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3F));
    bytes[0] = (char)(leads[len] | code);
    buf_append(out, (struct str){bytes, len});
}

/* At most so many bytes of valid text, ending between two characters. */
static inline struct str utf8_beginning(struct str text, size_t most_bytes) {
    size_t len = text.len < most_bytes ? text.len : most_bytes;
    while (len < text.len && len && (text.at[len] & 0xC0) == 0x80)
        len--;
    return (struct str){text.at, len};
}

/* Terminals, pages and models act on control characters, on line breaks and on those that turn the direction
 * of text. */
static inline bool rune_is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

#endif
