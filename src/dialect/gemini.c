/* Gemini's own dialect: its replies and errors. */
#include <sys/param.h>

#include "base/json_write.h"
#include "dialect/carry.h"
#include "dialect/counter.h"
#include "dialect/parts.h"

static int64_t sound_in(const struct json *details) {
    int64_t count = 0;
    JSON_EACH (share, details)
        count =
            JSON_SAYS(JSON_GET(share, "modality"), "AUDIO") ? count_of(JSON_GET(share, "tokenCount")) : count;
    return count;
}

/* Only the last report counts: earlier ones may disagree even on the prompt (google-2caf589d2b-00). */
static void read_usage(const struct json *reported, struct reading *reading) {
    int64_t prompt = count_of(JSON_GET(reported, "promptTokenCount")) +
                     count_of(JSON_GET(reported, "toolUsePromptTokenCount"));
    reading_note_service(reading, JSON_GET(reported, "serviceTier"));
    if (prompt == 0)
        return;
    struct usage *usage = &reading->usage;
    *usage = (struct usage){{[BUCKET_INPUT] = prompt,
                             [BUCKET_OUTPUT] = count_of(JSON_GET(reported, "candidatesTokenCount")),
                             [BUCKET_REASONING] = count_of(JSON_GET(reported, "thoughtsTokenCount"))},
                            usage->searches};
    int64_t fresh_sound = sound_in(JSON_GET(reported, "promptTokensDetails")) -
                          sound_in(JSON_GET(reported, "cacheTokensDetails"));
    usage_set_apart(usage, BUCKET_INPUT, BUCKET_CACHE_READ,
                    count_of(JSON_GET(reported, "cachedContentTokenCount")));
    usage_set_apart(usage, BUCKET_INPUT, BUCKET_AUDIO_INPUT, MAX(fresh_sound, 0));
    usage_set_apart(usage, BUCKET_OUTPUT, BUCKET_AUDIO_OUTPUT,
                    sound_in(JSON_GET(reported, "candidatesTokensDetails")));
    reading->knows_input = reading->knows_searches = true;
    reading->knows_output = usage_output(usage) > 0 || reading->seen_tokens == 0;
}

static bool read_candidate(const struct json *candidate, struct reading *reading) {
    bool has_output = false, finishes = json_is_set(JSON_GET(candidate, "finishReason"));
    JSON_EACH (part, JSON_GET(JSON_GET(candidate, "content"), "parts")) {
        JSON_EACH (member, part) {
            if (str_equal(member->key, STR("thoughtSignature")))
                marks_add(reading->marks, json_escaped(member));
            else
                has_output |= str_equal(member->key, STR("inlineData")) || reading_see(reading, member);
        }
    }
    int64_t queries = 0;
    JSON_EACH (query, JSON_GET(JSON_GET(candidate, "groundingMetadata"), "webSearchQueries"))
        queries++;
    reading->usage.searches = MAX(reading->usage.searches, queries);
    reading_note_choice(reading, count_of(JSON_GET(candidate, "index")), finishes);
    return has_output || finishes;
}

static enum message_kind read_message(const struct json *message, struct reading *reading) {
    enum message_kind kind = MESSAGE_PREAMBLE;
    if (message->type == JSON_ARRAY) {
        JSON_EACH (chunk, message) {
            enum message_kind own = read_message(chunk, reading);
            kind = MAX(kind, own);
        }
        return kind;
    }
    JSON_EACH (candidate, JSON_GET(message, "candidates"))
        kind = read_candidate(candidate, reading) ? MESSAGE_CONTENT : kind;
    if (JSON_GET(JSON_GET(message, "promptFeedback"), "blockReason")) {
        for (int64_t choice = 0; choice < MAX(reading->choices, 1); choice++)
            reading_note_choice(reading, choice, true);
        kind = MESSAGE_CONTENT;
    }
    read_usage(JSON_GET(message, "usageMetadata"), reading);
    return json_is_set(JSON_GET(message, "error")) ? MESSAGE_ERROR : kind;
}

static void write_error(struct buf *out, const struct complaint *complaint) {
    int status = complaint->status;
    const char *name = status == 401   ? "UNAUTHENTICATED"
                       : status == 403 ? "PERMISSION_DENIED"
                       : status == 404 ? "NOT_FOUND"
                       : status == 429 ? "RESOURCE_EXHAUSTED"
                       : status >= 500 ? "UNAVAILABLE"
                                       : "INVALID_ARGUMENT";
    buf_printf(out, "{\"error\":{\"code\":%d,\"status\":\"%s\"", status, name);
    json_put_text(out, "message", complaint->message);
    buf_append(out, STR("}}"));
}

static void write_error_event(struct buf *out, const struct complaint *complaint, struct str own,
                              struct envelope *envelope) {
    (void)envelope;
    write_error_data(&gemini_dialect, out, complaint, own);
}

/* Google's SDK fails on a comment. */
static void write_heartbeat(struct buf *out, struct envelope *envelope) {
    (void)envelope;
    buf_append(out, STR("\r\n"));
}

const struct dialect gemini_dialect = {
    .id = DIALECT_GEMINI,
    .title = "Gemini",
    .paths = {STR_INIT(":generateContent"),
              STR_INIT(":countTokens"), [ACTION_ANSWER_AS_ARRAY] = STR_INIT(":streamGenerateContent"),
              STR_INIT(":streamGenerateContent?alt=sse")},
    .cap_name = "maxOutputTokens",
    .count_name = "totalTokens",
    .uncounted_members = "model",
    .read_request = gemini_read_request,
    .count_prompt = count_any_prompt,
    .read_message = read_message,
    .write_error = write_error,
    .write_error_event = write_error_event,
    .write_heartbeat = write_heartbeat,
};
