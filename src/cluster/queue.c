/* The queue's ops for jobs. */
#include <stdio.h>
#include <stdlib.h>

#include "cluster/turn.h"

enum {
    FIRST_ID_COUNT = 16,
    MOST_DUE = 4096,
    MOST_EXPIRED = 512,
    LISTED_AT_ONCE = 128,
    PIECES_AT_ONCE = 256,
    USUAL_TURN_MS = 3000,
};

/* Rounds. */

/* After a failure nothing is tried until a write is known to be kept. A claim that was stored, but could not
 * be confirmed, would cost its job a delivery. */
static void begin(struct queue *base) {
    struct redis_queue *queue = redis_queue_of(base);
    if (!queue->has_failed)
        return;
    struct words words = {0};
    WORDS_ADD(&words, STR("1"));
    redis_run(&queue->redis, number_script, queue->cluster->head,
              &words); /* which even a full server allows */
    words_release(&words);
    redis_replicate(&queue->redis);
}

/* A round that only read waits for replicas too, or it could show what another node has yet to have
 * confirmed. Entering a turn is a write, so the wait covers all that came before. */
static bool commit(struct queue *base, struct fault *fault) {
    struct redis_queue *queue = redis_queue_of(base);
    turns_end(queue);
    if (queue->has_entered)
        redis_replicate(&queue->redis);
    queue->has_entered = false;
    buf_release(&queue->expected);
    queue->has_failed = !redis_check(&queue->redis, fault);
    return !queue->has_failed;
}

static void fail(struct queue *queue, const char *cause) {
    redis_fail(&redis_queue_of(queue)->redis, "%s", cause);
}

/* Jobs. */

/* They come from one counter, within the turn, so that they rise within a project and differ between
 * projects. */
static int64_t new_id(struct turn *turn) {
    if (turn->next_id == turn->end_id) {
        struct words words = {0};
        turn->id_count = MAX(2 * turn->id_count, FIRST_ID_COUNT);
        WORDS_ADD(&words, NUMERAL(turn->id_count));
        turn->next_id =
            reply_number(redis_run(link_of(turn), number_script, turn->queue->cluster->head, &words));
        turn->end_id = turn->next_id + turn->id_count;
        words_release(&words);
    }
    return turn->next_id++;
}

static void take_job_over(struct turn *turn, struct kept_job *kept, const struct job *job) {
    struct job copy = *job;
    for (size_t i = 0; i < COUNT_OF(copy.texts); i++)
        copy.texts[i] = str_equal(copy.texts[i], kept->now.texts[i]) && copy.texts[i].len
                            ? kept->now.texts[i]
                            : queue_keep(&turn->queue->base, copy.texts[i]);
    kept->now = copy;
    turn_change(turn, kept);
}

static void add_job(struct queue *queue, struct job *job, const struct form *form) {
    struct turn *turn = turn_of(queue);
    struct buf packed = {0};
    if (!turn)
        return;
    job->id = job->id ? job->id : new_id(turn);
    struct kept_job *kept = turn_new_job(turn, job->id);
    if (!kept)
        return;
    kept->is_there = true;
    turn->has_added |= !job->parent;
    take_job_over(turn, kept, job);
    if (!form)
        return;
    pack_write(&packed, RECORD(form));
    turn_put(turn, "forms", NUMERAL(job->id), &packed);
}

static bool find_job(struct queue *queue, int64_t id, struct job *job) {
    const struct kept_job *kept = turn_job(turn_of(queue), id);
    if (kept)
        *job = kept->now;
    return kept;
}

static void save_job(struct queue *queue, const struct job *job) {
    struct kept_job *kept = turn_job(turn_of(queue), job->id);
    if (kept)
        take_job_over(turn_of(queue), kept, job);
}

static bool take_job(struct queue *queue, int64_t owner, struct job *job) {
    const struct kept_job *kept = turn_take(turn_of(queue), owner);
    if (kept)
        *job = kept->now;
    return kept;
}

static void select_until(struct turn *turn, const char *set, int64_t last, int64_t count, struct buf *ids) {
    append_ids(ids, REDIS_ASK(link_of(turn), "ZRANGEBYSCORE", KEY(turn->start, "%s", set), STR("-inf"),
                              NUMERAL(last), STR("LIMIT"), STR("0"), NUMERAL(count)));
}

