#include "gateway/answer.h"

void answer_end_stream(struct leg *leg, enum ending ending, const struct fault *fault, struct buf *out) {
    const struct attempt *attempt = &leg->attempt;
    const struct dialect *dialect = leg->brief->asking.dialect;
    if (ending == ENDING_COMPLETE) {
        if (attempt->interpreter)
            interpreter_finish(attempt->interpreter, &leg->claim.entry.usage, out);
        else if (!attempt->has_ending)
            buf_append(out, dialect->terminator);
        if (attempt->interpreter)
            mask_key(attempt->upstream, out);
        return;
    }
    struct complaint complaint;
    if (fault)
        complaint = complaint_of(fault);
    else
        attempt_read_complaint(attempt, &complaint);
    /* The body of an HTTP error is also an error event, but not in Responses. */
    bool is_own = !fault && !attempt->interpreter && attempt->reply_is_error &&
                  (attempt->is_stream || dialect->id != DIALECT_RESPONSES);
    dialect->write_error_event(out, &complaint, is_own ? buf_str(&attempt->reply) : STR(""), &leg->envelope);
    complaint_fini(&complaint);
}

struct answer answer_whole(struct leg *leg, enum ending ending, struct buf *space) {
    const struct attempt *attempt = &leg->attempt;
    struct answer own = {attempt->status, buf_str(&attempt->reply), attempt->is_json},
                  made = {200, .is_json = true};
    if (!attempt->interpreter &&
        (ending == ENDING_COMPLETE || attempt->status >= 400 || !leg->brief->asking.request.stream))
        return own;
    if (ending == ENDING_COMPLETE) {
        interpreter_finish(attempt->interpreter, &leg->claim.entry.usage, space);
        mask_key(attempt->upstream, space);
    } else {
        struct complaint complaint;
        attempt_read_complaint(attempt, &complaint);
        own.status = made.status = complaint.status;
        leg->brief->asking.dialect->write_error(space, &complaint);
        complaint_fini(&complaint);
        if (!attempt->interpreter && leg->brief->asking.dialect->id != DIALECT_RESPONSES)
            return own;
    }
    made.status = space->failure ? 503 : made.status;
    made.body = space->failure ? STR("{}") : buf_str(space);
    return made;
}

void answer_break_stream(const struct dialect *dialect, int64_t id, struct str model,
                         const struct fault *fault, struct buf *out) {
    struct complaint complaint = complaint_of(fault);
    dialect->write_error_event(out, &complaint, STR(""),
                               &(struct envelope){id, (id >> ID_TIME_SHIFT) / 1000000, .model = model});
}

struct answer answer_injected(const struct dialect *dialect, int status, struct buf *space) {
    struct complaint complaint = {status, STR("Weir injected this fault, as a route in its config says."),
                                  .code = STR("injected_fault")};
    dialect->write_error(space, &complaint);
    return (struct answer){status, buf_str(space), true};
}
