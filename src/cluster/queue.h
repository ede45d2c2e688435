/* A cluster's queue.
 *
 * A node takes a turn at a project, reads what it needs, and keeps its changes in memory. They are applied by
 * one script, and only if the turn is still its own. So a job's life is told once, in src/jobs, for both
 * stores.
 *
 * Jobs that are queued or running are entries in streams, one for each key and priority. A claim is an entry
 * that is pending in the stream's consumer group. */
#ifndef WEIR_CLUSTER_QUEUE_H
#define WEIR_CLUSTER_QUEUE_H

#include "cluster/cluster.h"
#include "store/queue.h"

/* `watcher` may be NULL. */
struct queue *redis_queue_open(const struct cluster *cluster, struct str secret,
                               struct queue_watcher *watcher, struct fault *fault);

/* What another node has changed in its turn. */
struct job_news {
    struct str project, ids;
    int64_t has_queued;
};

bool job_news_read(struct str message, struct job_news *news);
bool job_news_next(struct job_news *news, int64_t *id);

#endif
