/* A store's life, and its threads: the clerk, which fills the ledger, and the auditor, which reads it for
 * reports. They are apart so that a report never delays the clerk. */
#include <stdlib.h>

#include "base/log.h"
#include "store/internal.h"

#define NS_PER_MS UINT64_C(1000000)

enum {
    FILL_EVERY_MS = 1000
};

struct moment store_now(void) {
    return (struct moment){calendar_now_us() / 1000, (int64_t)(uv_hrtime() / NS_PER_MS)};
}

void store_lock_books(struct store *store, struct moment now) {
    pthread_mutex_lock(&store->books_lock);
    books_set_time(&store->books, now);
}

bool store_is_ready(const struct store *store) {
    return !store->refusing && !store->is_outdated && store->failing_ports == 0;
}

struct ledger *store_ledger(struct store *store, struct fault *fault) {
    return store->ops->fill_ledger(store, fault) ? store->ledger : NULL;
}

struct directory *store_directory(struct store *store) {
    return store->directory;
}

bool store_catch_up(struct store *store, struct fault *fault) {
    return !store->ops->catch_up || store->ops->catch_up(store, fault);
}

void store_await_peers(struct store *store) {
    if (store->ops->await_peers)
        store->ops->await_peers(store);
}

void store_nudge(struct store *store) {
    uv_mutex_lock(&store->desk_lock);
    store->is_behind = true;
    uv_cond_signal(&store->clerk_bell);
    uv_mutex_unlock(&store->desk_lock);
}

bool store_audit_is_unwanted(const struct store *store) {
    return store->audits_stopped || *store->audit_is_abandoned;
}

bool store_audit(struct store *store, struct audit audit, struct fault *fault) {
    store->audit_is_abandoned = audit.is_abandoned;
    bool ok = !store_audit_is_unwanted(store) && store->ops->audit(store, audit, fault);
    if (!ok && store_audit_is_unwanted(store))
        return FAIL(fault, FAULT_STOPPING, "Weir is stopping, and did not finish this report.");
    return ok;
}

void store_stop_audits(struct store *store) {
    store->audits_stopped = true;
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

/* It is tried many times a second, so a fault is logged only if it differs from the last. */
static void catch_up(struct store *store, struct fault *last) {
    struct fault fault = {0};
    if (store_catch_up(store, &fault))
        fault.message[0] = '\0';
    else if (strcmp(fault.message, last->message) != 0)
        LOG(LOG_ERROR, "this node is behind the others: %s", fault.message);
    *last = fault;
}

static void *run_clerk(void *context) {
    struct store *store = context;
    struct fault last_fault = {0};
    int64_t fill_at_ms = store_now().steady_ms + FILL_EVERY_MS;
    uv_mutex_lock(&store->desk_lock);
    while (!store->stopping) {
        int64_t wait_ms = fill_at_ms - store_now().steady_ms;
        struct list *link = list_shift(&store->errands);
        bool is_behind = store->is_behind;
        store->is_behind = false;
        if (!link && !is_behind && wait_ms > 0) {
            uv_cond_timedwait(&store->clerk_bell, &store->desk_lock, (uint64_t)wait_ms * NS_PER_MS);
            continue;
        }
        uv_mutex_unlock(&store->desk_lock);
        if (is_behind)
            catch_up(store, &last_fault);
        if (link)
            run_errand(store, CONTAINER_OF(link, struct errand, task.link));
        if (wait_ms <= 0) {
            store->ops->tidy(store);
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

void store_init(struct store *store, const struct store_ops *ops, const struct store_settings *settings) {
    *store = (struct store){ops,
                            *settings,
                            .id_step_us = 1,
                            .books_lock = PTHREAD_MUTEX_INITIALIZER,
                            .accounts_lock = PTHREAD_MUTEX_INITIALIZER,
                            .desk_lock = PTHREAD_MUTEX_INITIALIZER,
                            .recent_lock = PTHREAD_MUTEX_INITIALIZER};
    uv_cond_init(&store->clerk_bell);
    uv_cond_init(&store->auditor_bell);
    list_init(&store->errands);
    list_init(&store->audits);
    books_init(&store->books, settings->max_wait_ms, settings->max_waiting, port_on_decided);
}

void store_fini(struct store *store) {
    store_free_accounts(store);
    free(store->recent_marks);
    uv_cond_destroy(&store->clerk_bell);
    uv_cond_destroy(&store->auditor_bell);
}

bool thread_start(pthread_t *thread, void *(*body)(void *context), void *context, struct fault *fault) {
    int error = pthread_create(thread, NULL, body, context);
    return !error || FAIL(fault, FAULT_SETUP, "cannot start a thread: %s", strerror(error));
}

bool store_start(struct store *store, struct fault *fault) {
    void *(*const bodies[])(void *) = {run_clerk, run_auditor};
    if (!store->ops->start(store, fault))
        return false;
    for (; store->thread_count < COUNT_OF(bodies); store->thread_count++)
        if (!thread_start(&store->threads[store->thread_count], bodies[store->thread_count], store, fault))
            return false;
    return true;
}

void store_close(struct store *store) {
    if (!store)
        return;
    uv_mutex_lock(&store->desk_lock);
    store->stopping = true;
    uv_cond_signal(&store->clerk_bell);
    uv_cond_signal(&store->auditor_bell);
    uv_mutex_unlock(&store->desk_lock);
    while (store->thread_count)
        pthread_join(store->threads[--store->thread_count], NULL);
    store->ops->close(store);
}
