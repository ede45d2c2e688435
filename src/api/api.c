/* From a request's head to whatever answers it: route, authenticate, dispatch. */
#include "api/api.h"

#include <stdlib.h>

#include "api/client.h"
#include "api/ordering.h"
#include "api/petition.h"
#include "batch/file.h"
#include "jobs/run.h"

/* A request that will be refused is read to its end if it is this small, so that its connection can be kept.
 */
enum {
    FORGIVEN_BODY_BYTES = 8 * 1024
};

enum {
    FORM_BYTES = 64 * 1024, /* around an uploaded file */
    DELIVERY_BYTES = 2 * 1024 * 1024,
};

struct deferred_inquiry {
    struct errand errand;
    struct client *client; /* NULL once it has gone */
    const struct route *route;
    struct inquiry inquiry;
    struct fault fault;
    bool ok;
};

static struct client *client_of(struct exchange *exchange) {
    return CONTAINER_OF(exchange, struct client, exchange);
}

static void on_refuse(struct exchange *exchange, const struct fault *fault) {
    client_start_fault(client_of(exchange), fault);
    client_send_fault(client_of(exchange), fault);
}

static struct str bearer_of(const struct http_reader *request) {
    struct str value = http_header(request, STR("authorization"));
    return str_equal_nocase(str_take_until(&value, ' '), STR("bearer")) ? str_trim(value) : STR("");
}

static const struct credential *authenticate(struct client *client, struct fault *fault) {
    const struct roster *roster = &client_station(client)->gateway->roster;
    const struct http_reader *request = &client->exchange.request;
    const struct credential *credential = NULL;
    struct str bearer = bearer_of(request);
    if (bearer.len && (credential = roster_authenticate(roster, bearer, fault)))
        return credential;

    struct str key = http_header(request, STR("x-api-key"));
    key = key.len ? key : http_header(request, STR("x-goog-api-key"));
    if (key.len)
        return roster_authenticate(roster, key, fault);
    if (!bearer.len)
        fault_set(fault, FAULT_BAD_KEY, NULL,
                  "An API key is required. Send it as \"Authorization: Bearer KEY\" or \"x-api-key: KEY\".");
    return NULL;
}

static bool has_metrics_key(struct client *client) {
    const struct key *key = &station_view(client_station(client))->config->metrics;
    struct digest digest = digest_of(bearer_of(&client->exchange.request));
    return key->name.len && digest_equal(&digest, &key->digest);
}

static bool authorize(struct client *client, enum permission permission, struct fault *fault) {
    client->key = NULL;
    client->is_anonymous =
        permission == ANY_KEY_OR_TOKEN && str_find(http_target(&client->exchange.request), STR("token="));
    if (permission == ANYONE || client->is_anonymous ||
        (client->exchange.is_operator && permission != PROJECT_KEY))
        return true;
    const struct credential *credential = authenticate(client, fault);
    if (!credential && has_metrics_key(client))
        return permission == METRICS_KEY ||
               FAIL(fault, FAULT_FORBIDDEN, "The metrics key can only read /metrics.");
    if (!credential)
        return false;
    client->key = credential->key;
    if (permission == PROJECT_KEY && !client->key)
        return FAIL(fault, FAULT_FORBIDDEN,
                    "The admin key has no budget, so it cannot call models. Use a project's key.");
    return permission < METRICS_KEY || !client->key ||
           FAIL(fault, FAULT_FORBIDDEN, "This needs the %s key.",
                permission == METRICS_KEY ? "metrics" : "admin");
}

/* Or clients with no key could fill the memory that is kept for bodies. */
static bool check_body(const struct route *route, const struct http_reader *request, struct fault *fault) {
    bool may_be_large = http_is_chunked(request) || http_body_remaining(request) > FORGIVEN_BODY_BYTES;
    if (route->start == start_delivery &&
        (http_is_chunked(request) || http_body_remaining(request) > DELIVERY_BYTES))
        return FAIL(fault, FAULT_BODY_TOO_LARGE, "A delivery needs a Content-Length of at most %d.",
                    DELIVERY_BYTES);
    return route->method != HTTP_GET || !may_be_large ||
           FAIL(fault, FAULT_BODY_TOO_LARGE, "A GET takes no body.");
}

static bool check_role(struct client *client, const struct route *route, struct fault *fault) {
    bool is_for_operators =
        route->permission >= METRICS_KEY || (route->permission == ANYONE && !route->start);
    return client_station(client)->gateway->first_config->role != ROLE_WORKER || is_for_operators ||
           client->exchange.is_operator ||
           FAIL(fault, FAULT_NOT_FOUND,
                "This node only runs jobs. Send requests to one whose role is api or both.");
}

/* Sets the client's route if the request may go on. If not, and `refuses`, it answers. */
static void admit_head(struct client *client, bool refuses) {
    const struct http_reader *request = &client->exchange.request;
    struct str target = http_target(request);
    struct str path = str_take_until(&target, '?');
    struct fault fault;
    const struct route *route = route_find(request->parser.method, path, &fault);
    client->dialect = route && route->dialect                              ? route->dialect
                      : http_header(request, STR("anthropic-version")).len ? &messages_dialect
                                                                           : NULL;
    client->route = route && check_role(client, route, &fault) &&
                            authorize(client, route->permission, &fault) && check_body(route, request, &fault)
                        ? route
                        : NULL;
    if (client->route || !refuses)
        return;
    struct buf *head = client_start_fault(client, &fault);
    if (fault.kind == FAULT_BAD_METHOD) {
        buf_append(head, STR("allow: "));
        route_list_methods(head, path);
        buf_append(head, STR("\r\n"));
    }
    client_send_fault(client, &fault);
}

