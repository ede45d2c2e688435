/* What a client asks for, as far as that bears on its cost and on where it may go. */
#ifndef WEIR_DIALECT_REQUEST_H
#define WEIR_DIALECT_REQUEST_H

#include "base/arena.h"
#include "base/json.h"
#include "policy/provenance.h"
#include "policy/usage.h"
#include "tokens/picture.h"

enum dialect_id {
    DIALECT_CHAT,
    DIALECT_RESPONSES,
    DIALECT_MESSAGES,
    DIALECT_GEMINI,
    DIALECT_EMBEDDINGS,
    DIALECT_COUNT,
};

enum action {
    ACTION_ANSWER,
    ACTION_COUNT,           /* the input's tokens, which is free */
    ACTION_COMPACT,         /* a Responses conversation */
    ACTION_ANSWER_AS_ARRAY, /* Gemini's stream without events */
    ACTION_STREAM,          /* Gemini's, which says so in its path */
    ACTIONS,
};

enum {
    MOST_CHOICES = 128,
    MOST_THINKING_BUDGETS = 2,
    LEAST_THINKING_BUDGET = 1024,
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

enum relic_kind {
    RELIC_REFERENCE, /* to what a provider has stored; Weir must have seen it made */
    RELIC_BOND,      /* the same, but it may have been made without Weir */
    RELIC_SIGNATURE, /* on reasoning, which another upstream can do without */
    RELIC_CALL_ID,   /* of a tool call, that carries reasoning or that a provider may refuse */
};

/* Something in a request that an earlier reply gave, and that not every upstream would take. */
struct relic {
    enum relic_kind kind;
    const char *field;
    struct str value;       /* still escaped */
    struct str span;        /* what has to go if the upstream wouldn't take it */
    struct str replacement; /* for the span; empty for none */
    struct str holder;      /* goes as well if it would be left empty; only the first relic in it says so */
    size_t holder_spans;    /* that it consists of */
    enum dialect_id maker;  /* DIALECT_COUNT if no upstream wants it */
    bool is_wrapped;        /* by Weir, for a client of another dialect */
    uint64_t digest;        /* 0 if it is nobody's in particular */

    /* For whoever chooses the upstream to set. */
    struct provenance provenance;
    bool is_traced, is_unwanted;
    struct relic *next;
};

/* Where a value is written: in place of `span`, which may be empty, and between the other two. */
struct site {
    struct str span, before, after;
};

/* Its spans borrow from the body, or from the arena that it was read with. Zero it and set `action`, and for
 * Gemini `model`, before reading into it. */
struct request {
    enum action action;
    struct str body;
    struct str model, user;
    int64_t cap;     /* on each choice's output; 0 if it has none */
    int64_t choices; /* that are billed; 0 if there is no output */
    int64_t shown_choices;
    int64_t prompts;         /* each of which may fill the context window */
    int64_t predicted_bytes; /* may be billed as output, beyond the cap */
    int64_t hidden_tokens;   /* that the provider adds for tools of its own design */
    struct str advisor;      /* a model that the provider may consult; empty if there is none */
    int64_t advisor_cap;     /* 0 if it has none */
    enum service service;
    bool stream, wants_usage, wants_reasoning, is_unstored;

    struct attachment *attachments; /* in the body's order, as are the next */
    struct relic *relics;
    bool has_outside_input;  /* the provider may bill input that the body doesn't bound */
    bool has_shifting_input; /* and which may change after it is counted */
    bool runs_tools;         /* which is both */
    bool long_cache, never_writes_cache, audio, is_regional, has_long_window;

    /* Where the edits go. */
    struct str model_value;
    struct site cap_site;
    struct str second_cap; /* a member to remove */
    struct str thinking_values[MOST_THINKING_BUDGETS];
    struct str usage_value,
        usage_text; /* writing the second over the first asks for usage; empty if there's no need */
};

/* What Weir changes in a request on its way to a target. */
struct edits {
    struct str quoted_model;
    int64_t cap; /* 0 to send none */
    const char *cap_name;
    bool asks_usage;
    bool lowers_thinking; /* to fit under the cap */
};

enum {
    SPLICE_TEXT_BYTES = 192
};

/* Fills `pieces` with the edited body, and returns their number. New text goes into `texts`, which must have
 * room for SPLICE_TEXT_BYTES. */
size_t request_splice(const struct request *request, const struct edits *edits, struct buf *texts,
                      struct str pieces[REQUEST_MOST_PIECES]);

/* Appends the body without the relics that are unwanted. */
void request_shed(const struct request *request, struct buf *out);

#endif
