#include "cache/guard_frames.h"

#include "cache/guard_clauses.h"
#include "cache/guard_contrasts.h"

enum {
    MOST_FRAME_TERMS = 12
};

static void rewrite_as(struct gist *gist, const struct term *terms, size_t count) {
    for (size_t i = 0; i < count; i++) {
        gist->terms[i] = terms[i];
        gist->terms[i].starts_clause = i == 0;
        gist->terms[i].is_asked = true;
        gist->terms[i].clause = 0;
    }
    gist->count = count;
}

static void reword(struct term *term, struct str text) {
    term->text = text;
    words_stem(text, &term->stem);
    term->word = words_find_stem(&term->stem);
}

static void remove_term(struct gist *gist, struct term *term) {
    struct term *end = gist->terms + --gist->count;
    if (term < end)
        term[1].starts_clause |= term->starts_clause;
    memmove(term, term + 1, (size_t)(end - term) * sizeof *term);
}

/* "Translate 'x' into Thai", "how do you say 'x' in Thai" and "what is the Thai for 'x'". */
static void unify_translation(struct gist *gist) {
    const struct term *quote = NULL, *language = NULL;
    for (const struct term *term = gist->terms; term < gist->terms + gist->count; term++)
        if (!quote && term->token->kind == TOKEN_QUOTE)
            quote = term;
        else if (!language && term->word->traits & TRAIT_LANGUAGE)
            language = term;
        else if (!str_is_among(term->text, "translate translated translation say said put this word phrase "
                                           "expression sentence following"))
            return;
    if (!quote || !language || gist->moods[MOOD_WHETHER] || gist->moods[MOOD_WHY] || gist->moods[MOOD_WHEN] ||
        gist->moods[MOOD_WHERE] || gist->moods[MOOD_WHO])
        return;
    if (language->role ? !term_has_role(language, "in into to") : !term_has_role(quote, "for of"))
        return;
    struct term terms[] = {*quote, *language};
    terms[0].role = terms[1].role = NULL;
    rewrite_as(gist, terms, 2);
    memset(gist->moods, 0, sizeof gist->moods);
    gist->is_about_wording = false;
}

static bool is_unit(const struct term *term) {
    return (term->word->traits & TRAIT_STRICT && !str_is_among(term->text, "or plus minus times")) ||
           str_is_among(term->text, "cup cups");
}

/* "Convert 5 miles to km", "what is 5 miles in km" and "how many km are there in 5 miles". */
static void unify_conversion(struct gist *gist) {
    const struct term *number = NULL, *target = NULL, *end = gist->terms + gist->count;
    for (const struct term *term = gist->terms; term < end; term++)
        if (!number && term->token->kind == TOKEN_NUMBER && term + 1 < end && is_unit(term + 1) &&
            !term[1].role)
            number = term++;
        else if (!target && is_unit(term) &&
                 (term_has_role(term, "in into to") ||
                  (term > gist->terms && str_equal(term[-1].text, STR("amount")))))
            target = term;
        else if (!str_is_among(term->text,
                               "convert converted amount there equal equals equivalent make degrees express "
                               "expressed converting conversion turn change need"))
            return;
    if (!number || !target || (number->role && !term_has_role(number, "in to of")) ||
        (term_has_role(number, "to") && target->role))
        return;
    struct term terms[] = {number[0], number[1], *target};
    terms[0].role = NULL;
    terms[2].role = words_find_form(STR("in"));
    rewrite_as(gist, terms, 3);
}

