/* Whose each piece of a provider's state is. The ledger has them all, and the recent ones are kept at hand so
 * that an agent's next turn need not wait for the clerk. */
#include <stdlib.h>

#include "store/internal.h"

enum {
    RECENT_SETS = 1 << 14,
    RECENT_WAYS = 4,
};

struct recent_mark {
    uint64_t mark;
    struct provenance provenance;
};

/* The way that holds the mark, or else the last. */
static size_t find_way(const struct recent_mark *set, uint64_t mark) {
    size_t way = 0;
    while (way < RECENT_WAYS - 1 && set[way].mark != mark)
        way++;
    return way;
}

static struct recent_mark *set_of(const struct store *store, uint64_t mark) {
    return store->recent_marks ? store->recent_marks + (mark >> 1) % RECENT_SETS * RECENT_WAYS : NULL;
}

void store_remember(struct store *store, uint64_t mark, struct provenance provenance, bool is_news) {
    pthread_mutex_lock(&store->recent_lock);
    if (!store->recent_marks)
        store->recent_marks = calloc(RECENT_SETS * RECENT_WAYS, sizeof *store->recent_marks);
    struct recent_mark *set = set_of(store, mark);
    size_t way = set ? find_way(set, mark) : 0;
    if (set && (is_news || set[way].mark != mark)) {
        memmove(set + 1, set, way * sizeof *set);
        *set = (struct recent_mark){mark, provenance};
    }
    pthread_mutex_unlock(&store->recent_lock);
}

bool store_recall(struct store *store, uint64_t mark, struct provenance *provenance) {
    pthread_mutex_lock(&store->recent_lock);
    const struct recent_mark *set = set_of(store, mark), *found = set ? set + find_way(set, mark) : NULL;
    bool is_there = found && found->mark == mark;
    if (is_there)
        *provenance = found->provenance;
    pthread_mutex_unlock(&store->recent_lock);
    return is_there;
}

bool store_trace(struct store *store, uint64_t mark, struct provenance *provenance, struct fault *fault) {
    *provenance = store->ledger->ops->trace(store->ledger, mark);
    if (!store->ledger->ops->check(store->ledger, fault))
        return false;
    store_remember(store, mark, *provenance, false);
    return true;
}
