/* The embedded store's life, and its threads: the syncer, the clerk, which fills the ledger, and the auditor,
 * which reads it for reports. They are apart so that a slow ledger never delays a sync, nor a report the
 * clerk. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "store/embedded.h"

#define NS_PER_MS UINT64_C(1000000)

enum {
    SYNC_EVERY_MS = 500,
    FILL_EVERY_MS = 1000,
};

struct moment store_now(void) {
    return (struct moment){calendar_now_us() / 1000, (int64_t)(uv_hrtime() / NS_PER_MS)};
}

void store_lock_books(struct store *store, struct moment now) {
    pthread_mutex_lock(&store->books_lock);
    books_set_time(&store->books, now);
}

bool store_is_ready(const struct store *store) {
    return !store->refusing && store->failing_ports == 0;
}

static bool take_frames(void *ledger, struct str frames, struct fault *fault) {
    return ledger_fill(ledger, frames, fault);
}

static struct journal_reader reader_of(struct store *store) {
    return (struct journal_reader){take_frames, &store->ledger};
}

struct ledger *store_ledger(struct store *store, struct fault *fault) {
    bool ok = journal_drain(&store->journal, reader_of(store), fault);
    if (!ok && !store->ledger_failing)
        LOG(LOG_ERROR, "%s; spending stays in the journal until the ledger works again", fault->message);
    if (ok && store->ledger_failing)
        LOG(LOG_INFO, "the ledger works again, and has caught up");
    store->ledger_failing = !ok;
    return ok ? &store->ledger : NULL;
}

struct directory *store_directory(struct store *store) {
    return &store->directory;
}

static void keep_ledger(struct store *store) {
    struct fault fault;
    int64_t now_ms = store_now().wall_ms;
    if (store_ledger(store, &fault) &&
        !(ledger_prune(&store->ledger, now_ms - store->settings.retention_ms, &fault) &&
          ledger_pack(&store->ledger, now_ms, &(bool){false}, &fault) &&
          ledger_prune_marks(&store->ledger, now_ms - store->settings.state_retention_ms, &fault)))
        LOG(LOG_WARN, "%s; old calls are kept as they are for now", fault.message);
}

static void run_errand(struct store *store, struct errand *errand) {
    errand->run(errand);
    if (!errand->audit) {
        port_return(errand);
        return;
    }
    uv_mutex_lock(&store->desk_lock);
    list_append(&store->audits, &errand->task.link);
    uv_cond_signal(&store->auditor_bell);
    uv_mutex_unlock(&store->desk_lock);
}

static void *run_clerk(void *context) {
    struct store *store = context;
    int64_t fill_at_ms = store_now().steady_ms + FILL_EVERY_MS;
    uv_mutex_lock(&store->desk_lock);
    while (!store->stopping) {
        int64_t wait_ms = fill_at_ms - store_now().steady_ms;
        struct list *link = list_shift(&store->errands);
        if (!link && wait_ms > 0) {
            uv_cond_timedwait(&store->clerk_bell, &store->desk_lock, (uint64_t)wait_ms * NS_PER_MS);
            continue;
        }
        uv_mutex_unlock(&store->desk_lock);
        if (link)
            run_errand(store, CONTAINER_OF(link, struct errand, task.link));
        if (wait_ms <= 0) {
            keep_ledger(store);
            fill_at_ms = store_now().steady_ms + FILL_EVERY_MS;
        }
        uv_mutex_lock(&store->desk_lock);
    }
    uv_mutex_unlock(&store->desk_lock);
    return NULL;
}

static void *run_auditor(void *context) {
    struct store *store = context;
    uv_mutex_lock(&store->desk_lock);
    while (!store->stopping) {
        struct list *link = list_shift(&store->audits);
        if (!link) {
            uv_cond_wait(&store->auditor_bell, &store->desk_lock);
            continue;
        }
        uv_mutex_unlock(&store->desk_lock);
        struct errand *errand = CONTAINER_OF(link, struct errand, task.link);
        errand->audit(errand);
        port_return(errand);
        uv_mutex_lock(&store->desk_lock);
    }
    uv_mutex_unlock(&store->desk_lock);
    return NULL;
}

static void sync_journal(struct store *store) {
    uint64_t backlog_bytes;
    bool synced = journal_sync(&store->journal, &backlog_bytes);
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
        uv_cond_timedwait(&store->syncer_bell, &store->desk_lock, SYNC_EVERY_MS * NS_PER_MS);
        uv_mutex_unlock(&store->desk_lock);
        sync_journal(store);
        uv_mutex_lock(&store->desk_lock);
    }
    uv_mutex_unlock(&store->desk_lock);
    return NULL;
}

/* Like mkdir -p. Whoever opens a file there reports a failure. */
static void make_directory(const char *path) {
    char parent[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    mkdir(path, 0700);
}

/* Returns the locked file, or -1. */
static int take_lock(const char *directory, const char *name, struct fault *fault) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    make_directory(directory);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
        return file;
    if (errno == EWOULDBLOCK)
        fault_set(fault, FAULT_STORE_IN_USE, NULL, "another Weir is using the data directory %s", directory);
    else
        fault_set(fault, FAULT_STORE, NULL, "cannot use the data directory %s: %s", directory,
                  strerror(errno));
    if (file >= 0)
        close(file);
    return -1;
}

