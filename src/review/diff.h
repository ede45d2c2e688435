/* Unified diffs, as git, forges and editors write them. No I/O. */
#ifndef WEIR_REVIEW_DIFF_H
#define WEIR_REVIEW_DIFF_H

#include "base/arena.h"
#include "base/fault.h"

enum line_kind {
    LINE_KEPT,
    LINE_ADDED,
    LINE_REMOVED,
};

struct diff_line {
    struct str text; /* without its marker, its LF or a CR before that */
    enum line_kind kind;
    uint32_t hunk;              /* counted from 0 in its file */
    int64_t old_number, number; /* from 1; 0 on a side that doesn't have it */
};

enum file_change {
    CHANGE_MODIFIED,
    CHANGE_ADDED,
    CHANGE_DELETED,
    CHANGE_RENAMED,
    CHANGE_COPIED,
};

/* Indexed by change. */
extern const char *const change_names[];

/* Weir's own line, in place of a file's hunks after git's header: the file changed, but how is not known. */
#define DIFF_WITHHELD "Patch withheld"

struct diff_file {
    struct str path, old_path; /* unquoted, without "a/" and "b/"; the same unless it was renamed or copied */
    enum file_change change;
    bool is_binary; /* the diff says so, or a line has a NUL */
    bool is_submodule, is_withheld;
    int64_t added, removed;
    ARRAY_OF(struct diff_line) lines;
};

struct diff {
    ARRAY_OF(struct diff_file) files;
};

/* Lines borrow from `text`, and the rest is in the arena. A text with only white space has no files. One that
 * has something else but no file, or a hunk that is cut short, fails with the number of the line at fault. */
bool diff_read(struct str text, struct arena *arena, struct diff *diff, struct fault *fault);

/* A whole file, as a diff that adds it. */
bool diff_of_code(struct str path, struct str code, struct arena *arena, struct diff *diff,
                  struct fault *fault);

#endif
