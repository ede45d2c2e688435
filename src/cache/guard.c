#include "cache/guard.h"

#include "base/check.h"
#include "cache/guard_frames.h"
#include "cache/guard_moods.h"
#include "cache/guard_order.h"
#include "cache/guard_shorthand.h"
#include "cache/guard_spelling.h"

enum {
    MOST_LEFTOVERS = 16,        /* on one side, that are searched for opposites */
    MOST_LIGHT_DIFFERENCES = 4, /* and one more for each eight terms */
};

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
    const struct term *words[MOST_LEFTOVERS];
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

static bool has_unpaired(const struct side *side, const char *texts) {
    for (size_t i = 0; i < side->gist.count; i++)
        if (side->partners[i] == UNPAIRED && str_is_among(side->gist.terms[i].text, texts))
            return true;
    return false;
}

/* Whether a pronoun follows a marker, and so may be the one that another has replaced: "if it dies". */
static bool has_marked_pronoun(const struct side *side) {
    for (size_t i = 0; i < side->gist.count; i++)
        if (side->gist.terms[i].role && str_is_among(side->gist.terms[i].text, "it this that"))
            return true;
    return false;
}

/* Whether an unpaired pronoun stands for nobody in particular, or for something already named. */
static bool is_idle_pronoun(const struct side *side, size_t i, const struct side *other) {
    static const char anyone[] = "you they we people someone somebody";
    const struct term *term = &side->gist.terms[i];
    /* It refers to an earlier term, unless the other text has "I" in its place. */
    if (i > 0 && str_equal(term->text, STR("their")) && !other->gist.has_my)
        return true;
    if (i > 0 && str_is_among(term->text, "they their"))
        return other->gist.speakers <= side->gist.speakers;
    if (!str_is_among(term->text, anyone) || i + 1 == side->gist.count || term[1].starts_clause ||
        term[1].role || side->gist.speakers || other->gist.speakers || has_unpaired(other, anyone))
        return false;
    /* "Is it bad if you skip lunch" is "is skipping lunch bad". */
    if (term->role)
        return term_has_role(term, "if when while before after") && !has_marked_pronoun(other);
    /* "How do they measure it" is "how is it measured", but "do you dream" is not "does it dream". */
    for (size_t j = 0; j < other->gist.count; j++)
        if (other->gist.terms[j].is_passive && other->partners[j] == (int16_t)(i + 1))
            return side->gist.is_open_question;
    return false;
}

/* Whether the rest of the two texts makes an unpaired term say nothing. */
static bool is_needless(const struct side *side, size_t i, const struct side *other) {
    const struct gist *gist = &side->gist;
    const struct term *term = &gist->terms[i];
    bool is_last = i + 1 == gist->count || term[1].starts_clause;
    /* "How long do I need to boil it" is "how long do I boil it", but "do I need a visa" needs its verb. */
    if (str_equal(term->text, STR("must")))
        return gist->is_open_question && !is_last;
    /* "How much sleep do I need" is "how much sleep should I get". */
    if (str_is_among(term->text, "need needs needed"))
        return gist->is_open_question && term->has_own_subject && !term->starts_clause &&
               other->gist.moods[MOOD_SHOULD];
    /* "Is it still open" is "is it open", but "still water" and "even numbers" are kinds of thing. */
    if (str_equal(term->text, STR("still")))
        return !is_last && !term->role &&
               !str_is_among(term[1].text, "water wine life image images photo photos");
    if (str_equal(term->text, STR("even")))
        return !is_last && term->has_own_subject;
    if (str_equal(term->text, STR("amount")))
        return implies_amount(gist, term);
    /* "When did the war happen" is "when was the war". */
    if (str_is_among(term->text, "happen occur"))
        return is_last && (gist->moods[MOOD_WHEN] || gist->moods[MOOD_WHERE] || gist->moods[MOOD_WHY]);
    if (str_equal(term->text, STR("purpose")))
        return moods_ask_purpose(gist, &other->gist);
    /* "What is the recommended dose" is "what dose should I use". */
    if (str_is_among(term->text, "recommended appropriate"))
        return gist->is_open_question && !is_last && !term->has_own_subject && !term->role &&
               other->gist.moods[MOOD_SHOULD];
    if (str_is_among(term->text, "word term phrase expression idiom"))
        return !is_last && term[1].token->kind == TOKEN_QUOTE && !term[1].role;
    return is_idle_pronoun(side, i, other);
}

static void gather_leftovers(struct leftovers *left, const struct side *side, const struct side *other) {
    *left = (struct leftovers){0};
    for (size_t i = 0; i < side->gist.count; i++) {
        const struct term *term = &side->gist.terms[i];
        if (side->partners[i] != UNPAIRED)
            continue;
        bool is_verb = term->word->traits & TRAIT_VERB;
        bool is_last = i + 1 == side->gist.count || term[1].starts_clause;
        bool is_noun = is_verb && is_last && term->role && !term_has_role(term, "to");
        left->has_strict |= term->is_strict;
        left->has_light_verb |= is_verb;
        if ((term->is_light && !is_noun) || is_needless(side, i, other))
            left->light_count++;
        else if (left->count < MOST_LEFTOVERS)
            left->words[left->count++] = term;
    }
}

static enum resemblance judge_leftovers(const struct side *a, const struct side *b) {
    struct leftovers left, right;
    gather_leftovers(&left, a, b);
    gather_leftovers(&right, b, a);
    if (left.has_strict || right.has_strict)
        return RESEMBLANCE_NONE;
    for (size_t i = 0; i < left.count; i++)
        for (size_t j = 0; j < right.count; j++)
            if (are_opposed(left.words[i], right.words[j]))
                return RESEMBLANCE_NONE;
    bool may_be_meant = a->gist.is_about_wording && left.light_count && right.light_count;
    if (left.count || right.count || may_be_meant || (left.has_light_verb && right.has_light_verb) ||
        left.light_count + right.light_count > MOST_LIGHT_DIFFERENCES + MIN(a->gist.count, b->gist.count) / 8)
        return RESEMBLANCE_DOUBTFUL;
    return RESEMBLANCE_SAME;
}

static bool has_substance(const struct side *side) {
    for (size_t i = 0; i < side->gist.count; i++)
        if (!side->gist.terms[i].is_light)
            return true;
    return false;
}

static enum resemblance compare_sides(struct side *a, struct side *b) {
    pairs_find(a, b);
    enum resemblance words = judge_leftovers(a, b);
    if (words == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    bool asks_alike = moods_agree(a, b);
    enum resemblance order = order_compare(a, b, words == RESEMBLANCE_SAME);
    if (order == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    if (!has_substance(a) || !has_substance(b) || !asks_alike)
        return RESEMBLANCE_DOUBTFUL;
    return MIN(words, order);
}

static void unify_spelling(struct turn *a, struct turn *b) {
    shorthand_expand(a);
    shorthand_expand(b);
    shorthand_align(a, b);
    shorthand_align(b, a);
    spelling_mend(a, b);
    spelling_mend(b, a);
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
    if (is_english && !turn_mentions_wording(&left.turn) && !turn_mentions_wording(&right.turn)) {
        unify_spelling(&left.turn, &right.turn);
    }
    if (!gist_read(&left.gist, &left.turn, is_english) || !gist_read(&right.gist, &right.turn, is_english))
        return RESEMBLANCE_NONE;
    frames_unify(&left.gist);
    frames_unify(&right.gist);
    return compare_sides(&left, &right);
}
