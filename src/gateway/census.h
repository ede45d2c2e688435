/* Counting a prompt: on the loop if it is short, and otherwise on another thread, so that no stream waits for
 * it. */
#ifndef WEIR_GATEWAY_CENSUS_H
#define WEIR_GATEWAY_CENSUS_H

#include "gateway/gateway.h"

/* Set the fields before `count`. The census and the request must last until `done`. */
struct census {
    const struct dialect *dialect;
    const struct request *request;
    enum encoding encoding;
    void (*done)(struct census *census);

    struct prompt_count count;
    bool ok; /* false when out of memory */
    struct station *station;
    struct task task;
    uv_work_t *work; /* while another thread has it */
};

/* Never calls back before returning. */
void census_start(struct census *census, struct station *station);

/* Spares the work if it has not begun. `done` is still called. */
void census_cancel(struct census *census);

#endif
