/* What a node sends to Redis at once: the settlements and holds of all its loops since the last, summed by
 * account. All of it is used with the books locked. */
#ifndef WEIR_CLUSTER_DOCKET_H
#define WEIR_CLUSTER_DOCKET_H

#include "cluster/cluster.h"
#include "store/internal.h"

/* One account's part in a docket. */
struct stake {
    struct account *account;
    size_t parent; /* 1 more than the place of its parent's, or 0 */
    struct footprint change, taken;
    struct footprint room; /* that others may have, for every ticket here to stand */
    struct buf holds;      /* a key's records */
    bool is_wanted;        /* by a ticket that has waited long */
};

/* A claim whose verdict is to be confirmed. */
struct referral {
    struct claim *claim; /* NULL once it is withdrawn */
    size_t stake;        /* the place of its key's */
    bool is_granted;     /* or else it is to be judged again, once the books are fresh */
    bool is_new;         /* its call has neither waited nor made an attempt */
    int64_t id;          /* of its hold; 0 if it has none */
    struct release release;
};

struct docket {
    uint64_t number; /* no other has had it */
    struct buf stakes, referrals, settlements;
    bool has_changes, ends_orphans;
    bool has_old_rooms; /* orphans have been made or ended since a ticket in it was judged */
};

#define STAKE_EACH(each, docket)                                                      \
    for (struct stake * (each) = (void *)(docket)->stakes.at,                         \
                        *each##_end = (each) + (docket)->stakes.len / sizeof *(each); \
         (each) < each##_end; (each)++)

static inline size_t docket_referral_count(const struct docket *docket) {
    return docket->referrals.len / sizeof(struct referral);
}

static inline struct referral *docket_referral(const struct docket *docket, size_t place) {
    return (struct referral *)(void *)docket->referrals.at + place;
}

static inline struct stake *docket_stake(const struct docket *docket, size_t place) {
    return (struct stake *)(void *)docket->stakes.at + place;
}

/* Empties it, and keeps its memory. */
void docket_clear(struct docket *docket, uint64_t number);
void docket_fini(struct docket *docket);

/* Makes an account's stake, and those above it, unless they are there. It lasts until the next is made. NULL
 * when out of memory. Only the newest docket can be asked. */
struct stake *docket_touch(struct docket *docket, struct account *account);

/* The same, but NULL if there is none. */
struct stake *docket_find(const struct docket *docket, const struct account *account);

/* Adds releases with their records, all or none, and takes them off the books. */
bool docket_settle(struct docket *docket, const struct release *releases, size_t count, struct str records,
                   struct moment now);

/* Leaves out the money of a settlement that it has. */
void docket_unsettle(struct docket *docket, const struct account *key, const struct entry *settlement);

/* Gives back the request that a granted ticket was counted as, which no release does. */
void docket_refund_request(struct docket *docket, const struct ticket *ticket);

bool docket_refer(struct docket *docket, struct claim *claim);

/* The arguments that sync.lua takes for each account. */
void docket_write_stakes(const struct docket *docket, struct words *words);

/* Shows the books what Redis has for the accounts of `sent`, together with what `next` will change. Fails if
 * the reply does not fit the docket. */
bool docket_take_states(const struct docket *sent, const struct docket *next, struct str verdicts,
                        struct str states, int64_t node, struct moment now);

#endif
