#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/json_write.h"

enum {
    WARNINGS_PER_SECOND = 30,
    MESSAGE_BYTES = 1024,
};

const char *const log_level_names[] = {"error", "warn", "info", "debug", NULL};
_Atomic enum log_level log_threshold = LOG_INFO;

const char *const log_format_names[] = {"text", "json", NULL};
_Atomic enum log_format log_format;

static void put_line(enum log_level level, int64_t now_ms, struct log_ids ids, const char *message) {
    struct str request = str_from(ids.request), trace = str_from(ids.trace);
    if (log_format == LOG_AS_TEXT) {
        fprintf(stderr, "%s %-5s %.*s%s%s%s%.*s\n", calendar_format(now_ms).text, log_level_names[level],
                STR_SHOWN(request), request.len ? ": " : "", message, trace.len ? " trace_id=" : "",
                STR_SHOWN(trace));
        return;
    }
    struct buf line = {0};
    json_open(&line, NULL, '{');
    json_put_time(&line, "time", now_ms);
    json_put_text(&line, "level", str_from(log_level_names[level]));
    json_put_text(&line, "message", str_from(message));
    if (request.len)
        json_put_text(&line, "request_id", request);
    if (trace.len)
        json_put_text(&line, "trace_id", trace);
    if (!line.failure)
        fprintf(stderr, "%.*s}\n", (int)line.len, line.at);
    buf_release(&line);
}

static bool may_warn(int64_t now_ms) {
    static _Atomic int64_t second;
    static atomic_int count;

    if (atomic_exchange(&second, now_ms / 1000) != now_ms / 1000)
        count = 0;
    int earlier = count++;
    if (earlier == WARNINGS_PER_SECOND)
        put_line(LOG_WARN, now_ms, (struct log_ids){0},
                 "too many warnings; the rest of this second's are left out");
    return earlier < WARNINGS_PER_SECOND;
}

void log_write(enum log_level level, struct log_ids ids, const char *format, ...) {
    int64_t now_ms = calendar_now_us() / 1000;
    if (level == LOG_WARN && !may_warn(now_ms))
        return;

    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    for (char *at = message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    put_line(level, now_ms, ids, message);
}

void check_failed(const char *condition, const char *file, int line) {
    log_write(LOG_ERROR, (struct log_ids){0}, "a bug in Weir: %s is false at %s:%d", condition, file, line);
    abort();
}
