/* Admission with waiting. Projects take turns, and so do the keys within one; each key's tickets keep their
 * order. The caller supplies the time, and any lock. */
#ifndef WEIR_POLICY_BOOKS_H
#define WEIR_POLICY_BOOKS_H

#include "policy/admit.h"

struct books {
    struct account gateway;
    int64_t max_wait_ms; /* for other calls' holds; a limit has its own */
    int64_t max_waiting; /* for each project */
    /* Gets each ticket that stops waiting, with its verdict. It must not call the books. */
    void (*decided)(struct ticket *ticket, void *context);

    struct moment now;
    uint64_t round;
    int64_t wake_ms; /* by the steady clock: when time alone may next decide a ticket; or NEVER */
};

void books_init(struct books *books, int64_t max_wait_ms, int64_t max_waiting,
                void (*decided)(struct ticket *ticket, void *context));

/* A clock that has gone back is taken to stand still. */
void books_set_time(struct books *books, struct moment now);

/* Reconsiders those who wait. Call it after releases and before books_ask, and again by `wake_ms`. */
void books_wake(struct books *books, void *context);

/* Sets the verdict. A ticket that waits must last until it is decided or withdrawn. */
void books_ask(struct books *books, struct ticket *ticket);

/* The same for one that keeps the time at which it first asked. */
void books_ask_again(struct books *books, struct ticket *ticket);

/* Gives a waiting ticket its verdict if its time is up, without calling `decided`. This is needed because
 * books_wake looks only at the first few of each key's tickets. */
void books_expire(struct books *books, struct ticket *ticket);

void books_withdraw(struct ticket *ticket);

#endif
