#include "policy/admit.h"

/* The largest cap, up to the ticket's own, at which it costs no more than `left`. */
static int64_t cap_within(const struct ticket *ticket, enum unit unit, int128 left) {
    if (ticket_bound(ticket, unit, ticket->cap) <= left)
        return ticket->cap;
    if (ticket_bound(ticket, unit, 1) > left)
        return 0;
    return (int64_t)((left - ticket->input.in[unit]) / ticket->per_output.in[unit]);
}

static struct obstacle budget_obstacle(const struct ticket *ticket, struct account *account,
                                       const struct meter *meter, enum obstacle_kind kind) {
    int128 needed = ticket_bound(ticket, meter->budget->unit, ticket->least_cap);
    bool could_fit = kind == OBSTACLE_BUDGET_SPENT && needed <= meter->budget->limit;
    return (struct obstacle){
        .kind = kind,
        .account = account,
        .budget = meter->budget,
        .left = saturate(meter_left(meter)),
        .needed = saturate(needed),
        .refills_at_ms = meter_refills_at(meter, could_fit ? needed : 0),
        .clears_in_ms = NEVER,
    };
}

/* The largest cap that every budget could pay for if nothing were held. If that is too small for the ticket,
 * its obstacle names the tightest budget. */
static int64_t affordable_cap(struct ticket *ticket) {
    int64_t cap = ticket->cap;
    ACCOUNT_EACH (account, ticket->key) {
        ARRAY_EACH (meter, account->meters) {
            int64_t fitting = cap_within(ticket, meter->budget->unit, meter_left(meter));
            if (fitting < cap && fitting < ticket->least_cap) {
                ticket->obstacle = budget_obstacle(ticket, account, meter, OBSTACLE_BUDGET_SPENT);
                ticket->obstacle.fitting_cap = fitting;
            }
            cap = MIN(cap, fitting);
        }
    }
    return cap < ticket->cap ? MIN(cap, ticket->lowered_cap) : cap;
}

static bool output_alone_fits(const struct ticket *ticket) {
    struct ticket without_input = *ticket;
    without_input.input = (struct amount){0};
    return affordable_cap(&without_input) >= ticket->least_cap;
}

bool ticket_must_downgrade(const struct ticket *ticket) {
    if (!ticket->downgrade_at)
        return false;
    ARRAY_EACH (meter, ticket->key->parent->meters)
        if (meter->used * WHOLE_SHARE >= meter->budget->limit * ticket->downgrade_at)
            return true;
    return false;
}

static bool is_kept_for_another(const struct account *account, uint64_t round) {
    return account->yields_in == round || account->is_kept_elsewhere;
}

static bool budgets_have_room(struct ticket *ticket, int64_t cap, struct moment now, uint64_t round) {
    ACCOUNT_EACH (account, ticket->key) {
        ARRAY_EACH (meter, account->meters) {
            enum unit unit = meter->budget->unit;
            int128 bound = ticket_bound(ticket, unit, cap);
            bool fits =
                account->held[unit] + bound <= meter_left(meter) && !is_kept_for_another(account, round);
            if (fits || bound == 0)
                continue;
            ticket->obstacle = budget_obstacle(ticket, account, meter, OBSTACLE_BUDGET_HELD);
            if (ticket->obstacle.refills_at_ms != NEVER)
                ticket->obstacle.clears_in_ms = ticket->obstacle.refills_at_ms - now.wall_ms;
            return false;
        }
    }
    return true;
}

static int128 day_tokens_left(const struct ticket *ticket, int64_t now_ms) {
    const struct account *project = ticket->key->parent;
    return ticket->day_limit->limit - (project->day >= now_ms / UTC_DAY_MS ? project->day_tokens : 0);
}

/* Like a rate limit, it goes by the tokens that are expected, and not by their bound. */
static enum verdict check_day_limit(struct ticket *ticket, struct moment now) {
    struct account *project = ticket->key->parent;
    int64_t day = now.wall_ms / UTC_DAY_MS;
    int128 left = day_tokens_left(ticket, now.wall_ms);
    bool fits_alone = ticket->expected_tokens <= left;
    bool fits_now =
        project->held[UNIT_TOKENS] + ticket->expected_tokens <= left && !project->is_kept_elsewhere;
    if (fits_alone && (ticket->is_trial || fits_now))
        return VERDICT_GRANTED;
    ticket->obstacle = (struct obstacle){
        .kind = fits_alone ? OBSTACLE_BUDGET_HELD : OBSTACLE_BUDGET_SPENT,
        .account = project,
        .budget = ticket->day_limit,
        .left = saturate(MAX(left, 0)),
        .needed = ticket->expected_tokens,
        .refills_at_ms = (day + 1) * UTC_DAY_MS,
        .clears_in_ms = NEVER,
    };
    return fits_alone ? VERDICT_WAIT : VERDICT_REFUSED;
}

