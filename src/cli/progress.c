#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#include "cli/terminal.h"

enum {
    BAR_WIDTH = 20,
    PLAIN_INTERVAL_MS = 5000,
};

struct line_counts line_counts_of(const struct json *batch) {
    const struct json *counts = JSON_GET(batch, "request_counts");
    struct line_counts lines = {0};
    json_to_count(JSON_GET(counts, "total"), &lines.total);
    json_to_count(JSON_GET(counts, "completed"), &lines.completed);
    json_to_count(JSON_GET(counts, "failed"), &lines.failed);
    return lines;
}

void progress_break(struct progress *progress) {
    if (progress->is_drawn)
        fputc('\n', stderr);
    progress->is_drawn = false;
}

void progress_show_reason(struct progress *progress, const struct json *job) {
    progress_show_wait(progress, json_escaped(JSON_GET(JSON_GET(job, "reason"), "message")));
}

void progress_show_wait(struct progress *progress, struct str text) {
    char reason[sizeof progress->reason] = "", *end = reason;
    for (size_t i = 0; i < text.len && end < reason + sizeof reason - 1; i++) {
        i += str_starts_with(str_after(text, i), STR("\\\"")); /* other escapes stay, for a terminal's sake */
        *end++ = text.at[i];
    }
    if (text.len && strcmp(reason, progress->reason) != 0) {
        progress_break(progress);
        terminal_say("Waiting: ", str_from(reason));
    }
    memcpy(progress->reason, reason, sizeof reason);
}

void progress_show(struct progress *progress, const struct json *batch, bool is_last) {
    const struct json *cost = JSON_GET(batch, "cost_usd");
    struct str spent = json_is(cost, JSON_NUMBER) ? cost->raw : STR("0");
    struct line_counts lines = line_counts_of(batch);
    int64_t ended = lines.completed + lines.failed;
    char line[sizeof progress->line];
    snprintf(line, sizeof line, "%" PRId64 "/%" PRId64 " lines, %" PRId64 " failed, $%.*s spent", ended,
             lines.total, lines.failed, STR_SHOWN(spent));
    progress_show_reason(progress, batch);
    progress_draw(progress, ended, lines.total, line, is_last);
}

void progress_draw(struct progress *progress, int64_t ended, int64_t total, const char *line, bool is_last) {
    uint64_t now_ns = uv_hrtime();
    bool is_due =
        is_last || !progress->shown_ns || (now_ns - progress->shown_ns) / 1000000 >= PLAIN_INTERVAL_MS;
    if (isatty(STDERR_FILENO)) {
        char bar[BAR_WIDTH + 1] = "";
        for (int64_t i = 0; i < BAR_WIDTH; i++)
            bar[i] = (i + 1) * total <= ended * BAR_WIDTH ? '#' : '.';
        fprintf(stderr, "\r[%s] %s\033[K", bar, line);
        progress->is_drawn = true;
    } else if (is_due && strcmp(line, progress->line) != 0) {
        fprintf(stderr, "%s\n", line);
        snprintf(progress->line, sizeof progress->line, "%s", line);
        progress->shown_ns = now_ns;
    }
    if (is_last)
        progress_break(progress);
}
