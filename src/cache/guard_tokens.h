/* Splits a user's turn into words, the pauses between them, and what has to be taken literally. */
#ifndef WEIR_CACHE_GUARD_TOKENS_H
#define WEIR_CACHE_GUARD_TOKENS_H

#include "cache/guard.h"

enum {
    GUARD_MOST_TOKENS = 512
};

enum token_kind {
    TOKEN_WORD,
    TOKEN_PAUSE,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_IDENTIFIER,
    TOKEN_QUOTE, /* code or quoted text, without its delimiters */
};

struct token {
    struct str text;    /* in lower case where case can't matter */
    struct str written; /* as it was typed */
    enum token_kind kind;
    bool is_capitalized; /* other than for starting a sentence, or by shouting */
    bool opens_with_capital;
    bool is_owner;    /* it had "'s" */
    bool is_sentence; /* a quotation of several words, which is to be translated */
};

struct turn {
    struct token tokens[GUARD_MOST_TOKENS];
    size_t count;
    struct str text;
    bool is_about_code;
    char folded[GUARD_MOST_BYTES]; /* the text in lower case, and room for what replaces parts of it */
};

/* The tokens borrow from `text`, and from `turn` itself. What `other` quotes counts as quoted here
 * even without the marks. Fails if the text is too long or has too many tokens. */
bool turn_split(struct turn *turn, struct str text, struct str other);

/* Past either end of a turn there are pauses. */
const struct token *turn_token(const struct turn *turn, size_t i);

/* Makes the `len` tokens at `at` into `count` copies of the first. There has to be room. */
void turn_resize(struct turn *turn, size_t at, size_t len, size_t count);

#endif