static void on_head(struct exchange *exchange) {
    const struct http_reader *request = &exchange->request;
    struct client *client = client_of(exchange);
    struct fault fault;
    admit_head(client, http_is_chunked(request) || http_body_remaining(request) > FORGIVEN_BODY_BYTES);
    if (client->route && client->route->start == start_upload && client->key &&
        !exchange_spool(exchange, client_crew(client)->keeper->files_dir, MOST_FILE_BYTES + FORM_BYTES,
                        &client->key->parent->uploads, &fault))
        on_refuse(exchange, &fault);
}

static void on_inquiry_audit(struct errand *errand) {
    struct deferred_inquiry *deferred = CONTAINER_OF(errand, struct deferred_inquiry, errand);
    deferred->ok = inquiry_audit(&deferred->inquiry, &deferred->fault);
}

static void on_inquiry_run(struct errand *errand) {
    struct deferred_inquiry *deferred = CONTAINER_OF(errand, struct deferred_inquiry, errand);
    if (deferred->inquiry.is_abandoned)
        return;
    deferred->ok = inquiry_answer(&deferred->inquiry, deferred->route, &deferred->fault);
    if (deferred->ok && deferred->inquiry.audit)
        errand->audit = on_inquiry_audit;
}

static void on_inquiry_done(struct errand *errand) {
    struct deferred_inquiry *deferred = CONTAINER_OF(errand, struct deferred_inquiry, errand);
    struct inquiry *inquiry = &deferred->inquiry;
    struct client *client = deferred->client;
    if (client)
        client->waiting_for = NULL;
    if (client && deferred->ok) {
        buf_append(client_answer(client, inquiry->status, STR("application/json")),
                   STR("cache-control: no-store\r\n"));
        exchange_send(&client->exchange, buf_str(&inquiry->out));
    } else if (client) {
        on_refuse(&client->exchange, &deferred->fault);
    }
    inquiry_fini(inquiry);
    free(deferred);
}

static bool start_inquiry(struct client *client, struct fault *fault) {
    struct station *station = client_station(client);
    struct deferred_inquiry *deferred = calloc(1, sizeof *deferred);
    if (!deferred)
        return FAIL_NO_MEMORY(fault);
    deferred->errand = (struct errand){.run = on_inquiry_run, .done = on_inquiry_done};
    deferred->client = client;
    deferred->route = client->route;

    deferred->inquiry = (struct inquiry){
        .gateway = station->gateway, .key = client->key, .is_operators = client->exchange.is_operator};
    if (inquiry_init(&deferred->inquiry, client->route, http_target(&client->exchange.request),
                     buf_str(&client->exchange.body), &deferred->fault)) {
        if (client->route->needs_clerk) {
            client->waiting_for = deferred;
            port_send(station->port, &deferred->errand);
            return true;
        }
        deferred->inquiry.config = station_view(station)->config;
        on_inquiry_run(&deferred->errand);
    }
    on_inquiry_done(&deferred->errand);
    return true;
}

static void on_request(struct exchange *exchange) {
    struct client *client = client_of(exchange);
    struct fault fault;
    if (!client->route)
        admit_head(client, true);
    const struct route *route = client->route;
    if (route && !(route->dialect ? client_start_call
                   : route->start ? route->start
                                  : start_inquiry)(client, &fault))
        on_refuse(exchange, &fault);
}

static void on_drained(struct exchange *exchange) {
    struct client *client = client_of(exchange);
    if (client->petition)
        petition_resume(client->petition);
    else
        call_resume(client->sink.call);
}

static void on_abandoned(struct exchange *exchange) {
    struct client *client = client_of(exchange);
    if (client->sink.call)
        call_abandon(client->sink.call);
    if (client->petition)
        petition_abandon(client->petition);
    if (client->waiting_for) {
        client->waiting_for->client = NULL;
        client->waiting_for->inquiry.is_abandoned = true;
    }
}

static struct station *station_of(struct server *server) {
    return &CONTAINER_OF(server, struct worker, server)->station;
}

static struct crew *crew_of(struct server *server) {
    return &CONTAINER_OF(server, struct worker, server)->crew;
}

static bool start_worker(struct server *server, struct loop *loop, size_t index, void *context,
                         struct fault *fault) {
    static const struct server_handler handler = {
        sizeof(struct client), on_head, on_request, on_refuse, on_drained, on_abandoned};
    struct keeper *keeper = context;
    struct gateway *gateway = keeper->gateway;
    server_init(server, loop, &gateway->site, &handler);
    if (!station_open(station_of(server), gateway, loop, index, fault) ||
        !crew_open(crew_of(server), keeper, station_of(server), index, fault))
        return false;
    if (index == 0)
        watch_start(&CONTAINER_OF(server, struct worker, server)->watch, station_of(server));
    return true;
}

static bool worker_is_busy(struct server *server) {
    return crew_is_busy(crew_of(server)) || station_is_busy(station_of(server));
}

static void abort_worker(struct server *server) {
    call_abort_all(station_of(server));
    runs_abort(crew_of(server));
}

static void stop_worker(struct server *server) {
    watch_stop(&CONTAINER_OF(server, struct worker, server)->watch);
    crew_close(crew_of(server));
    station_close(station_of(server));
}

static void drain_worker(struct server *server) {
    keeper_drain(crew_of(server)->keeper);
    store_stop_audits(station_of(server)->gateway->store);
}

const struct service_ops api_service = {sizeof(struct worker), start_worker, worker_is_busy,
                                        abort_worker,          stop_worker,  drain_worker};