static void select_expired(struct turn *turn, int64_t before_ms, struct buf *ids) {
    struct buf ended = {0};
    select_until(turn, "ended", before_ms - 1, MOST_EXPIRED, &ended);
    IDS_EACH (id, ended)
        REDIS_SEND(link_of(turn), "EXISTS", KEY(turn->start, "live:%" PRId64, *id));
    IDS_EACH (id, ended)
        if (!reply_number(redis_take(link_of(turn))))
            buf_append(ids, BYTES_OF(*id));
    queue_release(&turn->queue->base, &ended);
}

static void select_open_batches(struct turn *turn, struct buf *ids) {
    append_ids(ids, REDIS_ASK(link_of(turn), "ZRANGE", KEY(turn->start, LISTED_KEY, 1, (int64_t)JOB_OPEN),
                              STR("0"), STR("-1")));
    turn_fetch_cells(turn, "batches", (void *)ids->at, ids->len / sizeof(int64_t));
    LIST_EACH (link, &turn->changed) {
        const struct kept_job *kept = CONTAINER_OF(link, struct kept_job, changed);
        if (!kept->was_there && kept->now.status == JOB_OPEN)
            buf_append(ids, BYTES_OF(kept->id));
    }
}

static void select_ids(struct queue *queue, enum selection selection, int64_t argument, struct buf *ids) {
    struct turn *turn = turn_of(queue);
    if (!turn)
        return;
    switch (selection) {
    case SELECT_DUE:
        select_until(turn, "delayed", argument, MOST_DUE, ids);
        break;
    case SELECT_LOST:
        turn_select_lost(turn, argument, ids);
        break;
    case SELECT_EXPIRED:
        select_expired(turn, argument, ids);
        break;
    case SELECT_OPEN_BATCHES:
    case SELECT_HUNGRY_BATCHES:
        select_open_batches(turn, ids);
        break;
    case SELECT_WAITING_LINES:
        append_ids(ids, REDIS_ASK(link_of(turn), "SMEMBERS", KEY(turn->start, "live:%" PRId64, argument)));
        break;
    case SELECT_NEXT:
        turn_select_next(turn, argument, ids);
        return;
    case SELECT_IDLE_FILES:
        select_until(turn, "files:used", argument - 1, MOST_EXPIRED, ids);
        return;
    }
    turn_fetch(turn, (void *)ids->at, ids->len / sizeof(int64_t));
}

struct listed {
    int64_t id, project;
};

static int compare_listed(const void *first, const void *second) {
    int64_t a = ((const struct listed *)first)->id, b = ((const struct listed *)second)->id;
    return (a < b) - (a > b);
}

/* The newest of each set that the filter covers, which may be more than a page. */
static void list_page(struct queue *queue, const struct job_filter *filter, const struct buf *projects,
                      struct buf *found) {
    struct redis *redis = &redis_queue_of(queue)->redis;
    struct buf asked = {0};
    IDS_EACH (project, *projects) {
        struct str start = START_OF(queue, *project);
        for (int is_batch = !(filter->kinds & ~(1U << JOB_BATCH));
             is_batch <= (int)(filter->kinds >> JOB_BATCH & 1); is_batch++) {
            for (int64_t status = filter->least_status; status <= filter->most_status; status++) {
                REDIS_SEND(redis, "ZREVRANGEBYSCORE", KEY(start, LISTED_KEY, is_batch, status),
                           NUMERAL(filter->before - 1), STR("-inf"), STR("LIMIT"), STR("0"),
                           NUMERAL(LISTED_AT_ONCE));
                buf_append(&asked, BYTES_OF(*project));
            }
        }
    }
    IDS_EACH (project, asked) {
        const redisReply *ids = redis_take(redis);
        for (size_t i = 0; i < ids->elements; i++)
            buf_append(found, BYTES_OF(((struct listed){number_at(ids, i), *project})));
    }
    queue_release(queue, &asked);
    if (found->len)
        qsort(found->at, found->len / sizeof(struct listed), sizeof(struct listed), compare_listed);
}

static void expect(struct queue *queue, int64_t project, int64_t id) {
    buf_append(&redis_queue_of(queue)->expected, BYTES_OF(((int64_t[]){project, id})));
}

static bool is_wanted(struct queue *queue, const struct job_filter *filter, const struct job *job) {
    struct batch batch;
    return filter->kinds >> job->kind & 1 && job->status >= filter->least_status &&
           job->status <= filter->most_status &&
           !(job->kind == JOB_BATCH && job_has_ended(job) &&
             queue->annex->find_batch(queue, job->id, &batch) && batch.is_quote);
}

