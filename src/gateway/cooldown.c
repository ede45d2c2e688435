#include "gateway/cooldown.h"

void cooldown_start(struct gateway *gateway, const struct target *target, int64_t rest_ms) {
    struct buf message = {0};
    if (!target_cool(target, steady_now_ms() + rest_ms) || !gateway->cluster)
        return;
    news_begin(gateway->cluster, NEWS_OF_COOLDOWN, &message);
    pack_write(&message, &rest_ms, 1, STRS(target->upstream->name, target->model));
    cluster_tell(gateway->store, &message);
}

void cooldown_hear(void *gateway, struct str message) {
    struct str names[2];
    int64_t rest_ms;
    if (!pack_read(message, &rest_ms, 1, names, COUNT_OF(names)))
        return;
    struct config *config = gateway_share_config(gateway);
    ARRAY_EACH (model, config->models)
        ARRAY_EACH (target, model->targets)
            if (str_equal(target->upstream->name, names[0]) && str_equal(target->model, names[1]))
                target_cool(target, steady_now_ms() + MIN(rest_ms, UTC_DAY_MS));
    config_drop(config);
}
