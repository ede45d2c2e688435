/* The teller: one docket at a time goes to Redis, and the loops fill the next meanwhile. A docket that gets
 * no answer is sent again under the same number, until it does, so each is applied once. */
#include "base/log.h"
#include "cluster/internal.h"
#include "store/frame.h"

#define NS_PER_MS UINT64_C(1000000)

enum {
    IDLE_EVERY_MS = 100,
    WAITING_EVERY_MS = 15, /* while tickets wait for what other nodes have */
    RENEW_EVERY_MS = 250,
    REST_MS = 20,       /* after a failure */
    PATIENCE_MS = 2000, /* after which a ticket has the other nodes stand back */
    CLOCK_SLACK_US = 5000,
};

/* These numbers are the script's. */
enum outcome {
    UNANSWERED,
    DONE,
    REAPED, /* the node must join again */
    LOST,   /* its place in the journal is gone, so its books must be read anew */
    STALE,  /* orphans have been made or ended, which it must hear of first */
    BEHIND, /* done, but for its holds: a key has been revoked, which it must hear of first */
};

enum {
    REPLY_OUTCOME,
    REPLY_NOW_US,
    REPLY_EPOCH,
    REPLY_DIRECTORY,
    REPLY_VERDICTS,
    REPLY_STATES,
    REPLY_JOURNAL,
};

static void unlock(struct shared *shared) {
    pthread_mutex_unlock(&shared->store.books_lock);
}

void teller_init(struct teller *teller, const struct redis_server *server) {
    *teller =
        (struct teller){.open = &teller->dockets[0], .sent = &teller->dockets[1], .dockets[0].number = 1};
    redis_init(&teller->redis, server);
    uv_cond_init(&teller->bell);
    uv_cond_init(&teller->answer_bell);
}

static void drop_news(struct buf *news) {
    for (size_t i = 0; i < news->len / sizeof(struct buf); i++)
        buf_release((struct buf *)(void *)news->at + i);
    buf_release(news);
}

void teller_fini(struct teller *teller) {
    redis_fini(&teller->redis);
    docket_fini(&teller->dockets[0]);
    docket_fini(&teller->dockets[1]);
    drop_news(&teller->news);
    follow_forget_orphans(teller);
    uv_cond_destroy(&teller->bell);
    uv_cond_destroy(&teller->answer_bell);
}

/* The loops' side. */

void teller_take_releases(struct port *port) {
    struct store *store = port->store;
    if (!docket_settle(shared_of(store)->teller.open, port->releases, port->release_count,
                       frame_contents(&port->frame), store->books.now))
        LOG(LOG_ERROR, "out of memory: some calls stay held until this node stops, and are then unsettled");
    port->release_count = port->frame.len = 0;
}

/* A refusal on the strength of what other nodes had a while ago is no refusal yet. */
bool teller_refer(struct claim *claim) {
    struct store *store = claim->port->store;
    struct teller *teller = &shared_of(store)->teller;
    struct ticket *ticket = &claim->ticket;
    bool was_referred = claim->was_referred;
    claim->was_referred = true;
    if (ticket->verdict == VERDICT_WAIT && !was_referred)
        teller->is_called = true;
    if (ticket->verdict != VERDICT_GRANTED && (ticket->verdict != VERDICT_REFUSED || was_referred))
        return false;
    if (!store->refusing && docket_refer(teller->open, claim)) {
        docket_referral(teller->open, claim->referral.place)->is_new = !was_referred && !ticket->is_repeat;
        return true;
    }
    struct release release = release_of(ticket, (struct tally){0});
    if (ticket->verdict == VERDICT_GRANTED)
        release_apply(&release, store->books.now);
    claim_refuse_for_store(claim);
    return false;
}

void teller_withdraw(struct claim *claim) {
    docket_referral(claim->referral.docket, claim->referral.place)->claim = NULL;
    claim->referral.docket = NULL;
}

bool teller_record(struct port *port) {
    uv_cond_signal(&shared_of(port->store)->teller.bell);
    return true;
}

void teller_call(struct teller *teller) {
    struct shared *shared = CONTAINER_OF(teller, struct shared, teller);
    pthread_mutex_lock(&shared->store.books_lock);
    teller->is_called = true;
    uv_cond_signal(&teller->bell);
    unlock(shared);
}

void cluster_tell(struct store *store, struct buf *message) {
    struct teller *teller = &shared_of(store)->teller;
    pthread_mutex_lock(&store->books_lock);
    if (store->refusing || message->failure || !buf_reserve(&teller->news, sizeof *message))
        buf_release(message);
    else
        buf_append(&teller->news, BYTES_OF(*message));
    unlock(shared_of(store));
    teller_call(teller);
}

