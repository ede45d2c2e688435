#include "forge/records.h"

/* The pushes to the same pull request as that of job ?1. */
#define SIBLINGS                                                                                            \
    "pushes WHERE (forge, repository, number) = (SELECT forge, repository, number FROM pushes WHERE job = " \
    "?1)"
#define IS_UNFINISHED "(SELECT status FROM jobs WHERE id = job) < 4"
#define SUPERSEDED "superseded"
#define IS_SUPERSEDED "(SELECT instr(jobs.reason, '\"code\":\"" SUPERSEDED "\"') FROM jobs WHERE id = job)"

static int64_t run_with_texts(struct keeper *keeper, sqlite3_stmt *statement, int first,
                              const struct str *texts, size_t count) {
    sql_bind_texts(statement, first, texts, count);
    return sql_run(&keeper->queue.sql, statement);
}

static int64_t run_for_push(struct keeper *keeper, const char *query, struct str forge,
                            const struct push *push, int64_t job_id) {
    struct str texts[] = {forge, str_from(push->repository), str_from(push->head.text)};
    return run_with_texts(keeper, SQL_WITH(&keeper->queue.sql, query, job_id, push->number, push->updated_s),
                          4, texts, COUNT_OF(texts));
}

int64_t pushes_find(struct keeper *keeper, struct str forge, const struct push *push, bool *is_same) {
#define OF_PULL " FROM pushes WHERE forge = ?4 AND repository = ?5 AND number = ?2"
#define STANDING "SELECT max(job)" OF_PULL " AND NOT " IS_SUPERSEDED
    int64_t same = run_for_push(keeper,
                                STANDING " AND updated_s = ?3 AND head = ?6"
                                         " AND confirmed_us IN (0, (SELECT max(confirmed_us)" OF_PULL "))",
                                forge, push, 0);
    *is_same = same;
    return same ? same : run_for_push(keeper, STANDING " AND updated_s > ?3", forge, push, 0);
#undef STANDING
#undef OF_PULL
}

void push_supersede(struct keeper *keeper, int64_t job_id) {
    struct job job;
    if (queue_find(&keeper->queue, job_id, &job))
        job_cancel_for(keeper, &job, SUPERSEDED, "The pull request has been pushed to again, or is closed.");
}

static void supersede_all(struct keeper *keeper, const char *query, int64_t job_id) {
    struct sql *sql = &keeper->queue.sql;
    for (int64_t id; (id = sql_run(sql, SQL_WITH(sql, query, job_id)));)
        push_supersede(keeper, id);
}

void pushes_add(struct keeper *keeper, struct str forge, const struct push *push, int64_t job_id) {
    run_for_push(keeper, "INSERT INTO pushes VALUES (?1, ?4, ?5, ?2, ?6, ?3, 0, 0, '', '')", forge, push,
                 job_id);
    supersede_all(keeper,
                  "SELECT job FROM " SIBLINGS " AND " IS_UNFINISHED
                  " AND updated_s < (SELECT updated_s FROM pushes WHERE job = ?1) LIMIT 1",
                  job_id);
}

void pushes_confirm(struct keeper *keeper, int64_t job_id, int64_t asked_us) {
    struct sql *sql = &keeper->queue.sql;
    sql_run(sql, SQL_WITH(sql, "UPDATE pushes SET confirmed_us = ?2 WHERE job = ?1", job_id, asked_us));
    supersede_all(keeper,
                  "SELECT job FROM " SIBLINGS " AND " IS_UNFINISHED
                  " AND confirmed_us ORDER BY confirmed_us DESC, job DESC LIMIT 1 OFFSET 1",
                  job_id);
}

/* The result goes where the job's will, which no one reads before the job has ended. */
void push_save(struct keeper *keeper, int64_t job_id, struct str model, const struct checkpoint *checkpoint) {
    struct sql *sql = &keeper->queue.sql;
    queue_set_result(&keeper->queue, job_id, checkpoint->result);
    run_with_texts(keeper, SQL_WITH(sql, "UPDATE pushes SET reason = ?2, places = ?3 WHERE job = ?1", job_id),
                   2, (struct str[]){checkpoint->reason, checkpoint->places}, 2);
    run_with_texts(keeper, SQL_WITH(sql, "UPDATE jobs SET name = ?2 WHERE id = ?1", job_id), 2, &model, 1);
}

struct checkpoint push_load(struct keeper *keeper, int64_t job_id) {
    struct queue *queue = &keeper->queue;
    struct checkpoint checkpoint = {.result = queue_keep(queue, queue_result(queue, job_id))};
    sqlite3_stmt *query = SQL_WITH(&queue->sql, "SELECT reason, places FROM pushes WHERE job = ?", job_id);
    while (checkpoint.result.len && sql_row(&queue->sql, query)) {
        checkpoint.reason = queue_keep(queue, sql_text(query, 0));
        checkpoint.places = queue_keep(queue, sql_text(query, 1));
    }
    return checkpoint;
}

int64_t push_begin_write(struct keeper *keeper, int64_t job_id, const struct forge *forge) {
    struct sql *sql = &keeper->queue.sql;
    int64_t turn_ms = run_with_texts(
        keeper,
        SQL_WITH(sql,
                 "INSERT INTO forges VALUES (?3, 0, ?1 + ?2) ON CONFLICT (name) DO UPDATE"
                 " SET next_write_ms = max(next_write_ms, ?1) + ?2 RETURNING next_write_ms - ?2",
                 keeper->now_ms, forge->write_interval_ms),
        3, &forge->name, 1);
    sql_run(sql, SQL_WITH(sql, "UPDATE pushes SET writing_ms = ?2 WHERE job = ?1", job_id, turn_ms));
    return turn_ms;
}

void push_end_write(struct keeper *keeper, int64_t job_id, int64_t turn_ms, int64_t doubted_ms) {
    struct sql *sql = &keeper->queue.sql;
    sql_run(sql, SQL_WITH(sql, "UPDATE pushes SET writing_ms = ?3 WHERE job = ?1 AND writing_ms = ?2", job_id,
                          turn_ms, doubted_ms));
}

int64_t push_doubted_ms(struct keeper *keeper, int64_t job_id) {
    struct sql *sql = &keeper->queue.sql;
    return sql_run(sql, SQL_WITH(sql, "SELECT max(writing_ms) FROM " SIBLINGS, job_id));
}

void forge_rest(struct keeper *keeper, struct str forge, int64_t until_ms) {
    run_with_texts(keeper,
                   SQL_WITH(&keeper->queue.sql,
                            "INSERT INTO forges VALUES (?2, ?1, 0) ON CONFLICT (name) DO UPDATE"
                            " SET rests_until_ms = max(rests_until_ms, ?1)",
                            until_ms),
                   2, &forge, 1);
}

int64_t forge_rests_until_ms(struct keeper *keeper, struct str forge) {
    return run_with_texts(keeper,
                          sql_prepare(&keeper->queue.sql, "SELECT rests_until_ms FROM forges WHERE name = ?"),
                          1, &forge, 1);
}
