/* The state of reading one turn, and the words whose part depends on what is around them. */
#ifndef WEIR_CACHE_GUARD_READER_H
#define WEIR_CACHE_GUARD_READER_H

#include "cache/guard_terms.h"

struct clause {
    size_t words; /* not counting filler */
    bool has_be, has_did, is_question, is_open_question, is_past;
    bool has_past_auxiliary, has_auxiliary;
    bool has_i;
    bool asks_how_to; /* so an "-ed" is a past only after "I" */
    enum link link;
    bool follows_i;   /* with no term since */
    bool has_tense;   /* from "do" or a modal, so a later "-ed" is no past */
    bool is_counting; /* within the name of what is asked for */
    size_t terms;
    size_t sought_at; /* the term after a question word that was left in the middle, or 0 */
};

/* What the gist was at the last pause. */
struct mark {
    size_t count;
    unsigned moods[MOOD_COUNT];
};

struct reader {
    const struct turn *turn;
    struct gist *gist;
    struct clause clause;
    struct mark mark;
    struct term spare;         /* takes the terms that there is no room for */
    const struct token *token; /* the one being read */
    const struct token *next;  /* after it, or after the phrase that it starts */
    const struct word *role;   /* waiting for its term */
    enum part last_part;
    uint16_t clauses;
    bool has_speaker; /* anywhere in the turn */
    bool mentions, is_after_colon, is_verbatim, overflowed;
};

/* The words that the one being read stands for among those around it: mostly itself, and maybe none. `forms`
 * begin with it. */
struct str reader_sense(const struct reader *r, const struct str *forms, size_t count);

/* "the append method", "a column called total", "what does append do", "git fetch" */
bool reader_sees_identifier(const struct reader *r, const struct term *term);

bool reader_sees_courtesy(const struct reader *r, struct str form);

/* After "do you know" and the like, "if" and "when" ask. */
bool reader_sees_embedded_question(const struct reader *r);

/* "I have a cat and I want a dog" is two clauses, as it would be with a full stop. */
bool reader_sees_new_clause(const struct reader *r, const struct str *forms, size_t count);

static inline bool token_is_part(const struct token *token, enum part part) {
    return token->kind == TOKEN_WORD && words_find_form(token->text)->part == part;
}

#endif
