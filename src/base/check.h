/* Assertions that ship, and the few macros that every floor uses. */
#ifndef WEIR_BASE_CHECK_H
#define WEIR_BASE_CHECK_H

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX, which evaluate their arguments twice */

/* Only for what Weir's own bug could break. What a client, provider or disk can cause is a fault. */
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))

/* What is true by construction, for the static analyser, which can't see it. It costs nothing. */
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* A counted array. */
#define ARRAY_OF(type)                                                        \
    struct {                                                                  \
        type *at; /* NOLINT(bugprone-macro-parentheses): a type takes none */ \
        size_t count;                                                         \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): __auto_type takes a bare name */
#define ARRAY_EACH(item, array) \
    for (__auto_type item = (array).at; (item) && (item) < (array).at + (array).count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

__attribute__((noreturn, cold)) void check_failed(const char *condition, const char *file, int line);

#endif
