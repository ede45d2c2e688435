/* The life of a cluster's store, and its clerk's work. */
#include <stdlib.h>

#include "base/log.h"
#include "cluster/internal.h"
#include "store/frame.h"

enum {
    STILL_CHECK_MS = 5,
};

struct str cluster_secret(struct store *store) {
    return str_from(shared_of(store)->secret.text);
}

static bool is_following(struct shared *shared) {
    pthread_mutex_lock(&shared->store.books_lock);
    bool has_cursor = shared->teller.cursor.text[0];
    pthread_mutex_unlock(&shared->store.books_lock);
    return has_cursor;
}

/* Pauses, and says whether to try again. */
static bool wait_for_stillness_to_end(int *tries, struct fault *fault) {
    uv_sleep(STILL_CHECK_MS);
    return ++*tries * STILL_CHECK_MS <= STILL_MS ||
           FAIL(fault, FAULT_STORE, "Other nodes are reading the ledger. Try again shortly.");
}

static bool fill_ledger(struct store *store, struct fault *fault) {
    struct shared *shared = shared_of(store);
    if (shared->still_count)
        return true;
    if (is_following(shared) && !teller_await(shared, NULL, fault))
        return false;
    for (int tries = 0; ledger_post(shared) == BARRED;)
        if (!redis_check(&shared->redis, fault) || !wait_for_stillness_to_end(&tries, fault))
            return false;
    return ledger_read_pruned(&shared->ledger, fault);
}

static bool begin_stillness(struct shared *shared, struct fault *fault) {
    struct redis *redis = &shared->redis;
    const struct cluster *cluster = shared->cluster;
    for (int tries = 0; !reply_text(REDIS_ASK(redis, "SET", KEY(cluster->admit, "still"), cluster->node_name,
                                              STR("NX"), STR("PX"), NUMERAL(STILL_MS)))
                             .len;)
        if (!redis_check(redis, fault) || !wait_for_stillness_to_end(&tries, fault))
            return false;
    shared->still_at = cursor_of(reply_text(REDIS_ASK(redis, "HGET", cluster->head, STR("filled"))));
    return redis_check(redis, fault);
}

static bool end_stillness(struct shared *shared, struct fault *fault) {
    const struct cluster *cluster = shared->cluster;
    struct changes changes = {0};
    shared->ledger.stilled_ms = 0;
    CHANGE(&changes, "DEL", KEY(cluster->admit, "still"));
    enum effect effect = changes_apply(
        &changes, &shared->redis,
        (struct condition){cluster->head, STR("filled"), .value = str_from(shared->still_at.text)});
    return redis_check(&shared->redis, fault) &&
           (effect == APPLIED || FAIL(fault, FAULT_STORE, "Reading the ledger from Redis took too long."));
}

static bool keep_still(struct store *store, bool is_still, struct fault *fault) {
    struct shared *shared = shared_of(store);
    if (!is_still)
        return --shared->still_count || end_stillness(shared, fault);
    if (!shared->still_count && !begin_stillness(shared, fault))
        return false;
    if (!shared->still_count++)
        shared->ledger.stilled_ms = steady_now_ms();
    if (!is_following(shared) || teller_await(shared, NULL, fault))
        return true;
    keep_still(store, false, &(struct fault){0});
    return false;
}

struct orphan_scan {
    struct scan scan;
    struct shared *shared;
};

static bool note_orphan(struct scan *scan, struct scanned_label *found, const struct entry *hold) {
    struct store *store = &CONTAINER_OF(scan, struct orphan_scan, scan)->shared->store;
    pthread_mutex_lock(&store->books_lock);
    bool ok = follow_orphan(
        shared_of(store),
        store_account(store, found->label.parts[LABEL_PROJECT], found->label.parts[LABEL_KEY]), hold);
    pthread_mutex_unlock(&store->books_lock);
    return ok;
}

