#include "gateway/routing.h"

#include "base/random.h"
#include "gateway/tracing.h"

enum {
    MOST_SUGGESTIONS = 3
};

static void suggest(const struct config *config, struct account *key, struct str name, struct buf *out) {
    struct nearest best[MOST_SUGGESTIONS + 1] = {0}; /* nearest first */
    ARRAY_EACH (model, config->models) {
        if (!account_allows_model(key, model->name))
            continue;
        struct nearest candidate = {.word = name};
        nearest_consider(&candidate, model->name);
        size_t place = MOST_SUGGESTIONS;
        for (; place && (!best[place - 1].best.len || candidate.distance < best[place - 1].distance); place--)
            best[place] = best[place - 1];
        best[place] = candidate;
    }
    for (size_t i = 0;
         i < MOST_SUGGESTIONS && best[i].best.len && best[i].distance <= 2 * best[0].distance + 2; i++)
        buf_printf(out, "%s\"%.*s\"", i ? " or " : " Did you mean ", STR_SHOWN(best[i].best));
    buf_append(out, out->len ? STR("?") : STR(""));
}

const struct model *routing_find_model(const struct config *config, struct account *key, struct str name,
                                       struct fault *fault) {
    const struct model *model = map_get(&config->models_by_name, name);
    if (model && account_allows_model(key, model->name))
        return model;
    if (model) {
        fault_set(fault, FAULT_FORBIDDEN, "model",
                  "This key may not use the model \"%.*s\". GET /v1/models lists those that it may.",
                  STR_SHOWN(name));
        return NULL;
    }
    struct buf suggestions = {0};
    suggest(config, key, name, &suggestions);
    fault_set(fault, FAULT_NO_SUCH_MODEL, "model",
              "There is no model \"%.*s\".%.*s GET /v1/models lists them.", STR_SHOWN(name),
              (int)suggestions.len, suggestions.len ? suggestions.at : "");
    buf_release(&suggestions);
    return NULL;
}

static const struct target *find_home(const struct model *model, struct provenance home) {
    const struct target *found = NULL;
    ARRAY_EACH (target, model->targets)
        if (target->provenance.upstream == home.upstream &&
            (!found || target->provenance.model == home.model))
            found = target;
    return found;
}

const struct target *routing_pick_target(const struct model *model, const struct asking *asking,
                                         uint64_t *random) {
    const struct target *target = model->targets.at, *home = NULL;
    if (model->targets.count == 1 || (home = find_home(model, relics_home(asking->request.relics))))
        return home ? home : target;
    for (int64_t draw = (int64_t)random_below(random, (uint64_t)model->total_weight); draw >= target->weight;
         target++)
        draw -= target->weight;
    return target;
}

/* Of a token in and a token out, over its targets by weight. */
static int128 mean_rate(const struct model *model) {
    int128 sum = 0;
    ARRAY_EACH (target, model->targets)
        sum += (int128)target->weight *
               (target->facts.price.base.rates[BUCKET_INPUT] + target->facts.price.base.rates[BUCKET_OUTPUT]);
    return sum / model->total_weight;
}

const struct model *routing_cheaper_model(const struct config *config, struct account *key,
                                          const struct model *model, int64_t *at) {
    const struct downgrade *downgrade = &key->parent->rules->downgrade;
    const struct model *cheaper =
        downgrade->model.len ? map_get(&config->models_by_name, downgrade->model) : NULL;
    if (!cheaper || mean_rate(cheaper) >= mean_rate(model) || !account_allows_model(key, cheaper->name))
        return NULL;
    *at = downgrade->at;
    return cheaper;
}
