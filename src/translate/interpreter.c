#include <inttypes.h>

#include "translate/block.h"

enum {
    MOST_BLOCKS = 4096
};

static listener *const listeners[] = {chat_listen, responses_listen, messages_listen, gemini_listen};
static const struct voice *const voices[] = {&chat_voice, &responses_voice, &messages_voice};

static const struct voice *voice_of(const struct interpreter *interpreter) {
    return voices[interpreter->to->id];
}

static void check_room(struct interpreter *interpreter, bool has_room) {
    if (!has_room || interpreter->held_bytes > interpreter->most_bytes)
        interpreter->problem = "sent more than Weir has room to translate";
}

struct str interpreter_keep(struct interpreter *interpreter, struct str text) {
    struct str kept = text.len ? arena_copy(&interpreter->arena, text) : STR("");
    interpreter->held_bytes += text.len;
    check_room(interpreter, kept.at);
    return kept;
}

static struct str keep_and_release(struct interpreter *interpreter, struct buf *text) {
    struct str kept = interpreter_keep(interpreter, buf_str(text));
    check_room(interpreter, !text->failure);
    buf_release(text);
    return kept;
}

static void append(struct interpreter *interpreter, struct block *block, struct str text) {
    buf_append(&block->text, text);
    interpreter->held_bytes += text.len;
    check_room(interpreter, !block->text.failure);
}

/* The result lasts until `plain` is released or the spare reader is used. */
static const struct json *read_arguments(struct interpreter *interpreter, const struct block *call,
                                         struct buf *plain) {
    json_unescape(plain, buf_str(&call->text));
    const struct json *object =
        plain->len ? json_read(interpreter->spare, buf_str(plain), JSON_REPLY_LIMITS, &(struct fault){0})
                   : NULL;
    return json_is(object, JSON_OBJECT) ? object : NULL;
}

bool call_is_whole(struct interpreter *interpreter, struct block *call, struct buf *object) {
    if (call->is_whole && !object)
        return true;
    struct buf plain = {0};
    const struct json *arguments = read_arguments(interpreter, call, &plain);
    if (arguments && object)
        buf_append(object, arguments->raw);
    buf_release(&plain);
    return call->is_whole = arguments;
}

/* Hearing. */

/* The last block, if the client has not had all of it. */
static struct block *last_block(const struct interpreter *interpreter) {
    return interpreter->live < block_count(interpreter) ? block_at(interpreter, block_count(interpreter) - 1)
                                                        : NULL;
}

/* Chat may send fragments of several calls in turn, so the one before has ended only if it is whole. */
static struct block *add_block(struct interpreter *interpreter, enum block_kind kind) {
    struct block *last = last_block(interpreter), block = {.kind = kind};
    if (last && !last->is_ended)
        last->is_ended = last->kind != BLOCK_CALL || call_is_whole(interpreter, last, NULL);
    buf_append(&interpreter->blocks, BYTES_OF(block));
    check_room(interpreter, !interpreter->blocks.failure && block_count(interpreter) <= MOST_BLOCKS);
    return interpreter->problem ? NULL : last_block(interpreter);
}

static struct block *block_for(struct interpreter *interpreter, enum block_kind kind) {
    struct block *last = last_block(interpreter);
    return last && last->kind == kind && !last->is_ended ? last : add_block(interpreter, kind);
}

struct block *hear_text(struct interpreter *interpreter, enum block_kind kind, struct str text) {
    struct block *block = text.len ? block_for(interpreter, kind) : NULL;
    if (block)
        append(interpreter, block, text);
    interpreter->has_refusal |= block && kind == BLOCK_REFUSAL;
    return block;
}

static void set_seal(struct interpreter *interpreter, struct block *block, struct seal seal) {
    struct buf text = {0};
    seal_write(&text, seal);
    block->seal = keep_and_release(interpreter, &text);
    block->is_signed = seal.signature.len;
    marks_add(interpreter->marks, seal.signature);
}

void hear_seal(struct interpreter *interpreter, struct seal seal) {
    struct block *block = block_for(interpreter, BLOCK_REASONING);
    if (block && (seal.signature.len || !block->seal.len)) {
        set_seal(interpreter, block, seal);
        block->is_ended = block->is_signed;
    }
}

