#include "cache/guard.h"

#include "base/check.h"
#include "cache/guard_frames.h"
#include "cache/guard_language.h"
#include "cache/guard_moods.h"
#include "cache/guard_needless.h"
#include "cache/guard_numbers.h"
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
        if ((term->is_light && !is_noun) || needless_at(side, i, other))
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
    numbers_unify(a);
    numbers_unify(b);
    shorthand_expand(a);
    shorthand_expand(b);
    shorthand_align(a, b);
    shorthand_align(b, a);
    spelling_mend(a, b);
    spelling_mend(b, a);
}

static enum resemblance compare_texts(struct str a, struct str b) {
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

enum resemblance guard_compare(struct str a, struct str b) {
    int order = str_compare(a, b);
    if (order == 0)
        return RESEMBLANCE_SAME;
    /* Pairing is greedy, so a fixed order is what makes it symmetric. */
    return order < 0 ? compare_texts(a, b) : compare_texts(b, a);
}
