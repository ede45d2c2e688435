/* A call's dealings with the cache. Like a leg, it may be where the answer comes from: a stored one, or that
 * of an identical call in flight. If not, it listens to the leg that answers, to share and store what that
 * says. */
#ifndef WEIR_GATEWAY_RECALL_H
#define WEIR_GATEWAY_RECALL_H

#include "cache/directives.h"
#include "cache/flight.h"
#include "cache/inputs.h"
#include "cache/keepsake.h"
#include "gateway/answer.h"
#include "gateway/routing.h"

struct recall;

struct recall_ops {
    /* The call must go to a provider. */
    void (*missed)(struct recall *recall);
    /* Whole events for the client. Returns false to have no more until recall_resume. */
    bool (*events)(struct recall *recall, struct str bytes);
    /* With no fault, recall_finish has the rest of the answer. */
    void (*ended)(struct recall *recall, enum ending ending, const struct fault *fault);
    /* Its `due_ms` has changed, it waits for another call, or it has stopped being busy or needed. */
    void (*changed)(struct recall *recall);
};

enum recall_state {
    RECALL_SEEKING,  /* a similar question */
    RECALL_WAITING,  /* as a passenger */
    RECALL_ASKING,   /* for leave from the rate limits */
    RECALL_FETCHING, /* by the call's legs */
    RECALL_OVER,
};

struct recall {
    /* The call and its sink may read these. */
    int64_t source;    /* ENTRY_HIT, ENTRY_JOINED, ENTRY_SEMANTIC, or 0 */
    struct memo *memo; /* the answer, once it is known to come from the cache */
    struct amount saved;
    float similarity; /* 0 if it isn't known */
    struct claim claim;
    enum recall_state state;
    int64_t due_ms; /* when to call recall_tick; or NEVER */

    const struct recall_ops *ops;
    struct brief *brief;
    struct cache *cache;
    const struct model *model;
    struct digest key;
    uint32_t era;
    struct directives directives;
    int64_t ttl_ms;
    struct echoes echoes;
    struct inputs *inputs; /* of a request for embeddings */
    struct seeker *seeker; /* if the semantic cache may be used */
    struct seat seat;
    int flights_joined;
    struct transcript transcript;
    struct buf space;
    bool is_exact, takes_similar, is_paused, has_relayed, must_flow;
};

/* While the request's tree lasts. `made` is left NULL if the call doesn't use the cache. */
bool recall_new(struct brief *brief, const struct model *model, const struct heading *heading,
                struct recall **made, struct fault *fault);

/* It may call `missed` or `changed` before it returns. */
void recall_consult(struct recall *recall, const struct recall_ops *ops);

void recall_tick(struct recall *recall);
void recall_resume(struct recall *recall);

/* After `missed`. If the provider need not be asked for all, appends a smaller body and returns true. */
bool recall_narrow(struct recall *recall, struct buf *body);

/* A leg is being sent; and it has events. Afterwards, `must_flow` says that others may be reading them. */
void recall_watch(struct recall *recall, const struct leg *leg);
void recall_hear(struct recall *recall, const struct leg *leg, struct str events);

/* Whether other calls wait for this one. If none does, none will. */
bool recall_is_needed(struct recall *recall);

struct upshot {
    enum ending ending;
    const struct leg *leg; /* that answered; or NULL */
    int64_t entry_id;      /* that no attempt has; 0 if there is none */
};

/* Every call that has one comes here, once. If it is complete, `answer` is the leg's whole reply or last
 * events, and becomes what the client should get. Fails if that can't be made. */
bool recall_finish(struct recall *recall, struct upshot upshot, struct answer *answer, struct fault *fault);

/* The half of that which is for a leg's answer. */
bool recall_store(struct recall *recall, const struct leg *leg, struct answer *answer, struct fault *fault);

static inline bool recall_is_busy(const struct recall *recall) {
    return recall && seat_is_busy(&recall->seat);
}

/* It does nothing to NULL. */
void recall_free(struct recall *recall);

#endif
