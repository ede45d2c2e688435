/* The table of HTTP routes. */
#ifndef WEIR_API_ROUTE_H
#define WEIR_API_ROUTE_H

#include "base/json_write.h"
#include "gateway/call.h"

enum permission {
    ANYONE,
    ANY_KEY,
    PROJECT_KEY,
    ADMIN_KEY,
};

/* A request that is not a call, and its answer. */
struct inquiry {
    struct gateway *gateway;
    struct account *key; /* NULL for the admin, and on a route that needs no key */
    struct str name;     /* what the route's "*" stands for, decoded */
    struct str query, body;
    struct arena arena;

    int status; /* 200 unless it is changed */
    struct buf out;
};

struct route {
    llhttp_method_t method;
    struct str path; /* it may end in "*" */
    enum permission permission;
    const struct dialect *dialect; /* of a route that makes a call */
    bool (*answer)(struct inquiry *inquiry, struct fault *fault);
    bool needs_clerk; /* `answer` may block, and runs on the store's thread */
};

/* If only the method is wrong, `allowed` is a route that would do. */
const struct route *route_find(llhttp_method_t method, struct str path, const struct route **allowed,
                               struct fault *fault);

/* What the "*" stands for in a path that a route matches, still encoded. */
struct str route_name(const struct route *route, struct str path);

/* A parameter of the query, decoded; its `at` is NULL if there is none. */
struct str inquiry_parameter(struct inquiry *inquiry, const char *name);

bool answer_health(struct inquiry *inquiry, struct fault *fault);
bool answer_readiness(struct inquiry *inquiry, struct fault *fault);
bool answer_models(struct inquiry *inquiry, struct fault *fault);
bool answer_model(struct inquiry *inquiry, struct fault *fault);
bool answer_usage(struct inquiry *inquiry, struct fault *fault);
bool answer_call(struct inquiry *inquiry, struct fault *fault);

#endif
