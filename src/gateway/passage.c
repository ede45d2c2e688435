#include "gateway/passage.h"

#include "dialect/carry.h"

enum {
    HEAD_EXTRA_BYTES = 256
};

static const struct json_limits no_limits = {SIZE_MAX, SIZE_MAX}; /* the client's text has passed them once */

static bool has(unsigned set, enum dialect_id id) {
    return set >> id & 1;
}

/* The best dialect to ask a target in, but for those in the set `tried`; NULL if there is none. */
static const struct dialect *choose_dialect(const struct target *target, const struct asking *asking,
                                            unsigned tried) {
    static const enum dialect_id preferred[] = {DIALECT_CHAT, DIALECT_MESSAGES, DIALECT_GEMINI,
                                                DIALECT_RESPONSES};
    unsigned left = target->dialects & ~tried;
    if (has(target->dialects, asking->dialect->id))
        return tried ? NULL : asking->dialect;
    if (asking->request.action > ACTION_COUNT || !can_translate(asking->dialect, &chat_dialect))
        return NULL;
    /* Chat can't carry OpenAI's reasoning from one turn to the next. */
    if (asking->request.wants_reasoning && target->facts.reasons && has(left, DIALECT_RESPONSES))
        return &responses_dialect;
    for (size_t i = 0; i < COUNT_OF(preferred); i++)
        if (has(left, preferred[i]))
            return dialects[preferred[i]];
    return NULL;
}

static bool is_wanted(const struct passage *passage, const struct relic *relic, bool is_translated) {
    const struct target *target = passage->target;
    if (relic->kind == RELIC_CALL_ID && !relic->is_wrapped)
        return is_translated || !(target->upstream->provider->quirks & QUIRK_CHECKS_CALL_IDS) ||
               call_id_suits(relic->value, passage->dialect->id);
    bool is_from_elsewhere =
        relic->provenance.project && relic->provenance.upstream != target->provenance.upstream;
    return relic->maker == passage->dialect->id && relic->is_wrapped == is_translated && !is_from_elsewhere;
}

static bool sort_relics(struct passage *passage, struct asking *asking, bool *sheds, struct fault *fault) {
    for (struct relic *relic = asking->request.relics; relic; relic = relic->next) {
        relic->is_unwanted = !is_wanted(passage, relic, passage->dialect != asking->dialect);
        if (relic->is_unwanted && relic->kind < RELIC_SIGNATURE)
            return FAIL_FIELD(fault, relic->field,
                              "\"%s\" names state that another upstream or dialect made, so this model "
                              "cannot go on from it.",
                              relic->field);
        if (relic->is_unwanted && (relic->kind == RELIC_SIGNATURE || relic->is_wrapped))
            legend_note_dropped(&passage->legend, STR(""), str_from(relic->field));
        *sheds |= relic->is_unwanted;
    }
    return true;
}

static const struct json *read_text(struct station *station, const struct buf *text, struct fault *fault) {
    if (!text->failure)
        return json_read(station->loop->json, buf_str(text), no_limits, fault);
    fault_set(fault, FAULT_OVERLOADED, NULL,
              "Weir is buffering as many request bodies as it may. Try again shortly.");
    return NULL;
}

static bool translate(struct passage *passage, struct asking *asking, struct station *station,
                      struct fault *fault) {
    const struct target *target = passage->target;
    struct buf shed = buf_take(&passage->body);
    const struct json *tree = shed.at || shed.failure ? read_text(station, &shed, fault)
                              : asking->tree
                                  ? asking->tree
                                  : json_read(station->loop->json, asking->request.body, no_limits, fault);
    struct destination to = {passage->dialect, target->model, target->upstream->provider->quirks,
                             target->facts.sees, target->facts.reasons};
    if (str_find(asking->headers, STR("anthropic-beta")))
        legend_note_dropped(&passage->legend, STR(""), STR("anthropic-beta"));
    bool ok = tree && translate_request(asking->dialect, tree, &asking->request, &to, station->spare_json,
                                        &passage->legend, &passage->body, fault);
    buf_release(&shed);
    return ok;
}

static bool read_again(struct passage *passage, const struct asking *asking, struct station *station,
                       struct fault *fault) {
    struct request *request = arena_alloc(&passage->legend.arena, sizeof *request);
    if (!request)
        return FAIL_NO_MEMORY(fault);
    bool streams_by_path = passage->dialect->id == DIALECT_GEMINI && asking->request.stream;
    request->action = streams_by_path ? ACTION_STREAM : asking->request.action;
    request->has_long_window = asking->request.has_long_window && passage->dialect == asking->dialect;
    passage->request = request;
    const struct json *tree = read_text(station, &passage->body, fault);
    return tree && dialect_read_request(passage->dialect, tree, &passage->legend.arena, request, fault);
}

