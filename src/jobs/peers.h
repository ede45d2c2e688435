/* The keeper's part in a cluster. No node is in charge of a project. Each hears what the others have changed,
 * renews its own claims, and now and then sweeps every project that has unfinished jobs. */
#ifndef WEIR_JOBS_PEERS_H
#define WEIR_JOBS_PEERS_H

#include "jobs/keeper.h"

/* For the cluster's listener. */
void peers_hear(void *context, struct str message);

/* The rest are for the keeper's thread, in this order. */

void peers_begin_round(struct keeper *keeper);

/* Feeds the batches of the projects that this round has been to. */
void peers_feed(struct keeper *keeper);

/* Has another round follow at once, and count a project's jobs again. */
void peers_look_again(struct keeper *keeper, struct lane *project);

void peers_end_round(struct keeper *keeper);

#endif
