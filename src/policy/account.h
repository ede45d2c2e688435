/* Whatever spends: the gateway, a project under it, or a key under that. */
#ifndef WEIR_POLICY_ACCOUNT_H
#define WEIR_POLICY_ACCOUNT_H

#include <stdatomic.h>

#include "base/list.h"
#include "policy/meter.h"
#include "policy/throttle.h"

#define UTC_DAY_MS INT64_C(86400000)

/* Settled attempts, added up. */
struct tally {
    int128 pico_usd;
    int64_t calls, input_tokens, output_tokens;
    int64_t cache_hits; /* which are among the calls */
    int128 saved_pico_usd;
};

void tally_add(struct tally *sum, const struct tally *more);

static inline int128 tally_in(const struct tally *tally, enum unit unit) {
    return unit == UNIT_USD ? tally->pico_usd : tally->input_tokens + tally->output_tokens;
}

/* The two clocks: budgets go by the calendar's, and rates and waits by one that nobody sets. */
struct moment {
    int64_t wall_ms, steady_ms;
};

/* An account lasts as long as the books. Any thread may read its first five fields; the rest are the books'.
 */
struct account {
    struct str name;
    struct account *parent;
    _Atomic(const struct rules *) rules;
    _Atomic int64_t ends_ms; /* when the last of a key's secrets stops working */
    atomic_int uploads;      /* of a project, that are under way */

    struct tally spent;
    int64_t day;                  /* in UTC, since 1970 */
    int128 day_tokens;            /* that were used in it, or are unsettled */
    int128 held[UNIT_COUNT];      /* by attempts under way */
    int128 unsettled[UNIT_COUNT]; /* by attempts that a crash cut off; the meters count these as used */
    int64_t in_flight;
    ARRAY_OF(struct meter) meters; /* one for each of the rules' budgets */
    struct throttle throttles[FLOW_COUNT];

    struct list waiting;   /* a key's tickets; otherwise, the accounts below that have some */
    struct list turn;      /* in the parent's `waiting` */
    int64_t waiting_count; /* tickets, here and below */
    uint64_t yields_in;    /* the round in which it is kept for a ticket that has waited long */
    struct {
        uint64_t round;
        const struct ticket *ticket;
        int64_t tokens;
    } promised; /* from its bucket, to the first ticket of a round that waits for it */

    /* In a cluster, where `held`, `in_flight` and the throttles are every node's, as this one last heard. */
    int64_t own_slots;
    bool is_kept_elsewhere; /* for another node's ticket that has waited long */
    struct {
        uint64_t docket;
        size_t place;
    } stake;
};

#define ACCOUNT_EACH(each, lowest) for (struct account * (each) = (lowest); (each); (each) = (each)->parent)

enum scope {
    SCOPE_GATEWAY,
    SCOPE_PROJECT,
    SCOPE_KEY,
};

static inline enum scope account_scope(const struct account *account) {
    return !account->parent ? SCOPE_GATEWAY : account->parent->parent ? SCOPE_KEY : SCOPE_PROJECT;
}

/* All that its meters have ever been charged. */
static inline int128 account_settled(const struct account *account, enum unit unit) {
    return tally_in(&account->spent, unit) + account->unsettled[unit];
}

/* `name` is borrowed. */
void account_init(struct account *account, struct str name, struct account *parent);
void account_fini(struct account *account);

/* The strictest of each of the guards from here up. Safe from any thread, as is the next. */
struct guard account_guard(struct account *account);

bool account_allows_model(struct account *account, struct str model);

/* Makes empty meters for `rules`, or NULL when out of memory. */
struct meter *meters_new(const struct rules *rules, int64_t now_ms);
void meters_free(struct meter *meters, size_t count);

/* Puts the account under other rules, and takes over their meters. */
void account_set_rules(struct account *account, const struct rules *rules, struct meter *meters);

/* Brings meters and throttles up to date. */
void account_advance(struct account *account, struct moment now);

/* Adds what was spent by calls admitted at `at_ms`, here and in the accounts above. */
void account_charge(struct account *account, int64_t at_ms, const struct tally *tally);

/* The same for a hold that a crash left, or, if `sign` is -1, that is now resolved. */
void account_mark_unsettled(struct account *account, int64_t at_ms, struct amount held, int sign);

/* Each is empty for an account that is above that. */

static inline struct str account_project_name(const struct account *account) {
    return account_scope(account) == SCOPE_KEY ? account->parent->name
           : account->parent                   ? account->name
                                               : STR("");
}

static inline struct str account_key_name(const struct account *account) {
    return account_scope(account) == SCOPE_KEY ? account->name : STR("");
}

#endif
