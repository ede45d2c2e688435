/* A loop's side of the embedded store: one write to the journal for all the calls of a turn. */
#include <errno.h>

#include "base/log.h"
#include "store/embedded.h"
#include "store/frame.h"

enum {
    KEPT_FRAME_BYTES = 64 * 1024
};

void embedded_take_releases(struct port *port) {
    for (size_t i = 0; i < port->release_count; i++)
        release_apply(&port->releases[i], port->store->books.now);
    port->release_count = 0;
}

static void set_failing(struct port *port, bool failing) {
    if (failing == port->failing)
        return;
    port->failing = failing;
    port->store->failing_ports += failing ? 1 : -1;
    if (failing)
        LOG(LOG_ERROR, "refusing new calls: cannot write to %s: %s", embedded_of(port->store)->journal.path,
            strerror(errno));
    else
        LOG(LOG_INFO, "the journal can be written again");
}

/* If this fails, the frame is cut back to its first `kept_len` bytes. */
static bool write_frame(struct port *port, size_t kept_len) {
    struct buf *frame = &port->frame;
    if (frame->len == 0 && !frame->failure && !port->failing)
        return true;
    if (frame->len == 0)
        frame_begin(frame); /* only to learn whether writing works again */
    if (!frame->failure)
        frame_seal(frame);
    errno = ENOMEM;
    bool written =
        !frame->failure && journal_append(&embedded_of(port->store)->journal, &port->lane, buf_str(frame));
    set_failing(port, !written);
    frame->failure = BUF_OK;
    frame->len = written ? 0 : kept_len;
    if (written && frame->capacity > KEPT_FRAME_BYTES)
        buf_release(frame);
    return written;
}

bool embedded_record(struct port *port) {
    bool refusing = port->store->refusing;
    size_t settlements_len = port->frame.len;
    LIST_EACH (link, &port->answering) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        if (claim->ticket.verdict != VERDICT_GRANTED || refusing || claim->is_free)
            continue;
        if (port->frame.len == 0)
            frame_begin(&port->frame);
        claim_write_hold(claim, &port->frame);
    }
    return write_frame(port, settlements_len) && !refusing;
}

void embedded_close_port(struct port *port) {
    if (port->frame.len && !write_frame(port, 0))
        LOG(LOG_ERROR, "some settlements could not be written; their holds will count as unsettled");
    journal_end_lane(&port->lane);
}