/* From the ledger, after which the teller follows the journal from where that ends. */
static bool read_books(struct shared *shared, struct fault *fault) {
    struct store *store = &shared->store;
    struct orphan_scan orphans = {{store->ledger, .entry = note_orphan}, shared};
    if (!fill_ledger(store, fault) || !keep_still(store, true, fault))
        return false;
    const redisReply *resolved =
        REDIS_ASK(&shared->redis, "ZRANGE", KEY(shared->cluster->admit, "resolved"), STR("0"), STR("-1"));
    pthread_mutex_lock(&store->books_lock);
    follow_forget_orphans(&shared->teller);
    scan_insist(&orphans.scan, follow_resolved(shared, resolved), "out of memory");
    pthread_mutex_unlock(&store->books_lock);
    scan_orphans(&orphans.scan, 0);
    bool ok = scan_finish(&orphans.scan, fault) && store_load_accounts(store, fault);
    if (!keep_still(store, false, ok ? fault : &(struct fault){0}) || !ok)
        return false;
    pthread_mutex_lock(&store->books_lock);
    shared->teller.cursor = shared->still_at;
    shared->teller.epoch = shared->teller.directory = UNSET;
    pthread_mutex_unlock(&store->books_lock);
    if (shared->teller.has_thread)
        LOG(LOG_WARN,
            "this node had lost its place in the journal, and has read its books anew. If Redis has lost "
            "data, budgets no longer count that spending");
    shared->directory.version = 0; /* which Redis may have lost its place in too */
    return teller_await(shared, NULL, fault);
}

static bool catch_up(struct store *store, struct fault *fault) {
    struct shared *shared = shared_of(store);
    struct teller *teller = &shared->teller;
    if (!is_following(shared) && !read_books(shared, fault))
        return false;
    int64_t version =
        reply_number(REDIS_ASK(&shared->redis, "HGET", shared->cluster->head, STR("directory")));
    if (!redis_check(&shared->redis, fault))
        return false;
    if (version == teller->directory)
        return true;
    struct fault cause;
    if (store->settings.follow && !store->settings.follow(store->settings.context, &cause))
        return FAIL(fault, FAULT_STORE, "cannot apply a change to keys or rules: %s", cause.message);
    pthread_mutex_lock(&store->books_lock);
    teller->directory = version;
    teller->renewed_ms = 0;
    pthread_mutex_unlock(&store->books_lock);
    teller_call(teller);
    return true;
}

static void tidy(struct store *store) {
    struct shared *shared = shared_of(store);
    struct fault fault;
    journal_trim(shared); /* first, as a full server fails the posting and all that follows it */
    ledger_post(shared);
    if (!(redis_check(&shared->redis, &fault) && nodes_reap(shared, &fault)) && !store->refusing)
        LOG(LOG_WARN, "the ledger is behind for now: %s", fault.message);
}

static bool is_orphan(struct store *store, int64_t id) {
    pthread_mutex_lock(&store->books_lock);
    bool is_there = map_get(&shared_of(store)->teller.orphans, BYTES_OF(id));
    pthread_mutex_unlock(&store->books_lock);
    return is_there;
}

static bool send_settlements(struct store *store, struct buf *frame, struct fault *fault) {
    struct shared *shared = shared_of(store);
    bool ok = true;
    store_lock_books(store, store_now());
    struct str records = frame_contents(frame), record;
    for (const char *front = records.at; ok && record_take(&records, &record); front = records.at) {
        struct entry entry;
        struct account *payer = store_payer(store, record, &entry, &(struct label){0});
        struct tally used = entry_tally(&entry);
        struct release release = {payer,       entry.held, (int64_t)tally_in(&used, UNIT_TOKENS),
                                  entry.at_ms, used,       true};
        ok = payer && docket_settle(shared->teller.open, &release, 1, str_between(front, records.at),
                                    store->books.now);
    }
    shared->teller.open->ends_orphans = true;
    pthread_mutex_unlock(&store->books_lock);
    return teller_await(shared, NULL, fault) && (ok || FAIL_NO_MEMORY(fault));
}

