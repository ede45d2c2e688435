#include "cache/guard_moods.h"

#include "base/check.h"

/* Whether it is a statement, an order or a question with only "what" or "which". */
static bool has_no_kind(const struct gist *gist) {
    for (size_t i = 0; i < MOOD_PAST; i++)
        if (gist->moods[i])
            return false;
    return true;
}

/* "I want to close my account", "I want it closed" and "closing an old account" ask how. An order does not.
 */
static bool states_a_goal(const struct gist *gist) {
    if (!has_no_kind(gist) || gist->is_open_question || gist->count < 2)
        return false;
    /* Someone who tells of such a wish must never be served instructions. */
    if (gist_has_term(
            gist,
            "kill killing die dying dead hurt hurting harm harming cut cutting hang life suicide overdose"))
        return false;
    const struct term *first = gist->terms;
    if (gist->count > 2 && !gist->speakers && !first->role && !first->is_standing &&
        first->tense == TENSE_OTHER && form_ends_with(first->text, STR("ing")) &&
        first->stem.len < first->text.len)
        return true;
    bool wants = false;
    for (const struct term *term = first; term < first + gist->count; term++) {
        if (wants && (term_has_role(term, "to") || term->is_passive))
            return true;
        wants |= str_equal(term->text, STR("want")) && gist->speakers;
    }
    return false;
}

/* Whether `x` asks how, and `y` asks the same without the word. */
static bool implies_how(const struct gist *x, const struct gist *y) {
    return x->moods[MOOD_HOW] == 1 && x->speakers && !x->moods[MOOD_WHETHER] && states_a_goal(y);
}

/* "Are there foods that help" is "which foods help". */
static bool implies_which(const struct gist *x, const struct gist *y) {
    return x->moods[MOOD_WHETHER] == 1 && !x->is_open_question && gist_has_term(x, "there") &&
           gist_has_term(x, "that") && y->is_open_question && has_no_kind(y);
}

bool moods_ask_purpose(const struct gist *a, const struct gist *b) {
    return a->is_open_question && has_no_kind(a) && gist_has_term(a, "purpose") &&
           !gist_has_term(b, "purpose") && b->moods[MOOD_WHY] == 1 && !b->speakers;
}

bool moods_ask_year(const struct gist *a, const struct gist *b) {
    return a->is_open_question && has_no_kind(a) && a->count && str_equal(a->terms[0].text, STR("year")) &&
           a->asks_of_past && !a->has_my && b->moods[MOOD_WHEN] == 1 && !gist_has_term(b, "year");
}

bool moods_ask_for_a_pick(const struct gist *gist) {
    const struct term *end = gist->terms + gist->count;
    return gist->count > 2 && gist->is_open_question && has_no_kind(gist) &&
           str_equal(end[-2].text, STR("you")) && str_is_among(end[-1].text, "recommend suggest");
}

/* "Is there a way to" is read as "how do I", but is "can I" just as well. */
static bool implies_can(const struct gist *x, const struct gist *y) {
    return x->asks_for_a_way && x->moods[MOOD_HOW] == 1 && !x->moods[MOOD_WHETHER] && !y->moods[MOOD_HOW] &&
           y->moods[MOOD_WHETHER] == 1 && y->moods[MOOD_CAN] && y->speakers;
}

/* Whether `x` has a kind of question that `y` asks in other words. */
static bool is_implied(enum mood mood, const struct gist *x, const struct gist *y) {
    switch (mood) {
    case MOOD_WHETHER:
        return implies_can(y, x) || implies_which(x, y);
    case MOOD_HOW:
        return implies_can(x, y) || implies_how(x, y);
    case MOOD_WHY:
        return moods_ask_purpose(y, x);
    case MOOD_WHEN:
        return moods_ask_year(y, x);
    default:
        return false;
    }
}

static bool kinds_agree(const struct gist *a, const struct gist *b) {
    for (enum mood mood = 0; mood < MOOD_PAST; mood++)
        if (a->moods[mood] != b->moods[mood] && !is_implied(mood, a, b) && !is_implied(mood, b, a))
            return false;
    return true;
}

/* Whether `a` puts something in the past that `b` does not. Background may lose its tense where its verb
 * does: "I cancelled, so can I" and "after cancelling, can I". */
