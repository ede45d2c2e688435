/* A wire API, as the pipeline sees it. No I/O. */
#ifndef WEIR_DIALECT_DIALECT_H
#define WEIR_DIALECT_DIALECT_H

#include "base/arena.h"
#include "base/json.h"
#include "policy/usage.h"

enum cap_field {
    CAP_MAX_TOKENS,
    CAP_MAX_COMPLETION_TOKENS,
};

/* Indexed by field, and ended by NULL. */
extern const char *const cap_field_names[];

enum {
    MOST_CHOICES = 128,
    REQUEST_MOST_PIECES = 13,
};

/* What a client asks for. Its spans borrow from the body, or from the arena that it was read with. */
struct request {
    struct str body;
    struct str model, user;
    int64_t cap; /* on each choice's output; 0 if it has none */
    int64_t choices;
    int64_t predicted_bytes; /* may be billed as output, beyond the cap */
    enum service service;
    bool stream, wants_usage;
    bool has_outside_input; /* the provider may bill input that the body's size doesn't bound */
    bool long_cache, audio;

    /* Where the edits go. */
    struct str model_value;
    struct str cap_members[2];
    struct str usage_value,
        usage_text; /* writing the second over the first asks for usage; empty if there's no need */
};

/* What Weir changes in a request on its way to a target. */
struct edits {
    struct str quoted_model;
    int64_t cap; /* 0 to send none */
    enum cap_field cap_field;
    bool asks_usage;
};

/* What has been learnt from a reply so far. Zero it, and set `service`. */
struct reading {
    struct usage usage;
    enum service service;
    bool has_usage;
    bool usage_is_stale; /* output has come since */
    int64_t seen_tokens; /* an estimate, from the output itself */
    int error_status;    /* that an error in the reply implies, if it says */
    uint64_t started[MOST_CHOICES / 64], finished[MOST_CHOICES / 64];
};

/* How many choices have finished, or 0 while one that has started has not. */
int64_t reading_finished_choices(const struct reading *reading);

enum message_kind {
    MESSAGE_UNREADABLE,
    MESSAGE_PREAMBLE, /* nothing in it commits the call to this attempt */
    MESSAGE_CONTENT,
    MESSAGE_USAGE, /* and nothing else */
    MESSAGE_ERROR,
    MESSAGE_END,
};

struct dialect {
    struct str path; /* under an upstream's base URL */
    struct str terminator, heartbeat;

    bool (*read_request)(const struct json *body, struct arena *arena, struct request *request,
                         struct fault *fault);
    /* Fills `pieces` with the edited body, and returns their number. New text goes into `texts`. */
    size_t (*splice_request)(const struct request *request, const struct edits *edits, struct buf *texts,
                             struct str pieces[REQUEST_MOST_PIECES]);
    /* Reads a plain reply, or the data of one event. */
    enum message_kind (*read_message)(struct json_reader *json, struct str text, struct reading *reading);
    void (*write_error)(struct buf *out, const struct fault *fault);
    void (*write_error_event)(struct buf *out, struct str error);
};

extern const struct dialect chat_dialect;

#endif
