/* OpenAI's Chat Completions: its replies. */
#include <sys/param.h>

#include "dialect/carry.h"
#include "dialect/parts.h"

struct str chat_thought_signature(const struct json *holder) {
    return json_escaped(JSON_GET(JSON_GET(JSON_GET(holder, "extra_content"), "google"), "thought_signature"));
}

/* Of a message or a delta. Returns whether the model has said anything in it. */
static bool read_output(const struct json *output, struct reading *reading) {
    if (reading->marks && output->size > 3) { /* no smaller one holds a signature */
        marks_add(reading->marks, chat_thought_signature(output));
        JSON_EACH (call, JSON_GET(output, "tool_calls"))
            marks_add(reading->marks, chat_thought_signature(call));
        JSON_EACH (detail, JSON_GET(output, "reasoning_details")) {
            marks_add(reading->marks, json_escaped(JSON_GET(detail, "signature")));
            marks_add(reading->marks, json_escaped(JSON_GET(detail, "data")));
        }
    }
    return reading_see(reading, output);
}

static enum message_kind read_choice(const struct json *choice, struct reading *reading) {
    int64_t index = 0;
    bool has_output = false;
    struct str reason = {0};
    JSON_EACH (member, choice) {
        if (str_equal(member->key, STR("index")))
            index = count_of(member);
        else if (str_equal(member->key, STR("delta")) || str_equal(member->key, STR("message")))
            has_output = read_output(member, reading);
        else if (str_equal(member->key, STR("finish_reason")))
            reason = json_escaped(member); /* Snowflake's is "" until the end */
    }
    bool fails = str_equal(reason, STR("error")), finishes = reason.len && !fails;
    reading_note_choice(reading, index, finishes);
    return fails ? MESSAGE_FAILURE : has_output || finishes ? MESSAGE_CONTENT : MESSAGE_PREAMBLE;
}

static enum message_kind read_message(const struct json *message, struct reading *reading) {
    const struct json *choices = NULL, *usage = NULL;
    bool has_error = false;
    JSON_EACH (member, message) {
        if (member->type == JSON_NULL)
            continue;
        if (str_equal(member->key, STR("choices")))
            choices = member;
        else if (str_equal(member->key, STR("usage")))
            usage = member;
        else if (str_equal(member->key, STR("x_groq")) && !usage)
            usage = JSON_GET(member, "usage");
        else if (str_equal(member->key, STR("error")))
            has_error = member->size > 1 || json_escaped(member).len;
        else if (str_equal(member->key, STR("service_tier")))
            reading_note_service(reading, member);
    }

    enum message_kind kind = MESSAGE_PREAMBLE;
    JSON_EACH (choice, choices) {
        enum message_kind own = read_choice(choice, reading);
        kind = MAX(kind, own);
    }
    if (usage)
        openai_read_usage(usage, reading);
    return has_error ? MESSAGE_ERROR : usage && !json_first(choices) ? MESSAGE_USAGE : kind;
}

static void write_error_event(struct buf *out, const struct complaint *complaint, struct str own,
                              struct envelope *envelope) {
    (void)envelope;
    write_error_data(&chat_dialect, out, complaint, own);
}

const struct dialect chat_dialect = {
    .id = DIALECT_CHAT,
    .title = "Chat Completions",
    .paths = {STR_INIT("/chat/completions")},
    .terminator = STR_INIT("data: [DONE]\n\n"),
    .read_request = chat_read_request,
    .count_prompt = chat_count_prompt,
    .read_message = read_message,
    .write_error = openai_write_error,
    .write_error_event = write_error_event,
    .write_heartbeat = write_comment_heartbeat,
};
