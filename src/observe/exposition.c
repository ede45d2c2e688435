#include "observe/exposition.h"

#include <stdio.h>

#include "base/utf8.h"

static const char *const label_names[TOPICS][MOST_LABELS] = {
    [TOPIC_CALLS] = {"project", "model"},
    [TOPIC_TIMES] = {"model"},
    [TOPIC_ERRORS] = {"code"},
    [TOPIC_ATTEMPTS] = {"upstream", "target_model"},
    [TOPIC_POOLS] = {"upstream"},
    [TOPIC_JOBS] = {"project"},
    [TOPIC_VERDICTS] = {"model", "category"},
    [TOPIC_LOSSES] = {"kind"},
};

static const struct family {
    const char *name, *type;
    enum topic topic;
    unsigned cell;
    const char *help;
    enum scale scale;
    const char *label, *values; /* of a run of cells; with a space between each two */
} families[] = {
    {"calls_total", "counter", TOPIC_CALLS, CALLS_BY_RESULT, "Calls that have ended.", SCALE_ONE, "result",
     "ok cancelled over_budget rate_limited refused failed"},
    {"tokens_total", "counter", TOPIC_CALLS, CALLS_TOKENS, "Tokens that were charged.", SCALE_ONE,
     "direction", "input output"},
    {"cost_usd_total", "counter", TOPIC_CALLS, CALLS_PICO_USD, "Dollars that were charged.",
     .scale = SCALE_PICO_USD},
    {"cost_overruns_total", "counter", TOPIC_CALLS, CALLS_OVERRUNS,
     .help = "Attempts that were billed more than their hold or their guard."},
    {"cache_calls_total", "counter", TOPIC_CALLS, CALLS_BY_CACHE,
     "Calls that used the cache, and were answered.", SCALE_ONE, "result", "miss hit joined semantic"},
    {"cache_saved_usd_total", "counter", TOPIC_CALLS, CALLS_SAVED_PICO_USD, "Dollars that the cache saved.",
     .scale = SCALE_PICO_USD},
    {"cache_saved_tokens_total", "counter", TOPIC_CALLS, CALLS_SAVED_TOKENS,
     .help = "Tokens that the cache saved."},
    {"call_duration_seconds", "histogram", TOPIC_TIMES, TIMES_WHOLE,
     .help = "From the start of a call that succeeded to its end."},
    {"first_token_seconds", "histogram", TOPIC_TIMES, TIMES_FIRST_TOKEN,
     .help = "From the start of a stream to its first content."},
    {"wait_seconds", "histogram", TOPIC_TIMES, TIMES_WAIT,
     .help =
         "From the start of a call until it was first sent: for budgets, rate limits, pacing and the cache."},
    {"errors_total", "counter", TOPIC_ERRORS, 0,
     .help = "Errors of Weir's own that clients were given, on any route."},
    {"attempts_total", "counter", TOPIC_ATTEMPTS, 0,
     "Attempts that were sent. Those throttled were answered 429.", SCALE_ONE, "result",
     "ok cancelled throttled rejected unreachable timed_out broken"},
    {"pool_connections", "gauge", TOPIC_POOLS, 0, "Connections to an upstream.", SCALE_ONE, "state",
     "busy idle dialing"},
    {"pool_pending", "gauge", TOPIC_POOLS, POOLS_PENDING, .help = "Attempts that wait for a connection."},
    {"jobs", "gauge", TOPIC_JOBS, 0, "Jobs that have not ended.", SCALE_ONE, "status",
     "queued delayed running"},
    {"jobs_age_seconds", "gauge", TOPIC_JOBS, JOBS_AGE_MS,
     "The age of the oldest job that is at the head of a queue.", .scale = SCALE_MS},
    {"jobs_ended_total", "counter", TOPIC_JOBS, JOBS_ENDED, "Jobs that have ended.", SCALE_ONE, "status",
     "done failed dead cancelled"},
    {"review_verdicts_total", "counter", TOPIC_VERDICTS, 0, "Verdicts that people gave on findings.",
     SCALE_ONE, "verdict", "wrong useful"},
    {"telemetry_lost_total", "counter", TOPIC_LOSSES, 0,
     .help = "Traces of calls, audit records and alerts that were given up."},
};

void expose_family(struct buf *out, const char *name, const char *type, const char *help) {
    buf_printf(out, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", name, help, name, type);
}

static void write_label_value(struct buf *out, struct str text) {
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        if (rune.code == '"' || rune.code == '\\' || rune.code == '\n')
            buf_append(out, STR("\\"));
        utf8_append(out, rune.code == '\n' ? 'n' : rune.code);
    }
}

void expose_sample(struct buf *out, const char *name, const struct tag *tags, int128 value,
                   enum scale scale) {
    static const int64_t to_pico[] = {
        [SCALE_ONE] = 1000000000000, [SCALE_MS] = 1000000000, [SCALE_PICO_USD] = 1};
    buf_append(out, STR("weir_"));
    buf_append(out, str_from(name));
    for (const struct tag *tag = tags; tag && tag->name; tag++) {
        buf_append(out, tag == tags ? STR("{") : STR(","));
        buf_append(out, str_from(tag->name));
        buf_append(out, STR("=\""));
        write_label_value(out, tag->value);
        buf_append(out, tag[1].name ? STR("\"") : STR("\"}"));
    }
    buf_printf(out, " %s\n", money_format(value * to_pico[scale]).text);
}

/* `spare` is the first of two empty places at the end of `tags`. */
static void expose_histogram(struct buf *out, const char *family, const struct tag *tags, struct tag *spare,
                             const int128 *cells) {
    char name[64], bound[24];
    int128 count = 0;
    snprintf(name, sizeof name, "%s_bucket", family);
    for (size_t i = 0; i <= BOUND_COUNT; i++) {
        if (i < BOUND_COUNT)
            snprintf(bound, sizeof bound, "%g", (double)histogram_bounds_ms[i] / 1000);
        *spare = (struct tag){"le", i < BOUND_COUNT ? str_from(bound) : STR("+Inf")};
        expose_sample(out, name, tags, count += cells[i], SCALE_ONE);
    }
    *spare = (struct tag){0};
    snprintf(name, sizeof name, "%s_sum", family);
    expose_sample(out, name, tags, cells[HISTOGRAM_CELLS - 1], SCALE_MS);
    snprintf(name, sizeof name, "%s_count", family);
    expose_sample(out, name, tags, count, SCALE_ONE);
}

static void expose_row(struct buf *out, const struct family *family, const struct row *row) {
    struct tag tags[MOST_LABELS + 2] = {0}, *spare = tags;
    const int128 *cell = row->cells + family->cell;
    for (size_t i = 0; i < MOST_LABELS && label_names[family->topic][i]; i++)
        *spare++ = (struct tag){label_names[family->topic][i], row->labels[i]};
    if (strcmp(family->type, "histogram") == 0) {
        expose_histogram(out, family->name, tags, spare, cell);
        return;
    }
    struct str values = str_from(family->values);
    do {
        *spare = (struct tag){family->label, values.len ? str_take_until(&values, ' ') : values};
        expose_sample(out, family->name, tags, *cell++, family->scale);
    } while (values.len);
}

void expose_counters(struct buf *out, const struct counters *counters) {
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        expose_family(out, family->name, family->type, family->help);
        MAP_EACH (struct row, row, &counters->topics[family->topic])
            expose_row(out, family, row);
    }
}
