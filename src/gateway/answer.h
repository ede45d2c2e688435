/* The last words of a call that has been settled, in the client's dialect. */
#ifndef WEIR_GATEWAY_ANSWER_H
#define WEIR_GATEWAY_ANSWER_H

#include "gateway/leg.h"

/* A reply that is not a stream. */
struct answer {
    int status;
    struct str body;
    bool is_json;
};

/* Appends the events that end an open stream. No terminator follows an error. */
void answer_end_stream(struct leg *leg, enum ending ending, const struct fault *fault, struct buf *out);

/* The provider's reply or its error. The body may lie in `space`. */
struct answer answer_whole(struct leg *leg, enum ending ending, struct buf *space);

/* As answer_end_stream, for a call that failed with no leg. */
void answer_break_stream(const struct dialect *dialect, int64_t id, struct str model,
                         const struct fault *fault, struct buf *out);

/* The error that a rule makes up. */
struct answer answer_injected(const struct dialect *dialect, int status, struct buf *space);

#endif
