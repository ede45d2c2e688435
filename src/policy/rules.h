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

/* Such as "day" or "24h". */
static inline struct time_text budget_window(const struct budget *budget) {
    struct time_text name = {""};
    if (budget->rolling_ms != UNSET)
        return duration_format(budget->rolling_ms);
    memcpy(name.text, period_names[budget->period], strlen(period_names[budget->period]));
    return name;
}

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
    bool has_own_burst[FLOW_COUNT]; /* it was given, and doesn't follow the rate */
};

/* On each call. Any may be UNSET. */
struct guard {
    int64_t pico_usd, input_tokens, output_tokens;
};

#define WHOLE_SHARE 1000000

struct downgrade {
    struct str model; /* empty for none */
    int64_t at;       /* the share of any of the project's budgets, out of WHOLE_SHARE */
};

struct rules {
    ARRAY_OF(struct budget) budgets;
    struct limits limits;
    struct guard per_call;
    ARRAY_OF(struct str) models; /* patterns; if none were given, `at` is NULL and all are allowed */
    struct downgrade downgrade;  /* a project's */
    int64_t expires_ms;          /* a key's; none if it is not above 0 */
};

/* A pattern is a name, or the start of one followed by "*". */
static inline bool model_matches(struct str pattern, struct str model) {
    return str_equal(pattern, model) || (pattern.at[pattern.len - 1] == '*' &&
                                         str_starts_with(model, (struct str){pattern.at, pattern.len - 1}));
}

/* Allows everything. */
extern const struct rules no_rules;

#endif
