/* How long providers took to answer, over time. The ledger keeps no sums of that, so it reads attempts. */
#include <stdlib.h>

#include "api/history.h"

enum {
    MOST_STEPS = 100,
    SLICES = 4, /* of a step, each sampled apart so that a busy step is not judged by its last moments */
    SAMPLES_A_SLICE = 500,
    READING_MS = 2000, /* shared among the slices */
};

struct latency_report {
    struct history history;
    int64_t from_ms, to_ms, step_ms;
    int64_t slices_left, deadline_ms;
    size_t count, room;
    int64_t durations_ms[SLICES * SAMPLES_A_SLICE];
};

#define AT(field) offsetof(struct latency_report, field)
static const struct setting parameters[] = {
    {"from", SETTING_TIME, AT(from_ms), .required = true},
    {"to", SETTING_TIME, .at = AT(to_ms)},
    {"step", SETTING_DURATION, AT(step_ms), .preset = "1h", .least = 60000, .most = 32 * LEDGER_DAY_MS},
    {"project", SETTING_TEXT, .at = AT(history.only.parts[LABEL_PROJECT])},
    {"model", SETTING_TEXT, .at = AT(history.only.parts[LABEL_MODEL])},
    {0},
};
#undef AT

static bool sample_call(struct history *history, const struct found_attempt *attempts, size_t count) {
    struct latency_report *report = CONTAINER_OF(history, struct latency_report, history);
    const struct entry *chief = &chief_attempt(attempts, count)->entry;
    if (chief->ending != ENDING_COMPLETE || chief->flags & ENTRY_CACHED)
        return true;
    if (!report->room)
        return false;
    report->room--;
    report->durations_ms[report->count++] = chief->duration_ms;
    return true;
}

/* Returns whether it left any calls out. */
static bool sample_step(struct latency_report *report, struct window step) {
    int64_t length_ms = step.end_ms - step.start_ms;
    bool is_partial = false;
    report->count = report->room = 0;
    for (int64_t slice = 0; slice < SLICES; slice++) {
        int64_t now_ms = steady_now_ms();
        report->room += SAMPLES_A_SLICE;
        is_partial |= history_walk(&report->history, id_at(step.start_ms + length_ms * slice / SLICES),
                                   id_at(step.start_ms + length_ms * (slice + 1) / SLICES),
                                   now_ms + (report->deadline_ms - now_ms) / report->slices_left--) != 0;
    }
    return is_partial;
}

static int compare_durations(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* By nearest rank, so that it is a time that some call took. */
static void put_percentile(struct buf *out, const char *name, const struct latency_report *report,
                           size_t percent) {
    if (report->count)
        json_put_count(out, name, report->durations_ms[(report->count * percent + 99) / 100 - 1]);
    else
        json_put_raw(out, name, STR("null"));
}

static bool audit_latency(struct inquiry *inquiry, struct ledger *ledger, struct fault *fault) {
    struct latency_report *report = inquiry->plan;
    struct buf *out = &inquiry->out;
    report->history.scan.ledger = ledger;
    report->deadline_ms = steady_now_ms() + READING_MS;
    json_open(out, NULL, '{');
    json_open(out, "data", '[');
    for (int64_t start_ms = report->from_ms; start_ms < report->to_ms; start_ms += report->step_ms) {
        bool is_partial =
            sample_step(report, (struct window){start_ms, MIN(start_ms + report->step_ms, report->to_ms)});
        qsort(report->durations_ms, report->count, sizeof *report->durations_ms, compare_durations);
        json_open(out, NULL, '{');
        json_put_time(out, "start", start_ms);
        json_put_count(out, "calls", (int64_t)report->count);
        json_put_flag(out, "sampled", is_partial);
        put_percentile(out, "p50_ms", report, 50);
        put_percentile(out, "p95_ms", report, 95);
        put_percentile(out, "p99_ms", report, 99);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
    return history_finish(&report->history, fault);
}

bool answer_latency(struct inquiry *inquiry, struct fault *fault) {
    struct latency_report *report = inquiry->plan = arena_alloc(&inquiry->arena, sizeof *report);
    if (!report)
        return FAIL_NO_MEMORY(fault);
    *report = (struct latency_report){.history.visit = sample_call};
    inquiry->audit = audit_latency;
    if (!inquiry_read_query(inquiry, parameters, report, fault))
        return false;
    int64_t soon_ms = calendar_now_us() / 1000 + 1;
    report->to_ms = report->to_ms > 0 ? MIN(report->to_ms, soon_ms) : soon_ms;
    if (report->from_ms < 0 || report->from_ms >= report->to_ms)
        return FAIL_FIELD(fault, "from", "from: this must be in the past, since 1970, and before \"to\"");
    int64_t steps = (report->to_ms - report->from_ms - 1) / report->step_ms + 1;
    if (steps > MOST_STEPS)
        return FAIL_FIELD(fault, "step", "step: that makes %lld steps, and there may be at most %d",
                          (long long)steps, MOST_STEPS);
    report->slices_left = steps * SLICES;
    return store_ledger(inquiry->gateway->store, fault);
}
