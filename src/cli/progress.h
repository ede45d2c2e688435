/* A batch's progress on standard error: a bar that is redrawn on a terminal, and plain lines elsewhere. */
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

void progress_show(struct progress *progress, const struct json *batch, bool is_last);

/* Call this before printing anything else. */
void progress_break(struct progress *progress);

#endif
