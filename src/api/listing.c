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

bool page_add(struct page *page, struct id_text id) {
    page->has_more = page->room-- == 0;
    if (page->has_more)
        return false;
    page->first = page->first.text[0] ? page->first : id;
    page->last = id;
    return true;
}

void page_close(const struct page *page) {
    struct buf *out = &page->inquiry->out;
    json_close(out, ']');
    json_put_optional_text(out, "first_id", str_from(page->first.text));
    json_put_optional_text(out, "last_id", str_from(page->last.text));
    json_put_flag(out, "has_more", page->has_more);
    json_close(out, '}');
}

static bool list_job(void *context, const struct job *job) {
    struct page *page = context;
    if (page_add(page, job_id(job)))
        page->write_job(page->inquiry, job);
    return !page->has_more;
}

bool list_jobs(struct inquiry *inquiry, unsigned kinds,
               void (*write)(struct inquiry *inquiry, const struct job *job), struct fault *fault) {
    static const enum job_status ranges[][2] = {{JOB_QUEUED, JOB_CANCELLED},   {JOB_QUEUED, JOB_DELAYED},
                                                {JOB_RUNNING, JOB_OPEN},       {JOB_DONE, JOB_DONE},
                                                {JOB_FAILED, JOB_DEAD},        {JOB_DEAD, JOB_DEAD},
                                                {JOB_CANCELLED, JOB_CANCELLED}};
    struct queue *queue = inquiry->keeper->queue;
    struct listing_query query = {0};
    int64_t project = inquiry_project(inquiry), before = INT64_MAX;
    if (!inquiry_read_listing(inquiry, &query, fault))
        return false;
    if (query.after.len && !id_parse_as(JOB_PREFIX, query.after, &before) &&
        !id_parse_as(BATCH_PREFIX, query.after, &before))
        return FAIL_FIELD(fault, "after", "\"after\" must be an id from this list.");
    struct page page = {inquiry, query.limit, .write_job = write};
    queue->ops->list(
        queue, (struct job_filter){project, before, ranges[query.status][0], ranges[query.status][1], kinds},
        list_job, &page);
    page_close(&page);
    return true;
}
