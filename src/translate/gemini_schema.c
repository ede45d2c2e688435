/* JSON Schema in the keywords that Gemini takes. What can be said another way is, and the rest is listed. */
#include <inttypes.h>

#include "base/money.h"
#include "translate/conversation.h"

/* What a schema has, or has been given, that another keyword would become. It is looked for once, since a
 * keyword may be repeated any number of times. */
struct taken {
    bool enumeration, type, definitions, any_of;
};

static void write_schema(struct conversation *conversation, struct buf *out, const struct json *schema);

static void lose(struct conversation *conversation, const struct json *keyword) {
    legend_note_dropped(conversation->legend, STR("schema."), keyword->key);
}

/* An object of schemas by name, or a list of them. Names are never keywords. */
static void write_schemas(struct conversation *conversation, struct buf *out, const char *key,
                          const struct json *container) {
    bool has_names = container->type == JSON_OBJECT;
    json_open(out, key, has_names ? '{' : '[');
    JSON_EACH (member, container) {
        if (has_names)
            json_put_name(out, member->key);
        write_schema(conversation, out, member);
    }
    json_close(out, has_names ? '}' : ']');
}

static bool read_integer(const struct json *value, int64_t *number) {
    struct str digits = json_is(value, JSON_NUMBER) ? value->raw : STR("");
    bool is_negative = str_take_prefix(&digits, STR("-"));
    int128 units;
    if (!decimal_parse(digits, 0, &units) || units >= INT64_MAX)
        return false;
    *number = (int64_t)(is_negative ? -units : units);
    return true;
}

/* An integer above 0 is one of at least 1. Any other open bound is closed, which lets its edge in. */
static void write_bound(struct conversation *conversation, struct buf *out, const struct json *schema,
                        const char *name, const struct json *open, int step) {
    const struct json *closed = json_member(schema, str_from(name)), *type = JSON_GET(schema, "type");
    bool is_integer =
        type && str_find(type->raw, STR("\"integer\"")) && !str_find(type->raw, STR("\"number\""));
    int64_t edge, other;
    if (is_integer && read_integer(json_is(open, JSON_TRUE) ? closed : open, &edge)) {
        edge += step;
        edge = read_integer(closed, &other) && (step > 0 ? other > edge : other < edge) ? other : edge;
        json_put_raw(out, name, STR(""));
        buf_printf(out, "%" PRId64, edge);
        return;
    }
    if (closed || json_is(open, JSON_NUMBER))
        json_put_raw(out, name, (closed ? closed : open)->raw);
    if (open && open->type != JSON_FALSE)
        lose(conversation, open);
}

static void write_constant(struct conversation *conversation, struct buf *out, struct taken *taken,
                           const struct json *constant) {
    if ((constant->type != JSON_STRING && constant->type != JSON_NUMBER) || taken->enumeration) {
        lose(conversation, constant);
        return;
    }
    taken->enumeration = true;
    json_open(out, "enum", '[');
    json_put_raw(out, NULL, constant->raw);
    json_close(out, ']');
    if (!taken->type)
        json_put_escaped(out, "type", constant->type == JSON_STRING ? STR("string") : STR("number"));
}

static void write_reference(struct buf *out, const struct json *reference) {
    struct str path = json_escaped(reference);
    json_put_raw(out, "$ref", str_take_prefix(&path, STR("#/definitions/")) ? STR("\"#/$defs/") : STR("\""));
    buf_append(out, path);
    buf_append(out, STR("\""));
}

static void write_keyword(struct conversation *conversation, struct buf *out, struct taken *taken,
                          const struct json *keyword) {
    struct str key = keyword->key;
    bool is_container = keyword->type >= JSON_ARRAY;
    if (str_is_among(key, "type format title description enum required minItems maxItems minLength maxLength "
                          "pattern default nullable $id $anchor propertyOrdering")) {
        json_put_member(out, keyword);
    } else if (is_container && str_is_among(key, "properties anyOf oneOf prefixItems")) {
        json_put_name(out, key);
        write_schemas(conversation, out, NULL, keyword);
    } else if (str_is_among(key, "items additionalProperties")) {
        json_put_name(out, keyword->type == JSON_ARRAY ? STR("prefixItems") : key);
        if (keyword->type == JSON_ARRAY)
            write_schemas(conversation, out, NULL, keyword);
        else
            write_schema(conversation, out, keyword);
    } else if (is_container && (str_equal(key, STR("$defs")) ||
                                (str_equal(key, STR("definitions")) && !taken->definitions))) {
        taken->definitions = true;
        write_schemas(conversation, out, "$defs", keyword);
    } else if (str_equal(key, STR("allOf")) && json_first(keyword) && keyword[1].size + 1 == keyword->size &&
               !taken->any_of) {
        taken->any_of = true;
        write_schemas(conversation, out, "anyOf", keyword); /* all of one is any of one */
    } else if (str_equal(key, STR("const"))) {
        write_constant(conversation, out, taken, keyword);
    } else if (!str_is_among(key,
                             "minimum maximum exclusiveMinimum exclusiveMaximum $ref $schema $comment")) {
        lose(conversation, keyword);
    }
}

static void write_schema(struct conversation *conversation, struct buf *out, const struct json *schema) {
    if (schema->type != JSON_OBJECT) {
        json_put_raw(out, NULL, schema->raw);
        return;
    }
    const struct json *reference = JSON_GET(schema, "$ref");
    struct taken taken = {JSON_GET(schema, "enum"), JSON_GET(schema, "type"), JSON_GET(schema, "$defs"),
                          JSON_GET(schema, "anyOf")};
    json_open(out, NULL, '{');
    JSON_EACH (keyword, schema) {
        /* Gemini allows nothing beside a reference but what starts with a dollar sign. */
        if (reference && !str_starts_with(keyword->key, STR("$")) &&
            !str_equal(keyword->key, STR("definitions")))
            lose(conversation, keyword);
        else
            write_keyword(conversation, out, &taken, keyword);
    }
    if (reference) {
        write_reference(out, reference);
    } else {
        write_bound(conversation, out, schema, "minimum", JSON_GET(schema, "exclusiveMinimum"), 1);
        write_bound(conversation, out, schema, "maximum", JSON_GET(schema, "exclusiveMaximum"), -1);
    }
    json_close(out, '}');
}

void gemini_write_schema(struct conversation *conversation, struct buf *out, const char *key,
                         const struct json *schema) {
    json_put_name(out, str_from(key));
    write_schema(conversation, out, schema);
}
