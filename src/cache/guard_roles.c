#include "cache/guard_roles.h"

#include "base/check.h"

enum {
    MOST_ROLE_CHANGES = 8
};

/* "a fee for leaving" is "a fee to leave" and "a fee if I leave". */
static bool gerund_agrees(const struct term *gerund, const struct term *verb) {
    if (!term_is_gerund(gerund) || term_is_gerund(verb))
        return false;
    return (term_has_role(gerund, "for of") && term_has_role(verb, "to")) ||
           (term_has_role(gerund, "for of by") && term_has_role(verb, "if when") && verb->has_own_subject);
}

/* A program is both a place and a tool: "in Excel", "with Excel". */
static bool is_program(const struct term *x, const struct term *y) {
    return x->is_name && term_has_role(x, "in") && term_has_role(y, "with") &&
           x->word->traits & TRAIT_PROGRAM;
}

bool roles_agree(const struct term *x, const struct term *y) {
    static const char *const alike[] = {"in on at",  "to into onto",  "of for",         "about on",
                                        "if when",   "when while",    "of in",          "with using",
                                        "in using",  "for in",        "when while for", "when while during",
                                        "in during", "using through", "because since"};
    if (x->role == y->role || !x->role || !y->role)
        return x->role == y->role;
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        if (term_has_role(x, alike[i]) && term_has_role(y, alike[i]))
            return true;
    return gerund_agrees(x, y) || gerund_agrees(y, x) || is_program(x, y) || is_program(y, x);
}

/* Where "it", "that" and "and" fall says nothing about the order of the rest. */
static void unpair_light_words(struct side *a, struct side *b) {
    for (size_t i = 0; i < a->gist.count; i++) {
        if (a->partners[i] == UNPAIRED)
            continue;
        const struct term *x = &a->gist.terms[i], *y = partner_of(a, b, i);
        if (x->is_light && y->is_light && !x->role && !y->role &&
            !str_is_among(x->text, "this these those here")) {
            b->partners[a->partners[i]] = UNPAIRED;
            a->partners[i] = UNPAIRED;
        }
    }
}

/* An unpaired light word or pronoun hands its role on: "for getting a visa", "for a visa". */
static void pass_roles_on(struct side *side) {
    struct term *terms = side->gist.terms;
    for (size_t i = 0; i + 1 < side->gist.count; i++)
        if (side->partners[i] == UNPAIRED && !terms[i + 1].starts_clause &&
            (terms[i].is_light || term_is_idle_gerund(&terms[i]) ||
             str_is_among(terms[i].text, "you they we people someone somebody"))) {
            terms[i + 1].starts_clause = terms[i].starts_clause;
            if (!terms[i + 1].role)
                terms[i + 1].role = terms[i].role;
        }
}

static bool is_paired_at(const struct side *side, size_t i) {
    return i < side->gist.count && side->partners[i] != UNPAIRED;
}

/* The term of `a` that an "it" or "them" stands for, going by what `b` has in its place: "I have a tick, so
 * how do I remove it", "how do I remove a tick". Returns UNPAIRED if there is none. */
static int find_antecedent(const struct side *a, const struct side *b, size_t pronoun) {
    const struct term *term = &a->gist.terms[pronoun];
    if (a->partners[pronoun] != UNPAIRED || !str_is_among(term->text, "it them"))
        return UNPAIRED;
    if (term->starts_clause || !is_paired_at(a, pronoun - 1))
        return UNPAIRED;
    size_t place = (size_t)a->partners[pronoun - 1] + 1;
    if (!is_paired_at(b, place) || b->gist.terms[place].starts_clause)
        return UNPAIRED;
    const struct term *named = &a->gist.terms[b->partners[place]];
    /* A noun may not leave its adjective behind. */
    bool is_whole =
        named->starts_clause || named->role || named[-1].is_light || named[-1].token + 1 < named->token;
    return is_whole && named->clause < term->clause && !named->is_asked ? b->partners[place] : UNPAIRED;
}

/* A pronoun may stand for all of a statement, if the other text keeps its terms together: "my sauce is burnt,
 * how do I save it", "how do I save a burnt sauce". */
static void mark_statement(struct side *a, const struct side *b, size_t named) {
    struct term *terms = a->gist.terms;
    size_t first = named, end = named, paired = 0;
    while (!terms[first].starts_clause && first)
        first--;
    while (end < a->gist.count && terms[end].clause == terms[named].clause)
        end++;
    for (size_t i = first; i < end; i++)
        paired += a->partners[i] != UNPAIRED;
    for (size_t j = (size_t)a->partners[named]; paired; j++) {
        if (j == b->gist.count || (is_paired_at(b, j) && terms[b->partners[j]].clause != terms[named].clause))
            return;
        paired -= is_paired_at(b, j);
    }
    for (size_t i = first; i < end; i++)
        terms[i].is_antecedent = true;
}

/* Marks the terms of `a` that a pronoun stands for, and gives them its role. */
static void resolve_pronouns(struct side *a, const struct side *b) {
    for (size_t i = 0; i < a->gist.count; i++) {
        int named = find_antecedent(a, b, i);
        if (named == UNPAIRED)
            continue;
        struct term *term = &a->gist.terms[named];
        term->is_antecedent = true;
        mark_statement(a, b, (size_t)named);
        if (a->gist.terms[i].role && !term->role)
            term->role = a->gist.terms[i].role;
    }
}

/* Whether the other text may do without the marker: "a list in Python", "a Python list". */
static bool role_is_optional(const struct gist *gist, const struct term *term) {
    if (term > gist->terms && term->is_strict && !term->starts_clause && term[-1].text.len == 1)
        return false; /* "x in None" */
    return term_has_role(term, "of in on at for about with using if when while because") ||
           (term_has_role(term, "to") && !term->is_strict);
}

