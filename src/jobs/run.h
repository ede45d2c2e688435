/* One delivery of a job: claimed by the keeper, carried out on a loop, and recorded by the keeper again. */
#ifndef WEIR_JOBS_RUN_H
#define WEIR_JOBS_RUN_H

#include "dialect/gather.h"
#include "gateway/call.h"
#include "jobs/keeper.h"
#include "wire/sse.h"

enum run_outcome {
    RUN_UNDER_WAY,
    RUN_DONE,
    RUN_FAILED,      /* and would again */
    RUN_BROKE,       /* and may not next time */
    RUN_INTERRUPTED, /* by a stop, or cancelled */
    RUN_OVER_BUDGET, /* this and the rest were never sent */
    RUN_CROWDED_OUT, /* by its own project's limits */
    RUN_THROTTLED,   /* by its provider's, which the key's other jobs may not share */
};

struct log_batch {
    struct buf events;
    int64_t count, last;
};

struct run {
    struct job job; /* as it was claimed, with only its name and its notes among the texts */
    struct form form;
    struct buf body;
    struct arena arena;
    struct account *key;
    struct crew *crew;
    struct task start, cancel;
    struct list chain; /* the keeper's, as is the next */
    bool is_cancelled;

    /* The loop's. */
    struct list link, unlogged;
    struct sink sink;
    struct sse_reader stream;
    struct gathering gathering;
    struct log_batch fresh[CHANNELS];
    struct notice *notice;
    void (*stop)(void *context); /* for one that is not one call: it must end soon */
    void *stop_context;
    bool is_reporting, has_lost_events, has_spoken, has_fresh_notes;
    bool is_hopeless; /* a line that is more than a whole budget, for which a job would have been refused at
                         the door */

    /* What it came to. The keeper reads these once `reports_end`. */
    enum run_outcome outcome;
    struct buf result, reason, notes;
    int64_t http_status, pico_usd, call_id, retry_in_ms;

    struct chore report;
    struct log_batch reported[CHANNELS];
    struct buf reported_notes;
    bool reports_end;
};

/* On the keeper's thread. Those that are claimed are handed out once that has been committed. */
void runs_claim(struct keeper *keeper);
void runs_hand_out(struct keeper *keeper, bool is_committed);
void runs_cancel(struct keeper *keeper, int64_t job_id);

/* In a cluster. Each stops the runs, of one job or of all, that another node has cancelled or taken back. */
void runs_check_claims(struct keeper *keeper, int64_t job_id);
void runs_renew_claims(struct keeper *keeper);

/* Puts a crew's jobs back in the queue. Once that has been committed their runs are written off: they are
 * told to stop, and give up their places at once, since their loop may never answer. */
void runs_take_back(struct keeper *keeper, const struct crew *crew);
void runs_write_off(struct keeper *keeper, bool is_committed);

/* Whether it may still write to its job, as that now is. */
bool run_holds_claim(const struct run *run, const struct job *job);

bool run_record(struct chore *report, struct keeper *keeper, struct fault *fault);

/* On a loop. */
void run_start(struct task *start);
void run_cancel(struct task *cancel);
void run_end(struct run *run, enum run_outcome outcome);
void run_fail(struct run *run, const struct fault *fault);
/* What a failure makes of a run; and, if it was never sent, when to try again. */
enum run_outcome run_outcome_of(const struct fault *fault);
int64_t run_retry_in_ms(const struct call *call, const struct fault *fault);

/* Whether its key still works. */
bool run_check_key(const struct run *run, struct fault *fault);

/* Each is soon saved. The members of the event's data follow, and then event_close. The notes start empty. */
struct buf *run_open_event(struct run *run, struct str name);
struct buf *run_rewrite_notes(struct run *run);

void run_free(struct run *run);
void runs_send_events(struct timer *log_timer);

/* Ends those that are no calls, for a stop. */
void runs_abort(struct crew *crew);

/* Its texts are borrowed, and it has no id, key or body. */
struct order order_from(const struct form *form);

void webhook_start(struct run *run);
void webhook_stop(struct run *run);

#endif
