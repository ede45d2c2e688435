#include "batch/file.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/job.h"

struct file_path file_path(const struct keeper *keeper, int64_t id) {
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", keeper->files_dir, id_format_as(FILE_PREFIX, id).text);
    return path;
}

bool files_prepare(struct keeper *keeper, struct fault *fault) {
    mkdir(keeper->files_dir, 0700);
    DIR *folder = opendir(keeper->files_dir);
    if (!folder)
        return FAIL(fault, FAULT_STORE, "cannot use %s: %s", keeper->files_dir, strerror(errno));
    struct file file;
    int64_t id;
    for (const struct dirent *each; (each = readdir(folder));)
        if (id_parse_as(FILE_PREFIX, str_from(each->d_name), &id) && !file_find(keeper, id, &file) &&
            !keeper->queue.sql.failure[0])
            unlink(file_path(keeper, id).text);
    closedir(folder);
    return sql_check(&keeper->queue.sql, fault);
}

static void count_bytes(struct keeper *keeper, const struct file *file, int sign) {
    lanes_count(&keeper->lanes,
                &(struct job){.owner = file->project, .status = JOB_DONE, .bytes = file->bytes}, 0, sign);
}

bool file_add(struct keeper *keeper, struct account *key, struct file *file, struct fault *fault) {
    const struct lane *project = lanes_open(&keeper->lanes, &keeper->queue, key->parent);
    if (!project)
        return FAIL_NO_MEMORY(fault);
    if (!jobs_have_room(keeper, project, 0, file->bytes, fault))
        return false;
    file->project = project->id;
    sqlite3_stmt *statement = SQL_WITH(&keeper->queue.sql, "INSERT INTO files VALUES (?,?,?,?,?,?)", file->id,
                                       file->project, file->bytes, file->lines, keeper->now_ms);
    sql_bind_texts(statement, 6, &file->name, 1);
    sql_run(&keeper->queue.sql, statement);
    count_bytes(keeper, file, 1);
    return true;
}

bool file_next(struct keeper *keeper, sqlite3_stmt *query, struct file *file) {
    if (!sql_row(&keeper->queue.sql, query))
        return false;
    *file = (struct file){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1),
                          sqlite3_column_int64(query, 2), sqlite3_column_int64(query, 3),
                          sqlite3_column_int64(query, 4), queue_keep(&keeper->queue, sql_text(query, 5))};
    return true;
}

bool file_find(struct keeper *keeper, int64_t id, struct file *file) {
    sqlite3_stmt *query = SQL_WITH(&keeper->queue.sql, "SELECT * FROM files WHERE id = ?", id);
    bool is_found = file_next(keeper, query, file);
    sqlite3_reset(query);
    return is_found;
}

#define FILES_IN_USE "(SELECT file FROM jobs JOIN batches ON job = id WHERE status < 4 AND status = 3)"

bool file_remove(struct keeper *keeper, const struct file *file, struct fault *fault) {
    struct sql *sql = &keeper->queue.sql;
    if (!sql_run(sql,
                 SQL_WITH(sql, "DELETE FROM files WHERE id = ? AND id NOT IN " FILES_IN_USE " RETURNING 1",
                          file->id)))
        return FAIL(fault, FAULT_CONFLICT, "A batch that has not ended is reading this file.");
    unlink(file_path(keeper, file->id).text);
    count_bytes(keeper, file, -1);
    return true;
}

void files_prune(struct keeper *keeper, int64_t before_ms) {
    struct sql *sql = &keeper->queue.sql;
    struct file file;
    while (
        file_find(keeper,
                  sql_run(sql, SQL_WITH(sql,
                                        "SELECT id FROM files WHERE used_ms < ? AND id NOT IN " FILES_IN_USE
                                        " LIMIT 1",
                                        before_ms)),
                  &file) &&
        file_remove(keeper, &file, &(struct fault){0}))
        continue;
}
