/* What jobs.db keeps beside the jobs: batches, files, pushes and feedback. */
#include "store/queue_sql.h"

static bool find_by_id(struct queue *queue, const char *query, int64_t id, int64_t *numbers,
                       size_t number_count, struct str *texts, size_t text_count) {
    sqlite3_stmt *row = SQL_WITH(sql_of_queue(queue), query, id);
    bool is_found = sql_queue_row(queue, row, numbers, number_count, texts, text_count);
    sqlite3_reset(row);
    return is_found;
}

static bool find_batch(struct queue *queue, int64_t id, struct batch *batch) {
    return find_by_id(queue, "SELECT * FROM batches WHERE job = ?", id, RECORD(batch));
}

static void save_batch(struct queue *queue, const struct batch *batch) {
    sql_queue_put(queue, "REPLACE INTO batches VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", RECORD(batch));
}

#define OUTPUT \
    "FROM jobs JOIN results ON job = id WHERE project = ? AND parent = ? AND kind = 3 AND (status > 4) = ?"

static void read_output(struct queue *queue, const struct job *batch, bool wants_errors, int64_t *cursor,
                        size_t most_bytes, struct buf *out) {
    struct sql *sql = sql_of_queue(queue);
    sqlite3_stmt *query = SQL_WITH(sql, "SELECT id, body " OUTPUT " AND id > ? ORDER BY id", batch->project,
                                   batch->id, wants_errors, *cursor);
    while (out->len < most_bytes && sql_row(sql, query)) {
        *cursor = sqlite3_column_int64(query, 0);
        buf_append(out, sql_text(query, 1));
    }
}

static int64_t output_bytes(struct queue *queue, const struct job *batch, bool wants_errors) {
    struct sql *sql = sql_of_queue(queue);
    return sql_run(sql, SQL_WITH(sql, "SELECT sum(length(CAST(body AS BLOB))) " OUTPUT, batch->project,
                                 batch->id, wants_errors));
}

static bool find_file(struct queue *queue, int64_t id, struct file *file) {
    return find_by_id(queue, "SELECT * FROM files WHERE id = ?", id, RECORD(file));
}

static void save_file(struct queue *queue, const struct file *file) {
    sql_queue_put(queue, "REPLACE INTO files VALUES (?,?,?,?,?,?)", RECORD(file));
}

static void remove_file(struct queue *queue, int64_t id) {
    sql_queue_put(queue, "DELETE FROM files WHERE id = ?", &id, 1, NULL, 0);
}

static void list_files(struct queue *queue, int64_t project, int64_t before, file_taker *take,
                       void *context) {
    sqlite3_stmt *rows = SQL_WITH(sql_of_queue(queue),
                                  "SELECT * FROM files WHERE ?1 IN (0, project) AND id < ?2 ORDER BY id DESC",
                                  project, before);
    for (struct file file; sql_queue_row(queue, rows, RECORD(&file)) && take(context, &file);)
        continue;
}

#define PUSH_COLUMNS \
    "job, number, updated_s, confirmed_us, writing_ms, forge, repository, head, reason, places"

static bool find_push(struct queue *queue, int64_t job, struct push_record *push) {
    return find_by_id(queue, "SELECT " PUSH_COLUMNS " FROM pushes WHERE job = ?", job, RECORD(push));
}

static void save_push(struct queue *queue, const struct push_record *push) {
    sql_queue_put(queue, "REPLACE INTO pushes (" PUSH_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?)", RECORD(push));
}

static void select_pushes(struct queue *queue, const struct push_record *like, struct buf *ids) {
    sqlite3_stmt *query =
        SQL_WITH(sql_of_queue(queue),
                 "SELECT job FROM pushes WHERE number = ? AND forge = ? AND repository = ?", like->number);
    sql_bind_texts(query, 2, like->texts, 2);
    sql_queue_ids(queue, query, ids);
}

static struct forge_pace read_pace(struct queue *queue, struct str forge) {
    int64_t numbers[2] = {0};
    sqlite3_stmt *row =
        sql_prepare(sql_of_queue(queue), "SELECT rests_until_ms, next_write_ms FROM forges WHERE name = ?");
    sql_bind_texts(row, 1, &forge, 1);
    sql_queue_row(queue, row, numbers, COUNT_OF(numbers), NULL, 0);
    sqlite3_reset(row);
    return (struct forge_pace){numbers[0], numbers[1]};
}

static void save_pace(struct queue *queue, struct str forge, struct forge_pace pace) {
    sql_queue_put(queue, "REPLACE INTO forges VALUES (?3, ?1, ?2)",
                  (int64_t[]){pace.rests_until_ms, pace.next_write_ms}, 2, &forge, 1);
}

static void save_feedback(struct queue *queue, const struct feedback *feedback) {
    sql_queue_put(queue, "REPLACE INTO feedback VALUES (?1, ?2, ?3, ?5, ?6, ?4)", RECORD(feedback));
}

static void list_feedback(struct queue *queue, int64_t project, feedback_taker *take, void *context) {
    sqlite3_stmt *rows = SQL_WITH(
        sql_of_queue(queue),
        "SELECT job, finding, project, is_useful, model, category FROM feedback WHERE ?1 IN (0, project)",
        project);
    for (struct feedback feedback; sql_queue_row(queue, rows, RECORD(&feedback)) && take(context, &feedback);)
        continue;
}

const struct annex_ops sql_annex_ops = {
    find_batch, save_batch, read_output,   output_bytes, find_file, save_file,     remove_file,  list_files,
    find_push,  save_push,  select_pushes, read_pace,    save_pace, save_feedback, list_feedback};
