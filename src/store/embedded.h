/* The inside of the embedded store, for its own files and for moving it to a cluster. */
#ifndef WEIR_STORE_EMBEDDED_H
#define WEIR_STORE_EMBEDDED_H

#include "store/internal.h"
#include "store/ledger.h"

/* The name of a file that marks a data directory whose contents are now a cluster's. */
#define MOVED_MARK "moved-to-redis"

struct embedded {
    struct store store;
    int lock_file;
    struct journal journal;
    struct sql_ledger ledger, audited_ledger;
    struct sql_directory directory;
    bool ledger_failing;
    uv_cond_t syncer_bell;
    pthread_t syncer;
    bool has_syncer;
};

static inline struct embedded *embedded_of(struct store *store) {
    return CONTAINER_OF(store, struct embedded, store);
}

/* Returns a file that is locked in a directory, which is made if need be; or -1. */
int data_dir_lock(const char *directory, const char *name, struct fault *fault);

bool data_dir_has(const char *directory, const char *name);

/* A loop's side of it. */
void embedded_take_releases(struct port *port);
bool embedded_record(struct port *port);
void embedded_close_port(struct port *port);

#endif