static const struct alias *find_alias(const struct interpreter *interpreter, struct str wire_name) {
    const struct alias *found = NULL;
    for (const struct alias *alias = interpreter->legend->aliases; alias; alias = alias->next)
        found = str_equal(alias->wire_name, wire_name) ? alias : found;
    return found;
}

struct block *hear_call(struct interpreter *interpreter, int64_t key, struct str id, struct str name,
                        struct str signature) {
    struct seal seal = {interpreter->from->id == DIALECT_CHAT ? SEAL_CHAT_THOUGHT : SEAL_THOUGHT,
                        .signature = signature};
    /* Codex won't run its custom `exec` under an id of over 256 bytes, so reasoning carries the signature. */
    const struct alias *alias = signature.len ? find_alias(interpreter, name) : NULL;
    if (alias && alias->kind == TOOL_CUSTOM && voice_of(interpreter)->has_signature_field) {
        hear_seal(interpreter, seal);
        seal.signature = STR("");
    }
    struct block *call = add_block(interpreter, BLOCK_CALL);
    if (!call)
        return NULL;
    call->key = key;
    call->number = interpreter->call_count++;
    call->provider_id = interpreter_keep(interpreter, id);
    call->name = interpreter_keep(interpreter, name);
    if (seal.signature.len)
        set_seal(interpreter, call, seal);
    return call;
}

struct block *find_call(struct interpreter *interpreter, int64_t key) {
    for (size_t i = block_count(interpreter); i--;)
        if (block_at(interpreter, i)->kind == BLOCK_CALL && block_at(interpreter, i)->key == key)
            return block_at(interpreter, i);
    return NULL;
}

void hear_arguments(struct interpreter *interpreter, struct block *call, struct str text) {
    if (call && call >= block_at(interpreter, interpreter->live) && text.len) {
        append(interpreter, call, text);
        call->is_whole = false;
    }
}

void hear_input(struct interpreter *interpreter, struct block *call, const struct json *input) {
    struct buf text = {0};
    json_escape(&text, json_is(input, JSON_OBJECT) ? input->raw : STR("{}"));
    hear_arguments(interpreter, call, buf_str(&text));
    check_room(interpreter, !text.failure);
    buf_release(&text);
}

void hear_end_of_block(struct interpreter *interpreter) {
    struct block *last = last_block(interpreter);
    if (last)
        last->is_ended = true;
}

/* Speaking. */

static void add_cargo(struct buf *cargo, const struct block *block) {
    if (!block->is_signed)
        return;
    buf_append(cargo, block->seal);
    buf_append(cargo, STR("\n"));
    buf_append(cargo, block->kind == BLOCK_REASONING ? buf_str(&block->text) : STR(""));
    buf_append(cargo, STR("\n"));
}

static void identify_call(struct interpreter *interpreter, struct block *call) {
    struct buf id = {0}, cargo = {0};
    const struct block *since = block_at(interpreter, 0);
    bool is_distinct = call->provider_id.len;
    for (const struct block *earlier = since; earlier < call; earlier++) {
        is_distinct &= !str_equal(earlier->provider_id, call->provider_id);
        since = earlier->kind == BLOCK_CALL ? earlier + 1 : since;
    }
    if (is_distinct)
        call_id_write(&id, call->provider_id);
    else
        buf_printf(&id, "call_%016" PRIx64 "_%zu", interpreter->envelope->id, call->number);
    for (since = voice_of(interpreter)->has_signature_field ? call : since; since <= call; since++)
        add_cargo(&cargo, since);
    if (cargo.len)
        call_id_write_cargo(&id, buf_str(&cargo));
    check_room(interpreter, !cargo.failure);
    buf_release(&cargo);
    call->id = keep_and_release(interpreter, &id);

    call->alias = find_alias(interpreter, call->name);
    call->name = call->alias ? call->alias->name : call->name;
}

/* A model that wrote no such object may have written the text itself. */
static void unwrap_custom_input(struct interpreter *interpreter, struct block *call) {
    struct buf plain = {0};
    const struct json *input = JSON_GET(read_arguments(interpreter, call, &plain), "input");
    if (json_is(input, JSON_STRING)) {
        call->text.len = 0;
        buf_append(&call->text, json_escaped(input));
    }
    buf_release(&plain);
}

