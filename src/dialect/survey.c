#include "dialect/survey.h"

#include <inttypes.h>
#include <sys/param.h>

#include "dialect/carry.h"

enum {
    /* Cautious guesses. A page of a PDF is read as text and as an image, and may take only a few kilobytes.
     */
    REFERENCE_TOKENS = 32000,
    LEAST_FILE_TOKENS = 2000,
    FILE_BYTES_PER_TOKEN = 16,
    LEAST_SOUND_TOKENS = 100,
    SOUND_BYTES_PER_TOKEN = 100,
    LONGEST_REFERENCE_BYTES = 2048,

    MOST_RELICS = 65536, /* each takes more memory than its text, and may be looked up on disk */
    LOAD_HEAD_BYTES = sizeof "__weir_" - 1 + 12, /* enough to show a load's kind */
};

/* Servers written in Go match names whatever their case, and take U+017F for "s" and U+212A for "k". */
bool could_be_read_as(struct str key, struct str name) {
    if (key.len < name.len)
        return false;
    for (size_t i = 0; i < name.len; i++) {
        if (key.len && (key.at[0] | 0x20) == (name.at[i] | 0x20))
            key = str_after(key, 1);
        else if (!(name.at[i] == 's' && str_take_prefix(&key, STR("\u017F"))) &&
                 !(name.at[i] == 'k' && str_take_prefix(&key, STR("\u212A"))))
            return false;
    }
    return key.len == 0;
}

static bool claim_field(const struct json *member, struct str name, const struct json **slot,
                        struct fault *fault) {
    if (!str_equal(member->key, name))
        return FAIL_FIELD(fault, name.at, "\"%.*s\" could be read as \"%s\". Spell it that way.",
                          STR_SHOWN(member->key), name.at);
    if (*slot)
        return FAIL_FIELD(fault, name.at, "\"%s\" is given twice, and providers differ on which one counts.",
                          name.at);
    *slot = member;
    return true;
}

bool find_fields(const struct json *object, const struct str *names, size_t count, const struct json **found,
                 struct fault *fault) {
    JSON_EACH (member, object)
        for (size_t i = 0; i < count; i++)
            if (could_be_read_as(member->key, names[i]) && !claim_field(member, names[i], &found[i], fault))
                return false;
    return true;
}

bool read_flag(const struct json *value, const char *name, bool *flag, struct fault *fault) {
    *flag = json_is_set(value) ? json_is(value, JSON_TRUE) : *flag;
    return !json_is_set(value) || *flag || json_is(value, JSON_FALSE) ||
           FAIL_FIELD(fault, name, "\"%s\" must be true or false.", name);
}

bool read_count(const struct json *value, const char *name, int64_t most, int64_t *count,
                struct fault *fault) {
    if (!json_is_set(value) || (json_to_count(value, count) && *count >= 1 && *count <= most))
        return true;
    return FAIL_FIELD(fault, name, "\"%s\" must be a whole number from 1 to %" PRId64 ".", name, most);
}

bool has_only_types(const struct json *object, const char *types) {
    bool has_one = false;
    JSON_EACH (member, object) {
        if (!IS_NAMED(member, "type"))
            continue;
        if (!str_is_among(json_escaped(member), types))
            return false;
        has_one = true;
    }
    return has_one;
}

bool read_modalities(const struct json *modalities, const char *name, struct request *request,
                     struct fault *fault) {
    if (!json_is_set(modalities))
        return true;
    for (const struct json *each = modalities; each < modalities + modalities->size; each++) {
        struct str kind = json_escaped(each);
        if (each->type == JSON_ARRAY || str_equal_nocase(kind, STR("text")))
            continue;
        if (!str_equal_nocase(kind, STR("audio")))
            return FAIL_FIELD(fault, name,
                              "\"%s\" may hold only text and audio. Other output has no price in Weir, so no "
                              "budget could cover it.",
                              name);
        request->audio = true;
    }
    return true;
}

