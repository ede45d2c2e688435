/* The inside of a cluster's store, for its own files only. */
#ifndef WEIR_CLUSTER_INTERNAL_H
#define WEIR_CLUSTER_INTERNAL_H

#include <inttypes.h>

#include "cluster/docket.h"
#include "cluster/store.h"

/* Of all that is kept under a prefix. */
#define CLUSTER_FORMAT 1

/* Sums are kept by the minute as well, for a while, so that a node which starts can fill a rolling budget's
 * meter without reading every call. What it reads so leaves the window up to a minute late. */
#define RECENT_SPAN_MS MINUTE_MS

/* Settled attempts are appended to one string for each of these, by the time in their ids. */
#define SHEET_MS INT64_C(1000)

/* Formats of the rest of a key: a detail, a span's length and its start. */
#define SPANS_KEY "spans:%" PRId64 ":%" PRId64
#define SUMS_KEY "sums:%" PRId64 ":%" PRId64 ":%" PRId64

enum {
    JOURNAL_PAGE = 256, /* entries, as sync.lua has it */
    STILL_MS = 10000, /* unless it is renewed, so that a node which dies meanwhile holds nobody up for long */
};

struct cursor {
    char text[48]; /* the id of an entry in the journal */
};

static inline struct cursor cursor_of(struct str id) {
    struct cursor cursor = {""};
    memcpy(cursor.text, id.at, MIN(id.len, sizeof cursor.text - 1));
    return cursor;
}

static inline int64_t sheet_of(int64_t id) {
    return (id >> ID_TIME_SHIFT) / 1000 / SHEET_MS;
}

/* Of a reply to XRANGE. */
static inline struct str entry_records(const redisReply *entry) {
    return text_at(reply_at(entry, 1), 1);
}

static inline bool entry_has_orphans(const redisReply *entry) {
    return str_equal(text_at(reply_at(entry, 1), 0), STR("orphans"));
}

struct redis_ledger {
    struct ledger base;
    struct cluster *cluster;
    struct redis *redis;
    const struct store *audited; /* NULL for the clerk's */
    int64_t stilled_ms;          /* when its stillness began or was renewed, by the steady clock; or 0 */
};

extern const struct ledger_ops redis_ledger_ops;

/* Brings `pruned_ms` up to date. It also fails if the link had failed before. */
bool ledger_read_pruned(struct redis_ledger *ledger, struct fault *fault);

struct redis_directory {
    struct directory base;
    struct cluster *cluster;
    struct redis *redis;
    int64_t version; /* as it was last read or written */
    struct changes changes;
    bool ends_secrets;
    struct arena space;
    struct map known; /* by name: the rows that it has read or written, to tell which Redis has lost */
    struct arena known_space;
};

void redis_directory_fini(struct redis_directory *directory);

extern const struct directory_ops redis_directory_ops;

/* Under the books' lock, but for its link. */
struct teller {
    struct redis redis;
    struct docket dockets[2], *open, *sent;
    bool is_unanswered; /* `sent` must be sent again */
    bool may_hold;      /* or else its claims have been refused */
    struct buf news;    /* messages, each a struct buf */

    struct cursor cursor;         /* empty while the books have yet to be read anew */
    int64_t epoch;                /* it rises when orphans are made or ended */
    int64_t directory;            /* the version that the clerk has caught up with */
    struct map orphans, resolved; /* by id; the second are this node's holds that an admin has ended */
    size_t orphan_count;
    uint64_t checks; /* of dockets, for repeats */
    struct arena orphan_space;

    uint64_t answered, failures; /* the number of the last docket, and a count */
    struct fault failure;
    int64_t renewed_ms, behind_since_ms;
    uv_cond_t bell, answer_bell;
    bool is_called, is_stopping, has_thread;
    pthread_t thread;
};

struct shared {
    struct store store;
    struct cluster *cluster;
    struct secret_text secret;
    bool has_joined;
    struct teller teller;

    struct redis redis, audit_redis; /* the clerk's and the auditor's */
    struct redis_ledger ledger, audited_ledger;
    struct redis_directory directory;
    int still_count;
    struct cursor still_at;
};

static inline struct shared *shared_of(struct store *store) {
    return CONTAINER_OF(store, struct shared, store);
}

/* Membership. */

bool node_join(struct shared *shared, struct redis *redis, struct fault *fault);

/* On the clerk's thread. */
bool nodes_reap(struct shared *shared, struct fault *fault);
void node_leave(struct shared *shared);
void nodes_await(struct store *store);

/* The teller. */

void teller_init(struct teller *teller, const struct redis_server *server);
bool teller_start(struct store *store, struct fault *fault);
void teller_stop(struct shared *shared);
void teller_fini(struct teller *teller);

/* Has it send a docket soon. Safe from any thread. */
void teller_call(struct teller *teller);

/* Returns once Redis has all that the node had to tell, and the books know all that Redis did. `account`,
 * which may be NULL, is brought up to date too. */
bool teller_await(struct shared *shared, struct account *account, struct fault *fault);

/* As the store's ops. */
void teller_take_releases(struct port *port);
bool teller_refer(struct claim *claim);
void teller_withdraw(struct claim *claim);
bool teller_record(struct port *port);

/* Following the journal, with the books locked. Each fails when out of memory. */

bool follow_entry(struct shared *shared, const redisReply *entry);
bool follow_orphan(struct shared *shared, struct account *payer, const struct entry *hold);
bool follow_resolved(struct shared *shared, const redisReply *ids); /* those that the ledger lists */
void follow_forget_orphans(struct teller *teller);

/* Takes the settlements of holds that have been settled already out of the docket that is to be sent. */
void follow_drop_repeats(struct shared *shared);

/* Filling the ledger. */

/* What records add to it. Zero it, and set the first four. */
struct posting {
    const struct cluster *cluster;
    int64_t state_retention_ms;
    int64_t now_ms;        /* from which they are kept */
    bool has_sums_already; /* they are imported, and their sums come apart */

    struct changes changes;
    struct map holds, labels, sums, sheets;
    struct arena space;
    bool has_failed;
};

/* The records must last until posting_finish. */
void posting_add(struct posting *posting, struct str records, bool are_orphans);
void posting_add_sum(struct posting *posting, enum detail detail, int64_t span_ms, int64_t start_ms,
                     struct str label, const int64_t numbers[SUM_FIELDS]);

/* Says that the ledger which is imported has lost its attempts before a time. */
void posting_add_pruned(struct posting *posting, int64_t before_ms);

/* Reads the sums that it adds to, and completes `changes`. Nothing else is left of it. */
void posting_finish(struct posting *posting, struct redis *redis);

/* On the clerk's thread. The first may find the ledger kept still. */
enum effect ledger_post(struct shared *shared);
void journal_trim(struct shared *shared);

#endif
