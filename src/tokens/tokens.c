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
    PHRASE_CACHE_SLOTS = 3072,
    PHRASE_BYTES = 316, /* enough for a table's rule, drawn with characters of three bytes */
    COUNT_SHIFT = 56,   /* a remembered word's spare byte is its count */
    QUEUED = 128,       /* in place of a count, this is added to the piece's index in the queue */
    GROUP_PIECES = 64,  /* as many as a uint64_t has bits */
    HUGE_PAGE_BYTES = 2 << 20,
};

/* A piece that is too long to be a word. */
struct phrase {
    uint16_t len, count;
    char text[PHRASE_BYTES];
};

/* New pieces, which wait to be merged together. It is empty between batches. */
struct queue {
    size_t count;
    struct str pieces[MERGE_LANES];
    uint32_t times_seen[MERGE_LANES];
};

struct tokenizer {
    struct word words[1 << WORD_CACHE_BITS];
    struct phrase phrases[PHRASE_CACHE_SLOTS];
    struct queue queue;
    struct splitter fresh; /* with no text yet */
    struct buf scratch;
};

_Static_assert(sizeof(struct tokenizer) <= HUGE_PAGE_BYTES, "a tokenizer fits in one huge page");

const char *const encoding_names[] = {"o200k_base", "cl100k_base", NULL};

/* A few hundred words touch most of the caches' pages, and faulting those in one by one takes longer than
 * counting does. So this asks for one huge page, or else for all the small ones at once. */
