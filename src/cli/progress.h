/* A job's progress on standard error: a bar that is redrawn on a terminal, and plain lines elsewhere. */
#ifndef WEIR_CLI_PROGRESS_H
#define WEIR_CLI_PROGRESS_H

#include "base/json.h"

struct line_counts {
    int64_t total, completed, failed;
};

/* Of a batch as the API gives it. */
struct line_counts line_counts_of(const struct json *batch);

/* Zero it. */
struct progress {
    char line[160], reason[640]; /* as last shown */
    uint64_t shown_ns;
    bool is_drawn; /* the cursor is at the end of the bar */
};

/* The bar for `ended` of `total`, and then `line`. */
void progress_draw(struct progress *progress, int64_t ended, int64_t total, const char *line, bool is_last);

/* Says why a job or a batch is waiting, if that is news. */
void progress_show_reason(struct progress *progress, const struct json *job);

/* The same, for a reason that is the inside of a JSON string. An empty one means that the wait is over. */
void progress_show_wait(struct progress *progress, struct str text);

/* The bar and the reason, for a batch. */
void progress_show(struct progress *progress, const struct json *batch, bool is_last);

/* Call this before printing anything else. */
void progress_break(struct progress *progress);

#endif
