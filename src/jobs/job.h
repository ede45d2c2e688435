/* The life of a job, on the keeper's thread: made, claimed, put back and ended. */
#ifndef WEIR_JOBS_JOB_H
#define WEIR_JOBS_JOB_H

#include "jobs/keeper.h"

enum {
    USUAL_PRIORITY = 5
};

/* What a caller may say of any job. */
struct wishes {
    int64_t priority;
    struct str webhook;
    struct str idempotency_key; /* empty for none */
    struct digest request;      /* which that must always come with */
};

/* Finds the job that was made before for the same idempotency key. `job->id` is 0 if there is none. */
bool jobs_find_repeated(struct keeper *keeper, const struct account *key, const struct wishes *wishes,
                        struct job *job, struct fault *fault);

/* Whether a project may store this much more. */
bool jobs_have_room(struct keeper *keeper, const struct lane *project, int64_t count, int64_t bytes,
                    struct fault *fault);

/* Accepts one whose kind, status and name are set, if there is room. */
bool jobs_submit(struct keeper *keeper, struct account *key, const struct wishes *wishes,
                 const struct form *form, struct job *job, struct fault *fault);

/* The same for one that Weir makes, whose owner and project are set too. `form` may be NULL. */
void job_add(struct keeper *keeper, struct job *job, const struct form *form);

/* Saves it in another status. */
void job_move(struct keeper *keeper, struct job *job, enum job_status status);
void job_end(struct keeper *keeper, struct job *job, enum job_status status, struct str result);

/* After a run that may have said something: it is put back, or is dead if it has used up its deliveries. */
void job_redeliver(struct keeper *keeper, struct job *job, bool backs_off, struct str result);

/* The same at once, for a run that has lost its lease. */
void job_take_back(struct keeper *keeper, struct job *job, const char *code, const char *message);

/* These append to a log, and count that among the project's stored bytes. The job must then be saved. */
void job_log_events(struct keeper *keeper, struct job *job, enum channel channel, struct str events,
                    int64_t count);
void job_log(struct keeper *keeper, struct job *job, enum channel channel, const char *name,
             struct str members);

/* Tells its readers to discard what they have had. */
void job_log_restart(struct keeper *keeper, struct job *job);

void job_set_reason(struct keeper *keeper, struct job *job, const char *code, const char *message);

void job_cancel(struct keeper *keeper, struct job *job);
void job_cancel_for(struct keeper *keeper, struct job *job, const char *code, const char *message);

/* `key` takes the job over, unless it is NULL. */
bool job_retry(struct keeper *keeper, struct job *job, struct account *key, struct fault *fault);

void jobs_requeue_due(struct keeper *keeper);

/* Takes back those whose claims are lost. */
void jobs_recover(struct keeper *keeper, const char *code, const char *message);

/* Removes some of those that ended before a time, and says whether there may be more. */
bool jobs_prune(struct keeper *keeper, int64_t before_ms);

#endif
