/* How one provider's signed reasoning travels through a client of another dialect, and comes back whole. All
 * text here is escaped as in a JSON string. */
#ifndef WEIR_DIALECT_CARRY_H
#define WEIR_DIALECT_CARRY_H

#include "dialect/request.h"

/* Clients keep these, so none may change its meaning. */
enum seal_kind {
    SEAL_NONE = 'u',         /* no provider wants the reasoning back */
    SEAL_THINKING = 'a',     /* Anthropic's */
    SEAL_REDACTED = 'x',     /* Anthropic's */
    SEAL_ITEM = 'r',         /* of Responses; the label is the item's id */
    SEAL_THOUGHT = 'g',      /* Gemini's, on a function call */
    SEAL_CHAT_THOUGHT = 's', /* the same, in chat's extra_content */
    SEAL_FIELD = 'c',        /* plain text in chat; the label is the field that it came in */
    SEAL_DETAIL = 't', /* OpenRouter's; the label is the detail's format and its id, with a bar between */
    SEAL_ENCRYPTED_DETAIL = 'e', /* the same */
};

/* A provider's signature, with what is needed to give it back. */
struct seal {
    enum seal_kind kind;
    struct str label, signature;
};

/* As "weir~KIND~LABEL~SIGNATURE", for a client's own field of signatures. */
void seal_write(struct buf *out, struct seal seal);
bool seal_read(struct str text, struct seal *seal);

enum dialect_id seal_maker(enum seal_kind kind);

static inline bool seal_is_of_call(enum seal_kind kind) {
    return kind == SEAL_THOUGHT || kind == SEAL_CHAT_THOUGHT;
}

/* A tool call's id is all that any client is sure to send back, so it can carry cargo: written seals, each
 * followed by a line break, its reasoning and another line break. */
void call_id_write_cargo(struct buf *out, struct str cargo);

/* What call_id_write_cargo added to an id, or nothing. */
struct str call_id_load(struct str id);
struct str call_id_bare(struct str id);
bool load_unpack(struct str load, struct buf *cargo);

/* Whether every provider takes the id as it is. */
bool call_id_is_plain(struct str id);

/* Whether the dialect's own maker takes it. */
bool call_id_suits(struct str id, enum dialect_id dialect);

/* Appends an id that is plain, and that stands for this one alone, every time. */
void call_id_write(struct buf *out, struct str id);

/* What Weir remembers a provider's id or signature by. It is above 0, and fits an int64_t. */
uint64_t mark_of(struct str text);

/* Adds its mark to `marks`, unless that is NULL or the text is empty. */
void marks_add(struct buf *marks, struct str text);

#endif
