#ifndef WEIR_CLUSTER_IMPORT_JOBS_H
#define WEIR_CLUSTER_IMPORT_JOBS_H

#include "cluster/transfer.h"
#include "store/queue.h"

/* `from` is the data directory's queue. */
bool import_jobs(struct queue *from, const char *data_dir, struct cluster *cluster, struct imported *imported,
                 struct fault *fault);

#endif