enum service service_of(const struct json *tier) {
    struct str name = json_escaped(tier);
    if (str_is_among(name, "default on_demand standard STANDARD"))
        return SERVICE_DEFAULT;
    if (str_is_among(name, "flex FLEX"))
        return SERVICE_FLEX;
    if (str_is_among(name, "priority fast PRIORITY") ||
        str_find(name, STR("\\"))) /* an escape could spell anything */
        return SERVICE_PRIORITY;
    return str_equal(name, STR("ultrafast")) ? SERVICE_ULTRAFAST : SERVICE_UNSAID;
}

void survey_text(struct survey *survey, const struct json *value, struct str *text) {
    struct buf unescaped = {0};
    *text = json_text(value, &unescaped);
    if (unescaped.at || unescaped.failure)
        survey->failed |= !(*text = arena_keep(survey->arena, &unescaped)).at;
}

bool survey_start(struct survey *survey, const struct json *body, const struct json *model,
                  const struct json *user, struct fault *fault) {
    struct request *request = survey->request;
    if (survey->dialect != DIALECT_GEMINI && !json_is(model, JSON_STRING))
        return FAIL_FIELD(fault, "model", "\"model\" is required, and must be a string.");
    survey->attachments_end = &request->attachments;
    survey->relics_end = &request->relics;
    request->body = body->raw;
    request->prompts = request->shown_choices = request->choices = 1;
    request->service = SERVICE_UNSAID;
    if (model) {
        request->model_value = model->raw;
        survey_text(survey, model, &request->model);
    }
    survey_text(survey, user, &request->user);
    return true;
}

bool survey_finish(struct survey *survey, struct fault *fault) {
    struct request *request = survey->request;
    request->has_shifting_input |= request->runs_tools;
    request->has_outside_input |= request->has_shifting_input;
    request->stream &= request->action != ACTION_COUNT && request->action != ACTION_COMPACT;
    if (survey->relic_count > MOST_RELICS)
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "A request may hold at most %d signatures and references to earlier replies.",
                    MOST_RELICS);
    return !survey->failed || FAIL_NO_MEMORY(fault);
}

void survey_cap(struct survey *survey, const struct json *object, const struct json *cap) {
    struct str end = {str_end(object->raw) - 1, 0};
    survey->request->cap_site = cap ? (struct site){.span = json_span(cap)}
                                    : (struct site){end, .before = object->size > 1 ? STR(",") : STR("")};
}

struct str picture_in_url(const struct json *url) {
    struct str base64 = json_escaped(url), heading = str_take_until(&base64, ',');
    return str_starts_with(heading, STR("data:image")) ? base64 : (struct str){0};
}

static bool is_inline(const struct json *part) {
    return part->raw.len > LONGEST_REFERENCE_BYTES || str_find(part->raw, STR("data\"")) ||
           str_find(part->raw, STR("\"data:"));
}

/* What is behind a link can be changed by whoever owns it. */
static bool has_link(const struct json *part) {
    for (const struct json *value = part; value < part + part->size; value++) {
        struct str text = json_escaped(value);
        text.len = MIN(text.len, strlen("\\u0068ttps:"));
        if (!str_starts_with(text, STR("data:")) && (str_find(text, STR(":")) || str_find(text, STR("\\u"))))
            return true;
    }
    return false;
}

struct attachment *survey_attachment(struct survey *survey, const struct json *part, enum medium medium,
                                     struct str base64) {
    struct attachment *attachment = arena_alloc(survey->arena, sizeof *attachment);
    if (!attachment) {
        survey->failed = true;
        return NULL;
    }
    int64_t bytes = (int64_t)part->raw.len;
    *attachment = (struct attachment){
        part->raw, medium == MEDIUM_PICTURE,
        .guessed_tokens = !is_inline(part)         ? REFERENCE_TOKENS
                          : medium == MEDIUM_SOUND ? LEAST_SOUND_TOKENS + bytes / SOUND_BYTES_PER_TOKEN
                                                   : LEAST_FILE_TOKENS + bytes / FILE_BYTES_PER_TOKEN};
    struct request *request = survey->request;
    if (!base64.len || !picture_measure(base64, &attachment->picture)) {
        request->has_outside_input = true;
        request->has_shifting_input |= has_link(part);
    }
    request->audio |= medium != MEDIUM_PICTURE;
    *survey->attachments_end = attachment;
    survey->attachments_end = &attachment->next;
    return attachment;
}

