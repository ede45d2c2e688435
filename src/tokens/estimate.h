/* Roughly how many tokens a text is, in a time that doesn't depend on its length. It may hold JSON's escapes.
 */
#ifndef WEIR_TOKENS_ESTIMATE_H
#define WEIR_TOKENS_ESTIMATE_H

#include "tokens/tokens.h"

enum {
    SAMPLE_PIECES = 8,
    SAMPLE_PIECE_BYTES = 48,
};

/* Enough of a text to judge it by after it has gone. The pieces are drawn at random, so no text can be
 * written to look shorter than it is. */
struct sample {
    size_t text_bytes;
    char bytes[SAMPLE_PIECES * SAMPLE_PIECE_BYTES];
};

void sample_take(struct sample *sample, struct str text, uint64_t *random);

/* By the kinds of character in it. */
int64_t sample_guess(const struct sample *sample);

/* By tokenizing it, which is closer and slower. */
int64_t sample_count(const struct sample *sample, struct tokenizer *tokenizer);

/* sample_guess for a text that nobody gains by slanting. */
int64_t tokens_estimate(struct str text);

#endif
