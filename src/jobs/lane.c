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

static struct lanes *lanes_of(struct queue_watcher *watcher) {
    return CONTAINER_OF(watcher, struct lanes, watcher);
}

static bool on_owner_made(struct queue_watcher *watcher, const struct owner *owner) {
    struct lanes *lanes = lanes_of(watcher);
    struct account *account = store_account(lanes->store, owner->project_name, owner->key_name);
    struct lane *lane =
        account && buf_reserve(&lanes->by_id, sizeof(struct lane *)) ? calloc(1, sizeof *lane) : NULL;
    if (lane)
        *lane = (struct lane){owner->id, account, (uintptr_t)account,
                              .project = owner->key_name.len ? lanes_at(lanes, owner->project) : lane};
    if (!lane || !map_put(&lanes->by_address, BYTES_OF(lane->address), lane)) {
        free(lane);
        return false;
    }
    list_init(&lane->members);
    list_append(&lane->project->members, &lane->member);
    lanes->by_id.len += sizeof(struct lane *);
    ((struct lane **)(void *)lanes->by_id.at)[lane->id - 1] = lane;
    return true;
}

void lane_set_aside(struct lane *lane) {
    list_remove(&lane->link);
}

static void forget_counts(struct lane *lane) {
    lane->own = (struct load){.served_in = lane->own.served_in};
    lane->all = (struct load){.served_in = lane->all.served_in};
    lane->queued = lane->stored_bytes = 0;
    lane_set_aside(lane);
}

static void on_recounting(struct queue_watcher *watcher, int64_t project_id) {
    struct lanes *lanes = lanes_of(watcher);
    for (int64_t id = 1; !project_id && id <= lane_count(lanes); id++)
        forget_counts(lanes_at(lanes, id));
    if (!project_id)
        return;
    struct lane *project = lanes_at(lanes, project_id);
    LIST_EACH (link, &project->members)
        forget_counts(CONTAINER_OF(link, struct lane, member));
    if (!list_is_linked(&project->entered))
        list_append(&lanes->entered, &project->entered);
}

static void on_counted(struct queue_watcher *watcher, const struct job *like, int64_t count) {
    lanes_count(lanes_of(watcher), like, count, 1);
}

void lanes_init(struct lanes *lanes, struct store *store) {
    *lanes = (struct lanes){{on_owner_made, on_recounting, on_counted}, .store = store};
    list_init(&lanes->ready);
    list_init(&lanes->watched);
    list_init(&lanes->entered);
}

void lanes_fini(struct lanes *lanes) {
    for (int64_t id = 1; id <= lane_count(lanes); id++) {
        buf_release(&lanes_at(lanes, id)->reason);
        free(lanes_at(lanes, id));
    }
    buf_release(&lanes->by_id);
    map_release(&lanes->by_address);
}

struct lane *lanes_open(struct lanes *lanes, struct queue *queue, const struct account *account) {
    struct lane *lane = map_get(&lanes->by_address, BYTES_OF((uintptr_t){(uintptr_t)account}));
    if (lane)
        return lane;
    const struct owner *owner = account_scope(account) == SCOPE_KEY
                                    ? queue_owner(queue, account->parent->name, account->name)
                                    : queue_owner(queue, account->name, STR(""));
    return owner ? lanes_at(lanes, owner->id) : NULL;
}

void lanes_count(struct lanes *lanes, const struct job *job, int64_t count, int sign) {
    struct lane *lane = lanes_at(lanes, job->owner);
    lane->project->stored_bytes += sign * job->bytes;
    if (job_has_ended(job))
        return;
    struct load *loads[] = {&lane->own, &lane->project->all};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        loads[i]->unfinished += sign * count;
        loads[i]->running += job->status == JOB_RUNNING ? sign * count : 0;
        loads[i]->delayed += job->status == JOB_DELAYED ? sign * count : 0;
        loads[i]->open += job->status == JOB_OPEN ? sign * count : 0;
    }
    lane->queued += job->status == JOB_QUEUED ? sign * count : 0;
    if (!lane->queued)
        list_remove(&lane->link);
    else if (!list_is_linked(&lane->link))
        list_append(&lanes->ready, &lane->link);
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

void lane_see_next(struct lane *lane, struct queue *queue) {
    struct buf ids = {0};
    if (lane->queued)
        queue->ops->select(queue, SELECT_NEXT, lane->id, &ids);
    lane->next_id = 0;
    IDS_EACH (id, ids)
        lane->next_id = *id;
    buf_release(&ids);
}

void lanes_gauge(const struct lanes *lanes, int64_t now_ms, struct counters *counters) {
    pthread_mutex_lock(&counters->lock);
    MAP_EACH (struct row, row, &counters->topics[TOPIC_JOBS])
        memset(row->cells, 0, JOBS_ENDED * sizeof *row->cells);
    for (int64_t id = 1; id <= lane_count(lanes); id++) {
        struct lane *lane = lanes_at(lanes, id);
        int128 *cells = counters_row(counters, TOPIC_JOBS, lane->project->account->name, STR(""));
        cells[JOBS_QUEUED] += lane->queued;
        cells[JOBS_DELAYED] += lane->own.delayed;
        cells[JOBS_RUNNING] += lane->own.running;
        if (lane->queued && lane->next_id)
            cells[JOBS_AGE_MS] = MAX(cells[JOBS_AGE_MS], now_ms - lane->next_id / 1000);
    }
    pthread_mutex_unlock(&counters->lock);
}
