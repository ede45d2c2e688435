#include "dialect/counter.h"

enum {
    FUNCTION_TOKENS = 7,
    PROPERTY_TOKENS = 3,
    LONGEST_FIELD_BYTES = 32, /* a longer key is the caller's text, and no part of the API */
    SEALED_BYTES_PER_TOKEN = 6,
};

int64_t count_text(struct counter *counter, struct str text) {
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

/* Whether a value is the next attachment. They come in the body's order. */
static bool is_attached(struct counter *counter, const struct json *value) {
    while (counter->attachment && counter->attachment->span.at < value->raw.at)
        counter->attachment = counter->attachment->next;
    return counter->attachment && counter->attachment->span.at == value->raw.at;
}

static void count_one(struct counter *counter, const struct json *value) {
    int64_t count = value->type == JSON_STRING ? count_string(counter, value)
                    : value->size == 1         ? (int64_t)value->raw.len
                                               : 0;
    int64_t key_count = count_key(counter, value->key);
    counter->sum.most += count + key_count + MOST_TOKENS_PER_VALUE;
    counter->sum.likely += value->key.len > LONGEST_FIELD_BYTES ? key_count : 0;
    if (value->type != JSON_STRING ||
        str_is_among(value->key, "type id tool_call_id call_id tool_use_id status"))
        return;
    bool is_sealed = str_is_among(value->key, "signature encrypted_content thoughtSignature");
    counter->sum.likely += is_sealed ? (int64_t)value->raw.len / SEALED_BYTES_PER_TOKEN : count;
}

void count_strings(struct counter *counter, const struct json *container) {
    for (const struct json *value = container; value < container + container->size;) {
        bool is_skipped = is_attached(counter, value);
        if (!is_skipped)
            count_one(counter, value);
        value += is_skipped ? value->size : 1;
    }
}

/* The tokens of "name:type:description", where the description loses a final period. */
static int64_t count_heading(struct counter *counter, struct str name, const struct json *type,
                             const struct json *description) {
    struct buf *line = &counter->scratch;
    line->len = 0;
    buf_append(line, name);
    if (type) {
        buf_append(line, STR(":"));
        buf_append(line, json_escaped(type));
    }
    buf_append(line, STR(":"));
    json_unescape(line, json_escaped(description));
    line->len -= line->len && line->at[line->len - 1] == '.';
    return count_text(counter, buf_str(line));
}

int64_t count_value(struct counter *counter, const struct json *value) {
    return value->type == JSON_STRING ? count_string(counter, value) : count_text(counter, value->raw);
}

/* OpenAI's rule covers flat schemas. Any other keyword is taken to be shown as the text that it holds. */
static int64_t count_schema(struct counter *counter, const struct json *schema, bool has_heading) {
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
        } else if (str_is_among(member->key, "items additionalProperties")) {
            count += count_schema(counter, member, false);
        } else if (str_is_among(member->key, "anyOf oneOf allOf $defs definitions")) {
            JSON_EACH (alternative, member)
                count += 1 + count_schema(counter, alternative, false);
        } else if (!str_is_among(member->key, "type required $schema strict") &&
                   !(has_heading && str_equal(member->key, STR("description")))) {
            count += count_value(counter, member);
        }
    }
    return count;
}

int64_t count_function(struct counter *counter, const struct json *function, const struct json *schema) {
    counter->sum.functions++;
    return FUNCTION_TOKENS + count_schema(counter, schema, false) +
           count_heading(counter, json_escaped(JSON_GET(function, "name")), NULL,
                         JSON_GET(function, "description"));
}

static int64_t count_tool(struct counter *counter, const struct json *tool) {
    static const struct str schemas[] = {STR_INIT("parameters"), STR_INIT("input_schema"),
                                         STR_INIT("parametersJsonSchema"),
                                         STR_INIT("parameters_json_schema")};
    const struct json *inner = JSON_GET(tool, "function"), *list = JSON_GET(tool, "functionDeclarations");
    list = list ? list : JSON_GET(tool, "tools");
    int64_t count = 0;
    JSON_EACH (each, list)
        count += count_tool(counter, each);
    if (list)
        return count;
    for (size_t i = 0; i < COUNT_OF(schemas); i++)
        if (json_member(inner ? inner : tool, schemas[i]))
            return count_function(counter, inner ? inner : tool,
                                  json_member(inner ? inner : tool, schemas[i]));
    return inner ? count_function(counter, inner, NULL) : count_text(counter, tool->raw);
}

void count_setting(struct counter *counter, const struct json *member) {
    /* Any field might be shown as the JSON that it is. */
    counter->sum.most += count_text(counter, member->raw) + member->size * MOST_TOKENS_PER_VALUE;
    if (str_is_among(member->key, "tools functions")) {
        counter->sum.likely += member->size > 1 ? TOOLS_TOKENS : 0;
        JSON_EACH (tool, member)
            counter->sum.likely += count_tool(counter, tool);
        return;
    }
    const struct json *format =
        JSON_GET(member, "json_schema") ? JSON_GET(member, "json_schema") : JSON_GET(member, "format");
    const struct json *schema = format ? JSON_GET(format, "schema") : JSON_GET(member, "responseJsonSchema");
    if (schema)
        counter->sum.likely += count_function(counter, format, schema);
    else if (str_is_among(member->key, "system documents")) /* of compatible servers */
        counter->sum.likely += count_value(counter, member);
}

bool counter_finish(struct counter *counter, struct prompt_count *count) {
    buf_release(&counter->scratch);
    *count = counter->sum;
    return !counter->failed;
}

bool count_any_prompt(const struct json *body, const struct attachment *attachments,
                      struct tokenizer *tokenizer, struct prompt_count *count) {
    struct counter counter = {tokenizer, attachments, .sum = {.likely = REPLY_TOKENS, .most = REPLY_TOKENS}};
    body = JSON_GET(body, "generateContentRequest") ? JSON_GET(body, "generateContentRequest") : body;
    JSON_EACH (member, body) {
        bool is_turns = str_is_among(member->key, "messages input contents");
        if (!is_turns &&
            !str_is_among(member->key, "system instructions systemInstruction system_instruction")) {
            count_setting(&counter, member);
            continue;
        }
        count_strings(&counter, member);
        if (!is_turns || member->type != JSON_ARRAY)
            counter.sum.likely += MESSAGE_TOKENS + 1; /* for its role */
        else
            JSON_EACH (turn, member)
                counter.sum.likely += MESSAGE_TOKENS;
    }
    return counter_finish(&counter, count);
}
