/* What a turn has read and changed, which stands in for Redis until the turn ends. */
#include "cluster/turn.h"

enum {
    JOB_NUMBERS = COUNT_OF(((struct job){0}).numbers),
    JOB_TEXTS = COUNT_OF(((struct job){0}).texts),
    HIGHEST_PRIORITY = 9,
};

/* A job's record. Owners are numbered by each node for itself, so it has its key's name. */
struct record {
    int64_t numbers[2 + JOB_NUMBERS]; /* its entry and its log's bytes come first */
    struct str texts[2 + JOB_TEXTS];  /* its key's name and its own come first */
};

static bool read_job(struct turn *turn, struct str packed, struct kept_job *kept) {
    struct queue *queue = &turn->queue->base;
    struct record record;
    struct job *job = &kept->before;
    if (!pack_read(packed, RECORD(&record)))
        return false;
    memcpy(job->numbers, record.numbers + 2, sizeof job->numbers);
    memcpy(job->texts, record.texts + 2, sizeof job->texts);
    const struct owner *owner =
        queue_owner(queue, queue_owner_at(queue, turn->project)->project_name, record.texts[0]);
    if (!owner || job->id != kept->id || job->status > JOB_CANCELLED || job->kind > JOB_REVIEW ||
        job->priority > HIGHEST_PRIORITY)
        return false;
    job->project = turn->project;
    job->owner = owner->id;
    kept->now = *job;
    kept->entry = record.numbers[0];
    kept->log_bytes = record.numbers[1];
    kept->name = record.texts[1];
    return true;
}

static void write_job(struct turn *turn, const struct kept_job *kept) {
    struct str key = KEY(turn->start, "jobs");
    if (!kept->is_there) {
        CHANGE(&turn->changes, "HDEL", key, NUMERAL(kept->id));
        return;
    }
    struct job job = kept->now;
    struct record record = {{kept->entry, kept->log_bytes},
                            {queue_owner_at(&turn->queue->base, job.owner)->key_name, kept->name}};
    struct buf packed = {0};
    job.project = job.owner = 0;
    memcpy(record.numbers + 2, job.numbers, sizeof job.numbers);
    memcpy(record.texts + 2, job.texts, sizeof job.texts);
    pack_write(&packed, RECORD(&record));
    CHANGE(&turn->changes, "HSET", key, NUMERAL(kept->id), buf_str(&packed));
    changes_release_word(&turn->changes, &packed);
}

struct kept_job *turn_new_job(struct turn *turn, int64_t id) {
    struct kept_job *kept = turn ? turn_alloc(turn, sizeof *kept) : NULL;
    if (!kept)
        return NULL;
    kept->id = id;
    if (map_put(&turn->jobs, BYTES_OF(kept->id), kept))
        return kept;
    queue_fail_for_memory(&turn->queue->base);
    return NULL;
}

/* The reply has an element for each id. */
static const redisReply *ask_for(struct turn *turn, const char *table, const struct buf *ids) {
    struct words words = {0};
    IDS_EACH (id, *ids)
        WORDS_ADD(&words, NUMERAL(*id));
    if (ids->failure)
        queue_fail_for_memory(&turn->queue->base);
    redis_send(link_of(turn), STRS(STR("HMGET"), KEY(turn->start, "%s", table)), &words);
    words_release(&words);
    return redis_take(link_of(turn));
}

void turn_fetch(struct turn *turn, const int64_t *ids, size_t count) {
    struct buf unread = {0};
    for (size_t i = 0; turn && i < count; i++)
        if (!map_get(&turn->jobs, BYTES_OF(ids[i])) && turn_new_job(turn, ids[i]))
            buf_append(&unread, BYTES_OF(ids[i]));
    const redisReply *records = unread.len || unread.failure ? ask_for(turn, "jobs", &unread) : NULL;
    size_t place = 0;
    IDS_EACH (id, unread) {
        struct kept_job *kept = map_get(&turn->jobs, BYTES_OF(*id));
        struct str packed = text_at(records, place++);
        kept->was_there = kept->is_there = read_job(turn, packed, kept);
        if (packed.len && !kept->is_there)
            redis_fail(link_of(turn), "the record of a job is malformed");
    }
    buf_release(&unread);
}

