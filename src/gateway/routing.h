/* From the name that a client gives to the target that serves it. */
#ifndef WEIR_GATEWAY_ROUTING_H
#define WEIR_GATEWAY_ROUTING_H

#include "config/config.h"
#include "observe/trace.h"
#include "policy/account.h"
#include "wire/http.h"

/* What routing reads of a request's head: the head itself while that lasts, or else what heading_keep wrote.
 */
struct heading {
    const struct http_reader *head;
    struct str path, kept;
};

/* The first of that name; its `at` is NULL if there is none. */
struct str heading_header(const struct heading *heading, struct str name);

/* Writes all of that name to an empty buffer, as one list. */
void heading_join(const struct heading *heading, struct str name, struct buf *out);

/* Takes note of the headers that say what trace it came by, and appends those that go on unchanged. */
void heading_read_trace(const struct heading *heading, struct trace *trace, struct buf *passed);

/* Appends the headers that routing, the cache and tracing would look at, as lines. */
void heading_keep(const struct http_reader *head, const struct config *config, struct buf *out);

/* `key` is NULL for the admin, who sees every model. An unknown name fails with the nearest ones. */
const struct model *routing_find_model(const struct config *config, struct account *key, struct str name,
                                       struct fault *fault);

/* The first rule that matches, or NULL. `head` may be NULL, for a call that came by no request. */
const struct routing_rule *routing_find_rule(const struct config *config, const struct account *key,
                                             struct str model, const struct heading *heading);

/* A number that all the turns of one conversation share, and which is never 0. */
uint64_t routing_conversation(const struct json *body, const struct account *key,
                              const struct heading *heading);

/* The model that the key's project would be moved to from this one, and at what share of its budget; or NULL.
 */
const struct model *routing_cheaper_model(const struct config *config, struct account *key,
                                          const struct model *model, int64_t *at);

#endif
