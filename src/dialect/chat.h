/* The parts of OpenAI's Chat Completions dialect, for its own files. */
#ifndef WEIR_DIALECT_CHAT_H
#define WEIR_DIALECT_CHAT_H

#include "dialect/dialect.h"

bool chat_read_request(const struct json *body, struct arena *arena, struct request *request,
                       struct fault *fault);
size_t chat_splice_request(const struct request *request, const struct edits *edits, struct buf *texts,
                           struct str pieces[REQUEST_MOST_PIECES]);

enum service chat_service(const struct json *tier);

#endif
