/* The neutral form of a request, for the decoders and encoders. Its text borrows from the request, and is
 * still escaped as JSON. */
#ifndef WEIR_TRANSLATE_CONVERSATION_H
#define WEIR_TRANSLATE_CONVERSATION_H

#include "base/json_write.h"
#include "base/map.h"
#include "dialect/carry.h"
#include "translate/translate.h"

/* Whatever a request can ask for that some dialect lacks, or names otherwise. */
enum feature {
    FEATURE_NOWHERE,   /* harmless to lose */
    FEATURE_FORBIDDEN, /* losing it would change the meaning */
    FEATURE_MODEL,
    FEATURE_TURNS,
    FEATURE_SYSTEM,
    FEATURE_CAP,
    FEATURE_STREAM,
    FEATURE_TOOLS,
    FEATURE_TOOL_CHOICE,
    FEATURE_SEALED_REASONING,

    FEATURE_TEMPERATURE, /* from here, values that are copied as they are */
    FEATURE_TOP_P,
    FEATURE_TOP_K,
    FEATURE_SEED,
    FEATURE_PRESENCE_PENALTY,
    FEATURE_FREQUENCY_PENALTY,
    FEATURE_SERVICE_TIER,

    FEATURE_STOP, /* from here, ones that are not */
    FEATURE_USER,
    FEATURE_CACHE_KEY,
    FEATURE_VERBOSITY,
    FEATURE_SERIAL_CALLS,
    FEATURE_EFFORT,
    FEATURE_THINKING,
    FEATURE_SUMMARY,
    FEATURE_FORMAT,
    FEATURE_JSON_MODE,
    FEATURE_STRICT,
    FEATURE_CUSTOM_TOOL,
    FEATURE_SPARE_SEARCH,
    FEATURE_CACHE_MARKER,
    FEATURE_IMAGE,
    FEATURE_IMAGE_DETAIL,
    FEATURE_FILE,
    FEATURE_FILE_LINK,
    FEATURE_FILE_NAME,
    FEATURE_SOUND,
    FEATURE_FAILED_RESULT,
    FEATURE_PREFILL,
    FEATURE_COUNT,
};

/* What a feature becomes in a dialect: a field's name, a few words, or one of these. */
extern const char feature_dropped[], feature_refused[];
extern const char *const feature_fates[FEATURE_COUNT][DIALECT_EMBEDDINGS];

/* One row of a dialect's table. A name with brackets or spaces is of something that its decoder comes upon.
 */
struct field {
    struct str name;
    enum feature feature;
    const char *idle; /* values, as JSON, that are the same as leaving it out; may be NULL */
};

enum role {
    ROLE_SYSTEM,
    ROLE_DEVELOPER,
    ROLE_USER, /* tools' results too */
    ROLE_ASSISTANT,
};

enum part_kind {
    PART_TEXT,
    PART_IMAGE,
    PART_FILE,
    PART_SOUND,
    PART_REASONING,
    PART_CALL,
    PART_RESULT,
};

struct part {
    enum part_kind kind;
    enum role role;
    bool starts_message, is_error;
    const struct json *cache_marker;

    struct str text;                    /* also reasoning, a call's arguments, or media's base64 */
    struct str media_type, url, detail; /* media have a URL or base64, or both if it is a data URL */
    struct str id, name;                /* of a call, as the provider will see them; or a file's name */
    const struct json *input;           /* a call's arguments, if they came as an object and not as text */
    struct seal seal;                   /* of reasoning, or of Gemini's call */
    struct part *content;               /* of a result */
    struct part *next;
};

#define PART_EACH(each, first) for (const struct part *(each) = (first); (each); (each) = (each)->next)

struct tool {
    struct str name, description;
    const struct json *schema; /* NULL for none, or for a custom tool's */
    const struct json *cache_marker;
    struct str given_name;
    const struct json *definition; /* until a namesake comes, and the digest is made from it */
    uint64_t digest;
    enum tool_kind kind;
    bool is_strict;
    struct tool *next;
};

enum tool_choice {
    CHOICE_UNSAID,
    CHOICE_AUTO,
    CHOICE_NONE,
    CHOICE_ANY,
    CHOICE_NAMED,
};

enum effort {
    EFFORT_UNSAID,
    EFFORT_NONE,
    EFFORT_MINIMAL,
    EFFORT_LOW,
    EFFORT_MEDIUM,
    EFFORT_HIGH,
    EFFORT_XHIGH,
    EFFORT_MAX,
};

extern const char *const effort_names[];

struct conversation {
    const struct decoder *decoder;
    const struct request *request;
    const struct destination *to;
    struct json_reader *spare;
    struct legend *legend;
    struct fault *fault;
    bool failed; /* once this is set, the rest of the work is thrown away */
    struct arena arena;
    struct buf scratch;

    const struct json *values[FEATURE_COUNT]; /* those that the destination takes */
    struct part *parts, **parts_end;
    struct tool *tools, **tools_end;
    struct map tools_by_name;
    enum tool_choice choice;
    struct str chosen_tool;
    enum effort effort;
    int64_t thinking_budget; /* 0 if there is none */
    bool thinks, shows_thinking, wants_json, offers_search, has_markers;
    bool is_finding_tools;   /* among the turns, where a tool may come again */
    bool user_has_last_word; /* even if the message has nothing in it */
    const struct json *schema,
        *schema_holder; /* of the answer; the second may have its name and strictness */

