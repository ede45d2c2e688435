#include "api/route.h"
#include "api/console.h"
#include "api/petition.h"
#include "observe/audit.h"

enum {
    MOST_TRIES = 20 /* of a change that another node gets in ahead of */
};

#define ADMIN(method, path, function) \
    { method, STR_INIT("/admin" path), ADMIN_KEY, .answer = (function), .needs_clerk = true }

#define KEPT(method, path, function) \
    { method, STR_INIT("/v1" path), ANY_KEY, .answer = (function), .start = petition_start }

static const struct route routes[] = {
    {HTTP_POST, STR_INIT("/v1/chat/completions"), PROJECT_KEY, .dialect = &chat_dialect},
    {HTTP_POST, STR_INIT("/v1/responses"), PROJECT_KEY, .dialect = &responses_dialect},
    {HTTP_POST, STR_INIT("/v1/messages"), PROJECT_KEY, .dialect = &messages_dialect},
    {HTTP_POST, STR_INIT("/v1/embeddings"), PROJECT_KEY, .dialect = &embeddings_dialect},
    {HTTP_POST, STR_INIT("/v1/messages/count_tokens"), PROJECT_KEY, &messages_dialect,
     .action = ACTION_COUNT},
    {HTTP_POST, STR_INIT("/v1/responses/input_tokens"), PROJECT_KEY, &responses_dialect,
     .action = ACTION_COUNT},
    {HTTP_POST, STR_INIT("/v1/responses/compact"), PROJECT_KEY, &responses_dialect, .action = ACTION_COMPACT},
    {HTTP_POST, STR_INIT("/v1beta/models/**"), PROJECT_KEY, .dialect = &gemini_dialect},
    {HTTP_POST, STR_INIT("/v1/models/**"), PROJECT_KEY, .dialect = &gemini_dialect},
    {HTTP_GET, STR_INIT("/v1/models"), ANY_KEY, .answer = answer_models},
    {HTTP_GET, STR_INIT("/v1/models/**"), ANY_KEY, .answer = answer_model},
    {HTTP_GET, STR_INIT("/v1/usage"), ANY_KEY, .answer = answer_usage, .needs_clerk = true},
    {HTTP_GET, STR_INIT("/v1/calls/*"), ANY_KEY, .answer = answer_call, .needs_clerk = true},
    {HTTP_DELETE, STR_INIT("/v1/cache"), PROJECT_KEY, .answer = purge_cache, .needs_clerk = true},
    {HTTP_GET, STR_INIT("/metrics"), METRICS_KEY, .start = start_scrape},
    {HTTP_GET, STR_INIT("/healthz"), ANYONE, .answer = answer_health},
    {HTTP_GET, STR_INIT("/readyz"), ANYONE, .answer = answer_readiness},

    KEPT(HTTP_GET, "/jobs", answer_jobs),
    KEPT(HTTP_GET, "/jobs/*", answer_job),
    {HTTP_GET, STR_INIT("/v1/jobs/*/events"), ANY_KEY_OR_TOKEN, .answer = answer_events,
     .start = petition_start},
    KEPT(HTTP_POST, "/jobs/*/token", issue_token),
    KEPT(HTTP_POST, "/jobs/*/cancel", cancel_job),
    KEPT(HTTP_POST, "/jobs/*/retry", retry_job),
    KEPT(HTTP_GET, "/responses/*", answer_response),
    KEPT(HTTP_POST, "/responses/*/cancel", cancel_response),
    {HTTP_POST, STR_INIT("/v1/files"), PROJECT_KEY, .start = start_upload},
    KEPT(HTTP_GET, "/files", answer_files),
    KEPT(HTTP_GET, "/files/*", answer_file),
    KEPT(HTTP_DELETE, "/files/*", remove_file),
    KEPT(HTTP_GET, "/files/*/content", answer_file_content),
    {HTTP_POST, STR_INIT("/v1/batches"), PROJECT_KEY, .start = start_batch},
    KEPT(HTTP_GET, "/batches", answer_batches),
    KEPT(HTTP_GET, "/batches/*", answer_batch),
    KEPT(HTTP_POST, "/batches/*/cancel", cancel_batch),

    {HTTP_POST, STR_INIT("/reviews"), PROJECT_KEY, .start = start_review},
    {HTTP_GET, STR_INIT("/reviews/stream"), ANY_KEY_OR_TOKEN, .answer = answer_events,
     .start = petition_start},
    {HTTP_GET, STR_INIT("/reviews/stream/*"), ANY_KEY_OR_TOKEN, .answer = answer_events,
     .start = petition_start},
    {HTTP_GET, STR_INIT("/reviews/quality"), ANY_KEY, .answer = answer_quality, .start = petition_start},
    {HTTP_GET, STR_INIT("/reviews/*"), ANY_KEY, .answer = answer_review, .start = petition_start},
    {HTTP_POST, STR_INIT("/reviews/*/findings/*"), ANY_KEY, .answer = mark_finding, .start = petition_start},
    {HTTP_POST, STR_INIT("/forges/*"), ANYONE, .start = start_delivery},

    {HTTP_GET, STR_INIT("/admin/targets"), ADMIN_KEY, .answer = answer_targets},
    ADMIN(HTTP_POST, "/reload", reload_config),
    ADMIN(HTTP_GET, "/gateway", answer_member),
    ADMIN(HTTP_PATCH, "/gateway", change_member),
    ADMIN(HTTP_GET, "/projects", answer_projects),
    ADMIN(HTTP_POST, "/projects", add_project),
    ADMIN(HTTP_GET, "/projects/*", answer_member),
    ADMIN(HTTP_PATCH, "/projects/*", change_member),
    ADMIN(HTTP_DELETE, "/projects/*", remove_member),
    ADMIN(HTTP_GET, "/keys", answer_keys),
    ADMIN(HTTP_GET, "/projects/*/keys", answer_keys),
    ADMIN(HTTP_POST, "/projects/*/keys", add_key),
    ADMIN(HTTP_GET, "/projects/*/keys/*", answer_member),
    ADMIN(HTTP_PATCH, "/projects/*/keys/*", change_member),
    ADMIN(HTTP_DELETE, "/projects/*/keys/*", remove_member),
    ADMIN(HTTP_POST, "/projects/*/keys/*/rotate", rotate_key),
    ADMIN(HTTP_POST, "/projects/*/keys/*/revoke", revoke_key),
    ADMIN(HTTP_GET, "/cache", answer_cache),
    ADMIN(HTTP_DELETE, "/cache", purge_cache),
    ADMIN(HTTP_GET, "/spend", answer_spend),
    ADMIN(HTTP_GET, "/calls", answer_calls),
    ADMIN(HTTP_GET, "/latency", answer_latency),
    ADMIN(HTTP_GET, "/anomalies", answer_anomalies),
    ADMIN(HTTP_GET, "/unsettled", answer_unsettled),
    ADMIN(HTTP_POST, "/unsettled/void", void_unsettled),
    ADMIN(HTTP_POST, "/unsettled/estimate", estimate_unsettled),

    {HTTP_GET, STR_INIT("/"), ANYONE, .start = send_console_file},
    {HTTP_GET, STR_INIT("/console/*"), ANYONE, .start = send_console_file},
};

