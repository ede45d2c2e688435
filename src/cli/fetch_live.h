/* One request whose reply is heard as it comes, and can be given up. It blocks. */
#ifndef WEIR_CLI_FETCH_LIVE_H
#define WEIR_CLI_FETCH_LIVE_H

#include "net/fetch_once.h"

struct hearer {
    /* The bytes are padded, and last until this returns. */
    void (*hear)(struct hearer *hearer, struct str bytes);
    /* Asked many times a second. */
    bool (*has_had_enough)(struct hearer *hearer);
};

/* As fetch_once, but the body of a 200 goes to the hearer. Having had enough is no failure. */
bool fetch_live(struct lone_fetch *lone, struct hearer *hearer, struct fault *fault);

#endif
