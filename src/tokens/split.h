/* The first step of tokenizing: cutting text into pieces that no token spans. */
#ifndef WEIR_TOKENS_SPLIT_H
#define WEIR_TOKENS_SPLIT_H

#include "tokens/tables.h"
#include "tokens/tokens.h"

enum {
    BLOCK_BYTES = 64,
    BATCH_PIECES = 1024,
};

/* Piece i is from bounds[i] up to bounds[i + 1]. */
struct batch {
    size_t count;
    uint32_t bounds[1 + BATCH_PIECES + 2 * BLOCK_BYTES];
};

struct splitter {
    enum encoding encoding;
    const struct vocabulary *vocabulary;
    bool is_vectorized;
    struct str text;
    uint32_t done;
    uint32_t match_end; /* of the pattern's match that `done` is inside, if it is past `done` */
};

/* Returns false at the end of the text. */
bool splitter_next(struct splitter *splitter, struct batch *batch);

/* The length of the "'s", "'ll" or the like that the text starts with, or 0. */
size_t split_contraction(struct str text);

bool split_can_vectorize(void);

/* Adds pieces for as long as the text is plain ASCII and the batch has room. It may add none. */
void split_ascii(struct splitter *splitter, struct batch *batch);

#endif