static bool matches(struct str pattern, struct str path, struct str names[2]) {
    for (const char *star; (star = memchr(pattern.at, '*', pattern.len)); names++) {
        if (!str_take_prefix(&path, str_between(pattern.at, star)) || path.len == 0 || path.at[0] == '/')
            return false;
        bool takes_rest = star[1] == '*';
        const char *slash = takes_rest ? NULL : str_find(path, STR("/"));
        *names = slash ? str_between(path.at, slash) : path;
        path = str_after(path, names->len);
        pattern = str_between(star + 1 + takes_rest, str_end(pattern));
    }
    return str_equal(pattern, path);
}

void route_list_methods(struct buf *out, struct str path) {
    const char *joint = "";
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (matches(route->path, path, (struct str[2]){0})) {
            buf_printf(out, "%s%s", joint, llhttp_method_name(route->method));
            joint = ", ";
        }
    }
}

const struct route *route_find(llhttp_method_t method, struct str path, struct fault *fault) {
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (route->method == (method == HTTP_HEAD ? HTTP_GET : method) &&
            matches(route->path, path, (struct str[2]){0}))
            return route;

    struct buf methods = {0};
    struct nearest nearest = {.word = path};
    route_list_methods(&methods, path);
    for (size_t i = 0; i < COUNT_OF(routes) && !methods.len; i++)
        if (routes[i].start != send_console_file) /* or "/" would be nearest to every short path */
            nearest_consider(&nearest, routes[i].path);
    if (methods.len)
        fault_set(fault, FAULT_BAD_METHOD, NULL, "%.*s takes %.*s, not %s.", STR_SHOWN(path),
                  STR_SHOWN(buf_str(&methods)), llhttp_method_name(method));
    else
        fault_set(fault, FAULT_NOT_FOUND, NULL, "There is nothing at %.*s. The nearest route is %.*s.",
                  STR_SHOWN(path), STR_SHOWN(nearest.best));
    buf_release(&methods);
    return NULL;
}