static int64_t kept_from(const struct ticket *ticket, int64_t limit) {
    return ticket->is_background && limit > 1 ? MAX(limit / 4, 1) : 0;
}

static int64_t demand(const struct ticket *ticket, enum flow flow) {
    return flow == FLOW_TOKENS ? ticket->expected_tokens : !ticket->is_repeat && !ticket->is_let_in;
}

/* The part of its demand that a bucket must hold. */
static int64_t need(const struct ticket *ticket, enum flow flow) {
    return demand(ticket, flow) - (flow == FLOW_TOKENS ? ticket->guessed_tokens : 0);
}

static bool is_limited(const struct ticket *ticket, const struct rate *rate, enum flow flow) {
    return rate->per_minute != UNSET && !(flow == FLOW_REQUESTS && ticket->is_let_in);
}

static int64_t left_for_others(const struct ticket *ticket, const struct rate *rate, int64_t taken) {
    return MAX(MIN(kept_from(ticket, rate->burst), rate->burst - taken), 0);
}

static int64_t promised_to_another(const struct account *account, const struct ticket *ticket,
                                   uint64_t round) {
    return account->promised.round == round && account->promised.ticket != ticket ? account->promised.tokens
                                                                                  : 0;
}

/* Shows, for each flow, the limit that is in the way or else the one with the least left. */
static void read_gauges(struct ticket *ticket) {
    struct obstacle *obstacle = &ticket->obstacle;
    ACCOUNT_EACH (account, ticket->key) {
        for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
            const struct rate *rate = &account->rules->limits.rates[flow];
            if (rate->per_minute == UNSET)
                continue;
            const struct throttle *throttle = &account->throttles[flow];
            struct gauge gauge = {rate->per_minute, throttle_remaining(throttle, rate),
                                  throttle_wait_ms(throttle, rate, rate->burst)};
            struct gauge *shown = &obstacle->gauges[flow];
            if (obstacle->kind != OBSTACLE_PARALLEL && obstacle->flow == flow
                    ? account == obstacle->account
                    : shown->per_minute == 0 || gauge.remaining < shown->remaining)
                *shown = gauge;
        }
    }
}

/* The obstacle is the bucket that takes longest to fill, so that the wait which a client is told is true. */
static bool rates_have_room(struct ticket *ticket, uint64_t round) {
    int64_t longest_ms = 0;
    ACCOUNT_EACH (account, ticket->key) {
        for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
            const struct rate *rate = &account->rules->limits.rates[flow];
            if (!is_limited(ticket, rate, flow))
                continue;
            int64_t needed = need(ticket, flow);
            int64_t ahead = flow == FLOW_TOKENS ? promised_to_another(account, ticket, round) : 0;
            ahead += left_for_others(ticket, rate, needed + ahead);
            int64_t wait_ms = needed > rate->burst
                                  ? NEVER
                                  : throttle_wait_ms(&account->throttles[flow], rate, ahead + needed);
            if (wait_ms <= longest_ms)
                continue;
            longest_ms = wait_ms;
            ticket->obstacle = (struct obstacle){
                .kind = wait_ms == NEVER ? OBSTACLE_BURST : OBSTACLE_RATE,
                .flow = flow,
                .account = account,
                .left = rate->burst,
                .needed = needed,
                .clears_in_ms = wait_ms,
            };
        }
    }
    return longest_ms == 0;
}

static bool slots_have_room(struct ticket *ticket) {
    ACCOUNT_EACH (account, ticket->key) {
        int64_t parallel = account->rules->limits.parallel;
        if (parallel != UNSET &&
            (account->in_flight >= parallel - kept_from(ticket, parallel) || account->is_kept_elsewhere)) {
            ticket->obstacle = (struct obstacle){
                .kind = OBSTACLE_PARALLEL, .account = account, .left = parallel, .clears_in_ms = NEVER};
            return false;
        }
    }
    return true;
}

static void take(struct ticket *ticket, int64_t cap, struct moment now) {
    ticket->cap = cap;
    ticket->at_ms = now.wall_ms;
    for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
        ticket->held.in[unit] = saturate(ticket_bound(ticket, unit, cap));
    struct footprint footprint = ticket_footprint(ticket);
    ACCOUNT_EACH (account, ticket->key)
        account_add_footprint(account, &footprint);
}

enum verdict admit(struct ticket *ticket, struct moment now, uint64_t round) {
    ACCOUNT_EACH (account, ticket->key)
        account_advance(account, now);

