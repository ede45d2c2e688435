/* The money of an attempt: the most that it could cost, and then what it did. */
#ifndef WEIR_GATEWAY_BILL_H
#define WEIR_GATEWAY_BILL_H

#include "gateway/attempt.h"

/* What the hold of one request at one target was worked out from. */
struct quote {
    int64_t input_estimate;
    int64_t natural_cap; /* the output that the caller could have had without Weir; INT64_MAX if unknown */
    int64_t most_output; /* of all choices together; the caller sets it once the cap is final */
    bool needs_cap;      /* otherwise the provider stops at `natural_cap` by itself */
};

/* Fills the asking half of the claim's ticket, and the guess in its entry. */
struct quote bill_quote(const struct request *request, const struct target *target, struct claim *claim);

/* Turns the entry of a held claim into its settlement. */
void bill_settle(struct entry *entry, const struct target *target, const struct quote *quote,
                 const struct attempt *attempt, enum ending ending);

#endif