static void complete_block(struct interpreter *interpreter, struct block *block) {
    if (block->kind == BLOCK_REASONING && !block->seal.len)
        set_seal(interpreter, block, (struct seal){.kind = SEAL_NONE});
    if (block->kind != BLOCK_CALL)
        return;
    if (block->text.len == 0 && interpreter->stop != STOP_LENGTH)
        append(interpreter, block, STR("{}"));
    bool needs_object = block_tool_kind(block) == TOOL_SEARCH ||
                        (interpreter->to->id == DIALECT_MESSAGES && !interpreter->streams);
    if (!call_is_whole(interpreter, block, NULL) && needs_object && interpreter->stop != STOP_LENGTH)
        interpreter->problem = "called a tool with arguments that are not a JSON object";
    if (block_tool_kind(block) == TOOL_CUSTOM)
        unwrap_custom_input(interpreter, block);
}

/* A call that is not whole may have been cut off by the cap, which only the end of the reply tells. */
static bool is_complete(struct interpreter *interpreter, struct block *block) {
    return block->is_ended && (block->kind != BLOCK_CALL || block != last_block(interpreter) ||
                               call_is_whole(interpreter, block, NULL));
}

static void send_text(struct interpreter *interpreter, struct buf *out, struct block *block) {
    if (block->sent < block->text.len)
        voice_of(interpreter)->delta(interpreter, out, block, str_after(buf_str(&block->text), block->sent));
    if (block->kind == BLOCK_TEXT && !voice_of(interpreter)->repeats_text) {
        interpreter->held_bytes -= block->text.len;
        block->text.len = 0;
    }
    block->sent = block->text.len;
}

static void speak(struct interpreter *interpreter, struct buf *out, bool is_final) {
    const struct voice *voice = voice_of(interpreter);
    for (; interpreter->live < block_count(interpreter) && !interpreter->problem; interpreter->live++) {
        struct block *block = block_at(interpreter, interpreter->live);
        if (block->kind == BLOCK_CALL && !block->name.len && !is_final)
            return;
        if (!block->is_open && block->kind == BLOCK_CALL)
            identify_call(interpreter, block);
        if (!block->is_open && interpreter->streams) {
            interpreter_begin(interpreter, out);
            voice->open(interpreter, out, block);
        }
        block->is_open = true;

        bool is_done = is_final || is_complete(interpreter, block);
        if (is_done)
            complete_block(interpreter, block);
        if (interpreter->streams && (is_done || block_tool_kind(block) == TOOL_FUNCTION))
            send_text(interpreter, out, block);
        if (!is_done)
            return;
        if (interpreter->streams)
            voice->close(interpreter, out, block);
    }
}

void interpreter_take(struct interpreter *interpreter, const struct json *message, struct buf *out) {
    listeners[interpreter->from->id](interpreter, message);
    if (interpreter->streams)
        speak(interpreter, out, false);
}

void interpreter_begin(struct interpreter *interpreter, struct buf *out) {
    if (!interpreter->envelope->has_begun)
        voice_of(interpreter)->begin(interpreter, out);
    interpreter->envelope->has_begun = true;
}

bool interpreter_is_amid_call(struct interpreter *interpreter) {
    for (size_t i = interpreter->live; i < block_count(interpreter); i++)
        if (block_at(interpreter, i)->kind == BLOCK_CALL &&
            !call_is_whole(interpreter, block_at(interpreter, i), NULL))
            return true;
    return false;
}

void interpreter_flush(struct interpreter *interpreter, struct buf *out) {
    if (interpreter->stop <= STOP_CALLS) /* providers disagree with themselves on this */
        interpreter->stop = interpreter->call_count ? STOP_CALLS : STOP_END;
    speak(interpreter, out, true);
    if (interpreter->streams && !interpreter->problem)
        interpreter_begin(interpreter, out);
}

void interpreter_finish(struct interpreter *interpreter, const struct usage *usage, struct buf *out) {
    (interpreter->streams ? voice_of(interpreter)->end : voice_of(interpreter)->write_whole)(interpreter, out,
                                                                                             usage);
}

void interpreter_fini(struct interpreter *interpreter) {
    for (size_t i = 0; i < block_count(interpreter); i++)
        buf_release(&block_at(interpreter, i)->text);
    buf_release(&interpreter->blocks);
    arena_release(&interpreter->arena);
}
