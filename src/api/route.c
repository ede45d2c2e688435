#include "api/route.h"

static const struct route routes[] = {
    {HTTP_POST, STR_INIT("/v1/chat/completions"), PROJECT_KEY, .dialect = &chat_dialect},
    {HTTP_GET, STR_INIT("/v1/models"), ANY_KEY, .answer = answer_models},
    {HTTP_GET, STR_INIT("/v1/models/*"), ANY_KEY, .answer = answer_model},
    {HTTP_GET, STR_INIT("/v1/usage"), ANY_KEY, .answer = answer_usage, .needs_clerk = true},
    {HTTP_GET, STR_INIT("/v1/calls/*"), ANY_KEY, .answer = answer_call, .needs_clerk = true},
    {HTTP_GET, STR_INIT("/healthz"), ANYONE, .answer = answer_health},
    {HTTP_GET, STR_INIT("/readyz"), ANYONE, .answer = answer_readiness},
};

static bool has_name(const struct route *route) {
    return route->path.at[route->path.len - 1] == '*';
}

static bool matches(const struct route *route, struct str path) {
    if (!has_name(route))
        return str_equal(route->path, path);
    return path.len >= route->path.len &&
           str_starts_with(path, (struct str){route->path.at, route->path.len - 1});
}

struct str route_name(const struct route *route, struct str path) {
    return str_after(path, route->path.len - has_name(route));
}

const struct route *route_find(llhttp_method_t method, struct str path, const struct route **allowed,
                               struct fault *fault) {
    *allowed = NULL;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (!matches(route, path))
            continue;
        if (route->method == (method == HTTP_HEAD ? HTTP_GET : method))
            return route;
        *allowed = route;
    }
    if (*allowed) {
        fault_set(fault, FAULT_BAD_METHOD, NULL, "%.*s takes %s, not %s.", STR_SHOWN(path),
                  llhttp_method_name((*allowed)->method), llhttp_method_name(method));
        return NULL;
    }
    struct nearest nearest = {.word = path};
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        nearest_consider(&nearest, routes[i].path);
    fault_set(fault, FAULT_NOT_FOUND, NULL, "There is nothing at %.*s. The nearest route is %.*s.",
              STR_SHOWN(path), STR_SHOWN(nearest.best));
    return NULL;
}

struct str inquiry_parameter(struct inquiry *inquiry, const char *name) {
    struct buf value = {0};
    return url_query_value(inquiry->query, str_from(name), &value) ? arena_keep(&inquiry->arena, &value)
                                                                   : (struct str){0};
}
