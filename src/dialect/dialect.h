/* A wire API, as the pipeline sees it. No I/O. */
#ifndef WEIR_DIALECT_DIALECT_H
#define WEIR_DIALECT_DIALECT_H

#include "base/arena.h"
#include "base/json.h"
#include "policy/usage.h"
#include "tokens/estimate.h"
#include "tokens/picture.h"

enum cap_field {
    CAP_MAX_TOKENS,
    CAP_MAX_COMPLETION_TOKENS,
};

/* Indexed by field, and ended by NULL. */
extern const char *const cap_field_names[];

enum {
    MOST_CHOICES = 128,
    MOST_THINKING_BUDGETS = 2,
    REQUEST_MOST_PIECES = 13,
};

/* An image, a sound, a file or a part of an unknown kind. */
struct attachment {
    struct str span; /* of the body */
    bool is_picture;
    struct picture picture;
    int64_t guessed_tokens; /* if it is not a picture */
    struct attachment *next;
};

/* The text of a prompt, counted. */
struct prompt_count {
    int64_t likely;
    int64_t most; /* however the provider lays it out, but for what it adds of its own */
    int64_t functions;
};

/* What a client asks for. Its spans borrow from the body, or from the arena that it was read with. */
struct request {
    struct str body;
    struct str model, user;
    int64_t cap;     /* on each choice's output; 0 if it has none */
    int64_t choices; /* that are billed */
    int64_t shown_choices;
    int64_t predicted_bytes; /* may be billed as output, beyond the cap */
    enum service service;
    bool stream, wants_usage;
    struct attachment *attachments; /* in the body's order */
    bool has_outside_input;         /* the provider may bill input that the body doesn't bound */
    bool runs_tools;                /* one way that it may */
    bool long_cache, audio;

    /* Where the edits go. */
    struct str model_value;
    struct str cap_members[2];
    struct str thinking_values[MOST_THINKING_BUDGETS];
    struct str usage_value,
        usage_text; /* writing the second over the first asks for usage; empty if there's no need */
};

/* What Weir changes in a request on its way to a target. */
struct edits {
    struct str quoted_model;
    int64_t cap; /* 0 to send none */
    enum cap_field cap_field;
    bool asks_usage;
    bool lowers_thinking; /* to fit under the cap */
};

/* What has been learnt from a reply so far. Zero it, and set `service` and `choices`. */
struct reading {
    enum service service;
    int64_t choices; /* that the client asked to see */
    struct usage usage;
    bool knows_input, knows_output; /* from a report that no output has followed */
    bool splits_cache_writes;       /* by their lifetime */
    bool knows_searches;
    int64_t seen_tokens; /* an estimate, from the output itself */
    int error_status;    /* that an error in the reply implies, if it says */
    uint64_t started[MOST_CHOICES / 64], finished[MOST_CHOICES / 64];
};

/* Whether every choice has its finish reason. */
bool reading_is_finished(const struct reading *reading);

enum message_kind {
    MESSAGE_UNREADABLE,
    MESSAGE_PREAMBLE, /* nothing in it commits the call to this attempt */
    MESSAGE_CONTENT,
    MESSAGE_USAGE, /* and nothing else */
    MESSAGE_ERROR,
    MESSAGE_FAILURE, /* an error in a form that a client would not know for one */
    MESSAGE_END,
};

struct dialect {
    struct str path; /* under an upstream's base URL */
    struct str terminator, heartbeat;

    bool (*read_request)(const struct json *body, struct arena *arena, struct request *request,
                         struct fault *fault);
    /* Counts all but the attachments of a request that was read without fault. Fails when out of memory. */
    bool (*count_prompt)(const struct json *body, struct tokenizer *tokenizer, struct prompt_count *count);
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