static struct relic *add_relic(struct survey *survey, struct relic relic) {
    if (++survey->relic_count > MOST_RELICS)
        return NULL;
    struct relic *kept = arena_alloc(survey->arena, sizeof *kept);
    survey->failed |= !kept;
    if (kept) {
        *kept = relic;
        *survey->relics_end = kept;
        survey->relics_end = &kept->next;
    }
    return kept;
}

/* Wrapped or bare, a signature is the same state. */
static uint64_t mark_of_seal(struct seal seal) {
    return seal.signature.len ? mark_of(seal.signature) : 0;
}

struct relic *survey_relic(struct survey *survey, enum relic_kind kind, const char *field,
                           const struct json *value, const struct json *holder) {
    struct relic relic = {kind, field, json_escaped(value), .maker = survey->dialect};
    if (relic.value.len == 0)
        return NULL;
    struct seal seal;
    relic.span = holder ? json_span(holder) : relic.span;
    relic.is_wrapped = kind == RELIC_SIGNATURE && seal_read(relic.value, &seal);
    relic.maker = relic.is_wrapped ? seal_maker(seal.kind) : relic.maker;
    relic.digest = relic.is_wrapped ? mark_of_seal(seal) : mark_of(relic.value);
    return add_relic(survey, relic);
}

void survey_members(struct survey *survey, enum relic_kind kind, const char *field, const struct json *object,
                    struct str name) {
    JSON_EACH (member, object)
        if (could_be_read_as(member->key, name))
            survey_relic(survey, kind, field, member, NULL);
}

/* Adds a copy of `relic` for each signature that a call's id carries. Returns whether there were any. */
static bool survey_cargo(struct survey *survey, struct relic relic, struct str load) {
    struct buf unpacked = {0};
    bool has_some = false;
    struct str cargo = load_unpack(load, &unpacked) ? buf_str(&unpacked) : STR("");
    while (cargo.len) {
        struct str sealed = str_take_until(&cargo, '\n');
        struct seal seal;
        str_take_until(&cargo, '\n');
        if (!seal_read(sealed, &seal) || !json_is_escaped(sealed))
            continue;
        relic.digest = mark_of_seal(seal);
        add_relic(survey, relic);
        has_some = true;
    }
    survey->failed |= unpacked.failure != 0;
    buf_release(&unpacked);
    return has_some;
}

void survey_call_id(struct survey *survey, const struct json *id) {
    struct str value = json_escaped(id), load = call_id_load(value);
    if (value.len == 0 || (!load.len && call_id_is_plain(value)))
        return;
    struct relic relic = {RELIC_CALL_ID,          "reasoning",           value, value,
                          .maker = DIALECT_COUNT, .is_wrapped = load.len};
    struct buf head = {0};
    struct seal seal;
    if (load_unpack((struct str){load.at, MIN(load.len, LOAD_HEAD_BYTES)}, &head) &&
        seal_read(buf_str(&head), &seal))
        relic.maker = seal_maker(seal.kind);
    buf_release(&head);
    if (!survey_cargo(survey, relic, load))
        add_relic(survey, relic);
}

bool survey_cache_markers(struct survey *survey, const struct json *body) {
    bool has_some = false;
    for (const struct json *value = body; value < body + body->size; value++) {
        has_some |= str_equal(value->key, STR("cache_control"));
        survey->request->long_cache |=
            str_equal(value->key, STR("ttl")) && !str_is_among(json_escaped(value), "5m 30m");
    }
    return has_some;
}
