/* The table of HTTP routes. */
#ifndef WEIR_API_ROUTE_H
#define WEIR_API_ROUTE_H

#include "base/json_write.h"
#include "gateway/call.h"

enum permission {
    ANYONE,
    ANY_KEY_OR_TOKEN, /* without a key, the answer must check a token */
    ANY_KEY,
    PROJECT_KEY,
    METRICS_KEY, /* or the admin's */
    ADMIN_KEY,
};

struct client;
struct keeper;

/* A request that is not a call, and its answer. */
struct inquiry {
    struct gateway *gateway;
    const struct config *config; /* for an answer that is given on a loop */
    struct account *key;         /* NULL for the admin, and on a route that needs no key */
    struct str names[2];         /* what the route's stars stand for, decoded */
    struct str query, body;
    struct str action; /* its method and target, unless it is a GET */
    bool is_operators; /* it came from a command on this machine */
    struct arena arena;

    int status; /* 200 unless it is changed */
    struct buf out;

    /* An answer that reads the ledger at length only checks the request, and leaves the rest to this. */
    bool (*audit)(struct inquiry *inquiry, struct ledger *ledger, struct fault *fault);
    void *plan;               /* for `audit`, in the arena */
    atomic_bool is_abandoned; /* the client has gone */

    /* For an answer that is given on the keeper's thread. One that sets `stream_type` is asked again while it
     * `has_more`. */
    struct keeper *keeper;
    struct buf headers;
    struct str stream_type;
    int64_t cursor; /* it starts as Last-Event-ID, or -1 */
    bool has_more, is_open, is_anonymous;
};

struct route {
    llhttp_method_t method;
    struct str path; /* "*" stands for one segment, and a final "**" for all the rest */
    enum permission permission;
    const struct dialect *dialect; /* of a route that makes a call */
    enum action action;
    bool (*answer)(struct inquiry *inquiry, struct fault *fault);
    bool needs_clerk; /* `answer` may block, and runs on the store's thread */
    /* Takes the request in some other way. It answers, unless it fails. */
    bool (*start)(struct client *client, struct fault *fault);
};

const struct route *route_find(llhttp_method_t method, struct str path, struct fault *fault);

/* Appends the value of an Allow header. */
void route_list_methods(struct buf *out, struct str path);

/* Copies the target and the body of a request that matched `route`. inquiry_fini must follow, even after a
 * failure. */
bool inquiry_init(struct inquiry *inquiry, const struct route *route, struct str target, struct str body,
                  struct fault *fault);
bool inquiry_answer(struct inquiry *inquiry, const struct route *route, struct fault *fault);
/* On the auditor's thread, if inquiry_answer succeeded and set `audit`. */
bool inquiry_audit(struct inquiry *inquiry, struct fault *fault);
void inquiry_fini(struct inquiry *inquiry);

/* Puts a request that has changed something in the audit log. It blocks. */
void inquiry_record(const struct inquiry *inquiry);

/* Fills a zeroed object from the query's parameters. */
bool inquiry_read_query(struct inquiry *inquiry, const struct setting *parameters, void *object,
                        struct fault *fault);

typedef bool answerer(struct inquiry *inquiry, struct fault *fault);

answerer answer_health, answer_readiness, answer_models, answer_model;
answerer answer_usage, answer_call, answer_targets, reload_config;
answerer answer_member, answer_projects, answer_keys, add_project, add_key, change_member, remove_member,
    rotate_key, revoke_key;
answerer answer_jobs, answer_job, answer_events, issue_token, cancel_job, retry_job, answer_response,
    cancel_response;
answerer answer_files, answer_file, answer_file_content, remove_file, answer_batches, answer_batch,
    cancel_batch;
answerer answer_review, mark_finding, answer_quality;
answerer answer_calls, answer_latency;
answerer answer_cache, purge_cache;
answerer answer_spend, answer_anomalies, answer_unsettled, void_unsettled, estimate_unsettled;

#endif
