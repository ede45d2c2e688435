/* Pages of jobs, batches and files, in OpenAI's form. */
#include "api/petition.h"
#include "jobs/event.h"

bool inquiry_read_listing(struct inquiry *inquiry, struct listing_query *query, struct fault *fault) {
    static const char *const statuses[] = {"any",    "queued",      "running",   "done",
                                           "failed", "dead_letter", "cancelled", NULL};
#define AT(field) offsetof(struct listing_query, field)
    static const struct setting parameters[] = {
        {"limit", SETTING_COUNT, AT(limit), .preset = "100", .least = 1, .most = 10000},
        {"after", SETTING_TEXT, .at = AT(after)},
        {"status", SETTING_CHOICE, AT(status), .preset = "any", .choices = statuses},
        {"purpose", SETTING_TEXT, .at = AT(purpose)},
        {0},
    };
    json_open(&inquiry->out, NULL, '{');
    json_put_text(&inquiry->out, "object", STR("list"));
    json_open(&inquiry->out, "data", '[');
    return inquiry_read_query(inquiry, parameters, query, fault);
}

void listing_close(struct buf *out, struct str first_id, struct str last_id, bool has_more) {
    json_close(out, ']');
    json_put_optional_text(out, "first_id", first_id);
    json_put_optional_text(out, "last_id", last_id);
    json_put_flag(out, "has_more", has_more);
    json_close(out, '}');
}

/* An estimate is listed only while there is something to cancel. */
#define WANTED                                                                                     \
    "parent = 0 AND id < ?2 AND status BETWEEN ?3 AND ?4 AND ?5 >> kind & 1 AND NOT (kind = 2 AND" \
    " status >= 4 AND EXISTS (SELECT * FROM batches WHERE job = id AND is_quote)) ORDER BY id DESC"

bool list_jobs(struct inquiry *inquiry, unsigned kinds,
               void (*write)(struct inquiry *inquiry, const struct job *job), struct fault *fault) {
    static const enum job_status ranges[][2] = {{JOB_QUEUED, JOB_CANCELLED},   {JOB_QUEUED, JOB_DELAYED},
                                                {JOB_RUNNING, JOB_OPEN},       {JOB_DONE, JOB_DONE},
                                                {JOB_FAILED, JOB_DEAD},        {JOB_DEAD, JOB_DEAD},
                                                {JOB_CANCELLED, JOB_CANCELLED}};
    struct queue *queue = &inquiry->keeper->queue;
    struct listing_query query = {0};
    int64_t project = inquiry_project(inquiry), before = INT64_MAX;
    if (!inquiry_read_listing(inquiry, &query, fault))
        return false;
    if (query.after.len && !id_parse_as(JOB_PREFIX, query.after, &before) &&
        !id_parse_as(BATCH_PREFIX, query.after, &before))
        return FAIL_FIELD(fault, "after", "\"after\" must be an id from this list.");
    sqlite3_stmt *rows =
        SQL_WITH(&queue->sql,
                 project ? "SELECT * FROM jobs INDEXED BY families WHERE project = ?1 AND " WANTED
                         : "SELECT * FROM jobs WHERE " WANTED,
                 project, before, ranges[query.status][0], ranges[query.status][1], kinds);
    struct id_text first = {""}, last = {""};
    struct job job;
    bool has_more;
    for (int64_t count = 0; (has_more = queue_next(queue, rows, &job)) && count < query.limit; count++) {
        write(inquiry, &job);
        last = job_id(&job);
        first = count ? first : last;
    }
    listing_close(&inquiry->out, str_from(first.text), str_from(last.text), has_more);
    return true;
}
