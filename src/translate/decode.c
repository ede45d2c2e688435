/* Building a conversation: what the decoders share. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/base64.h"
#include "translate/conversation.h"

enum {
    LONGEST_TOOL_NAME = 64,
    KEPT_OF_LONG_NAME = 46,
    LONGEST_GIVEN_NAME = 256, /* a namespace's is repeated for each tool, and a tool's for each call */
};

static void *allocate(struct conversation *conversation, struct arena *arena, size_t size) {
    void *memory = arena_alloc(arena, size);
    if (!memory && !conversation->failed)
        (void)FAIL_NO_MEMORY(conversation->fault);
    conversation->failed |= !memory;
    return memory;
}

static struct str copy(struct conversation *conversation, struct arena *arena, struct str text) {
    char *kept = text.len ? allocate(conversation, arena, text.len + BUF_PADDING) : NULL;
    return kept ? (struct str){memcpy(kept, text.at, text.len), text.len} : STR("");
}

struct str conversation_keep(struct conversation *conversation, struct buf *text) {
    struct str kept = copy(conversation, &conversation->arena, text->failure ? STR("") : buf_str(text));
    text->len = 0;
    return kept;
}

void conversation_start_message(struct conversation *conversation, enum role role) {
    conversation->role = role;
    conversation->starts_message = true;
}

bool conversation_start_named_message(struct conversation *conversation, const struct json *role) {
    static const char *const names[] = {"system", "developer", "user", "assistant"};
    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        if (str_equal(json_escaped(role), str_from(names[i]))) {
            conversation_start_message(conversation, i);
            conversation->user_has_last_word =
                i >= ROLE_USER ? i == ROLE_USER : conversation->user_has_last_word;
            return true;
        }
    }
    conversation_reject(conversation, "role", "system, developer, user or assistant");
    return false;
}

struct part *conversation_add(struct conversation *conversation, enum part_kind kind, struct str text) {
    struct part *part = allocate(conversation, &conversation->arena, sizeof *part);
    if (!part)
        return &conversation->spare_part;
    bool is_media = kind >= PART_IMAGE && kind <= PART_SOUND;
    bool is_in_place = kind == PART_TEXT ||
                       conversation->role == (is_media || kind == PART_RESULT ? ROLE_USER : ROLE_ASSISTANT);
    if (!is_in_place)
        conversation_reject(conversation, "role",
                            "user for media and tools' results, and assistant for reasoning and tool calls");
    *part = (struct part){kind, conversation->role, conversation->starts_message, .text = text};
    conversation->starts_message = false;
    conversation->user_has_last_word &= part->role != ROLE_ASSISTANT;
    *conversation->parts_end = conversation->newest = part;
    conversation->parts_end = &part->next;
    return part;
}

struct part *conversation_add_media(struct conversation *conversation, enum part_kind kind,
                                    const struct json *url) {
    struct part *part = conversation_add(conversation, kind, STR(""));
    struct str rest = part->url = json_escaped(url);
    if (kind == PART_IMAGE && !conversation->to->sees && !conversation->failed)
        conversation->failed = !FAIL_FIELD(
            conversation->fault, "model", "This call has an image, and the model \"%.*s\" cannot see images.",
            STR_SHOWN(conversation->to->model));
    if (!url)
        return part;
    if (str_take_prefix(&rest, STR("data:"))) {
        struct str heading = str_take_until(&rest, ',');
        part->text = str_find(heading, STR(";base64")) ? rest : STR("");
        part->media_type = str_take_until(&heading, ';');
    }
    if (!part->url.len || (part->media_type.at && !part->text.len))
        conversation_reject(conversation, "url", "a link, or a data URL in base64");
    return part;
}

void conversation_add_image(struct conversation *conversation, const struct json *url,
                            const struct json *detail) {
    struct part *image = conversation_add_media(conversation, PART_IMAGE, url ? url : &(struct json){0});
    if (json_escaped(detail).len && !JSON_SAYS(detail, "auto") &&
        conversation_use(conversation, FEATURE_IMAGE_DETAIL))
        image->detail = json_escaped(detail);
}

/* Only Gemini takes any other file than a PDF, so text goes as text. */
static void open_text_file(struct conversation *conversation, struct part *file) {
    struct buf base64 = {0}, text = {0};
    json_unescape(&base64, file->text);
    if (base64_decode(&text, buf_str(&base64)) && utf8_is_valid(buf_str(&text))) {
        json_escape(&conversation->scratch, str_skip_bom(buf_str(&text)));
        file->kind = PART_TEXT;
        file->text = conversation_keep(conversation, &conversation->scratch);
    } else {
        conversation_reject(conversation, "file_data", "UTF-8 in base64, if it is text");
    }
    buf_release(&base64);
    buf_release(&text);
}

