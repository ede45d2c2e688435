/* JSON's string escapes, in both directions. */
#include <ctype.h>

#include "base/json.h"
#include "base/simd.h"
#include "base/utf8.h"

enum {
    BLOCK_BYTES = 128,
    UNICODE_ESCAPE_BYTES = sizeof "\\u0000" - 1,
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

/* Reads the escape at the start of `text`. Its length is 0 if JSON has no such escape. */
static struct rune read_escape(struct str text) {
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
        struct rune rune = read_escape(escaped);
        CHECK(rune.len > 0);
        utf8_append(out, rune.code);
        escaped = str_after(escaped, rune.len);
    }
    buf_append(out, escaped);
}

/* How many bytes, in whole blocks, hold no backslash but those before the four commonest letters. The inner
 * loop has no branch, so the compiler turns it into vector code. */
SIMD_CLONES static size_t skip_common_escapes(const char *text, size_t len) {
    size_t done = 0;
    for (; done + BLOCK_BYTES < len; done += BLOCK_BYTES) {
        const char *at = text + done;
        unsigned char rare = 0;
        for (size_t i = 0; i < BLOCK_BYTES; i++) {
            char next = at[i + 1];
            rare |= (unsigned char)((at[i] == '\\') & (next != 'n') & (next != '"') & (next != '\\') &
                                    (next != 't'));
        }
        if (rare)
            break;
    }
    return done;
}

const char *json_find_bad_escape(struct str text) {
    /* At the top of each round, `text` starts outside any escape. */
    while (text.len) {
        size_t skipped = skip_common_escapes(text.at, text.len);
        size_t stop = MIN(skipped + BLOCK_BYTES, text.len);
        size_t slashes = 0;
        while (slashes < skipped && text.at[skipped - slashes - 1] == '\\')
            slashes++;

        size_t done = skipped + slashes % 2;
        for (const char *slash; done < stop && (slash = memchr(text.at + done, '\\', stop - done));) {
            struct rune rune = read_escape(str_between(slash, str_end(text)));
            if (rune.len == 0)
                return slash;
            done = (size_t)(slash - text.at) + rune.len;
        }
        text = str_after(text, MAX(done, stop));
    }
    return NULL;
}

void json_write_string(struct buf *out, struct str text) {
    buf_append(out, STR("\""));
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
    buf_append(out, STR("\""));
}
