/* Prometheus's text format. */
#ifndef WEIR_OBSERVE_EXPOSITION_H
#define WEIR_OBSERVE_EXPOSITION_H

#include "observe/counters.h"

enum scale {
    SCALE_ONE,
    SCALE_MS, /* shown as seconds */
    SCALE_PICO_USD,
};

struct tag {
    const char *name; /* NULL ends a list */
    struct str value;
};

/* All of a family's samples must follow it. Every name gets "weir_" before it. */
void expose_family(struct buf *out, const char *name, const char *type, const char *help);
void expose_sample(struct buf *out, const char *name, const struct tag *tags, int128 value, enum scale scale);

#define TAGS(...) ((const struct tag[]){__VA_ARGS__, {0}})

void expose_counters(struct buf *out, const struct counters *counters);

#endif
