#include "gateway/routing.h"

#include "base/random.h"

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

static const struct str session_headers[] = {STR_INIT("x-weir-session"),
                                             STR_INIT("x-claude-code-session-id")};

struct str heading_header(const struct heading *heading, struct str name) {
    if (heading->head)
        return http_header(heading->head, name);
    for (struct str lines = heading->kept; lines.len;) {
        struct str line = str_take_until(&lines, '\n');
        if (str_equal_nocase(str_take_until(&line, ':'), name))
            return str_trim(line);
    }
    return (struct str){0};
}

void heading_join(const struct heading *heading, struct str name, struct buf *out) {
    if (!heading->head) {
        buf_append(out, heading_header(heading, name));
        return;
    }
    struct http_field field;
    for (struct str fields = http_fields(heading->head); http_next_field(&fields, &field);) {
        if (str_equal_nocase(field.name, name)) {
            buf_append(out, out->len ? STR(", ") : STR(""));
            buf_append(out, str_trim(field.value));
        }
    }
}

void heading_read_trace(const struct heading *heading, struct trace *trace, struct buf *passed) {
    struct http_field field;
    for (struct str fields = heading->head ? http_fields(heading->head) : STR("");
         http_next_field(&fields, &field);)
        if (trace_is_header(field.name))
            trace_take_header(trace, field.name, str_trim(field.value), passed);
    for (struct str lines = heading->head ? STR("") : heading->kept; lines.len;) {
        struct str line = str_take_until(&lines, '\n'), name = str_take_until(&line, ':');
        if (trace_is_header(name))
            trace_take_header(trace, name, str_trim(line), passed);
    }
}

static void keep_header(const struct http_reader *head, struct str name, struct buf *out) {
    struct str value = http_header(head, name);
    if (value.at && !heading_header(&(struct heading){.kept = buf_str(out)}, name).at)
        http_write_header(out, name, value);
}

void heading_keep(const struct http_reader *head, const struct config *config, struct buf *out) {
    for (size_t i = 0; i < COUNT_OF(session_headers); i++)
        keep_header(head, session_headers[i], out);
    keep_header(head, STR("x-weir-cache"), out);
    keep_header(head, STR("x-weir-cache-context"), out);
    struct http_field field;
    for (struct str fields = http_fields(head); http_next_field(&fields, &field);)
        if (trace_is_header(field.name))
            http_write_header(out, field.name, str_trim(field.value));
    struct buf control = {0};
    heading_join(&(struct heading){.head = head}, STR("cache-control"), &control);
    if (control.len)
        http_write_header(out, STR("cache-control"), buf_str(&control));
    out->failure = control.failure ? control.failure : out->failure;
    buf_release(&control);
    ARRAY_EACH (rule, config->routes)
        ARRAY_EACH (header, rule->match.headers)
            keep_header(head, header->name, out);
}

static bool allows(struct str pattern, struct str text) {
    return !pattern.len || (text.at && model_matches(pattern, text));
}

const struct routing_rule *routing_find_rule(const struct config *config, const struct account *key,
                                             struct str model, const struct heading *heading) {
    ARRAY_EACH (rule, config->routes) {
        bool matches = allows(rule->match.model, model) && allows(rule->match.project, key->parent->name) &&
                       allows(rule->match.path, heading->path);
        ARRAY_EACH (header, rule->match.headers)
            matches = matches && allows(header->pattern, heading_header(heading, header->name));
        if (matches)
            return rule;
    }
    return NULL;
}

static uint64_t hash_text(uint64_t hash, struct str text) {
    return XXH3_64bits_withSeed(text.at, text.len, hash) | 1;
}

/* Only its texts, since a client moves its cache markers from turn to turn. */
static uint64_t hash_turn(uint64_t hash, const struct json *turn) {
    for (const struct json *value = turn; value < turn + turn->size; value++)
        if (value->type == JSON_STRING && (value == turn || str_is_among(value->key, "text content")))
            hash = hash_text(hash, value->raw);
    return hash;
}

uint64_t routing_conversation(const struct json *body, const struct account *key,
                              const struct heading *heading) {
    uint64_t hash = hash_text(0, key->parent->name);
    for (size_t i = 0; i < COUNT_OF(session_headers); i++)
        if (heading_header(heading, session_headers[i]).len)
            return hash_text(hash, heading_header(heading, session_headers[i]));
    if (json_escaped(JSON_GET(body, "prompt_cache_key")).len)
        return hash_turn(hash, JSON_GET(body, "prompt_cache_key"));

    JSON_EACH (member, body) {
        if (!str_is_among(member->key, "messages input contents"))
            continue;
        hash = member->type == JSON_STRING ? hash_turn(hash, member) : hash;
        JSON_EACH (turn, member)
            if (JSON_SAYS(JSON_GET(turn, "role"), "user"))
                return hash_turn(hash, turn);
    }
    return hash;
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