void conversation_add_file(struct conversation *conversation, const struct json *file) {
    const struct json *data = JSON_GET(file, "file_data"), *link = JSON_GET(file, "file_url"),
                      *name = JSON_GET(file, "filename");
    struct str bytes = json_escaped(data);
    if (!bytes.len && !json_escaped(link).len) {
        conversation_refuse(conversation, "file_id", STR("a file that is stored at a provider"));
        return;
    }
    bool is_bare = bytes.len && !str_starts_with(bytes, STR("data:"));
    struct part *part = conversation_add_media(conversation, PART_FILE,
                                               is_bare     ? NULL
                                               : bytes.len ? data
                                                           : link);
    if (is_bare) {
        part->text = bytes;
        part->media_type = STR("application/pdf");
    }
    conversation_use(conversation, part->text.len ? FEATURE_FILE : FEATURE_FILE_LINK);
    if (part->media_type.at && str_starts_with(part->media_type, STR("text")))
        open_text_file(conversation, part);
    if (json_escaped(name).len && part->kind == PART_TEXT)
        conversation_drop(conversation, "filename");
    else if (json_escaped(name).len && conversation_use(conversation, FEATURE_FILE_NAME))
        part->name = json_escaped(name);
}

static bool open_seal(struct conversation *conversation, struct str sealed, struct seal *seal) {
    bool is_wanted = seal_read(sealed, seal) && seal_maker(seal->kind) == conversation->to->dialect->id &&
                     !(seal->kind == SEAL_FIELD && conversation->to->quirks & QUIRK_NO_REASONING_BACK);
    if (!is_wanted)
        conversation_drop(conversation, "reasoning");
    return is_wanted;
}

void conversation_add_reasoning(struct conversation *conversation, struct str text, struct str sealed) {
    struct seal seal;
    if (!open_seal(conversation, sealed, &seal))
        return;
    if (seal_is_of_call(seal.kind))
        conversation->next_call_seal = seal;
    else
        conversation_add(conversation, PART_REASONING, text)->seal = seal;
}

/* The cargo is the client's word, so it is checked. */
struct seal conversation_unload(struct conversation *conversation, const struct json *id) {
    struct seal own = conversation->next_call_seal, seal;
    conversation->next_call_seal = (struct seal){0};
    struct str load = call_id_load(json_escaped(id));
    if (!load.len)
        return own;
    bool is_whole = load_unpack(load, &conversation->scratch);
    struct str cargo = conversation_keep(conversation, &conversation->scratch);
    while (is_whole && cargo.len) {
        struct str sealed = str_take_until(&cargo, '\n'), text = str_take_until(&cargo, '\n');
        is_whole = json_is_escaped(sealed) && json_is_escaped(text);
        if (!is_whole || !open_seal(conversation, sealed, &seal))
            continue;
        if (seal_is_of_call(seal.kind))
            own = seal;
        else
            conversation_add(conversation, PART_REASONING, text)->seal = seal;
    }
    if (!is_whole)
        conversation_reject(conversation, "id", "a tool call's id as Weir gave it, whole");
    return own;
}

static struct str read_call_id(struct conversation *conversation, const struct json *value) {
    struct str id = call_id_bare(json_escaped(value));
    if (!id.len)
        conversation_reject(conversation, "id", "given for each tool call and each result");
    if (conversation->to->quirks & QUIRK_NINE_LETTER_CALL_IDS &&
        (id.len != 9 || str_find(id, STR("_")) || str_find(id, STR("-")) || !call_id_is_plain(id)))
        buf_printf(&conversation->scratch, "%09" PRIx64, mark_of(id) >> 27);
    else if (call_id_is_plain(id))
        return id;
    else
        call_id_write(&conversation->scratch, id);
    return conversation_keep(conversation, &conversation->scratch);
}

struct str conversation_wire_name(struct conversation *conversation, struct str namespace, struct str name) {
    struct buf *text = &conversation->scratch;
    bool is_bare = !namespace.len || str_equal(namespace, STR("functions"));
    if (is_bare && name.len <= LONGEST_TOOL_NAME)
        return name;
    buf_append(text, is_bare ? STR("") : namespace);
    buf_append(text, is_bare ? STR("") : STR("__"));
    buf_append(text, name);
    if (text->len > LONGEST_TOOL_NAME) {
        uint64_t hash = mark_of(buf_str(text));
        const char *escape = memchr(text->at, '\\', KEPT_OF_LONG_NAME);
        text->len = escape ? (size_t)(escape - text->at) : KEPT_OF_LONG_NAME;
        while (text->len && (text->at[text->len] & 0xC0) == 0x80)
            text->len--;
        buf_printf(text, "_%016" PRIx64, hash);
    }
    return conversation_keep(conversation, text);
}

