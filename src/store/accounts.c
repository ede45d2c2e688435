/* A store's accounts, and how they learn their past from the ledger. */
#include <stdlib.h>

#include "store/internal.h"

/* No name holds a line break. */
static struct str path_of(struct account_path *space, struct str project, struct str key) {
    char *end = mempcpy(space->text, project.at, MIN(project.len, LABEL_PART_BYTES));
    *end++ = '\n';
    return str_between(space->text, key.len ? mempcpy(end, key.at, MIN(key.len, LABEL_PART_BYTES)) : end);
}

struct str account_path(struct account_path *space, const struct account *account) {
    return account_scope(account) == SCOPE_KEY ? path_of(space, account->parent->name, account->name)
                                               : path_of(space, account->name, STR(""));
}

static struct account *find_account(struct store *store, struct str project, struct str key) {
    struct account_path space;
    return project.len ? map_get(&store->accounts, path_of(&space, project, key)) : &store->books.gateway;
}

static struct account *make_account(struct store *store, struct str project, struct str key) {
    struct account *account = find_account(store, project, key);
    if (account)
        return account;

    struct account_path space;
    struct str path = path_of(&space, project, key);
    struct account *parent = make_account(store, key.len ? project : key, STR(""));
    path = arena_copy(&store->account_space, path);
    account = arena_alloc(&store->account_space, sizeof *account);
    if (!parent || !path.at || !account)
        return NULL;
    account_init(account, key.len ? str_after(path, project.len + 1) : (struct str){path.at, project.len},
                 parent);
    return map_put(&store->accounts, path, account) ? account : NULL;
}

struct account *store_find_account(struct store *store, struct str project, struct str key) {
    pthread_mutex_lock(&store->accounts_lock);
    struct account *account = find_account(store, project, key);
    pthread_mutex_unlock(&store->accounts_lock);
    return account;
}

struct account *store_account(struct store *store, struct str project, struct str key) {
    pthread_mutex_lock(&store->accounts_lock);
    struct account *account = make_account(store, project, key);
    pthread_mutex_unlock(&store->accounts_lock);
    return account;
}

void store_list_accounts(struct store *store, struct buf *accounts) {
    buf_append(accounts, BYTES_OF((void *){&store->books.gateway}));
    pthread_mutex_lock(&store->accounts_lock);
    MAP_EACH (void, account, &store->accounts)
        buf_append(accounts, BYTES_OF(account));
    pthread_mutex_unlock(&store->accounts_lock);
}

struct account *store_payer(struct store *store, struct str record, struct entry *entry,
                            struct label *label) {
    struct str encoded;
    return record_decode(record, entry, &encoded) && label_decode(encoded, label)
               ? store_account(store, label->parts[LABEL_PROJECT], label->parts[LABEL_KEY])
               : NULL;
}

void store_free_accounts(struct store *store) {
    MAP_EACH (struct account, account, &store->accounts)
        account_fini(account);
    account_fini(&store->books.gateway);
    map_release(&store->accounts);
    arena_release(&store->account_space);
}

/* New meters for an account, while they are filled from the ledger. */
struct draft {
    struct ruling ruling;
    uintptr_t address;    /* of the account */
    struct meter *meters; /* NULL to keep the account's own */
    int128 in_ledger[UNIT_COUNT];
};

struct history {
    struct scan scan;
    struct store *store;
    struct map drafts; /* of the accounts that have a past, by address */
    int64_t start_ms;  /* which meters are being filled: calendar ones that start here, or ROLLING, or none */
};

enum {
    ROLLING = -1,
    NO_METERS = -2,
};

static struct history *history_of(struct scan *scan) {
    return CONTAINER_OF(scan, struct history, scan);
}

static struct account *payer_of(struct scan *scan, struct scanned_label *label) {
    if (!label->memo)
        label->memo = store_account(history_of(scan)->store, label->label.parts[LABEL_PROJECT],
                                    label->label.parts[LABEL_KEY]);
    return label->memo;
}

static int64_t start_of(const struct meter *meter) {
    return meter->budget->rolling_ms == UNSET ? meter->window.start_ms : ROLLING;
}

static struct draft *draft_of(struct history *history, struct account *account) {
    return map_get(&history->drafts, BYTES_OF((uintptr_t){(uintptr_t)account}));
}

static bool draft_tally(struct scan *scan, struct scanned_label *label, int64_t at_ms,
                        const struct tally *tally) {
    struct history *history = history_of(scan);
    ACCOUNT_EACH (account, payer_of(scan, label)) {
        struct draft *draft = draft_of(history, account);
        for (unsigned unit = 0; draft && history->start_ms == NO_METERS && unit < UNIT_COUNT; unit++)
            draft->in_ledger[unit] += tally_in(tally, unit);
        for (size_t i = 0; draft && i < draft->ruling.rules->budgets.count; i++)
            if (start_of(&draft->meters[i]) == history->start_ms)
                meter_charge(&draft->meters[i], at_ms, tally_in(tally, draft->meters[i].budget->unit));
    }
    return label->memo;
}

