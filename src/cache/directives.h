/* What a request's headers ask of the cache. No I/O. */
#ifndef WEIR_CACHE_DIRECTIVES_H
#define WEIR_CACHE_DIRECTIVES_H

#include "base/fault.h"
#include "base/str.h"

enum cache_switch {
    CACHE_AS_CONFIGURED,
    CACHE_ON,
    CACHE_EXACT_ONLY,
    CACHE_OFF,
};

struct directives {
    bool may_store;
    int64_t max_age_ms; /* an answer must be younger than this, so 0 takes none */
};

/* From the value of x-weir-cache, which may be empty. */
bool cache_switch_read(struct str value, enum cache_switch *wanted, struct fault *fault);

/* Tightens them by the value of Cache-Control. What it doesn't know is ignored, as HTTP says. */
bool directives_read(struct str value, struct directives *directives, struct fault *fault);

#endif