struct part *conversation_add_call(struct conversation *conversation, const struct json *id,
                                   struct str namespace, struct str name, enum tool_kind kind,
                                   struct str text) {
    if (kind == TOOL_CUSTOM) {
        buf_append(&conversation->scratch, STR("{\\\"input\\\":\\\""));
        json_escape(&conversation->scratch, text);
        buf_append(&conversation->scratch, STR("\\\"}"));
        text = conversation_keep(conversation, &conversation->scratch);
    }
    if (!name.len)
        conversation_reject(conversation, "name", "given for each tool call");
    struct part *call = conversation_add(conversation, PART_CALL, text);
    call->id = read_call_id(conversation, id);
    call->name = conversation_wire_name(conversation, namespace, name);
    return call;
}

struct part *
conversation_add_result(struct conversation *conversation, const struct json *id, const struct json *content,
                        void (*add_content)(struct conversation *conversation, const struct json *content)) {
    struct part *result = conversation_add(conversation, PART_RESULT, STR("")),
                **end = conversation->parts_end;
    result->id = read_call_id(conversation, id);
    conversation->parts_end = &result->content;
    add_content(conversation, content);
    conversation->parts_end = end;
    conversation->newest = result;
    PART_EACH (part, result->content) {
        if (part->kind == PART_RESULT)
            conversation_reject(conversation, "content", "text or media, in a tool's result");
        result->cache_marker = part->cache_marker ? part->cache_marker : result->cache_marker;
    }
    return result;
}

static const struct json *marker_of(struct conversation *conversation, const struct json *holder) {
    const struct json *marker = JSON_GET(holder, "cache_control");
    marker = json_is_set(marker) ? marker : JSON_GET(holder, "prompt_cache_breakpoint");
    conversation->has_markers |= json_is_set(marker);
    return json_is_set(marker) && conversation_use(conversation, FEATURE_CACHE_MARKER) ? marker : NULL;
}

void conversation_mark(struct conversation *conversation, const struct json *holder) {
    const struct json *marker = marker_of(conversation, holder);
    if (marker && conversation->newest)
        conversation->newest->cache_marker = marker;
}

static void add_alias(struct conversation *conversation, struct alias alias) {
    struct legend *legend = conversation->legend;
    struct alias *kept = allocate(conversation, &legend->arena, sizeof *kept);
    if (!kept)
        return;
    bool shares_namespace = legend->aliases && str_equal(legend->aliases->namespace, alias.namespace);
    *kept = (struct alias){copy(conversation, &legend->arena, alias.wire_name),
                           shares_namespace ? legend->aliases->namespace
                                            : copy(conversation, &legend->arena, alias.namespace),
                           copy(conversation, &legend->arena, alias.name), alias.kind, legend->aliases};
    legend->aliases = kept;
}

/* Nothing makes another provider's model keep to a grammar, but it can be told of it. */
static struct str describe_custom_tool(struct conversation *conversation, struct str description,
                                       const struct json *format) {
    const struct json *grammar = JSON_GET(format, "grammar") ? JSON_GET(format, "grammar") : format;
    struct buf *text = &conversation->scratch;
    buf_append(text, description);
    buf_append(text, STR("\\n\\nPass the tool's whole input, as plain text, in the argument \\\"input\\\"."));
    if (JSON_GET(grammar, "definition")) {
        conversation_drop(conversation, "tools[].format");
        buf_append(text, STR(" It must match this "));
        buf_append(text, json_escaped(JSON_GET(grammar, "syntax")));
        buf_append(text, STR(" grammar:\\n"));
        buf_append(text, json_escaped(JSON_GET(grammar, "definition")));
    }
    return conversation_keep(conversation, text);
}

static uint64_t digest_of_tool(const struct json *definition) {
    uint64_t digest = 0;
    JSON_EACH (member, definition)
        if (json_is_set(member) &&
            str_is_among(member->key, "description parameters input_schema format strict"))
            digest += mark_of(json_span(member));
    return digest;
}

/* Several searches may each bring the same tool, even after it has changed. The first one stands. */
static void weigh_namesake(struct conversation *conversation, struct tool *tool,
                           const struct json *definition, struct str name, enum tool_kind kind) {
    tool->digest = tool->definition ? digest_of_tool(tool->definition) : tool->digest;
    tool->definition = NULL;
    bool has_changed = tool->digest != digest_of_tool(definition);
    if (kind != tool->kind || !str_equal(name, tool->given_name) ||
        (has_changed && !conversation->is_finding_tools))
        conversation_reject(conversation, "tools",
                            "a list in which no two tools have one name, counting namespace__name");
    else if (has_changed)
        conversation_drop(conversation, "input[].tools");
}

