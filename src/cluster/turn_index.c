/* Where a project's jobs are listed: its counts, its sorted sets, and the streams that workers claim them
 * from. A record says what is true of a job. The rest follows from that, and only here. */
#include <stdlib.h>

#include "base/log.h"
#include "cluster/turn.h"

#define GROUP STR("workers")

enum {
    PEEKED_AT_ONCE = 64,
    SMALL_FORM_BYTES = 32 * 1024, /* such are read ahead */
};

enum {
    PEEK_LENGTH,
    PEEK_CLAIMED,
    PEEK_WAITING,
    PEEK_LAPSED,
};

#define ROW_EACH(row, turn)                                                      \
    for (struct row * (row) = CONTAINER_OF((turn)->rows.next, struct row, link); \
         &(row)->link != &(turn)->rows; (row) = CONTAINER_OF((row)->link.next, struct row, link))

#define ENTRY_NAME(entry, job) KEY(STR(""), "%" PRId64 "-%" PRId64, entry, job)

static struct str stream_of(const struct row *row) {
    return str_from(row->stream.text);
}

/* Counts. */

struct row *turn_row(struct turn *turn, int64_t owner, int64_t priority) {
    ROW_EACH (row, turn)
        if (row->owner == owner && row->priority == priority)
            return row;
    struct row *row = turn_alloc(turn, sizeof *row);
    if (!row)
        return NULL;
    row->owner = owner;
    row->priority = priority;
    key_format(&row->stream, turn->start, "queue:%" PRId64 ":%016" PRIx64, priority,
               tag_of(queue_owner_at(&turn->queue->base, owner)->key_name));
    list_append(&turn->rows, &row->link);
    return row;
}

/* A field is a priority's digit, and then a key's name. */
void turn_read_counts(struct turn *turn, const redisReply *counts) {
    struct queue *queue = &turn->queue->base;
    for (size_t i = 0; i < counts->elements; i += 2) {
        struct str field = text_at(counts, i);
        const struct owner *owner =
            field.len
                ? queue_owner(queue, queue_owner_at(queue, turn->project)->project_name, str_after(field, 1))
                : NULL;
        struct row *row = owner ? turn_row(turn, owner->id, field.at[0] - '0') : NULL;
        if (row && pack_read(text_at(counts, i + 1), row->stored, JOB_DONE, NULL, 0))
            memcpy(row->counts, row->stored, sizeof row->counts);
    }
}

static void write_row(struct turn *turn, const struct row *row) {
    static const int64_t none[JOB_DONE];
    struct buf field = {0}, packed = {0};
    buf_append_decimal(&field, (uint64_t)row->priority);
    buf_append(&field, queue_owner_at(&turn->queue->base, row->owner)->key_name);
    pack_write(&packed, row->counts, JOB_DONE, NULL, 0);
    if (memcmp(row->counts, none, sizeof none) == 0)
        CHANGE(&turn->changes, "HDEL", KEY(turn->start, "counts"), buf_str(&field));
    else
        CHANGE(&turn->changes, "HSET", KEY(turn->start, "counts"), buf_str(&field), buf_str(&packed));
    if (!row->counts[JOB_QUEUED] && !row->counts[JOB_RUNNING]) /* and with it, consumers that are long gone */
        CHANGE(&turn->changes, "DEL", stream_of(row));
    changes_release_word(&turn->changes, &field);
    changes_release_word(&turn->changes, &packed);
}

void turn_write_counts(struct turn *turn) {
    ROW_EACH (row, turn)
        if (memcmp(row->counts, row->stored, sizeof row->counts) != 0)
            write_row(turn, row);
    struct str dead = KEY(turn->start, "dead");
    if (turn->dead_change < 0 && reply_number(REDIS_ASK(link_of(turn), "XLEN", dead)) == -turn->dead_change)
        CHANGE(&turn->changes, "DEL", dead); /* a stream outlasts its last entry */
}

/* Reindex. In each of these, a job that isn't there is NULL. */

static bool is_streamed(const struct job *job) {
    return job && (job->status == JOB_QUEUED || job->status == JOB_RUNNING);
}

static bool has_status(const struct job *job, enum job_status status) {
    return job && job->status == status;
}

static void add_entry(struct turn *turn, struct str stream, const struct kept_job *kept) {
    CHANGE_IF_ABLE(&turn->changes, "XADD", stream, ENTRY_NAME(kept->entry, kept->id), STR("job"),
                   NUMERAL(kept->id));
}

