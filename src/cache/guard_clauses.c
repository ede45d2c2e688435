#include "cache/guard_clauses.h"

static void reverse(struct term *first, struct term *end) {
    while (first < end && first < --end) {
        struct term swapped = *first;
        *first++ = *end;
        *end = swapped;
    }
}

void clause_make_active(struct term *first, struct term *end) {
    struct term *verb = first;
    while (verb < end && !verb->is_passive)
        verb++;
    if (end - verb < 2 || first->role)
        return;
    struct term *agent = verb + 1, *after = agent + 1;
    bool is_within = str_is_among(verb->text, "included contained");
    if (!agent->role || !str_equal(agent->role->text, is_within ? STR("in") : STR("by")))
        return;
    while (after < end && !after->role)
        after++;
    first->starts_clause = verb->is_passive = false;
    agent->role = NULL;
    reverse(first, verb);
    reverse(agent, after);
    reverse(first, after);
    first->starts_clause = true;
}

void clause_rotate(struct term *first, struct term *middle, struct term *end) {
    bool starts_clause = first->starts_clause;
    first->starts_clause = false;
    reverse(first, middle);
    reverse(middle, end);
    reverse(first, end);
    first->starts_clause = starts_clause;
}

void clause_front_sought(struct term *first, struct term *sought, struct term *end) {
    struct term *after = sought + 1;
    while (after < end && (!after->role || term_has_role(after, "of")))
        after++;
    clause_rotate(first, sought, after);
}
