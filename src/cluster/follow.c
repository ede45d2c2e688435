/* Keeping a node's books in step with the journal. They learn of spending only here, even of the node's own.
 */
#include "cluster/internal.h"

struct orphan {
    int64_t id, at_ms;
    struct account *payer;
    struct amount held;
    uint64_t ended_in; /* the check of a docket that found its settlement */
};

void follow_forget_orphans(struct teller *teller) {
    map_release(&teller->orphans);
    map_release(&teller->resolved);
    arena_release(&teller->orphan_space);
    teller->orphan_count = 0;
}

bool follow_orphan(struct shared *shared, struct account *payer, const struct entry *hold) {
    struct teller *teller = &shared->teller;
    struct orphan *orphan = payer ? arena_alloc(&teller->orphan_space, sizeof *orphan) : NULL;
    if (!orphan)
        return false;
    *orphan = (struct orphan){hold->id, hold->at_ms, payer, .held = hold->held};
    teller->orphan_count++;
    return map_put(&teller->orphans, BYTES_OF(orphan->id), orphan);
}

static bool is_own(const struct store *store, int64_t id) {
    return (size_t)(id_seat(id) - store->first_seat) < store->settings.loop_count;
}

bool follow_resolved(struct shared *shared, const redisReply *ids) {
    struct teller *teller = &shared->teller;
    for (size_t i = 0; i < ids->elements; i++) {
        if (!is_own(&shared->store, number_at(ids, i)))
            continue;
        int64_t *id = arena_alloc(&teller->orphan_space, sizeof *id);
        if (!id)
            return false;
        *id = number_at(ids, i);
        if (!map_put(&teller->resolved, BYTES_OF(*id), id))
            return false;
    }
    return true;
}

static bool end_orphan(struct shared *shared, const struct entry *settlement) {
    struct teller *teller = &shared->teller;
    struct orphan *orphan =
        teller->orphan_count ? map_take(&teller->orphans, BYTES_OF(settlement->id)) : NULL;
    if (!orphan)
        return true;
    account_mark_unsettled(orphan->payer, orphan->at_ms, orphan->held, -1);
    bool may_run_here = settlement->ending == ENDING_CRASHED && is_own(&shared->store, orphan->id);
    if (may_run_here && !map_put(&teller->resolved, BYTES_OF(orphan->id), orphan))
        return false;
    if (--teller->orphan_count == 0 && !teller->resolved.used)
        follow_forget_orphans(teller);
    return true;
}

static bool follow_record(struct shared *shared, struct str record) {
    struct entry entry;
    struct label label;
    struct account *payer = store_payer(&shared->store, record, &entry, &label);
    if (!payer)
        return false;
    ACCOUNT_EACH (account, payer) /* or a charge in a new window would go to the old one */
        account_advance(account, shared->store.books.now);
    if (entry.ending == ENDING_NONE) {
        if (map_get(&shared->teller.orphans, BYTES_OF(entry.id)))
            return true;
        account_mark_unsettled(payer, entry.at_ms, entry.held, 1);
        return follow_orphan(shared, payer, &entry);
    }
    if (entry.ending == RECORD_OF_MARK) {
        store_remember(&shared->store, (uint64_t)entry.id, label_provenance(&label), true);
        return true;
    }
    if (entry.ending != RECORD_OF_VOID) {
        struct tally tally = entry_tally(&entry);
        account_charge(payer, entry.at_ms, &tally);
    }
    return end_orphan(shared, &entry);
}

bool follow_entry(struct shared *shared, const redisReply *entry) {
    bool has_orphans = entry_has_orphans(entry), ok = true;
    for (struct str records = entry_records(entry), record; ok && record_take(&records, &record);)
        ok = (record_is_hold(record) && !has_orphans) || follow_record(shared, record);
    shared->teller.cursor = cursor_of(text_at(entry, 0));
    return ok;
}

/* A node that was taken for dead may settle a hold that an admin has, or is about to. The first counts. */
static bool is_repeat(struct teller *teller, const struct entry *settlement, uint64_t check) {
    struct orphan *orphan = map_get(&teller->orphans, BYTES_OF(settlement->id));
    if (!orphan)
        return settlement->ending == ENDING_CRASHED || map_get(&teller->resolved, BYTES_OF(settlement->id));
    bool was_ended = orphan->ended_in == check;
    orphan->ended_in = check;
    teller->sent->ends_orphans = true;
    return was_ended;
}

void follow_drop_repeats(struct shared *shared) {
    struct teller *teller = &shared->teller;
    struct docket *docket = teller->sent;
    if (!teller->orphan_count && !teller->resolved.used && !docket->ends_orphans)
        return;
    uint64_t check = ++teller->checks;
    struct str records = buf_str(&docket->settlements), record;
    docket->settlements.len = 0;
    for (const char *front = records.at; record_take(&records, &record); front = records.at) {
        struct entry entry;
        struct account *payer =
            record_is_mark(record) ? NULL : store_payer(&shared->store, record, &entry, &(struct label){0});
        if (payer && is_repeat(teller, &entry, check)) {
            docket_unsettle(docket, payer, &entry);
            continue;
        }
        memmove(docket->settlements.at + docket->settlements.len, front, (size_t)(records.at - front));
        docket->settlements.len += (size_t)(records.at - front);
    }
}
