#include "jobs/keeper.h"

#include <stdlib.h>

#include "base/log.h"
#include "cluster/queue.h"
#include "jobs/job.h"
#include "jobs/peers.h"
#include "jobs/run.h"
#include "store/queue_sql.h"

enum {
    TICK_MS = 100,
    PRUNE_EVERY_MS = 1000,
    GAUGE_EVERY_MS = 1000,
    FAILURE_REST_MS = 250,
    LONGEST_TURN_MS = 3000,
    MOST_CHORES = 4096, /* in a round */
};

static struct chore *chore_of(struct list *link) {
    return CONTAINER_OF(link, struct chore, task.link);
}

static bool has_patience(const struct keeper *keeper, const struct chore *chore, int64_t steady_ms) {
    return steady_ms < chore->patient_until_ms && !chore->is_abandoned && !keeper->is_draining;
}

bool keeper_await(struct keeper *keeper, int64_t job_id) {
    struct chore *chore = keeper->chore;
    if (!has_patience(keeper, chore, steady_now_ms()))
        return false;
    chore->job_id = job_id;
    list_append(&keeper->awaiting_chains[job_id % JOB_CHAINS], &chore->chain);
    list_append(&keeper->awaiting, &chore->awaiting);
    return true;
}

static void stop_awaiting(struct chore *chore) {
    list_remove(&chore->chain);
    list_remove(&chore->awaiting);
}

static void wake(struct keeper *keeper, struct chore *chore) {
    stop_awaiting(chore);
    list_remove(&chore->task.link);
    list_append(&keeper->to_do, &chore->task.link);
}

void keeper_announce(struct keeper *keeper, int64_t job_id) {
    LIST_EACH (link, &keeper->awaiting_chains[job_id % JOB_CHAINS])
        if (CONTAINER_OF(link, struct chore, chain)->job_id == job_id)
            wake(keeper, CONTAINER_OF(link, struct chore, chain));
}

void keeper_announce_all(struct keeper *keeper) {
    LIST_EACH (link, &keeper->awaiting)
        wake(keeper, CONTAINER_OF(link, struct chore, awaiting));
}

struct lane *keeper_enter(struct keeper *keeper, const struct account *account) {
    struct lane *lane = lanes_open(&keeper->lanes, keeper->queue, account);
    if (lane && keeper->queue->sharing)
        keeper->queue->sharing->enter(keeper->queue, lane->project->id);
    return lane ? lane->project : NULL;
}

void keeper_locate(struct keeper *keeper, int64_t id, bool is_file) {
    const struct queue_sharing *sharing = keeper->queue->sharing;
    if (!sharing || keeper->chore->project)
        return;
    int64_t project = sharing->locate(keeper->queue, id, is_file);
    if (project)
        keeper_enter(keeper, keeper->chore->project = lanes_at(&keeper->lanes, project)->account);
}

bool keeper_has_room(const struct keeper *keeper) {
    return keeper->gateway->first_config->role != ROLE_API &&
           keeper->running < keeper->config->jobs.max_running &&
           keeper->running_bytes < keeper->config->server.max_buffered_bytes && leases_any_held(keeper);
}

bool keeper_prune(struct keeper *keeper) {
    int64_t before_ms = keeper->now_ms - keeper->config->jobs.retention_ms;
    bool has_more = jobs_prune(keeper, before_ms);
    keeper->ops->prune(keeper, before_ms);
    return has_more;
}

/* In a cluster, the heads of the lanes are seen in each project's own turn. */
static void gauge(struct keeper *keeper, int64_t steady_ms) {
    keeper->gauge_ms = steady_ms + GAUGE_EVERY_MS;
    LIST_EACH (link, &keeper->lanes.ready)
        if (!keeper->queue->sharing)
            lane_see_next(CONTAINER_OF(link, struct lane, link), keeper->queue);
    lanes_gauge(&keeper->lanes, keeper->now_ms, &keeper->gateway->observer.common);
}

static void tick(struct keeper *keeper, int64_t steady_ms) {
    keeper->tick_ms = steady_ms + TICK_MS;
    LIST_EACH (link, &keeper->awaiting)
        if (!has_patience(keeper, CONTAINER_OF(link, struct chore, awaiting), steady_ms))
            wake(keeper, CONTAINER_OF(link, struct chore, awaiting));
    if (!keeper->is_draining)
        leases_tick(keeper, TICK_MS);
    lanes_tick(&keeper->lanes, keeper->now_ms);
    if (steady_ms >= keeper->gauge_ms)
        gauge(keeper, steady_ms);
    if (keeper->queue->sharing)
        return;
    jobs_requeue_due(keeper);
    if (steady_ms >= keeper->prune_ms)
        keeper->prune_ms = keeper_prune(keeper) ? 0 : steady_ms + PRUNE_EVERY_MS;
}

