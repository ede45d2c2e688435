/* One model's share of `weir bench`: chat calls under load, and what their replies came to. */
#ifndef WEIR_LOAD_TRIAL_H
#define WEIR_LOAD_TRIAL_H

#include "config/catalog.h"
#include "load/load.h"

enum {
    TRIAL_MOST_CAUSES = 16
};

struct trial_plan {
    struct load_plan load; /* without its ops and context */
    struct str model, prompt;
    struct str key; /* may be empty */
    int64_t max_tokens;
    enum cap_field cap_field;
    bool streams, repeats_prompt;
    const struct price *price; /* NULL to go by the endpoint's word, or else by the catalog */
    const struct catalog *catalog;
};

/* Why some calls failed. */
struct cause {
    char name[16];
    char example[240]; /* what was said of the first of them, without the key */
    size_t calls;
};

struct trial {
    struct load_figures figures;
    int64_t input_tokens, output_tokens; /* of the calls that succeeded */
    size_t unreported;                   /* those of them with no usage, whose output is an estimate */
    size_t unpriced;
    int128 cost_pico_usd;    /* of the others, and of failed calls that reported theirs */
    const char *cost_source; /* NULL if nothing was priced */
    struct cause causes[TRIAL_MOST_CAUSES];
    size_t cause_count;
};

bool trial_run(const struct trial_plan *plan, struct trial *trial, struct fault *fault);

#endif
