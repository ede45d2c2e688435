/* Reading a chat request, and editing it in place. */
#include <inttypes.h>

#include "dialect/chat.h"

enum {
    LEAST_THINKING_BUDGET = 1024
};

const char *const cap_field_names[] = {"max_tokens", "max_completion_tokens", NULL};

/* The fields that decide what a call may cost. Weir and the provider must read the same value of each. */
enum field {
    MODEL,
    MESSAGES,
    STREAM,
    STREAM_OPTIONS,
    MAX_TOKENS,
    MAX_COMPLETION_TOKENS,
    N_PREDICT,
    TOOLS,
    PREDICTION,
    SERVICE_TIER,
    MODALITIES,
    USER,
    N, /* from here, other names for the number of choices */
    BEST_OF,
    N_CMPL,
    WEB_SEARCH_OPTIONS, /* from here, what lets a provider fetch input of its own */
    SEARCH_SETTINGS,
    SEARCH_PARAMETERS,
    PLUGINS,
    DATA_SOURCES,
    FIELD_COUNT,
};

static const struct str field_names[FIELD_COUNT] = {
    [MODEL] = STR_INIT("model"),
    [MESSAGES] = STR_INIT("messages"),
    [STREAM] = STR_INIT("stream"),
    [STREAM_OPTIONS] = STR_INIT("stream_options"),
    [MAX_TOKENS] = STR_INIT("max_tokens"),
    [MAX_COMPLETION_TOKENS] = STR_INIT("max_completion_tokens"),
    [N_PREDICT] = STR_INIT("n_predict"),
    [TOOLS] = STR_INIT("tools"),
    [PREDICTION] = STR_INIT("prediction"),
    [SERVICE_TIER] = STR_INIT("service_tier"),
    [MODALITIES] = STR_INIT("modalities"),
    [USER] = STR_INIT("user"),
    [N] = STR_INIT("n"),
    [BEST_OF] = STR_INIT("best_of"),
    [N_CMPL] = STR_INIT("n_cmpl"),
    [WEB_SEARCH_OPTIONS] = STR_INIT("web_search_options"),
    [SEARCH_SETTINGS] = STR_INIT("search_settings"),
    [SEARCH_PARAMETERS] = STR_INIT("search_parameters"),
    [PLUGINS] = STR_INIT("plugins"),
    [DATA_SOURCES] = STR_INIT("data_sources"),
};