bool inquiry_init(struct inquiry *inquiry, const struct route *route, struct str target, struct str body,
                  struct fault *fault) {
    struct str names[2] = {0};
    if (route->method != HTTP_GET) {
        struct buf action = {0};
        buf_printf(&action, "%s %.*s", llhttp_method_name(route->method), (int)target.len, target.at);
        if (!(inquiry->action = arena_keep(&inquiry->arena, &action)).at)
            return FAIL_NO_MEMORY(fault);
    }
    matches(route->path, str_take_until(&target, '?'), names);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buf name = {0};
        url_decode(&name, names[i]);
        inquiry->names[i] = arena_keep(&inquiry->arena, &name);
    }
    inquiry->query = arena_copy(&inquiry->arena, target);
    inquiry->body = arena_copy(&inquiry->arena, body);
    inquiry->status = 200;
    return (inquiry->names[0].at && inquiry->names[1].at && inquiry->query.at && inquiry->body.at) ||
           FAIL_NO_MEMORY(fault);
}

void inquiry_record(const struct inquiry *inquiry) {
    const struct account *key = inquiry->key;
    struct buf actor = {0};
    if (key)
        buf_printf(&actor, "%.*s/%.*s", (int)key->parent->name.len, key->parent->name.at, (int)key->name.len,
                   key->name.at);
    else
        buf_append(&actor, inquiry->is_operators ? STR("command") : STR("admin_key"));
    audit_change(inquiry->gateway->data_dir,
                 &(struct admin_change){buf_str(&actor), inquiry->action, inquiry->body});
    buf_release(&actor);
}

/* In a cluster, an answer is given on what every node has done, and a change is in force on them all by then.
 */
static bool answer_as_clerk(struct inquiry *inquiry, const struct route *route, struct fault *fault) {
    struct store *store = inquiry->gateway->store;
    for (int tries = 1; !store_catch_up(store, fault) || !route->answer(inquiry, fault); tries++) {
        if (fault->kind != FAULT_STORE_IN_USE || tries == MOST_TRIES)
            return false;
        inquiry->out.len = 0;
    }
    if (route->method == HTTP_GET)
        return true;
    inquiry_record(inquiry);
    if (store_catch_up(store, &(struct fault){0}))
        store_await_peers(store);
    return true;
}

bool inquiry_answer(struct inquiry *inquiry, const struct route *route, struct fault *fault) {
    return (route->needs_clerk ? answer_as_clerk(inquiry, route, fault) : route->answer(inquiry, fault)) &&
           (!inquiry->out.failure || FAIL_NO_MEMORY(fault));
}

static bool read_ledger(void *context, struct ledger *ledger, struct fault *fault) {
    struct inquiry *inquiry = context;
    return inquiry->audit(inquiry, ledger, fault) && (!inquiry->out.failure || FAIL_NO_MEMORY(fault));
}

bool inquiry_audit(struct inquiry *inquiry, struct fault *fault) {
    return store_audit(inquiry->gateway->store, (struct audit){read_ledger, inquiry, &inquiry->is_abandoned},
                       fault);
}

void inquiry_fini(struct inquiry *inquiry) {
    buf_release(&inquiry->out);
    buf_release(&inquiry->headers);
    arena_release(&inquiry->arena);
}

bool inquiry_read_query(struct inquiry *inquiry, const struct setting *parameters, void *object,
                        struct fault *fault) {
    struct settings_reader reader = {.arena = &inquiry->arena, .fault = fault};
    const struct node *query = node_from_query(&inquiry->arena, inquiry->query);
    return query ? settings_read(&reader, &(struct section){.settings = parameters}, query, object)
                 : FAIL_NO_MEMORY(fault);
}