static void drop_entry(struct turn *turn, struct str stream, struct entry_id id) {
    CHANGE_IF_ABLE(&turn->changes, "XACK", stream, GROUP, ENTRY_NAME(id.entry, id.job));
    CHANGE_IF_ABLE(&turn->changes, "XDEL", stream, ENTRY_NAME(id.entry, id.job));
}

static void restream(struct turn *turn, struct kept_job *kept, const struct job *before,
                     const struct job *now) {
    struct row *old =
                   before && !job_has_ended(before) ? turn_row(turn, before->owner, before->priority) : NULL,
               *new = now && !job_has_ended(now) ? turn_row(turn, now->owner, now->priority) : NULL;
    if (old && old->counts[before->status])
        old->counts[before->status]--;
    if (new)
        new->counts[now->status]++;
    if (has_status(before, JOB_QUEUED) && has_status(now, JOB_RUNNING))
        return;
    if (old && is_streamed(before))
        drop_entry(turn, stream_of(old), (struct entry_id){kept->entry, kept->id});
    turn->dead_change += has_status(now, JOB_DEAD) - has_status(before, JOB_DEAD);
    if (has_status(before, JOB_DEAD))
        CHANGE_IF_ABLE(&turn->changes, "XDEL", KEY(turn->start, "dead"), ENTRY_NAME(kept->entry, kept->id));
    if (is_streamed(before) != is_streamed(now))
        changes_add(&turn->changes, false,
                    STRS(is_streamed(now) ? STR("SADD") : STR("SREM"), KEY(turn->start, "streamed"),
                         NUMERAL(kept->id)));
    if (!is_streamed(now) && !has_status(now, JOB_DEAD))
        return;
    kept->entry = ++turn->entries;
    add_entry(turn, new ? stream_of(new) : KEY(turn->start, "dead"), kept);
    turn->has_queued |= now->status == JOB_QUEUED;
}

static void relist(struct turn *turn, const struct job *before, const struct job *now) {
    const struct job *job = now ? now : before;
    struct str id = NUMERAL(job->id);
    int is_batch = job->kind == JOB_BATCH;
    if (!job->parent && before)
        CHANGE(&turn->changes, "ZREM", KEY(turn->start, LISTED_KEY, is_batch, before->status), id);
    if (!job->parent && now)
        CHANGE(&turn->changes, "ZADD", KEY(turn->start, LISTED_KEY, is_batch, now->status), id, id);
    if (job->parent && !before)
        CHANGE(&turn->changes, "ZADD", KEY(turn->start, "children:%" PRId64, job->parent), id, id);
    bool was_live = before && !job_has_ended(before), is_live = now && !job_has_ended(now);
    if (job->parent && was_live != is_live)
        changes_add(
            &turn->changes, false,
            STRS(is_live ? STR("SADD") : STR("SREM"), KEY(turn->start, "live:%" PRId64, job->parent), id));
}

/* For a sorted set by `at_ms`, which has a job only if that is given. */
static void retime(struct turn *turn, const char *set, const struct job *before, const struct job *now) {
    if (now && (!before || before->at_ms != now->at_ms))
        CHANGE(&turn->changes, "ZADD", KEY(turn->start, "%s", set), NUMERAL(now->at_ms), NUMERAL(now->id));
    else if (before && !now)
        CHANGE(&turn->changes, "ZREM", KEY(turn->start, "%s", set), NUMERAL(before->id));
}

static const struct job *if_delayed(const struct job *job) {
    return has_status(job, JOB_DELAYED) ? job : NULL;
}

static const struct job *if_it_expires(const struct job *job) {
    return job && job_has_ended(job) && !job->parent ? job : NULL;
}

void turn_reindex(struct turn *turn, struct kept_job *job) {
    const struct job *before = job->was_there ? &job->before : NULL, *now = job->is_there ? &job->now : NULL;
    turn->bytes += (now ? now->bytes : 0) - (before ? before->bytes : 0);
    retime(turn, "delayed", if_delayed(before), if_delayed(now));
    retime(turn, "ended", if_it_expires(before), if_it_expires(now));
    if (before && now ? before->status == now->status && before->owner == now->owner : !before && !now)
        return;
    restream(turn, job, before, now);
    relist(turn, before, now);
}

/* Claim. */

static struct entry_id entry_id_of(struct str name) {
    char *end;
    int64_t entry = strtoll(name.at, &end, 10);
    return (struct entry_id){entry, *end ? strtoll(end + 1, NULL, 10) : 0};
}

