#include "review/request.h"

#include "base/json_write.h"
#include "cache/fingerprint.h"
#include "policy/rules.h"
#include "policy/secrets.h"

#define UNNAMED_PATH "snippet"

enum {
    MOST_NAME_BYTES = 1024,
    MOST_MATCHING_STEPS = 500000000,
};

enum shape {
    SHAPE_CODE,
    SHAPE_NAME,
    SHAPE_NOTES, /* a string, or a list of strings and files */
    SHAPE_ANY,   /* only its digest is kept */
    SHAPE_PATTERNS,
    SHAPE_COUNT,
    SHAPE_FLAG,
};

#define AT(member) offsetof(struct review_request, member)
static const struct field {
    const char *name;
    enum shape shape;
    size_t at;
} fields[] = {
    {"diff", SHAPE_CODE, AT(diff)},
    {"code", SHAPE_CODE, AT(code)},
    {"path", SHAPE_NAME, AT(path)},
    {"project_id", SHAPE_NAME, AT(project)},
    {"model", SHAPE_NAME, AT(model)},
    {"language", SHAPE_NAME, AT(language)},
    {"context", SHAPE_NOTES, AT(context)},
    {"rules", SHAPE_NOTES, AT(rules)},
    {"dependencies", SHAPE_ANY, AT(dependencies)},
    {"ignore", SHAPE_PATTERNS, AT(ignore)},
    {"max_output_tokens", SHAPE_COUNT, AT(max_output_tokens)},
    {"per_review_token_limit", SHAPE_COUNT, AT(token_limit)},
    {"per_project_daily_limit", SHAPE_COUNT, AT(daily_limit)},
    {"fresh", SHAPE_FLAG, AT(is_fresh)},
    {"dry_run", SHAPE_FLAG, AT(is_dry_run)},
};
#undef AT

#define FIELD_EACH(each) \
    for (const struct field *(each) = fields; (each) < fields + COUNT_OF(fields); (each)++)

static const struct field *find_field(struct str name, struct fault *fault) {
    struct nearest nearest = {.word = name};
    FIELD_EACH (field) {
        if (str_equal(name, str_from(field->name)))
            return field;
        nearest_consider(&nearest, str_from(field->name));
    }
    fault_set(fault, FAULT_BAD_REQUEST, NULL, "A review has no field \"%.*s\". Did you mean \"%s\"?",
              STR_SHOWN(name), nearest.best.at);
    return NULL;
}

static bool add_note(struct buf *out, const struct json *note) {
    const struct json *name = JSON_GET(note, "path"),
                      *content = note->type == JSON_OBJECT ? JSON_GET(note, "content") : note;
    if (out->len)
        buf_append(out, STR("\n"));
    if (json_escaped(name).len) {
        json_unescape(out, json_escaped(name));
        buf_append(out, STR(":\n"));
    }
    json_unescape(out, json_escaped(content));
    return json_is(content, JSON_STRING);
}

static bool read_notes(const struct field *field, const struct json *value, struct arena *arena,
                       struct str *notes, struct fault *fault) {
    struct buf text = {0};
    bool ok = value->type == JSON_ARRAY || add_note(&text, value);
    JSON_EACH (note, value->type == JSON_ARRAY ? value : NULL)
        ok &= add_note(&text, note);
    *notes = arena_keep(arena, &text);
    return (ok ||
            FAIL_FIELD(
                fault, field->name,
                "\"%s\" must be a string, or a list of strings and of objects with \"path\" and \"content\".",
                field->name)) &&
           (notes->at || FAIL_NO_MEMORY(fault));
}

static bool read_patterns(const struct json *value, struct arena *arena, struct review_request *request,
                          struct fault *fault) {
    bool ok = value->type == JSON_ARRAY && value->size <= REVIEW_MOST_PATTERNS + 1;
    if (ok && !(request->ignore.at = arena_alloc(arena, value->size * sizeof(struct str))))
        return FAIL_NO_MEMORY(fault);
    request->ignore.count = 0;
    JSON_EACH (pattern, ok ? value : NULL) {
        ok &= pattern->type == JSON_STRING && pattern->raw.len <= MOST_NAME_BYTES;
        request->ignore.at[request->ignore.count++] = json_keep_text(pattern, arena);
    }
    return ok || FAIL_FIELD(fault, "ignore", "\"ignore\" must be a list of at most %d patterns.",
                            REVIEW_MOST_PATTERNS);
}