/* "a table's indexes", "the indexes on a table" */
static bool is_owner_of(const struct term *x, const struct term *y) {
    return x->token->is_owner && term_has_role(x, "of") && term_has_role(y, "on for");
}

/* "What can I ask them" and "what can they ask me", or "I am a tenant" and "I have a tenant". */
static bool turns_on_speaker(const struct term *x, const struct term *y) {
    if (x->link == LINK_AM && y->link == LINK_HAVE)
        return !y->is_past_form && !x->role && !y->role && str_equal(x->text, y->text);
    return x->has_own_subject && !x->is_passive && !x->has_own_object && y->has_own_object &&
           !y->has_own_subject;
}

/* Whether a statement says what the other text says with a marker: "I am a nurse" and "as a nurse", or "I am
 * going to Peru" and "in Peru". */
static bool states_role(const struct term *stated, const struct term *marked) {
    if (stated->is_asked)
        return false;
    if (!stated->role)
        return stated->link == LINK_AM && term_has_role(marked, "as");
    return stated->is_name && term_has_role(stated, "to") && term_has_role(marked, "in for") &&
           stated->starts_clause;
}

/* Whether only the marker tells the texts apart, and it makes a companion or a recipient of what would be an
 * object: "hunt with dogs" and "hunt dogs", "send my son to a doctor" and "send my son a doctor". */
static bool marks_object(const struct side *marked, const struct side *bare, size_t i) {
    const struct term *term = &marked->gist.terms[i], *other = partner_of(marked, bare, i);
    if (other->role)
        return false;
    if (other->link == LINK_AM) /* "I am a child" and "with a child" */
        return term_has_role(term, "with") || (term_has_role(term, "for") && marked->gist.speakers);
    if (term->starts_clause || other->starts_clause || marked->partners[i - 1] != marked->partners[i] - 1)
        return false;
    bool is_had = false; /* "a child has flu" and "a child with flu" */
    for (const struct token *token = other[-1].token; token < other->token; token++)
        is_had |= str_is_among(token->text, "has have had");
    return (term_has_role(term, "with using") && !is_had) ||
           (term_has_role(term, "for") && term[-1].is_state && !other[-1].is_state) ||
           (term_has_role(term, "to") && str_is_among(term->before->text, "a an the my"));
}

static enum resemblance judge_roles(const struct side *a, const struct side *b) {
    static const char directed[] = "to into onto from than before after by of";
    size_t changed[MOST_ROLE_CHANGES], changes = 0;
    bool has_gained = false, has_lost = false, is_doubtful = false;
    for (size_t i = 0; i < a->gist.count; i++) {
        if (a->partners[i] == UNPAIRED)
            continue;
        const struct term *x = &a->gist.terms[i], *y = partner_of(a, b, i);
        if (turns_on_speaker(x, y) || turns_on_speaker(y, x))
            return RESEMBLANCE_NONE;
        if (roles_agree(x, y) || is_owner_of(x, y) || is_owner_of(y, x) || states_role(x, y) ||
            states_role(y, x))
            continue;
        if (term_has_role(x, "to into from before after") && term_has_role(y, "to into from before after"))
            return RESEMBLANCE_NONE;
        /* A role that left one term and came to another: "A in B", "B in A". */
        for (size_t k = 0; k < changes; k++)
            if ((x->role && roles_agree(x, partner_of(a, b, changed[k]))) ||
                (y->role && roles_agree(y, &a->gist.terms[changed[k]])))
                return RESEMBLANCE_NONE;
        if (changes == MOST_ROLE_CHANGES)
            return RESEMBLANCE_NONE;
        changed[changes++] = i;
        has_lost |= term_has_role(x, directed);
        has_gained |= term_has_role(y, directed);
        is_doubtful |= marks_object(a, b, i) || marks_object(b, a, (size_t)a->partners[i]);
        is_doubtful |= x->role ? y->role || !role_is_optional(&a->gist, x) : !role_is_optional(&b->gist, y);
    }
    return is_doubtful || (has_gained && has_lost) ? RESEMBLANCE_DOUBTFUL : RESEMBLANCE_SAME;
}

/* "the cost of a roof repair" and "the cost of a repair of the roof": the marker is the whole phrase's, and
 * falls on whichever word comes first. Takes it off both, and leaves their order to be judged. */
static void lift_phrase_roles(struct side *a, struct side *b) {
    for (size_t i = 0; i + 1 < a->gist.count; i++) {
        struct term *modifier = &a->gist.terms[i], *head = modifier + 1;
        if (!modifier->role || modifier->token->is_owner || head->role ||
            head->token != modifier->token + 1 || head->is_strict || !is_paired_at(a, i + 1) ||
            a->partners[i] != a->partners[i + 1] + 1)
            continue;
        struct term *other_head = &b->gist.terms[a->partners[i + 1]];
        bool is_verb = !other_head[1].role && other_head->stem.len < head->stem.len;
        if (roles_agree(modifier, other_head) && (is_verb || term_has_role(other_head + 1, "of for")))
            modifier->role = other_head->role = NULL;
    }
}

enum resemblance roles_compare(struct side *a, struct side *b) {
    unpair_light_words(a, b);
    resolve_pronouns(a, b);
    resolve_pronouns(b, a);
    pass_roles_on(a);
    pass_roles_on(b);
    lift_phrase_roles(a, b);
    lift_phrase_roles(b, a);
    return judge_roles(a, b);
}
