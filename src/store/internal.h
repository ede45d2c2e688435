/* What every store has, and what the embedded one and a cluster's each supply. */
#ifndef WEIR_STORE_INTERNAL_H
#define WEIR_STORE_INTERNAL_H

#include "policy/books.h"
#include "store/journal.h"
#include "store/store.h"

enum {
    MOST_RELEASES = 64
};

struct port {
    struct store *store;
    struct loop *loop;
    int64_t index, last_id_us;
    struct task turn;
    struct timer timer;
    bool timer_fired;

    struct list asked, answering;
    struct release releases[MOST_RELEASES];
    size_t release_count;
    size_t errand_count;

    struct buf frame; /* settlements stay in it until they are written */
    struct lane lane; /* the embedded store's, as is the next */
    bool failing;

    /* Under the books' lock, since any thread may decide a waiting claim. */
    struct list waiting, decided;
    struct task wake;
    bool wake_posted;
};

struct store_ops {
    bool (*start)(struct store *store, struct fault *fault);
    /* The clerk and the auditor have ended. It frees the store. */
    void (*close)(struct store *store);

    /* With the books locked. Only the first is required. */

    void (*take_releases)(struct port *port);
    /* Is shown each verdict of the books, and says whether it keeps the claim, for port_conclude. */
    bool (*refer)(struct claim *claim);
    /* Forgets one that it kept, and gives back whatever that took. */
    void (*withdraw)(struct claim *claim);

    /* On a loop. */

    /* Ends a turn. Returns whether the claims in `answering` that were granted are on record. */
    bool (*record)(struct port *port);
    void (*close_port)(struct port *port);

    /* On the clerk's thread. The last four may be NULL. */

    bool (*fill_ledger)(struct store *store, struct fault *fault);
    void (*tidy)(struct store *store); /* each second */
    bool (*is_orphan)(struct store *store, int64_t id);
    /* `frame` is begun, and has their settlements. */
    bool (*settle_orphans)(struct store *store, struct buf *frame, struct fault *fault);
    bool (*audit)(struct store *store, struct audit audit, struct fault *fault); /* on the auditor's */
    /* Between two calls, the first with `is_still`, nobody else fills the ledger, and the books know all that
     * is in it. The second fails if that could not be kept up. */
    bool (*keep_still)(struct store *store, bool is_still, struct fault *fault);
    /* Learns what other nodes have done with an account. */
    void (*refresh)(struct store *store, struct account *account);
    bool (*catch_up)(struct store *store, struct fault *fault);
    void (*await_peers)(struct store *store);
};

struct store {
    const struct store_ops *ops;
    struct store_settings settings;
    int64_t last_old_id;        /* the greatest that an earlier run made */
    int64_t id_step_us;         /* a power of two */
    _Atomic int64_t first_seat; /* the number in the first loop's ids */

    /* A loop takes this once a turn, and never holds it across I/O. */
    pthread_mutex_t books_lock;
    struct books books;

    pthread_mutex_t accounts_lock; /* it is taken after the books' */
    struct map accounts;           /* by project and key */
    struct arena account_space;

    /* The clerk's. */
    struct ledger *ledger;
    struct directory *directory;

    /* The auditor's. */
    const atomic_bool *audit_is_abandoned;
    atomic_bool audits_stopped; /* any thread may set it */

    uv_mutex_t desk_lock; /* over `errands`, `audits`, `is_behind` and `stopping` */
    uv_cond_t clerk_bell, auditor_bell;
    struct list errands, audits;
    bool is_behind, stopping;
    pthread_t threads[2];
    size_t thread_count;

    pthread_mutex_t recent_lock;
    struct recent_mark *recent_marks; /* made when first needed */

    atomic_int failing_ports;
    atomic_bool refusing;    /* no hold can be recorded */
    atomic_bool is_outdated; /* it gets no holds, as it has long failed to catch up with a revocation */
};

void store_init(struct store *store, const struct store_ops *ops, const struct store_settings *settings);
void store_fini(struct store *store);

bool thread_start(pthread_t *thread, void *(*body)(void *context), void *context, struct fault *fault);

struct moment store_now(void);

/* Locks the books and shows them the time. */
void store_lock_books(struct store *store, struct moment now);

/* Has the clerk call store_catch_up. Safe from any thread. */
void store_nudge(struct store *store);

/* On the auditor's thread: whether nobody waits for its audit any more. */
bool store_audit_is_unwanted(const struct store *store);

/* For books_init. */
void port_on_decided(struct ticket *ticket, void *deciding_port);

/* With the books locked. Each sends a claim on by its verdict: the first by way of `refer`, and the second
 * without. `deciding_port` is the caller's, or NULL. */
void port_route(struct claim *claim, struct port *deciding_port);
void port_conclude(struct claim *claim, struct port *deciding_port);

void claim_refuse_for_store(struct claim *claim);

/* Appends the record of a claim that was granted. */
void claim_write_hold(struct claim *claim, struct buf *out);

/* From the clerk or the auditor: hands a finished errand back to its loop. */
void port_return(struct errand *errand);

/* Reads what each account has spent, and the holds that a crash left, in place of what the books had. */
bool store_load_accounts(struct store *store, struct fault *fault);
void store_free_accounts(struct store *store);

struct account_path {
    char text[2 * LABEL_PART_BYTES + 1];
};

/* A name that no other account has. */
struct str account_path(struct account_path *space, const struct account *account);

/* The account that a record is charged to; NULL if that is malformed, or when out of memory. */
struct account *store_payer(struct store *store, struct str record, struct entry *entry, struct label *label);

void store_remember(struct store *store, uint64_t mark, struct provenance provenance, bool is_news);

#endif
