/* What the gateway says of itself: its health and its models. */
#include "api/route.h"
#include "gateway/routing.h"

bool answer_health(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    buf_append(&inquiry->out, STR("{\"status\":\"ok\"}"));
    return true;
}

bool answer_readiness(struct inquiry *inquiry, struct fault *fault) {
    if (inquiry->gateway->is_leaving)
        return FAIL(fault, FAULT_STOPPING, "Weir is stopping.");
    if (!store_is_ready(inquiry->gateway->store))
        return FAIL(fault, FAULT_STORE, "Weir cannot record spending just now. Its log says why.");
    return answer_health(inquiry, fault);
}

/* With the members that OpenAI's SDKs want, and then Anthropic's. */
static void write_model(struct buf *out, const struct model *model) {
    json_open(out, NULL, '{');
    json_put_text(out, "id", model->name);
    json_put_text(out, "object", STR("model"));
    json_put_count(out, "created", 0);
    json_put_text(out, "owned_by", STR("weir"));
    json_put_text(out, "display_name", model->name);
    buf_append(out,
               STR(",\"type\":\"model\",\"created_at\":\"1970-01-01T00:00:00Z\",\"lifecycle\":\"active\""));
    json_close(out, '}');
}

bool answer_models(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    struct buf *out = &inquiry->out;
    json_open(out, NULL, '{');
    json_put_text(out, "object", STR("list"));
    json_open(out, "data", '[');
    struct str first = {0}, last = {0};
    ARRAY_EACH (model, inquiry->config->models) {
        if (!account_allows_model(inquiry->key, model->name))
            continue;
        write_model(out, model);
        last = model->name;
        first = first.len ? first : last;
    }
    json_close(out, ']');
    json_put_flag(out, "has_more", false);
    json_put_optional_text(out, "first_id", first);
    json_put_optional_text(out, "last_id", last);
    json_close(out, '}');
    return true;
}

bool answer_model(struct inquiry *inquiry, struct fault *fault) {
    const struct model *model = routing_find_model(inquiry->config, inquiry->key, inquiry->names[0], fault);
    if (model)
        write_model(&inquiry->out, model);
    return model;
}
