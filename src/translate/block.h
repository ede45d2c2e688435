/* The neutral form of a reply, for the interpreter's own files. All its text is escaped as JSON. */
#ifndef WEIR_TRANSLATE_BLOCK_H
#define WEIR_TRANSLATE_BLOCK_H

#include "base/json_write.h"
#include "dialect/carry.h"
#include "translate/interpreter.h"

enum block_kind {
    BLOCK_TEXT,
    BLOCK_REFUSAL,
    BLOCK_REASONING,
    BLOCK_CALL,
};

struct block {
    enum block_kind kind;
    struct buf text; /* a call's is its arguments or, once a custom tool's is closed, its input */
    size_t sent;     /* of the text */
    struct str seal; /* as written; of reasoning, or of Gemini's call */
    bool is_signed;  /* the seal holds a provider's signature */

    int64_t key;   /* of a call: what the provider numbers it */
    size_t number; /* among the calls */
    struct str provider_id, id, name;
    const struct alias *alias; /* NULL for a function under its own name */

    bool is_ended;       /* the provider will add no more */
    bool is_whole;       /* a call's arguments are known to be an object */
    bool is_named_again; /* after a call was whole, which may or may not begin another */
    bool is_open;
};

static inline struct block *block_at(const struct interpreter *interpreter, size_t index) {
    return (struct block *)(void *)interpreter->blocks.at + index;
}

static inline size_t block_count(const struct interpreter *interpreter) {
    return interpreter->blocks.len / sizeof(struct block);
}

static inline enum tool_kind block_tool_kind(const struct block *call) {
    return call->alias ? call->alias->kind : TOOL_FUNCTION;
}

/* Each decodes what interpreter_take is given, with the functions below. */
typedef void listener(struct interpreter *interpreter, const struct json *message);
listener chat_listen, responses_listen, messages_listen, gemini_listen;

/* Text joins the last block if that is of its kind and has not ended. It returns that block, or NULL. */
struct block *hear_text(struct interpreter *interpreter, enum block_kind kind, struct str text);
/* Seals the last block if it is reasoning, and otherwise an empty one. One with a signature ends the block.
 */
void hear_seal(struct interpreter *interpreter, struct seal seal);
/* Starts a call. It returns NULL after a problem, and so does the next if no call has the key. */
struct block *hear_call(struct interpreter *interpreter, int64_t key, struct str id, struct str name,
                        struct str signature);
struct block *find_call(struct interpreter *interpreter, int64_t key);
/* `call` may be NULL. The second takes an object where the first takes a fragment of its text. */
void hear_arguments(struct interpreter *interpreter, struct block *call, struct str text);
void hear_input(struct interpreter *interpreter, struct block *call, const struct json *input);
void hear_end_of_block(struct interpreter *interpreter);
struct str interpreter_keep(struct interpreter *interpreter, struct str text);

/* Whether a call's arguments, so far, are a whole object. If so, it is appended to `object`, unless that is
 * NULL. */
bool call_is_whole(struct interpreter *interpreter, struct block *call, struct buf *object);

/* How a client's dialect says it. All but the last are for streams. */
struct voice {
    bool repeats_text;        /* when a block closes, so it must be kept */
    bool has_signature_field; /* otherwise reasoning rides in the id of the call that follows it */
    void (*begin)(struct interpreter *interpreter, struct buf *out);
    void (*open)(struct interpreter *interpreter, struct buf *out, struct block *block);
    void (*delta)(struct interpreter *interpreter, struct buf *out, const struct block *block,
                  struct str text);
    void (*close)(struct interpreter *interpreter, struct buf *out, struct block *block);
    void (*end)(struct interpreter *interpreter, struct buf *out, const struct usage *usage);
    void (*write_whole)(struct interpreter *interpreter, struct buf *out, const struct usage *usage);
};

extern const struct voice chat_voice, responses_voice, messages_voice;

#endif