static void do_chores(struct keeper *keeper) {
    struct list *link, later;
    list_init(&later);
    for (int count = 0; count < MOST_CHORES && (link = list_shift(&keeper->to_do)); count++) {
        struct chore *chore = keeper->chore = chore_of(link);
        if (keeper->only_finishes && !chore->insists) {
            list_append(&later, link);
            continue;
        }
        list_append(&keeper->done, &chore->task.link);
        if (chore->project)
            keeper_enter(keeper, chore->project);
        chore->ok = chore->run(chore, keeper, &chore->fault);
    }
    list_splice(&later, &keeper->to_do);
    list_splice(&keeper->to_do, &later);
}

static void on_returned(struct task *task) {
    struct chore *chore = CONTAINER_OF(task, struct chore, task);
    chore->crew->pending--;
    chore->done(chore);
}

static void return_chores(struct keeper *keeper, bool is_committed) {
    struct list again;
    list_init(&again);
    for (struct list *link; (link = list_shift(&keeper->done));) {
        struct chore *chore = chore_of(link);
        if (is_committed && list_is_linked(&chore->awaiting))
            continue;
        stop_awaiting(chore);
        if (!is_committed && chore->insists && !keeper->is_draining) {
            chore->is_repeated = true;
            list_append(&again, link);
            continue;
        }
        if (!is_committed)
            chore->ok =
                FAIL(&chore->fault, FAULT_STORE, "Weir cannot record jobs just now. Its log says why.");
        chore->task.run = on_returned;
        loop_post(chore->crew->station->loop, &chore->task);
    }
    list_splice(&keeper->to_do, &again);
}

static void begin_round(struct keeper *keeper) {
    if (keeper->config != keeper->gateway->config) {
        config_drop(keeper->config);
        keeper->config = gateway_share_config(keeper->gateway);
    }
    keeper->now_ms = calendar_now_us() / 1000;
    keeper->wants_another_round = false;
    keeper->queue->turn_ms =
        MIN(keeper->config->jobs.lease_ms / 4, LONGEST_TURN_MS); /* or their claims would lapse */
    keeper->queue->ops->begin(keeper->queue);
}

static void work_round(struct keeper *keeper) {
    bool is_draining = keeper->is_draining, is_shared = keeper->queue->sharing;
    int64_t steady_ms = steady_now_ms();
    begin_round(keeper);
    if (steady_ms >= keeper->tick_ms)
        tick(keeper, steady_ms);
    if (is_shared)
        peers_begin_round(keeper);
    do_chores(keeper);
    if (is_shared && !keeper->only_finishes)
        peers_feed(keeper);
    else if (!is_shared)
        keeper->wants_another_round |= keeper->ops->feed(keeper);
    if (!is_draining && keeper_has_room(keeper))
        runs_claim(keeper);
    if (is_shared)
        peers_end_round(keeper);

    struct fault fault;
    bool is_committed = queue_commit(keeper->queue, &fault);
    bool is_well = is_committed && !keeper->only_finishes;
    if (is_well == keeper->is_failing)
        LOG(is_committed ? LOG_INFO : LOG_ERROR, "%s",
            is_committed ? "jobs can be recorded again" : fault.message);
    keeper->is_failing = !is_well;
    keeper->only_finishes = is_shared && !is_committed && !keeper->only_finishes;
    if (is_shared && !is_committed)
        peers_hear(keeper, STR(""));
    keeper->ops->end_round(keeper, is_committed);
    runs_write_off(keeper, is_committed);
    runs_hand_out(keeper, is_committed);
    return_chores(keeper, is_committed);
    keeper->is_quiet = is_draining;
    if (!is_committed)
        uv_sleep(FAILURE_REST_MS);
}

static void *keep(void *context) {
    struct keeper *keeper = context;
    for (bool is_closing = false; !is_closing;) {
        work_round(keeper);
        uv_mutex_lock(&keeper->lock);
        if (list_is_empty(&keeper->inbox) && list_is_empty(&keeper->to_do) && !keeper->wants_another_round &&
            !keeper->news.len && !keeper->is_closing)
            uv_cond_timedwait(&keeper->bell, &keeper->lock,
                              (uint64_t)MAX(keeper->tick_ms - steady_now_ms(), 1) * 1000000);
        list_splice(&keeper->to_do, &keeper->inbox);
        is_closing = keeper->is_closing;
        uv_mutex_unlock(&keeper->lock);
    }
    return NULL;
}

