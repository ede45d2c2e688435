/* A span for a call and one for each of its attempts, by OpenTelemetry's conventions for generative AI. They
 * hold no prompt, reply or provider's message. */
#include "gateway/witness.h"
#include "observe/span.h"

static struct str operation_of(const struct dialect *dialect, enum action action) {
    return action == ACTION_COUNT              ? STR("count_tokens")
           : dialect->id == DIALECT_EMBEDDINGS ? STR("embeddings")
           : dialect->id == DIALECT_GEMINI     ? STR("generate_content")
                                               : STR("chat");
}

static const char *conventional_name(const struct provider *provider) {
    static const char *const names[][2] = {
        {"azure", "azure.ai.openai"}, {"gemini", "gcp.gemini"}, {"mistral", "mistral_ai"}, {"xai", "x_ai"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(provider->name, names[i][0]) == 0)
            return names[i][1];
    return provider->name;
}

struct str leg_error(const struct leg *leg, char space[static 12]) {
    if (leg->ending == ENDING_COMPLETE)
        return STR("");
    if (leg->fault)
        return str_from(fault_class_of(leg->fault)->code);
    snprintf(space, 12, "%d", leg->status);
    return leg->ending == ENDING_REJECTED ? str_from(space) : STR("cancelled");
}

static int64_t calendar_us(const struct call *call, int64_t steady_ms) {
    return (call->id >> ID_TIME_SHIFT) + (steady_ms - call->started_ms) * 1000;
}

static void write_attempt_span(struct buf *out, const struct call *call, const struct leg *leg) {
    const struct asking *asking = &call->brief.asking;
    const struct upstream *upstream = leg->stop.target->upstream;
    const struct usage *usage = &leg->claim.entry.usage;
    char space[12];
    size_t start = span_open(
        out, &(struct span){&asking->trace, leg->passage.span, asking->trace.span, SPAN_CLIENT,
                            operation_of(leg->passage.dialect, asking->request.action),
                            leg->stop.target->model, calendar_us(call, (int64_t)leg->attempt.started_ms),
                            calendar_us(call, leg->ended_ms), leg_error(leg, space)});
    span_put_text(out, "gen_ai.provider.name", str_from(conventional_name(upstream->provider)));
    span_put_text(out, "server.address", upstream->origin.url.host);
    span_put_count(out, "server.port", upstream->origin.url.port);
    if (leg->attempt.status)
        span_put_count(out, "http.response.status_code", leg->attempt.status);
    if (leg->claim.ticket.cap > 0)
        span_put_count(out, "gen_ai.request.max_tokens", leg->claim.ticket.cap);
    span_put_count(out, "gen_ai.usage.input_tokens", usage_input(usage));
    span_put_count(out, "gen_ai.usage.output_tokens", usage_output(usage));
    if (usage->tokens[BUCKET_CACHE_READ])
        span_put_count(out, "gen_ai.usage.cache_read.input_tokens", usage->tokens[BUCKET_CACHE_READ]);
    if (leg->first_content_ms)
        span_put_real(out, "weir.first_token_seconds",
                      (double)(leg->first_content_ms - (int64_t)leg->attempt.started_ms) / 1000);
    span_put_text(out, "weir.upstream", upstream->name);
    span_close(out, start);
}

/* Tokens are on the attempts alone, so that a sum over spans counts them once. */
void write_spans(struct buf *out, const struct call *call, struct str error) {
    const struct brief *brief = &call->brief;
    const struct trace *trace = &brief->asking.trace;
    size_t start =
        span_open(out, &(struct span){trace, trace->span, trace->parent,
                                      brief->purpose == PURPOSE_JOB ? SPAN_CONSUMER : SPAN_SERVER,
                                      operation_of(brief->asking.dialect, brief->asking.request.action),
                                      call->model->name, calendar_us(call, call->started_ms),
                                      calendar_us(call, station_now_ms(brief->station)), error});
    span_put_text(out, "weir.request_id", str_from(id_format(call->id).text));
    span_put_text(out, "weir.project", brief->key->parent->name);
    span_put_text(out, "weir.key", brief->key->name);
    span_put_real(out, "weir.cost_usd", (double)call->pico_usd / 1e12);
    if (call->recall)
        span_put_text(out, "weir.cache", entry_cache_name(call->recall->source));
    span_close(out, start);
    for (const struct leg *leg = call->legs; leg; leg = leg->next)
        if (leg->attempt.started_ms)
            write_attempt_span(out, call, leg);
}
