/* What all the loops of a gateway report to. */
#ifndef WEIR_OBSERVE_OBSERVER_H
#define WEIR_OBSERVE_OBSERVER_H

#include "config/config.h"
#include "observe/counters.h"
#include "observe/outbox.h"

struct observer {
    struct config *(*share_config)(struct observer *observer); /* the one in force, until config_drop */
    struct counters common;                                    /* for threads that are no loop */
    pthread_mutex_t lock;                                      /* over the next */
    struct list loops;                                         /* their counters */
    struct outbox spans, calls;
    int64_t started_ms;
};

void observer_init(struct observer *observer, struct config *(*share_config)(struct observer *observer));
/* Every loop must have left. */
void observer_fini(struct observer *observer);

void observer_join(struct observer *observer, struct counters *counters);
void observer_leave(struct observer *observer, struct counters *counters);

/* Fills new counters with the sum of all. */
void observer_sum(struct observer *observer, struct counters *sum);

void observer_count_loss(struct observer *observer, const char *kind, int64_t count);

/* Those of one call. */
void observer_send_spans(struct observer *observer, const struct buf *spans);

#endif
