/* What is in a chat request's prompt: its attachments, and the tokens of its text. */
#include "dialect/chat.h"

enum {
    /* How OpenAI lays a prompt out. */
    MESSAGE_TOKENS = 3,
    NAME_TOKENS = 1,
    REPLY_TOKENS = 3,
    TOOL_CALL_TOKENS = 8,
    FUNCTION_TOKENS = 7,
    PROPERTY_TOKENS = 3,
    TOOLS_TOKENS = 12,
    MOST_TOKENS_PER_VALUE = 4, /* that any layout adds */
    LONGEST_FIELD_BYTES = 32,  /* a longer key is the caller's text, and no part of the API */

    /* Cautious guesses. A page of a PDF is read as text and as an image, and may take only a few kilobytes.
     */
    REFERENCE_TOKENS = 32000,
    LEAST_FILE_TOKENS = 2000,
    FILE_BYTES_PER_TOKEN = 16,
    LEAST_SOUND_TOKENS = 100,
    SOUND_BYTES_PER_TOKEN = 100,
    LONGEST_REFERENCE_BYTES = 2048,
};

bool chat_is_attachment(const struct json *part) {
    static const struct str textual[] = {STR_INIT("text"), STR_INIT("refusal"), STR_INIT("thinking")};
    return json_is(part, JSON_OBJECT) &&
           (!JSON_GET(part, "type") || !chat_has_only_types(part, textual, COUNT_OF(textual)));
}

/* A part that says anything twice, or anything more, might be read otherwise by the provider. */
static bool measure_picture(const struct json *part, struct picture *picture) {
    const struct json *image = JSON_GET(part, "image_url"), *detail = JSON_GET(image, "detail");
    const struct json *marker = JSON_GET(part, "cache_control");
    const struct json *url = json_is(image, JSON_STRING) ? image : JSON_GET(image, "url");
    picture->is_low_detail = str_equal(json_escaped(detail), STR("low"));

    struct str base64 = json_escaped(url), heading = str_take_until(&base64, ',');
    return part->size == 3U + (url != image) + (detail != NULL) + (marker ? marker->size : 0) &&
           str_equal(json_escaped(JSON_GET(part, "type")), STR("image_url")) &&
           str_starts_with(heading, STR("data:image")) && picture_measure(base64, picture);
}

static int64_t guess_tokens(const struct json *part, bool is_sound) {
    int64_t bytes = (int64_t)part->raw.len;
    bool is_inline = bytes > LONGEST_REFERENCE_BYTES || str_find(part->raw, STR("data\"")) ||
                     str_find(part->raw, STR("\"data:"));
    if (!is_inline)
        return REFERENCE_TOKENS;
    return is_sound ? LEAST_SOUND_TOKENS + bytes / SOUND_BYTES_PER_TOKEN
                    : LEAST_FILE_TOKENS + bytes / FILE_BYTES_PER_TOKEN;
}

struct finder {
    struct request *request;
    struct arena *arena;
    struct attachment **end; /* NULL once memory has run out */
};

static void add_attachment(struct finder *finder, const struct json *part, bool is_picture) {
    struct attachment *attachment = finder->end ? arena_alloc(finder->arena, sizeof *attachment) : NULL;
    if (attachment) {
        bool is_sound = JSON_GET(part, "input_audio") || str_equal(part->key, STR("audio"));
        *attachment =
            (struct attachment){part->raw, is_picture, .guessed_tokens = guess_tokens(part, is_sound)};
        finder->request->has_outside_input |= !measure_picture(part, &attachment->picture);
        finder->request->audio |= !is_picture;
        *finder->end = attachment;
    }
    finder->end = attachment ? &attachment->next : NULL;
}

/* Besides its content, a message may have OpenAI's earlier sound or Ollama's images. */
static bool is_attached_member(const struct json *member) {
    return json_is_set(member) && (chat_could_be_read_as(member->key, STR("audio")) ||
                                   chat_could_be_read_as(member->key, STR("images")));
}

static bool is_content(const struct json *member) {
    return chat_could_be_read_as(member->key, STR("content"));
}

bool chat_find_attachments(const struct json *messages, struct arena *arena, struct request *request) {
    struct finder finder = {request, arena, &request->attachments};
    JSON_EACH (message, messages) {
        JSON_EACH (member, message) {
            if (is_attached_member(member) || (is_content(member) && chat_is_attachment(member)))
                add_attachment(&finder, member, false);
            else if (member->type == JSON_ARRAY && is_content(member))
                JSON_EACH (part, member)
                    if (chat_is_attachment(part))
                        add_attachment(&finder, part, JSON_GET(part, "image_url"));
        }
    }
    return finder.end;
}

struct counter {
    struct tokenizer *tokenizer;
    struct buf scratch;
    struct prompt_count sum;
    bool failed;
};

static int64_t count_text(struct counter *counter, struct str text) {
    int64_t count = tokenizer_count(counter->tokenizer, text);
    counter->failed |= count < 0 || counter->scratch.failure;
    return count;
}

static int64_t count_string(struct counter *counter, const struct json *string) {
    return count_text(counter, json_text(string, &counter->scratch));
}

/* A key is not always padded. */
static int64_t count_key(struct counter *counter, struct str key) {
    counter->scratch.len = 0;
    buf_append(&counter->scratch, key);
    return count_text(counter, buf_str(&counter->scratch));
}

