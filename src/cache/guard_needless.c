#include "cache/guard_needless.h"

#include "cache/guard_moods.h"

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

bool needless_at(const struct side *side, size_t i, const struct side *other) {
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
