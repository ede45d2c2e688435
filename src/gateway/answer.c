#include "gateway/answer.h"

static void read_complaint(const struct attempt *attempt, struct complaint *complaint) {
    struct str text = str_skip_bom(buf_str(&attempt->reply));
    const struct json *error = attempt->is_json ? json_read(attempt->station->loop->json, text,
                                                            JSON_REPLY_LIMITS, &(struct fault){0})
                                                : NULL;
    complaint_read(complaint, attempt->status >= 400 ? attempt->status : 0, error, text);
}

void answer_end_stream(struct call *call, enum ending ending, const struct fault *fault, struct buf *out) {
    const struct attempt *attempt = &call->attempt;
    const struct dialect *dialect = call->asking.dialect;
    if (ending == ENDING_COMPLETE) {
        if (attempt->interpreter)
            interpreter_finish(attempt->interpreter, &call->claim.entry.usage, out);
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
        read_complaint(attempt, &complaint);
    /* The body of an HTTP error is also an error event, but not in Responses. */
    bool is_own = !fault && !attempt->interpreter && attempt->reply_is_error &&
                  (attempt->is_stream || dialect->id != DIALECT_RESPONSES);
    dialect->write_error_event(out, &complaint, is_own ? buf_str(&attempt->reply) : STR(""), &call->envelope);
    complaint_fini(&complaint);
}

struct answer answer_whole(struct call *call, enum ending ending, struct buf *space) {
    const struct attempt *attempt = &call->attempt;
    struct answer own = {attempt->status, buf_str(&attempt->reply), attempt->is_json},
                  made = {200, .is_json = true};
    if (!attempt->interpreter &&
        (ending == ENDING_COMPLETE || attempt->status >= 400 || !call->asking.request.stream))
        return own;
    if (ending == ENDING_COMPLETE) {
        interpreter_finish(attempt->interpreter, &call->claim.entry.usage, space);
        mask_key(attempt->upstream, space);
    } else {
        struct complaint complaint;
        read_complaint(attempt, &complaint);
        own.status = made.status = complaint.status;
        call->asking.dialect->write_error(space, &complaint);
        complaint_fini(&complaint);
        if (!attempt->interpreter && call->asking.dialect->id != DIALECT_RESPONSES)
            return own;
    }
    made.status = space->failure ? 503 : made.status;
    made.body = space->failure ? STR("{}") : buf_str(space);
    return made;
}
