/* Counting. Most pieces have been seen before, so most of the work is looking them up, a batch at a time and
 * without branches, which lets the processor wait for many cache lines at once. */
#include "tokens/tokens.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "tokens/merge.h"
#include "tokens/split.h"

enum {
    WORD_CACHE_BITS = 16,
    PHRASE_CACHE_SLOTS = 4096,
    COUNT_SHIFT = 56, /* a remembered word's spare byte is its count */
};

struct phrase {
    char text[62];
    unsigned char len, count;
};

struct tokenizer {
    struct word words[1 << WORD_CACHE_BITS];
    struct phrase phrases[PHRASE_CACHE_SLOTS];
    struct splitter fresh; /* with no text yet */
    struct buf scratch;
};

const char *const encoding_names[] = {"o200k_base", "cl100k_base", NULL};

struct tokenizer *tokenizer_new(enum encoding encoding, bool portable) {
    /* Mapped, because the pages then cost nothing until they are used. */
    struct tokenizer *tokenizer =
        mmap(NULL, sizeof *tokenizer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (tokenizer == MAP_FAILED)
        return NULL;
    tokenizer->fresh = (struct splitter){
        .encoding = encoding,
        .vocabulary = encoding == ENCODING_O200K ? &o200k_base_vocabulary : &cl100k_base_vocabulary,
        .is_vectorized = !portable && split_can_vectorize(),
    };
    return tokenizer;
}

void tokenizer_free(struct tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    buf_release(&tokenizer->scratch);
    munmap(tokenizer, sizeof *tokenizer);
}

static inline struct str piece_at(const char *text, const struct batch *batch, size_t index) {
    return (struct str){text + batch->bounds[index], batch->bounds[index + 1] - batch->bounds[index]};
}

static inline struct word *cache_slot(struct tokenizer *tokenizer, uint64_t hash) {
    return &tokenizer->words[hash % COUNT_OF(tokenizer->words)];
}

/* 0 unless the slot holds the word. */
static inline uint64_t remembered_count(const struct word *slot, struct word word) {
    uint64_t differences = (slot->low ^ word.low) | (slot->high ^ word.high) << (64 - COUNT_SHIFT);
    return slot->high >> COUNT_SHIFT & -(uint64_t)(differences == 0);
}

static size_t count_by_merging(struct tokenizer *tokenizer, struct str piece) {
    return merge_piece(tokenizer->fresh.vocabulary, piece, &tokenizer->scratch, NULL);
}

static size_t count_phrase(struct tokenizer *tokenizer, struct str piece) {
    if (piece.len > sizeof tokenizer->phrases->text)
        return count_by_merging(tokenizer, piece);
    struct phrase *slot = &tokenizer->phrases[XXH3_64bits(piece.at, piece.len) % PHRASE_CACHE_SLOTS];
    if (slot->count == 0 || !str_equal((struct str){slot->text, slot->len}, piece)) {
        memcpy(slot->text, piece.at, piece.len);
        slot->len = (unsigned char)piece.len;
        slot->count = (unsigned char)count_by_merging(tokenizer, piece);
    }
    return slot->count;
}

static size_t count_word(struct tokenizer *tokenizer, struct str piece, const struct word *in_vocabulary) {
    struct word word = word_of(piece.at, piece.len), *slot = cache_slot(tokenizer, word_hash(word));
    uint64_t count = remembered_count(slot, word); /* it may have come earlier in this batch */
    if (count == 0) {
        count = in_vocabulary->low == word.low && in_vocabulary->high == word.high
                    ? 1
                    : count_by_merging(tokenizer, piece);
        *slot = (struct word){word.low, word.high | count << COUNT_SHIFT};
    }
    return count;
}

static size_t count_batch(struct tokenizer *tokenizer, const char *text, const struct batch *batch) {
    uint16_t misses[COUNT_OF(batch->bounds)];
    size_t total = 0, miss_count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct str piece = piece_at(text, batch, i);
        struct word word = word_of(piece.at, MIN(piece.len, WORD_BYTES));
        uint64_t count = remembered_count(cache_slot(tokenizer, word_hash(word)), word) &
                         -(uint64_t)(piece.len <= WORD_BYTES);
        total += count;
        misses[miss_count] = (uint16_t)i;
        miss_count += count == 0;
    }

    const struct vocabulary *vocabulary = tokenizer->fresh.vocabulary;
    const struct word *candidates[COUNT_OF(batch->bounds)];
    for (size_t i = 0; i < miss_count; i++) {
        struct str piece = piece_at(text, batch, misses[i]);
        uint64_t hash = word_hash(word_of(piece.at, MIN(piece.len, WORD_BYTES)));
        candidates[i] = vocabulary_slot(vocabulary, &vocabulary->words, hash, sizeof(struct word));
        __builtin_prefetch(candidates[i]);
    }
    for (size_t i = 0; i < miss_count; i++) {
        struct str piece = piece_at(text, batch, misses[i]);
        total += piece.len > WORD_BYTES ? count_phrase(tokenizer, piece)
                                        : count_word(tokenizer, piece, candidates[i]);
    }
    return total;
}

static size_t encode_batch(struct tokenizer *tokenizer, const char *text, const struct batch *batch,
                           struct buf *tokens) {
    size_t total = 0;
    for (size_t i = 0; i < batch->count; i++)
        total +=
            merge_piece(tokenizer->fresh.vocabulary, piece_at(text, batch, i), &tokenizer->scratch, tokens);
    return total;
}

int64_t tokenizer_encode(struct tokenizer *tokenizer, struct str text, struct buf *tokens) {
    CHECK(text.len <= INT32_MAX);
    struct splitter splitter = tokenizer->fresh;
    struct batch batch;
    size_t total = 0;
    for (splitter.text = text; splitter_next(&splitter, &batch);)
        total += tokens ? encode_batch(tokenizer, text.at, &batch, tokens)
                        : count_batch(tokenizer, text.at, &batch);
    if (!tokenizer->scratch.failure && !(tokens && tokens->failure))
        return (int64_t)total;
    buf_release(&tokenizer->scratch);
    return -1;
}

int64_t tokenizer_count(struct tokenizer *tokenizer, struct str text) {
    return tokenizer_encode(tokenizer, text, NULL);
}

size_t tokens_settled_length(struct str text) {
    /* No piece runs on from a letter or digit into a space, or from a line end into a letter. */
    for (size_t at = text.len; at-- > 1;) {
        unsigned char before = (unsigned char)text.at[at - 1], after = (unsigned char)text.at[at];
        bool is_chinese = after >= 0xE4 && after <= 0xE9;
        bool starts_word = is_chinese || (after < 0x80 && rune_classes[after] & (RUNE_UPPER | RUNE_LOWER));
        bool ends_word = before < 0x80 && rune_classes[before] & (RUNE_UPPER | RUNE_LOWER | RUNE_NUMBER);
        if ((ends_word && after == ' ') || (before == '\n' && starts_word))
            return at;
    }
    return 0;
}
