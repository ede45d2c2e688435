/* A wire API, as the pipeline sees it. No I/O. */
#ifndef WEIR_DIALECT_DIALECT_H
#define WEIR_DIALECT_DIALECT_H

#include "dialect/complaint.h"
#include "dialect/reading.h"
#include "tokens/tokens.h"

/* The text of a prompt, counted. */
struct prompt_count {
    int64_t likely;
    int64_t most; /* however the provider lays it out, but for what it adds of its own */
    int64_t functions;
};

struct dialect {
    enum dialect_id id;
    const char *title;
    struct str paths[ACTIONS]; /* under an upstream's base URL, and for Gemini after the model; empty if there
                                  is none */
    const char *cap_name;      /* NULL if that depends on the upstream */
    bool requires_cap;
    struct str terminator;         /* for a finished stream that lacks one */
    bool ignores_comments;         /* its clients' idle timers do */
    const char *count_name;        /* in the reply to ACTION_COUNT */
    const char *uncounted_members; /* which that action refuses */

    /* `body` is an object. */
    bool (*read_request)(const struct json *body, struct arena *arena, struct request *request,
                         struct fault *fault);

    /* Counts all but the attachments of a request that was read without fault. Fails when out of memory. */
    bool (*count_prompt)(const struct json *body, const struct attachment *attachments,
                         struct tokenizer *tokenizer, struct prompt_count *count);

    /* Reads a plain reply, or the data of one event. */
    enum message_kind (*read_message)(const struct json *message, struct reading *reading);

    void (*write_error)(struct buf *out, const struct complaint *complaint);
    /* `own` is the provider's event if that is in this dialect; otherwise it is empty. */
    void (*write_error_event)(struct buf *out, const struct complaint *complaint, struct str own,
                              struct envelope *envelope);
    void (*write_heartbeat)(struct buf *out, struct envelope *envelope);
};

extern const struct dialect chat_dialect, responses_dialect, messages_dialect, gemini_dialect,
    embeddings_dialect;
extern const struct dialect *const dialects[DIALECT_COUNT];

/* Indexed by id, and ended by NULL. */
extern const char *const dialect_names[];

bool dialect_read_request(const struct dialect *dialect, const struct json *body, struct arena *arena,
                          struct request *request, struct fault *fault);

/* `message` is NULL afterwards if the text is not JSON, and otherwise lasts until `json` is next used. */
enum message_kind dialect_read_message(const struct dialect *dialect, struct json_reader *json,
                                       struct str text, struct reading *reading, const struct json **message);

/* Appends the body of an ACTION_COUNT for a request's body. */
void dialect_write_count(const struct dialect *dialect, const struct json *body, struct str quoted_model,
                         struct buf *out);

/* For the dialects' own files. */
void openai_write_error(struct buf *out, const struct complaint *complaint);
void write_comment_heartbeat(struct buf *out, struct envelope *envelope);
/* For a dialect whose errors are plain events. */
void write_error_data(const struct dialect *dialect, struct buf *out, const struct complaint *complaint,
                      struct str own);

#endif
