/* Diffs from the repository around the working directory, the same whatever the user's git config says. */
#ifndef WEIR_CLI_GIT_H
#define WEIR_CLI_GIT_H

#include "base/buf.h"
#include "base/fault.h"

struct git_choice {
    const char *revisions; /* one or a range, as git diff takes them; NULL for the last commit */
    bool is_staged, has_untracked;
};

/* Whether there is a repository, and this is a revision or a range in it. */
bool git_knows(const char *revisions);

/* Appends the diff, with paths from the repository's root. Untracked files that it leaves out of a diff of
 * the working tree are appended to `left_out`, each ended by a NUL. */
bool git_diff(const struct git_choice *choice, struct buf *diff, struct buf *left_out, struct fault *fault);

#endif
