/* The second step of tokenizing: merging a piece's bytes, lowest rank first. */
#ifndef WEIR_TOKENS_MERGE_H
#define WEIR_TOKENS_MERGE_H

#include "base/buf.h"
#include "tokens/tables.h"

/* Returns the number of tokens, and appends them to `tokens` unless that is NULL. Time is nearly linear in
 * the piece's length, and memory doesn't grow with it. If `scratch` fails, so has the result. */
size_t merge_piece(const struct vocabulary *vocabulary, struct str piece, struct buf *scratch,
                   struct buf *tokens);

#endif
