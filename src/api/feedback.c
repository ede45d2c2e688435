/* What people make of a review's findings, and the quality that this shows. */
#include "api/petition.h"
#include "jobs/event.h"

static const struct json *find_finding(struct inquiry *inquiry, const struct job *job, struct buf *space,
                                       struct fault *fault) {
    struct keeper *keeper = inquiry->keeper;
    buf_append(space, job_has_ended(job) ? queue_result(&keeper->queue, job->id) : STR(""));
    const struct json *result =
        space->len ? json_read(keeper->json, buf_str(space), JSON_REPLY_LIMITS, fault) : NULL;
    JSON_EACH (finding, JSON_GET(result, "findings"))
        if (str_equal(JSON_GET(finding, "id")->raw, inquiry->names[1]))
            return finding;
    if (job_has_ended(job))
        fault_set(fault, FAULT_NOT_FOUND, NULL, "This review has no finding \"%.*s\".",
                  STR_SHOWN(inquiry->names[1]));
    else
        fault_set(fault, FAULT_CONFLICT, NULL, "A review's findings can be marked once it has ended.");
    return NULL;
}

static bool read_verdict(struct inquiry *inquiry, bool *is_useful, struct fault *fault) {
    struct str body = str_skip_bom(buf_str(&CONTAINER_OF(inquiry, struct petition, inquiry)->body));
    const struct json *verdict =
        JSON_GET(body.len ? json_read(inquiry->keeper->json, body, (struct json_limits){8, 64}, fault) : NULL,
                 "verdict");
    *is_useful = JSON_SAYS(verdict, "useful");
    return *is_useful || JSON_SAYS(verdict, "wrong") ||
           FAIL_FIELD(fault, "verdict", "Send {\"verdict\": \"useful\"} or {\"verdict\": \"wrong\"}.");
}

/* A later verdict on a finding replaces the earlier. Verdicts outlast their reviews. */
bool mark_finding(struct inquiry *inquiry, struct fault *fault) {
    struct sql *sql = &inquiry->keeper->queue.sql;
    struct buf space = {0};
    struct job job;
    bool is_useful;
    const struct json *finding =
        read_verdict(inquiry, &is_useful, fault) &&
                inquiry_find_job(inquiry, JOB_PREFIX, inquiry->names[0], 1U << JOB_REVIEW, &job, fault)
            ? find_finding(inquiry, &job, &space, fault)
            : NULL;
    if (finding) {
        sqlite3_stmt *row = SQL_WITH(sql, "REPLACE INTO feedback VALUES (?1, ?2, ?3, ?5, ?6, ?4)", job.id,
                                     count_of(JSON_GET(finding, "id")), job.project, is_useful);
        struct str model = JSON_SAYS(JSON_GET(finding, "source"), "secrets") ? STR("") : job.name;
        sql_bind_texts(row, 5, (struct str[]){model, json_escaped(JSON_GET(finding, "category"))}, 2);
        sql_run(sql, row);
        buf_printf(&inquiry->out, "{\"verdict\":\"%s\"}", is_useful ? "useful" : "wrong");
    }
    buf_release(&space);
    return finding;
}

static void put_quality(struct buf *out, int64_t useful, int64_t all) {
    json_put_count(out, "useful", useful);
    json_put_count(out, "wrong", all - useful);
    if (all)
        json_put_share(out, "precision", useful * 1000 / all * (WHOLE_SHARE / 1000));
    else
        json_put_raw(out, "precision", STR("null"));
}

bool answer_quality(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    struct sql *sql = &inquiry->keeper->queue.sql;
    struct buf *out = &inquiry->out;
    int64_t useful = 0, all = 0;
    sqlite3_stmt *row = SQL_WITH(sql,
                                 "SELECT model, category, sum(is_useful), count(*) FROM feedback WHERE ?1 IN "
                                 "(0, project) GROUP BY 1, 2",
                                 inquiry_project(inquiry));
    json_open(out, NULL, '{');
    json_open(out, "data", '[');
    while (sql_row(sql, row)) {
        json_open(out, NULL, '{');
        json_put_optional_text(out, "model", sql_text(row, 0));
        json_put_text(out, "category", sql_text(row, 1));
        put_quality(out, sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3));
        json_close(out, '}');
        useful += sqlite3_column_int64(row, 2);
        all += sqlite3_column_int64(row, 3);
    }
    json_close(out, ']');
    put_quality(out, useful, all);
    json_close(out, '}');
    return true;
}
