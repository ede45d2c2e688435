/* Holds and settlements on their way to the ledger. Each loop appends to a file of its own, one thread syncs
 * the files, and another drains them. */
#ifndef WEIR_STORE_JOURNAL_H
#define WEIR_STORE_JOURNAL_H

#include <pthread.h>

#include "base/buf.h"
#include "base/fault.h"
#include "base/list.h"

struct journal {
    char path[PATH_MAX];
    int folder;
    pthread_mutex_t lock;      /* over the list's links and `next_number` */
    pthread_mutex_t sync_lock; /* keeps files open while they are synced */
    struct list segments;      /* oldest first */
    uint64_t next_number;
};

/* Takes whole frames, all of them or none. It may be given the same ones again after a crash. */
struct journal_reader {
    bool (*take)(void *context, struct str frames, struct fault *fault);
    void *context;
};

/* Drains and removes what an earlier run left. journal_close must follow, even after a failure. */
bool journal_open(struct journal *journal, const char *data_dir, struct journal_reader reader,
                  struct fault *fault);
void journal_close(struct journal *journal);

/* One loop's end of the journal. Zeros are a lane with no file yet. */
struct lane {
    struct segment *segment;
};

/* Appends a sealed frame, whole or not at all. On failure errno says why. */
bool journal_append(struct journal *journal, struct lane *lane, struct str frame);
void journal_end_lane(struct lane *lane);

/* Forces what has been appended to disk, and counts the bytes that have not been drained. On failure errno
 * says why. */
bool journal_sync(struct journal *journal, uint64_t *backlog_bytes);

/* Gives the reader what has been appended since it was last called, and removes the files that are done with.
 */
bool journal_drain(struct journal *journal, struct journal_reader reader, struct fault *fault);

#endif