/* Servers written in Go match names whatever their case, and take U+017F for "s" and U+212A for "k". */
bool chat_could_be_read_as(struct str key, struct str name) {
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

static bool find_fields(const struct json *object, const struct str *names, size_t count,
                        const struct json **found, struct fault *fault) {
    JSON_EACH (member, object)
        for (size_t i = 0; i < count; i++)
            if (chat_could_be_read_as(member->key, names[i]) &&
                !claim_field(member, names[i], &found[i], fault))
                return false;
    return true;
}

static bool read_flag(const struct json *value, const char *name, bool *flag, struct fault *fault) {
    *flag = json_is(value, JSON_TRUE);
    return *flag || !json_is_set(value) || json_is(value, JSON_FALSE) ||
           FAIL_FIELD(fault, name, "\"%s\" must be true or false.", name);
}

/* Leaves `count` alone if the field isn't set. */
static bool read_count(const struct json **fields, enum field field, int64_t most, int64_t *count,
                       struct fault *fault) {
    const char *name = field_names[field].at;
    if (!json_is_set(fields[field]) || (json_to_count(fields[field], count) && *count >= 1 && *count <= most))
        return true;
    return FAIL_FIELD(fault, name, "\"%s\" must be a whole number from 1 to %" PRId64 ".", name, most);
}

static struct str member_span(const struct json *member) {
    return member ? str_between(member->start, str_end(member->raw)) : (struct str){0};
}

static bool read_output_bounds(const struct json **fields, struct request *request, struct fault *fault) {
    if (fields[N_PREDICT]) /* llama.cpp prefers it to the cap that Weir sends */
        return FAIL_FIELD(fault, "n_predict", "Use \"max_tokens\" in place of \"n_predict\".");
    if (!read_count(fields, MAX_TOKENS, MOST_TOKENS, &request->cap, fault) ||
        !read_count(fields, MAX_COMPLETION_TOKENS, MOST_TOKENS, &request->cap, fault))
        return false;
    const struct json *one = fields[MAX_TOKENS], *other = fields[MAX_COMPLETION_TOKENS];
    bool in_order = one && (!other || one < other);
    request->cap_members[0] = member_span(in_order ? one : other);
    request->cap_members[1] = member_span(in_order ? other : one);

    request->choices = 1;
    for (unsigned field = N; field < WEB_SEARCH_OPTIONS; field++) {
        int64_t choices = 1;
        if (!read_count(fields, field, MOST_CHOICES, &choices, fault))
            return false;
        request->choices = MAX(request->choices, choices);
        request->shown_choices = field == N ? choices : request->shown_choices;
    }
    request->predicted_bytes = json_is_set(fields[PREDICTION]) ? (int64_t)fields[PREDICTION]->raw.len : 0;
    return true;
}

static bool read_streaming(const struct json **fields, struct request *request, struct fault *fault) {
    const struct json *options = fields[STREAM_OPTIONS], *include = NULL;
    if (json_is_set(options) && !json_is(options, JSON_OBJECT))
        return FAIL_FIELD(fault, "stream_options", "\"stream_options\" must be an object.");
    if (!read_flag(fields[STREAM], "stream", &request->stream, fault) ||
        !find_fields(options, &STR("include_usage"), 1, &include, fault) ||
        !read_flag(include, "include_usage", &request->wants_usage, fault))
        return false;
    if (!request->stream || request->wants_usage)
        return true;

    if (include) {
        request->usage_value = include->raw;
        request->usage_text = STR("true");
    } else if (json_is_set(options) && options->size > 1) {
        request->usage_value = (struct str){options->raw.at + 1, 0};
        request->usage_text = STR("\"include_usage\":true,");
    } else if (options) {
        request->usage_value = options->raw;
        request->usage_text = STR("{\"include_usage\":true}");
    } else {
        request->usage_value = (struct str){str_end(fields[STREAM]->raw), 0};
        request->usage_text = STR(",\"stream_options\":{\"include_usage\":true}");
    }
    return true;
}

bool chat_has_only_types(const struct json *object, const struct str *types, size_t count) {
    JSON_EACH (member, object) {
        size_t i = 0;
        while (i < count && !str_equal(json_escaped(member), types[i]))
            i++;
        if (i == count && chat_could_be_read_as(member->key, STR("type")))
            return false;
    }
    return true;
}

/* Finds what could make the bill larger than the body suggests. */
static void survey(const struct json *body, const struct json **fields, struct request *request) {
    static const struct str own_tools[] = {STR_INIT("function"), STR_INIT("custom")};
    JSON_EACH (tool, fields[TOOLS])
        request->runs_tools |= !chat_has_only_types(tool, own_tools, COUNT_OF(own_tools));
    for (unsigned field = WEB_SEARCH_OPTIONS; field < FIELD_COUNT; field++)
        request->runs_tools |= json_is_set(fields[field]);
    request->has_outside_input |= request->runs_tools;
    JSON_EACH (modality, fields[MODALITIES])
        request->audio |= !str_equal(json_escaped(modality), STR("text"));
    for (const struct json *value = body; value < body + body->size; value++)
        request->long_cache |= str_equal(value->key, STR("ttl")) &&
                               !str_equal(json_escaped(value), STR("5m")) &&
                               !str_equal(json_escaped(value), STR("30m"));
    request->service = chat_service(fields[SERVICE_TIER]);
}

/* The names of Anthropic's, OpenRouter's, Alibaba's and Google's. */
static void find_thinking_budgets(const struct json *body, struct request *request) {
    const struct json *google = JSON_GET(JSON_GET(JSON_GET(body, "extra_body"), "google"), "thinking_config");
    const struct json *budgets[] = {
        JSON_GET(JSON_GET(body, "thinking"), "budget_tokens"),
        JSON_GET(JSON_GET(body, "reasoning"), "max_tokens"),
        JSON_GET(body, "thinking_budget"),
        JSON_GET(google, "thinking_budget"),
    };
    for (size_t i = 0, found = 0; i < COUNT_OF(budgets) && found < MOST_THINKING_BUDGETS; i++)
        if (json_is(budgets[i], JSON_NUMBER))
            request->thinking_values[found++] = budgets[i]->raw;
}

static bool read_text(const struct json *value, struct arena *arena, struct str *text) {
    struct buf unescaped = {0};
    *text = json_text(value, &unescaped);
    return (!unescaped.at && !unescaped.failure) || (*text = arena_keep(arena, &unescaped)).at;
}

bool chat_read_request(const struct json *body, struct arena *arena, struct request *request,
                       struct fault *fault) {
    const struct json *fields[FIELD_COUNT] = {0};
    if (body->type != JSON_OBJECT)
        return FAIL(fault, FAULT_BAD_JSON, "The body is not a JSON object.");
    if (!find_fields(body, field_names, FIELD_COUNT, fields, fault))
        return false;
    if (!json_is(fields[MODEL], JSON_STRING))
        return FAIL_FIELD(fault, "model", "\"model\" is required, and must be a string.");
    if (!json_is(fields[MESSAGES], JSON_ARRAY))
        return FAIL_FIELD(fault, "messages", "\"messages\" is required, and must be an array.");

    *request = (struct request){.body = body->raw, .model_value = fields[MODEL]->raw};
    survey(body, fields, request);
    find_thinking_budgets(body, request);
    if (!chat_find_attachments(fields[MESSAGES], arena, request) ||
        !read_text(fields[MODEL], arena, &request->model) || !read_text(fields[USER], arena, &request->user))
        return FAIL_NO_MEMORY(fault);
    return read_output_bounds(fields, request, fault) && read_streaming(fields, request, fault);
}

/* `text` goes in place of `span`, which may be empty. */
struct splice {
    struct str span, text;
};

/* The span of a member that is not the first, with the comma before it. */
static struct str with_comma(struct str member) {
    const char *start = member.at;
    while (*start != ',')
        start--;
    return str_between(start, str_end(member));
}

static size_t cut_into_pieces(struct str body, struct splice *splices, size_t count, struct str *pieces) {
    for (size_t i = 1; i < count; i++) {
        for (size_t j = i; j > 0 && splices[j].span.at < splices[j - 1].span.at; j--) {
            struct splice later = splices[j - 1];
            splices[j - 1] = splices[j];
            splices[j] = later;
        }
    }
    const char *done = body.at;
    for (size_t i = 0; i < count; i++) {
        pieces[2 * i] = str_between(done, splices[i].span.at);
        pieces[2 * i + 1] = splices[i].text;
        done = str_end(splices[i].span);
    }
    pieces[2 * count] = str_between(done, str_end(body));
    return 2 * count + 1;
}

size_t chat_splice_request(const struct request *request, const struct edits *edits, struct buf *texts,
                           struct str pieces[REQUEST_MOST_PIECES]) {
    /* Where two start at one place, the empty one must be listed first. */
    struct splice splices[REQUEST_MOST_PIECES / 2] = {{request->model_value, edits->quoted_model}};
    size_t count = 1;
    if (edits->asks_usage && request->usage_text.len)
        splices[count++] = (struct splice){request->usage_value, request->usage_text};
    if (edits->cap) {
        const struct str *members = request->cap_members;
        size_t start = texts->len;
        buf_append(texts, members[0].len ? STR("\"") : STR(",\""));
        buf_append(texts, str_from(cap_field_names[edits->cap_field]));
        buf_append(texts, STR("\":"));
        buf_append_decimal(texts, (uint64_t)edits->cap);
        struct str place = members[0].len ? members[0] : (struct str){str_end(request->model_value), 0};
        splices[count++] = (struct splice){place, str_after(buf_str(texts), start)};
        if (members[1].len)
            splices[count++] = (struct splice){with_comma(members[1]), STR("")};
    }
    for (size_t i = 0; i < MOST_THINKING_BUDGETS && edits->lowers_thinking; i++) {
        /* Anthropic wants it below the cap, and no lower than this. The rest is left for the answer. */
        int64_t lowered = MIN(MAX(edits->cap * 3 / 4, LEAST_THINKING_BUDGET), edits->cap - 1), asked;
        if (str_to_count(request->thinking_values[i], &asked) && asked > lowered) {
            size_t start = texts->len;
            buf_append_decimal(texts, (uint64_t)lowered);
            splices[count++] = (struct splice){request->thinking_values[i], str_after(buf_str(texts), start)};
        }
    }
    return cut_into_pieces(request->body, splices, count, pieces);
}
