#include "jobs/lane.h"

#include <stdlib.h>

enum {
    FULL_STRIDE = 4096
};

static int64_t lane_count(const struct lanes *lanes) {
    return (int64_t)(lanes->by_id.len / sizeof(struct lane *));
}

struct lane *lanes_at(const struct lanes *lanes, int64_t id) {
    CHECK(id > 0 && id <= lane_count(lanes));
    return ((struct lane **)(void *)lanes->by_id.at)[id - 1];
}

struct lane *lanes_find(const struct lanes *lanes, const struct account *account) {
    uintptr_t address = (uintptr_t)account;
    return map_get(&lanes->by_address, BYTES_OF(address));
}

static struct lane *add(struct lanes *lanes, struct queue *queue, struct account *account) {
    struct lane *lane =
        account && buf_reserve(&lanes->by_id, sizeof(struct lane *)) ? calloc(1, sizeof *lane) : NULL;
    if (lane)
        *lane = (struct lane){
            lane_count(lanes) + 1, account, (uintptr_t)account,
            .project = account_scope(account) == SCOPE_KEY ? lanes_find(lanes, account->parent) : lane};
    if (!lane || !lane->project || !map_put(&lanes->by_address, BYTES_OF(lane->address), lane)) {
        free(lane);
        sql_fail(&queue->sql, "out of memory");
        return NULL;
    }
    lanes->by_id.len += sizeof(struct lane *);
    ((struct lane **)(void *)lanes->by_id.at)[lane->id - 1] = lane;
    return lane;
}

void lanes_load(struct lanes *lanes, struct queue *queue, struct store *store) {
    list_init(&lanes->ready);
    sqlite3_stmt *query = sql_prepare(&queue->sql, "SELECT project, key FROM owners ORDER BY id");
    while (sql_row(&queue->sql, query))
        add(lanes, queue, store_account(store, sql_text(query, 0), sql_text(query, 1)));
    lanes->stored_count = lane_count(lanes);
    lanes_recount(lanes, queue);
}

void lanes_fini(struct lanes *lanes) {
    for (int64_t id = 1; id <= lane_count(lanes); id++) {
        buf_release(&lanes_at(lanes, id)->reason);
        free(lanes_at(lanes, id));
    }
    buf_release(&lanes->by_id);
    map_release(&lanes->by_address);
}

struct lane *lanes_open(struct lanes *lanes, struct queue *queue, struct account *account) {
    struct lane *lane = lanes_find(lanes, account);
    if (!lane && (account_scope(account) != SCOPE_KEY || lanes_open(lanes, queue, account->parent)))
        lane = add(lanes, queue, account);
    while (lanes->stored_count < lane_count(lanes)) {
        const struct lane *next = lanes_at(lanes, ++lanes->stored_count);
        sqlite3_stmt *statement = SQL_WITH(&queue->sql, "REPLACE INTO owners VALUES (?,?,?)", next->id);
        sql_bind_texts(statement, 2,
                       (struct str[]){next->project->account->name,
                                      next == next->project ? STR("") : next->account->name},
                       2);
        sql_run(&queue->sql, statement);
    }
    return lane;
}

void lanes_count(struct lanes *lanes, const struct job *job, int64_t count, int sign) {
    struct lane *lane = lanes_at(lanes, job->owner);
    lane->project->stored_bytes += sign * job->bytes;
    if (job_has_ended(job))
        return;
    int64_t running = job->status == JOB_RUNNING ? sign * count : 0;
    struct load *loads[] = {&lane->own, &lane->project->all};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        loads[i]->unfinished += sign * count;
        loads[i]->running += running;
    }
    lane->queued += job->status == JOB_QUEUED ? sign * count : 0;
    if (!lane->queued)
        list_remove(&lane->link);
    else if (!list_is_linked(&lane->link))
        list_append(&lanes->ready, &lane->link);
}

void lanes_recount(struct lanes *lanes, struct queue *queue) {
    struct sql *sql = &queue->sql;
    lanes->stored_count = sql_run(sql, sql_prepare(sql, "SELECT max(id) FROM owners"));
    for (int64_t id = 1; id <= lane_count(lanes); id++) {
        struct lane *lane = lanes_at(lanes, id);
        lane->own = lane->all = (struct load){0};
        lane->queued = lane->stored_bytes = 0;
        list_remove(&lane->link);
    }
    sqlite3_stmt *query = sql_prepare(
        sql, "SELECT owner, status, sum(bytes), count(*) FROM jobs WHERE status < 4 GROUP BY status, owner"
             " UNION ALL SELECT project, 4, sum(bytes), 0 FROM jobs WHERE status >= 4 GROUP BY project"
             " UNION ALL SELECT project, 4, sum(bytes), 0 FROM files GROUP BY project");
    while (sql_row(sql, query))
        lanes_count(lanes,
                    &(struct job){.owner = sqlite3_column_int64(query, 0),
                                  .status = sqlite3_column_int64(query, 1),
                                  .bytes = sqlite3_column_int64(query, 2)},
                    sqlite3_column_int64(query, 3), 1);
}

static bool is_lighter(const struct load *a, const struct load *b) {
    return a->running != b->running ? a->running < b->running : a->served_in < b->served_in;
}

struct lane *lanes_pick(struct lanes *lanes, int64_t now_ms) {
    struct lane *best = NULL;
    LIST_EACH (link, &lanes->ready) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (lane->stride && (lane->allowance <= 0 || now_ms < lane->paused_until_ms))
            continue;
        if (!best || (lane->project == best->project ? is_lighter(&lane->own, &best->own)
                                                     : is_lighter(&lane->project->all, &best->project->all)))
            best = lane;
    }
    if (best) {
        best->own.served_in = best->project->all.served_in = ++lanes->turn;
        best->allowance--;
    }
    return best;
}

void lane_slow(struct lane *lane, struct str reason, int64_t until_ms) {
    lane->allowance = 0;
    lane->stride = 1;
    lane->paused_until_ms = until_ms;
    buf_release(&lane->reason);
    buf_append(&lane->reason, reason);
}

void lanes_tick(struct lanes *lanes, int64_t now_ms) {
    LIST_EACH (link, &lanes->ready) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (!lane->stride || now_ms < lane->paused_until_ms)
            continue;
        lane->allowance = lane->stride;
        lane->stride = lane->stride < FULL_STRIDE ? 2 * lane->stride : 0;
    }
}
