#include "cluster/docket.h"

enum {
    LOW_BITS = 40, /* of money, which is too large for one of Lua's doubles */
    DEPTH = 3,     /* a key, its project and the gateway */
};

/* In the order of sync.lua's STAKE and STATE. Both ends are little-endian. */

struct wire_money {
    double high, low;
};

struct wire_footprint {
    struct wire_money money;
    double rest[FOOTPRINT_PARTS - 1];
};

struct wire_stake {
    double parent, rates[FLOW_COUNT], own_slots, is_wanted;
    struct wire_money settled_money;
    double settled_tokens;
    struct wire_footprint change, room, taken;
};

struct wire_state {
    double slots;
    struct wire_money money;
    double tokens, missing[FLOW_COUNT], at_ms[FLOW_COUNT], wanted_by, wanted_ms;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "doubles are sent as they are in memory");

void docket_clear(struct docket *docket, uint64_t number) {
    STAKE_EACH (stake, docket)
        buf_release(&stake->holds);
    docket->stakes.len = docket->referrals.len = docket->settlements.len = 0;
    docket->has_changes = docket->ends_orphans = docket->has_old_rooms = false;
    docket->number = number;
}

void docket_fini(struct docket *docket) {
    docket_clear(docket, 0);
    buf_release(&docket->stakes);
    buf_release(&docket->referrals);
    buf_release(&docket->settlements);
}

/* A failure to grow is not kept, as what is there must still be sent. */
static bool make_room(struct buf *buf, size_t bytes) {
    bool ok = buf_reserve(buf, bytes);
    buf->failure = BUF_OK;
    return ok;
}

struct stake *docket_find(const struct docket *docket, const struct account *account) {
    return account->stake.docket == docket->number ? docket_stake(docket, account->stake.place) : NULL;
}

struct stake *docket_touch(struct docket *docket, struct account *account) {
    if (account->stake.docket == docket->number)
        return docket_find(docket, account);
    if ((account->parent && !docket_touch(docket, account->parent)) ||
        !make_room(&docket->stakes, sizeof(struct stake)))
        return NULL;
    struct stake stake = {account, account->parent ? account->parent->stake.place + 1 : 0,
                          .room = BOUNDLESS_FOOTPRINT};
    account->stake.docket = docket->number;
    account->stake.place = docket->stakes.len / sizeof stake;
    buf_append(&docket->stakes, BYTES_OF(stake));
    return docket_find(docket, account);
}

static void add_footprint(struct footprint *sum, const struct footprint *more) {
    for (size_t part = 0; part < FOOTPRINT_PARTS; part++)
        sum->in[part] += more->in[part];
}

bool docket_settle(struct docket *docket, const struct release *releases, size_t count, struct str records,
                   struct moment now) {
    if (!make_room(&docket->stakes, count * DEPTH * sizeof(struct stake)) ||
        !make_room(&docket->settlements, records.len))
        return false;
    buf_append(&docket->settlements, records);
    docket->has_changes |= count || records.len;
    for (const struct release *release = releases; release < releases + count; release++) {
        struct footprint change = release_footprint(release);
        ACCOUNT_EACH (account, release->key) {
            add_footprint(&docket_touch(docket, account)->change, &change);
            account_advance(account, now);
            account_add_footprint(account, &change);
        }
    }
    return true;
}

void docket_unsettle(struct docket *docket, const struct account *key, const struct entry *settlement) {
    struct tally used = entry_tally(settlement);
    STAKE_EACH (stake, docket)
        for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
            if (stake->account == key || stake->account == key->parent || !stake->account->parent)
                stake->change.in[unit] -= tally_in(&used, unit) - settlement->held.in[unit];
}

void docket_refund_request(struct docket *docket, const struct ticket *ticket) {
    const size_t part = FOOTPRINT_BUCKETS + FLOW_REQUESTS;
    struct footprint change = {0};
    change.in[part] = -ticket_footprint(ticket).in[part];
    if (!docket_touch(docket, ticket->key))
        return;
    ACCOUNT_EACH (account, ticket->key) {
        add_footprint(&docket_find(docket, account)->change, &change);
        account_add_footprint(account, &change);
    }
    docket->has_changes = true;
}

