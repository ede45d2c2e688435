#include "cache/guard_moves.h"

#include "cache/guard_roles.h"

/* It carries its role with it: "in Python", "if I cancel". */
static bool is_labelled(const struct run *run) {
    return run->x->role && roles_agree(run->x, run->y);
}

static bool moves_freely(const struct run *run) {
    if (run->len == 1 && (run->x->word->traits & TRAIT_MOBILE || run->x->is_passive != run->y->is_passive))
        return true;
    /* Other languages may ask "how long" before the subject or after it. */
    if (run->len == 1 && run->x->is_literal && str_is_among(run->x->text, "how_long how_often"))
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

/* "the sink is leaking" or "the milk has been thawed" in one text, "a leaking sink" or "thawed milk" in the
 * other. The predicate is `len` terms long. */
static bool describes(const struct term *subject, const struct term *predicate, const struct term *adjective,
                      const struct term *noun, size_t len) {
    if (predicate->token <= subject->token || adjective->token + len != noun->token || predicate->is_strict)
        return false;
    struct str link = predicate->before->text;
    if (str_is_among(link, "is are"))
        return true;
    bool is_participle = predicate->is_past_form && str_equal(predicate->text, adjective->text);
    return is_participle && !adjective->has_own_subject && !adjective->is_passive &&
           adjective->tense != TENSE_PAST && predicate->is_passive;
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
 * subject. In a statement its auxiliary comes between: "it is not open, why". */
static bool is_inverted_negation(const struct term *early, const struct term *subject,
                                 const struct term *late) {
    if (!str_equal(early->text, STR("not")) || !early->starts_clause || !early->is_asked || late->role ||
        !subject->starts_clause || subject->clause != late->clause)
        return false;
    for (const struct token *token = subject->token; token < late->token - !late->is_asked; token++) {
        enum part part = words_find_form(token->text)->part;
        if (part == PART_SPEAKER || part == PART_AUXILIARY || part == PART_MODAL || part == PART_QUESTION ||
            str_is_among(token->text, "that and or to all every each both many most some any"))
            return false;
    }
    return !str_equal(late->token->text, STR("no")) && !str_equal(early->token->text, STR("no"));
}

/* "Do I need a visa" and "is a visa necessary". In another clause it would be the need of something else. */
static bool is_need(const struct run *run, const struct run *other) {
    static const char needs[] =
        "need needs needed must require requires required necessary mandatory compulsory";
    bool is_adjective = run->x->is_state != run->y->is_state;
    return run->len == 1 && str_is_among(run->x->text, needs) && str_is_among(run->y->text, needs) &&
           run->x->clause == other->x->clause && run->y->clause == other->y->clause &&
           (is_adjective || term_has_role(other->x, "for") != term_has_role(other->y, "for"));
}

/* "a note to my boss asking" in one text, "a note asking my boss" in the other. */
static bool is_addressed(const struct term *reader, const struct term *verb, const struct term *object) {
    return term_has_role(reader, "to") && !object->role && !verb->role && !verb->has_own_subject &&
           reader->clause == verb->clause && !reader->starts_clause &&
           str_is_among(reader[-1].text, "email letter note message text card") &&
           str_is_among(verb->text,
                        "ask asks asking request requests requesting thanking thanks telling tells "
                        "inviting invites reminding reminds informing informs congratulating");
}

/* "teach my son chess" in one text, "teach chess to my son" in the other. Without its "my" or the like, the
 * first noun may only describe the second: "sell dog food". */
static bool is_recipient(const struct term *bare, const struct term *gift, const struct term *marked) {
    if (bare->role || bare->starts_clause || gift->role || !term_has_role(marked, "to"))
        return false;
    return str_is_among(bare[-1].text,
                        "give giving send sending teach teaching lend lending feed feeding offer show") &&
           ((str_is_among(bare->before->text, "my our") && str_is_among(marked->before->text, "my our")) ||
            str_is_among(gift->before->text, "a an the my"));
}

/* "the longest river in Asia" in one text, "which river in Asia is the longest" in the other. */
static bool is_ranked(const struct term *adjective, const struct term *predicate) {
    return adjective->starts_clause && !adjective->role && !predicate->starts_clause && predicate->is_state &&
           !predicate->role && form_ends_with(predicate->text, STR("est")) &&
           str_equal(predicate->before->text, STR("the"));
}

bool moves_explain(const struct run *p, const struct run *q, bool are_neighbours) {
    static const char attaching[] = "of for in on about with";
    if (is_labelled(p) && is_labelled(q) && p->x->role == q->x->role && p->is_fronted == q->is_fronted)
        return false;
    if (is_measure(p) && is_measure(q))
        return false;
    if (moves_freely(p) || moves_freely(q) || is_need(p, q) || is_need(q, p))
        return true;
    if ((p->len == 1 && is_ranked(p->x, p->y)) || (q->len == 1 && is_ranked(q->y, q->x)))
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
    if ((q->len == 1 && is_addressed(p->x, q->x, p->y)) || (p->len == 1 && is_addressed(q->y, p->y, q->x)))
        return true;
    if (is_recipient(p->x, q->x, p->y) || is_recipient(q->y, p->y, q->x))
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
