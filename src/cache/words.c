#include "cache/words.h"

#include <pthread.h>

#include "base/check.h"

enum {
    FORM_SLOTS = 4096,
    STEM_SLOTS = 16384,
    FOREIGN_SLOTS = 2048,
    BRIEF_SLOTS = 4096,
    MOST_PHRASES = 8192,
    STEM_POOL_BYTES = 98304
};

struct phrase {
    struct str rest; /* the pattern after its first word */
    struct str meaning;
    bool is_anchored;
    uint16_t next;
};

/* Written once, and only read after that. */
static struct {
    struct word forms[FORM_SLOTS], stems[STEM_SLOTS], foreign_forms[FOREIGN_SLOTS];
    struct word briefs[BRIEF_SLOTS]; /* shorthand has phrases here, and abbreviations have senses */
    struct phrase phrases[MOST_PHRASES];
    char pool[STEM_POOL_BYTES];
    size_t form_count, stem_count, foreign_count, brief_count, pool_len;
    uint16_t phrase_count, sense_count;
} lexicon;

static struct word *slot_of(struct word *table, size_t slots, struct str text) {
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (unsigned char)text.at[i]) * 16777619U;
    size_t i = hash % slots;
    while (table[i].text.len && !str_equal(table[i].text, text))
        i = (i + 1) % slots;
    return &table[i];
}

static bool is_vowel(char c) {
    return c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u';
}

static bool has_vowel(const char *at, size_t len) {
    for (size_t i = 0; i < len; i++)
        if (is_vowel(at[i]) || at[i] == 'y')
            return true;
    return false;
}

/* Whether an "e" after it would make another word, as with "plan" and "plane". */
static bool is_short_syllable(const char *at, size_t len) {
    return len >= 2 && !is_vowel(at[len - 1]) && !strchr("wxy", at[len - 1]) && is_vowel(at[len - 2]) &&
           !has_vowel(at, len - 2);
}

static bool take_suffix(struct stem *stem, struct str suffix) {
    if (stem->len < suffix.len + 2)
        return false;
    size_t len = stem->len - suffix.len;
    if (memcmp(stem->at + len, suffix.at, suffix.len) != 0 || !has_vowel(stem->at, len))
        return false;
    stem->len = (unsigned char)len;
    return true;
}

static bool stem_form(struct str form, struct stem *stem) {
    const struct word *listed = slot_of(lexicon.forms, FORM_SLOTS, form);
    struct str source = listed->base.len ? listed->base : form;
    CHECK(source.len <= WORD_MOST_BYTES);
    memcpy(stem->at, source.at, source.len);
    stem->len = (unsigned char)source.len;
    if (source.len <= 2 || str_equal(listed->base, form))
        return listed->is_past;

    char *at = stem->at;
    if (stem->len > 3 && !strchr("sui", at[stem->len - 2]))
        take_suffix(stem, STR("s"));
    bool is_past = stem->len > 3 && at[stem->len - 3] != 'e' && take_suffix(stem, STR("ed"));
    if (is_past || take_suffix(stem, STR("ing"))) {
        if (stem->len > 3 && at[stem->len - 1] == at[stem->len - 2] && !strchr("lszfe", at[stem->len - 1]))
            stem->len--;
        else if (is_short_syllable(at, stem->len))
            at[stem->len++] = 'e';
    } else if (stem->len > 3 && !is_short_syllable(at, stem->len - 1U)) {
        take_suffix(stem, STR("e"));
    }
    if (stem->len > 2 && at[stem->len - 1] == 'y' && !is_vowel(at[stem->len - 2]))
        at[stem->len - 1] = 'i';
    return is_past || listed->is_past;
}

static struct word *add_to(struct word *table, size_t slots, size_t *count, struct str form) {
    struct word *word = slot_of(table, slots, form);
    *count += !word->text.len;
    CHECK(form.len && *count < slots * 3 / 4);
    word->text = form;
    return word;
}

static struct word *add_form(struct str form) {
    return add_to(lexicon.forms, FORM_SLOTS, &lexicon.form_count, form);
}

static struct word *add_foreign_form(struct str form) {
    return add_to(lexicon.foreign_forms, FOREIGN_SLOTS, &lexicon.foreign_count, form);
}

static struct word *add_brief(struct str form) {
    return add_to(lexicon.briefs, BRIEF_SLOTS, &lexicon.brief_count, form);
}

