/* What the guards know of words: stems, the parts that words play, synonyms and set phrases. */
#ifndef WEIR_CACHE_WORDS_H
#define WEIR_CACHE_WORDS_H

#include "base/str.h"

enum {
    WORD_MOST_BYTES = 23,
    WORD_MOST_SENSES = 24
};

enum part {
    PART_NONE,
    /* These are listed in every form that they take. */
    PART_FILLER,
    PART_COURTESY, /* filler at the edge of a clause, and an ordinary word inside one */
    PART_ARTICLE,
    PART_SPEAKER,
    PART_AUXILIARY,
    PART_MODAL,
    PART_QUESTION,
    PART_MARKER, /* a preposition or conjunction, which gives the next term its role */
    PART_NEGATION,
};

enum trait {
    TRAIT_LIGHT = 1,     /* adds so little that one text may lack it */
    TRAIT_STRICT = 2,    /* a quantity, unit or operator: texts that differ in one are not alike */
    TRAIT_NAME = 4,      /* a name, even in lower case */
    TRAIT_COMMON = 8,    /* has an opposite or a near twin, so is no misspelling */
    TRAIT_MENTIONS = 16, /* shows that the text is about its own wording */
    TRAIT_VERB = 32,     /* a light verb, which may be left out but not changed for another */
    TRAIT_MOBILE = 64,   /* means the same anywhere in its clause */
    TRAIT_CHATTER = 128, /* a clause of nothing else is only politeness */
    TRAIT_LANGUAGE = 256,
    TRAIT_NAMING = 512, /* the word beside it may be an identifier: "the append method" */
    TRAIT_PROGRAM = 1024,
};

struct stem {
    char at[WORD_MOST_BYTES];
    unsigned char len;
};

struct word {
    struct str text;
    struct str base; /* of an irregular form, or the words behind initials */
    bool is_past;    /* of an irregular form */
    enum part part;
    unsigned traits;
    uint16_t senses[WORD_MOST_SENSES]; /* its groups of synonyms, and then zeros */
    uint16_t first_phrase;
};

static inline struct str stem_str(const struct stem *stem) {
    return (struct str){stem->at, stem->len};
}

static inline bool form_ends_with(struct str form, struct str ending) {
    return form.len >= ending.len && str_equal(str_after(form, form.len - ending.len), ending);
}

/* Words are in lower case throughout. A word that is not listed has an entry of zeros. */
const struct word *words_find_form(struct str form);
const struct word *words_find_stem(const struct stem *stem);
/* Two words that the synonyms list as one, such as "home loan". */
const struct word *words_find_compound(const struct stem *head, const struct stem *tail);

/* Removes an inflection from a form of at most WORD_MOST_BYTES. Returns whether it was the past's. */
bool words_stem(struct str form, struct stem *stem);

bool words_share_sense(const struct word *a, const struct word *b);

/* Whether one stem is the other with a suffix that changes only its part of speech. */
bool words_are_derived(struct str a, struct str b);

/* Whether `brief`, which may be of any length, is a listed abbreviation or sign for the word `full`. */
bool words_abbreviate(struct str brief, struct str full);

/* The words that listed initials stand for, with spaces between; or nothing. */
struct str words_spell_out(struct str initials);

/* Finds the longest phrase that `forms` begin with. Returns how many it covers, or 0. */
size_t words_match_phrase(const struct str *forms, size_t count, bool starts_clause, struct str *meaning);
size_t words_match_shorthand(const struct str *forms, size_t count, bool starts_clause, struct str *meaning);
size_t words_match_foreign_phrase(const struct str *forms, size_t count, bool starts_clause,
                                  struct str *meaning);

/* The tables. Each ends with NULL, and has a space between each two words. */
struct word_list {
    const char *words;
    enum part part;
    unsigned traits;
};

extern const struct word_list english_lists[];
extern const char *const english_irregulars[];    /* groups of "base past...", with commas between */
extern const char *const english_plurals[];       /* groups of "base form...", likewise */
extern const char *const english_synonyms[];      /* groups, likewise */
extern const char *const english_compounds[];     /* likewise, where "_" joins two words */
extern const char *const english_abbreviations[]; /* groups of "word abbreviation...", likewise */
extern const char *const english_initialisms[];   /* rules of "initials=words", likewise */
/* Rules of "pattern=meaning", with commas between. In a pattern "|" parts the choices for one word, and a
 * leading "^" ties it to the start of a clause. */
extern const char *const english_phrases[];
extern const char *const english_shorthand[]; /* with one to three words on each side */
extern const char *const foreign_phrases[];

#endif