static void fetch_with_expected(struct turn *turn, int64_t id) {
    const struct buf *expected = &turn->queue->expected;
    const int64_t *pairs = (void *)expected->at;
    struct buf ids = {0};
    buf_append(&ids, BYTES_OF(id));
    for (; turn->expected < expected->len / sizeof *pairs; turn->expected += 2)
        if (pairs[turn->expected] == turn->project)
            buf_append(&ids, BYTES_OF(pairs[turn->expected + 1]));
    turn_fetch(turn, (void *)ids.at, ids.len / sizeof id);
    queue_release(&turn->queue->base, &ids);
}

struct kept_job *turn_job(struct turn *turn, int64_t id) {
    if (!turn || !redis_is_well(link_of(turn)))
        return NULL;
    if (!map_get(&turn->jobs, BYTES_OF(id)))
        fetch_with_expected(turn, id);
    struct kept_job *kept = map_get(&turn->jobs, BYTES_OF(id));
    return kept && kept->is_there ? kept : NULL;
}

void turn_change(struct turn *turn, struct kept_job *job) {
    if (!list_is_linked(&job->changed))
        list_append(&turn->changed, &job->changed);
}

struct cell {
    const char *table;
    struct str field, value;
    bool is_known, is_changed;
};

static struct cell *find_cell(struct turn *turn, const char *table, struct str field) {
    struct queue *queue = &turn->queue->base;
    struct buf name = {0};
    buf_append(&name, (struct str){table, strlen(table) + 1});
    buf_append(&name, field);
    struct cell *cell = map_get(&turn->cells, buf_str(&name));
    if (!cell && !name.failure && (cell = turn_alloc(turn, sizeof *cell))) {
        struct str kept = queue_keep(queue, buf_str(&name));
        *cell = (struct cell){table, str_after(kept, MIN(kept.len, strlen(table) + 1)), .value = STR("")};
        if (!map_put(&turn->cells, kept, cell))
            queue_fail_for_memory(queue);
    }
    queue_release(queue, &name);
    return cell;
}

struct str turn_get(struct turn *turn, const char *table, struct str field) {
    struct cell *cell = turn ? find_cell(turn, table, field) : NULL;
    if (cell && !cell->is_known)
        cell->value = reply_text(REDIS_ASK(link_of(turn), "HGET", KEY(turn->start, "%s", table), field));
    if (cell)
        cell->is_known = true;
    return cell ? cell->value : STR("");
}

void turn_fetch_cells(struct turn *turn, const char *table, const int64_t *ids, size_t count) {
    const redisReply *values =
        turn && count ? ask_for(turn, table, &(struct buf){(char *)ids, .len = count * sizeof *ids}) : NULL;
    for (size_t i = 0; values && i < count; i++) {
        struct cell *cell = find_cell(turn, table, NUMERAL(ids[i]));
        if (cell && !cell->is_known)
            *cell = (struct cell){table, cell->field, text_at(values, i), .is_known = true};
    }
}

void turn_put(struct turn *turn, const char *table, struct str field, struct buf *value) {
    struct cell *cell = turn ? find_cell(turn, table, field) : NULL;
    if (!cell) {
        buf_release(value);
        return;
    }
    cell->value = queue_keep(&turn->queue->base, buf_str(value));
    cell->is_known = cell->is_changed = true;
    queue_release(&turn->queue->base, value);
}

void turn_write_records(struct turn *turn) {
    LIST_EACH (link, &turn->changed) {
        struct kept_job *kept = CONTAINER_OF(link, struct kept_job, changed);
        turn_reindex(turn, kept);
        write_job(turn, kept);
    }
    MAP_EACH (const struct cell, cell, &turn->cells) {
        if (cell->is_changed && cell->value.len)
            CHANGE(&turn->changes, "HSET", KEY(turn->start, "%s", cell->table), cell->field, cell->value);
        else if (cell->is_changed)
            CHANGE(&turn->changes, "HDEL", KEY(turn->start, "%s", cell->table), cell->field);
    }
}
