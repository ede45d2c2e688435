#include "cache/fingerprint.h"

#include <stdlib.h>

enum {
    FEW_MEMBERS = 16,
    GATHERED_BYTES = 512, /* SHA-256 is slow on small pieces */
};

/* The fields that can't change an answer. Responses repeats its labels in its reply, so there they count. */
static const char *const idle_fields[DIALECT_COUNT] = {
    [DIALECT_CHAT] = "model stream stream_options user safety_identifier prompt_cache_key",
    [DIALECT_RESPONSES] = "model stream stream_options",
    [DIALECT_MESSAGES] = "model stream metadata",
    [DIALECT_GEMINI] = "model",
    [DIALECT_EMBEDDINGS] = "model user",
};

struct walk {
    struct digester digester;
    const struct json *omitted;
    struct buf plain, escaped;
    bool has_failed;
    size_t len;
    char gathered[GATHERED_BYTES];
};

static void add(struct walk *walk, struct str bytes) {
    if (bytes.len > GATHERED_BYTES - walk->len) {
        digester_add(&walk->digester, (struct str){walk->gathered, walk->len});
        digester_add(&walk->digester, bytes);
        walk->len = 0;
    } else if (bytes.len) {
        memcpy(walk->gathered + walk->len, bytes.at, bytes.len);
        walk->len += bytes.len;
    }
}

/* Behind its length, as a name may hold anything. */
static void add_field(struct walk *walk, struct str field) {
    const char len[] = {(char)field.len, (char)(field.len >> 8), (char)(field.len >> 16),
                        (char)(field.len >> 24)};
    add(walk, BYTES_OF(len));
    add(walk, field);
}

static bool has_optional_escape(struct str text) {
    for (const char *slash; text.len && (slash = memchr(text.at, '\\', text.len));) {
        if (slash[1] == 'u' || slash[1] == '/')
            return true;
        text = str_between(slash + 2, str_end(text));
    }
    return false;
}

static void add_string(struct walk *walk, struct str escaped) {
    if (json_may_have_optional_escape(escaped) && has_optional_escape(escaped)) {
        walk->plain.len = walk->escaped.len = 0;
        json_unescape(&walk->plain, escaped);
        json_escape(&walk->escaped, buf_str(&walk->plain));
        escaped = buf_str(&walk->escaped);
    }
    add(walk, STR("\""));
    add_field(walk, escaped);
}

/* Members of one name keep their order, since a provider may take either. */
static int compare_members(const void *first, const void *second) {
    const struct json *a = *(const struct json *const *)first, *b = *(const struct json *const *)second;
    int order = str_compare(a->key, b->key);
    return order ? order : a < b ? -1 : 1;
}

static void add_value(struct walk *walk, const struct json *value);

static void add_object(struct walk *walk, const struct json *object, const char *idle) {
    const struct json *few[FEW_MEMBERS], **members = few;
    size_t count = 0;
    JSON_EACH (member, object)
        count++;
    if (count > FEW_MEMBERS && !(members = malloc(count * sizeof(void *)))) {
        walk->has_failed = true;
        return;
    }
    count = 0;
    JSON_EACH (member, object)
        if (!idle || !str_is_among(member->key, idle))
            members[count++] = member;
    qsort(members, count, sizeof(void *), compare_members);
    add(walk, STR("{"));
    for (size_t i = 0; i < count; i++) {
        add(walk, STR(":"));
        add_field(walk, members[i]->key);
        add_value(walk, members[i]);
    }
    add(walk, STR("}"));
    if (members != few)
        free(members);
}

static void add_value(struct walk *walk, const struct json *value) {
    if (!value || value == walk->omitted) {
        add(walk, STR("?"));
    } else if (value->type == JSON_STRING) {
        add_string(walk, json_escaped(value));
    } else if (value->type == JSON_OBJECT) {
        add_object(walk, value, NULL);
    } else if (value->type == JSON_ARRAY) {
        add(walk, STR("["));
        JSON_EACH (item, value)
            add_value(walk, item);
        add(walk, STR("]"));
    } else {
        add(walk, value->raw);
        add(walk, STR(","));
    }
}

static void begin(struct walk *walk, const struct json *omitted) {
    memset(walk, 0, offsetof(struct walk, gathered));
    digester_init(&walk->digester);
    walk->omitted = omitted;
}

static bool finish(struct walk *walk, struct digest *digest) {
    digester_add(&walk->digester, (struct str){walk->gathered, walk->len});
    *digest = digester_finish(&walk->digester);
    bool ok = !walk->has_failed && !walk->plain.failure && !walk->escaped.failure;
    buf_release(&walk->plain);
    buf_release(&walk->escaped);
    return ok;
}

static void add_circumstances(struct walk *walk, const struct circumstances *circumstances) {
    const char kind[] = {(char)circumstances->dialect, (char)circumstances->is_beta};
    add(walk, BYTES_OF(kind));
    add(walk, BYTES_OF(*circumstances->model));
    add_field(walk, circumstances->project);
    add_field(walk, circumstances->headers);
    add_field(walk, circumstances->tag);
}

struct digest fingerprint_bytes(const struct circumstances *circumstances, struct str bytes) {
    struct walk walk;
    struct digest digest;
    begin(&walk, NULL);
    add_circumstances(&walk, circumstances);
    add(&walk, bytes);
    finish(&walk, &digest);
    return digest;
}

bool fingerprint_context(const struct circumstances *circumstances, const struct json *body,
                         const struct json *subject, struct digest *context) {
    struct walk walk;
    begin(&walk, subject);
    add_circumstances(&walk, circumstances);
    add_object(&walk, body, idle_fields[circumstances->dialect]);
    return finish(&walk, context);
}

bool fingerprint_key(const struct digest *context, const struct json *subject, struct digest *key) {
    struct walk walk;
    begin(&walk, NULL);
    add(&walk, BYTES_OF(*context));
    add_value(&walk, subject);
    return finish(&walk, key);
}

static const struct json *last_of(const struct json *array) {
    const struct json *last = NULL;
    JSON_EACH (item, json_is(array, JSON_ARRAY) ? array : NULL)
        last = item;
    return last;
}

const struct json *fingerprint_subject(enum dialect_id dialect, const struct json *body) {
    bool is_gemini = dialect == DIALECT_GEMINI,
         has_messages = dialect == DIALECT_CHAT || dialect == DIALECT_MESSAGES;
    const struct json *turns = json_member(body, is_gemini      ? STR("contents")
                                                 : has_messages ? STR("messages")
                                                                : STR("input"));
    if (dialect == DIALECT_EMBEDDINGS || json_is(turns, JSON_STRING))
        return turns;
    const struct json *turn = last_of(turns), *role = JSON_GET(turn, "role");
    if (!JSON_SAYS(role, "user") && (role || !is_gemini))
        return NULL;
    const struct json *content = json_member(turn, is_gemini ? STR("parts") : STR("content"));
    const struct json *text = json_is(content, JSON_STRING) ? content : NULL;
    JSON_EACH (part, json_is(content, JSON_ARRAY) ? content : NULL)
        text = json_is(JSON_GET(part, "text"), JSON_STRING) ? JSON_GET(part, "text") : text;
    return text;
}
