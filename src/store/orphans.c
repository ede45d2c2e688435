/* The holds that a crash left, and their settlement. */
#include "store/frame.h"
#include "store/internal.h"

bool store_is_orphan(struct store *store, int64_t id) {
    return store->ops->is_orphan(store, id);
}

struct sweep {
    struct scan scan;
    struct resolution *resolution;
    struct buf frame;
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
    sweep->resolution->count++;
    sweep->resolution->charged_pico_usd += settlement.pico_usd;
    sweep->resolution->held_pico_usd += hold->held.in[UNIT_USD];
    return !sweep->frame.failure;
}

bool store_resolve_orphans(struct store *store, struct resolution *resolution, struct fault *fault) {
    struct sweep sweep = {{.ledger = store_ledger(store, fault), .entry = take_orphan},
                          .resolution = resolution};
    if (!sweep.scan.ledger)
        return false;
    frame_begin(&sweep.frame);
    scan_orphans(&sweep.scan, 0);
    bool ok = scan_finish(&sweep.scan, fault) &&
              (!resolution->count || store->ops->settle_orphans(store, &sweep.frame, fault));
    buf_release(&sweep.frame);
    return ok;
}
