/* A translation from end to end, and its account of what did not carry over. */
#include <sys/param.h>

#include "translate/conversation.h"

enum {
    MOST_DROPPED_BYTES = 1024,
    LONGEST_DROPPED_NAME = 64,
};

const char *const effort_names[] = {"", "none", "minimal", "low", "medium", "high", "xhigh", "max", NULL};

static const struct decoder *const decoders[DIALECT_COUNT] = {&chat_decoder, &responses_decoder,
                                                              &messages_decoder};
static encoder *const encoders[DIALECT_COUNT] = {chat_encode, responses_encode, messages_encode,
                                                 gemini_encode};

bool can_translate(const struct dialect *from, const struct dialect *to) {
    return decoders[from->id] && encoders[to->id];
}

void legend_note_dropped(struct legend *legend, struct str prefix, struct str name) {
    char text[2 * LONGEST_DROPPED_NAME];
    prefix.len = MIN(prefix.len, LONGEST_DROPPED_NAME);
    size_t len = 0;
    for (; len < prefix.len + MIN(name.len, LONGEST_DROPPED_NAME); len++) {
        text[len] = *(len < prefix.len ? &prefix.at[len] : &name.at[len - prefix.len]);
        if (text[len] <= ' ' || text[len] >= 0x7F || text[len] == ',')
            text[len] = '?';
    }
    struct str entry = legend->dropped.len < MOST_DROPPED_BYTES ? (struct str){text, len} : STR("...");
    for (struct str rest = buf_str(&legend->dropped); rest.len;)
        if (str_equal(str_trim(str_take_until(&rest, ',')), entry))
            return;
    buf_append(&legend->dropped, legend->dropped.len ? STR(", ") : STR(""));
    buf_append(&legend->dropped, entry);
}

void legend_release(struct legend *legend) {
    buf_release(&legend->dropped);
    arena_release(&legend->arena);
    legend->aliases = NULL;
}

void conversation_drop(struct conversation *conversation, const char *name) {
    legend_note_dropped(conversation->legend, STR(""), str_from(name));
}

static bool says_nothing(const struct json *value) {
    return value->type == JSON_NULL || (value->type >= JSON_ARRAY && value->size == 1);
}

void conversation_drop_others(struct conversation *conversation, const struct json *object,
                              const char *prefix, const char *known) {
    JSON_EACH (member, object)
        if (!str_is_among(member->key, known) && !says_nothing(member))
            legend_note_dropped(conversation->legend, str_from(prefix), member->key);
}

void conversation_refuse(struct conversation *conversation, const char *name, struct str what) {
    if (!conversation->failed)
        fault_set(conversation->fault, FAULT_BAD_REQUEST, name,
                  "\"%s\"%s%.*s%s cannot be carried to this model, whose provider speaks %s, and the call "
                  "would not mean the same without it.",
                  name, what.len ? " (" : "", STR_SHOWN(what), what.len ? ")" : "",
                  conversation->to->dialect->title);
    conversation->failed = true;
}

void conversation_reject(struct conversation *conversation, const char *name, const char *expected) {
    if (!conversation->failed)
        fault_set(conversation->fault, FAULT_BAD_REQUEST, name, "\"%s\" must be %s.", name, expected);
    conversation->failed = true;
}

void conversation_expect(struct conversation *conversation, const char *name, const struct json *value,
                         enum json_type type) {
    if (json_is_set(value) && value->type != type)
        conversation_reject(conversation, name, type == JSON_ARRAY ? "an array" : "an object");
}

static const char *fate_of(const struct destination *to, enum feature feature) {
    bool is_chat = to->dialect->id == DIALECT_CHAT,
         is_openai_like = is_chat || to->dialect->id == DIALECT_RESPONSES;
    bool is_lost = false;
    if (feature == FEATURE_SERVICE_TIER || feature == FEATURE_VERBOSITY || feature == FEATURE_CACHE_KEY)
        is_lost = is_openai_like && !(to->quirks & QUIRK_OPENAI_OPTIONS);
    else if (feature == FEATURE_USER || feature == FEATURE_SEED)
        is_lost = to->quirks & QUIRK_NO_USER_OR_SEED;
    else if (feature == FEATURE_CACHE_MARKER)
        is_lost = is_chat && !(to->quirks & QUIRK_CACHE_MARKERS);
    else if (feature == FEATURE_EFFORT || feature == FEATURE_THINKING || feature == FEATURE_SUMMARY)
        is_lost = !to->reasons;
    return is_lost ? feature_dropped : feature_fates[feature][to->dialect->id];
}

static bool use_field(struct conversation *conversation, const struct field *field) {
    const char *fate = fate_of(conversation->to, field->feature);
    if (fate == feature_dropped)
        conversation_drop(conversation, field->name.at);
    if (fate == feature_refused)
        conversation_refuse(conversation, field->name.at, STR(""));
    return fate != feature_dropped && fate != feature_refused;
}

