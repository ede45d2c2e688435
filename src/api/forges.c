/* A forge's delivery, in order: check its signature, read it, find the key that pays, store it, answer. */
#include "api/petition.h"
#include "base/log.h"
#include "forge/records.h"
#include "jobs/event.h"

struct delivery {
    struct petition petition;
    struct errand errand;
    struct str project, key, model;
    struct push push;
    struct account *account;
    struct fault fault;
};

static void write_answer(struct inquiry *inquiry, const char *status, int64_t job) {
    json_open(&inquiry->out, NULL, '{');
    json_put_text(&inquiry->out, "status", str_from(status));
    json_put_optional_text(&inquiry->out, "job_id",
                           job ? str_from(id_format_as(JOB_PREFIX, job).text) : STR(""));
    json_close(&inquiry->out, '}');
}

/* A delivery is known by what it says, since its id is not signed and a resent one may have another. */
static bool store_and_answer(struct inquiry *inquiry, struct fault *fault) {
    const struct delivery *delivery = CONTAINER_OF(inquiry, struct delivery, petition.inquiry);
    struct str forge = inquiry->names[0];
    bool is_same;
    int64_t known = pushes_find(inquiry->keeper, forge, &delivery->push, &is_same);
    if (known) {
        write_answer(inquiry, is_same ? "duplicate" : "outdated", known);
        return true;
    }
    struct buf path = {0}, body = {0};
    buf_printf(&path, FORGE_PATH "%s", forge.at);
    push_write(&delivery->push, &body);
    struct job job = {.kind = JOB_REVIEW, .name = delivery->model};
    struct form form = {
        .path = buf_str(&path), .tag = str_from(delivery->push.repository), .body = buf_str(&body)};
    bool ok = (!(path.failure || body.failure) || FAIL_NO_MEMORY(fault)) &&
              jobs_submit(inquiry->keeper, delivery->account, &(struct wishes){.priority = USUAL_PRIORITY},
                          &form, &job, fault);
    if (ok) {
        pushes_add(inquiry->keeper, forge, &delivery->push, job.id);
        inquiry->status = 202;
        write_answer(inquiry, "queued", job.id);
    }
    buf_release(&path);
    buf_release(&body);
    return ok;
}

/* On the clerk's thread. The key may be one that the admin API made, so no check of the config could find it.
 */
static void find_key(struct errand *errand) {
    struct delivery *delivery = CONTAINER_OF(errand, struct delivery, errand);
    const struct member *key = roster_find(&delivery->petition.inquiry.gateway->roster, delivery->project,
                                           delivery->key, &delivery->fault);
    if (key && key_status_of(key) == KEY_ACTIVE) {
        delivery->account = key->account;
        return;
    }
    LOG(LOG_WARN, "the forge \"%s\" has no key to pay with: %s", delivery->petition.inquiry.names[0].at,
        key ? "it is revoked, expired or dormant" : delivery->fault.message);
    fault_set(&delivery->fault, FAULT_FORBIDDEN, NULL,
              "The key that pays for this forge is not in use. Weir's log says why.");
}

static void on_key_found(struct errand *errand) {
    struct delivery *delivery = CONTAINER_OF(errand, struct delivery, errand);
    delivery->petition.chore.crew->pending--;
    delivery->petition.chore.project = delivery->account;
    if (delivery->account)
        petition_send(&delivery->petition, store_and_answer);
    else
        petition_refuse(&delivery->petition, &delivery->fault);
}

/* `push` is left without a number if there is nothing to review. */
static bool read_delivery(struct delivery *delivery, const struct forge *forge, struct fault *fault) {
    struct client *client = delivery->petition.client;
    const struct http_reader *head = &client->exchange.request;
    const struct forge_api *api = forge_api_of(forge);
    struct str body = buf_str(&delivery->petition.body);
    if (!api->is_authentic(head, body, forge->webhook_secret))
        return FAIL(fault, FAULT_BAD_KEY, "The delivery does not have this forge's signature or token.");
    if (!str_equal(str_trim(http_header(head, api->event_header)), api->event))
        return true;
    const struct json *payload =
        body.len ? json_read(client_crew(client)->json, body, JSON_REPLY_LIMITS, fault) : NULL;
    if (!payload)
        return FAIL(fault, FAULT_BAD_JSON,
                    "The delivery is not JSON. Give the webhook the content type application/json.");
    if (!api->wants_review(payload))
        return true;
    if (!api->read_push(payload, &delivery->push))
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "The delivery's repository, number, commit or time is missing or malformed.");
    if (!forge_allows(forge, str_from(delivery->push.repository)))
        delivery->push.number = 0;
    return true;
}

static bool keep_names(struct delivery *delivery, const struct config *config, const struct forge *forge,
                       struct fault *fault) {
    struct arena *arena = &delivery->petition.inquiry.arena;
    delivery->project = arena_copy(arena, forge->project);
    delivery->key = arena_copy(arena, forge->key);
    delivery->model = arena_copy(arena, forge->model.len ? forge->model : config->review.model);
    return (delivery->project.at && delivery->key.at && delivery->model.at) || FAIL_NO_MEMORY(fault);
}

/* It is no error: GitLab turns off a webhook that keeps getting those. */
static bool answer_ignored(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    write_answer(inquiry, "ignored", 0);
    return true;
}

bool start_delivery(struct client *client, struct fault *fault) {
    struct delivery *delivery = petition_new(client, sizeof *delivery, fault);
    if (!delivery)
        return false;
    struct petition *petition = &delivery->petition;
    const struct config *config = station_view(client_station(client))->config;
    const struct forge *forge = config_find_forge(config, petition->inquiry.names[0]);
    if (!(forge || FAIL(fault, FAULT_NOT_FOUND, "There is no such forge in review.forges.")) ||
        !read_delivery(delivery, forge, fault) || !keep_names(delivery, config, forge, fault)) {
        petition_free(petition);
        return false;
    }
    buf_release(&petition->body);
    if (!delivery->push.number) {
        petition_send(petition, answer_ignored);
        return true;
    }
    delivery->errand = (struct errand){.run = find_key, .done = on_key_found};
    client_crew(client)->pending++; /* so that the loop outlasts the errand */
    port_send(client_station(client)->port, &delivery->errand);
    return true;
}