/* Send. */

static void touch_waiting(struct books *books, struct docket *docket) {
    LIST_EACH (project, &books->gateway.waiting) {
        LIST_EACH (turn, &CONTAINER_OF(project, struct account, turn)->waiting) {
            struct account *key = CONTAINER_OF(turn, struct account, turn);
            const struct ticket *first = CONTAINER_OF(key->waiting.next, struct ticket, queue);
            if (docket_touch(docket, key) && first->obstacle.kind != OBSTACLE_RATE &&
                books->now.steady_ms - first->asked_ms >= PATIENCE_MS)
                docket->has_changes = docket_find(docket, first->obstacle.account)->is_wanted = true;
        }
    }
}

static void close_docket(struct shared *shared) {
    struct teller *teller = &shared->teller;
    struct docket *spare = teller->sent;
    touch_waiting(&shared->store.books, teller->open);
    teller->sent = teller->open;
    teller->open = spare;
    docket_clear(spare, teller->sent->number + 1);
    teller->is_unanswered = teller->may_hold = true;
}

/* Returns whether it writes anything. */
static bool write_request(struct shared *shared, struct words *words) {
    struct teller *teller = &shared->teller;
    const struct docket *docket = teller->sent;
    const struct cluster *cluster = shared->cluster;
    int64_t now_ms = shared->store.books.now.steady_ms;
    bool writes = docket->has_changes || shared->store.refusing ||
                  now_ms - teller->renewed_ms >= MAX(RENEW_EVERY_MS, cluster->settings->lease_ms / 16);
    teller->renewed_ms = writes ? now_ms : teller->renewed_ms;
    follow_drop_repeats(shared);
    /* A room allows for orphans that have left its window. Once one ends, others could have that much. */
    bool may_hold = teller->may_hold && !docket->has_old_rooms && !docket->ends_orphans;
    const double heading[] = {
        (double)cluster->node,     docket->has_changes ? (double)docket->number : 0, (double)teller->epoch,
        (double)teller->directory, writes ? (double)cluster->settings->lease_ms : 0, may_hold,
        docket->ends_orphans};
    WORDS_ADD(words, cluster->node_name, BYTES_OF(heading), str_from(teller->cursor.text),
              buf_str(&docket->settlements));
    docket_write_stakes(docket, words);
    return writes;
}

static void publish(struct shared *shared, struct buf *news) {
    for (size_t i = 0; i < news->len / sizeof(struct buf); i++)
        REDIS_ASK(&shared->teller.redis, "PUBLISH", shared->cluster->channel,
                  buf_str((struct buf *)(void *)news->at + i));
    drop_news(news);
}

/* The server read its clock some time between the two. */
static void follow_clock(int64_t server_us, int64_t asked_us, int64_t answered_us) {
    if (server_us && (server_us < asked_us - CLOCK_SLACK_US || server_us > answered_us + CLOCK_SLACK_US))
        calendar_follow(server_us + calendar_now_us() - answered_us);
}

/* Hear. */

static struct claim *take_claim(struct referral *referral) {
    struct claim *claim = referral->claim;
    if (claim)
        teller_withdraw(claim);
    return claim;
}

static void refuse(struct claim *claim) {
    claim_refuse_for_store(claim);
    port_conclude(claim, NULL);
}

static void refuse_all(struct shared *shared, const struct fault *fault) {
    struct teller *teller = &shared->teller;
    if (!shared->store.refusing && teller->has_thread)
        LOG(LOG_ERROR, "refusing new calls: %s", fault->message);
    shared->store.refusing = true;
    teller->may_hold = false;
    teller->failure = *fault;
    teller->failures++;
    for (size_t i = 0; i < COUNT_OF(teller->dockets); i++) {
        for (size_t place = 0; place < docket_referral_count(&teller->dockets[i]); place++) {
            struct claim *claim = take_claim(docket_referral(&teller->dockets[i], place));
            if (claim)
                refuse(claim);
        }
    }
    uv_cond_broadcast(&teller->answer_bell);
}

static void void_hold(struct shared *shared, const struct referral *referral) {
    const struct account *key = referral->release.key;
    struct entry voiding = entry_voiding(referral->id, referral->release.held);
    struct buf record = {0};
    if (referral->id)
        record_encode(&record, &voiding, &(struct label){{key->parent->name, key->name}});
    if (!record.failure)
        docket_settle(shared->teller.open, &referral->release, 1, buf_str(&record), shared->store.books.now);
    buf_release(&record);
}

