#include "cache/guard_pairs.h"

#include "base/check.h"
#include "cache/guard_hints.h"
#include "cache/guard_spelling.h"

enum {
    MOST_LOOSE_TERMS = 64, /* unpaired on one side, for the costly ways of pairing to be tried */
    MOST_SLIPS = 3,
    MOST_OBJECT_TERMS = 3, /* between a verb and its particle */
};

/* Some of a side's terms, by index. */
struct selection {
    int16_t at[GUARD_MOST_TOKENS];
    size_t count;
};

static void select_terms(struct selection *selection, const struct side *side, bool paired) {
    selection->count = 0;
    for (size_t i = 0; i < side->gist.count; i++)
        if ((side->partners[i] != UNPAIRED) == paired)
            selection->at[selection->count++] = (int16_t)i;
}

static struct str key_of(const struct term *term, bool by_text) {
    return by_text || term->is_literal || term->is_name ? term->text : stem_str(&term->stem);
}

/* "MB" is not "Mb", but whoever typed "mb" may have meant either. */
static bool differ_in_case(const struct term *x, const struct term *y) {
    return x->token->is_capitalized && y->token->is_capitalized && x->text.len <= 4 &&
           x->token->written.len == y->token->written.len && !str_equal(x->token->written, y->token->written);
}

/* "write a poem" and "write poems" */
static bool differ_in_number(const struct term *x, const struct term *y) {
    return (x->is_counted || y->is_counted) && x->is_plural != y->is_plural && !x->is_past_form &&
           !y->is_past_form;
}

static uint32_t digest_of(const struct term *term) {
    struct str key = term->is_literal ? term->text : stem_str(&term->stem);
    uint32_t digest = 0;
    for (size_t i = 0; i < key.len; i++)
        digest = digest * 31 + (unsigned char)key.at[i];
    return digest;
}

/* The nth use of a word pairs with its nth use on the other side. */
static void pair_equals(struct side *a, struct side *b, bool by_text) {
    enum {
        BUCKETS = 256
    };
    int16_t first[BUCKETS], next[GUARD_MOST_TOKENS];
    memset(first, UNPAIRED, sizeof first);
    for (size_t j = b->gist.count; j-- > 0;) {
        if (b->partners[j] != UNPAIRED)
            continue;
        int16_t *bucket = &first[digest_of(&b->gist.terms[j]) % BUCKETS];
        next[j] = *bucket;
        *bucket = (int16_t)j;
    }
    for (size_t i = 0; i < a->gist.count; i++) {
        const struct term *x = &a->gist.terms[i];
        if (a->partners[i] != UNPAIRED)
            continue;
        for (int16_t *link = &first[digest_of(x) % BUCKETS]; *link != UNPAIRED; link = &next[*link]) {
            const struct term *y = &b->gist.terms[*link];
            bool is_exact = by_text || x->is_name || y->is_name || x->is_literal || y->is_literal ||
                            x->is_exact || y->is_exact;
            if (str_equal(key_of(x, is_exact), key_of(y, is_exact)) && !differ_in_case(x, y) &&
                !differ_in_number(x, y) &&
                (x->token->kind == TOKEN_QUOTE) == (y->token->kind == TOKEN_QUOTE)) {
                a->partners[i] = *link;
                b->partners[*link] = (int16_t)i;
                *link = next[*link];
                break;
            }
        }
    }
}

/* "politely" has the senses of "polite". */
static const struct word *adjective_of(const struct term *term) {
    struct stem stem = {0};
    if (term->is_adverb)
        words_stem((struct str){term->text.at, term->text.len - 2}, &stem);
    return words_find_stem(&stem);
}

/* "need to approve" and "need approval" */
static bool differ_in_who_acts(const struct term *x, const struct term *y) {
    return !x->starts_clause && !y->starts_clause && str_equal(x[-1].text, STR("must")) &&
           str_is_among(y[-1].text, "need needs") && !y->role && !x->is_passive;
}