static bool draft_orphan(struct scan *scan, struct scanned_label *label, const struct entry *hold) {
    ACCOUNT_EACH (account, payer_of(scan, label)) {
        struct draft *draft = draft_of(history_of(scan), account);
        for (unsigned unit = 0; draft && unit < UNIT_COUNT; unit++)
            draft->in_ledger[unit] += hold->held.in[unit];
        for (size_t i = 0; draft && i < draft->ruling.rules->budgets.count; i++)
            meter_charge(&draft->meters[i], hold->at_ms, hold->held.in[draft->meters[i].budget->unit]);
    }
    return label->memo;
}

/* The earliest start of a window, among rolling meters or among calendar ones that start after `after_ms`. */
static int64_t earliest_start(const struct history *history, bool rolling, int64_t after_ms) {
    int64_t earliest_ms = NEVER;
    for (size_t slot = 0; slot < history->drafts.capacity; slot++) {
        const struct draft *draft = history->drafts.slots[slot].value;
        for (size_t i = 0; draft && i < draft->ruling.rules->budgets.count; i++) {
            const struct meter *meter = &draft->meters[i];
            if ((start_of(meter) == ROLLING) == rolling && meter->window.start_ms > after_ms)
                earliest_ms = MIN(earliest_ms, meter->window.start_ms);
        }
    }
    return earliest_ms;
}

/* One pass for each distinct window, however many accounts share it. */
static bool read_history(struct history *history, struct fault *fault) {
    struct scan *scan = &history->scan;
    struct store *store = history->store;
    if (history->drafts.used == 0)
        return true;
    if (!(scan->ledger = store_ledger(store, fault)) ||
        (store->ops->keep_still && !store->ops->keep_still(store, true, fault)))
        return false;

    history->start_ms = NO_METERS;
    scan_sums(scan, (struct window){0, NEVER}, DETAIL_PLAIN);
    while ((history->start_ms = earliest_start(history, false, history->start_ms)) != NEVER)
        scan_sums(scan, (struct window){history->start_ms, NEVER}, DETAIL_PLAIN);
    int64_t since_ms = earliest_start(history, true, INT64_MIN);
    history->start_ms = ROLLING;
    if (since_ms != NEVER)
        scan_recent(scan, since_ms);
    scan_orphans(scan, 0);
    bool ok = scan_finish(scan, fault);
    return (!store->ops->keep_still ||
            store->ops->keep_still(store, false, ok ? fault : &(struct fault){0})) &&
           ok;
}

static bool has_past(struct store *store, const struct account *account) {
    pthread_mutex_lock(&store->books_lock);
    bool spent =
        account->spent.calls || tally_in(&account->spent, UNIT_TOKENS) || account->unsettled[UNIT_TOKENS];
    pthread_mutex_unlock(&store->books_lock);
    return spent;
}

/* Whether the same meters will do. A budget's amount has no part in what its meter counts. */
static bool measures_the_same(const struct rules *old, const struct rules *new) {
    bool same = old->budgets.count == new->budgets.count;
    for (size_t i = 0; same && i < new->budgets.count; i++) {
        const struct budget *a = &old->budgets.at[i], *b = &new->budgets.at[i];
        same = a->unit == b->unit && a->rolling_ms == b->rolling_ms && a->period == b->period &&
               str_equal(a->timezone, b->timezone);
    }
    return same;
}

static void keep_meters(struct ruling ruling, struct moment now) {
    account_advance(ruling.account, now);
    for (size_t i = 0; i < ruling.account->meters.count; i++)
        ruling.account->meters.at[i].budget = &ruling.rules->budgets.at[i];
    ruling.account->rules = ruling.rules;
}

/* Calls go on meanwhile. What the books know of and the ledger didn't was settled just now. */
static void adopt(struct draft *draft, struct moment now) {
    struct account *account = draft->ruling.account;
    account_advance(account, now);
    account_set_rules(account, draft->ruling.rules, draft->meters);
    ARRAY_EACH (meter, account->meters) {
        enum unit unit = meter->budget->unit;
        meter_advance(meter, now.wall_ms);
        meter_charge(meter, now.wall_ms, account_settled(account, unit) - draft->in_ledger[unit]);
    }
}

