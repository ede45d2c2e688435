/* Bringing a data directory into Redis, and the ledger out of it. */
#ifndef WEIR_CLUSTER_TRANSFER_H
#define WEIR_CLUSTER_TRANSFER_H

#include "cluster/cluster.h"
#include "store/store.h"

struct imported {
    int64_t listings, attempts, jobs, files;
};

/* Copies all that a data directory has, which no other process may be using, under a prefix that has nothing.
 * No node can join until it has ended, and one that has failed can be started again. `move_cache` is its last
 * step. The directory is then marked, so that it is not used by mistake. */
bool cluster_import(struct cluster *cluster, const struct store_settings *settings,
                    bool (*move_cache)(void *context, struct fault *fault), void *context,
                    struct imported *imported, struct fault *fault);

/* What `take` is given is only lent. `keep` must make it last, since the cursor then moves on. */
struct exporter {
    void (*take)(void *context, const struct label *label, const struct entry *entry);
    bool (*keep)(void *context, struct fault *fault);
    void *context;
};

/* Gives it the attempts that have been settled since the last export. */
bool cluster_export(struct cluster *cluster, struct redis *redis, struct exporter exporter,
                    struct fault *fault);

#endif
