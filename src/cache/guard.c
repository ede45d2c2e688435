#include "cache/guard.h"

#include "base/check.h"
#include "cache/guard_frames.h"
#include "cache/guard_order.h"
#include "cache/guard_spelling.h"

enum {
    MOST_LEFTOVERS = 16, /* on one side, that are searched for opposites */
    MOST_LIGHT_DIFFERENCES = 4,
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

static void gather_leftovers(struct leftovers *left, const struct side *side, const struct side *other) {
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
        /* "When did the war happen" is "when was the war". */
        is_needless |= side->gist.moods[MOOD_WHEN] && is_last && str_is_among(term->text, "happen occur");
        /* "How do they measure it" is "how is it measured". */
        is_needless |= side->gist.is_open_question && term->starts_clause &&
                       str_equal(term->text, STR("they")) && !other->gist.speakers && i == 0;
        is_needless |= !is_last && term[1].token->kind == TOKEN_QUOTE && !term[1].role &&
                       str_is_among(term->text, "word term phrase expression idiom");
        /* It refers to an earlier term, unless the other text has "I" in its place. */
        is_needless |=
            i > 0 && str_is_among(term->text, "they their") && other->gist.speakers <= side->gist.speakers;
        bool is_noun = is_verb && is_last && term->role && !str_equal(term->role->text, STR("to"));
        left->has_strict |= term->is_strict;
        left->has_light_verb |= is_verb;
        if ((term->is_light && !is_noun) || is_needless)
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
        left.light_count + right.light_count > MOST_LIGHT_DIFFERENCES)
        return RESEMBLANCE_DOUBTFUL;
    return RESEMBLANCE_SAME;
}

/* "How long will it take" is "how long does it take", and "if so, will I" is "if so, do I". */
static bool will_is_optional(const struct gist *a, const struct gist *b) {
    const struct gist *plain = a->moods[MOOD_WILL] ? b : a;
    if (a->is_conditional && b->is_conditional)
        return true;
    return plain->has_do && !plain->moods[MOOD_WHEN] && !plain->moods[MOOD_WHO] &&
           !plain->moods[MOOD_WHERE] && (plain->is_open_question || a->is_conditional || b->is_conditional);
}

static bool moods_agree(const struct gist *a, const struct gist *b) {
    if (memcmp(a->moods, b->moods, MOOD_CAN * sizeof a->moods[0]) != 0)
        return false;
    /* "What is my address" is not "what is an address", but advice is the same whoever owns the thing. */
    bool seeks_advice = a->moods[MOOD_HOW] || (a->moods[MOOD_CAN] && b->moods[MOOD_CAN]) ||
                        (a->moods[MOOD_SHOULD] && b->moods[MOOD_SHOULD]);
    if (!seeks_advice && ((a->has_my && !b->speakers) || (b->has_my && !a->speakers)))
        return false;
    if (a->has_must != b->has_must && a->moods[MOOD_CAN] != b->moods[MOOD_CAN] && !a->moods[MOOD_HOW])
        return false;
    unsigned differences = 0;
    for (size_t i = MOOD_CAN; i < MOOD_COUNT; i++) {
        unsigned gap = MAX(a->moods[i], b->moods[i]) - MIN(a->moods[i], b->moods[i]);
        /* "Where can I" is "where do I". */
        bool is_optional = i == MOOD_WILL
                               ? will_is_optional(a, b)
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

static enum resemblance compare_sides(struct side *a, struct side *b) {
    pairs_find(a, b);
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
    if (is_english && !turn_mentions_wording(&left.turn) && !turn_mentions_wording(&right.turn)) {
        spelling_mend(&left.turn, &right.turn);
        spelling_mend(&right.turn, &left.turn);
    }
    if (!gist_read(&left.gist, &left.turn, is_english) || !gist_read(&right.gist, &right.turn, is_english))
        return RESEMBLANCE_NONE;
    frames_unify(&left.gist);
    frames_unify(&right.gist);
    return compare_sides(&left, &right);
}
