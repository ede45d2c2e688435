/* Taking and ending turns. */
#include "cluster/turn.h"

#include "base/varint.h"
#include "net/loop.h"

enum {
    ENTERED_ENTRIES,
    ENTERED_BYTES,
    ENTERED_COUNTS,
};

void *turn_alloc(struct turn *turn, size_t size) {
    void *space = arena_alloc(&turn->queue->base.texts, size);
    if (!space)
        queue_fail_for_memory(&turn->queue->base);
    return space;
}

void append_ids(struct buf *ids, const redisReply *reply) {
    for (size_t i = 0; i < reply->elements; i++)
        buf_append(ids, BYTES_OF((int64_t){number_at(reply, i)}));
}

void projects_meant(struct queue *queue, int64_t project, struct buf *ids) {
    struct redis_queue *own = redis_queue_of(queue);
    if (project > 0)
        buf_append(ids, BYTES_OF(project));
    if (project)
        return;
    const redisReply *names = REDIS_ASK(&own->redis, "SMEMBERS", KEY(own->cluster->admit, "projects"));
    for (size_t i = 0; i < names->elements; i++) {
        const struct owner *owner = queue_owner(queue, text_at(names, i), STR(""));
        if (owner)
            buf_append(ids, BYTES_OF(owner->id));
    }
}

/* End. */

bool job_news_read(struct str message, struct job_news *news) {
    struct str texts[2];
    if (!pack_read(message, &news->has_queued, 1, texts, COUNT_OF(texts)))
        return false;
    news->project = texts[0];
    news->ids = texts[1];
    return news->project.len;
}

bool job_news_next(struct job_news *news, int64_t *id) {
    return varints_take(&news->ids, id, 1);
}

static void write_news(struct turn *turn) {
    const struct cluster *cluster = turn->queue->cluster;
    struct buf ids = {0}, message = {0};
    LIST_EACH (link, &turn->changed) {
        const struct kept_job *job = CONTAINER_OF(link, struct kept_job, changed);
        char space[VARINT_MOST_BYTES];
        if (job->was_there) /* or nobody can be waiting for it */
            buf_append(&ids, str_between(space, varint_put(space, job->id)));
    }
    news_begin(cluster, NEWS_OF_JOBS, &message);
    pack_write(&message, &(int64_t){turn->has_queued}, 1,
               STRS(queue_owner_at(&turn->queue->base, turn->project)->project_name, buf_str(&ids)));
    changes_publish(&turn->changes, cluster, &message);
    changes_release_word(&turn->changes, &ids);
}

static void write_totals(struct turn *turn, struct changes *changes) {
    CHANGE(changes, "HSET", turn->head, STR("entries"), NUMERAL(turn->entries), STR("bytes"),
           NUMERAL(turn->bytes));
}

/* A full server refuses a script only if its first write could take more memory. So it refuses a turn that
 * accepts something new, and lets those through that finish and remove what it has. */
static void apply(struct turn *turn) {
    struct redis_queue *queue = turn->queue;
    struct changes all = {0};
    turn_write_records(turn);
    turn_write_counts(turn);
    bool has_changed = turn->changes.words.count;
    if (has_changed && (!list_is_empty(&turn->changed) || turn->has_added))
        write_news(turn);
    if (has_changed && !turn->stored_bytes)
        REDIS_ASK(&queue->redis, "SADD", KEY(queue->cluster->admit, "projects"),
                  queue_owner_at(&queue->base, turn->project)->project_name);
    if (turn->has_added)
        write_totals(turn, &all);
    CHANGE(&all, "HDEL", turn->head, STR("turn"), STR("turn_ms"));
    if (!turn->has_added && (turn->bytes != turn->stored_bytes || turn->entries != turn->stored_entries))
        write_totals(turn, &all);
    turn_write_deliveries(turn, &all);
    words_join(&all.words, &turn->changes.words);
    if (changes_apply(&all, &queue->redis,
                      (struct condition){turn->head, STR("turn"), .value = turn->name}) == OUTDATED)
        redis_fail(&queue->redis, "this node took so long over a project's jobs that another took its turn");
}

