/* One review, from its plan to its result. Nothing here waits: src/review/reviewer.c makes the calls.
 *
 * The files that a model must see are cut into pieces, and the pieces are packed into parts, one for each
 * call. */
#ifndef WEIR_REVIEW_REVIEW_H
#define WEIR_REVIEW_REVIEW_H

#include "cache/cache.h"
#include "gateway/routing.h"
#include "review/request.h"

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITIES,
};

enum category {
    CATEGORY_SECURITY,
    CATEGORY_CORRECTNESS,
    CATEGORY_ARCHITECTURE,
    CATEGORY_PERFORMANCE,
    CATEGORIES,
};

enum file_status {
    FILE_REVIEWED,
    FILE_CACHED,
    FILE_SKIPPED,
    FILE_FAILED,
    FILE_PENDING,
};

/* Each is indexed by its enum, and ended by NULL. */
extern const char *const severity_names[], *const category_names[], *const file_status_names[];

enum finder {
    FOUND_BY_MODEL,
    FOUND_EARLIER,
    FOUND_BY_SCANNER,
};

/* The one that people and models know it by. */
static inline int64_t line_number(const struct diff_line *line) {
    return line->kind == LINE_REMOVED ? line->old_number : line->number;
}

struct review_file;

struct finding {
    const struct review_file *file;      /* NULL for a note on the review */
    const struct diff_line *line, *last; /* NULL for a note */
    enum severity severity;
    enum category category;
    enum finder finder;
    struct str message;
    int64_t claimed_line; /* this and the next are what the model said of a note's place; 0 for nothing */
    struct str quote;
    struct finding *next; /* of its file's */
};

#define WITHHELD_REASON "the forge did not give its changes, or they are too large"

/* A run of a file's hunks, which can be reused though the rest of the file has changed. */
struct stanza {
    size_t first, end; /* of its file's lines */
    struct digest key;
    bool has_twin; /* in its file, so its key can't say which of them a model saw */
    bool is_reused, has_finding;
};

struct review_file {
    const struct diff_file *diff;
    enum file_status status;
    struct str reason;
    struct finding *findings; /* a model's, newest first */
    struct finding *doubted;  /* earlier ones whose lines have changed, for the model to look at again */
    bool *is_seen;            /* for each line, if an earlier review is the starting point; otherwise NULL */
    struct digest key;
    ARRAY_OF(struct stanza) stanzas;
    size_t pieces_left;
    int64_t pico_usd, tokens; /* its share of the calls, and of the earlier ones that it reuses */
    bool is_unfit;            /* for reuse */
};

struct piece {
    struct review_file *file;
    size_t first, end; /* of its lines */
    int64_t tokens;
};

struct part {
    ARRAY_OF(struct piece) pieces;
    int64_t input_tokens; /* an estimate */
};

/* What the request, the config and the key allow between them. */
struct terms {
    const struct model *model;
    struct str model_name; /* as it is asked for, before any route */
    struct str language;
    bool is_simulated;
    int64_t cap, least_cap; /* on each call's output; the token limit may lower the first to the second */
    int64_t input_room;     /* in one call */
    int64_t margin;         /* on counts, out of WHOLE_SHARE */
    int64_t token_limit;
    struct budget day_limit; /* its `limit` is UNSET for none */
};

/* Zero it, and set the fields before `arena`, all of which must outlast it. */
struct review {
    const struct config *config;
    struct cache *cache;
    struct account *key;
    struct heading heading;
    int64_t asked_ms; /* even a fresh review reuses what it has itself paid for since; 0 at the door */

    struct arena arena;
    struct review_request request;
    struct terms terms;
    struct digest basis; /* of all that a file's findings depend on, but the file */
    ARRAY_OF(struct review_file) files;
    ARRAY_OF(struct part) parts;
    struct amount saved; /* by reuse */
    uint32_t cache_era;
};

/* Reads a kept request, which is padded, and plans it. It may take long, and is safe from any thread. */
bool review_plan(struct review *review, struct str kept, struct fault *fault);
void review_fini(struct review *review);

/* What the plan is likely to take: its input, and `least_cap` of output for each part. */
struct review_estimate {
    int64_t input_tokens, output_tokens, pico_usd;
    int64_t most_pico_usd; /* if every reply reached its cap */
};

struct review_estimate review_estimate(const struct review *review);

/* For the review's own files. */

bool terms_settle(struct review *review, struct fault *fault);

/* The two halves of the prompt that every part has. */
void prompt_write_instructions(const struct review *review, struct buf *out);
void prompt_write_context(const struct review *review, struct buf *out);
void prompt_write_heading(const struct review_file *file, struct buf *out);
extern const struct str prompt_schema;

/* Appends the body of a part's call, in Chat Completions. */
void prompt_write_request(const struct review *review, const struct part *part, int64_t cap, bool has_schema,
                          struct buf *out);

/* Finds a pending file's key, and whatever is known of it: it may become cached, or have some lines seen. */
void reuse_look_up(struct review *review, struct review_file *file, struct json_reader *json);
void reuse_store(const struct review *review, const struct review_file *file);

/* Undoes the look-up of a file that has some lines seen, so that all of it is sent. */
void reuse_forgo(struct review_file *file);

/* Its added and removed lines that are not sent, as a model has seen them before. */
int64_t reuse_count_lines(const struct review_file *file);

#endif
