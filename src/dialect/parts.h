/* What the files of each dialect share. */
#ifndef WEIR_DIALECT_PARTS_H
#define WEIR_DIALECT_PARTS_H

#include "dialect/dialect.h"

typedef bool request_reader(const struct json *body, struct arena *arena, struct request *request,
                            struct fault *fault);

request_reader chat_read_request, responses_read_request, messages_read_request, gemini_read_request;

bool chat_count_prompt(const struct json *body, const struct attachment *attachments,
                       struct tokenizer *tokenizer, struct prompt_count *count);

/* Reads OpenAI's usage, under chat's names or those of Responses. */
void openai_read_usage(const struct json *reported, struct reading *reading);

/* Writes the member "usage"; and the part of it that Responses has too, under other names. */
void chat_write_usage(struct buf *out, const struct usage *usage);
void openai_write_usage_details(struct buf *out, const struct usage *usage, const char *input_key,
                                const char *output_key);

/* The documented stand-in for a function call's signature that Gemini did not make. */
#define GEMINI_NO_SIGNATURE "skip_thought_signature_validator"

/* Gemini's signature on a chat message or on one of its calls; empty if there is none. */
struct str chat_thought_signature(const struct json *holder);

/* Starts an event of a Responses stream, whose object is left open; and ends it. */
void responses_open_event(struct buf *out, const char *type, struct envelope *envelope);
void responses_close_event(struct buf *out);

/* Starts a response object with all but its error, its details, its output and its usage. */
void responses_open_response(struct buf *out, const char *key, const struct envelope *envelope,
                             const char *status);

/* An event whose response has no output yet. */
void responses_write_progress(struct buf *out, const char *type, struct envelope *envelope);

#endif
