#include "policy/ticket.h"

#include <inttypes.h>
#include <stdio.h>

struct phrase {
    char text[200];
};

static struct phrase phrase_of(const char *format, ...) PRINTF_LIKE(1, 2);

static struct phrase phrase_of(const char *format, ...) {
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

static struct phrase owner(const struct account *account) {
    if (!account->parent)
        return phrase_of("the gateway");
    return phrase_of("%s \"%.*s\"", account->parent->parent ? "key" : "project", STR_SHOWN(account->name));
}

static struct phrase quantity(enum unit unit, int128 amount) {
    if (unit == UNIT_USD)
        return phrase_of("$%s", money_format(amount).text);
    return phrase_of("%" PRId64 " tokens", saturate(amount));
}

static struct phrase budget_name(const struct obstacle *obstacle) {
    const struct budget *budget = obstacle->budget;
    struct phrase span = phrase_of("per %s", period_names[budget->period]);
    if (budget->rolling_ms != UNSET)
        span = phrase_of("in any %s", duration_format(budget->rolling_ms).text);
    else if (budget->period == PERIOD_TOTAL)
        span = phrase_of("in total");
    return phrase_of("The budget of %s (%s %s)", owner(obstacle->account).text,
                     quantity(budget->unit, budget->limit).text, span.text);
}

static void explain_spent(const struct obstacle *obstacle, struct fault *fault) {
    enum unit unit = obstacle->budget->unit;
    struct phrase refill = phrase_of("It never refills.");
    if (obstacle->refills_at_ms != NEVER)
        refill = phrase_of("It refills at %s%s.", calendar_format(obstacle->refills_at_ms).text,
                           obstacle->needed > obstacle->budget->limit ? ", but never to that much" : "");
    else if (obstacle->budget->period != PERIOD_TOTAL)
        refill = phrase_of("None of it is used.");
    struct phrase advice = phrase_of("No output cap would fit.");
    if (obstacle->fitting_cap > 0)
        advice = phrase_of("An output cap of %" PRId64 " tokens would fit.", obstacle->fitting_cap);

    fault_set(fault, FAULT_BUDGET_EXCEEDED, NULL, "%s has %s left, and this call could use up to %s. %s %s",
              budget_name(obstacle).text, quantity(unit, obstacle->left).text,
              quantity(unit, obstacle->needed).text, refill.text, advice.text);
}

static void explain_rate(const struct obstacle *obstacle, struct fault *fault) {
    struct phrase limit = phrase_of("%s is limited to %" PRId64 " %s a minute", owner(obstacle->account).text,
                                    obstacle->gauges[obstacle->flow].per_minute,
                                    obstacle->flow == FLOW_TOKENS ? "tokens" : "requests");
    if (obstacle->kind == OBSTACLE_BURST)
        fault_set(fault, FAULT_OVER_RATE_LIMIT, NULL,
                  "Request too large: %s and %" PRId64
                  " at once, and this call's input and output cap come to "
                  "%" PRId64 ". Shorten it or lower its cap.",
                  limit.text, obstacle->left, obstacle->needed);
    else
        fault_set(fault, FAULT_RATE_LIMITED, NULL, "Rate limit reached: %s. Please try again in %.3fs.",
                  limit.text, (double)obstacle->clears_in_ms / 1000);
}

void ticket_explain(const struct ticket *ticket, struct fault *fault) {
    const struct obstacle *obstacle = &ticket->obstacle;
    switch (obstacle->kind) {
    case OBSTACLE_BUDGET_SPENT:
        explain_spent(obstacle, fault);
        break;
    case OBSTACLE_BUDGET_HELD:
        fault_set(
            fault, FAULT_BUDGET_BUSY, NULL,
            "%s has %s left, but calls in flight hold too much of it, and this call can wait no longer. "
            "Try again shortly, or lower its output cap.",
            budget_name(obstacle).text, quantity(obstacle->budget->unit, obstacle->left).text);
        break;
    case OBSTACLE_RATE:
    case OBSTACLE_BURST:
        explain_rate(obstacle, fault);
        break;
    case OBSTACLE_PARALLEL:
        fault_set(fault, FAULT_RATE_LIMITED, NULL,
                  "Rate limit reached: %s is limited to %" PRId64 " calls at once.",
                  owner(obstacle->account).text, obstacle->left);
        break;
    case OBSTACLE_KEY:
        fault_set(fault, FAULT_BAD_KEY, NULL, "The API key has been revoked, or has expired.");
        break;
    case OBSTACLE_STORE:
        fault_set(fault, FAULT_STORE, NULL,
                  "Weir cannot record spending just now, so the call was not sent. Try again shortly.");
        break;
    }
}
