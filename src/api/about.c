/* What the gateway says of itself: its health and its models. */
#include "api/route.h"
#include "gateway/routing.h"

bool answer_health(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    buf_append(&inquiry->out, STR("{\"status\":\"ok\"}"));
    return true;
}

bool answer_readiness(struct inquiry *inquiry, struct fault *fault) {
    if (!store_is_ready(inquiry->gateway->store))
        return FAIL(fault, FAULT_STORE, "Weir cannot record spending just now. Its log says why.");
    return answer_health(inquiry, fault);
}

static void write_model(struct buf *out, const struct model *model) {
    json_open(out, NULL, '{');
    json_put_text(out, "id", model->name);
    json_put_text(out, "object", STR("model"));
    json_put_count(out, "created", 0);
    json_put_text(out, "owned_by", STR("weir"));
    json_close(out, '}');
}

bool answer_models(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    struct buf *out = &inquiry->out;
    json_open(out, NULL, '{');
    json_put_text(out, "object", STR("list"));
    json_open(out, "data", '[');
    ARRAY_EACH (model, inquiry->gateway->config->models)
        if (account_allows_model(inquiry->key, model->name))
            write_model(out, model);
    json_close(out, ']');
    json_close(out, '}');
    return true;
}

bool answer_model(struct inquiry *inquiry, struct fault *fault) {
    const struct model *model =
        routing_find_model(inquiry->gateway->config, inquiry->key, inquiry->names[0], fault);
    if (model)
        write_model(&inquiry->out, model);
    return model;
}
