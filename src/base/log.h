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

#define LOG(level, ...) ((level) <= log_threshold ? log_write(level, __VA_ARGS__) : (void)0)

/* Control characters are replaced, so outside text can't forge a line. Warnings, which traffic can cause,
 * are limited to a few dozen a second. */
void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
