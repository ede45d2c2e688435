#include "tokens/estimate.h"

enum {
    SAMPLES = 8,
    SAMPLE_BYTES = 40,
    PARTS = 16, /* of a token */
    ESCAPED_RUNE_BYTES = sizeof "\\u4e2d" - 1,
};

enum class {
    MARK,
    LOWER,
    UPPER,
    DIGIT,
    SPACE,
    TRAILING, /* bytes of UTF-8 */
    NARROW,   /* starts a letter of Greek, Cyrillic and the like */
    WIDE,     /* starts a Chinese character, an emoji and the like */
    CLASSES,
};

__extension__ static const unsigned char classes[256] = {
    ['a' ... 'z'] = LOWER,      ['A' ... 'Z'] = UPPER,    ['0' ... '9'] = DIGIT,  [' '] = SPACE,
    [0x80 ... 0xBF] = TRAILING, [0xC0 ... 0xDF] = NARROW, [0xE0 ... 0xFF] = WIDE,
};

/* What a byte adds, by the class of the byte before it and its own. Tokens mostly start where the class
 * changes. */
static const unsigned char parts[CLASSES][CLASSES] = {
    [MARK] = {4, 8, 12, 16, 0, 0, 8, 12},
    [LOWER] = {14, 1, 16, 16, 0, 0, 10, 12},
    [UPPER] = {14, 1, 5, 16, 0, 0, 10, 12},
    [DIGIT] = {14, 16, 16, 4, 0, 0, 16, 12},
    [SPACE] = {14, 12, 14, 30, 2, 0, 12, 16},
    [TRAILING] = {14, 8, 16, 16, 0, 0, 3, 12},
    [NARROW] = {0},
    [WIDE] = {0},
};

/* Of the bytes after the first. */
static int64_t count_parts(const char *text, size_t len) {
    int64_t sum = 0;
    unsigned before = classes[(unsigned char)text[0]];
    for (size_t i = 1; i < len; i++) {
        unsigned class = classes[(unsigned char)text[i]];
        if (text[i] == '\\' && i + 1 < len && text[i + 1] == 'u') {
            sum += parts[before][i + 2 < len && text[i + 2] == '0' ? NARROW : WIDE];
            before = TRAILING;
            i += ESCAPED_RUNE_BYTES - 1;
            continue;
        }
        sum += parts[before][class];
        before = class;
    }
    return sum;
}

int64_t tokens_estimate(struct str text) {
    if (text.len == 0)
        return 0;
    if (text.len <= SAMPLES * (SAMPLE_BYTES + 1))
        return 1 + count_parts(text.at, text.len) / PARTS;

    int64_t sum = 0;
    size_t stride = text.len / SAMPLES;
    for (size_t i = 0; i < SAMPLES; i++)
        sum += count_parts(text.at + i * stride + (stride - SAMPLE_BYTES - 1) / 2, SAMPLE_BYTES + 1);
    return 1 + sum * (int64_t)text.len / (SAMPLES * SAMPLE_BYTES * PARTS);
}
