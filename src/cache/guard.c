#include "cache/guard.h"

#include "base/check.h"
#include "base/utf8.h"
#include "cache/guard_order.h"

enum {
    MOST_LOOSE_TERMS = 48, /* on one side, for the costly ways of pairing to be tried */
    MOST_SLIPS = 3,
    MOST_LIGHT_DIFFERENCES = 4,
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
           !str_equal(x->token->written, y->token->written);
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
        int16_t *bucket = &first[digest_of(&b->gist.terms[j]) % BUCKETS];
        next[j] = *bucket;
        *bucket = (int16_t)j;
    }
    for (size_t i = 0; i < a->gist.count; i++) {
        const struct term *x = &a->gist.terms[i];
        for (int16_t *link = &first[digest_of(x) % BUCKETS]; *link != UNPAIRED; link = &next[*link]) {
            const struct term *y = &b->gist.terms[*link];
            bool is_exact = by_text || x->is_name || y->is_name || x->is_literal || y->is_literal;
            if (str_equal(key_of(x, is_exact), key_of(y, is_exact)) && !differ_in_case(x, y) &&
                (x->token->kind == TOKEN_QUOTE) == (y->token->kind == TOKEN_QUOTE)) {
                a->partners[i] = *link;
                b->partners[*link] = (int16_t)i;
                *link = next[*link];
                break;
            }
        }
    }
}

static bool are_synonyms(const struct term *x, const struct term *y) {
    /* An abbreviated unit has capitals without being a name. */
    bool are_units = x->word->traits & y->word->traits & (TRAIT_STRICT | TRAIT_NAME) && x->word != y->word;
    if (x->is_name || y->is_name)
        return are_units && words_share_sense(x->word, y->word);
    return words_share_sense(x->word, y->word) || words_are_derived(stem_str(&x->stem), stem_str(&y->stem));
}

static bool is_slip(const struct term *x, const struct term *y) {
    return !x->is_name && !y->is_name && !x->is_literal && !y->is_literal &&
           !(x->word->text.len && y->word->text.len) &&
           !(x->token->opens_with_capital && y->token->opens_with_capital && !x->word->text.len &&
             !y->word->text.len) &&
           words_are_one_slip_apart(x->text, y->text);
}

/* For a writer who leaves out every accent. Each letter of Latin-1 from "à" on has its plain one here. */
static bool lacks_accents_of(struct str plain, struct str accented) {
    static const char letters[] = "aaaaaa ceeeeiiii nooooo ouuuuy y";
    for (; plain.len && accented.len; plain = str_after(plain, 1)) {
        struct rune rune = utf8_decode(accented);
        bool has_accent = rune.code >= 0xE0 && rune.code <= 0xFF;
        if ((unsigned char)plain.at[0] != (has_accent ? (uint32_t)letters[rune.code - 0xE0] : rune.code))
            return false;
        accented = str_after(accented, rune.len);
    }
    return !plain.len && !accented.len;
}

static bool differ_in_accents(const struct term *x, const struct term *y) {
    return x->token->kind == TOKEN_WORD && y->token->kind == TOKEN_WORD &&
           (lacks_accents_of(x->text, y->text) || lacks_accents_of(y->text, x->text));
}

static size_t count_accented(const struct side *side) {
    size_t count = 0;
    for (size_t i = 0; i < side->gist.count; i++)
        count += memchr(side->gist.terms[i].text.at, 0xC3, side->gist.terms[i].text.len) != NULL;
    return count;
}

/* "day care" and "daycare". The second half is left over, as a light word. */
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
                tail->is_light = true;
                tail->is_strict = false;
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

static bool negates(struct str negative, struct str plain) {
    static const char *const prefixes[] = {"un", "dis", "non", "in", "im", "il", "ir", "anti", "de", "mis"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        struct str root = negative, other = plain;
        if (!str_take_prefix(&root, str_from(prefixes[i])) || root.len < 2)
            continue;
        if (str_equal(root, other) || (str_take_prefix(&other, STR("en")) && str_equal(root, other)))
            return true;
    }
    return false;
}

static bool are_opposed(const struct term *x, const struct term *y) {
    struct str p = stem_str(&x->stem), q = stem_str(&y->stem);
    bool may_be_names = x->token->opens_with_capital && y->token->opens_with_capital && !x->word->text.len &&
                        !y->word->text.len && !x->is_literal;
    return may_be_names || negates(p, q) || negates(q, p) || negates(x->text, y->text) ||
           negates(y->text, x->text);
}

struct leftovers {
    const struct term *words[MOST_LOOSE_TERMS];
    size_t count;
    size_t light_count;
    bool has_strict, has_light_verb;
};

/* "How much does it cost" and "how many miles is 5 km" ask for a quantity with or without their first words.
 */
static bool implies_amount(const struct gist *gist, const struct term *amount) {
    bool has_unit = amount + 1 < gist->terms + gist->count && amount[1].word->traits & TRAIT_STRICT;
    for (const struct term *term = gist->terms; term < gist->terms + gist->count; term++)
        if (str_equal(stem_str(&term->stem), STR("cost")) || (has_unit && term->token->kind == TOKEN_NUMBER))
            return true;
    return false;
}

