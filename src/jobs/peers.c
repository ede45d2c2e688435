#include "jobs/peers.h"

#include "cluster/queue.h"
#include "jobs/job.h"
#include "jobs/run.h"

enum {
    DELAYED_SWEEP_MS = 250, /* for a project that has delayed jobs */
    BUSY_SWEEP_MS = 1000,   /* that has any unfinished */
    IDLE_SWEEP_MS = 60000,  /* that only has some to remove in time */
    RENEWALS_PER_LEASE = 4,
    MOST_NEWS_BYTES = 16 << 20,
};

void peers_hear(void *context, struct str message) {
    struct keeper *keeper = context;
    uv_mutex_lock(&keeper->lock);
    bool fits = message.len && keeper->news.len < MOST_NEWS_BYTES &&
                buf_reserve(&keeper->news, sizeof message.len + message.len);
    if (fits) {
        buf_append(&keeper->news, BYTES_OF(message.len));
        buf_append(&keeper->news, message);
    }
    keeper->has_missed_news |= !fits;
    uv_mutex_unlock(&keeper->lock);
    uv_cond_signal(&keeper->bell);
}

static void watch(struct keeper *keeper, struct lane *project, int64_t sweep_ms) {
    if (!list_is_linked(&project->watched)) {
        list_append(&keeper->lanes.watched, &project->watched);
        project->sweep_ms = NEVER;
    }
    project->sweep_ms = MIN(project->sweep_ms, sweep_ms);
    keeper->lanes.due_ms = MIN(keeper->lanes.due_ms, sweep_ms);
}

void peers_look_again(struct keeper *keeper, struct lane *project) {
    watch(keeper, project, keeper->now_ms + BUSY_SWEEP_MS);
    project->is_stale = keeper->wants_another_round = true;
    keeper->lanes.due_ms = 0;
}

static void take_news(struct keeper *keeper, struct str message) {
    struct job_news news;
    const struct owner *project =
        job_news_read(message, &news) ? queue_owner(keeper->queue, news.project, STR("")) : NULL;
    if (!project)
        return;
    struct lane *lane = lanes_at(&keeper->lanes, project->id);
    watch(keeper, lane, keeper->now_ms + BUSY_SWEEP_MS);
    if (news.has_queued && !keeper->is_draining && keeper_has_room(keeper))
        peers_look_again(keeper, lane);
    for (int64_t id; job_news_next(&news, &id);) {
        keeper_announce(keeper, id);
        runs_check_claims(keeper, id);
    }
}

static void take_all_news(struct keeper *keeper) {
    uv_mutex_lock(&keeper->lock);
    struct buf news = buf_take(&keeper->news), projects = {0};
    bool has_missed_some = keeper->has_missed_news;
    keeper->has_missed_news = false;
    uv_mutex_unlock(&keeper->lock);
    for (struct str rest = buf_str(&news), message; rest.len;
         rest = str_between(str_end(message), str_end(rest))) {
        memcpy(&message.len, rest.at, sizeof message.len);
        message.at = rest.at + sizeof message.len;
        take_news(keeper, message);
    }
    buf_release(&news);
    if (!has_missed_some)
        return;
    keeper->queue->sharing->list_projects(keeper->queue, &projects);
    IDS_EACH (id, projects)
        watch(keeper, lanes_at(&keeper->lanes, *id), keeper->now_ms);
    queue_release(keeper->queue, &projects);
    keeper->renew_ms = 0;
    keeper->owes_announcement = true;
}

static void sweep(struct keeper *keeper, struct lane *project) {
    LIST_EACH (link, &project->members)
        lane_see_next(CONTAINER_OF(link, struct lane, member), keeper->queue);
    if (project->all.delayed)
        jobs_requeue_due(keeper);
    if (project->all.unfinished)
        jobs_recover(keeper, "lease_lapsed",
                     "The node that ran the job was silent for longer than jobs.lease.");
    project->sweep_ms = project->stored_bytes && keeper_prune(keeper) ? keeper->now_ms : NEVER;
}

static void visit_due(struct keeper *keeper) {
    struct lanes *lanes = &keeper->lanes;
    if (keeper->now_ms < lanes->due_ms)
        return;
    lanes->due_ms = NEVER;
    LIST_EACH (link, &lanes->watched) {
        struct lane *project = CONTAINER_OF(link, struct lane, watched);
        if (project->is_stale || keeper->now_ms >= project->sweep_ms)
            keeper_enter(keeper, project->account);
        project->is_stale = false;
        if (keeper->now_ms >= project->sweep_ms)
            sweep(keeper, project);
        lanes->due_ms = MIN(lanes->due_ms, project->sweep_ms);
        if (project->sweep_ms == NEVER)
            list_remove(link);
    }
}

static void expect_chores(struct keeper *keeper) {
    LIST_EACH (link, &keeper->to_do) {
        const struct chore *chore = CONTAINER_OF(link, struct chore, task.link);
        const struct lane *project = chore->project && chore->job_id
                                         ? lanes_open(&keeper->lanes, keeper->queue, chore->project)
                                         : NULL;
        if (project)
            keeper->queue->sharing->expect(keeper->queue, project->project->id, chore->job_id);
    }
}

void peers_begin_round(struct keeper *keeper) {
    take_all_news(keeper);
    if (keeper->owes_announcement && !keeper->is_failing) { /* until then, readers would only be cut off */
        keeper->owes_announcement = false;
        keeper_announce_all(keeper);
    }
    expect_chores(keeper);
    if (keeper->now_ms >= keeper->renew_ms) {
        keeper->renew_ms = keeper->now_ms + keeper->config->jobs.lease_ms / RENEWALS_PER_LEASE;
        runs_renew_claims(keeper);
    }
    if (!keeper->is_draining)
        visit_due(keeper);
}

void peers_feed(struct keeper *keeper) {
    LIST_EACH (link, &keeper->lanes.entered) {
        struct lane *project = CONTAINER_OF(link, struct lane, entered);
        if (!project->all.open)
            continue;
        keeper_enter(keeper, project->account);
        if (keeper->ops->feed(keeper))
            peers_look_again(keeper, project);
    }
}

void peers_end_round(struct keeper *keeper) {
    for (struct list *link; (link = list_shift(&keeper->lanes.entered));) {
        struct lane *project = CONTAINER_OF(link, struct lane, entered);
        if (project->all.unfinished || project->stored_bytes)
            watch(keeper, project,
                  keeper->now_ms + (project->all.delayed ? DELAYED_SWEEP_MS
                                    : project->all.unfinished
                                        ? BUSY_SWEEP_MS
                                        : MIN(keeper->config->jobs.retention_ms, IDLE_SWEEP_MS)));
    }
}
