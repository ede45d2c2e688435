/* What is in the cache, and purging it. */
#include "api/route.h"
#include "cache/shadow.h"

/* A project's key reaches only that project's entries. */
static bool read_scope(struct inquiry *inquiry, struct cache_scope *scope, struct fault *fault) {
    static const struct setting parameters[] = {
        {"project", SETTING_NAME, .at = offsetof(struct cache_scope, project)},
        {"model", SETTING_NAME, .at = offsetof(struct cache_scope, model)},
        {0},
    };
    if (str_trim(inquiry->body).len >
        strlen("{}")) /* lest a scope named there be missed, and all be purged */
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "This takes no body. Name a project or a model in the query, as ?project=NAME.");
    if (!inquiry_read_query(inquiry, parameters, scope, fault))
        return false;
    if (inquiry->key && scope->project.len && !str_equal(scope->project, inquiry->key->parent->name))
        return FAIL(fault, FAULT_FORBIDDEN, "A project's key reaches only that project's cache.");
    scope->project = inquiry->key ? inquiry->key->parent->name : scope->project;
    return gateway_open_cache(inquiry->gateway, fault);
}

static void open_census(struct buf *out, struct cache_census census) {
    json_open(out, NULL, '{');
    json_put_count(out, "entries", census.entries);
    json_put_count(out, "vectors", census.vectors);
    json_put_count(out, "bytes", census.bytes);
}

bool answer_cache(struct inquiry *inquiry, struct fault *fault) {
    struct cache_scope scope = {0};
    if (!read_scope(inquiry, &scope, fault))
        return false;
    open_census(&inquiry->out, cache_count(inquiry->gateway->cache, scope));
    bool ok = shadow_report(inquiry->gateway->cache, scope, &inquiry->out, fault);
    json_close(&inquiry->out, '}');
    return ok;
}

bool purge_cache(struct inquiry *inquiry, struct fault *fault) {
    struct cache_scope scope = {0};
    struct cache_census removed;
    if (!read_scope(inquiry, &scope, fault) || !cache_purge(inquiry->gateway->cache, scope, &removed, fault))
        return false;
    open_census(&inquiry->out, removed);
    json_close(&inquiry->out, '}');
    return true;
}
