/* The inside of the embedded store, for its own files only. */
#ifndef WEIR_STORE_EMBEDDED_H
#define WEIR_STORE_EMBEDDED_H

#include "policy/books.h"
#include "store/journal.h"
#include "store/ledger.h"
#include "store/store.h"

struct store {
    struct store_settings settings;
    int lock_file;
    int64_t last_old_id; /* the greatest that an earlier run made */
    struct journal journal;

    /* A loop takes this once a turn, and never holds it across I/O. */
    pthread_mutex_t books_lock;
    struct books books;

    /* The clerk's. */
    struct ledger ledger;
    struct directory directory;
    struct map accounts; /* by project and key */
    struct arena account_space;
    bool ledger_failing;

    /* The auditor's. */
    struct ledger audited_ledger;
    const atomic_bool *audit_is_abandoned;
    atomic_bool audits_stopped; /* any thread may set it */

    uv_mutex_t desk_lock; /* over `errands`, `audits` and `stopping` */
    uv_cond_t clerk_bell, auditor_bell, syncer_bell;
    struct list errands, audits;
    bool stopping;
    pthread_t threads[3];
    size_t thread_count;

    pthread_mutex_t recent_lock;
    struct recent_mark *recent_marks; /* made when first needed */

    atomic_int failing_ports;
    atomic_bool refusing; /* the journal can't be synced, or the ledger is too far behind it */
};

struct moment store_now(void);

/* Locks the books and shows them the time. */
void store_lock_books(struct store *store, struct moment now);

/* For books_init. */
void port_on_decided(struct ticket *ticket, void *deciding_port);

/* From the clerk or the auditor: hands a finished errand back to its loop. */
void port_return(struct errand *errand);

/* Reads what each account has spent, and the holds that a crash left. */
bool store_load_accounts(struct store *store, struct fault *fault);
void store_free_accounts(struct store *store);

void store_remember(struct store *store, uint64_t mark, struct provenance provenance, bool is_news);

#endif
