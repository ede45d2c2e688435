/* Long readings of the ledger. They have a connection of their own, and stop once nobody waits for them. */
#include "store/embedded.h"

enum {
    STEPS_BETWEEN_CHECKS = 10000 /* of SQLite's machine: well under a millisecond */
};

static int is_unwanted(void *context) {
    const struct store *store = context;
    return store->audits_stopped || *store->audit_is_abandoned;
}

bool store_audit(struct store *store, struct audit audit, struct fault *fault) {
    struct ledger *ledger = &store->audited_ledger;
    store->audit_is_abandoned = audit.is_abandoned;
    sqlite3_progress_handler(ledger->sql.db, STEPS_BETWEEN_CHECKS, is_unwanted, store);
    bool ok = !is_unwanted(store) && ledger_begin_reading(ledger, fault) &&
              audit.read(audit.context, ledger, fault);
    sqlite3_progress_handler(ledger->sql.db, 0, NULL, NULL);
    sql_roll_back(&ledger->sql);
    if (!ok && is_unwanted(store))
        return FAIL(fault, FAULT_STOPPING, "Weir is stopping, and did not finish this report.");
    return ok;
}

void store_stop_audits(struct store *store) {
    store->audits_stopped = true;
}
