/* One try at one target: the request goes out, and the reply is read as it passes. */
#ifndef WEIR_GATEWAY_ATTEMPT_H
#define WEIR_GATEWAY_ATTEMPT_H

#include "gateway/gateway.h"
#include "gateway/passage.h"
#include "translate/interpreter.h"
#include "wire/sse.h"

struct attempt;

/* They may end the attempt, whose memory must last until the end of the loop's turn. */
struct attempt_ops {
    /* Whole events for the client. None come before the first content. There may be none at all, if
     * the client's dialect has no place for what came. */
    void (*events)(struct attempt *attempt, struct str bytes, enum message_kind kind);
    /* The reply's head has come. It must not end the attempt. */
    void (*advised)(struct attempt *attempt, const struct advice *advice);
    /* With no fault, `status` and `reply` are the provider's own answer, or its stream is complete. */
    void (*ended)(struct attempt *attempt, enum ending ending, const struct fault *fault);
};

/* Zero it, and set the fields before `fetch`. */
struct attempt {
    const struct attempt_ops *ops;
    struct station *station;
    const struct asking *asking;
    const struct passage *passage;
    struct envelope *envelope;
    struct buf *marks;
    struct pool *pool;
    int64_t departure; /* its visit's */

    struct fetch fetch;
    const struct upstream *upstream;
    struct interpreter *interpreter; /* NULL if the provider speaks the client's dialect */
    struct buf texts;                /* what the request's pieces need besides its body */
    struct sse_reader sse;
    struct reading reading;
    struct buf headers; /* the provider's that a client should see, as lines */
    struct buf reply;   /* a plain one, an error, or the events that are being held back */
    int status;
    uint64_t started_ms, heard_ms;
    int64_t silent_ms; /* beyond the usual gaps between outputs */
    bool is_stream, is_json, reply_is_error, has_content, is_paused, is_over;
    bool has_ending; /* the client has had the provider's closing event */
};

/* Never calls back before returning. The request's body must last until the first content, or the end. */
bool attempt_start(struct attempt *attempt, const struct edits *edits, struct fault *fault);

/* Sends the events that open a stream now, if there are any yet. */
void attempt_open_stream(struct attempt *attempt);

/* For a stream that has finished its answer, and whose end is no longer waited for. */
void attempt_complete(struct attempt *attempt);

void attempt_pause(struct attempt *attempt, bool paused);

/* Ends it without a callback. With `gently`, the connection is kept if the reply is about to end. */
void attempt_stop(struct attempt *attempt, bool gently);

/* Of one that the provider rejected. It borrows from the attempt. */
void attempt_read_complaint(const struct attempt *attempt, struct complaint *complaint);

void attempt_fini(struct attempt *attempt);

/* Hides the upstream's key wherever it stands whole. */
void mask_key(const struct upstream *upstream, struct buf *text);

#endif
