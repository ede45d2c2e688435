/* How an operator wants calls to be timed, retried and spread. */
#ifndef WEIR_POLICY_TRAFFIC_H
#define WEIR_POLICY_TRAFFIC_H

#include "base/check.h"
#include "policy/rules.h"

/* 0 is none. */
struct timeouts {
    int64_t first_token_ms, idle_ms, per_try_ms, overall_ms;
};

/* What went wrong with an attempt, as far as that decides what to do next. */
enum failure {
    FAILURE_CONNECT, /* the first five are those that `retry.on` names */
    FAILURE_RESET,
    FAILURE_TIMEOUT,
    FAILURE_SERVER,
    FAILURE_THROTTLE,
    FAILURE_ACCOUNT,  /* the provider won't serve this key, whoever calls */
    FAILURE_UNSUITED, /* this target won't take this call, but another might */
    FAILURE_TOO_LONG,
    FAILURE_CALLER,
    FAILURE_NONE, /* of the target's or the call's: it was answered, or Weir or the client ended it */
};

struct retrying {
    int64_t attempts; /* at each model */
    ARRAY_OF(struct str) names;
    unsigned failures; /* a bit for each that is retried */
    ARRAY_OF(int64_t) statuses;
    int64_t backoff_ms, max_backoff_ms, max_wait_ms, max_concurrent;
    int64_t hedge_after_ms; /* 0 for never */
};

/* Shares are out of WHOLE_SHARE. */
struct breaking {
    int64_t failures; /* in a row; 0 for no breaker */
    int64_t failure_share, least_calls, interval_ms;
    int64_t open_ms, max_open_ms, probes;
    int64_t most_ejected, least_healthy;
};

enum balance {
    BALANCE_WEIGHT,
    BALANCE_LEAST_REQUESTS,
    BALANCE_LATENCY,
    BALANCE_COST,
};

struct traffic {
    struct timeouts timeouts;
    struct retrying retry;
    struct breaking breaker;
};

#endif
