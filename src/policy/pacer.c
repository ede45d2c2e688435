#include "policy/pacer.h"

#include <sys/param.h>

#define MINUTE_MS 60000.0
#define KEPT_BACK_MS 2000.0 /* of a reported bucket's refill, against errors in what is in flight */
#define MOST_KEPT_BACK 0.2  /* of its capacity */
#define NEARLY_FULL 0.9  /* above this, refill may have been lost, so a fall doesn't tell what calls cost */
#define FORGETTING 0.99  /* at each report */
#define LEAST_SCALE 0.01 /* a provider may count no cached input, and only the output that is written */
#define MOST_SCALE 10.0
#define LONGEST_WAIT_MS 86400000.0

enum {
    PRECISE_RESETS = 20, /* a time to refill tells the rate if it is this many times its precision */
    PRIOR_REPORTS = 10,  /* the weight of the guess that the provider counts as Weir does */
};

#define FLOW_EACH(flow) for (unsigned(flow) = 0; (flow) < PACE_FLOWS; (flow)++)

/* The provider's units in one of Weir's. It includes what others spend of the same limit. */
static double scale_of(const struct pace_bucket *bucket) {
    return bucket->our_recent > 0
               ? MIN(MAX(bucket->their_recent / bucket->our_recent, LEAST_SCALE), MOST_SCALE)
               : 1;
}

static double kept_back(const struct pace_bucket *bucket) {
    return bucket->reported_ms ? MIN(bucket->per_ms * KEPT_BACK_MS, bucket->capacity * MOST_KEPT_BACK) : 0;
}

/* What could never fit waits for a full bucket, and is left for the provider to refuse. */
static double fitted(const struct pace_bucket *bucket, double demand) {
    return bucket->per_ms > 0 ? MIN(demand, (bucket->capacity - kept_back(bucket)) / scale_of(bucket))
                              : demand;
}

static void advance(struct pace_bucket *bucket, int64_t now_ms) {
    double refill = (double)MAX(now_ms - bucket->at_ms, 0) * bucket->per_ms;
    bucket->level = MIN(bucket->level + refill, bucket->capacity);
    bucket->at_ms = MAX(bucket->at_ms, now_ms);
}

static void take(struct pace_bucket *bucket, double amount, int64_t now_ms) {
    advance(bucket, now_ms);
    bucket->level -= amount * scale_of(bucket);
}

void pacer_set_limit(struct pacer *pacer, enum pace_flow flow, int64_t per_minute, int64_t burst,
                     int64_t now_ms) {
    struct pace_bucket *bucket = &pacer->buckets[flow];
    advance(bucket, now_ms);
    bucket->level = bucket->per_ms > 0 ? bucket->level : (double)burst;
    bucket->per_ms = (double)per_minute / MINUTE_MS;
    bucket->capacity = (double)burst;
}

/* The line. */

static struct pace_turn turn_at_end(const struct pacer *pacer, struct pace demand) {
    struct pace_turn turn = {.ahead = pacer->last, .place = pacer->last ? pacer->last->place : pacer->sent};
    FLOW_EACH (flow) {
        turn.demand.in[flow] = fitted(&pacer->buckets[flow], demand.in[flow]);
        turn.place.in[flow] += turn.demand.in[flow];
    }
    return turn;
}

void pacer_join(struct pacer *pacer, struct pace_turn *turn, struct pace demand) {
    *turn = turn_at_end(pacer, demand);
    if (turn->ahead)
        turn->ahead->behind = turn;
    pacer->last = turn;
}

static void step_out(struct pacer *pacer, const struct pace_turn *turn) {
    if (turn->ahead)
        turn->ahead->behind = turn->behind;
    *(turn->behind ? &turn->behind->ahead : &pacer->last) = turn->ahead;
}

/* Most turns depart from near the front and leave from near the end, so these walks are short. */
void pacer_depart(struct pacer *pacer, struct pace_turn *turn, int64_t now_ms) {
    FLOW_EACH (flow) {
        for (struct pace_turn *passed = turn->ahead; passed; passed = passed->ahead)
            passed->place.in[flow] += turn->demand.in[flow];
        turn->place.in[flow] = pacer->sent.in[flow] += turn->demand.in[flow];
        take(&pacer->buckets[flow], turn->demand.in[flow], now_ms);
    }
    step_out(pacer, turn);
}

void pacer_leave(struct pacer *pacer, struct pace_turn *turn) {
    for (struct pace_turn *later = turn->behind; later; later = later->behind)
        FLOW_EACH (flow)
            later->place.in[flow] -= turn->demand.in[flow];
    step_out(pacer, turn);
}

