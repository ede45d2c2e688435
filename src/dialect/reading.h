/* What is learnt from a provider's reply as it passes. */
#ifndef WEIR_DIALECT_READING_H
#define WEIR_DIALECT_READING_H

#include "dialect/request.h"

/* What all the events of one call's stream share, whoever writes them. */
struct envelope {
    int64_t id, created_s;
    struct str model;
    struct buf provider_id; /* escaped; it stands in place of `id` once it is known */
    int64_t sequence;       /* the next event's number */
    bool has_begun;         /* the client has had the opening event */
};

/* Work that another model did for the one that was called. */
struct side_usage {
    struct buf model;
    struct usage usage;
};

/* Zero it, and set the fields before `usage`. */
struct reading {
    enum service service;
    int64_t choices;           /* that the client asked to see */
    struct buf *marks;         /* gets those of the state that the reply brings; may be NULL */
    struct envelope *envelope; /* is kept up with the stream; may be NULL */
    bool is_regional, is_unstored;

    struct usage usage;
    struct side_usage *side; /* NULL if there was none */
    int64_t file_searches, containers;
    bool knows_input, knows_output; /* from a report that no output has followed */
    bool splits_cache_writes;       /* by their lifetime */
    bool knows_searches;
    int64_t seen_tokens; /* an estimate, from the output itself */
    uint64_t started[MOST_CHOICES / 64], finished[MOST_CHOICES / 64];
};

void reading_fini(struct reading *reading);

/* Whether every choice has its finish reason. */
bool reading_is_finished(const struct reading *reading);

enum message_kind {
    MESSAGE_UNREADABLE,
    MESSAGE_PREAMBLE, /* nothing in it commits the call to this attempt */
    MESSAGE_CONTENT,
    MESSAGE_USAGE, /* and nothing else */
    MESSAGE_ERROR,
    MESSAGE_FAILURE, /* an error in a form that a client would not know for one */
    MESSAGE_LAST,    /* the dialect's own closing event */
    MESSAGE_DONE,    /* "[DONE]" */
};

/* For the dialects' own files. */

/* 0 for what is not a count. */
int64_t count_of(const struct json *value);

/* Moves up to `count` tokens from one bucket to another. */
void usage_set_apart(struct usage *usage, enum bucket from, enum bucket to, int64_t count);

/* Allows for the strings in a value, which the model wrote. Returns whether there were any. */
bool reading_see(struct reading *reading, const struct json *value);
void reading_note_choice(struct reading *reading, int64_t index, bool finishes);
void reading_note_service(struct reading *reading, const struct json *tier);

#endif
