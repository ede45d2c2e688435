/* Sending each alert once: not again after a restart, nor from another node. One thread uses it, and it
 * blocks. */
#ifndef WEIR_OBSERVE_ALARMS_H
#define WEIR_OBSERVE_ALARMS_H

#include "cluster/cluster.h"
#include "observe/observer.h"

struct alert {
    const char *type;
    struct str subject; /* with the type, it says which alerts are the same */
    int64_t until_ms;   /* by the calendar: before then, the same one is not sent again */
    struct str message; /* with none, it only counts as sent */
    struct str data;    /* a JSON object */
};

struct alarms {
    struct observer *observer;
    const struct cluster *cluster; /* may be NULL */
    struct redis redis;
    char path[PATH_MAX];
    struct map raised; /* by digest: one for each alert and destination */
};

void alarms_init(struct alarms *alarms, struct observer *observer, const struct cluster *cluster,
                 const char *data_dir);
void alarms_fini(struct alarms *alarms);

/* It copies what it needs. */
void alarms_raise(struct alarms *alarms, const struct config_alerts *settings, const struct alert *alert);

/* Tries those that are due, until `is_closing`. */
void alarms_send(struct alarms *alarms, const struct config_alerts *settings, const atomic_bool *is_closing);

#endif