/* A downgrade goes by what is spent, and the books may have heard the last of that only with this answer. */
static void recall_downgraded(struct shared *shared, struct str verdicts) {
    struct teller *teller = &shared->teller;
    for (size_t place = 0; place < docket_referral_count(teller->sent); place++) {
        struct referral *referral = docket_referral(teller->sent, place);
        if (!referral->is_granted || verdicts.at[referral->stake] != '1' || !referral->claim ||
            !ticket_must_downgrade(&referral->claim->ticket))
            continue;
        void_hold(shared, referral);
        docket_refund_request(teller->open, &referral->claim->ticket);
        referral->is_granted = false;
    }
}

/* Voids come first, since a claim that is judged again may have the same id as one. */
static void conclude_claims(struct shared *shared, struct str verdicts) {
    struct teller *teller = &shared->teller;
    struct books *books = &shared->store.books;
    size_t count = docket_referral_count(teller->sent);
    for (size_t place = 0; place < count; place++) {
        struct referral *referral = docket_referral(teller->sent, place);
        if (!referral->is_granted || verdicts.at[referral->stake] != '1')
            continue;
        /* A new call may have got in just before this node heard that its key was revoked. */
        if (referral->claim && !(referral->is_new && referral->release.key->ends_ms <= books->now.wall_ms))
            port_conclude(take_claim(referral), NULL);
        else
            void_hold(shared, referral);
    }
    books_wake(books, NULL);
    for (size_t place = 0; place < count; place++) {
        struct claim *claim = take_claim(docket_referral(teller->sent, place));
        if (claim && claim->ticket.key->ends_ms <= books->now.wall_ms) {
            claim->ticket.verdict = VERDICT_REFUSED;
            claim->ticket.obstacle = (struct obstacle){.kind = OBSTACLE_KEY, .clears_in_ms = NEVER};
            port_conclude(claim, NULL);
        } else if (claim && shared->store.is_outdated) {
            refuse(claim);
        } else if (claim) {
            books_ask_again(books, &claim->ticket);
            port_route(claim, NULL);
        }
    }
}

static bool lose_place(struct shared *shared, struct fault *fault) {
    shared->teller.cursor.text[0] = '\0';
    store_nudge(&shared->store);
    return FAIL(fault, FAULT_STORE, "Weir is reading its books from Redis anew.");
}

static void follow_epoch(struct teller *teller, int64_t epoch) {
    if (epoch == teller->epoch)
        return;
    teller->epoch = epoch;
    teller->sent->has_old_rooms = true;
    teller->open->has_old_rooms = docket_referral_count(teller->open) > 0;
}

static bool hear(struct shared *shared, const redisReply *reply, bool was_following, struct fault *fault) {
    struct teller *teller = &shared->teller;
    const redisReply *journal = reply_at(reply, REPLY_JOURNAL);
    int64_t outcome = number_at(reply, REPLY_OUTCOME);
    if (outcome == LOST) {
        if (was_following || !teller->cursor.text[0])
            return lose_place(shared, fault);
        teller->is_called = true; /* the books have been read since it asked */
        return true;
    }
    for (size_t i = 0; i < journal->elements; i++)
        if (!follow_entry(shared, journal->element[i]))
            return lose_place(shared, fault);
    bool has_all = journal->elements < JOURNAL_PAGE;
    if (has_all)
        follow_epoch(teller, number_at(reply, REPLY_EPOCH));
    if (!has_all || outcome == STALE)
        teller->is_called = true;
    if (number_at(reply, REPLY_DIRECTORY) != teller->directory)
        store_nudge(&shared->store);
    if (outcome == STALE)
        return true;

    struct str verdicts = text_at(reply, REPLY_VERDICTS);
    struct moment now = shared->store.books.now;
    if (!docket_take_states(teller->sent, teller->open, verdicts, text_at(reply, REPLY_STATES),
                            shared->cluster->node, now))
        return FAIL(fault, FAULT_STORE, "cannot use Redis: its answer does not fit the question");
    if (shared->store.refusing && teller->has_thread)
        LOG(LOG_INFO, "taking calls again");
    shared->store.refusing = teller->is_unanswered = false;
    if (outcome != BEHIND)
        teller->behind_since_ms = 0;
    else if (!teller->behind_since_ms)
        teller->behind_since_ms = now.steady_ms;
    shared->store.is_outdated =
        teller->behind_since_ms && now.steady_ms - teller->behind_since_ms > teller->redis.server->timeout_ms;
    recall_downgraded(shared, verdicts);
    conclude_claims(shared, verdicts);
    if (has_all)
        teller->answered = teller->sent->number;
    uv_cond_broadcast(&teller->answer_bell);
    return true;
}