static bool read_field(const struct field *field, const struct json *value, struct arena *arena,
                       struct review_request *request, struct fault *fault) {
    void *to = (char *)request + field->at;
    struct digest digest;
    switch (field->shape) {
    case SHAPE_CODE:
    case SHAPE_NAME:
        if (value->type != JSON_STRING || (field->shape == SHAPE_NAME && value->raw.len > MOST_NAME_BYTES))
            return FAIL_FIELD(fault, field->name, "\"%s\" must be a%s string.", field->name,
                              field->shape == SHAPE_NAME ? " short" : "");
        return (*(struct str *)to = json_keep_text(value, arena)).at || FAIL_NO_MEMORY(fault);
    case SHAPE_NOTES:
        return read_notes(field, value, arena, to, fault);
    case SHAPE_ANY:
        return (fingerprint_key(&(struct digest){0}, value, &digest) &&
                (*(struct str *)to = arena_copy(arena, str_from(digest_format(&digest).text))).at) ||
               FAIL_NO_MEMORY(fault);
    case SHAPE_PATTERNS:
        return read_patterns(value, arena, request, fault);
    case SHAPE_COUNT:
        return (json_to_count(value, to) && (*(int64_t *)to || to != &request->max_output_tokens)) ||
               FAIL_FIELD(fault, field->name, "\"%s\" must be a whole number of tokens.", field->name);
    case SHAPE_FLAG:
        *(bool *)to = value->type == JSON_TRUE;
        return value->type == JSON_TRUE || value->type == JSON_FALSE ||
               FAIL_FIELD(fault, field->name, "\"%s\" must be true or false.", field->name);
    }
    return true;
}

static bool has_too_many_lines(struct str text) {
    size_t count = 0;
    for (; text.len && count <= REVIEW_MOST_LINES; count++)
        str_take_until(&text, '\n');
    return count > REVIEW_MOST_LINES;
}

static bool read_change(struct review_request *request, struct arena *arena, struct fault *fault) {
    if (!request->diff.at == !request->code.at)
        return FAIL_FIELD(fault, "diff", "Give either \"code\" or a unified \"diff\".");
    if (request->diff.at && request->path.len)
        return FAIL_FIELD(fault, "path", "\"path\" goes with \"code\". A diff names its own files.");
    if (has_too_many_lines(request->diff.at ? request->diff : request->code))
        return FAIL(fault, FAULT_BODY_TOO_LARGE, "A review may have at most %d lines.", REVIEW_MOST_LINES);
    if (!(request->diff.at ? diff_read(request->diff, arena, &request->change, fault)
                           : diff_of_code(request->path.len ? request->path : STR(UNNAMED_PATH),
                                          request->code, arena, &request->change, fault)))
        return false;
    if (!request->change.files.count || (request->code.at && !str_trim(request->code).len))
        return FAIL_FIELD(fault, request->diff.at ? "diff" : "code",
                          "There is nothing to review: the %s is empty.", request->diff.at ? "diff" : "code");
    int64_t pattern_bytes = 0, path_bytes = 0;
    ARRAY_EACH (pattern, request->ignore)
        pattern_bytes += (int64_t)pattern->len;
    ARRAY_EACH (file, request->change.files)
        path_bytes += (int64_t)file->path.len;
    if (pattern_bytes * path_bytes > MOST_MATCHING_STEPS)
        return FAIL_FIELD(fault, "ignore", "There are too many patterns to match against so many paths.");
    return request->change.files.count <= REVIEW_MOST_FILES ||
           FAIL(fault, FAULT_BODY_TOO_LARGE, "A review may have at most %d files.", REVIEW_MOST_FILES);
}

