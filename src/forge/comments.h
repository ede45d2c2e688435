/* What a review says on its pull request, and which of that has been said before. No I/O.
 *
 * Each comment starts with a hidden mark. A finding's has three digests, none of them of a line's number, so
 * that it is known again after its line has moved or the model has put it in other words. */
#ifndef WEIR_FORGE_COMMENTS_H
#define WEIR_FORGE_COMMENTS_H

#include "forge/forge.h"

enum {
    MARK_DIGITS = 16
};

struct mark {
    char subject[MARK_DIGITS]; /* the file, the line's text and side, and the category */
    char words[MARK_DIGITS];   /* the message and the severity */
    char setting[MARK_DIGITS]; /* the lines on either side */
};

enum comment_state {
    COMMENT_DUE,
    COMMENT_INLINE,
    COMMENT_IN_SUMMARY,
};

struct comment {
    struct anchor anchor; /* a note has no line, and may have no path */
    int64_t last_number;
    struct str severity, category, message;
    struct mark mark;
    enum comment_state state;
};

/* Zero it, and call comments_fini. */
struct comments {
    ARRAY_OF(struct comment) all;   /* the most severe first */
    struct str verdict, unreviewed; /* Markdown, for the summary */
    struct buf earlier;             /* of struct mark */
    int64_t summary_id;             /* 0 if there is none yet */
    struct arena arena;
};

/* Appends what a review's result doesn't say of where its findings are, so that the diff need not be kept. */
void comments_write_places(const struct json *result, const struct diff *change, struct buf *places);

/* Fails when out of memory. Without it there are no findings, and the caller sets `verdict`. */
bool comments_read(struct comments *comments, const struct json *result, struct str places);

/* Takes note of a comment that Weir's own account has made. */
void comments_notice(struct comments *comments, int64_t id, const struct json *body);

/* After all of those: settles which are still due, which is among the first `most` that have a line. */
bool comments_match(struct comments *comments, int64_t most);

void comment_write(const struct comment *comment, struct buf *out);
void comments_write_summary(const struct comments *comments, const struct commit *head, const char *review_id,
                            struct buf *out);

void comments_fini(struct comments *comments);

#endif
