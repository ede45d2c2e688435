/* The files that are not worth a model's time. No I/O. */
#ifndef WEIR_REVIEW_SKIPS_H
#define WEIR_REVIEW_SKIPS_H

#include "review/diff.h"

/* Why a file is skipped, in a few words such as "lock file"; or NULL if it is to be reviewed. `patterns` are
 * lines as .gitignore has them, of which the last to match counts. One that starts with "!" also brings back
 * a lock file or a generated one. */
const char *skip_reason(const struct diff_file *file, const struct str *patterns, size_t pattern_count);

#endif