/* "a wizard who is forgetful" becomes "a forgetful wizard". */
static void unify_relative(struct gist *gist) {
    struct term *end = gist->terms + gist->count;
    for (struct term *term = gist->terms + 1; term < end; term++) {
        bool ends = term + 1 == end || term[1].starts_clause;
        if (!ends || term->role || term->is_strict || term->token < term[-1].token + 2 ||
            !str_is_among(term->before->text, "is are") ||
            !str_is_among(term->token[-2].text, "who that which"))
            continue;
        struct term *noun = term - 1 - (term - 1 > gist->terms && str_equal(term[-1].text, STR("that")));
        while (noun > gist->terms && !noun->role && !noun[-1].is_light && noun[-1].token + 1 == noun->token)
            noun--;
        struct term adjective = *term;
        adjective.role = noun->role;
        adjective.starts_clause = noun->starts_clause;
        adjective.is_passive = noun->starts_clause = false;
        noun->role = NULL;
        memmove(noun + 1, noun, (size_t)(term - noun) * sizeof *term);
        *noun = adjective;
    }
}

/* "Can I use a blender to make pastry" becomes "can I make pastry using a blender". */
static void unify_instrument(struct gist *gist) {
    struct term *use = gist->terms, *end = use + gist->count;
    use += gist->count > 3 && !str_equal(use->text, STR("use")) && gist->has_do &&
           !gist->is_open_question; /* past a subject */
    struct term *verb = use + 1;
    if (end - use < 3 || !str_equal(use->text, STR("use")) || use->role || verb->role ||
        use->clause != end[-1].clause)
        return;
    while (verb < end && !verb->role)
        verb++;
    if (verb == end || !term_has_role(verb, "to") || verb->is_strict)
        return;
    verb->role = NULL;
    use[1].role = words_find_form(STR("using"));
    clause_rotate(use + 1, verb, end);
    remove_term(gist, use);
    rewrite_as(gist, gist->terms, gist->count);
}

/* "Is my score affected if I borrow" becomes "does borrowing affect my score". */
static void unify_effect(struct gist *gist) {
    struct term *first = gist->terms, *end = first + gist->count, *second = first + 1,
                moved[MOST_FRAME_TERMS];
    while (second < end && second->clause == first->clause)
        second++;
    if (second >= end || second->clause != end[-1].clause)
        return;
    bool is_fronted = term_has_role(first, "if when");
    struct term *cause = is_fronted ? first : second, *object = is_fronted ? second : first;
    size_t cause_len = (size_t)(is_fronted ? second - first : end - second);
    size_t object_len = gist->count - cause_len - 1;
    const struct term *verb = object + object_len;
    if (!term_has_role(cause, "if when") || !object_len || !verb->is_passive ||
        !str_is_among(
            verb->text,
            "hurt ruined affected impacted reduced lowered raised increased improved harmed damaged voided"))
        return;
    memcpy(moved, cause, cause_len * sizeof *cause);
    memcpy(moved + cause_len + 1, object, object_len * sizeof *object);
    moved[cause_len] = *verb;
    moved[cause_len].is_passive = false;
    moved[0].role = NULL;
    rewrite_as(gist, moved, gist->count);
}

/* The verb that follows a verdict such as "safe" and whose object came before it, or NULL. With no "for", the
 * subject might be the one who acts, as in "is he safe to drive", so only a few verbs will do. */
static struct term *find_judged_verb(struct term *verdict, struct term *end) {
    struct term *verb = verdict + 1;
    if (str_equal(verdict->text, STR("worth")))
        return !verb->role && form_ends_with(verb->text, STR("ing")) ? verb : NULL;
    if (!str_is_among(
            verdict->text,
            "safe unsafe dangerous ok okay fine alright legal illegal easy hard difficult healthy bad"))
        return NULL;
    bool has_agent = term_has_role(verb, "for");
    for (verb += has_agent; has_agent && verb < end && !verb->role;)
        verb++;
    if (verb == end || !term_has_role(verb, "to"))
        return NULL;
    return has_agent || str_is_among(verb->text,
                                     "eat drink use take freeze reheat touch own grow install visit wear buy")
               ? verb
               : NULL;
}

/* "Are figs safe for dogs to eat" becomes "is it safe for dogs to eat figs", and with "OK" for "safe", "can
 * dogs eat figs". */
