/* What a review's readers are told, as it goes. */
#ifndef WEIR_REVIEW_TELLING_H
#define WEIR_REVIEW_TELLING_H

#include "jobs/run.h"
#include "review/findings.h"

/* What all of a review's runs have used. */
struct review_usage {
    int64_t input_tokens, output_tokens, pico_usd;
    int64_t lost_tokens; /* that were set aside for calls which a crash cut off */
    int64_t held_tokens; /* and for those in flight */
};

/* Zero it, and set the first two. */
struct telling {
    struct run *run;
    struct review *review;

    struct findings findings;
    struct review_usage usage;
    size_t told_bytes, files_told;
    bool has_begun;
};

/* Takes up the usage of the job's earlier runs, and puts the present one on record. */
void telling_recall_usage(struct telling *telling);
void telling_note_usage(struct telling *telling);

/* Adds why it waits to that record, until the usage is next noted. */
void telling_note_wait(struct telling *telling, const struct fault *why);

/* Tells what needed no call. Whatever else is told comes after it. A run that only finds that it must wait
 * says nothing, or its log would grow with every try. */
void telling_begin(struct telling *telling);

void tell_finding(struct telling *telling, const struct finding *finding);
void tell_file(struct telling *telling, const struct review_file *file);

/* Gives the run its result, and returns its outcome. */
enum run_outcome telling_end(struct telling *telling);

#endif
