/* The projects, keys and rules that were made through the admin API. One thread uses it at a time. */
#ifndef WEIR_STORE_DIRECTORY_H
#define WEIR_STORE_DIRECTORY_H

#include "base/secret.h"
#include "store/sql.h"

/* The gateway (both names empty), a project (no key's name) or a key. */
struct listing {
    struct str project, key;
    struct str rules; /* as JSON */
    int64_t created_ms;
};

enum {
    SECRET_REVOKED = 0
};

struct listed_secret {
    struct digest digest;
    struct str project, key;
    int64_t ends_ms; /* NEVER, a time, or SECRET_REVOKED */
};

struct directory {
    struct sql sql;
};

/* directory_close must follow, even after a failure. */
bool directory_open(struct directory *directory, const char *data_dir, struct fault *fault);
void directory_close(struct directory *directory);

/* What they are given lasts only until they return. */
struct directory_reader {
    bool (*listing)(void *context, const struct listing *listing, struct fault *fault);
    bool (*secret)(void *context, const struct listed_secret *secret, struct fault *fault);
    void *context;
};

bool directory_read(struct directory *directory, struct directory_reader reader, struct fault *fault);

/* The changes between the first and the last of these reach the disk together, or not at all. */
void directory_begin(struct directory *directory);
void directory_put(struct directory *directory, const struct listing *listing);
void directory_put_secret(struct directory *directory, const struct listed_secret *secret);
void directory_remove(struct directory *directory, struct str project, struct str key);
bool directory_commit(struct directory *directory, struct fault *fault);

#endif