static void unify_verdict(struct gist *gist) {
    struct term *first = gist->terms, *end = first + gist->count;
    if (gist->count < 3 || first->role || !first->is_asked || first->is_light ||
        first->clause != end[-1].clause)
        return;
    for (struct term *verdict = first + 1; verdict + 1 < end; verdict++) {
        struct term *verb = verdict->is_state && !verdict->role ? find_judged_verb(verdict, end) : NULL;
        if (!verb || (verb + 1 < end && !verb[1].role))
            continue;
        bool permits = str_is_among(verdict->text, "ok okay fine alright");
        if (permits)
            verdict[1].role = verb->role = NULL;
        clause_rotate(first, verdict, verb + 1);
        if (permits) {
            remove_term(gist, first);
            gist->moods[MOOD_CAN]++;
        }
        return;
    }
}

/* "make sure the cake does not sink" becomes "prevent the cake from sinking". */
static void unify_prevention(struct gist *gist) {
    struct term *first = gist->terms, *end = first + gist->count, *negation = first + 2;
    if (gist->count < 4 || !str_equal(first->text, STR("ensure")) || !gist->moods[MOOD_HOW])
        return;
    while (negation + 1 < end && !str_equal(negation->text, STR("not")))
        negation++;
    if (negation + 1 == end || negation[1].role || negation[1].clause != first->clause ||
        !str_is_among(negation->before->text, "do does will"))
        return;
    reword(first, STR("prevent"));
    negation[1].role = words_find_form(STR("from"));
    remove_term(gist, negation);
}

/* "Is skipping lunch bad" becomes "is it bad to skip lunch", and "does fishing need a permit" "do I need a
 * permit to fish". */
static void unify_gerund_subject(struct gist *gist) {
    struct term *end = gist->terms + gist->count, *first = end - 1;
    while (first > gist->terms && !first->starts_clause)
        first--;
    if (end - first < 2 || first->role || !first->is_asked || gist->is_open_question ||
        !term_is_gerund(first) || str_is_among(first->before->text, "a an the my this i are do"))
        return;
    /* "cooking oil" may be a kind of oil. */
    if (first[1].token == first->token + 1 &&
        str_is_among(first->text, "cooking baking drinking frying running boiling"))
        return;
    struct term *predicate = first + 1;
    while (predicate + 1 < end && !str_is_among(predicate->text, "require need"))
        predicate++;
    bool is_verdict = predicate + 1 == end && !gist->has_do &&
                      str_is_among(predicate->text, "safe unsafe dangerous bad harmful healthy legal illegal "
                                                    "normal rude hard difficult easy expensive");
    if (predicate->role || !(is_verdict || (predicate + 1 < end && gist->has_do)))
        return;
    first->role = words_find_form(STR("to"));
    clause_rotate(first, predicate, end);
}

/* "What effect does salt have on ice" and "the effect of salt on ice" become "how does salt affect ice". */
static void unify_influence(struct gist *gist) {
    struct term *effect = gist->terms, *end = effect + gist->count, *object = effect + 2;
    if (gist->count < 3 || !str_is_among(effect->text, "effect effects impact influence") ||
        !gist->is_open_question || gist->moods[MOOD_HOW] ||
        (effect[1].role && !term_has_role(effect + 1, "of")))
        return;
    while (object < end && !object->role)
        object++;
    if (object == end || !term_has_role(object, "on"))
        return;
    effect[1].role = object->role = NULL;
    reword(effect, STR("affect"));
    clause_rotate(effect, effect + 1, object);
    gist->moods[MOOD_HOW]++;
}

void frames_unify(struct gist *gist) {
    if (!gist->count || gist->count > MOST_FRAME_TERMS)
        return;
    unify_translation(gist);
    unify_conversion(gist);
    unify_instrument(gist);
    unify_effect(gist);
    contrasts_unify(gist);
    unify_relative(gist);
    unify_verdict(gist);
    unify_gerund_subject(gist);
    unify_influence(gist);
    unify_prevention(gist);
}