    if (ticket_must_downgrade(ticket))
        return VERDICT_DOWNGRADE;
    if (ticket->is_quote)
        return ticket->bound_is_loose || ticket->guess_is_rough ? VERDICT_COUNT_FIRST : VERDICT_AFFORDABLE;
    int64_t cap = affordable_cap(ticket);
    if (cap < ticket->cap && ticket->bound_is_loose)
        return VERDICT_COUNT_FIRST;
    if (cap < ticket->cap && ticket->can_be_recounted && output_alone_fits(ticket))
        return VERDICT_RECOUNT;
    if (cap < ticket->least_cap)
        return VERDICT_REFUSED;
    if (ticket->day_limit && ticket->guess_is_rough)
        return VERDICT_COUNT_FIRST;
    enum verdict daily = ticket->day_limit ? check_day_limit(ticket, now) : VERDICT_GRANTED;
    if (daily != VERDICT_GRANTED)
        return daily;
    if (ticket->is_trial && (rates_have_room(ticket, round) || ticket->obstacle.kind != OBSTACLE_BURST))
        return VERDICT_AFFORDABLE;
    if ((!ticket->is_repeat && !rates_have_room(ticket, round)) ||
        (!ticket->takes_no_slot && !slots_have_room(ticket))) {
        read_gauges(ticket);
        return ticket->obstacle.kind == OBSTACLE_BURST ? VERDICT_REFUSED : VERDICT_WAIT;
    }
    if (!budgets_have_room(ticket, cap, now, round))
        return VERDICT_WAIT;
    take(ticket, cap, now);
    return VERDICT_GRANTED;
}

struct release release_of(const struct ticket *ticket, struct tally used) {
    return (struct release){ticket->key,   ticket->held, ticket->expected_tokens,
                            ticket->at_ms, used,         ticket->takes_no_slot};
}

struct footprint ticket_footprint(const struct ticket *ticket) {
    return (struct footprint){{ticket->held.in[UNIT_USD], ticket->held.in[UNIT_TOKENS],
                               !ticket->takes_no_slot, (int128)demand(ticket, FLOW_REQUESTS) * MINUTE_MS,
                               (int128)demand(ticket, FLOW_TOKENS) * MINUTE_MS}};
}

static void lower(int128 *room, int128 to) {
    *room = MIN(*room, to);
}

struct footprint ticket_room(const struct ticket *ticket, const struct account *account) {
    struct footprint room = BOUNDLESS_FOOTPRINT;
    const struct limits *limits = &account->rules->limits;
    ARRAY_EACH (meter, account->meters) {
        enum unit unit = meter->budget->unit;
        if (ticket->held.in[unit])
            lower(&room.in[unit], account_settled(account, unit) + meter_left(meter) - ticket->held.in[unit]);
    }
    if (ticket->day_limit && account == ticket->key->parent)
        lower(&room.in[UNIT_TOKENS], account_settled(account, UNIT_TOKENS) +
                                         day_tokens_left(ticket, ticket->at_ms) - ticket->expected_tokens);
    if (limits->parallel != UNSET && !ticket->takes_no_slot)
        room.in[FOOTPRINT_SLOTS] = limits->parallel - kept_from(ticket, limits->parallel) - 1;
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
        const struct rate *rate = &limits->rates[flow];
        int64_t needed = need(ticket, flow);
        if (!ticket->is_repeat && is_limited(ticket, rate, flow))
            room.in[FOOTPRINT_BUCKETS + flow] =
                (int128)(rate->burst - needed - left_for_others(ticket, rate, needed)) * MINUTE_MS;
    }
    return room;
}

struct footprint release_footprint(const struct release *release) {
    int128 tokens = tally_in(&release->used, UNIT_TOKENS);
    return (struct footprint){{release->used.pico_usd - release->held.in[UNIT_USD],
                               tokens - release->held.in[UNIT_TOKENS], -!release->took_no_slot, 0,
                               (tokens - release->expected_tokens) * MINUTE_MS}};
}

void account_add_footprint(struct account *account, const struct footprint *footprint) {
    account->in_flight += (int64_t)footprint->in[FOOTPRINT_SLOTS];
    for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
        account->held[unit] += footprint->in[unit];
    for (unsigned flow = 0; flow < FLOW_COUNT; flow++) {
        int128 missing = account->throttles[flow].missing + footprint->in[FOOTPRINT_BUCKETS + flow];
        account->throttles[flow].missing = MAX(missing, 0);
    }
}

void release_apply(const struct release *release, struct moment now) {
    struct footprint change = release_footprint(release);
    for (unsigned unit = 0; unit < UNIT_COUNT; unit++)
        change.in[unit] -= tally_in(&release->used, unit);
    ACCOUNT_EACH (account, release->key) {
        account_advance(account, now);
        account_add_footprint(account, &change);
    }
    account_charge(release->key, release->at_ms, &release->used);
}
