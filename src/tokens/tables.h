/* The layout of the tokenizer's tables. They are made at build time, from data/tokenizers, and used where
 * they lie in the binary. */
#ifndef WEIR_TOKENS_TABLES_H
#define WEIR_TOKENS_TABLES_H

#include <endian.h>
#include <stdalign.h>

#include "base/money.h"

/* What the encodings' patterns tell apart. A table has one of these for each code point. */
enum rune_class {
    RUNE_UPPER = 1,
    RUNE_LOWER = 2,
    RUNE_CASELESS = 4, /* a letter, such as a Chinese character */
    RUNE_MARK = 8,
    RUNE_NUMBER = 16,
    RUNE_BLANK = 32,
    RUNE_LINE_END = 64,
    RUNE_SYMBOL = 128, /* anything else */
};

enum {
    RUNE_CODES = 0x110000,
    TOKEN_BITS = 18,
    NO_TOKEN = (1 << TOKEN_BITS) - 1,
    WORD_BYTES = 15,
    JOIN_HASH_BITS = 20,
};

/* Up to WORD_BYTES of text, inverted and filled out with zeros. UTF-8 has no 0xFF, so that also fixes the
 * length. The last byte is spare. */
struct word {
    alignas(16) uint64_t low;
    uint64_t high;
};

static inline uint64_t eight_bytes(const void *at) {
    uint64_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return le64toh(bytes);
}

/* Sixteen bytes must be readable. */
static inline struct word word_of(const char *text, size_t len) {
    static const unsigned char ones_then_zeros[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                      255, 255, 255, 255, 255, 255, 255};
    const unsigned char *kept = ones_then_zeros + WORD_BYTES - len;
    return (struct word){~eight_bytes(text) & eight_bytes(kept),
                         ~eight_bytes(text + 8) & eight_bytes(kept + 8)};
}

static inline uint64_t word_hash(struct word word) {
    uint64_t low = word.low ^ UINT64_C(0x2D358DCCAA6C78A5), high = word.high ^ UINT64_C(0x8BB84B93962EACC9);
    return low * high ^ (uint64_t)(__extension__(unsigned __int128) low * high >> 64);
}

static inline uint64_t pair_of(uint32_t left, uint32_t right) {
    return (uint64_t)left << TOKEN_BITS | right;
}

static inline uint64_t pair_hash(uint64_t pair) {
    return pair * UINT64_C(0x9E3779B97F4A7C15);
}

/* A perfect hash: a key's group has a pilot, chosen so that no two keys share a slot. */
struct perfect_hash {
    uint32_t groups, slots;
    uint32_t pilots_at, slots_at; /* from the start of the vocabulary */
};

static inline uint32_t perfect_group(const struct perfect_hash *table, uint64_t hash) {
    return (uint32_t)((hash >> 32) * table->groups >> 32);
}

static inline uint32_t perfect_slot(const struct perfect_hash *table, uint64_t hash, uint16_t pilot) {
    uint64_t mixed =
        (hash ^ hash >> 29) * (UINT64_C(0xBF58476D1CE4E5B9) + pilot * UINT64_C(0x94D049BB133111EA));
    return (uint32_t)((mixed >> 32) * table->slots >> 32);
}

/* Each of `left` and `right` is one to four bytes, as a little-endian number. */
static inline uint32_t join_bit(uint32_t left, uint32_t right) {
    return (uint32_t)(((uint64_t)left << 32 | right) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - JOIN_HASH_BITS));
}

/* A token's number is also its rank: of all the merges that could be made, the lowest comes first. */
struct vocabulary {
    struct perfect_hash words; /* of struct word: the tokens that are short enough */
    struct perfect_hash pairs; /* of uint64_t: two tokens, and in the low bits the one that they merge into */
    uint32_t byte_tokens[256];
    uint32_t byte_pairs[256][256];
    /* Where some token spans the gap between two characters. A token may start or end inside a character, so
     * there are bits for two whole ones, for a whole one and a first byte, and for a last byte and a first. A
     * bit that is set by chance only costs time. */
    uint8_t joins[(1 << JOIN_HASH_BITS) / 8];
};

static inline const void *vocabulary_slot(const struct vocabulary *vocabulary,
                                          const struct perfect_hash *table, uint64_t hash,
                                          size_t slot_bytes) {
    const char *base = (const char *)vocabulary;
    const uint16_t *pilots = (const void *)(base + table->pilots_at);
    return base + table->slots_at +
           slot_bytes * perfect_slot(table, hash, pilots[perfect_group(table, hash)]);
}

extern const struct vocabulary cl100k_base_vocabulary, o200k_base_vocabulary;
extern const unsigned char rune_classes[RUNE_CODES];

#endif