/* With the books locked, which it gives up while it waits for Redis. */
static bool exchange(struct shared *shared, struct fault *fault) {
    struct teller *teller = &shared->teller;
    struct redis *redis = &teller->redis;
    struct words words = {0};
    books_set_time(&shared->store.books, store_now());
    if (!teller->is_unanswered)
        close_docket(shared);
    teller->is_called = false;
    bool writes = write_request(shared, &words), was_following = teller->cursor.text[0];
    struct buf news = buf_take(&teller->news);
    unlock(shared);

    publish(shared, &news);
    int64_t asked_us = calendar_now_us();
    const redisReply *reply = redis_run(redis, sync_script, shared->cluster->head, &words);
    follow_clock(number_at(reply, REPLY_NOW_US), asked_us, calendar_now_us());
    words_release(&words);
    bool is_reaped = number_at(reply, REPLY_OUTCOME) == REAPED, ok = true;
    if (is_reaped) {
        LOG(LOG_WARN,
            "this node was silent for longer than redis.lease, or Redis has lost it; it joins again");
        ok = node_join(shared, redis, fault);
    } else if (writes) {
        redis_replicate(redis);
    }

    store_lock_books(&shared->store, store_now());
    if (is_reaped)
        teller->is_called = true;
    else if (redis_is_well(redis))
        ok = hear(shared, reply, was_following, fault);
    return redis_check(redis, fault) && ok;
}

/* A connection that turns out to have been closed costs no call. */
static bool send_docket(struct shared *shared) {
    struct fault fault;
    int64_t patient_until_ms = steady_now_ms() + shared->teller.redis.server->timeout_ms / 4;
    bool ok = exchange(shared, &fault) ||
              (!shared->store.refusing && steady_now_ms() < patient_until_ms && exchange(shared, &fault));
    if (!ok)
        refuse_all(shared, &fault);
    return ok;
}

static bool has_work(const struct teller *teller) {
    return teller->is_called || teller->is_unanswered || teller->open->stakes.len ||
           teller->open->has_changes;
}

static void *run_teller(void *context) {
    struct shared *shared = context;
    struct teller *teller = &shared->teller;
    pthread_mutex_lock(&shared->store.books_lock);
    while (!teller->is_stopping) {
        if (!send_docket(shared) || teller->behind_since_ms) {
            int rest_ms = shared->store.refusing ? REST_MS : 1;
            unlock(shared);
            uv_sleep(rest_ms);
            pthread_mutex_lock(&shared->store.books_lock);
        }
        int64_t due_ms =
            steady_now_ms() + (shared->store.books.gateway.waiting_count ? WAITING_EVERY_MS : IDLE_EVERY_MS);
        for (int64_t wait_ms;
             !has_work(teller) && !teller->is_stopping && (wait_ms = due_ms - steady_now_ms()) > 0;)
            uv_cond_timedwait(&teller->bell, &shared->store.books_lock, (uint64_t)wait_ms * NS_PER_MS);
    }
    unlock(shared);
    return NULL;
}

bool teller_start(struct store *store, struct fault *fault) {
    struct teller *teller = &shared_of(store)->teller;
    pthread_mutex_lock(&store->books_lock);
    bool ok = teller->has_thread = thread_start(&teller->thread, run_teller, shared_of(store), fault);
    unlock(shared_of(store));
    return ok;
}

void teller_stop(struct shared *shared) {
    struct teller *teller = &shared->teller;
    pthread_mutex_lock(&shared->store.books_lock);
    teller->is_stopping = true;
    uv_cond_signal(&teller->bell);
    unlock(shared);
    if (teller->has_thread)
        pthread_join(teller->thread, NULL);
    teller->has_thread = false;
}

bool teller_await(struct shared *shared, struct account *account, struct fault *fault) {
    struct teller *teller = &shared->teller;
    pthread_mutex_lock(&shared->store.books_lock);
    uint64_t awaited = teller->open->number, failures = teller->failures;
    if (account)
        docket_touch(teller->open, account);
    while (teller->answered < awaited && teller->failures == failures) {
        teller->is_called = true;
        uv_cond_signal(&teller->bell);
        if (teller->has_thread)
            uv_cond_wait(&teller->answer_bell, &shared->store.books_lock);
        else
            send_docket(shared);
    }
    bool ok = teller->answered >= awaited;
    if (!ok)
        *fault = teller->failure;
    unlock(shared);
    return ok;
}
