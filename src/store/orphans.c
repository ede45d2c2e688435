/* The holds that a crash left, and their settlement. */
#include <sys/param.h>

#include "store/embedded.h"
#include "store/frame.h"

bool store_is_orphan(const struct store *store, int64_t id) {
    return id <= store->last_old_id;
}

void store_scan_orphans(const struct store *store, struct scan *scan, int64_t first_id) {
    scan_holds(scan, first_id, store->last_old_id + 1);
}

struct orphan {
    struct account *payer;
    int64_t at_ms;
    struct amount held;
    struct tally charge;
};

struct sweep {
    struct scan scan;
    struct store *store;
    const struct resolution *resolution;
    struct buf frame, orphans;
};

static bool take_orphan(struct scan *scan, struct scanned_label *found, const struct entry *hold) {
    struct sweep *sweep = CONTAINER_OF(scan, struct sweep, scan);
    const struct str *parts = found->label.parts;
    if (sweep->resolution->project.len && !str_equal(sweep->resolution->project, parts[LABEL_PROJECT]))
        return true;

    bool estimates = sweep->resolution->estimates;
    struct entry settlement = *hold;
    settlement.ending = ENDING_CRASHED;
    settlement.flags = estimates ? ENTRY_ESTIMATED : 0;
    settlement.pico_usd = estimates ? MIN(hold->pico_usd, hold->held.in[UNIT_USD]) : 0;
    settlement.usage = estimates ? hold->usage : (struct usage){0};
    record_encode(&sweep->frame, &settlement, &found->label);

    struct orphan orphan = {store_account(sweep->store, parts[LABEL_PROJECT], parts[LABEL_KEY]), hold->at_ms,
                            hold->held, entry_tally(&settlement)};
    buf_append(&sweep->orphans, BYTES_OF(orphan));
    return orphan.payer && !sweep->frame.failure && !sweep->orphans.failure;
}

static void update_books(struct store *store, const struct orphan *orphans, size_t count,
                         struct resolution *resolution) {
    store_lock_books(store, store_now());
    for (const struct orphan *orphan = orphans; orphan < orphans + count; orphan++) {
        account_mark_unsettled(orphan->payer, orphan->at_ms, orphan->held, -1);
        account_charge(orphan->payer, orphan->at_ms, &orphan->charge);
        resolution->count++;
        resolution->charged_pico_usd += orphan->charge.pico_usd;
        resolution->held_pico_usd += orphan->held.in[UNIT_USD];
    }
    pthread_mutex_unlock(&store->books_lock);
}

bool store_resolve_orphans(struct store *store, struct resolution *resolution, struct fault *fault) {
    struct sweep sweep = {
        {.ledger = store_ledger(store, fault), .entry = take_orphan}, store, .resolution = resolution};
    if (!sweep.scan.ledger)
        return false;
    frame_begin(&sweep.frame);
    store_scan_orphans(store, &sweep.scan, 0);
    bool ok = scan_finish(&sweep.scan, fault);
    if (ok && sweep.orphans.len) {
        frame_seal(&sweep.frame);
        ok = ledger_fill(&store->ledger, buf_str(&sweep.frame), fault);
        if (ok)
            update_books(store, (void *)sweep.orphans.at, sweep.orphans.len / sizeof(struct orphan),
                         resolution);
    }
    buf_release(&sweep.frame);
    buf_release(&sweep.orphans);
    return ok;
}