/* Makes `head` the key of a compound. Fails if there is no room. */
static bool join_stems(struct stem *head, const struct stem *tail) {
    if (head->len + 1 + tail->len > WORD_MOST_BYTES)
        return false;
    head->at[head->len++] = '_';
    memcpy(head->at + head->len, tail->at, tail->len);
    head->len += tail->len;
    return true;
}

static struct word *add_stem(struct str form) {
    struct stem stem, tail;
    stem_form(str_take_until(&form, '_'), &stem);
    if (form.len) {
        stem_form(form, &tail);
        bool fits = join_stems(&stem, &tail);
        CHECK(fits);
    }
    struct word *word = slot_of(lexicon.stems, STEM_SLOTS, stem_str(&stem));
    if (!word->text.len) {
        lexicon.stem_count++;
        CHECK(lexicon.stem_count < STEM_SLOTS * 3 / 4 && lexicon.pool_len + stem.len <= STEM_POOL_BYTES);
        word->text = (struct str){memcpy(lexicon.pool + lexicon.pool_len, stem.at, stem.len), stem.len};
        lexicon.pool_len += stem.len;
    }
    return word;
}

static void add_forms(struct str group, bool are_past) {
    struct str base = str_take_until(&group, ' ');
    while (group.len) {
        struct word *word = add_form(str_take_until(&group, ' '));
        word->base = base;
        word->is_past = are_past;
    }
}

static void add_irregular(struct str group) {
    add_forms(group, true);
}

static void add_plural(struct str group) {
    add_forms(group, false);
}

/* Puts the word in the latest group. */
static void add_sense(struct word *word) {
    size_t i = 0;
    while (i < WORD_MOST_SENSES && word->senses[i] && word->senses[i] != lexicon.sense_count)
        i++;
    CHECK(i < WORD_MOST_SENSES);
    word->senses[i] = lexicon.sense_count;
}

static void add_synonyms(struct str group) {
    lexicon.sense_count++;
    while (group.len)
        add_sense(add_stem(str_take_until(&group, ' ')));
}

static void add_abbreviations(struct str group) {
    lexicon.sense_count++;
    add_sense(add_stem(str_take_until(&group, ' ')));
    while (group.len)
        add_sense(add_brief(str_take_until(&group, ' ')));
}

static void add_initialism(struct str rule) {
    struct word *word = add_brief(str_take_until(&rule, '='));
    word->base = rule;
}

static void add_phrase(struct str rule, struct word *(*add_first)(struct str form)) {
    struct str pattern = str_take_until(&rule, '=');
    bool is_anchored = str_take_prefix(&pattern, STR("^"));
    for (struct str choices = str_take_until(&pattern, ' '); choices.len;) {
        struct word *word = add_first(str_take_until(&choices, '|'));
        lexicon.phrase_count++;
        CHECK(lexicon.phrase_count < MOST_PHRASES);
        lexicon.phrases[lexicon.phrase_count] =
            (struct phrase){pattern, rule, is_anchored, word->first_phrase};
        word->first_phrase = lexicon.phrase_count;
    }
}

static void add_english_phrase(struct str rule) {
    add_phrase(rule, add_form);
}

/* It is also a phrase, for the turns whose spelling may not be touched before they are read. */
static void add_shorthand(struct str rule) {
    add_phrase(rule, add_brief);
    add_phrase(rule, add_form);
}

static void add_foreign_phrase(struct str rule) {
    add_phrase(rule, add_foreign_form);
}

static void add_groups(const char *const *table, void (*add)(struct str group)) {
    for (; *table; table++)
        for (struct str groups = str_from(*table); groups.len;)
            add(str_trim(str_take_until(&groups, ',')));
}

static void build(void) {
    add_groups(english_irregulars, add_irregular); /* first, since stems depend on them */
    add_groups(english_plurals, add_plural);
    add_groups(english_synonyms, add_synonyms);
    add_groups(english_compounds, add_synonyms);
    add_groups(english_abbreviations, add_abbreviations);
    add_groups(english_initialisms, add_initialism);
    add_groups(english_shorthand, add_shorthand);
    add_groups(english_phrases, add_english_phrase);
    add_groups(foreign_phrases, add_foreign_phrase);
    for (const struct word_list *list = english_lists; list->words; list++)
        for (struct str words = str_from(list->words); words.len;) {
            struct str form = str_take_until(&words, ' ');
            if (list->part)
                add_form(form)->part = list->part;
            else
                add_stem(form)->traits |= list->traits;
        }
}

static void build_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build);
}

const struct word *words_find_form(struct str form) {
    build_once();
    return slot_of(lexicon.forms, FORM_SLOTS, form);
}