static void gather_leftovers(struct leftovers *left, const struct side *side) {
    *left = (struct leftovers){0};
    for (size_t i = 0; i < side->gist.count; i++) {
        const struct term *term = &side->gist.terms[i];
        if (side->partners[i] != UNPAIRED)
            continue;
        bool is_verb = term->word->traits & TRAIT_VERB;
        bool is_last = i + 1 == side->gist.count || term[1].starts_clause;
        /* "How long do I need to boil it" is "how long do I boil it", but "do I need a visa" needs its verb.
         */
        bool is_needless = side->gist.is_open_question && !is_last && str_equal(term->text, STR("must"));
        is_needless |= str_equal(term->text, STR("amount")) && implies_amount(&side->gist, term);
        bool is_noun = is_verb && is_last && term->role && !str_equal(term->role->text, STR("to"));
        left->has_strict |= term->is_strict;
        left->has_light_verb |= is_verb;
        if ((term->is_light && !is_noun) || is_needless)
            left->light_count++;
        else if (left->count < MOST_LOOSE_TERMS)
            left->words[left->count++] = term;
    }
}

static enum resemblance judge_leftovers(const struct side *a, const struct side *b) {
    struct leftovers left, right;
    gather_leftovers(&left, a);
    gather_leftovers(&right, b);
    if (left.has_strict || right.has_strict)
        return RESEMBLANCE_NONE;
    for (size_t i = 0; i < MIN(left.count, 16); i++)
        for (size_t j = 0; j < MIN(right.count, 16); j++)
            if (are_opposed(left.words[i], right.words[j]))
                return RESEMBLANCE_NONE;
    bool may_be_meant = a->gist.is_about_wording && left.light_count && right.light_count;
    if (left.count || right.count || may_be_meant || (left.has_light_verb && right.has_light_verb) ||
        left.light_count + right.light_count > MOST_LIGHT_DIFFERENCES)
        return RESEMBLANCE_DOUBTFUL;
    return RESEMBLANCE_SAME;
}

static bool moods_agree(const struct gist *a, const struct gist *b) {
    if (memcmp(a->moods, b->moods, MOOD_CAN * sizeof a->moods[0]) != 0)
        return false;
    if ((a->has_my && !b->has_speaker) || (b->has_my && !a->has_speaker))
        return false;
    if (a->has_must != b->has_must && a->moods[MOOD_CAN] != b->moods[MOOD_CAN] && !a->moods[MOOD_HOW])
        return false;
    unsigned differences = 0;
    for (size_t i = MOOD_CAN; i < MOOD_COUNT; i++) {
        unsigned gap = MAX(a->moods[i], b->moods[i]) - MIN(a->moods[i], b->moods[i]);
        /* "Where can I" is "where do I", and "if so, will I" is "if so, do I". */
        bool is_optional = i == MOOD_WILL
                               ? a->is_conditional && b->is_conditional
                               : (a->is_open_question || b->is_open_question) && !a->moods[MOOD_WHETHER];
        if (gap && !is_optional)
            return false;
        differences += gap;
    }
    return differences <= 1;
}

static bool has_substance(const struct side *side) {
    for (size_t i = 0; i < side->gist.count; i++)
        if (!side->gist.terms[i].is_light)
            return true;
    return false;
}

/* Whoever asks how two things differ does not take near synonyms for the same. */
static bool draws_distinction(const struct gist *gist) {
    for (size_t i = 0; i < gist->count; i++)
        if (str_equal(gist->terms[i].text, STR("differ")))
            return true;
    return false;
}

static enum resemblance compare_sides(struct side *a, struct side *b) {
    bool is_about_wording = a->gist.is_about_wording || b->gist.is_about_wording;
    memset(a->partners, UNPAIRED, sizeof a->partners);
    memset(b->partners, UNPAIRED, sizeof b->partners);
    pair_equals(a, b, a->gist.is_about_wording && b->gist.is_about_wording);
    size_t accented[] = {count_accented(a), count_accented(b)};
    if (MIN(accented[0], accented[1]) == 0 && MAX(accented[0], accented[1]) >= 2)
        pair_loosely(a, b, differ_in_accents, GUARD_MOST_TOKENS);
    if (!is_about_wording) {
        pair_compounds(a, b);
        pair_compounds(b, a);
        if (!draws_distinction(&a->gist))
            pair_loosely(a, b, are_synonyms, GUARD_MOST_TOKENS);
        pair_loosely(a, b, is_slip, MOST_SLIPS);
    }
    enum resemblance words = judge_leftovers(a, b);
    if (words == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    enum resemblance order = order_compare(a, b, words == RESEMBLANCE_SAME);
    if (order == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    if (!has_substance(a) || !has_substance(b) || !moods_agree(&a->gist, &b->gist))
        return RESEMBLANCE_DOUBTFUL;
    return MIN(words, order);
}

enum resemblance guard_compare(struct str a, struct str b) {
    int order = str_compare(a, b);
    if (order == 0)
        return RESEMBLANCE_SAME;
    if (order > 0) /* pairing is greedy, so a fixed order is what makes it symmetric */
        return guard_compare(b, a);

    struct side left, right;
    if (!turn_split(&left.turn, a, b) || !turn_split(&right.turn, b, a))
        return RESEMBLANCE_NONE;
    bool is_english = turn_is_english(&left.turn) || turn_is_english(&right.turn);
    if (!gist_read(&left.gist, &left.turn, is_english) || !gist_read(&right.gist, &right.turn, is_english))
        return RESEMBLANCE_NONE;
    return compare_sides(&left, &right);
}
