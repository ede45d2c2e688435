/* A request made ready for one target: in a dialect that the target speaks, and without what only another
 * upstream would take. A body that was rewritten is read again, so that what is held for is what is sent. */
#ifndef WEIR_GATEWAY_PASSAGE_H
#define WEIR_GATEWAY_PASSAGE_H

#include "gateway/gateway.h"
#include "gateway/quote.h"
#include "observe/trace.h"
#include "translate/translate.h"

/* What the client sent. */
struct asking {
    const struct dialect *dialect;
    struct request request;
    const struct json *tree; /* of the body, until the loop's reader is next used; or NULL */
    struct str headers;      /* as lines, for an upstream of the same dialect */
    bool is_beta;            /* Anthropic's flag in the query */
    struct trace trace;
    struct str trace_headers; /* as lines, for any upstream */
};

/* Zeros are an empty one. */
struct passage {
    const struct target *target;
    const struct dialect *dialect;
    const struct request *request; /* the client's own if nothing had to change */
    struct prompt prompt;
    struct legend legend;
    struct buf body;
    uint64_t span; /* its attempt's; or 0 */
};

/* The asking's relics must have been traced. It first releases what the passage held. */
bool passage_prepare(struct passage *passage, struct asking *asking, const struct target *target,
                     struct station *station, struct fault *fault);

/* Appends a request's head, which takes no more than passage_head_bytes. */
void passage_write_head(const struct passage *passage, const struct asking *asking, enum action action,
                        size_t body_bytes, struct buf *out);
size_t passage_head_bytes(const struct passage *passage, const struct asking *asking);

struct str passage_quoted_model(const struct passage *passage);

void passage_release(struct passage *passage);

#endif