struct tool *conversation_add_tool(struct conversation *conversation, const struct json *definition,
                                   struct str namespace, enum tool_kind kind, const struct json *schema) {
    struct str name = kind == TOOL_SEARCH ? STR("tool_search") : json_escaped(JSON_GET(definition, "name"));
    if (name.len > LONGEST_GIVEN_NAME || namespace.len > LONGEST_GIVEN_NAME) {
        conversation_reject(conversation, "tools[].name", "at most 256 bytes long");
        return NULL;
    }
    struct str wire_name = conversation_wire_name(conversation, namespace, name);
    if (!name.len || (json_is_set(schema) && schema->type != JSON_OBJECT))
        conversation_reject(conversation, "tools",
                            "a list of tools, each with a name, and with an object as its schema");
    conversation_drop_others(
        conversation, definition, "tools[].",
        "type name description parameters input_schema strict format cache_control execution");

    struct tool *tool = map_get(&conversation->tools_by_name, wire_name);
    if (tool)
        weigh_namesake(conversation, tool, definition, name, kind);
    if (tool || conversation->failed || !(tool = allocate(conversation, &conversation->arena, sizeof *tool)))
        return tool;
    if (!map_put(&conversation->tools_by_name, wire_name, tool))
        conversation->scratch.failure = BUF_NO_MEMORY;
    *tool = (struct tool){wire_name,
                          json_escaped(JSON_GET(definition, "description")),
                          json_is_set(schema) ? schema : NULL,
                          marker_of(conversation, definition),
                          name,
                          definition,
                          .kind = kind};
    tool->is_strict =
        json_is(JSON_GET(definition, "strict"), JSON_TRUE) && conversation_use(conversation, FEATURE_STRICT);
    if (kind == TOOL_CUSTOM)
        tool->description =
            describe_custom_tool(conversation, tool->description, JSON_GET(definition, "format"));
    if (kind != TOOL_FUNCTION || namespace.len || !str_equal(name, wire_name))
        add_alias(conversation, (struct alias){wire_name, namespace, name, .kind = kind});
    *conversation->tools_end = tool;
    conversation->tools_end = &tool->next;
    return tool;
}

void conversation_read_choice(struct conversation *conversation, const struct json *choice) {
    const struct json *type = JSON_GET(choice, "type"),
                      *named = json_member(choice, type ? json_escaped(type) : STR("function"));
    struct str name = json_escaped(JSON_GET(named ? named : choice, "name"));
    if (!choice)
        return;
    conversation_drop_others(conversation, choice, "tool_choice.", "type function custom name namespace");
    conversation_drop_others(conversation, named, "tool_choice.function.", "name");
    conversation->choice = JSON_SAYS(choice, "auto")                            ? CHOICE_AUTO
                           : JSON_SAYS(choice, "none")                          ? CHOICE_NONE
                           : str_is_among(json_escaped(choice), "required any") ? CHOICE_ANY
                                                                                : CHOICE_NAMED;
    if (conversation->choice == CHOICE_NAMED && (!name.len || JSON_SAYS(type, "mcp")))
        conversation_refuse(conversation, "tool_choice", json_escaped(type ? type : choice));
    conversation->chosen_tool =
        conversation_wire_name(conversation, json_escaped(JSON_GET(choice, "namespace")), name);
}

void conversation_read_format(struct conversation *conversation, const char *prefix,
                              const struct json *format, const struct json *holder) {
    const struct json *type = JSON_GET(format, "type"), *schema = JSON_GET(holder, "schema");
    bool has_schema = JSON_SAYS(type, "json_schema");
    conversation_drop_others(conversation, format, prefix,
                             !has_schema        ? "type"
                             : holder == format ? "type name description schema strict"
                                                : "type json_schema");
    if (has_schema && holder != format)
        conversation_drop_others(conversation, holder, "response_format.json_schema.",
                                 "name description schema strict");
    if (!format || JSON_SAYS(type, "text"))
        return;
    conversation->wants_json = true;
    if (JSON_SAYS(type, "json_object")) {
        conversation_use(conversation, FEATURE_JSON_MODE);
    } else if (has_schema && json_is(schema, JSON_OBJECT)) {
        conversation->schema = schema;
        conversation->schema_holder = holder;
        if (conversation->to->dialect->id >= DIALECT_MESSAGES && json_is_set(JSON_GET(holder, "description")))
            conversation_drop(conversation, "json_schema.description");
    } else {
        conversation_reject(conversation, "format", "text, json_object, or json_schema with a schema");
    }
}

void conversation_weigh_search(struct conversation *conversation) {
    if (conversation->offers_search && !conversation->tools)
        conversation_refuse(conversation, "tools[]", STR("web_search"));
    else if (conversation->offers_search)
        conversation_use(conversation, FEATURE_SPARE_SEARCH);
}
