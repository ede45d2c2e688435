/* Numbers under labels. Each loop has its own, so the lock is only ever fought over with a reader. */
#ifndef WEIR_OBSERVE_COUNTERS_H
#define WEIR_OBSERVE_COUNTERS_H

#include <pthread.h>

#include "base/list.h"
#include "base/map.h"
#include "base/money.h"

enum {
    MOST_ROWS = 1000, /* in a topic; further labels share one row */
    MOST_LABELS = 2,
    BOUND_COUNT = 14,
    HISTOGRAM_CELLS = BOUND_COUNT + 2, /* one for each bound, one for the rest, and the sum */
};

extern const int64_t histogram_bounds_ms[BOUND_COUNT];

/* Each with its labels. */
enum topic {
    TOPIC_CALLS,    /* project, model */
    TOPIC_TIMES,    /* model */
    TOPIC_ERRORS,   /* code */
    TOPIC_ATTEMPTS, /* upstream, its model */
    TOPIC_POOLS,    /* upstream */
    TOPIC_JOBS,     /* project */
    TOPIC_VERDICTS, /* model, category */
    TOPIC_LOSSES,   /* what was lost */
    TOPICS,
};

enum call_result {
    RESULT_OK,
    RESULT_CANCELLED,
    RESULT_OVER_BUDGET,
    RESULT_RATE_LIMITED,
    RESULT_REFUSED, /* for any other fault of the caller's */
    RESULT_FAILED,
    RESULTS,
};

enum {
    CALLS_BY_RESULT,
    CALLS_TOKENS = CALLS_BY_RESULT + RESULTS, /* input, output */
    CALLS_PICO_USD = CALLS_TOKENS + 2,
    CALLS_BY_CACHE, /* miss, hit, joined, semantic */
    CALLS_SAVED_PICO_USD = CALLS_BY_CACHE + 4,
    CALLS_SAVED_TOKENS,
    CALLS_OVERRUNS,
    CALLS_CELLS,
};

enum {
    TIMES_WHOLE,
    TIMES_FIRST_TOKEN = TIMES_WHOLE + HISTOGRAM_CELLS,
    TIMES_WAIT = TIMES_FIRST_TOKEN + HISTOGRAM_CELLS,
    TIMES_CELLS = TIMES_WAIT + HISTOGRAM_CELLS,
};

enum {
    ATTEMPTS_OK,
    ATTEMPTS_CANCELLED,
    ATTEMPTS_THROTTLED,
    ATTEMPTS_REJECTED,
    ATTEMPTS_UNREACHABLE,
    ATTEMPTS_TIMED_OUT,
    ATTEMPTS_BROKEN,
    ATTEMPTS_CELLS,
};

enum {
    POOLS_BUSY,
    POOLS_IDLE,
    POOLS_DIALING,
    POOLS_PENDING,
    POOLS_CELLS,
};

enum {
    JOBS_QUEUED,
    JOBS_DELAYED,
    JOBS_RUNNING,
    JOBS_AGE_MS,
    JOBS_ENDED, /* done, failed, dead, cancelled */
    JOBS_DEAD = JOBS_ENDED + 2,
    JOBS_CELLS = JOBS_ENDED + 4,
};

struct row {
    struct str key, labels[MOST_LABELS];
    int128 cells[];
};

struct counters {
    pthread_mutex_t lock;
    struct map topics[TOPICS];
    struct arena arena;
    struct list link;
    int128 discarded[TIMES_CELLS];
};

void counters_init(struct counters *counters);
void counters_fini(struct counters *counters);

/* The cells of a row, for a caller that holds any lock. Out of memory, they are ones that nobody reads. */
int128 *counters_row(struct counters *counters, enum topic topic, struct str first, struct str second);

/* Those of the row that has the same labels as another's; or NULL. */
static inline const int128 *counters_find(const struct counters *counters, enum topic topic,
                                          const struct row *like) {
    const struct row *row = map_get(&counters->topics[topic], like->key);
    return row ? row->cells : NULL;
}

/* Adds to one cell, under the lock. */
void counters_add(struct counters *counters, enum topic topic, struct str first, struct str second,
                  size_t cell, int64_t amount);

/* Adds all of `more`, under its lock, to counters whose lock the caller holds, if they need it. */
void counters_merge(struct counters *sum, struct counters *more);

void histogram_add(int128 *cells, int64_t ms);

#endif
