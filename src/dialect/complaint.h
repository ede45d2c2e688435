/* An error, Weir's or a provider's, in no dialect's words. */
#ifndef WEIR_DIALECT_COMPLAINT_H
#define WEIR_DIALECT_COMPLAINT_H

#include "base/json.h"

struct complaint {
    int status;
    struct str message, type, code, param; /* any but the first may be empty */
    bool is_over_budget;                   /* of Weir's */
    bool is_too_long;                      /* the prompt doesn't fit the model */
    bool is_of_account;                    /* no credit, or a bad key: waiting won't cure it */
    bool is_over_rate_alone;               /* the call is larger than the limit */
    int64_t retry_after_ms;                /* if the body says; otherwise 0 */
    struct buf space;
};

/* It borrows from the fault. */
struct complaint complaint_of(const struct fault *fault);

/* From a provider's error in any of the usual shapes, or from `text` if that isn't JSON and `error` is NULL.
 * `status` is 0 for an error within a stream, and is then worked out. It borrows from both. */
void complaint_read(struct complaint *complaint, int status, const struct json *error, struct str text);
void complaint_fini(struct complaint *complaint);

#endif
