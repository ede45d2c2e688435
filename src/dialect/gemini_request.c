/* Reading a request in Gemini's dialect, where every name may be in camel case or in snake case. */
#include "dialect/parts.h"
#include "dialect/survey.h"

static bool is_called(const struct json *member, const char *camel) {
    struct str key = member->key;
    for (size_t i = 0; i < key.len; i++)
        if (key.at[i] != '_' && (!*camel || (key.at[i] | 0x20) != (*camel++ | 0x20)))
            return false;
    return !*camel;
}

/* A member that is there twice leaves its name in `repeated`. */
static const struct json *find(const struct json *object, const char *name, const char **repeated) {
    const struct json *found = NULL;
    JSON_EACH (member, object) {
        if (is_called(member, name)) {
            *repeated = found ? name : *repeated;
            found = member;
        }
    }
    return found;
}

static void survey_media(struct survey *survey, const struct json *media) {
    const char *repeated = NULL;
    struct str type = json_escaped(find(media, "mimeType", &repeated));
    bool is_picture = str_starts_with(type, STR("image"));
    struct str data = is_picture && media->size == 3 ? json_escaped(JSON_GET(media, "data")) : STR("");
    survey_attachment(survey, media,
                      is_picture                            ? MEDIUM_PICTURE
                      : str_starts_with(type, STR("audio")) ? MEDIUM_SOUND
                                                            : MEDIUM_OTHER,
                      data);
}

/* Media may lie at any depth, as in a function's response. */
static void survey_contents(struct survey *survey, const struct json *container) {
    JSON_EACH (member, container) {
        if (member->type == JSON_OBJECT &&
            (is_called(member, "inlineData") || is_called(member, "fileData"))) {
            survey_media(survey, member);
        } else if (member->type == JSON_STRING && is_called(member, "thoughtSignature") &&
                   !JSON_SAYS(member, GEMINI_NO_SIGNATURE)) {
            struct relic *relic = survey_relic(survey, RELIC_SIGNATURE, "thoughtSignature", member, member);
            if (relic)
                relic->replacement = STR("\"thoughtSignature\":\"" GEMINI_NO_SIGNATURE "\"");
        } else if (!is_called(member, "args") && !is_called(member, "response") &&
                   !is_called(member, "functionDeclarations")) {
            survey_contents(survey, member);
        }
    }
}

static void survey_tools(struct request *request, const struct json *tool) {
    JSON_EACH (member, tool) {
        if (tool->type == JSON_ARRAY)
            survey_tools(request, member);
        else
            request->runs_tools |= json_is_set(member) && !is_called(member, "functionDeclarations");
    }
}

static bool read_generation(struct survey *survey, const struct json *body, const char **repeated,
                            struct fault *fault) {
    struct request *request = survey->request;
    const struct json *config = find(body, "generationConfig", repeated),
                      *cap = find(config, "maxOutputTokens", repeated);
    if (config && config->type != JSON_OBJECT)
        return FAIL_FIELD(fault, "generationConfig", "\"generationConfig\" must be an object.");
    survey_cap(survey, config ? config : body, cap);
    if (!config) {
        request->cap_site.before =
            body->size > 1 ? STR(",\"generationConfig\":{") : STR("\"generationConfig\":{");
        request->cap_site.after = STR("}");
    }
    const struct json *budget = find(find(config, "thinkingConfig", repeated), "thinkingBudget", repeated);
    if (json_is(budget, JSON_NUMBER))
        request->thinking_values[0] = budget->raw;
    if (!read_modalities(find(config, "responseModalities", repeated), "responseModalities", request, fault))
        return false;
    if (!read_count(find(config, "candidateCount", repeated), "candidateCount", MOST_CHOICES,
                    &request->choices, fault))
        return false;
    request->shown_choices = request->choices;
    return read_count(cap, "maxOutputTokens", MOST_TOKENS, &request->cap, fault);
}

bool gemini_read_request(const struct json *body, struct arena *arena, struct request *request,
                         struct fault *fault) {
    struct survey survey = {request, DIALECT_GEMINI, .arena = arena};
    const char *repeated = NULL;
    if (!survey_start(&survey, body, NULL, NULL, fault))
        return false;
    const struct json *wrapped =
        request->action == ACTION_COUNT ? find(body, "generateContentRequest", &repeated) : NULL;
    body = json_is(wrapped, JSON_OBJECT) ? wrapped : body;
    const struct json *model = find(body, "model", &repeated),
                      *cached = find(body, "cachedContent", &repeated);
    request->model_value = model ? model->raw : request->model_value;
    request->stream = request->action == ACTION_STREAM;
    request->service = service_of(find(body, "serviceTier", &repeated));
    request->has_outside_input = json_is_set(cached);
    survey_contents(&survey, body);
    survey_tools(request, find(body, "tools", &repeated));
    if (!read_generation(&survey, body, &repeated, fault))
        return false;
    if (repeated)
        return FAIL_FIELD(fault, repeated, "\"%s\" is given twice, and Weir can't tell which one counts.",
                          repeated);
    return survey_finish(&survey, fault);
}
