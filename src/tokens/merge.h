/* The second step of tokenizing: merging a piece's bytes, lowest rank first. */
#ifndef WEIR_TOKENS_MERGE_H
#define WEIR_TOKENS_MERGE_H

#include "base/buf.h"
#include "tokens/tables.h"

enum {
    SHORT_PIECE_BYTES = 62,
    MERGE_LANES = 64,
};

/* Counts the tokens of up to MERGE_LANES pieces, none empty or over SHORT_PIECE_BYTES. Merging mostly waits
 * for memory, so it is much faster to do many side by side. */
void merge_count_short(const struct vocabulary *vocabulary, const struct str *pieces, size_t piece_count,
                       unsigned char *counts);

/* Returns the number of tokens, and appends them to `tokens` unless that is NULL. Time is nearly linear in
 * the piece's length, and memory doesn't grow with it. If `scratch` fails, so has the result. */
size_t merge_piece(const struct vocabulary *vocabulary, struct str piece, struct buf *scratch,
                   struct buf *tokens);

#endif