static bool refuse_dialect(const struct asking *asking, const struct target *target, struct fault *fault) {
    if (asking->dialect->id == DIALECT_EMBEDDINGS || target->dialects == 1U << DIALECT_EMBEDDINGS)
        return FAIL_FIELD(fault, "model", "The model \"%.*s\" %s.", STR_SHOWN(asking->request.model),
                          asking->dialect->id == DIALECT_EMBEDDINGS ? "makes no embeddings"
                                                                    : "makes only embeddings");
    return FAIL_FIELD(fault, "model",
                      "The provider of \"%.*s\" doesn't speak %s, and Weir doesn't translate this route.",
                      STR_SHOWN(asking->request.model), asking->dialect->title);
}

static bool prepare_in(const struct dialect *dialect, struct passage *passage, struct asking *asking,
                       struct station *station, struct fault *fault) {
    passage_release(passage);
    passage->dialect = dialect;
    passage->request = &asking->request;
    passage->body.quota = station->gateway->site.requests;
    bool sheds = false;
    bool ok = (dialect || refuse_dialect(asking, passage->target, fault)) &&
              sort_relics(passage, asking, &sheds, fault);
    if (ok && sheds)
        request_shed(&asking->request, &passage->body);
    if (ok && passage->dialect != asking->dialect)
        ok = translate(passage, asking, station, fault);
    asking->tree = NULL;
    if (ok && (sheds || passage->dialect != asking->dialect))
        ok = read_again(passage, asking, station, fault);
    return ok;
}

bool passage_prepare(struct passage *passage, struct asking *asking, const struct target *target,
                     struct station *station, struct fault *fault) {
    passage->target = target;
    passage->prompt.is_counted = passage->prompt.is_recounted = false;
    const struct dialect *dialect = choose_dialect(target, asking, 0);
    bool ok = prepare_in(dialect, passage, asking, station, fault);

    /* What one dialect refuses, another may carry. If none does, the first one's reason is given. */
    for (unsigned tried = 0; !ok && dialect && fault->kind == FAULT_BAD_REQUEST;) {
        struct fault later;
        tried |= 1U << dialect->id;
        dialect = choose_dialect(target, asking, tried);
        ok = dialect && prepare_in(dialect, passage, asking, station, &later);
        if (dialect && !ok && later.kind != FAULT_BAD_REQUEST)
            *fault = later;
    }
    return ok &&
           (prompt_sample(&passage->prompt, passage->request, &station->random) || FAIL_NO_MEMORY(fault));
}

size_t passage_head_bytes(const struct passage *passage, const struct asking *asking) {
    const struct upstream *upstream = passage->target->upstream;
    return upstream->base_url.len + passage->target->resource_path.len +
           upstream->headers[passage->dialect->id].len + asking->headers.len + asking->trace_headers.len +
           TRACEPARENT_BYTES + HEAD_EXTRA_BYTES;
}

void passage_write_head(const struct passage *passage, const struct asking *asking, enum action action,
                        size_t body_bytes, struct buf *out) {
    const struct upstream *upstream = passage->target->upstream;
    const struct dialect *dialect = passage->dialect;
    bool is_own = dialect == asking->dialect;
    buf_append(out, STR("POST "));
    size_t start = out->len;
    buf_append(out, upstream->origin.url.path);
    buf_append(out, dialect->id == DIALECT_GEMINI ? passage->target->resource_path
                                                  : str_from(upstream->provider->openai_prefix));
    buf_append(out, dialect->paths[action]);
    if (is_own && asking->is_beta)
        buf_append(out, STR("?beta=true"));
    if (upstream->origin.url.query.len) {
        buf_append(out, str_find(str_after(buf_str(out), start), STR("?")) ? STR("&") : STR("?"));
        buf_append(out, upstream->origin.url.query);
    }
    buf_append(out, upstream->headers[dialect->id]);
    if (is_own)
        buf_append(out, asking->headers);
    if (dialect->id == DIALECT_MESSAGES && !(is_own && str_find(asking->headers, STR("anthropic-version:"))))
        buf_append(out, STR("anthropic-version: 2023-06-01\r\n"));
    trace_write_parent(&asking->trace, passage->span, out);
    buf_append(out, asking->trace_headers);
    http_write_length(out, body_bytes);
}

struct str passage_quoted_model(const struct passage *passage) {
    return passage->dialect->id == DIALECT_GEMINI ? passage->target->quoted_resource
                                                  : passage->target->quoted_model;
}

void passage_release(struct passage *passage) {
    buf_release(&passage->body);
    legend_release(&passage->legend);
}
