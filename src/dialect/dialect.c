#include "dialect/dialect.h"

#include "base/json_write.h"
#include "wire/sse.h"

const struct dialect *const dialects[DIALECT_COUNT] = {&chat_dialect, &responses_dialect, &messages_dialect,
                                                       &gemini_dialect, &embeddings_dialect};
const char *const dialect_names[] = {"chat", "responses", "messages", "gemini", "embeddings", NULL};

bool dialect_read_request(const struct dialect *dialect, const struct json *body, struct arena *arena,
                          struct request *request, struct fault *fault) {
    if (body->type != JSON_OBJECT)
        return FAIL(fault, FAULT_BAD_JSON, "The body is not a JSON object.");
    return dialect->read_request(body, arena, request, fault);
}

enum message_kind dialect_read_message(const struct dialect *dialect, struct json_reader *json,
                                       struct str text, struct reading *reading,
                                       const struct json **message) {
    *message = NULL;
    if (text.len < 16 && str_equal(str_trim(text), STR("[DONE]")))
        return MESSAGE_DONE;
    struct fault ignored;
    *message = json_read(json, text, JSON_REPLY_LIMITS, &ignored);
    bool is_readable = json_is(*message, JSON_OBJECT) || (*message && dialect->id == DIALECT_GEMINI);
    return is_readable ? dialect->read_message(*message, reading) : MESSAGE_UNREADABLE;
}

void dialect_write_count(const struct dialect *dialect, const struct json *body, struct str quoted_model,
                         struct buf *out) {
    bool is_wrapped = dialect->id == DIALECT_GEMINI;
    buf_append(out, is_wrapped ? STR("{\"generateContentRequest\":{") : STR("{"));
    json_put_raw(out, "model", quoted_model);
    JSON_EACH (member, body)
        if (!str_is_among(member->key, dialect->uncounted_members))
            json_put_member(out, member);
    buf_append(out, is_wrapped ? STR("}}") : STR("}"));
}

void openai_write_error(struct buf *out, const struct complaint *complaint) {
    int status = complaint->status;
    const char *usual = complaint->is_over_budget ? "insufficient_quota"
                        : status == 429           ? "rate_limit_error"
                        : status >= 500           ? "server_error"
                                                  : "invalid_request_error";
    buf_append(out, STR("{\"error\":{"));
    json_put_text(out, "message", complaint->message);
    json_put_text(out, "type", complaint->type.len ? complaint->type : str_from(usual));
    json_put_optional_text(out, "param", complaint->param);
    json_put_optional_text(out, "code",
                           complaint->is_too_long ? STR("context_length_exceeded") : complaint->code);
    buf_append(out, STR("}}"));
}

void write_comment_heartbeat(struct buf *out, struct envelope *envelope) {
    (void)envelope;
    buf_append(out, STR(": keep-alive\n\n"));
}

void write_error_data(const struct dialect *dialect, struct buf *out, const struct complaint *complaint,
                      struct str own) {
    struct buf data = {0};
    if (!own.len)
        dialect->write_error(&data, complaint);
    sse_write_data(out, own.len ? own : buf_str(&data));
    buf_release(&data);
}