static bool set_rules(struct store *store, const struct ruling *rulings, size_t count, bool measures_anew,
                      struct fault *fault) {
    struct history history = {.scan = {.tally = draft_tally, .entry = draft_orphan}, .store = store};
    struct draft *drafts = calloc(count, sizeof *drafts);
    store_lock_books(store, store_now());
    int64_t now_ms = store->books.now.wall_ms; /* which a clock that was set back has not followed */
    pthread_mutex_unlock(&store->books_lock);
    bool ok = drafts;
    for (size_t i = 0; ok && i < count; i++) {
        struct draft *draft = &drafts[i];
        *draft = (struct draft){.ruling = rulings[i], .address = (uintptr_t)rulings[i].account};
        if (!measures_anew && measures_the_same(rulings[i].account->rules, rulings[i].rules))
            continue;
        draft->meters = meters_new(rulings[i].rules, now_ms);
        ok = draft->meters;
        if (ok && rulings[i].rules->budgets.count && has_past(store, rulings[i].account))
            ok = map_put(&history.drafts, BYTES_OF(draft->address), draft);
    }
    ok = ok ? read_history(&history, fault) : FAIL_NO_MEMORY(fault);

    store_lock_books(store, store_now());
    for (size_t i = 0; drafts && i < count; i++) {
        if (ok && drafts[i].meters)
            adopt(&drafts[i], store->books.now);
        else if (ok)
            keep_meters(rulings[i], store->books.now);
        else
            meters_free(drafts[i].meters, rulings[i].rules->budgets.count);
    }
    pthread_mutex_unlock(&store->books_lock);
    map_release(&history.drafts);
    free(drafts);
    return ok;
}

bool store_set_rules(struct store *store, const struct ruling *rulings, size_t count, struct fault *fault) {
    return set_rules(store, rulings, count, false, fault);
}

static bool load_total(struct scan *scan, struct scanned_label *label, int64_t at_ms,
                       const struct tally *tally) {
    struct history *history = history_of(scan);
    pthread_mutex_lock(&history->store->books_lock);
    account_charge(payer_of(scan, label), MIN(at_ms, history->start_ms), tally);
    pthread_mutex_unlock(&history->store->books_lock);
    return label->memo;
}

static bool load_orphan(struct scan *scan, struct scanned_label *label, const struct entry *hold) {
    struct store *store = history_of(scan)->store;
    pthread_mutex_lock(&store->books_lock);
    account_mark_unsettled(payer_of(scan, label), hold->at_ms, hold->held, 1);
    pthread_mutex_unlock(&store->books_lock);
    return label->memo;
}

/* Its meters are wrong from then on, so it is listed if it has any. */
static void forget_past(struct account *account, struct buf *metered) {
    struct ruling ruling = {account, account->rules};
    account->spent = (struct tally){0};
    account->day = 0;
    account->day_tokens = account->unsettled[UNIT_USD] = account->unsettled[UNIT_TOKENS] = 0;
    if (account->meters.count)
        buf_append(metered, BYTES_OF(ruling));
}

bool store_load_accounts(struct store *store, struct fault *fault) {
    struct buf metered = {0};
    pthread_mutex_lock(&store->books_lock);
    pthread_mutex_lock(&store->accounts_lock);
    forget_past(&store->books.gateway, &metered);
    MAP_EACH (struct account, account, &store->accounts)
        forget_past(account, &metered);
    pthread_mutex_unlock(&store->accounts_lock);
    pthread_mutex_unlock(&store->books_lock);

    struct history history = {
        {.ledger = store->ledger, .tally = load_total, .entry = load_orphan}, store, {0}, 0};
    history.start_ms =
        store_now().wall_ms / UTC_DAY_MS * UTC_DAY_MS; /* accounts count today's tokens apart */
    scan_sums(&history.scan, (struct window){0, history.start_ms}, DETAIL_PLAIN);
    scan_sums(&history.scan, (struct window){history.start_ms, NEVER}, DETAIL_PLAIN);
    scan_orphans(&history.scan, 0);
    bool ok = scan_finish(&history.scan, fault) && (!metered.failure || FAIL_NO_MEMORY(fault)) &&
              (!metered.len ||
               set_rules(store, (void *)metered.at, metered.len / sizeof(struct ruling), true, fault));
    buf_release(&metered);
    return ok;
}

void store_read_standing(struct store *store, struct account *account, struct standing *standing) {
    if (store->ops->refresh)
        store->ops->refresh(store, account);
    store_peek_standing(store, account, standing);
}

void store_peek_standing(struct store *store, struct account *account, struct standing *standing) {
    store_lock_books(store, store_now());
    account_advance(account, store->books.now);
    *standing = (struct standing){
        .spent = account->spent, .in_flight = account->in_flight, .waiting = account->waiting_count};
    memcpy(standing->held, account->held, sizeof standing->held);
    memcpy(standing->unsettled, account->unsettled, sizeof standing->unsettled);
    ARRAY_EACH (meter, account->meters) {
        int128 available = meter_left(meter) - account->held[meter->budget->unit];
        standing->budgets[standing->budget_count++] = (struct budget_standing){
            meter->budget, meter->used, MAX(available, 0), meter_refills_at(meter, 0)};
    }
    pthread_mutex_unlock(&store->books_lock);
}
