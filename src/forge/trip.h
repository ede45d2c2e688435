/* A trip is the run of a review that a forge asked for. Its steps are told in order in two files:
 * fetching.c gets the diff and has it reviewed, and publishing.c posts what was found. trip.c has what they
 * wait for: the forge, the keeper and the clock.
 *
 * No comment is posted twice, because
 * - Weir lists its own comments before it posts any;
 * - only one run at a time may write to a pull request, and the keeper says so before each write; and
 * - each write is on disk before it leaves, so one whose reply never came is waited for before that listing.
 */
#ifndef WEIR_FORGE_TRIP_H
#define WEIR_FORGE_TRIP_H

#include "forge/comments.h"
#include "forge/courier.h"
#include "forge/patches.h"
#include "forge/records.h"
#include "review/appraisal.h"

/* Starts any review's run. A forge's has FORGE_PATH and its name as the form's path, and a push as the body.
 */
void trip_or_review(struct run *run);

/* The rest is for the trip's own files. */

struct trip;

/* Each step ends by arranging the next, or by leaving. None is taken once the run has been told to stop. */
typedef void step(struct trip *trip);

struct trip {
    struct run *run;
    struct view *view;
    const struct forge *forge;
    const struct forge_api *api;
    struct push push;
    struct pull pull;

    step *next, *after_pull;
    struct task turn;
    struct timer timer;
    struct courier courier;
    struct chore chore;
    void (*business)(struct trip *trip, struct keeper *keeper, struct job *job);
    int64_t asked_us;       /* when the last request left */
    int64_t rests_until_ms; /* as the keeper last knew */
    bool is_stopped, has_lost_claim, is_leaving;
    enum run_outcome outcome;

    /* Fetching. */
    struct patches patches;
    uv_work_t planning;
    struct review review; /* planned only to be appraised, and to place the findings */
    struct appraisal appraisal;
    struct review_sequel sequel;
    bool is_empty, has_failed; /* the second means that there is no review, and `fault` says why */
    struct fault fault;
    bool is_cost_saved; /* by the chore in hand, so that the end of the run must not add it again */

    /* Publishing. The review's result and reason are the run's. */
    struct buf places;
    struct comments comments;
    bool is_resumed; /* an earlier run made the review */
    int64_t account_id, doubted_ms;
    size_t listing, comment_at;
    const struct endpoint *writing;
    step *after_write;
    int64_t turn_ms;    /* of the last write */
    int64_t gave_up_ms; /* on the last write that is in doubt */
};

void trip_go_on(struct trip *trip, step *next);
void trip_wait(struct trip *trip, int64_t until_ms, step *next);

/* Sends the courier, unless the forge is to be left alone for now. */
void trip_ask(struct trip *trip, const struct endpoint *endpoint, step *next);

/* The courier's reply, if that succeeded and is of this type; it lasts for this step. Otherwise it leaves. */
const struct json *trip_take_reply(struct trip *trip, enum json_type type);

/* Whether the courier's request failed, and no later run of the job would send it again. If so, the failure
 * is logged, and `reason`, unless it is NULL, gets it as a job's reason. */
bool trip_note_last_failure(struct trip *trip, struct buf *reason);

/* Has the keeper do some business, if the run still holds its claim. That is on disk before the next step. */
void trip_consult(struct trip *trip,
                  void (*business)(struct trip *trip, struct keeper *keeper, struct job *job), step *next);

/* Reads the pull request, and goes on only if it still has this push's head, and no other job has it. */
void trip_check_head(struct trip *trip, step *next);

/* Each ends the run. The message completes a sentence about the forge. */
void trip_leave(struct trip *trip, enum run_outcome outcome);
void trip_fail(struct trip *trip, const struct fault *fault);
void trip_run_out_of_memory(struct trip *trip);
void trip_blame_forge(struct trip *trip, enum run_outcome outcome, const char *message);
void trip_come_back(struct trip *trip, int64_t at_ms, const char *message);

/* The `stop` of the run, except while the reviewer has it. */
void trip_stop(void *context);

step fetching_begin, publishing_begin;

#endif
