#ifndef WEIR_FUZZ_TARGETS_H
#define WEIR_FUZZ_TARGETS_H

#include "base/str.h"

/* Gives `input` to the named parser, and aborts if one of its promises is broken. */
void fuzz_run(const char *target, struct str input);

#endif
