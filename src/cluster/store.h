/* A cluster's store.
 *
 * Every node keeps the same books as an embedded store does, and they judge each ticket. Then the teller, a
 * thread of its own, takes the tickets of all loops to Redis in one script, which confirms those that still
 * fit. Holds and settlements are appended to a journal there in the same step. Each node follows that journal
 * to learn what has been spent, and whichever clerk comes first fills the ledger from it. */
#ifndef WEIR_CLUSTER_STORE_H
#define WEIR_CLUSTER_STORE_H

#include "cluster/cluster.h"
#include "store/store.h"

/* Joins the cluster, and reads its books. The caller acts as every thread of the store until store_start. */
struct store *cluster_open_store(struct cluster *cluster, const struct store_settings *settings,
                                 struct fault *fault);

/* The same for all nodes, to sign with. */
struct str cluster_secret(struct store *store);

/* Sends news from a thread that must not wait. It takes over the message. */
void cluster_tell(struct store *store, struct buf *message);

#endif
