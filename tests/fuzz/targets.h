#ifndef WEIR_FUZZ_TARGETS_H
#define WEIR_FUZZ_TARGETS_H

#include "base/str.h"

/* Gives `input` to the named parser, and aborts if one of its promises is broken. */
void fuzz_run(const char *target, struct str input);

/* The targets "DIALECT-request" and "DIALECT-reply". The input is padded. */
void fuzz_dialect(struct str target, struct str input);

void fuzz_diff(struct str input);
void fuzz_secrets(struct str input);

#endif
