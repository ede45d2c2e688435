/* For the dialects' own files: reading the parts of a request that Weir and the provider must agree on. */
#ifndef WEIR_DIALECT_SURVEY_H
#define WEIR_DIALECT_SURVEY_H

#include "dialect/request.h"

/* Whether some server could take a member's name for `name`. */
bool could_be_read_as(struct str key, struct str name);

#define IS_NAMED(member, literal) could_be_read_as((member)->key, STR(literal))

/* Finds each of `names` in an object. It refuses one that is there twice, or is spelt otherwise. */
bool find_fields(const struct json *object, const struct str *names, size_t count, const struct json **found,
                 struct fault *fault);

/* Each leaves its result alone if the value isn't set. `name` is never freed. */
bool read_flag(const struct json *value, const char *name, bool *flag, struct fault *fault);
bool read_count(const struct json *value, const char *name, int64_t most, int64_t *count,
                struct fault *fault);

/* Whether an object has a "type", and each that it has is among `types`: a provider may go by any of them. */
bool has_only_types(const struct json *object, const char *types);

/* Of the kinds of output that are asked for, in a list or alone. It refuses any that no price covers. */
bool read_modalities(const struct json *modalities, const char *name, struct request *request,
                     struct fault *fault);

enum service service_of(const struct json *tier);

struct survey {
    struct request *request;
    enum dialect_id dialect;
    struct arena *arena;
    struct attachment **attachments_end;
    struct relic **relics_end;
    size_t relic_count;
    bool failed; /* for want of memory */
};

/* Reads the model, unless that is NULL, and the user. */
bool survey_start(struct survey *survey, const struct json *body, const struct json *model,
                  const struct json *user, struct fault *fault);
bool survey_finish(struct survey *survey, struct fault *fault);

/* A string's text, unescaped, which lasts as long as the request. */
void survey_text(struct survey *survey, const struct json *value, struct str *text);

/* Notes where the cap is, or else where in `object` it would go. */
void survey_cap(struct survey *survey, const struct json *object, const struct json *cap);

enum medium {
    MEDIUM_PICTURE,
    MEDIUM_SOUND,
    MEDIUM_OTHER,
};

/* `base64` is a picture's data, if the part says nothing else that a provider could go by. */
struct attachment *survey_attachment(struct survey *survey, const struct json *part, enum medium medium,
                                     struct str base64);

/* The data of a URL that holds a picture; otherwise empty. */
struct str picture_in_url(const struct json *url);

/* Each does nothing if `value` is not a string with something in it. */
struct relic *survey_relic(struct survey *survey, enum relic_kind kind, const char *field,
                           const struct json *value, const struct json *holder);
void survey_call_id(struct survey *survey, const struct json *id);

/* Makes a relic of each member of `object` that a provider could take for `name`. */
void survey_members(struct survey *survey, enum relic_kind kind, const char *field, const struct json *object,
                    struct str name);

/* Notes any markers of prompt caching, wherever they are. Returns whether there are some. */
bool survey_cache_markers(struct survey *survey, const struct json *body);

#endif
