/* What an operator allows the gateway, a project or a key. Rules never change; they are replaced. */
#ifndef WEIR_POLICY_RULES_H
#define WEIR_POLICY_RULES_H

#include "base/calendar.h"
#include "base/check.h"
#include "base/money.h"

/* In a number that was left out. */
#define UNSET (-1)

enum {
    MOST_BUDGETS = 16 /* for one account */
};

enum unit {
    UNIT_USD, /* picodollars */
    UNIT_TOKENS,
    UNIT_COUNT,
};

struct amount {
    int64_t in[UNIT_COUNT];
};

struct budget {
    enum unit unit;
    int128 limit;
    int64_t rolling_ms; /* UNSET for a calendar period */
    int period;         /* an enum period */
    struct str timezone;
};

enum flow {
    FLOW_REQUESTS,
    FLOW_TOKENS,
    FLOW_COUNT,
};

struct rate {
    int64_t per_minute; /* or UNSET */
    int64_t burst;
};

struct limits {
    struct rate rates[FLOW_COUNT];
    int64_t parallel; /* or UNSET */
    int64_t max_wait_ms;
};

struct rules {
    ARRAY_OF(struct budget) budgets;
    struct limits limits;
};

/* Allows everything. */
extern const struct rules no_rules;

#endif