/* NULL if the stream is not what the counts say. */
static const redisReply *peek(struct turn *turn, const struct row *row, struct str after, int64_t count,
                              struct str lease_ms) {
    struct words words = {0};
    WORDS_ADD(&words, after, NUMERAL(count), lease_ms);
    const redisReply *reply = redis_run(link_of(turn), peek_script, stream_of(row), &words);
    words_release(&words);
    if (number_at(reply, PEEK_LENGTH) == row->stored[JOB_QUEUED] + row->stored[JOB_RUNNING] &&
        number_at(reply, PEEK_CLAIMED) == row->stored[JOB_RUNNING])
        return reply;
    if (redis_is_well(link_of(turn)))
        buf_append(&turn->queue->damaged, BYTES_OF(turn->project));
    return NULL;
}

static void read_ahead(struct turn *turn, struct buf *ids) {
    int64_t *small = (void *)ids->at;
    size_t count = 0;
    turn_fetch(turn, small, ids->len / sizeof *small);
    IDS_EACH (id, *ids) {
        const struct kept_job *job = turn_job(turn, *id);
        if (job && job->now.bytes <= SMALL_FORM_BYTES)
            small[count++] = *id;
    }
    turn_fetch_cells(turn, "forms", small, count);
}

/* It asks for more each time, as a node with little room takes few. */
static bool peek_more(struct turn *turn, struct row *row) {
    const struct entry_id *peeked = (void *)row->peeked.at;
    size_t count = row->peeked.len / sizeof *peeked;
    if ((int64_t)count >= row->stored[JOB_QUEUED])
        return false;
    const redisReply *reply =
        peek(turn, row, count ? ENTRY_NAME(peeked[count - 1].entry, peeked[count - 1].job) : STR(""),
             MIN(4 + 3 * (int64_t)count, PEEKED_AT_ONCE), STR(""));
    struct buf ids = {0};
    for (size_t i = 0; reply && i < reply_at(reply, PEEK_WAITING)->elements; i++) {
        struct entry_id id = entry_id_of(text_at(reply_at(reply, PEEK_WAITING), i));
        buf_append(&row->peeked, BYTES_OF(id));
        buf_append(&ids, BYTES_OF(id.job));
    }
    if (reply && !ids.len)
        buf_append(&turn->queue->damaged, BYTES_OF(turn->project));
    read_ahead(turn, &ids);
    queue_release(&turn->queue->base, &ids);
    return row->peeked.len > count * sizeof *peeked;
}

static struct kept_job *take_from(struct turn *turn, struct row *row) {
    while (row->delivered < row->peeked.len / sizeof(struct entry_id) || peek_more(turn, row)) {
        struct entry_id id = ((const struct entry_id *)(void *)row->peeked.at)[row->delivered++];
        struct kept_job *job = turn_job(turn, id.job);
        if (!job || job->entry != id.entry || job->before.status != JOB_QUEUED)
            buf_append(&turn->queue->damaged, BYTES_OF(turn->project));
        else if (job->now.status == JOB_QUEUED && job->now.owner == row->owner)
            return job;
    }
    return NULL;
}

struct kept_job *turn_take(struct turn *turn, int64_t owner) {
    for (int64_t below = INT64_MAX; turn;) {
        struct row *best = NULL;
        ROW_EACH (row, turn)
            if (row->owner == owner && row->priority < below && (!best || row->priority > best->priority))
                best = row;
        struct kept_job *job = best ? take_from(turn, best) : NULL;
        if (job || !best)
            return job;
        below = best->priority;
    }
    return NULL;
}

void turn_select_next(struct turn *turn, int64_t owner, struct buf *ids) {
    struct row *best = NULL;
    ROW_EACH (row, turn)
        if (row->owner == owner && row->stored[JOB_QUEUED] && (!best || row->priority > best->priority))
            best = row;
    const redisReply *reply = best ? peek(turn, best, STR(""), 1, STR("")) : NULL;
    if (reply && reply_at(reply, PEEK_WAITING)->elements)
        buf_append(ids, BYTES_OF((int64_t){entry_id_of(text_at(reply_at(reply, PEEK_WAITING), 0)).job}));
}

void turn_write_deliveries(struct turn *turn, struct changes *changes) {
    ROW_EACH (row, turn)
        if (row->delivered)
            CHANGE_IF_ABLE(changes, "XREADGROUP", STR("GROUP"), GROUP, turn->queue->cluster->node_name,
                           STR("COUNT"), NUMERAL(row->delivered), STR("STREAMS"), stream_of(row), STR(">"));
}

