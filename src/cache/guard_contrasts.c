#include "cache/guard_contrasts.h"

#include "base/check.h"
#include "cache/guard_clauses.h"

/* Puts two terms in alphabetical order, and leaves their roles and places in the clause where they were. */
static void sort_two(struct term *x, struct term *y) {
    if (x->token->kind == TOKEN_NUMBER || y->token->kind == TOKEN_NUMBER ||
        str_compare(x->text, y->text) <= 0)
        return;
    struct term first = *y;
    first.role = x->role;
    first.starts_clause = x->starts_clause;
    *y = *x;
    *x = first;
    y->role = NULL;
    y->starts_clause = false;
}

/* "Should I plant in spring or in autumn", in either order. Each choice has to be one term. */
static void unify_choice(struct gist *gist) {
    struct term *end = gist->terms + gist->count;
    for (struct term *x = gist->terms; x + 2 < end; x++) {
        struct term *y = x + 2;
        bool starts = x == gist->terms || x->role || x->starts_clause || x[-1].token + 1 != x->token;
        bool ends = y + 1 == end || y[1].role || y[1].starts_clause;
        if (starts && ends && str_is_among(x[1].text, "or versus vs") && !x->is_literal && !y->is_literal &&
            (!y->role || y->role == x->role)) {
            y->role = NULL;
            sort_two(x, y);
        }
    }
}

static struct term *find_term(struct term *first, struct term *end, const char *texts) {
    while (first < end && !str_is_among(first->text, texts))
        first++;
    return first;
}

/* Whether the first of two lists of terms belongs after the second. Numbers keep their order. */
static bool belongs_later(const struct term *x, size_t x_len, const struct term *y, size_t y_len) {
    if (x->token->kind == TOKEN_NUMBER || y->token->kind == TOKEN_NUMBER)
        return false;
    for (size_t i = 0; i < MIN(x_len, y_len); i++)
        if (!str_equal(x[i].text, y[i].text))
            return str_compare(x[i].text, y[i].text) > 0;
    return x_len > y_len;
}

/* "How do X and Y differ" and "how does X differ from Y" become "the difference between X and Y", with the
 * two in alphabetical order. Each moves whole, since "red wine and vinegar" is not "red vinegar and wine". */
static void unify_contrast(struct gist *gist) {
    struct term *end = gist->terms + gist->count, *differ = find_term(gist->terms, end, "differ"),
                *first = differ;
    if (differ == end)
        return;
    /* "X and Y, what is the difference between them" */
    if (differ > gist->terms && differ->clause == gist->terms->clause + 1 &&
        (differ + 1 == end || (differ + 2 == end && str_equal(differ[1].text, STR("them")))))
        differ->starts_clause = false;
    while (first > gist->terms && !first->starts_clause)
        first--;
    struct term *last = first + 1;
    while (last < end && !last->role && !last->starts_clause && !str_equal(last->text, STR("them")))
        last++;
    struct term *joint = find_term(first, last, "and");
    if (first->role || differ >= last || joint == last || find_term(joint + 1, last, "and or") != last ||
        (differ != first && differ != joint - 1 && differ != last - 1))
        return;
    clause_rotate(first, differ, differ + 1);
    joint = find_term(first, last, "and");
    struct term *x = first + 1, *y = joint + 1;
    size_t x_len = (size_t)(joint - x), y_len = (size_t)(last - y);
    if (!x_len || !y_len || !belongs_later(x, x_len, y, y_len))
        return;
    clause_rotate(x, joint, y); /* "and X Y" */
    clause_rotate(x, y, last);
}

void contrasts_unify(struct gist *gist) {
    unify_contrast(gist);
    unify_choice(gist);
}
