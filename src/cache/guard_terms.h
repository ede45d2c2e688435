/* Reduces a turn's tokens to what it is about, in order, and to how it asks. */
#ifndef WEIR_CACHE_GUARD_TERMS_H
#define WEIR_CACHE_GUARD_TERMS_H

#include "cache/guard_tokens.h"
#include "cache/words.h"

enum tense {
    TENSE_OTHER,
    TENSE_NARRATED, /* a statement that is past only by the form of its verb */
    TENSE_PAST,
};

/* The last auxiliary between "I" and a term. */
enum link {
    LINK_NONE,
    LINK_AM,
    LINK_HAVE,
};

struct term {
    struct str text;
    const struct token *token;
    const struct token *before, *after; /* its neighbours as typed, never NULL */
    const struct word *word;            /* never NULL */
    const struct word *role;            /* the marker that comes before it, or NULL */
    struct stem stem;                   /* empty if it is literal */
    bool is_literal;                    /* it pairs only with the same text */
    bool is_name;
    bool is_exact; /* it may be an identifier, so no inflection, synonym or slip will do */
    bool is_plural;
    bool is_adverb;  /* of manner, in "-ly" */
    bool is_counted; /* it says how many things are asked for */
    bool is_strict;  /* without a partner, the texts are not alike */
    bool is_light;
    bool is_passive;
    bool is_state; /* a passive, or an adjective in the place of one: "is scared", "is afraid" */
    bool is_past_form;
    bool is_antecedent;   /* an "it" in a later clause stands for it */
    bool has_own_subject; /* "I" comes just before it */
    bool has_own_object;  /* "me" comes just after it */
    bool starts_clause;
    bool is_standing; /* its clause tells how things are, rather than a step or an event */
    enum link link;
    enum tense tense; /* of its clause */
    bool is_asked;    /* its clause is a question */
    uint16_t clause;  /* which one it is in */
};

enum mood {
    MOOD_WHETHER, /* a question for yes or no */
    MOOD_HOW,
    MOOD_WHY,
    MOOD_WHEN,
    MOOD_WHERE,
    MOOD_WHO,
    MOOD_PAST,
    MOOD_CAN, /* the modals come last */
    MOOD_SHOULD,
    MOOD_WILL,
    MOOD_COUNT,
};

struct gist {
    struct term terms[GUARD_MOST_TOKENS];
    size_t count;
    unsigned moods[MOOD_COUNT]; /* how often each occurs */
    bool is_open_question;
    bool is_conditional;
    unsigned speakers; /* how often "I", "me" or "my" occurs */
    bool has_my, has_must, has_do, has_would;
    bool asks_of_past, asks_for_a_way;
    bool is_about_wording; /* so that a synonym or a misspelling changes the question */
};

/* `roles` has a space between each two. */
static inline bool term_has_role(const struct term *term, const char *roles) {
    return term->role && str_is_among(term->role->text, roles);
}

static inline bool term_is_gerund(const struct term *term) {
    return form_ends_with(term->text, STR("ing")) && term->stem.len && term->stem.len < term->text.len;
}

/* "when making bread" may be no more than "for bread", and "when visiting Rome" than "in Rome". */
static inline bool term_is_idle_gerund(const struct term *term) {
    return (term_has_role(term, "when while") && str_is_among(term->text, "making doing visiting")) ||
           (term_has_role(term, "for") && str_is_among(term->text, "doing visiting"));
}

/* `texts` has a space between each two. */
bool gist_has_term(const struct gist *gist, const char *texts);

/* Borrows from `turn`. Unless `is_english`, every word is a term and has no stem but itself. Fails if there
 * are too many terms. */
bool gist_read(struct gist *gist, const struct turn *turn, bool is_english);

#endif
