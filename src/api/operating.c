/* What an operator asks of a running gateway: how its targets fare, and to read its config again. */
#include "api/route.h"

static struct str breaker_state(const struct breaker *breaker, int64_t now_ms) {
    return !breaker->open_until_ms           ? STR("closed")
           : now_ms < breaker->open_until_ms ? STR("open")
                                             : STR("half_open");
}

static void write_target(struct buf *out, const struct model *model, const struct target *target) {
    int64_t now_ms = steady_now_ms();
    struct checkup checkup = target_check(target, now_ms);
    json_open(out, NULL, '{');
    json_put_text(out, "model", model->name);
    json_put_text(out, "upstream", target->upstream->name);
    json_put_text(out, "target_model", target->model);
    json_put_text(out, "breaker", breaker_state(&checkup.breaker, now_ms));
    json_put_count(out, "open_for_ms", MAX(checkup.breaker.open_until_ms - now_ms, 0));
    json_put_count(out, "failures", checkup.breaker.failures);
    json_put_count(out, "wait_ms", checkup.wait_ms);
    json_put_count(out, "in_flight", checkup.in_flight);
    json_put_count(out, "latency_ms", checkup.latency_us / 1000);
    json_close(out, '}');
}

bool answer_targets(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    json_open(&inquiry->out, NULL, '{');
    json_open(&inquiry->out, "data", '[');
    ARRAY_EACH (model, inquiry->config->models)
        ARRAY_EACH (target, model->targets)
            write_target(&inquiry->out, model, target);
    json_close(&inquiry->out, ']');
    json_close(&inquiry->out, '}');
    return true;
}

bool reload_config(struct inquiry *inquiry, struct fault *fault) {
    struct buf unheeded = {0};
    if (!gateway_reload(inquiry->gateway, &unheeded, fault)) {
        fault->kind = fault->kind == FAULT_SETUP ? FAULT_BAD_REQUEST : fault->kind;
        return false;
    }
    json_open(&inquiry->out, NULL, '{');
    json_put_text(&inquiry->out, "status", STR("reloaded"));
    json_put_optional_text(&inquiry->out, "needs_restart", buf_str(&unheeded));
    json_close(&inquiry->out, '}');
    buf_release(&unheeded);
    return true;
}