    /* Of the message being decoded. */
    enum role role;
    bool starts_message;
    struct part *newest;
    struct seal next_call_seal; /* Gemini's, where it came as reasoning before its call */
    struct part spare_part;     /* stands in for one that there was no memory for */
};

struct decoder {
    const struct field *fields; /* ended by a row with no name */
    void (*decode)(struct conversation *conversation, const struct json *body);
};

extern const struct decoder chat_decoder, responses_decoder, messages_decoder;

/* Each writes the members of the body, after its model. */
typedef void encoder(struct conversation *conversation, struct buf *out);
encoder chat_encode, responses_encode, messages_encode, gemini_encode;

/* Notices. */

/* Whether the destination takes a feature. If not, it is dropped or refused under the client's name for it.
 */
bool conversation_use(struct conversation *conversation, enum feature feature);
void conversation_drop_feature(struct conversation *conversation, enum feature feature);
void conversation_drop(struct conversation *conversation, const char *name);
/* Drops each member that is set and isn't among `known`. */
void conversation_drop_others(struct conversation *conversation, const struct json *object,
                              const char *prefix, const char *known);
/* `name` is never freed. `what` may be empty. */
void conversation_refuse(struct conversation *conversation, const char *name, struct str what);
void conversation_reject(struct conversation *conversation, const char *name, const char *expected);
/* Rejects a value that is set, and is not the array or the object that `type` asks for. */
void conversation_expect(struct conversation *conversation, const char *name, const struct json *value,
                         enum json_type type);

/* For decoders. */

/* Moves a buffer's contents to the conversation's arena. */
struct str conversation_keep(struct conversation *conversation, struct buf *text);
void conversation_start_message(struct conversation *conversation, enum role role);
bool conversation_start_named_message(struct conversation *conversation, const struct json *role);
struct part *conversation_add(struct conversation *conversation, enum part_kind kind, struct str text);
/* `url` may be a data URL. */
struct part *conversation_add_media(struct conversation *conversation, enum part_kind kind,
                                    const struct json *url);
void conversation_add_image(struct conversation *conversation, const struct json *url,
                            const struct json *detail);
/* From an object with OpenAI's file_data, file_url or file_id, and filename. */
void conversation_add_file(struct conversation *conversation, const struct json *file);
void conversation_add_reasoning(struct conversation *conversation, struct str text, struct str sealed);
/* Adds any reasoning that a call's id carries, and returns the seal of the call itself, if it has one. */
struct seal conversation_unload(struct conversation *conversation, const struct json *id);
/* `text` is the arguments, or a custom tool's input. */
struct part *conversation_add_call(struct conversation *conversation, const struct json *id,
                                   struct str namespace, struct str name, enum tool_kind kind,
                                   struct str text);
/* What `add_content` adds becomes the result's content. */
struct part *
conversation_add_result(struct conversation *conversation, const struct json *id, const struct json *content,
                        void (*add_content)(struct conversation *conversation, const struct json *content));
/* Gives the newest part any marker that `holder` has. */
void conversation_mark(struct conversation *conversation, const struct json *holder);
/* From an object with a name and a description, and with a custom tool's format. */
struct tool *conversation_add_tool(struct conversation *conversation, const struct json *definition,
                                   struct str namespace, enum tool_kind kind, const struct json *schema);
struct str conversation_wire_name(struct conversation *conversation, struct str namespace, struct str name);
/* An agent can do without a provider's web search, but a call whose only tool it is was made to search. */
void conversation_weigh_search(struct conversation *conversation);
/* OpenAI's forms of tool_choice and of the answer's format. */
void conversation_read_choice(struct conversation *conversation, const struct json *choice);
void conversation_read_format(struct conversation *conversation, const char *prefix,
                              const struct json *format, const struct json *holder);

/* For encoders. */

/* Whether it is text that the destination refuses, and so is left out. */
bool conversation_omits(const struct conversation *conversation, const struct part *part);
/* Writes the values that are copied as they are. */
void conversation_write_values(const struct conversation *conversation, struct buf *out);
void conversation_write_stops(const struct conversation *conversation, struct buf *out, const char *key);
void conversation_write_user(const struct conversation *conversation, struct buf *out, const char *key);
void conversation_write_schema_format(const struct conversation *conversation, struct buf *out);
/* A call's arguments as an object, and as a string. */
void conversation_write_input(struct conversation *conversation, struct buf *out, const char *key,
                              const struct part *call);
void part_write_arguments(struct buf *out, const struct part *call);
void part_write_url(struct buf *out, const char *key, const struct part *media);
/* The texts from `first` up to `end`, as one string. */
void parts_write_text(struct buf *out, const char *key, const struct part *first, const struct part *end);
/* The first part after those that share this one's side of the conversation. */
const struct part *parts_end_of_turn(const struct part *first);
/* The first part that is neither `role`'s nor system text. */
const struct part *parts_next_turn(const struct part *part, enum role role);
struct str tool_schema_text(const struct tool *tool);
int64_t conversation_budget(const struct conversation *conversation);

/* Writes tool_choice as both of OpenAI's dialects have it, and parallel_tool_calls. */
void openai_write_choice(const struct conversation *conversation, struct buf *out);
/* The members of a function, in either. */
void openai_write_function(struct buf *out, const struct tool *tool);
/* Anthropic's cache_control, if there is a marker. */
void write_cache_marker(struct buf *out, const struct json *marker);

void gemini_write_schema(struct conversation *conversation, struct buf *out, const char *key,
                         const struct json *schema);

#endif