static bool are_synonyms(const struct term *x, const struct term *y) {
    if (x->is_exact || y->is_exact || differ_in_number(x, y) || differ_in_who_acts(x, y) ||
        differ_in_who_acts(y, x))
        return false;
    /* An abbreviated unit has capitals without being a name. */
    bool are_units = x->word->traits & y->word->traits & (TRAIT_STRICT | TRAIT_NAME) && x->word != y->word;
    /* "Harbour" and "Harbor" */
    bool are_variants =
        MIN(x->text.len, y->text.len) >= 5 && memcmp(x->text.at, y->text.at, 4) == 0 && x->word != y->word;
    if (x->is_name || y->is_name)
        return (are_units || are_variants) && words_share_sense(x->word, y->word);
    return words_share_sense(x->word, y->word) ||
           (x->is_adverb && y->is_adverb && words_share_sense(adjective_of(x), adjective_of(y))) ||
           words_are_derived(stem_str(&x->stem), stem_str(&y->stem));
}

/* Many names are a letter from another, so a name may be misspelt only if it is very long or we know the
 * right spelling. */
static bool is_slip(const struct term *x, const struct term *y) {
    if (x->is_literal || y->is_literal || x->is_exact || y->is_exact)
        return false;
    bool may_be_name =
        x->is_name || y->is_name || (x->token->opens_with_capital && y->token->opens_with_capital);
    bool is_known = x->word->text.len || y->word->text.len;
    return (!may_be_name || MAX(x->text.len, y->text.len) >= (is_known ? 6 : 13)) &&
           spelling_is_slip(x->text, y->text);
}

static bool either_lacks_accents(struct str a, struct str b, bool is_careless) {
    return !str_equal(a, b) &&
           (spelling_lacks_accents(a, b, is_careless) || spelling_lacks_accents(b, a, is_careless));
}

static bool lacks_accents(const struct term *x, const struct term *y, bool is_careless) {
    /* A listed word may have been read as another, which its unaccented twin was not. */
    return x->token->kind == TOKEN_WORD && y->token->kind == TOKEN_WORD &&
           (either_lacks_accents(x->text, y->text, is_careless) ||
            either_lacks_accents(x->token->text, y->token->text, is_careless));
}

static bool differ_in_accents(const struct term *x, const struct term *y) {
    return lacks_accents(x, y, true);
}

static bool differ_in_idle_accents(const struct term *x, const struct term *y) {
    return lacks_accents(x, y, false);
}

static bool are_one_sentence(const struct term *x, const struct term *y) {
    return x->token->is_sentence && y->token->is_sentence &&
           (sentence_repeats(x->text, y->text) || sentence_repeats(y->text, x->text));
}

static size_t count_accented(const struct side *side) {
    size_t count = 0;
    for (size_t i = 0; i < side->gist.count; i++)
        count +=
            memchr(side->gist.terms[i].token->text.at, 0xC3, side->gist.terms[i].token->text.len) != NULL;
    return count;
}

/* The first half of a compound stands for both. */
static void absorb(struct term *tail) {
    tail->is_light = true;
    tail->is_strict = false;
}

/* "day care" and "daycare". */
static void pair_compounds(struct side *a, struct side *b) {
    struct selection left, right;
    select_terms(&left, a, false);
    select_terms(&right, b, false);
    if (left.count > MOST_LOOSE_TERMS || right.count > MOST_LOOSE_TERMS)
        return;
    for (size_t l = 0; l + 1 < left.count; l++) {
        struct term *head = &a->gist.terms[left.at[l]], *tail = &a->gist.terms[left.at[l + 1]];
        if (tail->token != head->token + 1 || head->token->kind != TOKEN_WORD ||
            tail->token->kind != TOKEN_WORD)
            continue;
        for (size_t r = 0; r < right.count && a->partners[left.at[l]] == UNPAIRED; r++) {
            struct str whole = b->gist.terms[right.at[r]].text;
            if (b->partners[right.at[r]] == UNPAIRED &&
                b->gist.terms[right.at[r]].token->kind == TOKEN_WORD && str_take_prefix(&whole, head->text) &&
                str_equal(whole, tail->text)) {
                a->partners[left.at[l]] = right.at[r];
                b->partners[right.at[r]] = left.at[l];
                absorb(tail);
            }
        }
    }
}

