/* Numbers below 2^63 in base 128, low end first. */
#ifndef WEIR_BASE_VARINT_H
#define WEIR_BASE_VARINT_H

#include "base/str.h"

enum {
    VARINT_MOST_BYTES = 10
};

/* Returns the end of what it wrote. */
static inline char *varint_put(char *at, int64_t value) {
    uint64_t number = (uint64_t)value;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

/* Takes `count` numbers off the front of `text`. */
static inline bool varints_take(struct str *text, int64_t *values, size_t count) {
    const char *at = text->at, *end = str_end(*text);
    for (size_t i = 0; i < count; i++) {
        uint64_t number = 0;
        unsigned shift = 0;
        do {
            if (at == end || shift >= 63)
                return false;
            number |= (uint64_t)(*at & 0x7F) << shift;
            shift += 7;
        } while (*at++ & 0x80);
        values[i] = (int64_t)number;
    }
    *text = str_between(at, end);
    return true;
}

#endif
