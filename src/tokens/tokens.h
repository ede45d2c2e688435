/* OpenAI's byte-pair encodings, token for token as tiktoken has them. Text that spells a special token is
 * ordinary text. */
#ifndef WEIR_TOKENS_TOKENS_H
#define WEIR_TOKENS_TOKENS_H

#include "base/buf.h"

enum encoding {
    ENCODING_O200K,
    ENCODING_CL100K,
    ENCODING_COUNT,
};

/* Indexed by encoding, and ended by NULL. */
extern const char *const encoding_names[];

/* One thread's scratch space, and its memory of the words that it has seen. */
struct tokenizer;

/* With `portable`, it uses no special instructions even if the processor has them. NULL when out of memory.
 */
struct tokenizer *tokenizer_new(enum encoding encoding, bool portable);
void tokenizer_free(struct tokenizer *tokenizer);

/* The text is valid UTF-8, padded, and under 2 GiB. Returns -1 when out of memory. */
int64_t tokenizer_count(struct tokenizer *tokenizer, struct str text);

/* The same, but it also appends the tokens, each a uint32_t, and is slower. */
int64_t tokenizer_encode(struct tokenizer *tokenizer, struct str text, struct buf *tokens);

/* The length of the longest front of `text` that has the same tokens alone, whatever follows; often most of
 * it. */
size_t tokens_settled_length(struct str text);

#endif
