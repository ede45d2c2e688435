/* What a review has to say, as JSON and as Markdown in which no one's words can be markup. No I/O. */
#ifndef WEIR_REVIEW_FINDINGS_H
#define WEIR_REVIEW_FINDINGS_H

#include "review/review.h"

/* Zero it, and call findings_fini. The Markdown only ever grows, so it can be sent as it does. */
struct findings {
    struct buf markdown;
    struct buf listed; /* of struct listed_finding */
    struct map known;
    struct arena arena;
    int64_t by_severity[SEVERITIES], omitted;
    bool has_failed; /* for want of memory */
};

/* Returns the members of its JSON; or nothing, if it has been said already or there are too many. */
struct str findings_add(struct findings *findings, const struct finding *finding);

/* The finding for a secret. Its message is put in the review's arena. */
struct finding finding_of_secret(struct review *review, const struct spotted_secret *secret);

/* Once every file has its status: ends the Markdown, and writes the members of the summary. */
void findings_sum_up(struct findings *findings, const struct review *review, struct buf *summary);

/* Writes the members "result", "findings", "files", "summary" and "cache_hit". */
void findings_write_result(struct findings *findings, const struct review *review, struct str summary,
                           struct buf *out);

void findings_fini(struct findings *findings);

/* Writes the member "files". */
void review_write_files(const struct review *review, struct buf *out);

size_t review_count_files(const struct review *review, enum file_status status);

/* Appends it on one line, so that it can be no markup, link, reference or mention. */
void markdown_write_text(struct buf *out, struct str text);

#endif
