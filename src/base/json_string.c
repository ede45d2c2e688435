/* JSON's string escapes, in both directions. */
#include <ctype.h>
#include <endian.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/json.h"
#include "base/utf8.h"

enum {
    UNICODE_ESCAPE_BYTES = sizeof "\\u0000" - 1,
    RUN_BYTES = 256,
};

/* The letter after a backslash, and the byte that it stands for. */
static const char escape_letters[] = "\"\\/bfnrt";
static const char escaped_bytes[] = "\"\\/\b\f\n\r\t";

/* Reads the \uXXXX at the start of `text`. */
static bool read_code_unit(struct str text, uint32_t *unit) {
    if (text.len < UNICODE_ESCAPE_BYTES || text.at[0] != '\\' || text.at[1] != 'u')
        return false;
    *unit = 0;
    for (size_t i = 2; i < UNICODE_ESCAPE_BYTES; i++) {
        unsigned char digit = (unsigned char)text.at[i];
        if (!isxdigit(digit))
            return false;
        *unit = *unit << 4 | ((digit & 0xFU) + (digit > '9' ? 9 : 0));
    }
    return true;
}

struct rune json_read_escape(struct str text) {
    uint32_t high, low;
    if (!read_code_unit(text, &high)) {
        const char *letter = text.len > 1 && text.at[1] ? strchr(escape_letters, text.at[1]) : NULL;
        return letter ? (struct rune){(uint32_t)escaped_bytes[letter - escape_letters], 2} : (struct rune){0};
    }
    if (high < 0xD800 || high > 0xDFFF)
        return (struct rune){high, UNICODE_ESCAPE_BYTES};
    if (high < 0xDC00 && read_code_unit(str_after(text, UNICODE_ESCAPE_BYTES), &low) && low >> 10 == 0x37)
        return (struct rune){0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)), 2 * UNICODE_ESCAPE_BYTES};
    return (struct rune){UTF8_REPLACEMENT, UNICODE_ESCAPE_BYTES};
}

void json_unescape(struct buf *out, struct str escaped) {
    for (const char *slash; escaped.len && (slash = memchr(escaped.at, '\\', escaped.len));) {
        buf_append(out, str_between(escaped.at, slash));
        escaped = str_between(slash, str_end(escaped));
        struct rune rune = json_read_escape(escaped);
        CHECK(rune.len > 0);
        utf8_append(out, rune.code);
        escaped = str_after(escaped, rune.len);
    }
    buf_append(out, escaped);
}

/* Sixteen bytes at once, which every 64-bit processor has instructions for. A comparison gives 0 or 0xFF in
 * each. */
typedef unsigned char lanes __attribute__((vector_size(16)));

static inline lanes load(const char *at) {
    lanes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static inline bool any(lanes flags) {
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return halves[0] | halves[1];
}

static inline lanes are_hex(const char *at) {
    return (lanes)((load(at) - '0' < 10) | ((load(at) | 0x20) - 'a' < 6));
}

bool json_may_have_optional_escape(struct str text) {
    lanes found = {0};
    for (const char *at = text.at; at < str_end(text); at += sizeof found)
        found |= (lanes)((load(at) == '\\') & ((load(at + 1) == 'u') | (load(at + 1) == '/')));
    return any(found);
}

/* The backslashes that are not before one of the commonest letters. */
#define UNCOMMON(bytes, next) \
    (((bytes) == '\\') & ~(((next) == 'n') | ((next) == '"') | ((next) == '\\') | ((next) == 't')))

static inline lanes uncommon(const char *at) {
    return (lanes)UNCOMMON(load(at), load(at + 1));
}

/* Of those, the ones that don't start a \uXXXX either. */
static inline lanes doubtful(const char *at) {
    lanes unicode =
        (lanes)(load(at + 1) == 'u') & are_hex(at + 2) & are_hex(at + 3) & are_hex(at + 4) & are_hex(at + 5);
    return uncommon(at) & ~unicode;
}

/* A backslash that is itself escaped may be followed by anything. */
static bool starts_bad_escape(struct str text, size_t at) {
    size_t run = 1;
    while (run <= at && text.at[at - run] == '\\')
        run++;
    return run % 2 && json_read_escape(str_after(text, at)).len == 0;
}

#ifdef __x86_64__
/* Returns where the first run is that may have an uncommon escape, or is not whole. */
__attribute__((target("avx2"))) static size_t skip_common_with_avx2(struct str text, size_t from) {
    typedef unsigned char wide __attribute__((vector_size(32), aligned(1), may_alias));
    for (; from + RUN_BYTES <= text.len; from += RUN_BYTES) {
        __m256i found = {0};
        for (const char *at = text.at + from; at < text.at + from + RUN_BYTES; at += sizeof found)
            found |= (__m256i)UNCOMMON(*(const wide *)at, *(const wide *)(at + 1));
        if (!_mm256_testz_si256(found, found))
            break;
    }
    return from;
}
#endif

const char *json_find_bad_escape(struct str text) {
    for (size_t pair = 0; pair < text.len; pair += 2 * sizeof(lanes)) {
#ifdef __x86_64__
        if (pair % RUN_BYTES == 0 && __builtin_cpu_supports("avx2"))
            pair = skip_common_with_avx2(text, pair);
        if (pair == text.len)
            break;
#endif
        if (!any(uncommon(text.at + pair) | uncommon(text.at + pair + sizeof(lanes))))
            continue;
        for (size_t start = pair; start < pair + 2 * sizeof(lanes); start += sizeof(lanes)) {
            lanes flags = doubtful(text.at + start);
            uint64_t halves[2];
            memcpy(halves, &flags, sizeof halves);
            for (size_t half = 0; half < 2; half++) {
                for (uint64_t bits = le64toh(halves[half]) & UINT64_C(0x0101010101010101); bits;
                     bits &= bits - 1) {
                    size_t at = start + 8 * half + (size_t)__builtin_ctzll(bits) / 8;
                    if (at < text.len && starts_bad_escape(text, at))
                        return text.at + at;
                }
            }
        }
    }
    return NULL;
}

bool json_is_escaped(struct str text) {
    for (size_t i = 0; i < text.len; i += 1 + (text.at[i] == '\\'))
        if ((unsigned char)text.at[i] < ' ' || text.at[i] == '"')
            return false;
    return !json_find_bad_escape(text) && utf8_is_valid(text);
}

void json_escape(struct buf *out, struct str text) {
    for (size_t plain = 0; plain < text.len;) {
        struct rune rune = utf8_decode(str_after(text, plain));
        if (rune.code >= ' ' && rune.code != '"' && rune.code != '\\' && rune.code != UTF8_REPLACEMENT) {
            plain += rune.len;
            continue;
        }
        buf_append(out, (struct str){text.at, plain});
        const char *byte = rune.code && rune.code < 0x80 ? strchr(escaped_bytes, (int)rune.code) : NULL;
        if (byte)
            buf_append(out, (struct str){(char[]){'\\', escape_letters[byte - escaped_bytes]}, 2});
        else
            buf_printf(out, "\\u%04x", rune.code);
        text = str_after(text, plain + rune.len);
        plain = 0;
    }
    buf_append(out, text);
}

void json_write_string(struct buf *out, struct str text) {
    buf_append(out, STR("\""));
    json_escape(out, text);
    buf_append(out, STR("\""));
}