int store_claim_for_server(const char *data_dir, struct fault *fault) {
    return take_lock(data_dir, "server.lock", fault);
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

static bool open_databases(struct store *store, struct fault *fault) {
    const char *directory = store->settings.data_dir;
    return check_is_there(directory, "ledger.db", "spending", fault) &&
           ledger_open(&store->ledger, directory, fault) &&
           ledger_open_reader(&store->audited_ledger, &store->ledger, fault) &&
           check_is_there(directory, "directory.db", "the keys that were made or revoked", fault) &&
           directory_open(&store->directory, directory, fault);
}

static void store_free(struct store *store) {
    store_free_accounts(store);
    free(store->recent_marks);
    ledger_close(&store->audited_ledger); /* first, as only the writer can fold the log into the file */
    ledger_close(&store->ledger);
    directory_close(&store->directory);
    if (store->lock_file >= 0)
        close(store->lock_file);
    uv_cond_destroy(&store->clerk_bell);
    uv_cond_destroy(&store->auditor_bell);
    uv_cond_destroy(&store->syncer_bell);
    free(store);
}

struct store *store_open(const struct store_settings *settings, struct fault *fault) {
    struct store *store = malloc(sizeof *store);
    if (!store) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    *store = (struct store){.settings = *settings,
                            .books_lock = PTHREAD_MUTEX_INITIALIZER,
                            .desk_lock = PTHREAD_MUTEX_INITIALIZER,
                            .recent_lock = PTHREAD_MUTEX_INITIALIZER};
    uv_cond_init(&store->clerk_bell);
    uv_cond_init(&store->auditor_bell);
    uv_cond_init(&store->syncer_bell);
    list_init(&store->errands);
    list_init(&store->audits);
    books_init(&store->books, settings->max_wait_ms, settings->max_waiting, port_on_decided);

    store->lock_file = take_lock(settings->data_dir, "lock", fault);
    if (store->lock_file >= 0 && open_databases(store, fault)) {
        if (journal_open(&store->journal, settings->data_dir, reader_of(store), fault) &&
            store_load_accounts(store, fault))
            return store;
        journal_close(&store->journal);
    }
    store_free(store);
    return NULL;
}

bool store_start(struct store *store, struct fault *fault) {
    void *(*const bodies[])(void *) = {run_clerk, run_auditor, run_syncer};
    for (; store->thread_count < COUNT_OF(bodies); store->thread_count++) {
        int error =
            pthread_create(&store->threads[store->thread_count], NULL, bodies[store->thread_count], store);
        if (error)
            return FAIL(fault, FAULT_SETUP, "cannot start a thread: %s", strerror(error));
    }
    return true;
}

void store_close(struct store *store) {
    if (!store)
        return;
    uv_mutex_lock(&store->desk_lock);
    store->stopping = true;
    uv_cond_signal(&store->clerk_bell);
    uv_cond_signal(&store->auditor_bell);
    uv_cond_signal(&store->syncer_bell);
    uv_mutex_unlock(&store->desk_lock);
    while (store->thread_count)
        pthread_join(store->threads[--store->thread_count], NULL);

    if (!store_ledger(store, &(struct fault){0}))
        sync_journal(store);
    journal_close(&store->journal);
    store_free(store);
}
