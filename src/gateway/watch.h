/* Reloading the config on SIGHUP, and when its file changes. One station does it for all. */
#ifndef WEIR_GATEWAY_WATCH_H
#define WEIR_GATEWAY_WATCH_H

#include "gateway/gateway.h"

struct watch {
    struct station *station;
    uv_signal_t hang_up;
    struct timer timer;
    struct errand errand;
    uint64_t loaded, seen; /* digests of the files' sizes and times */
    bool is_reloading, is_wanted;
};

void watch_start(struct watch *watch, struct station *station);

/* The station must not be busy. It does nothing to a watch that never started. */
void watch_stop(struct watch *watch);

#endif
