#include "tokens/estimate.h"

#include "base/json.h"
#include "base/random.h"

enum {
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

void sample_take(struct sample *sample, struct str text, uint64_t *random) {
    sample->text_bytes = text.len;
    if (text.len && text.len <= sizeof sample->bytes)
        memcpy(sample->bytes, text.at, text.len);
    size_t stride = text.len / SAMPLE_PIECES;
    for (size_t i = 0; i < SAMPLE_PIECES && text.len > sizeof sample->bytes; i++)
        memcpy(sample->bytes + i * SAMPLE_PIECE_BYTES,
               text.at + i * stride + random_below(random, stride - SAMPLE_PIECE_BYTES + 1),
               SAMPLE_PIECE_BYTES);
}

static int64_t scale(const struct sample *sample, int64_t count) {
    return count * (int64_t)MAX(sample->text_bytes, sizeof sample->bytes) / (int64_t)sizeof sample->bytes;
}

int64_t sample_guess(const struct sample *sample) {
    size_t len = MIN(sample->text_bytes, sizeof sample->bytes);
    return len ? 1 + scale(sample, count_parts(sample->bytes, len)) / PARTS : 0;
}

/* Appends the characters that a piece stands for. It may start and end in the middle of one, or of its
 * escape. */
static void decode(struct buf *out, struct str piece) {
    const char *slash = memchr(piece.at, '\\', MIN(piece.len, ESCAPED_RUNE_BYTES));
    if (slash && slash + 1 < str_end(piece) && slash[1] == 'u')
        piece = str_between(slash, str_end(piece));
    while (piece.len) {
        struct rune rune = piece.at[0] == '\\' ? json_read_escape(piece) : utf8_decode(piece);
        if (rune.len == 0 && piece.len < ESCAPED_RUNE_BYTES)
            return;
        if (rune.len && rune.code != UTF8_REPLACEMENT)
            utf8_append(out, rune.code);
        piece = str_after(piece, MAX(rune.len, 1));
    }
}

int64_t sample_count(const struct sample *sample, struct tokenizer *tokenizer) {
    struct buf text = {0};
    bool is_whole = sample->text_bytes <= sizeof sample->bytes;
    for (size_t i = 0; i < (is_whole ? 1 : SAMPLE_PIECES); i++)
        decode(&text, (struct str){sample->bytes + i * SAMPLE_PIECE_BYTES,
                                   is_whole ? sample->text_bytes : SAMPLE_PIECE_BYTES});
    int64_t count = tokenizer && !text.failure ? tokenizer_count(tokenizer, buf_str(&text)) : -1;
    buf_release(&text);
    int64_t cut_tokens = is_whole ? 0 : SAMPLE_PIECES / 2; /* the halves of a word count twice */
    return count > cut_tokens ? scale(sample, count - cut_tokens) : sample_guess(sample);
}

int64_t tokens_estimate(struct str text) {
    struct sample sample;
    sample_take(&sample, text, &(uint64_t){0});
    return sample_guess(&sample);
}
