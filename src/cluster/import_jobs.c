/* Copying jobs.db and its files to Redis, through the two queues' own ops. */
#include "cluster/import_jobs.h"

#include <stdio.h>

#include "cluster/queue.h"
#include "store/queue_sql.h"

enum {
    ROUND_BYTES = 8 << 20
};

struct copying {
    struct queue *from, *to;
    const char *data_dir;
    struct imported *imported;
    struct fault *fault;
    bool ok;
    int64_t round_bytes;
    int64_t job;
    enum channel channel;
};

/* Enters its project, and returns its id there. */
static int64_t enter(struct copying *copying, int64_t owner_id) {
    const struct owner *old = queue_owner_at(copying->from, owner_id),
                       *new = queue_owner(copying->to, old->project_name, old->key_name);
    if (new)
        copying->to->sharing->enter(copying->to, new->project);
    return new ? new->id : 0;
}

static bool commit(struct copying *copying) {
    copying->round_bytes = 0;
    return copying->ok = copying->ok && queue_commit(copying->to, copying->fault);
}

static bool copy_piece(void *context, const struct log_piece *piece) {
    struct copying *copying = context;
    copying->to->ops->log(copying->to, copying->job, copying->channel, piece);
    return true;
}

static void copy_name(struct copying *copying, const struct job *job) {
    struct sql *sql = sql_of_queue(copying->from);
    struct digest request;
    for (sqlite3_stmt *row = SQL_WITH(sql, "SELECT name, request FROM names WHERE job = ?", job->id);
         sql_row(sql, row);)
        if (digest_parse(sql_text(row, 1).at, &request))
            copying->to->ops->name(copying->to, job, sql_text(row, 0), &request);
}

/* One that a crash cut off is taken back once its lease has passed, as if its node had died. */
static void copy_job(struct copying *copying, struct job *job) {
    struct queue *from = copying->from, *to = copying->to;
    struct form form;
    struct batch batch;
    struct push_record push;
    job->project = enter(copying, job->project);
    job->owner = enter(copying, job->owner);
    to->ops->add(to, job, from->ops->read_form(from, job->id, &form) ? &form : NULL);
    struct str result = queue_result(from, job->id);
    if (result.len)
        to->ops->set_result(to, job->id, result);
    copying->job = job->id;
    for (copying->channel = 0; copying->channel < CHANNELS; copying->channel++)
        from->ops->read_log(from, job->id, copying->channel, 0, copy_piece, copying);
    copy_name(copying, job);
    if (from->annex->find_batch(from, job->id, &batch))
        to->annex->save_batch(to, &batch);
    if (from->annex->find_push(from, job->id, &push)) {
        to->annex->save_push(to, &push);
        to->annex->save_pace(to, push.forge, from->annex->read_pace(from, push.forge));
    }
    copying->imported->jobs += !job->parent;
    copying->round_bytes += job->bytes;
}

static void copy_jobs(struct copying *copying) {
    struct sql *sql = sql_of_queue(copying->from);
    for (struct job job = {0};
         copying->ok &&
         queue_find(copying->from,
                    sql_run(sql, SQL_WITH(sql, "SELECT min(id) FROM jobs WHERE id > ?", job.id)), &job);) {
        copy_job(copying, &job);
        arena_release(&copying->from->texts);
        if (copying->round_bytes >= ROUND_BYTES)
            commit(copying);
    }
}

static bool copy_file(void *context, const struct file *file) {
    struct copying *copying = context;
    struct queue *to = copying->to;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/files/%s", copying->data_dir, id_format_as(FILE_PREFIX, file->id).text);
    copying->ok = to->sharing->keep_content(to, queue_owner_at(copying->from, file->project)->project_name,
                                            file->id, path, copying->fault);
    enter(copying, file->project);
    to->annex->save_file(to, file);
    copying->imported->files++;
    return commit(copying);
}

static bool copy_feedback(void *context, const struct feedback *feedback) {
    struct copying *copying = context;
    enter(copying, feedback->project);
    copying->to->annex->save_feedback(copying->to, feedback);
    return true;
}

bool import_jobs(struct queue *from, const char *data_dir, struct cluster *cluster, struct imported *imported,
                 struct fault *fault) {
    struct copying copying = {from, redis_queue_open(cluster, STR(""), NULL, fault), data_dir, imported,
                              .fault = fault};
    copying.ok = copying.to;
    copy_jobs(&copying);
    if (commit(&copying))
        from->annex->list_files(from, 0, INT64_MAX, copy_file, &copying);
    if (copying.ok)
        from->annex->list_feedback(from, 0, copy_feedback, &copying);
    bool ok = commit(&copying) && sql_check(sql_of_queue(from), fault);
    queue_close(copying.to);
    return ok;
}
