/* The patterns of split.c for ASCII alone, 64 bytes at a time. Each mask has a bit for each byte, the first
 * byte's lowest, so `mask << 1` marks the bytes that follow. Every block starts where a piece does, and so
 * needs to know nothing of the one before. */
#include "tokens/split.h"

#ifdef __x86_64__

#include <immintrin.h>

#define VECTORIZED __attribute__((target("avx2,bmi,bmi2,popcnt")))

bool split_can_vectorize(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
}

struct block {
    __m256i low, high;
};

VECTORIZED static inline uint64_t top_bits(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

VECTORIZED static inline uint64_t equal_to(struct block block, char byte) {
    return top_bits(_mm256_cmpeq_epi8(block.low, _mm256_set1_epi8(byte)),
                    _mm256_cmpeq_epi8(block.high, _mm256_set1_epi8(byte)));
}

/* Shifts the range to the bottom of the signed bytes, where one comparison finds it. */
VECTORIZED static inline uint64_t between(struct block block, char first, char last) {
    __m256i shift = _mm256_set1_epi8((char)(128 - first)), top = _mm256_set1_epi8((char)(last - first - 127));
    return top_bits(_mm256_cmpgt_epi8(top, _mm256_add_epi8(block.low, shift)),
                    _mm256_cmpgt_epi8(top, _mm256_add_epi8(block.high, shift)));
}

static inline uint64_t run_starts(uint64_t mask) {
    return mask & ~(mask << 1);
}

static inline uint64_t digit_starts(uint64_t digits) {
    uint64_t starts = 0, after_two = digits & digits << 1 & digits << 2;
    for (uint64_t group = run_starts(digits); group; group = group << 3 & after_two)
        starts |= group;
    return starts;
}

/* A run of white space is cut after its last line end, and before its last blank. */
static inline uint64_t white_starts(uint64_t white, uint64_t line_ends) {
    uint64_t blanks = white & ~line_ends, before_line_end = 0;
    for (uint64_t more = blanks & line_ends >> 1; more; more = blanks & more >> 1)
        before_line_end |= more;
    return run_starts(white) | (blanks & line_ends << 1 & ~before_line_end) | (blanks & ~(white >> 1));
}

/* In cl100k_base a contraction is a piece, and in o200k_base it ends the word before it. */
static inline uint64_t mend_contractions(const char *text, uint64_t starts, uint64_t apostrophes,
                                         bool is_o200k) {
    while (apostrophes) {
        int at = __builtin_ctzll(apostrophes);
        size_t len = split_contraction((struct str){text + at, 3});
        uint64_t own = ((UINT64_C(1) << len) - 1) << at, after = len ? UINT64_C(1) << len << at : 0;
        starts = (is_o200k ? starts & ~own : starts) | after;
        apostrophes &= apostrophes - 1;
        apostrophes &= is_o200k ? ~after : UINT64_MAX;
    }
    return starts;
}

/* Where pieces start, after the first, as far as that is certain. */
VECTORIZED static inline uint64_t find_starts(const char *text, bool is_o200k) {
    struct block block = {_mm256_loadu_si256((const void *)text),
                          _mm256_loadu_si256((const void *)(text + 32))};
    uint64_t upper = between(block, 'A', 'Z'), lower = between(block, 'a', 'z'),
             digits = between(block, '0', '9');
    uint64_t spaces = equal_to(block, ' '), line_ends = equal_to(block, '\n') | equal_to(block, '\r');
    uint64_t letters = upper | lower, white = spaces | between(block, '\t', '\r'),
             symbols = ~(letters | digits | white);

    /* Symbols take the line ends after them. Adding a run's first bit to it clears the run. */
    uint64_t trailers = line_ends | (is_o200k ? equal_to(block, '/') : 0),
             first_trailers = line_ends & symbols << 1;
    trailers = (trailers & ~(trailers + first_trailers)) | first_trailers;
    symbols &= ~trailers;
    white &= ~trailers;
    line_ends &= ~trailers;

    uint64_t symbol_starts = run_starts(symbols) & ~(spaces << 1),
             prefixes = symbol_starts | (white & ~line_ends);
    uint64_t starts = symbol_starts | (run_starts(letters) & ~(prefixes << 1)) | digit_starts(digits) |
                      white_starts(white, line_ends) | (is_o200k ? upper & lower << 1 : 0);
    uint64_t apostrophes = equal_to(block, '\'') & (is_o200k ? letters << 1 : symbol_starts);
    starts = mend_contractions(text, starts, apostrophes, is_o200k);

    /* A start depends on the next two bytes or, in white space, on where the run ends. */
    uint64_t outside_ascii = top_bits(block.low, block.high),
             known = _blsmsk_u64(outside_ascii) & ~outside_ascii;
    uint64_t up_to_white = UINT64_MAX >> __builtin_clzll((known & ~white) << 1 | 1);
    return starts & known >> 2 & (~white >> 63 && !outside_ascii ? UINT64_MAX : up_to_white) & ~UINT64_C(1);
}

VECTORIZED static inline void split_blocks(struct splitter *splitter, struct batch *batch, bool is_o200k) {
    uint32_t done = splitter->done;
    size_t count = batch->count;
    while (count < BATCH_PIECES && done + BLOCK_BYTES < splitter->text.len) {
        uint64_t starts = find_starts(splitter->text.at + done, is_o200k);
        if (!starts)
            break;
        /* Writing too many, in fixed groups, spares a branch that can't be predicted. */
        uint32_t *bound = batch->bounds + count + 1, base = done;
        count += (size_t)__builtin_popcountll(starts);
        done += 63 - (uint32_t)__builtin_clzll(starts);
        do {
#pragma GCC unroll 16
            for (int i = 0; i < 16; i++, starts = _blsr_u64(starts))
                *bound++ = base + (uint32_t)_tzcnt_u64(starts);
        } while (starts);
    }
    batch->count = count;
    splitter->done = done;
}

VECTORIZED void split_ascii(struct splitter *splitter, struct batch *batch) {
    if (splitter->encoding == ENCODING_O200K)
        split_blocks(splitter, batch, true);
    else
        split_blocks(splitter, batch, false);
}

#else

bool split_can_vectorize(void) {
    return false;
}

void split_ascii(struct splitter *splitter, struct batch *batch) {
    (void)splitter, (void)batch;
}

#endif