const struct word *words_find_stem(const struct stem *stem) {
    build_once();
    const struct word *word = slot_of(lexicon.stems, STEM_SLOTS, stem_str(stem));
    size_t from_end =
        form_ends_with(stem_str(stem), STR("isation")) ? 6 : form_ends_with(stem_str(stem), STR("is"));
    if (word->text.len || !from_end || stem->len < 6)
        return word;
    struct stem american = *stem; /* "sterilise" is listed as "sterilize" */
    american.at[stem->len - from_end] = 'z';
    return slot_of(lexicon.stems, STEM_SLOTS, stem_str(&american));
}

const struct word *words_find_compound(const struct stem *head, const struct stem *tail) {
    static const struct word unlisted;
    struct stem key = *head;
    return join_stems(&key, tail) ? words_find_stem(&key) : &unlisted;
}

bool words_stem(struct str form, struct stem *stem) {
    build_once();
    return stem_form(form, stem);
}

bool words_share_sense(const struct word *a, const struct word *b) {
    for (size_t i = 0; i < WORD_MOST_SENSES && a->senses[i]; i++)
        for (size_t j = 0; j < WORD_MOST_SENSES; j++)
            if (a->senses[i] == b->senses[j])
                return true;
    return false;
}

bool words_are_derived(struct str a, struct str b) {
    /* The ending of a verb or adjective, and those that its noun has in the place of it. */
    static const char *const endings[][2] = {
        {"", "ation lation ion ment ement anc enc ur li eli ness iti"},
        {"d", "sion"},
        {"b", "ption"},
        {"c", "ction"},
        {"fi", "fication"},
        {"bl", "biliti"},
        {"ic", "ia icalli"},
    };
    if (a.len < b.len || (a.len == b.len && str_compare(a, b) > 0))
        return words_are_derived(b, a);
    for (size_t i = 0; i < COUNT_OF(endings) && b.len >= 5; i++) {
        struct str ending = str_from(endings[i][0]), rest = a;
        if (form_ends_with(b, ending) && str_take_prefix(&rest, (struct str){b.at, b.len - ending.len}) &&
            str_is_among(rest, endings[i][1]))
            return true;
    }
    return false;
}

bool words_abbreviate(struct str brief, struct str full) {
    build_once();
    const struct word *word = slot_of(lexicon.briefs, BRIEF_SLOTS, brief);
    bool is_plural = brief.len > 2 && form_ends_with(brief, STR("s"));
    if (!word->senses[0] && is_plural)
        word = slot_of(lexicon.briefs, BRIEF_SLOTS, (struct str){brief.at, brief.len - 1});
    if (!word->senses[0])
        return false;
    struct stem stem;
    stem_form(full, &stem);
    return words_share_sense(word, words_find_stem(&stem));
}

struct str words_spell_out(struct str initials) {
    build_once();
    return slot_of(lexicon.briefs, BRIEF_SLOTS, initials)->base;
}

static bool is_a_choice(struct str form, struct str choices) {
    while (choices.len)
        if (str_equal(form, str_take_until(&choices, '|')))
            return true;
    return false;
}

static size_t match_phrase(const struct word *first, const struct str *forms, size_t count,
                           bool starts_clause, struct str *meaning) {
    size_t longest = 0;
    for (uint16_t i = first->first_phrase; i; i = lexicon.phrases[i].next) {
        const struct phrase *phrase = &lexicon.phrases[i];
        bool fits = starts_clause || !phrase->is_anchored;
        size_t len = 1;
        for (struct str rest = phrase->rest; fits && rest.len; len++)
            fits = len < count && is_a_choice(forms[len], str_take_until(&rest, ' '));
        if (fits && (len > longest || (len == longest && phrase->is_anchored))) {
            longest = len;
            *meaning = phrase->meaning;
        }
    }
    return longest;
}

size_t words_match_phrase(const struct str *forms, size_t count, bool starts_clause, struct str *meaning) {
    return match_phrase(words_find_form(forms[0]), forms, count, starts_clause, meaning);
}

size_t words_match_shorthand(const struct str *forms, size_t count, bool starts_clause, struct str *meaning) {
    build_once();
    return match_phrase(slot_of(lexicon.briefs, BRIEF_SLOTS, forms[0]), forms, count, starts_clause, meaning);
}

size_t words_match_foreign_phrase(const struct str *forms, size_t count, bool starts_clause,
                                  struct str *meaning) {
    build_once();
    return match_phrase(slot_of(lexicon.foreign_forms, FOREIGN_SLOTS, forms[0]), forms, count, starts_clause,
                        meaning);
}
