#include "cache/guard_order.h"

#include "base/check.h"

enum {
    MOST_ROLE_CHANGES = 8,
    MOST_RUNS = 10
};

static const struct term *partner_of(const struct side *a, const struct side *b, size_t i) {
    return &b->gist.terms[a->partners[i]];
}

static bool roles_agree(const struct term *x, const struct term *y) {
    static const char *const alike[] = {"in on at",  "to into onto",  "of for",         "about on",
                                        "if when",   "when while",    "of in",          "with using",
                                        "in using",  "for in",        "when while for", "when while during",
                                        "in during", "using through", "because since"};
    if (x->role == y->role || !x->role || !y->role)
        return x->role == y->role;
    for (size_t i = 0; i < COUNT_OF(alike); i++)
        if (term_has_role(x, alike[i]) && term_has_role(y, alike[i]))
            return true;
    return false;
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
            (terms[i].is_light || str_is_among(terms[i].text, "you they we people someone somebody"))) {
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

/* Marks the terms of `a` that a pronoun stands for, and gives them its role. */
static void resolve_pronouns(struct side *a, const struct side *b) {
    for (size_t i = 0; i < a->gist.count; i++) {
        int named = find_antecedent(a, b, i);
        if (named == UNPAIRED)
            continue;
        struct term *term = &a->gist.terms[named];
        term->is_antecedent = true;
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
        if (roles_agree(x, y) || is_owner_of(x, y) || is_owner_of(y, x))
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
        is_doubtful |= x->role ? y->role || !role_is_optional(&a->gist, x) : !role_is_optional(&b->gist, y);
    }
    return is_doubtful || (has_gained && has_lost) ? RESEMBLANCE_DOUBTFUL : RESEMBLANCE_SAME;
}

/* Paired terms that follow one another in both texts. */
struct run {
    const struct term *x, *y; /* the first, on each side */
    size_t len;
    bool is_fronted; /* it opens a clause in one text, and is all of that clause */
    bool is_set_off_in_x, is_set_off_in_y;
};

/* It carries its role with it: "in Python", "if I cancel". */
static bool is_labelled(const struct run *run) {
    return run->x->role && roles_agree(run->x, run->y);
}

static bool moves_freely(const struct run *run) {
    if (run->len == 1 && (run->x->word->traits & TRAIT_MOBILE || run->x->is_passive != run->y->is_passive))
        return true;
    return run->is_fronted &&
           (run->x->role || run->y->role ||
            (run->len > 1 && str_is_among(run->x->text, "without under within near although")));
}

/* One of these may move, but two that cross have swapped: "does age affect height". */
static bool is_measure(const struct run *run) {
    return run->len == 1 && str_is_among(run->x->text, "depth length height frequency age distance cost");
}

static bool is_adverb(const struct run *run) {
    return run->len == 1 && run->x->is_adverb;
}

/* An adverb that passes "and" or a pause may come to describe another verb. */
static bool are_one_thought(const struct term *first, const struct term *second) {
    for (const struct token *token = first->token; token < second->token; token++)
        if (token->kind == TOKEN_PAUSE || str_is_among(token->text, "and or but then not"))
            return false;
    return first->clause == second->clause;
}

/* Another language's "in ...", which opens one of the texts. */
static bool is_foreign_setting(const struct run *run) {
    return run->len > 1 && run->x->is_literal && run->x->token->kind == TOKEN_WORD &&
           run->x[1].token->kind == TOKEN_WORD && run->x->starts_clause != run->y->starts_clause &&
           str_is_among(run->x->text, "en dans em nel nella im bei в");
}

/* "the sink is leaking" in one text, "a leaking sink" in the other. The predicate is `len` terms long. */
static bool describes(const struct term *subject, const struct term *predicate, const struct term *adjective,
                      const struct term *noun, size_t len) {
    return predicate->token > subject->token && str_is_among(predicate->token[-1].text, "is are") &&
           adjective->token + len == noun->token && !predicate->is_strict;
}

/* Whether they are in different clauses in both texts, and their order tells nothing. That of two events or
 * two steps does, and so may that of two lone words: "I am a landlord, I have a tenant". */
static bool are_separate_remarks(const struct run *p, const struct run *q) {
    if (p->x->clause == q->x->clause || p->y->clause == q->y->clause || p->x->is_asked != p->y->is_asked ||
        q->x->is_asked != q->y->is_asked)
        return false;
    if (p->x->is_asked != q->x->is_asked)
        return true;
    return p->len > 1 && q->len > 1 && p->x->starts_clause && p->y->starts_clause && q->x->starts_clause &&
           q->y->starts_clause &&
           ((p->x->is_standing && p->y->is_standing) || (q->x->is_standing && q->y->is_standing));
}

/* Whether one text names `topic` ahead of the clause of `other`, where a pronoun takes its place. */
static bool is_named_ahead(const struct term *topic, const struct term *other) {
    return topic->is_antecedent && topic->clause < other->clause;
}

/* "I have a form to submit" and "submit a form", whose verb has its "to" in only one. */
static bool awaits_verb(const struct term *noun, const struct term *verb, const struct term *plain_verb) {
    return noun->has_own_subject && !noun->role && term_has_role(verb, "to") && !plain_verb->role &&
           plain_verb->has_own_subject;
}

/* "order cancellation" in one text, "cancel an order" in the other. */
static bool is_nominalized(const struct term *object, const struct term *noun, const struct term *verb,
                           size_t len) {
    struct str stem = stem_str(&noun->stem);
    bool is_noun = form_ends_with(stem, STR("ion")) || form_ends_with(stem, STR("ment")) ||
                   form_ends_with(stem, STR("al"));
    return is_noun && object->token + len == noun->token && verb->stem.len < stem.len &&
           verb->stem.len >= 3 && memcmp(verb->stem.at, stem.at, 3) == 0;
}

/* "roll back the change" in one text, "roll the change back" in the other. */
static bool is_particle(const struct term *early, const struct term *late, const struct term *object) {
    return str_is_among(early->text, "back up down out off away") && !early->role && !late->role &&
           !object->role && !early->starts_clause && early[-1].token + 1 == early->token &&
           !object->starts_clause;
}

/* "Why isn't it open" and "why is it not open": one "not" opens the question, and the other follows its
 * subject. */
static bool is_inverted_negation(const struct term *early, const struct term *subject,
                                 const struct term *late) {
    if (!str_equal(early->text, STR("not")) || !early->starts_clause || !early->is_asked || !late->is_asked ||
        late->role || !subject->starts_clause || subject->clause != late->clause)
        return false;
    for (const struct token *token = subject->token; token < late->token; token++) {
        enum part part = words_find_form(token->text)->part;
        if (part == PART_AUXILIARY || part == PART_MODAL || part == PART_QUESTION ||
            str_is_among(token->text, "that and or to all every each both many most some any"))
            return false;
    }
    return !str_equal(late->token->text, STR("no")) && !str_equal(early->token->text, STR("no"));
}

/* One text has "p q" and the other "q p", so q->x and p->y are the ones that come second. */
static bool may_cross(const struct run *p, const struct run *q, bool are_neighbours) {
    static const char attaching[] = "of for in on about with";
    if (is_labelled(p) && is_labelled(q) && p->x->role == q->x->role && p->is_fronted == q->is_fronted)
        return false;
    if (is_measure(p) && is_measure(q))
        return false;
    if (moves_freely(p) || moves_freely(q))
        return true;
    if (are_separate_remarks(p, q) || is_named_ahead(p->x, q->x) || is_named_ahead(q->y, p->y))
        return true;
    if (((p->is_set_off_in_x || q->is_set_off_in_x) && p->x->clause != q->x->clause) ||
        ((p->is_set_off_in_y || q->is_set_off_in_y) && p->y->clause != q->y->clause))
        return true;
    if (!are_neighbours)
        return false;
    if (p->len == 1 && (is_particle(p->x, p->y, q->x) || is_inverted_negation(p->x, q->y, p->y)))
        return true;
    if (q->len == 1 && (is_particle(q->y, q->x, p->y) || is_inverted_negation(q->y, p->x, q->x)))
        return true;
    if ((is_adverb(p) || is_adverb(q)) && are_one_thought(p->x, q->x) && are_one_thought(q->y, p->y))
        return true;
    if (is_foreign_setting(p) || is_foreign_setting(q))
        return true;
    if (is_labelled(p) && is_labelled(q))
        return !term_has_role(p->x, "of") && !term_has_role(q->x, "of");
    if (is_labelled(p) || is_labelled(q)) {
        const struct run *run = is_labelled(p) ? p : q;
        return run->x->starts_clause || run->y->starts_clause ||
               run->x->token->is_owner != run->y->token->is_owner;
    }
    if (p->x->is_literal && q->x->is_literal)
        return false;
    if (describes(p->x, q->x, q->y, p->y, q->len) || describes(q->y, p->y, p->x, q->x, p->len))
        return true;
    if (awaits_verb(p->x, q->x, q->y) || awaits_verb(q->y, p->y, p->x))
        return true;
    if ((q->len == 1 && is_nominalized(p->x, q->x, q->y, p->len)) ||
        (p->len == 1 && is_nominalized(q->y, p->y, p->x, q->len)))
        return true;
    /* "a recipe for soup", "a soup recipe" */
    return (term_has_role(q->x, attaching) && !term_has_role(p->y, attaching)) ||
           (term_has_role(p->y, attaching) && !term_has_role(q->x, attaching));
}

static bool fills_clause(const struct side *side, const struct term *first, size_t len) {
    size_t i = (size_t)(first - side->gist.terms);
    for (; i < side->gist.count && len; i++)
        len -= side->partners[i] != UNPAIRED;
    while (i < side->gist.count && side->partners[i] == UNPAIRED && !side->gist.terms[i].starts_clause)
        i++;
    return first->starts_clause && i < side->gist.count && side->gist.terms[i].starts_clause;
}

/* Whether the run lies in a phrase that opens the text with a marker, and whose terms stay together behind
 * that marker in the other: "to open a charity account, what do I need". */
static bool is_set_off(const struct side *side, const struct side *other, const struct term *first,
                       size_t len) {
    const struct term *terms = side->gist.terms;
    size_t paired = 0, from_first = 0, i = 0;
    int least = GUARD_MOST_TOKENS, most = 0;
    for (; i < side->gist.count && terms[i].clause == terms[0].clause; i++) {
        if (side->partners[i] == UNPAIRED)
            continue;
        paired++;
        from_first += terms + i >= first;
        least = MIN(least, side->partners[i]);
        most = MAX(most, side->partners[i]);
    }
    if (!terms[0].role || terms[0].token->is_owner || terms[0].is_asked || i == side->gist.count ||
        from_first < len)
        return false;
    if (!roles_agree(terms, &other->gist.terms[least]))
        return false;
    for (int j = least; j <= most; j++)
        if (other->partners[j] != UNPAIRED && paired-- == 0)
            return false;
    return true;
}

/* Every two runs that have changed places need a reason why that is harmless. */
static bool order_agrees(const struct side *a, const struct side *b) {
    int16_t ranks[GUARD_MOST_TOKENS] = {0}, starts[MOST_RUNS];
    for (size_t j = 0, rank = 0; j < b->gist.count; j++)
        if (b->partners[j] != UNPAIRED)
            ranks[b->partners[j]] = (int16_t)rank++;

    struct run runs[MOST_RUNS];
    size_t count = 0;
    for (size_t i = 0; i < a->gist.count; i++) {
        if (a->partners[i] == UNPAIRED)
            continue;
        if (!count || (size_t)ranks[i] != starts[count - 1] + runs[count - 1].len) {
            if (count == MOST_RUNS)
                return false;
            starts[count] = ranks[i];
            runs[count++] = (struct run){.x = &a->gist.terms[i], .y = partner_of(a, b, i)};
        }
        runs[count - 1].len++;
    }
    for (struct run *run = runs; run < runs + count; run++) {
        run->is_fronted = fills_clause(a, run->x, run->len) || fills_clause(b, run->y, run->len);
        run->is_set_off_in_x = is_set_off(a, b, run->x, run->len);
        run->is_set_off_in_y = is_set_off(b, a, run->y, run->len);
    }

    for (size_t p = 0; p < count; p++)
        for (size_t q = p + 1; q < count; q++) {
            bool are_neighbours = q == p + 1 && starts[q] + runs[q].len == (size_t)starts[p];
            if (starts[q] < starts[p] && !may_cross(&runs[p], &runs[q], are_neighbours))
                return false;
        }
    return true;
}

static bool strict_order_agrees(const struct side *side) {
    int last = UNPAIRED;
    for (size_t i = 0; i < side->gist.count; i++)
        if (side->gist.terms[i].is_strict && side->partners[i] != UNPAIRED) {
            if (side->partners[i] < last)
                return false;
            last = side->partners[i];
        }
    return true;
}

/* Whether "can I fire" faces "can I be fired": the voice has changed, and nothing has moved with it. */
static bool voice_differs(const struct side *a, const struct side *b) {
    bool differs = false, has_moved = false;
    int last = UNPAIRED;
    for (size_t i = 0; i < a->gist.count; i++) {
        if (a->partners[i] == UNPAIRED)
            continue;
        const struct term *x = &a->gist.terms[i], *y = partner_of(a, b, i);
        differs |= x->is_passive != y->is_passive && !x->is_light &&
                   !(x->is_state && y->is_state && !str_equal(stem_str(&x->stem), stem_str(&y->stem))) &&
                   !str_equal(x->text, y->text) && !str_is_among(stem_str(&x->stem), "need requir");
        has_moved |= a->partners[i] < last;
        last = a->partners[i];
    }
    return differs && !has_moved;
}

enum resemblance order_compare(struct side *a, struct side *b, bool is_whole) {
    unpair_light_words(a, b);
    resolve_pronouns(a, b);
    resolve_pronouns(b, a);
    pass_roles_on(a);
    pass_roles_on(b);
    enum resemblance roles = judge_roles(a, b);
    if (roles == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    if (!order_agrees(a, b))
        return is_whole || !strict_order_agrees(a) ? RESEMBLANCE_NONE : RESEMBLANCE_DOUBTFUL;
    return voice_differs(a, b) ? RESEMBLANCE_DOUBTFUL : roles;
}
