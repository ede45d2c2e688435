/* What the queue knows of pushes and forges. All of it is for the keeper's thread. */
#ifndef WEIR_FORGE_RECORDS_H
#define WEIR_FORGE_RECORDS_H

#include "forge/forge.h"
#include "jobs/job.h"

/* The job that was made for this very push, or else for a later one to the same pull request; or 0. One that
 * was superseded doesn't count, nor one whose head has been another since: a head can come back with the
 * same time. */
int64_t pushes_find(struct keeper *keeper, struct str forge, const struct push *push, bool *is_same);

/* Records a push's job, and cancels those of earlier pushes. The forge's clock can't order two in one second,
 * so those are left for pushes_confirm. */
void pushes_add(struct keeper *keeper, struct str forge, const struct push *push, int64_t job_id);

/* Notes that the forge, asked at `asked_us`, had this job's head. Of a pull request's jobs that have got so
 * far, all are cancelled but the one that asked last. So only one at a time can write to it. */
void pushes_confirm(struct keeper *keeper, int64_t job_id, int64_t asked_us);

void push_supersede(struct keeper *keeper, int64_t job_id);

/* A review that has been paid for, and may not have been published. Retrying its job forgets it. */
struct checkpoint {
    struct str result, reason, places;
};

void push_save(struct keeper *keeper, int64_t job_id, const struct checkpoint *checkpoint);

/* The texts last until the commit. The result is empty if there is none. */
struct checkpoint push_load(struct keeper *keeper, int64_t job_id);

/* Takes the forge's next turn to write, and returns its time. The write is in doubt until it is ended.
 * `doubted_ms` is when the run last gave up on a write that the forge may yet carry out, or 0. */
int64_t push_begin_write(struct keeper *keeper, int64_t job_id, const struct forge *forge);
void push_end_write(struct keeper *keeper, int64_t job_id, int64_t turn_ms, int64_t doubted_ms);

/* When the last write that is in doubt was due or given up on, of any job for the same pull request; or 0. */
int64_t push_doubted_ms(struct keeper *keeper, int64_t job_id);

/* Until when a forge's rate limit keeps Weir away. */
void forge_rest(struct keeper *keeper, struct str forge, int64_t until_ms);
int64_t forge_rests_until_ms(struct keeper *keeper, struct str forge);

#endif