static void list_jobs(struct queue *queue, struct job_filter filter, job_taker *take, void *context) {
    struct buf projects = {0};
    projects_meant(queue, filter.project, &projects);
    for (bool goes_on = true; goes_on;) {
        struct buf found = {0};
        list_page(queue, &filter, &projects, &found);
        const struct listed *listed = (void *)found.at;
        size_t count = MIN(found.len / sizeof *listed, LISTED_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            expect(queue, listed[i].project, listed[i].id);
        for (size_t i = 0; i < count && goes_on; i++) {
            struct job job;
            turn_enter(queue, listed[i].project);
            goes_on = listed[i].id >= filter.before || !find_job(queue, listed[i].id, &job) ||
                      !is_wanted(queue, &filter, &job) || take(context, &job);
            filter.before = listed[i].id;
        }
        goes_on &= count == LISTED_AT_ONCE;
        queue_release(queue, &found);
    }
    queue_release(queue, &projects);
}

static void remove_one(struct turn *turn, struct kept_job *kept) {
    static const char *const tables[] = {"forms", "results", "batches"};
    kept->is_there = false;
    turn_change(turn, kept);
    for (size_t i = 0; i < COUNT_OF(tables) - (kept->now.kind != JOB_BATCH); i++)
        CHANGE(&turn->changes, "HDEL", KEY(turn->start, "%s", tables[i]), NUMERAL(kept->id));
    if (kept->name.len)
        turn_put(turn, "names", kept->name, &(struct buf){0});
    for (int channel = 0; channel < CHANNELS; channel++)
        if (kept->now.last_events[channel])
            CHANGE(&turn->changes, "DEL", KEY(turn->start, "log:%" PRId64 ":%d", kept->id, channel));
}

static int64_t remove_job(struct queue *queue, struct job *job) {
    struct turn *turn = turn_of(queue);
    struct buf family = {0};
    int64_t count = job->bytes = 0;
    if (job->kind == JOB_BATCH || job->webhook.len) {
        append_ids(&family, REDIS_ASK(link_of(turn), "ZRANGE", KEY(turn->start, "children:%" PRId64, job->id),
                                      STR("0"), STR("-1")));
        CHANGE(&turn->changes, "DEL", KEY(turn->start, "children:%" PRId64, job->id));
    }
    if (job->kind == JOB_REVIEW)
        redis_remove_push(queue, job->id);
    buf_append(&family, BYTES_OF(job->id));
    turn_fetch(turn, (void *)family.at, family.len / sizeof job->id);
    IDS_EACH (id, family) {
        struct kept_job *kept = turn_job(turn, *id);
        if (!kept)
            continue;
        job->bytes += kept->now.bytes;
        count++;
        remove_one(turn, kept);
    }
    queue_release(queue, &family);
    return count;
}

/* What they have. */

static bool read_form(struct queue *queue, int64_t id, struct form *form) {
    return pack_read(turn_get(turn_of(queue), "forms", NUMERAL(id)), RECORD(form));
}

static struct str read_result(struct queue *queue, int64_t id) {
    return turn_get(turn_of(queue), "results", NUMERAL(id));
}

static void drop_form(struct queue *queue, int64_t id) {
    turn_put(turn_of(queue), "forms", NUMERAL(id), &(struct buf){0});
}

static void set_result(struct queue *queue, int64_t id, struct str result) {
    struct buf copy = {0};
    buf_append(&copy, result);
    turn_put(turn_of(queue), "results", NUMERAL(id), &copy);
}

static void log_piece(struct queue *queue, int64_t id, enum channel channel, const struct log_piece *piece) {
    struct turn *turn = turn_of(queue);
    struct kept_job *kept = turn_job(turn, id);
    struct kept_piece *copy = kept ? turn_alloc(turn, sizeof *copy) : NULL;
    if (!copy)
        return;
    copy->piece = (struct log_piece){piece->last, piece->count, queue_keep(queue, piece->events)};
    *(kept->pieces[channel] ? &kept->last_pieces[channel]->next : &kept->pieces[channel]) = copy;
    kept->last_pieces[channel] = copy;
    kept->log_bytes += (int64_t)piece->events.len;
    turn_change(turn, kept);
    CHANGE_IF_ABLE(&turn->changes, "XADD", KEY(turn->start, "log:%" PRId64 ":%d", id, channel),
                   KEY(STR(""), "%" PRId64 "-%" PRId64, piece->last, piece->count), STR("events"),
                   piece->events);
}

static int64_t log_bytes(struct queue *queue, int64_t id) {
    const struct kept_job *kept = turn_job(turn_of(queue), id);
    return kept ? kept->log_bytes : 0;
}

static void read_log(struct queue *queue, int64_t id, enum channel channel, int64_t after, piece_taker *take,
                     void *context) {
    struct turn *turn = turn_of(queue);
    const struct kept_job *kept = turn_job(turn, id);
    for (size_t count = 1; kept && after < kept->before.last_events[channel] && count;) {
        const redisReply *page =
            REDIS_ASK(link_of(turn), "XRANGE", KEY(turn->start, "log:%" PRId64 ":%d", id, channel),
                      NUMERAL(after + 1), STR("+"), STR("COUNT"), NUMERAL(PIECES_AT_ONCE));
        count = page->elements;
        for (size_t i = 0; i < count; i++) {
            struct str name = text_at(page->element[i], 0);
            struct log_piece piece = {.events = text_at(reply_at(page->element[i], 1), 1)};
            str_to_count(str_take_until(&name, '-'), &piece.last);
            str_to_count(name, &piece.count);
            after = piece.last;
            if (!take(context, &piece))
                return;
        }
    }
    for (const struct kept_piece *each = kept ? kept->pieces[channel] : NULL; each; each = each->next)
        if (each->piece.last > after && !take(context, &each->piece))
            return;
}

static int64_t find_named(struct queue *queue, int64_t project, struct str name, struct digest *request) {
    (void)project;
    struct str digest;
    int64_t id;
    if (!pack_read(turn_get(turn_of(queue), "names", name), &id, 1, &digest, 1) ||
        digest.len != sizeof *request)
        return 0;
    memcpy(request, digest.at, digest.len);
    return id;
}

static void name_job(struct queue *queue, const struct job *job, struct str name,
                     const struct digest *request) {
    struct kept_job *kept = turn_job(turn_of(queue), job->id);
    struct buf packed = {0};
    if (!kept)
        return;
    kept->name = queue_keep(queue, name);
    pack_write(&packed, &job->id, 1, STRS(BYTES_OF(*request)));
    turn_put(turn_of(queue), "names", name, &packed);
}

/* Sharing. */

static int64_t locate(struct queue *queue, int64_t id, bool is_file) {
    struct redis *redis = &redis_queue_of(queue)->redis;
    struct buf projects = {0};
    int64_t home = 0;
    projects_meant(queue, 0, &projects);
    IDS_EACH (project, projects)
        REDIS_SEND(redis, "HEXISTS", KEY(START_OF(queue, *project), is_file ? "files" : "jobs"), NUMERAL(id));
    IDS_EACH (project, projects)
        home = reply_number(redis_take(redis)) ? *project : home;
    queue_release(queue, &projects);
    return home;
}

static void list_projects(struct queue *queue, struct buf *ids) {
    projects_meant(queue, 0, ids);
}

static void renew(struct queue *queue, int64_t id) {
    struct kept_job *kept = turn_job(turn_of(queue), id);
    if (kept)
        turn_renew(turn_of(queue), kept);
}

static void close_queue(struct queue *base) {
    struct redis_queue *queue = redis_queue_of(base);
    redis_fail(&queue->redis, "closed");
    turns_end(queue);
    redis_fini(&queue->redis);
    buf_release(&queue->expected);
    buf_release(&queue->damaged);
    free(queue);
}

struct queue *redis_queue_open(const struct cluster *cluster, struct str secret,
                               struct queue_watcher *watcher, struct fault *fault) {
    static const struct queue_ops ops = {close_queue, begin,     commit,      fail,       add_job,
                                         find_job,    save_job,  take_job,    select_ids, list_jobs,
                                         remove_job,  read_form, read_result, drop_form,  set_result,
                                         log_piece,   log_bytes, read_log,    find_named, name_job};
    static const struct queue_sharing sharing = {
        turn_enter,        locate, list_projects, expect, renew, redis_keep_content, redis_drop_content,
        redis_read_content};
    struct redis_queue *queue = malloc(sizeof *queue);
    if (!queue) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    *queue = (struct redis_queue){{&ops, &redis_annex_ops, &sharing, watcher, .turn_ms = USUAL_TURN_MS},
                                  .cluster = cluster};
    snprintf(queue->base.secret.text, sizeof queue->base.secret.text, "%.*s", STR_SHOWN(secret));
    redis_init(&queue->redis, &cluster->settings->server);
    list_init(&queue->turns);
    return &queue->base;
}
