/* The embedded store: a journal, SQLite, and a thread of its own, the syncer, so that a slow ledger never
 * delays a sync. */
#include "store/embedded.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "store/frame.h"

#define SYNC_EVERY_NS UINT64_C(500000000)

enum {
    STEPS_BETWEEN_CHECKS = 10000 /* of SQLite's machine, in an audit: well under a millisecond */
};

static bool take_frames(void *ledger, struct str frames, struct fault *fault) {
    return ledger_fill(ledger, frames, fault);
}

static struct journal_reader reader_of(struct embedded *embedded) {
    return (struct journal_reader){take_frames, &embedded->ledger};
}

static bool fill_ledger(struct store *store, struct fault *fault) {
    struct embedded *embedded = embedded_of(store);
    bool ok = journal_drain(&embedded->journal, reader_of(embedded), fault);
    if (!ok && !embedded->ledger_failing)
        LOG(LOG_ERROR, "%s; spending stays in the journal until the ledger works again", fault->message);
    if (ok && embedded->ledger_failing)
        LOG(LOG_INFO, "the ledger works again, and has caught up");
    embedded->ledger_failing = !ok;
    return ok;
}

static void tidy(struct store *store) {
    struct sql_ledger *ledger = &embedded_of(store)->ledger;
    struct fault fault;
    int64_t now_ms = store_now().wall_ms;
    if (fill_ledger(store, &fault) &&
        !(ledger_prune(ledger, now_ms - store->settings.retention_ms, &fault) &&
          ledger_pack(ledger, now_ms, &(bool){false}, &fault) &&
          ledger_prune_marks(ledger, now_ms - store->settings.state_retention_ms, &fault)))
        LOG(LOG_WARN, "%s; old calls are kept as they are for now", fault.message);
}

static bool is_orphan(struct store *store, int64_t id) {
    return id <= store->last_old_id;
}

static bool settle_orphans(struct store *store, struct buf *frame, struct fault *fault) {
    frame_seal(frame);
    if (!ledger_fill(&embedded_of(store)->ledger, buf_str(frame), fault))
        return false;
    store_lock_books(store, store_now());
    for (struct str records = frame_contents(frame), record; record_take(&records, &record);) {
        struct entry entry;
        struct account *payer = store_payer(store, record, &entry, &(struct label){0});
        struct tally charge = entry_tally(&entry);
        account_mark_unsettled(payer, entry.at_ms, entry.held, -1);
        account_charge(payer, entry.at_ms, &charge);
    }
    pthread_mutex_unlock(&store->books_lock);
    return true;
}

static int is_unwanted(void *store) {
    return store_audit_is_unwanted(store);
}

static bool run_audit(struct store *store, struct audit audit, struct fault *fault) {
    struct sql_ledger *ledger = &embedded_of(store)->audited_ledger;
    sqlite3_progress_handler(ledger->sql.db, STEPS_BETWEEN_CHECKS, is_unwanted, store);
    bool ok = ledger_begin_reading(ledger, fault) && audit.read(audit.context, &ledger->base, fault);
    sqlite3_progress_handler(ledger->sql.db, 0, NULL, NULL);
    sql_roll_back(&ledger->sql);
    return ok;
}

static void sync_journal(struct store *store) {
    uint64_t backlog_bytes;
    bool synced = journal_sync(&embedded_of(store)->journal, &backlog_bytes);
    bool refusing = !synced || backlog_bytes > (uint64_t)store->settings.max_backlog_bytes;
    if (refusing && !store->refusing)
        LOG(LOG_ERROR, "refusing new calls: %s%s", synced ? "" : "cannot sync the journal: ",
            synced ? "the ledger is more than ledger.max_backlog_bytes behind the journal" : strerror(errno));
    if (!refusing && store->refusing)
        LOG(LOG_INFO, "taking calls again");
    store->refusing = refusing;
}

static void *run_syncer(void *context) {
    struct store *store = context;
    uv_mutex_lock(&store->desk_lock);
    while (!store->stopping) {
        uv_cond_timedwait(&embedded_of(store)->syncer_bell, &store->desk_lock, SYNC_EVERY_NS);
        uv_mutex_unlock(&store->desk_lock);
        sync_journal(store);
        uv_mutex_lock(&store->desk_lock);
    }
    uv_mutex_unlock(&store->desk_lock);
    return NULL;
}

