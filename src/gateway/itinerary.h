/* Where a call goes next: its model's targets, then those of the fallbacks. */
#ifndef WEIR_GATEWAY_ITINERARY_H
#define WEIR_GATEWAY_ITINERARY_H

#include "gateway/gateway.h"

/* One model of the chain. The sets have a bit for each target. */
struct stage {
    const struct model *model;
    int64_t attempts;
    uint64_t tried, just_failed;
    uint64_t last_resorts; /* they were slow or throttled */
    uint64_t ruled_out;
};

struct itinerary {
    struct stage stages[1 + MOST_FALLBACKS];
    size_t stage_count;
    const struct routing_rule *rule; /* may be NULL */
    struct provenance home;
    uint64_t conversation;
    bool ignores_health;      /* as nothing will be sent */
    int64_t too_small_window; /* the largest that the prompt is known not to fit */
};

/* Leaves out the fallbacks that the key may not use. The fields after `stage_count` are left as they are. */
void itinerary_plan(struct itinerary *itinerary, const struct model *model, struct account *key);

struct stop_off {
    struct stage *stage;
    const struct target *target;
    struct timeouts timeouts;
    struct retrying retry;
    int64_t backoff_ms;
};

enum urgency {
    FIRST_ATTEMPT,
    RETRY,
    HEDGE, /* which is worth making only at once */
};

enum {
    PROBE_WAIT_MS = 1000
};

struct impasse {
    int64_t wait_ms; /* until a target's limits would let a call go; or NEVER */
    bool has_ejected;
    bool awaits_probe; /* of an ejected target, which will soon tell */
};

/* Fails if no target may be called within `patience_ms`, and says why. */
bool itinerary_next(struct itinerary *itinerary, enum urgency urgency, int64_t patience_ms,
                    struct station *station, struct stop_off *next, struct impasse *impasse);

/* Takes note of how an attempt failed, and returns whether another may be made. `status` may be 0. */
bool itinerary_learn(struct itinerary *itinerary, const struct stop_off *last, enum failure failure,
                     int status, bool forbids_retry);

/* Whether some other target might take a prompt that is too long for this one. */
bool itinerary_has_roomier(const struct itinerary *itinerary, const struct target *target);

struct timeouts itinerary_timeouts(const struct itinerary *itinerary, const struct model *model);

#endif
