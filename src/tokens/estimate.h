#ifndef WEIR_TOKENS_ESTIMATE_H
#define WEIR_TOKENS_ESTIMATE_H

#include "base/str.h"

/* Roughly how many tokens a text is, from a sample of a few hundred bytes. It may hold JSON's escapes. */
int64_t tokens_estimate(struct str text);

#endif
