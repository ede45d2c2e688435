/* Taking an order in: read it, and route it. */
#include "gateway/intake.h"

#include <sys/param.h>

#include "base/random.h"
#include "base/utf8.h"
#include "gateway/tracing.h"

static bool read_body(struct call *call, struct fault *fault) {
    const struct config_server *server = &call->brief.view->config->server;
    struct json_limits limits = {(size_t)server->max_json_depth, (size_t)server->max_json_values};
    struct asking *asking = &call->brief.asking;
    asking->tree =
        json_read(call->brief.station->loop->json, str_skip_bom(buf_str(&call->body)), limits, fault);
    return asking->tree &&
           dialect_read_request(asking->dialect, asking->tree, &call->arena, &asking->request, fault);
}

static bool read_request(struct call *call, const struct order *order, struct fault *fault) {
    struct asking *asking = &call->brief.asking;
    asking->dialect = order->dialect;
    asking->is_beta = order->is_beta;
    asking->request.action = order->action;
    asking->request.has_long_window = order->headers.len && str_find(order->headers, STR("context-1m"));
    if ((order->headers.len && !(asking->headers = arena_copy(&call->arena, order->headers)).at) ||
        (order->model.len && !(asking->request.model = arena_copy(&call->arena, order->model)).at))
        return FAIL_NO_MEMORY(fault);
    return read_body(call, fault);
}

/* The caller's own words are copied, since they must outlast the request. One that is too long is cut short.
 */
static bool keep_label(struct call *call, struct str *kept, struct str text, struct fault *fault) {
    if (text.len == 0)
        return true;
    if (!utf8_is_valid(text))
        return FAIL(fault, FAULT_BAD_REQUEST, "The headers x-weir-tag and x-weir-user must be UTF-8.");
    return (*kept = arena_copy(&call->arena, utf8_beginning(text, LABEL_PART_BYTES))).at ||
           FAIL_NO_MEMORY(fault);
}

static bool befalls(struct call *call, int64_t share) {
    return (int64_t)random_below(&call->brief.station->random, WHOLE_SHARE) < share;
}

static bool route(struct call *call, const struct order *order, struct fault *fault) {
    struct brief *brief = &call->brief;
    struct itinerary *itinerary = &brief->itinerary;
    const struct config *config = brief->view->config;
    const struct request *request = &brief->asking.request;
    const struct routing_rule *rule = itinerary->rule =
        routing_find_rule(config, brief->key, request->model, &order->heading);
    if (!(call->model = routing_find_model(config, brief->key,
                                           rule && rule->model ? rule->model->name : request->model, fault)))
        return false;
    itinerary_plan(itinerary, call->model, brief->key);
    if (can_translate(brief->asking.dialect, &chat_dialect) && !relics_bind(request->relics))
        call->cheaper = routing_cheaper_model(config, brief->key, call->model, &call->downgrade_at);
    for (size_t i = 0; i < itinerary->stage_count && !itinerary->conversation; i++)
        if (itinerary->stages[i].model->has_affinity)
            itinerary->conversation = routing_conversation(brief->asking.tree, brief->key, &order->heading);

    int64_t overall_ms = itinerary_timeouts(itinerary, call->model).overall_ms;
    call->has_callers_deadline = order->timeout_ms && (!overall_ms || order->timeout_ms < overall_ms);
    overall_ms = call->has_callers_deadline ? order->timeout_ms : overall_ms;
    brief->deadline_ms = overall_ms ? call->started_ms + overall_ms : NEVER;
    if (brief->purpose >= PURPOSE_TRIAL)
        return true;
    if (rule && rule->fault.delay_ms && befalls(call, rule->fault.delay_share))
        call->injected |= INJECTED_DELAY;
    if (rule && rule->fault.abort_status != UNSET && befalls(call, rule->fault.abort_share))
        call->injected |= INJECTED_ABORT;
    return true;
}

/* The operator chose the model, so no rule, list of a key's or fallback may change it. */
static bool route_as_told(struct call *call, const struct order *order, struct fault *fault) {
    struct brief *brief = &call->brief;
    if (!(call->model = routing_find_model(brief->view->config, NULL, brief->asking.request.model, fault)))
        return false;
    itinerary_plan(&brief->itinerary, call->model, brief->key);
    brief->itinerary.stage_count = 1;
    brief->deadline_ms = call->started_ms + order->timeout_ms;
    return true;
}

static bool read_trace(struct call *call, const struct order *order, struct fault *fault) {
    struct asking *asking = &call->brief.asking;
    const struct config_traces *settings = &call->brief.view->config->traces;
    struct buf passed = {0};
    heading_read_trace(&order->heading, &asking->trace, &passed);
    if (settings->collector.url.len && order->purpose < PURPOSE_TRIAL)
        trace_sample(&asking->trace, settings->sample, &call->brief.station->random);
    return (!passed.len && !passed.failure) ||
           (asking->trace_headers = arena_keep(&call->arena, &passed)).at || FAIL_NO_MEMORY(fault);
}

bool intake_read(struct call *call, const struct order *order, struct fault *fault) {
    struct brief *brief = &call->brief;
    return read_request(call, order, fault) && read_trace(call, order, fault) &&
           keep_label(call, &brief->tag, order->tag, fault) &&
           keep_label(call, &brief->user, order->user.len ? order->user : brief->asking.request.user,
                      fault) &&
           (order->is_weirs_own ? route_as_told(call, order, fault)
                                : route(call, order, fault) &&
                                      recall_new(brief, call->model, &order->heading, &call->recall, fault));
}

bool intake_read_again(struct call *call, struct buf *body, struct fault *fault) {
    struct asking *asking = &call->brief.asking;
    buf_release(&call->body);
    call->body = *body;
    asking->request = (struct request){.action = asking->request.action};
    bool ok = (!body->failure || FAIL_NO_MEMORY(fault)) && read_body(call, fault);
    asking->tree = NULL;
    return ok;
}
