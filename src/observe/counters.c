#include "observe/counters.h"

#include <sys/param.h>

const int64_t histogram_bounds_ms[BOUND_COUNT] = {5,    25,   50,    100,   250,   500,    1000,
                                                  2500, 5000, 10000, 30000, 60000, 120000, 600000};

static const size_t widths[TOPICS] = {
    [TOPIC_CALLS] = CALLS_CELLS, [TOPIC_TIMES] = TIMES_CELLS,
    [TOPIC_ERRORS] = 1,          [TOPIC_ATTEMPTS] = ATTEMPTS_CELLS,
    [TOPIC_POOLS] = POOLS_CELLS, [TOPIC_JOBS] = JOBS_CELLS,
    [TOPIC_VERDICTS] = 2,        [TOPIC_LOSSES] = 1,
};

void counters_init(struct counters *counters) {
    *counters = (struct counters){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void counters_fini(struct counters *counters) {
    for (size_t topic = 0; topic < TOPICS; topic++)
        map_release(&counters->topics[topic]);
    arena_release(&counters->arena);
}

/* A key is the length of the first label, and then both. */
static struct row *add_row(struct counters *counters, enum topic topic, struct str key) {
    struct row *row = arena_alloc(&counters->arena, sizeof *row + widths[topic] * sizeof(int128));
    key = arena_copy(&counters->arena, key);
    if (!row || !key.at || !map_put(&counters->topics[topic], key, row))
        return NULL;
    row->key = key;
    row->labels[0] = (struct str){key.at + 1, (unsigned char)key.at[0]};
    row->labels[1] = str_after(key, 1 + row->labels[0].len);
    return row;
}

static int128 *find_cells(struct counters *counters, enum topic topic, struct str first, struct str second,
                          size_t most_rows) {
    char text[1 + MOST_LABELS * UINT8_MAX];
    first.len = MIN(first.len, UINT8_MAX);
    text[0] = (char)first.len;
    char *end = first.len ? mempcpy(text + 1, first.at, first.len) : text + 1;
    struct str key =
        str_between(text, second.len ? mempcpy(end, second.at, MIN(second.len, UINT8_MAX)) : end);
    struct row *row = map_get(&counters->topics[topic], key);
    if (!row && counters->topics[topic].used >= most_rows)
        return find_cells(counters, topic, STR("(other)"), second.len ? STR("(other)") : second, SIZE_MAX);
    row = row ? row : add_row(counters, topic, key);
    return row ? row->cells : counters->discarded;
}

int128 *counters_row(struct counters *counters, enum topic topic, struct str first, struct str second) {
    return find_cells(counters, topic, first, second, MOST_ROWS);
}

void counters_add(struct counters *counters, enum topic topic, struct str first, struct str second,
                  size_t cell, int64_t amount) {
    pthread_mutex_lock(&counters->lock);
    counters_row(counters, topic, first, second)[cell] += amount;
    pthread_mutex_unlock(&counters->lock);
}

/* With no bound, or a row could move to "(other)" between two readings, and seem to go back. */
void counters_merge(struct counters *sum, struct counters *more) {
    pthread_mutex_lock(&more->lock);
    for (enum topic topic = 0; topic < TOPICS; topic++) {
        MAP_EACH (struct row, row, &more->topics[topic]) {
            int128 *cells = find_cells(sum, topic, row->labels[0], row->labels[1], SIZE_MAX);
            for (size_t i = 0; i < widths[topic]; i++)
                cells[i] += row->cells[i];
        }
    }
    pthread_mutex_unlock(&more->lock);
}

void histogram_add(int128 *cells, int64_t ms) {
    size_t bucket = 0;
    while (bucket < BOUND_COUNT && ms > histogram_bounds_ms[bucket])
        bucket++;
    cells[bucket]++;
    cells[HISTOGRAM_CELLS - 1] += MAX(ms, 0);
}
