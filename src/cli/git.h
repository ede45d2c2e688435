/* Diffs from the repository around the working directory, the same whatever the user's git config says. */
#ifndef WEIR_CLI_GIT_H
#define WEIR_CLI_GIT_H

#include "base/buf.h"
#include "base/fault.h"

struct git_choice {
    const char *revisions; /* one or a range, as git diff takes them; NULL for the last commit */
    bool is_staged, has_untracked;
};

/* What a diff of the working tree does not show: names, each ended by a NUL. The caller releases them. */
struct git_omissions {
    struct buf untracked;
    struct buf submodules; /* that have changes of their own */
    struct buf unwatched;  /* files that git was told not to look at, whether or not they have changed */
};

/* Whether there is a repository, and this is a revision or a range in it. */
bool git_knows(const char *revisions);

/* Appends the diff, with paths from the repository's root. */
bool git_diff(const struct git_choice *choice, struct buf *diff, struct git_omissions *left_out,
              struct fault *fault);

#endif