static bool are_all_orphans(struct store *store, struct str records) {
    struct entry entry;
    for (struct str record, label; record_take(&records, &record);)
        if (record_decode(record, &entry, &label) && !is_orphan(store, entry.id))
            return false;
    return true;
}

/* One node at a time, so that none reports as its own what another has resolved. */
static bool settle_orphans(struct store *store, struct buf *frame, struct fault *fault) {
    if (!keep_still(store, true, fault))
        return false;
    bool ok = (are_all_orphans(store, frame_contents(frame)) ||
               FAIL(fault, FAULT_STORE_IN_USE, "Another node settled some at the same moment. Try again.")) &&
              send_settlements(store, frame, fault);
    keep_still(store, false, &(struct fault){0});
    return ok;
}

static bool run_audit(struct store *store, struct audit audit, struct fault *fault) {
    struct redis_ledger *ledger = &shared_of(store)->audited_ledger;
    return ledger_read_pruned(ledger, fault) && audit.read(audit.context, &ledger->base, fault);
}

static void refresh(struct store *store, struct account *account) {
    teller_await(shared_of(store), account, &(struct fault){0});
}

static void on_news(void *store, struct str message) {
    (void)message;
    store_nudge(store);
}

static bool start(struct store *store, struct fault *fault) {
    cluster_hear(shared_of(store)->cluster, NEWS_OF_DIRECTORY, (struct hearing){on_news, store});
    return catch_up(store, fault) && teller_start(store, fault) &&
           cluster_listen(shared_of(store)->cluster, fault);
}

static void close_port(struct port *port) {
    store_lock_books(port->store, store_now());
    teller_take_releases(port);
    pthread_mutex_unlock(&port->store->books_lock);
}

static void close_store(struct store *store) {
    struct shared *shared = shared_of(store);
    cluster_hear(shared->cluster, NEWS_OF_DIRECTORY, (struct hearing){0});
    teller_stop(shared);
    if (shared->has_joined)
        node_leave(shared);
    teller_fini(&shared->teller);
    redis_directory_fini(&shared->directory);
    redis_fini(&shared->redis);
    redis_fini(&shared->audit_redis);
    store_fini(store);
    free(shared);
}

struct store *cluster_open_store(struct cluster *cluster, const struct store_settings *settings,
                                 struct fault *fault) {
    static const struct store_ops ops = {
        start,          close_store, teller_take_releases, teller_refer, teller_withdraw,
        teller_record,  close_port,  fill_ledger,          tidy,         is_orphan,
        settle_orphans, run_audit,   keep_still,           refresh,      catch_up,
        nodes_await};
    const struct redis_server *server = &cluster->settings->server;
    struct shared *shared = calloc(1, sizeof *shared);
    if (!shared) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    struct store *store = &shared->store;
    store_init(store, &ops, settings);
    store->id_step_us = 1 << (ID_SEAT_BITS - ID_LOOP_BITS);
    store->ledger = &shared->ledger.base;
    store->directory = &shared->directory.base;
    shared->cluster = cluster;
    teller_init(&shared->teller, server);
    redis_init(&shared->redis, server);
    redis_init(&shared->audit_redis, server);
    shared->ledger = (struct redis_ledger){{.ops = &redis_ledger_ops}, cluster, .redis = &shared->redis};
    shared->audited_ledger =
        (struct redis_ledger){{.ops = &redis_ledger_ops}, cluster, &shared->audit_redis, .audited = store};
    shared->directory = (struct redis_directory){{&redis_directory_ops}, cluster, .redis = &shared->redis};
    if ((secret_generate(&shared->secret) ||
         FAIL(fault, FAULT_SETUP, "the system has no randomness to give")) &&
        node_join(shared, &shared->redis, fault) && read_books(shared, fault))
        return store;
    close_store(store);
    return NULL;
}
