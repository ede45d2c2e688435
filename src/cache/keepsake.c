#include "cache/keepsake.h"

#include "base/json_write.h"
#include "dialect/parts.h"
#include "dialect/scatter.h"

enum {
    MOST_STREAM_BYTES = 64 << 20 /* a longer one is not stored */
};

static const struct str echo_names[ECHOES] = {STR_INIT("instructions"),
                                              STR_INIT("tools"),
                                              STR_INIT("prompt"),
                                              STR_INIT("text"),
                                              STR_INIT("metadata"),
                                              STR_INIT("user"),
                                              STR_INIT("safety_identifier"),
                                              STR_INIT("prompt_cache_key")};

static const struct json *read_object(struct json_reader *json, struct str padded) {
    const struct json *value =
        padded.len ? json_read(json, padded, JSON_REPLY_LIMITS, &(struct fault){0}) : NULL;
    return json_is(value, JSON_OBJECT) ? value : NULL;
}

struct echoes echoes_of(const struct dialect *dialect, const struct json *body) {
    struct echoes echoes = {0};
    for (size_t i = 0; dialect == &responses_dialect && i < ECHOES; i++) {
        const struct json *member = json_member(body, echo_names[i]);
        echoes.members[i] = json_is_set(member) ? json_span(member) : STR("");
    }
    return echoes;
}

void transcript_take(struct transcript *transcript, const struct dialect *dialect, struct json_reader *json,
                     struct str events) {
    if (!transcript->gathering.dialect) {
        transcript->gathering = (struct gathering){dialect, .makes_one = true};
        sse_reader_init(&transcript->reader, SIZE_MAX, NULL);
    }
    transcript->taken_bytes += events.len;
    if ((transcript->is_spoilt |= transcript->taken_bytes > MOST_STREAM_BYTES))
        return;
    struct sse_block block;
    enum sse_step step;
    transcript->padded.len = 0;
    buf_append(&transcript->padded, events);
    for (events = buf_str(&transcript->padded);
         (step = sse_read(&transcript->reader, &events, &block)) == SSE_BLOCK;) {
        const struct json *event = read_object(json, block.data);
        if (event)
            gathering_take(&transcript->gathering, event);
        else
            transcript->is_spoilt |= block.data.len && !str_equal(str_trim(block.data), STR("[DONE]"));
    }
    transcript->is_spoilt |= step == SSE_TOO_BIG || transcript->padded.failure;
}

void transcript_write(struct transcript *transcript, struct json_reader *json, const struct usage *usage,
                      struct buf *out) {
    struct buf *event = &transcript->padded;
    if (usage) {
        event->len = 0;
        json_open(event, NULL, '{');
        chat_write_usage(event, usage);
        json_close(event, '}');
        gathering_take(&transcript->gathering, event->failure ? NULL : read_object(json, buf_str(event)));
    }
    if (!transcript->is_spoilt && !event->failure)
        gathering_write(&transcript->gathering, json, out);
}

void transcript_fini(struct transcript *transcript) {
    gathering_fini(&transcript->gathering);
    sse_reader_fini(&transcript->reader);
    buf_release(&transcript->padded);
}

/* A stream that its cap cut off within a tool's input has no plain form. */
static bool has_cut_input(const struct json *message) {
    JSON_EACH (block, JSON_GET(message, "content"))
        if (json_is(JSON_GET(block, "input"), JSON_STRING))
            return true;
    return false;
}

static bool is_echo(const struct echoes *echoes, struct str name) {
    for (size_t i = 0; i < ECHOES; i++)
        if (echoes->members[i].len && str_equal(name, echo_names[i]))
            return true;
    return false;
}

static bool has_echoes(const struct echoes *echoes) {
    for (size_t i = 0; i < ECHOES; i++)
        if (echoes->members[i].len)
            return true;
    return false;
}

static bool all_end_in(const struct json *choices, struct str key, const char *reasons) {
    JSON_EACH (choice, choices)
        if (!str_is_among(json_escaped(json_member(choice, key)), reasons))
            return false;
    return json_first(choices);
}

/* It ended by itself or at its cap, and not by a filter or for the provider's own troubles. */
static bool is_whole(enum dialect_id dialect, const struct json *reply) {
    const struct json *status = JSON_GET(reply, "status");
    switch (dialect) {
    case DIALECT_CHAT:
        return all_end_in(JSON_GET(reply, "choices"), STR("finish_reason"),
                          "stop length tool_calls function_call eos end_turn stop_sequence");
    case DIALECT_RESPONSES:
        return !status || JSON_SAYS(status, "completed") ||
               JSON_SAYS(JSON_GET(JSON_GET(reply, "incomplete_details"), "reason"), "max_output_tokens");
    case DIALECT_MESSAGES:
        return str_is_among(json_escaped(JSON_GET(reply, "stop_reason")),
                            "end_turn max_tokens stop_sequence tool_use") &&
               !has_cut_input(reply);
    case DIALECT_GEMINI:
        return all_end_in(JSON_GET(reply, "candidates"), STR("finishReason"), "STOP MAX_TOKENS");
    default:
        return json_first(JSON_GET(reply, "data"));
    }
}

bool keepsake_make(const struct dialect *dialect, struct json_reader *json, struct str reply,
                   const struct echoes *echoes, struct buf *out) {
    reply = str_skip_bom(reply);
    const struct json *root = read_object(json, reply);
    if (!root || !is_whole(dialect->id, root))
        return false;
    if (!has_echoes(echoes)) {
        buf_append(out, reply);
        return !out->failure;
    }
    json_open(out, NULL, '{');
    JSON_EACH (member, root)
        if (!is_echo(echoes, member->key))
            json_put_member(out, member);
    json_close(out, '}');
    return !out->failure;
}

struct str keepsake_give(const struct dialect *dialect, struct json_reader *json, struct str kept,
                         const struct request *request, const struct echoes *echoes, struct buf *space) {
    if (has_echoes(echoes)) {
        buf_append(space, (struct str){kept.at, kept.len - 1});
        for (size_t i = 0; i < ECHOES; i++)
            if (echoes->members[i].len)
                json_put_raw(space, NULL, echoes->members[i]);
        json_close(space, '}');
        kept = buf_str(space);
    }
    if (!request->stream || space->failure)
        return kept;
    struct buf whole = buf_take(space);
    const struct json *reply = read_object(json, kept);
    if (reply)
        scatter_reply(dialect, reply, request->wants_usage, space);
    else
        space->failure = BUF_NO_MEMORY;
    buf_release(&whole);
    return buf_str(space);
}
