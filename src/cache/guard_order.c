#include "cache/guard_order.h"

#include "base/check.h"
#include "cache/guard_moves.h"
#include "cache/guard_roles.h"

enum {
    MOST_RUNS = 10
};

static bool fills_clause(const struct side *side, const struct term *first, size_t len) {
    size_t i = (size_t)(first - side->gist.terms);
    for (; i < side->gist.count && len; i++)
        len -= side->partners[i] != UNPAIRED;
    while (i < side->gist.count && side->partners[i] == UNPAIRED && !side->gist.terms[i].starts_clause)
        i++;
    return first->starts_clause && i < side->gist.count && side->gist.terms[i].starts_clause;
}

/* Whether the run lies in a phrase that opens the text with a marker, and whose terms stay together behind
 * that marker in the other: "to open a charity account, what do I need". A statement before a question needs
 * no marker of its own: "my shop is small, what do I need". */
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
    if (terms[0].token->is_owner || terms[0].is_asked || i == side->gist.count || from_first < len)
        return false;
    const struct term *counterpart = &other->gist.terms[least];
    bool is_background = !terms[0].role && terms[0].is_standing && terms[i].is_asked &&
                         term_has_role(counterpart, "in on at for with as if when while because");
    if (!is_background && !(terms[0].role && roles_agree(terms, counterpart)))
        return false;
    for (int j = least; j <= most; j++)
        if (other->partners[j] != UNPAIRED && paired-- == 0)
            return false;
    return true;
}

/* The paired terms, cut wherever the two texts part ways. */
struct layout {
    struct run runs[MOST_RUNS];
    int16_t starts[MOST_RUNS]; /* the rank of each run's first term, in the order of the second text */
    size_t count;
};

/* Leaves out the terms of `a` that are `settled`. Fails if there are too many runs. */
static bool lay_out(struct layout *layout, const struct side *a, const struct side *b, const bool *settled) {
    int16_t ranks[GUARD_MOST_TOKENS] = {0}, *starts = layout->starts;
    for (size_t j = 0, rank = 0; j < b->gist.count; j++)
        if (b->partners[j] != UNPAIRED && !settled[b->partners[j]])
            ranks[b->partners[j]] = (int16_t)rank++;

    struct run *runs = layout->runs;
    size_t count = 0;
    for (size_t i = 0; i < a->gist.count; i++) {
        if (a->partners[i] == UNPAIRED || settled[i])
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
    layout->count = count;
    return true;
}

struct crossings {
    size_t explained, unexplained;
};

static struct crossings crossings_of(const struct layout *layout, size_t run) {
    struct crossings found = {0};
    for (size_t other = 0; other < layout->count; other++) {
        size_t p = MIN(run, other), q = MAX(run, other);
        if (layout->starts[q] >= layout->starts[p])
            continue;
        bool are_neighbours =
            q == p + 1 && layout->starts[q] + layout->runs[q].len == (size_t)layout->starts[p];
        if (moves_explain(&layout->runs[p], &layout->runs[q], are_neighbours))
            found.explained++;
        else
            found.unexplained++;
    }
    return found;
}

static void settle(const struct side *a, const struct run *run, bool *settled) {
    for (size_t i = (size_t)(run->x - a->gist.terms), left = run->len; left; i++)
        if (a->partners[i] != UNPAIRED && !settled[i]) {
            settled[i] = true;
            left--;
        }
}

/* Every two runs that have changed places need a reason why that is harmless. A run that has all its reasons
 * is set aside, which may make neighbours of two others: "a recipe today for soup", "today a soup recipe". */
static bool order_agrees(const struct side *a, const struct side *b) {
    bool settled[GUARD_MOST_TOKENS] = {0};
    for (struct layout layout; lay_out(&layout, a, b, settled);) {
        const struct run *shortest = NULL;
        size_t unexplained = 0;
        for (size_t i = 0; i < layout.count; i++) {
            struct crossings crossings = crossings_of(&layout, i);
            unexplained += crossings.unexplained;
            if (crossings.explained && !crossings.unexplained &&
                (!shortest || layout.runs[i].len < shortest->len))
                shortest = &layout.runs[i];
        }
        if (!unexplained || !shortest)
            return !unexplained;
        settle(a, shortest, settled);
    }
    return false;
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

/* "what do people speak" is "what is spoken". */
static bool has_anyone_as_subject(const struct side *side, size_t verb) {
    return verb > 1 && side->partners[verb - 1] == UNPAIRED && !side->gist.terms[verb].is_passive &&
           !side->gist.terms[verb - 1].starts_clause &&
           str_is_among(side->gist.terms[verb - 1].text, "people they you") && side->gist.has_do;
}

/* Whether "can I fire" faces "can I be fired": the voice has changed, and nothing has moved with it. */
static bool voice_differs(const struct side *a, const struct side *b) {
    bool differs = false, has_moved = false;
    int last = UNPAIRED;
    for (size_t i = 0; i < a->gist.count; i++) {
        if (a->partners[i] == UNPAIRED)
            continue;
        const struct term *x = &a->gist.terms[i], *y = partner_of(a, b, i);
        /* Whatever has moved, "why was it locked" is not "why did I lock it". */
        const struct term *active = x->is_passive ? y : x;
        if (x->is_passive != y->is_passive && active->has_own_subject && active->is_asked &&
            active->tense == TENSE_PAST && !active->is_state)
            return true;
        differs |= x->is_passive != y->is_passive && !x->is_light &&
                   !(x->is_state && y->is_state && !str_equal(stem_str(&x->stem), stem_str(&y->stem))) &&
                   !str_equal(x->text, y->text) &&
                   !str_is_among(stem_str(&x->stem), "need requir form spread") &&
                   !has_anyone_as_subject(a, i) && !has_anyone_as_subject(b, (size_t)a->partners[i]);
        has_moved |= a->partners[i] < last;
        last = a->partners[i];
    }
    return differs && !has_moved;
}

enum resemblance order_compare(struct side *a, struct side *b, bool is_whole) {
    enum resemblance roles = roles_compare(a, b);
    if (roles == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    if (!order_agrees(a, b))
        return is_whole || !strict_order_agrees(a) ? RESEMBLANCE_NONE : RESEMBLANCE_DOUBTFUL;
    return voice_differs(a, b) ? RESEMBLANCE_DOUBTFUL : roles;
}
