/* One line a message on standard error. Safe from any thread. */
#ifndef WEIR_BASE_LOG_H
#define WEIR_BASE_LOG_H

#include "base/check.h"

enum log_level {
    LOG_ERROR,
    LOG_WARN,
    LOG_INFO,
    LOG_DEBUG,
};

/* Indexed by level, and ended by NULL. */
extern const char *const log_level_names[];

extern _Atomic enum log_level log_threshold;

enum log_format {
    LOG_AS_TEXT,
    LOG_AS_JSON,
};

extern const char *const log_format_names[];

extern _Atomic enum log_format log_format;

/* The call that a line is about. Either may be NULL or empty. */
struct log_ids {
    const char *request, *trace;
};

#define LOG_ABOUT(level, ids, ...) ((level) <= log_threshold ? log_write(level, ids, __VA_ARGS__) : (void)0)
#define LOG(level, ...) LOG_ABOUT(level, (struct log_ids){0}, __VA_ARGS__)

/* Control characters are replaced, so outside text can't forge a line. Warnings, which traffic can cause,
 * are limited to a few dozen a second. */
void log_write(enum log_level level, struct log_ids ids, const char *format, ...) PRINTF_LIKE(3, 4);

#endif