void turn_renew(struct turn *turn, struct kept_job *job) {
    const struct row *row = turn_row(turn, job->before.owner, job->before.priority);
    job->is_renewed = true;
    if (row)
        CHANGE_IF_ABLE(&turn->changes, "XCLAIM", stream_of(row), GROUP, turn->queue->cluster->node_name,
                       STR("0"), ENTRY_NAME(job->entry, job->id), STR("JUSTID"));
}

/* After Redis has been away, every claim has lapsed. The living get a moment to renew theirs. */
void turn_select_lost(struct turn *turn, int64_t lease_ms, struct buf *ids) {
    bool has_settled = redis_has_settled(link_of(turn), lease_ms);
    ROW_EACH (row, turn) {
        const redisReply *reply = row->stored[JOB_RUNNING]
                                      ? peek(turn, row, STR(""), 0, has_settled ? NUMERAL(lease_ms) : STR(""))
                                      : NULL;
        for (size_t i = 0; reply && i < reply_at(reply, PEEK_LAPSED)->elements; i++) {
            struct entry_id id = entry_id_of(text_at(reply_at(reply, PEEK_LAPSED), i));
            const struct kept_job *job = turn_job(turn, id.job);
            if (!job || job->entry != id.entry || job->before.status != JOB_RUNNING)
                buf_append(&turn->queue->damaged, BYTES_OF(turn->project));
            else if (!job->is_renewed)
                buf_append(ids, BYTES_OF(id.job));
        }
    }
}

/* Mend. */

static int compare_entries(const void *first, const void *second) {
    const struct kept_job *a = *(struct kept_job *const *)first, *b = *(struct kept_job *const *)second;
    if (a->now.status != b->now.status) /* the group delivers in order, so those that run must be first */
        return a->now.status == JOB_RUNNING ? -1 : 1;
    return (a->entry > b->entry) - (a->entry < b->entry);
}

static void list_streamed(struct turn *turn, struct buf *jobs) {
    struct buf ids = {0};
    append_ids(&ids, REDIS_ASK(link_of(turn), "SMEMBERS", KEY(turn->start, "streamed")));
    turn_fetch(turn, (void *)ids.at, ids.len / sizeof(int64_t));
    IDS_EACH (id, ids) {
        struct kept_job *job = turn_job(turn, *id);
        if (job && is_streamed(&job->now))
            buf_append(jobs, (struct str){(const char *)&job, sizeof(void *)});
        else
            CHANGE(&turn->changes, "SREM", KEY(turn->start, "streamed"), NUMERAL(*id));
    }
    queue_release(&turn->queue->base, &ids);
    if (jobs->len)
        qsort(jobs->at, jobs->len / sizeof(void *), sizeof(void *), compare_entries);
}

/* Those that were running are claimed anew, so a node that still runs one goes on, and one that doesn't loses
 * it. */
void turn_mend(struct turn *turn) {
    struct buf found = {0};
    LOG(LOG_WARN, "the streams of the project \"%.*s\" do not agree with its jobs, and are made again",
        STR_SHOWN(queue_owner_at(&turn->queue->base, turn->project)->project_name));
    list_streamed(turn, &found);
    ROW_EACH (row, turn) {
        row->counts[JOB_QUEUED] = row->counts[JOB_RUNNING] = 0;
        CHANGE(&turn->changes, "DEL", stream_of(row));
    }
    struct kept_job **jobs = (void *)found.at;
    for (size_t i = 0; i < found.len / sizeof(void *); i++) {
        struct row *row = turn_row(turn, jobs[i]->now.owner, jobs[i]->now.priority);
        if (!row)
            continue;
        row->counts[jobs[i]->now.status]++;
        jobs[i]->entry = ++turn->entries;
        add_entry(turn, stream_of(row), jobs[i]);
        turn_change(turn, jobs[i]);
    }
    queue_release(&turn->queue->base, &found);
    ROW_EACH (row, turn) {
        CHANGE_IF_ABLE(&turn->changes, "XGROUP", STR("CREATE"), stream_of(row), GROUP, STR("0"));
        if (row->counts[JOB_RUNNING])
            CHANGE_IF_ABLE(&turn->changes, "XREADGROUP", STR("GROUP"), GROUP, STR("nobody"), STR("COUNT"),
                           NUMERAL(row->counts[JOB_RUNNING]), STR("STREAMS"), stream_of(row), STR(">"));
    }
    turn->has_queued = true;
}