static void turn_fini(struct turn *turn) {
    LIST_EACH (link, &turn->rows)
        buf_release(&CONTAINER_OF(link, struct row, link)->peeked);
    map_release(&turn->jobs);
    map_release(&turn->cells);
    words_release(&turn->changes.words);
}

void turns_end(struct redis_queue *queue) {
    for (struct list *link; (link = list_shift(&queue->turns));) {
        struct turn *turn = CONTAINER_OF(link, struct turn, link);
        if (redis_is_well(&queue->redis))
            apply(turn);
        turn_fini(turn);
    }
    queue->turn = NULL;
}

/* Enter. */

static struct turn *turn_new(struct redis_queue *queue, int64_t project) {
    struct turn *turn = arena_alloc(&queue->base.texts, sizeof *turn);
    if (!turn) {
        queue_fail_for_memory(&queue->base);
        return NULL;
    }
    turn->queue = queue;
    turn->project = project;
    turn->start = project_start(&turn->texts[0], queue->cluster,
                                tag_of(queue_owner_at(&queue->base, project)->project_name));
    turn->head = key_format(&turn->texts[1], turn->start, "head");
    turn->name = key_format(&turn->texts[2], queue->cluster->node_name, ":%" PRId64, ++queue->turn_count);
    list_init(&turn->changed);
    list_init(&turn->rows);
    return turn;
}

/* It gives up its other turns before it waits, so no two nodes can wait for each other. */
static const redisReply *wait_for_turn(struct turn *turn) {
    struct redis_queue *queue = turn->queue;
    struct words words = {0};
    const redisReply *reply;
    int64_t until_ms = steady_now_ms() + queue->base.turn_ms + queue->redis.server->timeout_ms;
    WORDS_ADD(&words, queue->cluster->node_name, turn->name, NUMERAL(queue->base.turn_ms));
    while (!(reply = redis_run(&queue->redis, enter_script, turn->head, &words))->elements &&
           redis_is_well(&queue->redis)) {
        turns_end(queue);
        if (steady_now_ms() > until_ms)
            redis_fail(&queue->redis, "other nodes have kept a project's jobs to themselves");
        uv_sleep(1);
    }
    words_release(&words);
    return reply;
}

static bool take_damage(struct redis_queue *queue, int64_t project) {
    int64_t *ids = (void *)queue->damaged.at;
    size_t count = queue->damaged.len / sizeof *ids, kept = 0;
    for (size_t i = 0; i < count; i++)
        if (ids[i] != project)
            ids[kept++] = ids[i];
    queue->damaged.len = kept * sizeof *ids;
    return kept < count;
}

static void tell_counts(struct turn *turn, struct queue_watcher *watcher) {
    watcher->recounting(watcher, turn->project);
    watcher->counted(watcher, &(struct job){.owner = turn->project, .status = JOB_DONE, .bytes = turn->bytes},
                     0);
    LIST_EACH (link, &turn->rows) {
        const struct row *row = CONTAINER_OF(link, struct row, link);
        for (int64_t status = 0; status < JOB_DONE; status++)
            watcher->counted(watcher, &(struct job){.owner = row->owner, .status = status},
                             row->counts[status]);
    }
}

void turn_enter(struct queue *base, int64_t project) {
    struct redis_queue *queue = redis_queue_of(base);
    if (queue->turn && queue->turn->project == project)
        return;
    LIST_EACH (link, &queue->turns)
        if ((queue->turn = CONTAINER_OF(link, struct turn, link))->project == project)
            return;
    queue->turn = NULL;
    struct turn *turn = redis_is_well(&queue->redis) ? turn_new(queue, project) : NULL;
    const redisReply *reply = turn ? wait_for_turn(turn) : NULL;
    if (!reply || !redis_is_well(&queue->redis))
        return;
    list_append(&queue->turns, &turn->link);
    queue->turn = turn;
    queue->has_entered = true;
    turn->entries = turn->stored_entries = number_at(reply, ENTERED_ENTRIES);
    turn->bytes = turn->stored_bytes = number_at(reply, ENTERED_BYTES);
    turn_read_counts(turn, reply_at(reply, ENTERED_COUNTS));
    if (take_damage(queue, project)) {
        turn_mend(turn);
        turns_end(queue);
        turn_enter(base, project);
    } else if (base->watcher) {
        tell_counts(turn, base->watcher);
    }
}
