/* Where some state that a provider keeps or signs came from. */
#ifndef WEIR_POLICY_PROVENANCE_H
#define WEIR_POLICY_PROVENANCE_H

#include <xxhash.h>

#include "base/str.h"

/* Each is the tag of a name. Zeros are unknown. */
struct provenance {
    uint64_t project;
    uint32_t upstream, model;
};

static inline uint64_t provenance_tag(struct str name) {
    return XXH3_64bits(name.at, name.len) | 1;
}

static inline struct provenance provenance_of(struct str project, struct str upstream, struct str model) {
    return (struct provenance){provenance_tag(project), (uint32_t)provenance_tag(upstream),
                               (uint32_t)provenance_tag(model)};
}

#endif
