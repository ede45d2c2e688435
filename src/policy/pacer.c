#include "policy/pacer.h"

#include <sys/param.h>

#define MINUTE_MS 60000.0
#define KEPT_BACK 0.02 /* of a reported bucket, against errors in what is in flight */
#define NEARLY_FULL                                                                                          \
    0.9                  /* above this, refill may have been lost, so a fall says nothing of what calls cost \
                          */
#define FORGETTING 0.97  /* at each report */
#define LEAST_SCALE 0.01 /* a provider may count no cached input, and only the output that is written */
#define MOST_SCALE 10.0
#define LONGEST_WAIT_MS 86400000.0

enum {
    PRECISE_RESETS = 20 /* a time to refill tells the rate if it is this many times its precision */
};

/* The provider's units in one of Weir's. It includes what others spend of the same limit. */
static double scale_of(const struct pace_bucket *bucket) {
    return bucket->our_recent > 0
               ? MIN(MAX(bucket->their_recent / bucket->our_recent, LEAST_SCALE), MOST_SCALE)
               : 1;
}

static double room_in(const struct pace_bucket *bucket) {
    return bucket->capacity * (bucket->reported_ms ? 1 - KEPT_BACK : 1) / scale_of(bucket);
}

static void advance(struct pace_bucket *bucket, int64_t now_ms) {
    double grown =
        bucket->allowed + (double)MAX(now_ms - bucket->at_ms, 0) * bucket->per_ms / scale_of(bucket);
    bucket->allowed = MIN(grown, bucket->asked + room_in(bucket));
    bucket->at_ms = MAX(bucket->at_ms, now_ms);
}

void pacer_set_limit(struct pacer *pacer, enum pace_flow flow, int64_t per_minute, int64_t burst,
                     int64_t now_ms) {
    struct pace_bucket *bucket = &pacer->buckets[flow];
    advance(bucket, now_ms);
    bucket->allowed = bucket->per_ms > 0 ? bucket->allowed : bucket->asked + (double)burst;
    bucket->per_ms = (double)per_minute / MINUTE_MS;
    bucket->capacity = (double)burst;
}

struct pace pacer_join(struct pacer *pacer, struct pace *demand, int64_t now_ms) {
    struct pace place;
    for (unsigned flow = 0; flow < PACE_FLOWS; flow++) {
        struct pace_bucket *bucket = &pacer->buckets[flow];
        if (bucket->per_ms > 0) { /* what could never fit is left for the provider to refuse */
            advance(bucket, now_ms);
            demand->in[flow] = MIN(demand->in[flow], room_in(bucket));
        }
        place.in[flow] = bucket->asked += demand->in[flow];
    }
    return place;
}

void pacer_give_back(struct pacer *pacer, struct pace unused) {
    for (unsigned flow = 0; flow < PACE_FLOWS; flow++)
        pacer->buckets[flow].allowed += unused.in[flow];
}

int64_t pacer_wait_ms(struct pacer *pacer, const struct pace *place, int64_t now_ms) {
    double wait_ms = (double)(pacer->cools_until_ms - now_ms);
    for (unsigned flow = 0; flow < PACE_FLOWS; flow++) {
        struct pace_bucket *bucket = &pacer->buckets[flow];
        if (bucket->per_ms <= 0)
            continue;
        advance(bucket, now_ms);
        double needed = place ? place->in[flow] : bucket->asked + MIN(1, room_in(bucket));
        double own_ms = (needed - bucket->allowed) * scale_of(bucket) / bucket->per_ms;
        wait_ms = MAX(wait_ms, own_ms);
    }
    return wait_ms > 0.001 ? (int64_t)(MIN(wait_ms, LONGEST_WAIT_MS) + 0.999) : 0;
}

/* Limits are by the minute, unless the time to refill shows otherwise. */
static void learn_rate(struct pace_bucket *bucket, const struct limit_report *report) {
    if (report->limit > 0 && (double)report->limit != bucket->capacity) {
        bucket->capacity = (double)report->limit;
        bucket->per_ms = bucket->capacity / MINUTE_MS;
    }
    double missing = bucket->capacity - (double)report->remaining;
    bool is_precise =
        report->full_in_ms >= PRECISE_RESETS * report->full_in_precision_ms || report->remaining == 0;
    if (report->full_in_ms > 0 && is_precise && missing >= MIN(PRECISE_RESETS, bucket->capacity))
        bucket->per_ms = missing / (double)report->full_in_ms;
}

static void learn_scale(struct pace_bucket *bucket, double place, double remaining, int64_t sent_ms) {
    double before = bucket->reported_remaining + (double)(sent_ms - bucket->reported_ms) * bucket->per_ms;
    if (!bucket->reported_ms || before > bucket->capacity * NEARLY_FULL)
        return;
    double ours = place - bucket->reported_place;
    if (bucket->our_recent <= 0) /* so that the first reports can't swing it far */
        bucket->their_recent = bucket->our_recent = PRECISE_RESETS * ours;
    bucket->their_recent = bucket->their_recent * FORGETTING + before - remaining;
    bucket->our_recent = bucket->our_recent * FORGETTING + ours;
}

void pacer_correct(struct pacer *pacer, const struct pace *place,
                   const struct limit_report reports[PACE_FLOWS], int64_t sent_ms, int64_t now_ms) {
    for (unsigned flow = 0; flow < PACE_FLOWS; flow++) {
        struct pace_bucket *bucket = &pacer->buckets[flow];
        double remaining = (double)reports[flow].remaining;
        if (remaining < 0 || place->in[flow] <= bucket->reported_place) /* a later attempt has told already */
            continue;
        learn_rate(bucket, &reports[flow]);
        if (bucket->per_ms <= 0)
            continue;
        learn_scale(bucket, place->in[flow], remaining, sent_ms);
        bucket->reported_place = place->in[flow];
        bucket->reported_remaining = remaining;
        bucket->reported_ms = bucket->at_ms = sent_ms;
        bucket->allowed = place->in[flow] + (remaining - bucket->capacity * KEPT_BACK) / scale_of(bucket);
        advance(bucket, now_ms);
    }
}

void pacer_cool(struct pacer *pacer, int64_t until_ms) {
    pacer->cools_until_ms = MAX(pacer->cools_until_ms, until_ms);
}
