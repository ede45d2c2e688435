/* Unit tests are for what is hard to reach through a socket: clocks, every cut of an input, long random runs.
 */
#ifndef WEIR_UNIT_H
#define WEIR_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/check.h"
#include "base/random.h"

void unit_register(const char *name, CMUnitTestFunction function);

/* Defines a test, which registers itself. */
#define TEST(name)                                                   \
    static void name(void **state);                                  \
    __attribute__((constructor)) static void register_##name(void) { \
        unit_register(#name, name);                                  \
    }                                                                \
    static void name(__attribute__((unused)) void **state)

/* Milliseconds since 1970, from "2027-03-10 18:30:00" in UTC. */
int64_t utc_ms(const char *text);

#endif
