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

static bool has_marker(const struct gist *gist, const char *roles) {
    for (size_t i = 0; i < gist->count; i++)
        if (term_has_role(&gist->terms[i], roles))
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
    /* "Why do we salt it" is "what is the reason for salting it". */
    if (side->gist.moods[MOOD_WHY] && term->starts_clause && str_is_among(term->text, "we people") &&
        side->partners[i + 1] != UNPAIRED && partner_of(side, other, i + 1)->starts_clause &&
        form_ends_with(partner_of(side, other, i + 1)->text, STR("ing")))
        return true;
    /* "How do they measure it" is "how is it measured", but "do you dream" is not "does it dream". */
    for (size_t j = 0; j < other->gist.count; j++)
        if (other->gist.terms[j].is_passive && other->partners[j] == (int16_t)(i + 1))
            return side->gist.is_open_question || str_is_among(term[1].text, "accept allow offer sell");
    return false;
}

/* "Find the area" and "what is the area", where there is something to work out. */
static bool orders_a_sum(const struct gist *gist, const struct term *verb, const struct gist *other) {
    if (!verb->starts_clause || verb->role || verb->has_own_subject || !other->is_open_question ||
        gist->moods[MOOD_HOW] ||
        !str_is_among(verb->text, "find evaluate calculate compute determine express convert"))
        return false;
    bool has_number = false, has_operator = false;
    for (const struct term *term = gist->terms; term < gist->terms + gist->count; term++) {
        has_number |= term->token->kind == TOKEN_NUMBER;
        has_operator |= term->token->kind == TOKEN_SYMBOL && str_is_among(term->text, "+ * / ^ = %");
    }
    if (!has_number || gist->is_open_question)
        return false;
    if (str_equal(verb->text, STR("convert")))
        return gist_has_term(other, "amount");
    return has_operator || (str_equal(verb->after->text, STR("the")) && has_marker(gist, "of"));
}

/* "Do you offer a discount" is "is there a discount". */
static bool is_offer(const struct side *side, size_t i, const struct side *other) {
    const struct term *term = &side->gist.terms[i];
    if (!side->gist.has_do || !has_unpaired(other, "there") || !term->is_asked)
        return false;
    if (str_is_among(term->text, "offer provide"))
        return !term->starts_clause && str_equal(term[-1].text, STR("you"));
    /* A lone noun may be the model's own: "do you have a soul". */
    return str_equal(term->text, STR("you")) && !term->role && i + 2 < side->gist.count &&
           str_is_among(term->after->text, "have offer provide");
}

/* "Which book would you recommend" is "recommend a book". */
static bool asks_for_a_pick(const struct side *side, size_t i, const struct side *other) {
    const struct gist *gist = &side->gist;
    return i > 0 && i + 2 >= gist->count && moods_ask_for_a_pick(gist) &&
           (gist_has_term(&other->gist, "supply") || other->gist.moods[MOOD_SHOULD]);
}

/* A marker left at the end, which the other text has before what is asked for: "which side do I sit on". */
static bool is_stranded(const struct side *side, size_t i, const struct side *other) {
    const struct term *term = &side->gist.terms[i];
    if (!side->gist.is_open_question || words_find_form(term->text)->part != PART_MARKER)
        return false;
    for (size_t j = 0; j < other->gist.count; j++) {
        const struct term *marked = &other->gist.terms[j];
        if (marked->starts_clause && marked->role && str_equal(marked->role->text, term->text) &&
            other->partners[j] != UNPAIRED)
            return partner_of(other, side, j)->starts_clause && !partner_of(other, side, j)->role;
    }
    return false;
}

/* A verb that only leads up to the next term. */
static bool is_lead_in(const struct side *side, size_t i, const struct side *other) {
    const struct gist *gist = &side->gist;
    const struct term *term = &gist->terms[i], *next = term + 1;
    if (side->partners[i + 1] == UNPAIRED)
        return false;
    if (term_is_idle_gerund(term))
        return !next->role && term_has_role(partner_of(side, other, i + 1), next->is_name ? "for in" : "for");
    /* "How long before it starts working" is "how long does it take to work". */
    return str_is_among(term->text, "start starts begin begins") && !term->has_own_subject &&
           (term_has_role(next, "to") || (!next->role && form_ends_with(next->text, STR("ing")))) &&
           str_is_among(next->text, "work working help helping show showing appear appearing") &&
           gist->is_open_question && !gist->moods[MOOD_WHY];
}

bool needless_at(const struct side *side, size_t i, const struct side *other) {
    const struct gist *gist = &side->gist;
    const struct term *term = &gist->terms[i];
    bool is_last = i + 1 == gist->count || term[1].starts_clause;
    /* "How long do I need to boil it" is "how long do I boil it", but "do I need a visa" needs its verb. */
    if (str_equal(term->text, STR("must")))
        return gist->is_open_question && (!is_last || other->gist.moods[MOOD_SHOULD]);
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
    if (str_is_among(term->text, "recommended appropriate") ||
        (str_is_among(term->text, "right correct") && !is_last &&
         str_is_among(
             term[1].text,
             "amount number dose dosage size temperature ratio percentage pressure depth height angle")))
        return gist->is_open_question && !is_last && !term->has_own_subject && !term->role &&
               other->gist.moods[MOOD_SHOULD];
    if (str_is_among(term->text, "word term phrase expression idiom"))
        return !is_last && term[1].token->kind == TOKEN_QUOTE && !term[1].role;
    /* "Is rust something that is covered" is "is rust covered". */
    if (str_equal(term->text, STR("something")))
        return !is_last && !term->starts_clause && !term->role && term->is_state &&
               gist->moods[MOOD_WHETHER] && str_is_among(term->after->text, "that i you");
    if (str_equal(term->text, STR("year")))
        return term->starts_clause && moods_ask_year(gist, &other->gist);
    /* "When is the best time to sow" is "when should I sow". */
    if (gist->moods[MOOD_WHEN] && other->gist.moods[MOOD_SHOULD] && i < 2 && gist->count > 2 &&
        str_equal(gist->terms[0].text, STR("best")) && str_equal(gist->terms[1].text, STR("time")))
        return true;
    /* "How much iron does kale contain" is "how much iron is in kale". */
    if (str_is_among(term->text, "contain contains"))
        return is_last && i > 1 && gist->has_do && gist_has_term(gist, "amount") &&
               has_marker(&other->gist, "in");
    if (str_is_among(term->text, "apart away"))
        return is_last && gist_has_term(gist, "distance");
    return (!is_last && is_lead_in(side, i, other)) || (is_last && is_stranded(side, i, other)) ||
           orders_a_sum(gist, term, &other->gist) || is_offer(side, i, other) ||
           asks_for_a_pick(side, i, other) || is_idle_pronoun(side, i, other);
}