static bool start(struct store *store, struct fault *fault) {
    struct embedded *embedded = embedded_of(store);
    return embedded->has_syncer = thread_start(&embedded->syncer, run_syncer, store, fault);
}

/* The databases are made before the journal's folder, so that alone means that one was lost: budgets would
 * reset, or revoked keys work again. */
static bool check_is_there(const char *directory, const char *name, const char *contents,
                           struct fault *fault) {
    char journal[PATH_MAX], database[PATH_MAX];
    snprintf(journal, sizeof journal, "%s/journal", directory);
    snprintf(database, sizeof database, "%s/%s", directory, name);
    struct stat status;
    return access(journal, F_OK) != 0 || (stat(database, &status) == 0 && status.st_size > 0) ||
           FAIL(fault, FAULT_STORE,
                "%s is missing or empty. Restore it, or remove %s too to start with no record of %s",
                database, journal, contents);
}

static bool open_databases(struct embedded *embedded, struct fault *fault) {
    const char *directory = embedded->store.settings.data_dir;
    if (data_dir_has(directory, MOVED_MARK))
        return FAIL(
            fault, FAULT_SETUP,
            "%s was moved to Redis, and knows nothing of what was spent since. Give a config that has "
            "\"redis\"; or, to go back to it even so, remove its file " MOVED_MARK,
            directory);
    return check_is_there(directory, "ledger.db", "spending", fault) &&
           ledger_open(&embedded->ledger, directory, fault) &&
           ledger_open_reader(&embedded->audited_ledger, &embedded->ledger, fault) &&
           check_is_there(directory, "directory.db", "the keys that were made or revoked", fault) &&
           directory_open(&embedded->directory, directory, fault);
}

static void embedded_free(struct embedded *embedded) {
    store_fini(&embedded->store);
    ledger_close(&embedded->audited_ledger); /* first, as only the writer can fold the log into the file */
    ledger_close(&embedded->ledger);
    sql_close(&embedded->directory.sql);
    if (embedded->lock_file >= 0)
        close(embedded->lock_file);
    uv_cond_destroy(&embedded->syncer_bell);
    free(embedded);
}

static void close_store(struct store *store) {
    struct embedded *embedded = embedded_of(store);
    uv_cond_signal(&embedded->syncer_bell);
    if (embedded->has_syncer)
        pthread_join(embedded->syncer, NULL);
    if (!fill_ledger(store, &(struct fault){0}))
        sync_journal(store);
    journal_close(&embedded->journal);
    embedded_free(embedded);
}

static bool recover(struct embedded *embedded, struct fault *fault) {
    struct store *store = &embedded->store;
    if (!journal_open(&embedded->journal, store->settings.data_dir, reader_of(embedded), fault))
        return false;
    store->last_old_id = embedded->ledger.last_old_id = embedded->audited_ledger.last_old_id =
        ledger_last_id(&embedded->ledger);
    return store_load_accounts(store, fault);
}

struct store *store_open(const struct store_settings *settings, struct fault *fault) {
    static const struct store_ops ops = {
        .start = start,
        .close = close_store,
        .take_releases = embedded_take_releases,
        .record = embedded_record,
        .close_port = embedded_close_port,
        .fill_ledger = fill_ledger,
        .tidy = tidy,
        .is_orphan = is_orphan,
        .settle_orphans = settle_orphans,
        .audit = run_audit,
    };
    struct embedded *embedded = calloc(1, sizeof *embedded);
    if (!embedded) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    store_init(&embedded->store, &ops, settings);
    embedded->store.ledger = &embedded->ledger.base;
    embedded->store.directory = &embedded->directory.base;
    uv_cond_init(&embedded->syncer_bell);
    embedded->lock_file = data_dir_lock(settings->data_dir, "lock", fault);
    if (embedded->lock_file >= 0 && open_databases(embedded, fault)) {
        if (recover(embedded, fault))
            return &embedded->store;
        journal_close(&embedded->journal);
    }
    embedded_free(embedded);
    return NULL;
}
