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

/* What they are given lasts only until they return. */
struct directory_reader {
    bool (*listing)(void *context, const struct listing *listing, struct fault *fault);
    bool (*secret)(void *context, const struct listed_secret *secret, struct fault *fault);
    void *context;
};

struct directory {
    const struct directory_ops *ops;
};

struct directory_ops {
    /* Gives the listings and then the secrets: at least those that another node has changed since it was last
     * read. One that was removed has no rules. */
    bool (*read)(struct directory *directory, struct directory_reader reader, struct fault *fault);

    /* The changes between the first and the last of these are stored together, or not at all. The last fails
     * with FAULT_STORE_IN_USE if another node has made a change that has not been read. */
    void (*begin)(struct directory *directory);
    void (*put)(struct directory *directory, const struct listing *listing); /* with no rules, it removes */
    void (*put_secret)(struct directory *directory, const struct listed_secret *secret);
    bool (*commit)(struct directory *directory, struct fault *fault);
};

struct sql_directory {
    struct directory base;
    struct sql sql;
};

/* sql_close must follow, even after a failure. */
bool directory_open(struct sql_directory *directory, const char *data_dir, struct fault *fault);

#endif