static bool open_queue(struct keeper *keeper, struct fault *fault) {
    struct gateway *gateway = keeper->gateway;
    struct queue_watcher *watcher = &keeper->lanes.watcher;
    keeper->queue = gateway->cluster
                        ? redis_queue_open(gateway->cluster, cluster_secret(gateway->store), watcher, fault)
                        : sql_queue_open(gateway->first_config->data_dir.at, watcher, fault);
    if (!keeper->queue)
        return false;
    begin_round(keeper);
    if (gateway->cluster) {
        peers_hear(keeper, STR(""));
        cluster_hear(gateway->cluster, NEWS_OF_JOBS, (struct hearing){peers_hear, keeper});
    } else { /* having the lock on the data directory proves that whoever ran them is dead */
        jobs_recover(keeper, "crashed", "Weir stopped without warning while the job ran.");
    }
    return queue_commit(keeper->queue, fault);
}

struct keeper *keeper_open(struct gateway *gateway, const struct keeper_ops *ops, struct fault *fault) {
    struct keeper *keeper = calloc(1, sizeof *keeper);
    if (!keeper) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    const char *data_dir = gateway->first_config->data_dir.at;
    keeper->gateway = gateway;
    keeper->ops = ops;
    snprintf(keeper->files_dir, sizeof keeper->files_dir, "%s/%s", data_dir,
             gateway->cluster ? "uploads" : "files");
    uv_random(NULL, NULL, &keeper->random, sizeof keeper->random, 0, NULL);
    uv_mutex_init(&keeper->lock);
    uv_cond_init(&keeper->bell);
    struct list *lists[] = {&keeper->inbox,    &keeper->to_do,    &keeper->done,
                            &keeper->awaiting, &keeper->starting, &keeper->taken_back};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    for (size_t i = 0; i < JOB_CHAINS; i++) {
        list_init(&keeper->awaiting_chains[i]);
        list_init(&keeper->run_chains[i]);
    }
    lanes_init(&keeper->lanes, gateway->store);
    if (((keeper->json = json_reader_new()) || FAIL_NO_MEMORY(fault)) && open_queue(keeper, fault))
        return keeper;
    keeper_close(keeper);
    return NULL;
}

bool keeper_start(struct keeper *keeper, struct fault *fault) {
    keeper->has_thread = pthread_create(&keeper->thread, NULL, keep, keeper) == 0;
    return keeper->has_thread || FAIL(fault, FAULT_SETUP, "the system has no room for another thread");
}

void keeper_drain(struct keeper *keeper) {
    keeper->is_draining = true;
    uv_cond_signal(&keeper->bell);
}

void keeper_close(struct keeper *keeper) {
    if (!keeper)
        return;
    if (keeper->gateway->cluster)
        cluster_hear(keeper->gateway->cluster, NEWS_OF_JOBS, (struct hearing){0});
    uv_mutex_lock(&keeper->lock);
    keeper->is_closing = true;
    uv_cond_signal(&keeper->bell);
    uv_mutex_unlock(&keeper->lock);
    if (keeper->has_thread)
        pthread_join(keeper->thread, NULL);
    lanes_fini(&keeper->lanes);
    queue_close(keeper->queue);
    buf_release(&keeper->news);
    json_reader_free(keeper->json);
    config_drop(keeper->config);
    uv_cond_destroy(&keeper->bell);
    free(keeper);
}

static void on_post(struct task *task) {
    struct crew *crew = CONTAINER_OF(task, struct crew, post);
    uv_mutex_lock(&crew->keeper->lock);
    list_splice(&crew->keeper->inbox, &crew->outbox);
    uv_mutex_unlock(&crew->keeper->lock);
    uv_cond_signal(&crew->keeper->bell);
}

void crew_send(struct crew *crew, struct chore *chore) {
    chore->crew = crew;
    chore->is_repeated = false;
    crew->pending++;
    list_append(&crew->outbox, &chore->task.link);
    loop_defer_output(crew->station->loop, &crew->post);
}

bool crew_open(struct crew *crew, struct keeper *keeper, struct station *station, size_t index,
               struct fault *fault) {
    *crew = (struct crew){keeper, station, json_reader_new(), .post.run = on_post};
    keeper->crews[index] = crew;
    list_init(&crew->outbox);
    list_init(&crew->runs);
    list_init(&crew->unlogged);
    timer_init(&crew->log_timer, station->loop, runs_send_events);
    lease_open(&crew->lease, station->loop);
    return crew->json || FAIL_NO_MEMORY(fault);
}

/* In this order, since a round raises `pending` before the keeper falls quiet. */
bool crew_is_busy(const struct crew *crew) {
    return !crew->keeper->is_quiet || crew->pending;
}

void crew_close(struct crew *crew) {
    if (crew->keeper) {
        timer_close(&crew->log_timer, NULL);
        lease_close(&crew->lease);
    }
    json_reader_free(crew->json);
}