static bool has_lone_past(const struct side *a, const struct side *b) {
    for (size_t i = 0; i < a->gist.count; i++) {
        const struct term *x = &a->gist.terms[i];
        if (x->tense == TENSE_OTHER || a->partners[i] == UNPAIRED || x->is_light)
            continue;
        const struct term *y = &b->gist.terms[a->partners[i]];
        if (y->tense != TENSE_OTHER)
            continue;
        bool is_tenseless = y->is_past_form || (y->role && form_ends_with(y->text, STR("ing")));
        if (x->tense == TENSE_PAST || (x->is_past_form && !is_tenseless))
            return true;
    }
    return false;
}

static bool tenses_agree(const struct side *a, const struct side *b) {
    return a->gist.moods[MOOD_PAST] == b->gist.moods[MOOD_PAST] ||
           (!has_lone_past(a, b) && !has_lone_past(b, a) && a->gist.asks_of_past == b->gist.asks_of_past);
}

/* "How long will it take" is "how long does it take", and "if so, will I" is "if so, do I". */
static bool will_is_optional(const struct gist *a, const struct gist *b) {
    const struct gist *plain = a->moods[MOOD_WILL] > b->moods[MOOD_WILL] ? b : a, *other = plain == a ? b : a;
    if ((a->is_conditional && b->is_conditional) || moods_ask_for_a_pick(other))
        return true;
    if (plain->moods[MOOD_WHEN] || plain->moods[MOOD_WHO] || plain->moods[MOOD_WHERE])
        return false;
    /* "Which would be better" is only more polite than "which is better". */
    if (other->has_would && plain->is_open_question && !plain->asks_of_past && !plain->has_my)
        return true;
    /* "Will salt harm the lawn" asks what always happens. */
    if (plain->has_do && plain->count && plain->terms[0].is_asked &&
        gist_has_term(plain, "affect hurt harm damage ruin void") && !gist_has_term(plain, "you this that") &&
        !plain->terms[0].is_name && !str_equal(plain->terms[0].before->text, STR("the")))
        return true;
    return plain->has_do && (plain->is_open_question || a->is_conditional || b->is_conditional);
}

static bool modals_agree(const struct gist *a, const struct gist *b) {
    if (a->has_must != b->has_must && a->moods[MOOD_CAN] != b->moods[MOOD_CAN] &&
        !(a->moods[MOOD_HOW] && b->moods[MOOD_HOW]))
        return false;
    unsigned differences = 0;
    for (size_t i = MOOD_CAN; i < MOOD_COUNT; i++) {
        unsigned gap = MAX(a->moods[i], b->moods[i]) - MIN(a->moods[i], b->moods[i]);
        /* "Where can I" is "where do I". */
        bool is_optional = i == MOOD_WILL ? will_is_optional(a, b)
                                          : (a->is_open_question || b->is_open_question) &&
                                                !(a->moods[MOOD_WHETHER] && b->moods[MOOD_WHETHER]);
        if (gap && !is_optional)
            return false;
        differences += gap;
    }
    return differences <= 1;
}

/* "Where do I enter my code", "where is the code entered" */
static bool hides_speaker(const struct side *a, const struct side *b) {
    for (size_t i = 0; i < a->gist.count; i++)
        if (a->gist.terms[i].has_own_subject && !a->gist.terms[i].is_passive && a->partners[i] != UNPAIRED &&
            b->gist.terms[a->partners[i]].is_passive)
            return !a->gist.asks_of_past;
    return false;
}

/* Whether only `a` is about the speaker's own. "What is my address" is not "what is an address", but advice
 * is the same whoever owns the thing. */
static bool has_lone_owner(const struct side *a, const struct side *b) {
    const unsigned *x = a->gist.moods, *y = b->gist.moods;
    bool seeks_advice =
        (x[MOOD_HOW] && y[MOOD_HOW]) || (x[MOOD_CAN] && y[MOOD_CAN]) || (x[MOOD_SHOULD] && y[MOOD_SHOULD]) ||
        (x[MOOD_WHETHER] && gist_has_term(&a->gist, "normal") && a->gist.terms[a->gist.count - 1].clause);
    return a->gist.has_my && !b->gist.speakers && !seeks_advice && !hides_speaker(a, b);
}

bool moods_agree(const struct side *a, const struct side *b) {
    return kinds_agree(&a->gist, &b->gist) && tenses_agree(a, b) && !has_lone_owner(a, b) &&
           !has_lone_owner(b, a) && modals_agree(&a->gist, &b->gist);
}
