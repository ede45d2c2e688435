/* How a target has been doing. All loops share it, and it outlasts reloads. */
#ifndef WEIR_GATEWAY_VITALS_H
#define WEIR_GATEWAY_VITALS_H

#include <pthread.h>

#include "config/config.h"
#include "dialect/advice.h"
#include "policy/breaker.h"

/* Input that a target has lately reported, and what Weir had guessed it to be. */
struct track_record {
    int64_t reported_tokens, guessed_tokens;
};

struct vitals {
    pthread_mutex_t lock;
    struct breaker breaker;
    struct pacer pacer;
    int64_t in_flight, repeats_in_flight;
    int64_t latency_us, measured_ms; /* to the first content */
    int64_t answered_ms;
    int64_t departures;
    struct stalls { /* runs of streams that left close together, and timed out with no content; newest first
                     */
        int64_t first, last, count;
    } stalls[4];
    bool has_reasoned; /* by its own usage, whatever its facts say */
    struct track_record record;
};

/* Zeros are an empty one. Only one thread uses it at a time. */
struct vitals_register {
    struct map by_name;
    struct arena arena;
};

/* Gives the targets and upstreams of a config that is not yet in use their vitals. Fails when out of memory.
 */
bool vitals_attach(struct vitals_register *known, struct config *config, int64_t now_ms);
void vitals_release(struct vitals_register *known);

/* A target at one moment. */
struct checkup {
    struct breaker breaker;
    int64_t wait_ms, in_flight, repeats_in_flight, latency_us, answered_ms;
};

struct checkup target_check(const struct target *target, int64_t now_ms);

/* Returns whether that prolongs its rest. */
bool target_cool(const struct target *target, int64_t until_ms);

/* What bears on the bill for an attempt that the target did not report. */
struct habits {
    bool has_reasoned;
    bool was_stalled; /* it left several streams empty that were sent beside this attempt */
    struct track_record record;
};

struct habits target_habits(const struct target *target, int64_t departure);

/* One attempt's dealings with its target. Zero it. */
struct visit {
    const struct target *target;
    const struct breaking *breaking;
    struct pace_turn own, upstreams;
    int64_t departure; /* its number among the target's */
    bool is_repeat, is_probe, is_in_line, has_departed, is_timed, is_judged;
};

void visit_begin(struct visit *visit, const struct target *target, const struct breaking *breaking,
                 bool is_repeat, bool is_trial, int64_t now_ms);

/* Joins the line if it hasn't, and returns how long the attempt must still wait. */
int64_t visit_wait_ms(struct visit *visit, struct pace demand, int64_t now_ms);

/* As the attempt is sent. */
void visit_depart(struct visit *visit, int64_t now_ms);
void visit_take_advice(struct visit *visit, const struct advice *advice, int64_t sent_ms, int64_t now_ms);

/* The time to its first content; or, if it `was_given_up`, a time within which none came. Only the first
 * counts. */
void visit_time(struct visit *visit, int64_t latency_ms, bool was_given_up, int64_t now_ms);

/* Only the first outcome counts. */
void visit_judge(struct visit *visit, enum outcome outcome, int64_t now_ms);

struct farewell {
    const struct usage *usage; /* NULL if the attempt was never sent */
    int64_t guessed_tokens; /* of input, if the provider reported its own figure for the same; otherwise 0 */
    bool was_stalled;
};

void visit_end(struct visit *visit, struct farewell farewell, int64_t now_ms);

#endif
