/* The queue's ops for what is kept beside jobs: batches, files, pushes and feedback. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cluster/turn.h"

enum {
    LINES_AT_ONCE = 128,
    UPLOAD_PIECE_BYTES = 1 << 20,
    UNSAVED_UPLOAD_MS = 3600000,
};

static void put_record(struct queue *queue, const char *table, struct str field, const int64_t *numbers,
                       size_t number_count, const struct str *texts, size_t text_count) {
    struct buf packed = {0};
    pack_write(&packed, numbers, number_count, texts, text_count);
    turn_put(turn_of(queue), table, field, &packed);
}

/* Batches. */

static bool find_batch(struct queue *queue, int64_t id, struct batch *batch) {
    return pack_read(turn_get(turn_of(queue), "batches", NUMERAL(id)), RECORD(batch));
}

static void save_batch(struct queue *queue, const struct batch *batch) {
    put_record(queue, "batches", NUMERAL(batch->job), RECORD(batch));
}

/* Puts in `ids` some of the lines after a cursor that have the wanted outcome. False once the cursor is at
 * the end. */
static bool next_lines(struct turn *turn, int64_t batch, bool wants_errors, int64_t *cursor,
                       struct buf *ids) {
    struct buf lines = {0};
    append_ids(&lines,
               REDIS_ASK(link_of(turn), "ZRANGEBYSCORE", KEY(turn->start, "children:%" PRId64, batch),
                         NUMERAL(*cursor + 1), STR("+inf"), STR("LIMIT"), STR("0"), NUMERAL(LINES_AT_ONCE)));
    turn_fetch(turn, (void *)lines.at, lines.len / sizeof batch);
    bool has_any = lines.len;
    ids->len = 0;
    IDS_EACH (id, lines) {
        const struct kept_job *line = turn_job(turn, *cursor = *id);
        if (line && line->now.kind == JOB_LINE && (line->now.status > JOB_DONE) == wants_errors)
            buf_append(ids, BYTES_OF(*id));
    }
    queue_release(&turn->queue->base, &lines);
    return has_any;
}

/* It reads no more results than fill the page, as their records say how large they are. */
static void read_output(struct queue *queue, const struct job *batch, bool wants_errors, int64_t *cursor,
                        size_t most_bytes, struct buf *out) {
    struct turn *turn = turn_of(queue);
    struct buf ids = {0};
    while (out->len < most_bytes && !out->failure &&
           next_lines(turn, batch->id, wants_errors, cursor, &ids)) {
        const int64_t *lines = (void *)ids.at;
        size_t count = 0, all = ids.len / sizeof *lines;
        for (size_t bytes = out->len; count < all && bytes < most_bytes; count++) {
            const struct kept_job *line = turn_job(turn, lines[count]);
            bytes += line ? (size_t)line->now.bytes : 0;
        }
        turn_fetch_cells(turn, "results", lines, count);
        for (size_t i = 0; i < count; i++)
            buf_append(out, turn_get(turn, "results", NUMERAL(lines[i])));
        *cursor = count && count < all ? lines[count - 1] : *cursor;
    }
    queue_release(queue, &ids);
}

static int64_t output_bytes(struct queue *queue, const struct job *batch, bool wants_errors) {
    struct turn *turn = turn_of(queue);
    struct buf ids = {0};
    int64_t bytes = 0;
    for (int64_t cursor = 0; next_lines(turn, batch->id, wants_errors, &cursor, &ids);) {
        IDS_EACH (id, ids)
            REDIS_SEND(link_of(turn), "HSTRLEN", KEY(turn->start, "results"), NUMERAL(*id));
        IDS_EACH (id, ids)
            bytes += reply_number(redis_take(link_of(turn)));
    }
    queue_release(queue, &ids);
    return bytes;
}

/* Files. */

static bool find_file(struct queue *queue, int64_t id, struct file *file) {
    struct turn *turn = turn_of(queue);
    if (!pack_read(turn_get(turn, "files", NUMERAL(id)), RECORD(file)))
        return false;
    file->project = turn->project;
    return true;
}

