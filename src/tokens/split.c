/* The encodings' patterns, matched a character at a time. For cl100k_base:
 *
 *     '(?i:[sdmt]|ll|ve|re) | [^\r\n\p{L}\p{N}]?+\p{L}++ | \p{N}{1,3}+ | [ ]?[^\s\p{L}\p{N}]++[\r\n]*+
 *     | \s++$ | \s*[\r\n] | \s+(?!\S) | \s
 *
 * For o200k_base, where UP is [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}] and LOW is [\p{Ll}\p{Lm}\p{Lo}\p{M}]:
 *
 *     [^\r\n\p{L}\p{N}]?UP*LOW+CONTRACTION? | [^\r\n\p{L}\p{N}]?UP+LOW*CONTRACTION? | \p{N}{1,3}
 *     | [ ]?[^\s\p{L}\p{N}]+[\r\n/]* | \s*[\r\n]+ | \s+(?!\S) | \s+
 */
#include "tokens/split.h"

enum {
    LETTER = RUNE_UPPER | RUNE_LOWER | RUNE_CASELESS,
    EITHER_CASE = RUNE_CASELESS | RUNE_MARK,
    WHITE = RUNE_BLANK | RUNE_LINE_END,
    PUNCTUATION = RUNE_SYMBOL | RUNE_MARK,
    PREFIX = PUNCTUATION | RUNE_BLANK,
    LONGEST_NUMBER = 3,
};

struct step {
    const char *next;
    unsigned class; /* 0 at the end of the text */
};

static inline struct step step(const char *at, const char *end) {
    const unsigned char *bytes = (const unsigned char *)at;
    if (at >= end)
        return (struct step){at, 0};
    if (bytes[0] < 0x80)
        return (struct step){at + 1, rune_classes[bytes[0]]};
    uint32_t two = (bytes[0] & 0x1FU) << 6 | (bytes[1] & 0x3FU), three = two << 6 | (bytes[2] & 0x3FU);
    if (bytes[0] < 0xE0)
        return (struct step){at + 2, rune_classes[two]};
    if (bytes[0] < 0xF0)
        return (struct step){at + 3, rune_classes[three]};
    return (struct step){at + 4, rune_classes[((three & 0x7FFFU) << 6 | (bytes[3] & 0x3FU)) % RUNE_CODES]};
}

static inline const char *skip(const char *at, const char *end, unsigned classes) {
    for (struct step next; (next = step(at, end)).class & classes;)
        at = next.next;
    return at;
}

size_t split_contraction(struct str text) {
    if (text.len < 2 || text.at[0] != '\'')
        return 0;
    int first = text.at[1] | 0x20, second = text.len > 2 ? text.at[2] | 0x20 : 0;
    if (first == 's' || first == 't' || first == 'm' || first == 'd')
        return 2;
    bool is_long = (first == 'l' && second == 'l') || ((first == 'v' || first == 'r') && second == 'e');
    return is_long || str_starts_with(text, STR("'\u017F")) ? 3 : 0; /* the long s is an "s" in any case */
}

/* Each of these returns the end of its match, which is `at` if there is none. */
static const char *match_cl100k_word(const char *at, const char *end, struct step first) {
    size_t contraction = split_contraction(str_between(at, end));
    if (contraction)
        return at + contraction;
    const char *letters = first.class & PREFIX ? first.next : at, *word_end = skip(letters, end, LETTER);
    return word_end > letters ? word_end : at;
}

static const char *match_o200k_word(const char *at, const char *end, struct step first) {
    const char *letters = first.class & PREFIX ? first.next : at, *word_end = letters;
    const char *last_either = first.class == RUNE_MARK ? first.next : NULL;
    struct step next;
    while ((next = step(word_end, end)).class & (RUNE_UPPER | EITHER_CASE)) {
        word_end = next.next;
        last_either = next.class == RUNE_UPPER ? last_either : word_end;
    }
    /* With no small letter to follow, the pattern gives capitals back until it has something that can pass
     * for one. */
    if (next.class == RUNE_LOWER)
        word_end = skip(next.next, end, RUNE_LOWER | EITHER_CASE);
    else if (last_either)
        word_end = last_either;
    else if (word_end == letters)
        return at;
    return word_end + split_contraction(str_between(word_end, end));
}