static void add_grant(struct docket *docket, const struct ticket *ticket) {
    struct footprint footprint = ticket_footprint(ticket);
    ACCOUNT_EACH (account, ticket->key) {
        struct stake *stake = docket_find(docket, account);
        struct footprint room = ticket_room(ticket, account);
        for (size_t part = 0; part < FOOTPRINT_PARTS; part++)
            stake->room.in[part] = MIN(stake->room.in[part], room.in[part] - stake->taken.in[part]);
        add_footprint(&stake->taken, &footprint);
    }
    docket->has_changes = true;
}

bool docket_refer(struct docket *docket, struct claim *claim) {
    const struct ticket *ticket = &claim->ticket;
    struct stake *stake = docket_touch(docket, ticket->key);
    if (!stake || !make_room(&docket->referrals, sizeof(struct referral)))
        return false;
    struct referral referral = {claim, ticket->key->stake.place, ticket->verdict == VERDICT_GRANTED,
                                .release = release_of(ticket, (struct tally){0})};
    if (referral.is_granted && !claim->is_free) {
        referral.id = claim->entry.id;
        claim_write_hold(claim, &stake->holds);
        if (stake->holds.failure) {
            stake->holds.failure = BUF_OK;
            return false;
        }
    }
    if (referral.is_granted)
        add_grant(docket, ticket);
    claim->referral.docket = docket;
    claim->referral.place = docket_referral_count(docket);
    buf_append(&docket->referrals, BYTES_OF(referral));
    return true;
}

static struct wire_money money_for_wire(int128 amount) {
    return (struct wire_money){(double)(amount >> LOW_BITS),
                               (double)(int64_t)(amount & ((INT64_C(1) << LOW_BITS) - 1))};
}

static struct wire_footprint footprint_for_wire(const struct footprint *footprint) {
    struct wire_footprint wire = {.money = money_for_wire(footprint->in[UNIT_USD])};
    for (size_t part = 1; part < FOOTPRINT_PARTS; part++)
        wire.rest[part - 1] = (double)footprint->in[part];
    return wire;
}

void docket_write_stakes(const struct docket *docket, struct words *words) {
    STAKE_EACH (stake, docket) {
        const struct account *account = stake->account;
        const struct rate *rates = account->rules->limits.rates;
        struct wire_stake wire = {
            (double)stake->parent,
            {(double)rates[FLOW_REQUESTS].per_minute, (double)rates[FLOW_TOKENS].per_minute},
            (double)account->own_slots,
            stake->is_wanted,
            money_for_wire(account_settled(account, UNIT_USD)),
            (double)account_settled(account, UNIT_TOKENS),
            footprint_for_wire(&stake->change),
            footprint_for_wire(&stake->room),
            footprint_for_wire(&stake->taken),
        };
        struct account_path space;
        WORDS_ADD(words, account_path(&space, account), BYTES_OF(wire), buf_str(&stake->holds));
    }
}

static void take_state(struct account *account, const struct wire_state *state, int64_t node,
                       struct moment now) {
    int128 committed[UNIT_COUNT] = {(int128)state->money.high * (INT64_C(1) << LOW_BITS) +
                                        (int64_t)state->money.low,
                                    (int128)state->tokens};
    for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
        account->held[unit] = MAX(committed[unit] - account_settled(account, unit), 0);
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++)
        account->throttles[flow] = (struct throttle){(int128)state->missing[flow], now.steady_ms};
    account->in_flight = (int64_t)state->slots;
    account->is_kept_elsewhere = (int64_t)state->wanted_by && (int64_t)state->wanted_by != node;
}

bool docket_take_states(const struct docket *sent, const struct docket *next, struct str verdicts,
                        struct str states, int64_t node, struct moment now) {
    size_t count = sent->stakes.len / sizeof(struct stake);
    if (states.len != count * sizeof(struct wire_state) || (sent->has_changes && verdicts.len != count))
        return false;
    for (size_t place = 0; place < count; place++) {
        const struct stake *stake = docket_stake(sent, place), *coming = docket_find(next, stake->account);
        struct wire_state state;
        memcpy(&state, states.at + place * sizeof state, sizeof state);
        take_state(stake->account, &state, node, now);
        if (coming) {
            account_add_footprint(stake->account, &coming->change);
            account_add_footprint(stake->account, &coming->taken);
        }
        stake->account->own_slots += (int64_t)stake->change.in[FOOTPRINT_SLOTS];
        if (sent->has_changes && account_scope(stake->account) == SCOPE_KEY && verdicts.at[place] == '1')
            ACCOUNT_EACH (account, stake->account)
                account->own_slots += (int64_t)stake->taken.in[FOOTPRINT_SLOTS];
    }
    return true;
}
