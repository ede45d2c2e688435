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
            if (starts[q] < starts[p] && !moves_explain(&runs[p], &runs[q], are_neighbours))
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
    enum resemblance roles = roles_compare(a, b);
    if (roles == RESEMBLANCE_NONE)
        return RESEMBLANCE_NONE;
    if (!order_agrees(a, b))
        return is_whole || !strict_order_agrees(a) ? RESEMBLANCE_NONE : RESEMBLANCE_DOUBTFUL;
    return voice_differs(a, b) ? RESEMBLANCE_DOUBTFUL : roles;
}