static const char *match_white_space(const char *at, const char *end, enum encoding encoding) {
    const char *last = at, *run_end = at, *line_end = NULL;
    for (struct step next; (next = step(run_end, end)).class & WHITE; run_end = next.next) {
        last = run_end;
        line_end = next.class == RUNE_LINE_END ? next.next : line_end;
    }
    if (line_end && (run_end < end || encoding == ENCODING_O200K))
        return line_end;
    return run_end == end || last == at ? run_end : last;
}

static const char *match(const char *at, const char *end, enum encoding encoding) {
    struct step first = step(at, end);
    const char *stop =
        encoding == ENCODING_O200K ? match_o200k_word(at, end, first) : match_cl100k_word(at, end, first);
    if (stop > at)
        return stop;
    if (first.class == RUNE_NUMBER) {
        for (int i = 1; i < LONGEST_NUMBER && step(first.next, end).class == RUNE_NUMBER; i++)
            first = step(first.next, end);
        return first.next;
    }
    const char *symbols = *at == ' ' ? at + 1 : at;
    stop = skip(symbols, end, PUNCTUATION);
    if (stop == symbols)
        return match_white_space(at, end, encoding);
    while (stop < end && (*stop == '\r' || *stop == '\n' || (*stop == '/' && encoding == ENCODING_O200K)))
        stop++;
    return stop;
}

struct character {
    uint32_t bytes, len;
};

static inline struct character character_at(const char *at) {
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    unsigned lead = (unsigned char)*at, len = 1U + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    return (struct character){le32toh(bytes) & UINT32_MAX >> (32 - 8 * len), len};
}

static inline unsigned has_join(const struct vocabulary *vocabulary, uint32_t left, uint32_t right) {
    uint32_t bit = join_bit(left, right);
    return vocabulary->joins[bit / 8] >> bit % 8 & 1U;
}

/* A sentence of Chinese is one match, and is never seen twice. Most of its gaps are ones that no token spans,
 * and the short runs between those repeat as words do. This goes as far as the first block that has a cut. */
static void cut_match(struct splitter *splitter, struct batch *batch) {
    const struct vocabulary *vocabulary = splitter->vocabulary;
    const char *text = splitter->text.at;
    uint32_t at = splitter->done;
    struct character left = character_at(text + at);
    uint64_t cuts = 0; /* a bit for each byte from `base` */
    uint32_t base = 0;
    for (at += left.len; at < splitter->match_end && !cuts;) {
        base = at;
        for (uint32_t end = MIN(splitter->match_end, base + BLOCK_BYTES); at < end;) {
            struct character right = character_at(text + at);
            unsigned joined = has_join(vocabulary, left.bytes, right.bytes) |
                              has_join(vocabulary, left.bytes, right.bytes & 0xFF) |
                              has_join(vocabulary, (unsigned char)text[at - 1], right.bytes & 0xFF);
            cuts |= (uint64_t)!joined << (at - base);
            at += right.len;
            left = right;
        }
    }
    size_t count = batch->count;
    for (; cuts; cuts &= cuts - 1)
        batch->bounds[++count] = base + (uint32_t)__builtin_ctzll(cuts);
    if (at == splitter->match_end)
        batch->bounds[++count] = at;
    batch->count = count;
    splitter->done = batch->bounds[count];
}

/* Whether a match that is not short has a character of three or four bytes near its end. */
static bool is_worth_cutting(const char *start, const char *end) {
    return end - start > 6 && ((unsigned char)end[-3] >= 0xE0 || (unsigned char)end[-4] >= 0xE0 ||
                               (unsigned char)start[1] >= 0xE0 || (unsigned char)start[0] >= 0xE0);
}

bool splitter_next(struct splitter *splitter, struct batch *batch) {
    struct str text = splitter->text;
    batch->count = 0;
    batch->bounds[0] = splitter->done;
    while (batch->count < BATCH_PIECES && splitter->done < text.len) {
        if (splitter->done < splitter->match_end) {
            cut_match(splitter, batch);
            continue;
        }
        if (splitter->is_vectorized &&
            (unsigned char)(text.at[splitter->done] | text.at[splitter->done + 3]) < 0x80)
            split_ascii(splitter, batch);
        const char *start = text.at + splitter->done, *end = match(start, str_end(text), splitter->encoding);
        splitter->match_end = (uint32_t)(end - text.at);
        if (!is_worth_cutting(start, end))
            batch->bounds[++batch->count] = splitter->done = splitter->match_end;
    }
    return batch->count > 0;
}
