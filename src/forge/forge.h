/* What Weir needs of a forge's API, with a file for each. No I/O. A merge request is a pull request here. */
#ifndef WEIR_FORGE_FORGE_H
#define WEIR_FORGE_FORGE_H

#include "base/json_write.h"
#include "config/config.h"
#include "review/diff.h"
#include "wire/http.h"

#define FORGE_PATH "/forges/"

/* In hexadecimal, and terminated. */
struct commit {
    char text[65];
};

/* What a delivery says: a pull request has this head. */
struct push {
    char repository[256]; /* safe in a path */
    int64_t number;
    struct commit head;
    int64_t updated_s; /* by the forge's clock */
};

/* What the forge says now. */
struct pull {
    struct commit head, base, start; /* the last is GitLab's */
    int64_t updated_s;
    int64_t file_count, changed_lines; /* the second is 0 if it isn't told */
    bool is_open;
    bool is_ready;      /* its diff is that of its head */
    bool has_uncounted; /* files */
};

enum patch_state {
    PATCH_GIVEN, /* and empty if no line changed */
    PATCH_BINARY,
    PATCH_WITHHELD,
};

/* Its texts are escaped, as in JSON. */
struct changed_file {
    struct str path, old_path, patch;
    enum file_change change;
    enum patch_state state;
    bool is_in_doubt; /* it is withheld after all, if the files' changed lines come to less than the pull's */
    int64_t changed_lines;
};

/* Where an inline comment goes. A line's number is 0 on a side that doesn't have it. */
struct anchor {
    struct str path, old_path;
    int64_t number, old_number;
};

/* A method and a path under the API's URL, in which {repository}, {number}, {id} and {page} are filled in. */
struct endpoint {
    const char *method, *path;
};

struct forge_api {
    /* In constant time. */
    bool (*is_authentic)(const struct http_reader *head, struct str body, struct str secret);
    struct str event_header, event; /* of a delivery about a pull request */
    bool (*wants_review)(const struct json *payload);
    bool (*read_push)(const struct json *payload, struct push *push);

    const char *headers;
    bool encodes_repository; /* as one segment of a path */
    struct endpoint get_pull, list_files, post_comment, post_summary, edit_summary;
    struct endpoint list_comments[2]; /* all that may be Weir's; the second has no method if one will do */
    struct str author;                /* the member of a comment that has its account's id */
    int bad_anchor_status;            /* besides 422 */
    bool (*read_pull)(const struct json *reply, struct pull *pull);
    void (*read_file)(const struct json *item, struct changed_file *file);
    /* Writes the members that go beside an inline comment's "body". */
    void (*write_anchor)(const struct pull *pull, const struct anchor *anchor, struct buf *out);
};

extern const struct forge_api github_api, gitlab_api;

static inline const struct forge_api *forge_api_of(const struct forge *forge) {
    return forge->kind == FORGE_GITHUB ? &github_api : &gitlab_api;
}

/* A push as its job keeps it. */
void push_write(const struct push *push, struct buf *out);
bool push_read(const struct json *kept, struct push *push);

/* For the forges' own files. Each refuses what is absent or malformed. */
bool push_read_names(const struct json *repository, const struct json *number, const struct json *head,
                     struct push *push);
bool commit_read(const struct json *value, struct commit *commit);
bool forge_read_time(const struct json *value, int64_t *at_s);

#endif