/* For text that the model is shown as it is. Names of kinds and of calls are not shown. */
static void add_strings(struct counter *counter, const struct json *container) {
    for (const struct json *value = container; value < container + container->size; value++) {
        int64_t count = value->type == JSON_STRING ? count_string(counter, value)
                        : value->size == 1         ? (int64_t)value->raw.len
                                                   : 0;
        bool is_shown = value->type == JSON_STRING && !str_equal(value->key, STR("type")) &&
                        !str_equal(value->key, STR("id")) && !str_equal(value->key, STR("tool_call_id"));
        int64_t key_count = count_key(counter, value->key);
        counter->sum.likely +=
            (is_shown ? count : 0) + (value->key.len > LONGEST_FIELD_BYTES ? key_count : 0);
        counter->sum.most += count + key_count + MOST_TOKENS_PER_VALUE;
    }
}

static void add_message(struct counter *counter, const struct json *message) {
    counter->sum.likely += MESSAGE_TOKENS + (json_is_set(JSON_GET(message, "name")) ? NAME_TOKENS : 0);
    JSON_EACH (call, JSON_GET(message, "tool_calls"))
        counter->sum.likely += TOOL_CALL_TOKENS;
    if (message->type == JSON_STRING)
        add_strings(counter, message);
    JSON_EACH (member, message) {
        if (member->type == JSON_ARRAY && is_content(member)) {
            JSON_EACH (part, member)
                if (!chat_is_attachment(part))
                    add_strings(counter, part);
        } else if (!is_attached_member(member) && !(is_content(member) && chat_is_attachment(member))) {
            add_strings(counter, member);
        }
    }
}

/* The tokens of "name:type:description", where the description loses a final period. */
static int64_t count_heading(struct counter *counter, struct str name, const struct json *type,
                             const struct json *description) {
    struct buf *line = &counter->scratch;
    line->len = 0;
    buf_append(line, name);
    buf_append(line, type ? STR(":") : STR(""));
    buf_append(line, json_escaped(type));
    buf_append(line, STR(":"));
    json_unescape(line, json_escaped(description));
    line->len -= line->len && line->at[line->len - 1] == '.';
    return count_text(counter, buf_str(line));
}

static bool is_one_of(struct str key, const char *const *names) {
    while (*names && !str_equal(key, str_from(*names)))
        names++;
    return *names;
}

static int64_t count_value(struct counter *counter, const struct json *value) {
    return value->type == JSON_STRING ? count_string(counter, value) : count_text(counter, value->raw);
}

/* OpenAI's rule covers flat schemas. Any other keyword is taken to be shown as the text that it holds. */
static int64_t count_schema(struct counter *counter, const struct json *schema, bool has_heading) {
    static const char *const unshown[] = {"type", "required", "$schema", "strict", NULL};
    static const char *const nested[] = {"items", "additionalProperties", NULL};
    static const char *const lists[] = {"anyOf", "oneOf", "allOf", "$defs", "definitions", NULL};
    int64_t count = 0;
    JSON_EACH (member, schema) {
        if (str_equal(member->key, STR("properties"))) {
            count += member->size > 1 ? PROPERTY_TOKENS : 0;
            JSON_EACH (property, member)
                count += PROPERTY_TOKENS + count_schema(counter, property, true) +
                         count_heading(counter, property->key, JSON_GET(property, "type"),
                                       JSON_GET(property, "description"));
        } else if (str_equal(member->key, STR("enum"))) {
            count -= member->size > 1 ? PROPERTY_TOKENS : 0;
            JSON_EACH (value, member)
                count += PROPERTY_TOKENS + count_value(counter, value);
        } else if (is_one_of(member->key, nested)) {
            count += count_schema(counter, member, false);
        } else if (is_one_of(member->key, lists)) {
            JSON_EACH (alternative, member)
                count += 1 + count_schema(counter, alternative, false);
        } else if (!is_one_of(member->key, unshown) &&
                   !(has_heading && str_equal(member->key, STR("description")))) {
            count += count_value(counter, member);
        }
    }
    return count;
}

static int64_t count_function(struct counter *counter, const struct json *function,
                              const struct json *schema) {
    counter->sum.functions++;
    return FUNCTION_TOKENS + count_schema(counter, schema, false) +
           count_heading(counter, json_escaped(JSON_GET(function, "name")), NULL,
                         JSON_GET(function, "description"));
}

static int64_t count_tools(struct counter *counter, const struct json *tools) {
    int64_t count = tools->size > 1 ? TOOLS_TOKENS : 0;
    JSON_EACH (tool, tools) {
        const struct json *function =
            str_equal(tools->key, STR("functions")) ? tool : JSON_GET(tool, "function");
        count += function ? count_function(counter, function, JSON_GET(function, "parameters"))
                          : count_text(counter, tool->raw);
    }
    return count;
}

bool chat_count_prompt(const struct json *body, struct tokenizer *tokenizer, struct prompt_count *count) {
    static const char *const other_prompts[] = {"system", "documents", NULL}; /* of compatible servers */
    struct counter counter = {.tokenizer = tokenizer, .sum = {.likely = REPLY_TOKENS, .most = REPLY_TOKENS}};
    JSON_EACH (member, body) {
        if (str_equal(member->key, STR("messages"))) {
            JSON_EACH (message, member)
                add_message(&counter, message);
            continue;
        }
        /* Any other field might be shown as the JSON that it is. */
        counter.sum.most += count_text(&counter, member->raw) + member->size * MOST_TOKENS_PER_VALUE;
        const struct json *format = JSON_GET(member, "json_schema");
        if (str_equal(member->key, STR("tools")) || str_equal(member->key, STR("functions")))
            counter.sum.likely += count_tools(&counter, member);
        else if (format)
            counter.sum.likely += count_function(&counter, format, JSON_GET(format, "schema"));
        else if (is_one_of(member->key, other_prompts))
            counter.sum.likely += count_value(&counter, member);
    }
    buf_release(&counter.scratch);
    *count = counter.sum;
    return !counter.failed;
}
