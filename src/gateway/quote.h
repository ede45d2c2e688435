/* The most that a request could cost at a target, and whether the per-call guard lets it go there. */
#ifndef WEIR_GATEWAY_QUOTE_H
#define WEIR_GATEWAY_QUOTE_H

#include "config/config.h"
#include "store/store.h"
#include "tokens/estimate.h"

/* What is known of a prompt's size, whatever the target. */
struct prompt {
    struct sample sample; /* of the body, less its attachments */
    struct prompt_count count;
    bool is_counted, is_recounted;
    enum encoding encoding;  /* of the count */
    int64_t providers_count; /* 0 if it gave none */
};

/* Fails when out of memory. */
bool prompt_sample(struct prompt *prompt, const struct request *request, uint64_t *random);

struct quote {
    int64_t attached_tokens; /* an estimate, for all that is not the body's text */
    int64_t input_estimate, input_bound;
    int64_t natural_cap; /* the output that the caller could have had without Weir; INT64_MAX if unknown */
    bool needs_cap;      /* otherwise the provider stops at `natural_cap` by itself */
    bool is_counted;
};

struct quotation {
    const struct request *request;
    const struct prompt *prompt;
    const struct target *target;
    const struct dialect *dialect;
    bool can_be_recounted;
    const struct catalog *catalog;
    struct guard guard;
    int64_t margin; /* on a count by another vendor's tokenizer, out of WHOLE_SHARE */
};

/* The encoding that a target's prompts are counted in. */
enum encoding quote_encoding(const struct target *target);

bool quote_runs_tools(const struct quotation *asked);

/* From a count in that encoding to an estimate of the target's own. */
int64_t quote_with_margin(const struct quotation *asked, int64_t tokens);

/* Anthropic charges a tenth more for keeping a call within one region. */
int64_t quote_with_surcharge(bool is_regional, int64_t amount);

int64_t quote_estimate_input(const struct quotation *asked);

/* Answers GRANTED, having filled in the asking half of the claim's ticket and the guess in its entry; or
 * COUNT_FIRST; or REFUSED, with a fault. */
enum verdict quote_make(const struct quotation *asked, struct quote *quote, struct claim *claim,
                        struct fault *fault);

/* Whether a cap is only the one that any call gets from a target whose limit is unknown. */
bool quote_cap_is_stand_in(const struct quote *quote, int64_t cap);

#endif
