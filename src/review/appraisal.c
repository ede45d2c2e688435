#include "review/appraisal.h"

#include <inttypes.h>

static void refuse(struct appraisal *appraisal, const struct fault *cause) {
    struct review_estimate estimate = review_estimate(appraisal->review);
    struct fault fault = *cause;
    size_t len = strlen(fault.message);
    snprintf(fault.message + len, sizeof fault.message - len,
             " The review is estimated at %" PRId64 " tokens (%" PRId64 " in, %" PRId64 " out) and $%s.",
             estimate.input_tokens + estimate.output_tokens, estimate.input_tokens, estimate.output_tokens,
             money_format(estimate.pico_usd).text);
    appraisal->done(appraisal, &fault);
}

static void on_decided(struct claim *claim) {
    struct appraisal *appraisal = CONTAINER_OF(claim, struct appraisal, claim);
    struct fault fault;
    if (claim->ticket.verdict == VERDICT_AFFORDABLE) {
        appraisal->done(appraisal, NULL);
        return;
    }
    ticket_explain(&claim->ticket, &fault);
    refuse(appraisal, &fault);
}

static void on_allowed(struct sink *sink, const struct call *call, const struct answer *answer) {
    (void)call;
    (void)answer;
    struct appraisal *appraisal = CONTAINER_OF(sink, struct appraisal, trial);
    struct review_estimate estimate = review_estimate(appraisal->review);
    int64_t tokens = estimate.input_tokens + estimate.output_tokens;
    appraisal->claim.ticket = (struct ticket){
        .key = appraisal->review->key,
        .input = {{[UNIT_USD] = estimate.pico_usd, [UNIT_TOKENS] = tokens}},
        .cap = 1,
        .least_cap = 1,
        .lowered_cap = 1,
        .expected_tokens = tokens,
        .guessed_tokens = tokens, /* its calls take them from the buckets one by one */
        .is_trial = true,
        .day_limit = review_day_limit(appraisal->review),
    };
    appraisal->claim.decided = on_decided;
    port_hold(appraisal->station->port, &appraisal->claim);
}

static void on_refused(struct sink *sink, const struct call *call, const struct fault *fault) {
    (void)call;
    refuse(CONTAINER_OF(sink, struct appraisal, trial), fault);
}

static void try_largest_part(struct appraisal *appraisal) {
    static const struct sink_ops ops = {.reply = on_allowed, .fail = on_refused};
    const struct review *review = appraisal->review;
    const struct part *largest = review->parts.at;
    ARRAY_EACH (part, review->parts)
        largest = part->input_tokens > largest->input_tokens ? part : largest;
    struct buf lines = {0};
    struct fault fault;
    struct order order = review_order(review, appraisal->form, &lines);
    order.id = port_new_id(appraisal->station->port);
    order.purpose = PURPOSE_TRIAL;
    appraisal->trial.ops = &ops;
    prompt_write_request(review, largest, review->terms.least_cap, false, &order.body);
    if (!call_start(appraisal->station, &order, &appraisal->trial, &fault))
        refuse(appraisal, &fault);
    buf_release(&lines);
}

void appraisal_start(struct appraisal *appraisal) {
    const struct review *review = appraisal->review;
    struct review_estimate estimate = review_estimate(review);
    struct fault fault;
    if (!review->parts.count) {
        appraisal->done(appraisal, NULL);
    } else if (estimate.input_tokens + estimate.output_tokens > review->terms.token_limit) {
        fault_set(&fault, FAULT_BUDGET_EXCEEDED, "per_review_token_limit",
                  "The per_review_token_limit is %" PRId64 " tokens.", review->terms.token_limit);
        refuse(appraisal, &fault);
    } else {
        try_largest_part(appraisal);
    }
}
