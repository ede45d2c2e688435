#include "gateway/delivery.h"
#include "gateway/witness.h"

bool deliver_events(struct call *call, struct str events) {
    struct sink *sink = call->sink;
    if (call->minutes)
        minutes_add_reply(call->minutes, events);
    if (sink && !call->is_open) {
        call->is_open = true;
        sink->ops->open(sink, call);
    }
    return !sink || sink->ops->write(sink, events);
}

static void close_stream(struct call *call, struct str events) {
    deliver_events(call, events);
    call->sink->ops->close(call->sink, call);
}

void deliver_failure(struct call *call, enum ending ending, const struct fault *fault) {
    struct sink *sink = call->sink;
    struct buf text = {0};
    if (call->is_open && !sink->ops->takes_errors_whole) {
        if (call->leg)
            answer_end_stream(call->leg, ending, fault, &text);
        else
            answer_break_stream(call->brief.asking.dialect, call->id, call->model->name, fault, &text);
        close_stream(call, text.failure ? STR("") : buf_str(&text));
    } else if (fault) {
        sink->ops->fail(sink, call, fault);
    } else {
        struct answer whole =
            call->leg ? answer_whole(call->leg, ending, &text)
                      : answer_injected(call->brief.asking.dialect,
                                        (int)call->brief.itinerary.rule->fault.abort_status, &text);
        sink->ops->reply(sink, call, &whole);
    }
    buf_release(&text);
}

/* The whole reply of the leg that answered, or the events that end its stream. */
static struct answer last_words(struct call *call, struct buf *space) {
    if (!call->leg || call->brief.purpose >= PURPOSE_TRIAL)
        return (struct answer){.status = 200};
    if (!call->brief.asking.request.stream)
        return answer_whole(call->leg, ENDING_COMPLETE, space);
    answer_end_stream(call->leg, ENDING_COMPLETE, NULL, space);
    return (struct answer){space->failure ? 503 : 200, .body = space->failure ? STR("") : buf_str(space)};
}

void deliver_end(struct call *call, enum ending ending, const struct fault *fault) {
    struct buf space = {0};
    struct fault cause;
    struct answer last = ending == ENDING_COMPLETE ? last_words(call, &space) : (struct answer){0};
    struct upshot upshot = {ending, call->leg, call->next_id - call->id < ID_ATTEMPTS ? call->next_id : 0};
    if (call->recall && !recall_finish(call->recall, upshot, &last, &cause)) {
        ending = ENDING_INVALID;
        fault = &cause;
    }
    witness_end(call, ending, fault, last.body);
    if (call->sink) {
        call->sink->call = NULL;
        if (ending != ENDING_COMPLETE)
            deliver_failure(call, ending, fault);
        else if (call->brief.asking.request.stream && call->brief.purpose < PURPOSE_TRIAL)
            close_stream(call, last.body);
        else
            call->sink->ops->reply(call->sink, call, &last);
    }
    buf_release(&space);
}
