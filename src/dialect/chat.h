/* The parts of OpenAI's Chat Completions dialect, for its own files. */
#ifndef WEIR_DIALECT_CHAT_H
#define WEIR_DIALECT_CHAT_H

#include "dialect/dialect.h"

bool chat_read_request(const struct json *body, struct arena *arena, struct request *request,
                       struct fault *fault);
size_t chat_splice_request(const struct request *request, const struct edits *edits, struct buf *texts,
                           struct str pieces[REQUEST_MOST_PIECES]);

/* Whether a part of a message's content is anything but text. */
bool chat_is_attachment(const struct json *part);

/* Finds the attachments in the messages. Fails when out of memory. */
bool chat_find_attachments(const struct json *messages, struct arena *arena, struct request *request);

bool chat_count_prompt(const struct json *body, struct tokenizer *tokenizer, struct prompt_count *count);

/* Whether some server could take a member's name for `name`, which is in lower case. */
bool chat_could_be_read_as(struct str key, struct str name);

/* Every "type" in an object is looked at, since a provider may go by any of them. */
bool chat_has_only_types(const struct json *object, const struct str *types, size_t count);

enum service chat_service(const struct json *tier);

#endif
