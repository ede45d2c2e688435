/* The embedded queue: jobs.db. */
#ifndef WEIR_STORE_QUEUE_SQL_H
#define WEIR_STORE_QUEUE_SQL_H

#include "store/queue.h"
#include "store/sql.h"

/* It tells the watcher, which may be NULL, of every owner, and of the counts at the first round. */
struct queue *sql_queue_open(const char *data_dir, struct queue_watcher *watcher, struct fault *fault);

/* For its own files, and for moving it to a cluster. */

struct sql_queue {
    struct queue base;
    struct sql sql;
    int64_t last_id, stored_owners;
    bool needs_count, has_removed;
};

static inline struct sql *sql_of_queue(struct queue *queue) {
    return &CONTAINER_OF(queue, struct sql_queue, base)->sql;
}

/* Fills in a record from the next row, which has its numbers and then its texts. The texts are kept. */
bool sql_queue_row(struct queue *queue, sqlite3_stmt *query, int64_t *numbers, size_t number_count,
                   struct str *texts, size_t text_count);

/* Runs a statement whose parameters are a record's numbers and then its texts. */
void sql_queue_put(struct queue *queue, const char *text, const int64_t *numbers, size_t number_count,
                   const struct str *texts, size_t text_count);

/* Appends the first column of each row. */
void sql_queue_ids(struct queue *queue, sqlite3_stmt *query, struct buf *ids);

extern const struct annex_ops sql_annex_ops;

#endif