static void save_file(struct queue *queue, const struct file *file) {
    struct turn *turn = turn_of(queue);
    if (!turn)
        return;
    if (!find_file(queue, file->id, &(struct file){0})) {
        turn->bytes += file->bytes;
        turn->has_added = true;
        CHANGE(&turn->changes, "PERSIST", KEY(turn->start, "file:%" PRId64, file->id));
    }
    put_record(queue, "files", NUMERAL(file->id), RECORD(file));
    CHANGE(&turn->changes, "ZADD", KEY(turn->start, "files:used"), NUMERAL(file->used_ms), NUMERAL(file->id));
}

static void remove_file(struct queue *queue, int64_t id) {
    struct turn *turn = turn_of(queue);
    struct file file;
    if (!find_file(queue, id, &file))
        return;
    turn->bytes -= file.bytes;
    turn_put(turn, "files", NUMERAL(id), &(struct buf){0});
    CHANGE(&turn->changes, "ZREM", KEY(turn->start, "files:used"), NUMERAL(id));
    CHANGE(&turn->changes, "UNLINK", KEY(turn->start, "file:%" PRId64, id));
}

/* Appends each value in a hash of the projects that are meant, as a struct str. It takes no turn. */
static void read_values(struct queue *queue, int64_t project, const char *table, struct buf *values) {
    struct redis *redis = &redis_queue_of(queue)->redis;
    struct buf projects = {0};
    projects_meant(queue, project, &projects);
    IDS_EACH (id, projects)
        REDIS_SEND(redis, "HVALS", KEY(START_OF(queue, *id), "%s", table));
    IDS_EACH (id, projects) {
        const redisReply *reply = redis_take(redis);
        for (size_t i = 0; i < reply->elements; i++)
            buf_append(values, BYTES_OF((struct str[]){text_at(reply, i)}));
    }
    queue_release(queue, &projects);
}

static int compare_files(const void *first, const void *second) {
    int64_t a = 0, b = 0;
    pack_read(*(const struct str *)first, &a, 1, NULL, 0);
    pack_read(*(const struct str *)second, &b, 1, NULL, 0);
    return (a < b) - (a > b);
}

static void list_files(struct queue *queue, int64_t project, int64_t before, file_taker *take,
                       void *context) {
    struct buf found = {0};
    struct file file;
    read_values(queue, project, "files", &found);
    ARRAY_OF(struct str) values = {(void *)found.at, found.len / sizeof(struct str)};
    if (values.count)
        qsort(values.at, values.count, sizeof *values.at, compare_files);
    ARRAY_EACH (value, values)
        if (pack_read(*value, RECORD(&file)) && file.id < before && !take(context, &file))
            break;
    queue_release(queue, &found);
}

static struct str content_key(struct key_text *space, const struct cluster *cluster, struct str project,
                              int64_t id) {
    return key_format(space, project_start(&(struct key_text){""}, cluster, tag_of(project)), "file:%" PRId64,
                      id);
}

bool redis_keep_content(struct queue *queue, struct str project, int64_t id, const char *path,
                        struct fault *fault) {
    const struct cluster *cluster = redis_queue_of(queue)->cluster;
    struct str key = content_key(&(struct key_text){""}, cluster, project, id);
    struct redis redis;
    char *piece = malloc(UPLOAD_PIECE_BYTES);
    int fd = piece ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t len = -1;
    redis_init(&redis, &cluster->settings->server);
    REDIS_ASK(&redis, "SET", key, STR(""), STR("PX"), NUMERAL(UNSAVED_UPLOAD_MS));
    while (fd >= 0 && redis_is_well(&redis) && (len = read(fd, piece, UPLOAD_PIECE_BYTES)) > 0) {
        REDIS_ASK(&redis, "APPEND", key, ((struct str){piece, (size_t)len}));
        redis_replicate(&redis);
    }
    int error = errno;
    bool ok = redis_check(&redis, fault) &&
              (len == 0 || FAIL(fault, FAULT_STORE, "cannot read %s: %s", path, strerror(error)));
    redis_fini(&redis);
    if (fd >= 0)
        close(fd);
    free(piece);
    return ok;
}