void pacer_give_back(struct pacer *pacer, struct pace unused, int64_t now_ms) {
    FLOW_EACH (flow)
        take(&pacer->buckets[flow], -unused.in[flow], now_ms);
}

int64_t pacer_wait_ms(struct pacer *pacer, const struct pace_turn *turn, int64_t now_ms) {
    struct pace_turn own = turn ? *turn : turn_at_end(pacer, (struct pace){{1, 1, 1}});
    double wait_ms = (double)(pacer->cools_until_ms - now_ms);
    FLOW_EACH (flow) {
        struct pace_bucket *bucket = &pacer->buckets[flow];
        if (bucket->per_ms <= 0)
            continue;
        advance(bucket, now_ms);
        double ahead = own.ahead ? own.ahead->place.in[flow] - pacer->sent.in[flow] : 0;
        double needed = (ahead + fitted(bucket, own.demand.in[flow])) * scale_of(bucket) + kept_back(bucket);
        wait_ms = MAX(wait_ms, (needed - bucket->level) / bucket->per_ms);
    }
    return wait_ms > 0.001 ? (int64_t)(MIN(wait_ms, LONGEST_WAIT_MS) + 0.999) : 0;
}

/* Learning. */

/* Limits are by the minute, unless the time to refill shows otherwise. One that comes as a date has been
 * running down since the provider wrote it, which may be as long ago as the attempt was sent. */
static void learn_rate(struct pace_bucket *bucket, const struct limit_report *report, int64_t latency_ms) {
    if (report->limit > 0 && (double)report->limit != bucket->capacity) {
        bucket->capacity = (double)report->limit;
        bucket->per_ms = bucket->capacity / MINUTE_MS;
    }
    double missing = bucket->capacity - (double)report->remaining;
    int64_t precision_ms = report->full_in_precision_ms;
    bool is_precise = report->full_in_ms >= PRECISE_RESETS * precision_ms || report->remaining == 0;
    if (bucket->capacity <= 0 || report->full_in_ms <= 0 || !is_precise ||
        missing < MIN(PRECISE_RESETS, bucket->capacity))
        return;
    double early_ms = missing / bucket->capacity * MINUTE_MS - (double)report->full_in_ms;
    bool is_by_minute = early_ms >= (double)-precision_ms &&
                        early_ms <= (double)(precision_ms + (report->is_dated ? latency_ms : 0));
    bucket->per_ms = is_by_minute ? bucket->capacity / MINUTE_MS : missing / (double)report->full_in_ms;
}

static void learn_scale(struct pace_bucket *bucket, double sent, double remaining, int64_t true_ms) {
    double before = bucket->reported_remaining + (double)(true_ms - bucket->reported_ms) * bucket->per_ms;
    if (before > bucket->capacity * NEARLY_FULL)
        return;
    double ours = sent - bucket->reported_sent;
    if (bucket->our_recent <= 0)
        bucket->their_recent = bucket->our_recent = MIN(PRIOR_REPORTS * ours, bucket->capacity);
    bucket->their_recent = bucket->their_recent * FORGETTING + before - remaining;
    bucket->our_recent = bucket->our_recent * FORGETTING + ours;
}

void pacer_correct(struct pacer *pacer, const struct pace_turn *turn,
                   const struct limit_report reports[PACE_FLOWS], int64_t sent_ms, int64_t now_ms) {
    FLOW_EACH (flow) {
        struct pace_bucket *bucket = &pacer->buckets[flow];
        double remaining = (double)reports[flow].remaining, sent = turn->place.in[flow];
        if (remaining < 0 || sent <= bucket->reported_sent) /* a later attempt has told already */
            continue;
        learn_rate(bucket, &reports[flow], now_ms - sent_ms);
        if (bucket->per_ms <= 0)
            continue;
        /* Output is counted as it is written, and the rest on arrival. */
        int64_t true_ms = flow == PACE_OUTPUT_TOKENS ? now_ms : sent_ms;
        /* Attempts that were refused took nothing, and would make the others look cheap. */
        if (bucket->reported_ms > pacer->cools_until_ms)
            learn_scale(bucket, sent, remaining, true_ms);
        bucket->reported_sent = sent;
        bucket->level = bucket->reported_remaining = remaining;
        bucket->reported_ms = bucket->at_ms = true_ms;
        take(bucket, pacer->sent.in[flow] - sent, true_ms);
        advance(bucket, now_ms);
    }
}

void pacer_cool(struct pacer *pacer, int64_t until_ms) {
    pacer->cools_until_ms = MAX(pacer->cools_until_ms, until_ms);
}