/* The last row that has it. */
static const struct field *field_of(const struct conversation *conversation, enum feature feature) {
    const struct field *found = NULL;
    for (const struct field *field = conversation->decoder->fields; field->name.len; field++)
        found = field->feature == feature ? field : found;
    CHECK(found);
    return found;
}

bool conversation_use(struct conversation *conversation, enum feature feature) {
    const char *fate = fate_of(conversation->to, feature);
    return (fate != feature_dropped && fate != feature_refused) ||
           use_field(conversation, field_of(conversation, feature));
}

void conversation_drop_feature(struct conversation *conversation, enum feature feature) {
    const struct json *value = conversation->values[feature];
    for (const struct field *field = conversation->decoder->fields; value && field->name.len; field++) {
        size_t key_at = field->name.len - MIN(value->key.len, field->name.len);
        if (field->feature == feature && str_equal(str_after(field->name, key_at), value->key))
            conversation_drop(conversation, field->name.at);
    }
    conversation->values[feature] = NULL;
}

/* Sorts an object's members by the table. `prefix` is its own name and a dot, or empty for the body. */
static void read_fields(struct conversation *conversation, const struct json *object, struct str prefix) {
    JSON_EACH (member, object) {
        const struct field *field = conversation->decoder->fields;
        struct str rest = {0};
        for (; field->name.len; field++) {
            rest = field->name;
            if (str_take_prefix(&rest, prefix) && str_take_prefix(&rest, member->key) &&
                (rest.len == 0 || (rest.at[0] == '.' && member->type == JSON_OBJECT)))
                break;
        }
        if (says_nothing(member) || (field->idle && !rest.len && str_is_among(member->raw, field->idle)))
            continue;
        if (!field->name.len)
            legend_note_dropped(conversation->legend, prefix, member->key);
        else if (rest.len)
            read_fields(conversation, member, str_between(field->name.at, rest.at + 1));
        else if (use_field(conversation, field))
            conversation->values[field->feature] = member;
    }
}

static void read_effort(struct conversation *conversation) {
    const struct json *effort = conversation->values[FEATURE_EFFORT];
    for (unsigned i = EFFORT_NONE; effort && effort_names[i]; i++)
        conversation->effort =
            str_equal(json_escaped(effort), str_from(effort_names[i])) ? i : conversation->effort;
    if (effort && !conversation->effort)
        conversation_reject(conversation, field_of(conversation, FEATURE_EFFORT)->name.at,
                            "none, minimal, low, medium, high, xhigh or max");
    conversation->thinks = conversation->effort > EFFORT_NONE;
    conversation->shows_thinking = conversation->values[FEATURE_SUMMARY];
}

/* Without a blank last turn of the user's, the model would be asked to go on with its own. */
static void check_last_turn(struct conversation *conversation) {
    enum role last = ROLE_USER;
    PART_EACH (part, conversation->parts)
        last = part->role >= ROLE_USER && !conversation_omits(conversation, part) ? part->role : last;
    if (last == ROLE_ASSISTANT && conversation->user_has_last_word)
        conversation_refuse(conversation, field_of(conversation, FEATURE_TURNS)->name.at,
                            STR("a blank last turn"));
    else if (last == ROLE_ASSISTANT && conversation->decoder == &messages_decoder)
        conversation_use(conversation, FEATURE_PREFILL);
}

bool translate_request(const struct dialect *from, const struct json *body, const struct request *request,
                       const struct destination *to, struct json_reader *spare, struct legend *legend,
                       struct buf *out, struct fault *fault) {
    struct conversation conversation = {decoders[from->id], request, to, spare, legend, .fault = fault};
    conversation.parts_end = &conversation.parts;
    conversation.tools_end = &conversation.tools;
    read_fields(&conversation, body, STR(""));
    read_effort(&conversation);
    conversation_expect(&conversation, "tools", conversation.values[FEATURE_TOOLS], JSON_ARRAY);
    if (!json_is(conversation.values[FEATURE_USER], JSON_STRING))
        conversation_drop_feature(&conversation, FEATURE_USER);
    conversation.decoder->decode(&conversation, body);
    check_last_turn(&conversation);
    if (!conversation.tools && conversation.choice >= CHOICE_ANY)
        conversation_reject(&conversation, "tool_choice", "left out if there is no tool to call");

    if (!conversation.failed) {
        buf_reserve(out, body->raw.len + body->raw.len / 16 + 512);
        buf_append(out, to->dialect->id == DIALECT_GEMINI ? STR("{") : STR("{\"model\":\"\""));
        encoders[to->dialect->id](&conversation, out);
        json_close(out, '}');
    }
    bool has_memory = !out->failure && !conversation.scratch.failure && !legend->dropped.failure;
    map_release(&conversation.tools_by_name);
    buf_release(&conversation.scratch);
    arena_release(&conversation.arena);
    return !conversation.failed &&
           (has_memory ||
            FAIL(fault, FAULT_OVERLOADED, "Weir has no room to translate this request just now."));
}
