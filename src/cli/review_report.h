/* A review, as the API gives it, in the forms that "weir review" prints. No I/O. */
#ifndef WEIR_CLI_REVIEW_REPORT_H
#define WEIR_CLI_REVIEW_REPORT_H

#include "base/arena.h"
#include "base/json.h"

/* Zero it, and set the first three. The caller releases the last two. */
struct report_draft {
    const struct json *review;
    struct str diff;
    bool has_colour;

    struct arena arena;
    struct buf out;
};

/* A member's text, which lasts as long as the draft. It is empty for anything but a string. */
struct str draft_text(struct report_draft *draft, const struct json *object, const char *key);

/* A member's number, or 0. */
int64_t draft_count(const struct json *object, const char *key);

/* For people. Only the text is safe for a terminal as it stands. */
void draft_write_text(struct report_draft *draft);
void draft_write_markdown(struct report_draft *draft);
void draft_write_cost(struct report_draft *draft);
/* Of the answer to a dry run. */
void draft_write_estimate(struct report_draft *draft);

/* For programs. */
void draft_write_sarif(struct report_draft *draft);
void draft_write_rdjson(struct report_draft *draft);

#endif
