/* Where spending is admitted and recorded.
 *
 * Loops reach it through a port each, and never wait: holds and settlements are gathered, and dealt with
 * together at the end of the turn. Everything else may block, and runs as an errand on the store's own
 * thread, the clerk. One that reads at length goes on to another, the auditor, so as not to delay the rest.
 */
#ifndef WEIR_STORE_STORE_H
#define WEIR_STORE_STORE_H

#include "net/loop.h"
#include "policy/provenance.h"
#include "policy/ticket.h"
#include "store/directory.h"
#include "store/scan.h"

struct store_settings {
    const char *data_dir;
    int64_t max_wait_ms, max_waiting;
    int64_t max_backlog_bytes, retention_ms, state_retention_ms;

    /* For a cluster. */
    size_t loop_count;
    /* On the clerk's thread: takes in what other nodes have changed in the directory and the cache. */
    bool (*follow)(void *context, struct fault *fault);
    void *context;
};

struct store;
struct port;

/* The embedded store. It takes the data directory for this process alone, and recovers from any crash. The
 * caller acts as the clerk and the auditor until store_start. */
struct store *store_open(const struct store_settings *settings, struct fault *fault);
bool store_start(struct store *store, struct fault *fault);

/* Claims the directory for one server, apart from the commands that may have its store open for a moment.
 * Returns a file to close when the server ends, or -1. */
int store_claim_for_server(const char *data_dir, struct fault *fault);

/* Every port must be closed. */
void store_close(struct store *store);

/* Whether a hold could be recorded. Safe from any thread. */
bool store_is_ready(const struct store *store);

/* Whether a mark is among the recent ones, whose provenance may be unknown. Safe from any thread. */
bool store_recall(struct store *store, uint64_t mark, struct provenance *provenance);

/* The gateway's account, a project's or, if `key` isn't empty, a key's. It is made if need be; NULL when out
 * of memory. */
struct account *store_account(struct store *store, struct str project, struct str key);

/* The same, but NULL if there is none. */
struct account *store_find_account(struct store *store, struct str project, struct str key);

/* Makes the audit under way fail, and all later ones. Safe from any thread. */
void store_stop_audits(struct store *store);

/* Appends a pointer to each account, the gateway's first. Safe from any thread. */
void store_list_accounts(struct store *store, struct buf *accounts);

#define ACCOUNTS_EACH(each, accounts)                           \
    for (struct account *const *(each) = (void *)(accounts).at; \
         (each) && (const char *)(each) < (accounts).at + (accounts).len; (each)++)

/* On a loop. */

struct port *port_open(struct store *store, struct loop *loop, size_t loop_index);
bool port_is_busy(struct port *port);
void port_close(struct port *port);

/* The id of a new call, which is also that of its first attempt. */
int64_t port_new_id(struct port *port);

enum claim_state {
    CLAIM_IDLE,
    CLAIM_ASKED,
    CLAIM_WAITING,
    CLAIM_DECIDED,
    CLAIM_HELD,
};

/* An attempt's hold. Zero it, and set the fields before `state` and the asking half of the ticket. */
struct claim {
    struct ticket ticket;
    struct entry entry; /* the id, and a guess at cost and usage */
    struct label label; /* borrowed until it is settled */
    struct buf marks;   /* each a uint64_t, of state that the attempt was given; settling takes them */
    bool is_free;       /* it needs leave from the limits, but leaves no record */
    /* The ticket has its verdict. If that is GRANTED, the hold is in the journal, and must be settled. */
    void (*decided)(struct claim *claim);

    enum claim_state state;
    struct port *port;
    struct list link;
    struct { /* in a cluster, while Redis has the last word on it */
        struct docket *docket;
        size_t place;
    } referral;
    bool was_referred;
};

/* Never calls back before returning. */
void port_hold(struct port *port, struct claim *claim);

/* Ends a claim, in whatever state, and does nothing to one that is over. If it was held, its entry is now the
 * settlement, which reaches the journal before any reply written in this turn leaves. */
void port_settle(struct claim *claim);

/* Records an entry that needed no hold, as port_settle would. */
void port_record(struct port *port, struct account *key, const struct entry *entry,
                 const struct label *label);

struct errand {
    void (*run)(struct errand *errand);   /* on the clerk's thread */
    void (*audit)(struct errand *errand); /* next, on the auditor's, if `run` sets it */
    void (*done)(struct errand *errand);  /* back on the loop */
    struct port *port;
    struct task task;
};

/* It can't be cancelled. */
void port_send(struct port *port, struct errand *errand);

/* On the auditor's thread. */

struct audit {
    bool (*read)(void *context, struct ledger *ledger, struct fault *fault);
    void *context;
    const atomic_bool *is_abandoned; /* once any thread sets it, the reading soon fails */
};

/* Shows `read` the ledger as of one moment. For that to be current, the clerk must first call store_ledger.
 */
bool store_audit(struct store *store, struct audit audit, struct fault *fault);

/* On the clerk's thread. */

struct ruling {
    struct account *account;
    const struct rules *rules; /* they must last as long as the store */
};

/* Puts accounts under new rules, all or none. What they have spent already counts against their budgets. */
bool store_set_rules(struct store *store, const struct ruling *rulings, size_t count, struct fault *fault);

struct budget_standing {
    const struct budget *budget;
    int128 used, available; /* `used` includes what is unsettled, and `available` allows for what is held */
    int64_t refills_at_ms;
};

struct standing {
    struct tally spent;
    int128 held[UNIT_COUNT], unsettled[UNIT_COUNT];
    int64_t in_flight, waiting;
    struct budget_standing budgets[MOST_BUDGETS];
    size_t budget_count;
};

void store_read_standing(struct store *store, struct account *account, struct standing *standing);

/* The same from any thread. In a cluster it is what this node last heard. */
void store_peek_standing(struct store *store, struct account *account, struct standing *standing);

/* The ledger, with everything in it that the journal has had so far; NULL if it can't be brought up to date.
 */
struct ledger *store_ledger(struct store *store, struct fault *fault);

/* Whether a hold in the ledger was left by a crash. It is for the auditor too. */
bool store_is_orphan(struct store *store, int64_t id);

/* Settles the holds that crashes left, for one project or, if that is empty, for all. Each is charged
 * nothing, or with `estimates` what it most likely cost. */
struct resolution {
    struct str project;
    bool estimates;

    int64_t count;
    int128 held_pico_usd, charged_pico_usd;
};

bool store_resolve_orphans(struct store *store, struct resolution *resolution, struct fault *fault);

/* In a cluster: has `follow` called, if there is anything for it to take in. */
bool store_catch_up(struct store *store, struct fault *fault);

/* In a cluster: waits, for a second at most, until every node has caught up as far as this one. */
void store_await_peers(struct store *store);

struct directory *store_directory(struct store *store);

/* As store_recall, for any mark. Call store_ledger first. */
bool store_trace(struct store *store, uint64_t mark, struct provenance *provenance, struct fault *fault);

#endif
