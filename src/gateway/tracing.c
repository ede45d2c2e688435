#include "gateway/tracing.h"

#include <stdlib.h>

struct tracing {
    struct errand errand;
    struct relic *relics;
    struct store *store;
    void (*done)(void *context, const struct fault *fault);
    void *context;
    struct fault fault;
    bool ok;
};

bool relics_recall(struct relic *relics, struct store *store) {
    bool has_all = true;
    for (struct relic *relic = relics; relic; relic = relic->next) {
        relic->is_traced = !relic->digest || store_recall(store, relic->digest, &relic->provenance);
        has_all &= relic->is_traced;
    }
    return has_all;
}

static void on_run(struct errand *errand) {
    struct tracing *tracing = CONTAINER_OF(errand, struct tracing, errand);
    tracing->ok = store_ledger(tracing->store, &tracing->fault);
    for (struct relic *relic = tracing->relics; relic && tracing->ok; relic = relic->next)
        tracing->ok = relic->is_traced ||
                      store_trace(tracing->store, relic->digest, &relic->provenance, &tracing->fault);
}

static void on_done(struct errand *errand) {
    struct tracing *tracing = CONTAINER_OF(errand, struct tracing, errand);
    if (!tracing->ok)
        fault_set(&tracing->fault, FAULT_STORE, NULL,
                  "Weir cannot look up this conversation's state just now. Try again shortly.");
    tracing->done(tracing->context, tracing->ok ? NULL : &tracing->fault);
    free(tracing);
}

bool tracing_start(struct relic *relics, struct station *station,
                   void (*done)(void *context, const struct fault *fault), void *context) {
    struct tracing *tracing = malloc(sizeof *tracing);
    if (tracing) {
        *tracing = (struct tracing){
            {.run = on_run, .done = on_done}, relics, station->gateway->store, done, .context = context};
        port_send(station->port, &tracing->errand);
    }
    return tracing;
}

/* The words don't tell another project's reference from one that never was. */
bool relics_check_owner(const struct relic *relics, struct str project, struct fault *fault) {
    for (const struct relic *relic = relics; relic; relic = relic->next) {
        if (relic->provenance.project ? relic->provenance.project == provenance_tag(project)
                                      : relic->kind != RELIC_REFERENCE)
            continue;
        if (relic->kind == RELIC_REFERENCE)
            return FAIL_FIELD(
                fault, relic->field,
                "\"%s\" names nothing that this project has had stored through Weir. Only a provider that "
                "speaks this dialect itself stores anything; with any other, send the whole conversation.",
                relic->field);
        fault_set(fault, FAULT_FORBIDDEN, relic->field,
                  "\"%s\" holds state that was made for another project.", relic->field);
        return false;
    }
    return true;
}

struct provenance relics_home(const struct relic *relics) {
    const struct relic *home = NULL;
    for (const struct relic *relic = relics; relic; relic = relic->next)
        if (relic->provenance.project && (!home || home->kind >= RELIC_SIGNATURE))
            home = relic;
    return home ? home->provenance : (struct provenance){0};
}

bool relics_bind(const struct relic *relics) {
    while (relics && relics->kind >= RELIC_SIGNATURE)
        relics = relics->next;
    return relics;
}