static bool read_request(const struct json *body, const struct json *own_member, struct arena *arena,
                         struct review_request *request, struct fault *fault) {
    request->max_output_tokens = request->token_limit = request->daily_limit = UNSET;
    if (body->type != JSON_OBJECT)
        return FAIL(fault, FAULT_BAD_REQUEST, "A review must be a JSON object.");
    JSON_EACH (member, body) {
        const struct field *field = member == own_member ? NULL : find_field(member->key, fault);
        if (member != own_member &&
            (!field || (member->type != JSON_NULL && !read_field(field, member, arena, request, fault))))
            return false;
    }
    return read_change(request, arena, fault);
}

bool review_request_read(const struct json *kept, struct arena *arena, struct review_request *request,
                         struct fault *fault) {
    const struct json *secrets = JSON_GET(kept, "secrets");
    if (!read_request(kept, secrets, arena, request, fault))
        return false;
    if (!(request->secrets.at =
              arena_alloc(arena, (secrets ? secrets->size : 0) * sizeof *request->secrets.at)))
        return FAIL_NO_MEMORY(fault);
    JSON_EACH (secret, secrets) {
        struct spotted_secret spotted = {(size_t)count_of(JSON_GET(secret, "file")),
                                         (size_t)count_of(JSON_GET(secret, "line")),
                                         json_keep_text(JSON_GET(secret, "kind"), arena)};
        if (spotted.file < request->change.files.count &&
            spotted.line < request->change.files.at[spotted.file].lines.count)
            request->secrets.at[request->secrets.count++] = spotted;
    }
    return true;
}

/* Mask. */

/* Lines and secrets are both in the order of the text. One on a line that is removed is only masked. */
static void list_secrets(const struct diff *change, const struct buf *found, struct buf *out) {
    const struct secret *secret = (void *)found->at,
                        *end = secret ? secret + found->len / sizeof *secret : NULL;
    size_t count = 0;
    json_open(out, "secrets", '[');
    ARRAY_EACH (file, change->files) {
        ARRAY_EACH (line, file->lines) {
            for (; secret != end && line->text.len && secret->span.at < str_end(line->text); secret++) {
                if (secret->continues || secret->span.at < line->text.at || line->kind == LINE_REMOVED ||
                    count++ >= REVIEW_MOST_SECRETS)
                    continue;
                json_open(out, NULL, '{');
                json_put_count(out, "file", file - change->files.at);
                json_put_count(out, "line", line - file->lines.at);
                json_put_text(out, "kind", str_from(secret->kind));
                json_close(out, '}');
            }
        }
    }
    json_close(out, ']');
}

static void put_masked(const struct field *field, struct str text, const struct review_request *request,
                       struct buf *out) {
    struct buf found = {0}, masked = {0};
    secrets_find(text, text.at == request->diff.at, &found);
    secrets_mask(text, &found, &masked);
    json_put_text(out, field->name, buf_str(&masked));
    if (field->shape == SHAPE_CODE)
        list_secrets(&request->change, &found, out);
    if (found.failure || masked.failure)
        out->failure = BUF_NO_MEMORY;
    buf_release(&found);
    buf_release(&masked);
}

bool review_request_mask(const struct json *body, struct buf *kept, struct fault *fault) {
    struct arena arena = {0};
    struct review_request request = {0};
    bool ok = read_request(body, NULL, &arena, &request, fault);
    json_open(kept, NULL, '{');
    FIELD_EACH (field) {
        const struct json *value = ok ? json_member(body, str_from(field->name)) : NULL;
        const struct str *text =
            field->shape <= SHAPE_ANY ? (const void *)((char *)&request + field->at) : NULL;
        if (text && text->at &&
            (field->shape == SHAPE_CODE || field->shape == SHAPE_NOTES || text == &request.path ||
             text == &request.language))
            put_masked(field, *text, &request, kept);
        else if (text && text->at)
            json_put_text(kept, field->name, *text);
        else if (!text && json_is_set(value))
            json_put_member(kept, value);
    }
    json_close(kept, '}');
    arena_release(&arena);
    return ok && (!kept->failure || FAIL_NO_MEMORY(fault));
}