/* Only content that is unsaved has an expiry to bring forward. If this fails, that one stands. */
void redis_drop_content(struct queue *queue, struct str project, int64_t id) {
    const struct cluster *cluster = redis_queue_of(queue)->cluster;
    struct redis redis;
    redis_init(&redis, &cluster->settings->server);
    REDIS_ASK(&redis, "PEXPIRE", content_key(&(struct key_text){""}, cluster, project, id), STR("0"),
              STR("XX"));
    redis_fini(&redis);
}

void redis_read_content(struct queue *queue, int64_t id, int64_t offset, size_t len, struct buf *out) {
    struct turn *turn = turn_of(queue);
    if (turn)
        buf_append(out, reply_text(REDIS_ASK(link_of(turn), "GETRANGE", KEY(turn->start, "file:%" PRId64, id),
                                             NUMERAL(offset), NUMERAL(offset + (int64_t)len - 1))));
}

/* Pushes. */

static bool find_push(struct queue *queue, int64_t job, struct push_record *push) {
    return pack_read(turn_get(turn_of(queue), "pushes", NUMERAL(job)), RECORD(push));
}

/* It lasts until the commit. */
static struct str pull_name(struct queue *queue, const struct push_record *push) {
    struct buf name = {0};
    buf_printf(&name, "%" PRId64 "\n%.*s\n", push->number, (int)push->forge.len, push->forge.at);
    for (size_t i = 0; i < push->repository.len; i++)
        buf_append(&name, BYTES_OF((char){(char)tolower((unsigned char)push->repository.at[i])}));
    struct str kept = queue_keep(queue, buf_str(&name));
    queue_release(queue, &name);
    return kept;
}

static void select_pushes(struct queue *queue, const struct push_record *like, struct buf *ids) {
    buf_append(ids, turn_get(turn_of(queue), "pulls", pull_name(queue, like)));
}

static void relist_push(struct queue *queue, const struct push_record *push, bool is_listed) {
    struct buf before = {0}, after = {0};
    select_pushes(queue, push, &before);
    IDS_EACH (id, before)
        if (*id != push->job)
            buf_append(&after, BYTES_OF(*id));
    if (is_listed)
        buf_append(&after, BYTES_OF(push->job));
    queue_release(queue, &before);
    turn_put(turn_of(queue), "pulls", pull_name(queue, push), &after);
}

static void save_push(struct queue *queue, const struct push_record *push) {
    relist_push(queue, push, true);
    put_record(queue, "pushes", NUMERAL(push->job), RECORD(push));
}

void redis_remove_push(struct queue *queue, int64_t job) {
    struct push_record push;
    if (!find_push(queue, job, &push))
        return;
    relist_push(queue, &push, false);
    turn_put(turn_of(queue), "pushes", NUMERAL(job), &(struct buf){0});
}

static struct forge_pace read_pace(struct queue *queue, struct str forge) {
    int64_t numbers[2] = {0};
    pack_read(turn_get(turn_of(queue), "forges", forge), numbers, COUNT_OF(numbers), NULL, 0);
    return (struct forge_pace){numbers[0], numbers[1]};
}

static void save_pace(struct queue *queue, struct str forge, struct forge_pace pace) {
    put_record(queue, "forges", forge, (int64_t[]){pace.rests_until_ms, pace.next_write_ms}, 2, NULL, 0);
}

/* Feedback. */

static void save_feedback(struct queue *queue, const struct feedback *feedback) {
    put_record(queue, "feedback", KEY(STR(""), "%" PRId64 ":%" PRId64, feedback->job, feedback->finding),
               RECORD(feedback));
}

static void list_feedback(struct queue *queue, int64_t project, feedback_taker *take, void *context) {
    struct buf found = {0};
    struct feedback feedback;
    read_values(queue, project, "feedback", &found);
    ARRAY_OF(struct str) values = {(void *)found.at, found.len / sizeof(struct str)};
    ARRAY_EACH (value, values)
        if (pack_read(*value, RECORD(&feedback)) && !take(context, &feedback))
            break;
    queue_release(queue, &found);
}

const struct annex_ops redis_annex_ops = {
    find_batch, save_batch, read_output,   output_bytes, find_file, save_file,     remove_file,  list_files,
    find_push,  save_push,  select_pushes, read_pace,    save_pace, save_feedback, list_feedback};