static struct tokenizer *map_tokenizer(void) {
    char *room = mmap(NULL, 2 * HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t skipped = -(uintptr_t)room % HUGE_PAGE_BYTES;
    char *page = room + skipped;
    if (skipped)
        munmap(room, skipped);
    munmap(page + HUGE_PAGE_BYTES, HUGE_PAGE_BYTES - skipped);
    madvise(page, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#ifdef MADV_POPULATE_WRITE
    madvise(page, sizeof(struct tokenizer), MADV_POPULATE_WRITE);
#endif
    return (void *)page;
}

struct tokenizer *tokenizer_new(enum encoding encoding, bool portable) {
    struct tokenizer *tokenizer = map_tokenizer();
    if (!tokenizer)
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
    munmap(tokenizer, HUGE_PAGE_BYTES);
}

static inline struct str piece_at(const char *text, const struct batch *batch, size_t index) {
    return (struct str){text + batch->bounds[index], batch->bounds[index + 1] - batch->bounds[index]};
}

static inline struct word front_of(struct str piece) {
    return word_of(piece.at, MIN(piece.len, WORD_BYTES));
}

static inline struct word *word_slot(struct tokenizer *tokenizer, struct word word) {
    return &tokenizer->words[word_hash(word) % COUNT_OF(tokenizer->words)];
}

static inline struct phrase *phrase_slot(struct tokenizer *tokenizer, struct str piece) {
    return &tokenizer->phrases[XXH3_64bits(piece.at, piece.len) % PHRASE_CACHE_SLOTS];
}

/* 0 unless the slot holds the word. */
static inline uint64_t remembered_count(const struct word *slot, struct word word) {
    uint64_t differences = (slot->low ^ word.low) | (slot->high ^ word.high) << (64 - COUNT_SHIFT);
    return slot->high >> COUNT_SHIFT & -(uint64_t)(differences == 0);
}

/* 0 if it isn't remembered. */
static inline size_t recall(struct tokenizer *tokenizer, struct str piece) {
    if (piece.len <= WORD_BYTES)
        return remembered_count(word_slot(tokenizer, front_of(piece)), front_of(piece));
    const struct phrase *slot = phrase_slot(tokenizer, piece);
    return str_equal((struct str){slot->text, slot->len}, piece) ? slot->count : 0;
}

static inline void remember(struct tokenizer *tokenizer, struct str piece, uint64_t count) {
    if (piece.len <= WORD_BYTES) {
        struct word word = word_of(piece.at, piece.len);
        *word_slot(tokenizer, word) = (struct word){word.low, word.high | count << COUNT_SHIFT};
        return;
    }
    struct phrase *slot = phrase_slot(tokenizer, piece);
    memcpy(slot->text, piece.at, piece.len);
    slot->len = (uint16_t)piece.len;
    slot->count = (uint16_t)count;
}

static size_t count_long(struct tokenizer *tokenizer, struct str piece) {
    bool fits = piece.len <= PHRASE_BYTES;
    size_t count = fits ? recall(tokenizer, piece) : 0;
    if (count)
        return count;
    count = merge_piece(tokenizer->fresh.vocabulary, piece, &tokenizer->scratch, NULL);
    if (fits)
        remember(tokenizer, piece, count);
    return count;
}

static size_t count_queue(struct tokenizer *tokenizer) {
    struct queue *queue = &tokenizer->queue;
    unsigned char counts[MERGE_LANES];
    size_t total = 0;
    merge_count_short(tokenizer->fresh.vocabulary, queue->pieces, queue->count, counts);
    for (size_t i = 0; i < queue->count; i++) {
        remember(tokenizer, queue->pieces[i], counts[i]);
        total += (size_t)counts[i] * queue->times_seen[i];
    }
    queue->count = 0;
    return total;
}

static inline bool spells(struct str piece, const struct word *token) {
    struct word word = front_of(piece);
    return piece.len <= WORD_BYTES && token->low == word.low && token->high == word.high;
}

/* Returns what to add to the total now, which leaves out whatever is still queued. `candidate` is the one
 * token that the piece could be. */
static size_t count_miss(struct tokenizer *tokenizer, struct str piece, const struct word *candidate) {
    if (piece.len > SHORT_PIECE_BYTES)
        return count_long(tokenizer, piece);
    if (spells(piece, candidate)) {
        remember(tokenizer, piece, 1);
        return 1;
    }
    struct queue *queue = &tokenizer->queue;
    size_t count = recall(tokenizer, piece); /* it may be a phrase, or have come earlier in this batch */
    if (count >= QUEUED) {
        queue->times_seen[count - QUEUED]++;
        return 0;
    }
    if (count)
        return count;
    remember(tokenizer, piece, QUEUED + queue->count);
    queue->pieces[queue->count] = piece;
    queue->times_seen[queue->count++] = 1;
    return queue->count == MERGE_LANES ? count_queue(tokenizer) : 0;
}

/* Adds the counts of the remembered words among the pieces from `first`, and returns a bit for each other. */
static inline uint64_t count_hits(struct tokenizer *tokenizer, const char *text, const struct batch *batch,
                                  size_t first, size_t *total) {
    static const struct word empty;
    struct word words[GROUP_PIECES];
    const struct word *slots[GROUP_PIECES];
    size_t piece_count = MIN(GROUP_PIECES, batch->count - first);
    for (size_t i = 0; i < piece_count; i++) {
        struct str piece = piece_at(text, batch, first + i);
        struct word word = front_of(piece);
        const struct word *slot = word_slot(tokenizer, word);
        __builtin_prefetch(slot);
        words[i] = word;
        slots[i] = piece.len <= WORD_BYTES ? slot : &empty;
    }
    uint64_t missed = 0;
    for (size_t i = piece_count; i--;) {
        uint64_t count = remembered_count(slots[i], words[i]);
        *total += count;
        missed = 2 * missed + (count == 0);
    }
    return missed;
}

static size_t count_batch(struct tokenizer *tokenizer, const char *text, const struct batch *batch) {
    struct str misses[COUNT_OF(batch->bounds)];
    size_t total = 0, miss_count = 0;
    for (size_t first = 0; first < batch->count; first += GROUP_PIECES)
        for (uint64_t missed = count_hits(tokenizer, text, batch, first, &total); missed;
             missed &= missed - 1)
            misses[miss_count++] = piece_at(text, batch, first + __builtin_ctzll(missed));

    const struct vocabulary *vocabulary = tokenizer->fresh.vocabulary;
    const struct word *candidates[COUNT_OF(batch->bounds)];
    for (size_t i = 0; i < miss_count; i++) {
        uint64_t hash = word_hash(front_of(misses[i]));
        candidates[i] = vocabulary_slot(vocabulary, &vocabulary->words, hash, sizeof(struct word));
        __builtin_prefetch(candidates[i]);
    }
    for (size_t i = 0; i < miss_count; i++)
        total += count_miss(tokenizer, misses[i], candidates[i]);
    return total + count_queue(tokenizer);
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