static void pair_loosely(struct side *a, struct side *b,
                         bool (*match)(const struct term *, const struct term *), size_t most) {
    struct selection left, right;
    select_terms(&left, a, false);
    select_terms(&right, b, false);
    if (left.count > MOST_LOOSE_TERMS || right.count > MOST_LOOSE_TERMS)
        return;
    for (size_t l = 0; l < left.count && most; l++)
        for (size_t r = 0; r < right.count; r++) {
            int16_t i = left.at[l], j = right.at[r];
            if (b->partners[j] == UNPAIRED && match(&a->gist.terms[i], &b->gist.terms[j])) {
                a->partners[i] = j;
                b->partners[j] = i;
                most--;
                break;
            }
        }
}

/* The listed compound that the term at `i` starts, if any, and its second half. That comes next, or after a
 * verb's object: "throw the box away". */
static const struct word *find_compound(struct side *side, size_t i, struct term **tail) {
    struct term *head = &side->gist.terms[i];
    if (side->partners[i] != UNPAIRED || head->is_name || head->is_exact)
        return NULL;
    for (size_t j = i + 1; j < side->gist.count && j <= i + 1 + MOST_OBJECT_TERMS; j++) {
        struct term *term = &side->gist.terms[j];
        if (term->starts_clause || term->role)
            break;
        const struct word *word = words_find_compound(&head->stem, &term->stem);
        bool fits = term->token == head->token + 1 ||
                    str_is_among(term->text, "up down out off on away back apart") ||
                    (str_equal(head->text, STR("make")) &&
                     (j + 1 == side->gist.count || term[1].role || term[1].starts_clause) &&
                     form_ends_with(term->text, STR("er")));
        if (word->text.len && fits && side->partners[j] == UNPAIRED) {
            *tail = term;
            return word;
        }
    }
    return NULL;
}

/* "home loan" and "mortgage". This comes first, since half of a compound may have its equal: "vacuum cleaner"
 * and "vacuum". */
static void pair_listed_compounds(struct side *a, struct side *b) {
    if (a->gist.count > MOST_LOOSE_TERMS || b->gist.count > MOST_LOOSE_TERMS)
        return;
    for (size_t i = 0; i < a->gist.count; i++) {
        struct term *tail, *other_tail;
        const struct word *compound = find_compound(a, i, &tail);
        for (size_t j = 0; compound && j < b->gist.count; j++) {
            const struct term *y = &b->gist.terms[j];
            const struct word *other = find_compound(b, j, &other_tail);
            if (other == compound)
                break;
            if (b->partners[j] != UNPAIRED || y->is_name || y->is_exact ||
                !words_share_sense(compound, other ? other : y->word))
                continue;
            a->partners[i] = (int16_t)j;
            b->partners[j] = (int16_t)i;
            absorb(tail);
            if (other)
                absorb(other_tail);
            break;
        }
    }
}

/* Whoever asks how two things differ does not take near synonyms for the same. */
static bool draws_distinction(const struct gist *gist) {
    for (size_t i = 0; i < gist->count; i++)
        if (str_equal(gist->terms[i].text, STR("differ")))
            return true;
    return false;
}

void pairs_find(struct side *a, struct side *b) {
    bool is_about_wording = a->gist.is_about_wording || b->gist.is_about_wording;
    bool takes_synonyms = !is_about_wording && !draws_distinction(&a->gist);
    memset(a->partners, UNPAIRED, sizeof a->partners);
    memset(b->partners, UNPAIRED, sizeof b->partners);
    if (takes_synonyms) {
        pair_listed_compounds(a, b);
        pair_listed_compounds(b, a);
    }
    pair_equals(a, b, a->gist.is_about_wording && b->gist.is_about_wording);
    size_t accented[] = {count_accented(a), count_accented(b)};
    bool is_careless = MIN(accented[0], accented[1]) == 0 && MAX(accented[0], accented[1]) >= 2;
    pair_loosely(a, b, is_careless ? differ_in_accents : differ_in_idle_accents, GUARD_MOST_TOKENS);
    pair_loosely(a, b, are_one_sentence, GUARD_MOST_TOKENS);
    if (is_about_wording)
        return;
    pair_compounds(a, b);
    pair_compounds(b, a);
    if (takes_synonyms)
        pair_loosely(a, b, are_synonyms, GUARD_MOST_TOKENS);
    pair_loosely(a, b, is_slip, MOST_SLIPS);
}
