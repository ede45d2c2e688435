/* What people make of a review's findings, and the quality that this shows. */
#include "api/petition.h"
#include "jobs/event.h"
#include <stdlib.h>

static const struct json *find_finding(struct inquiry *inquiry, const struct job *job, struct buf *space,
                                       struct fault *fault) {
    struct keeper *keeper = inquiry->keeper;
    buf_append(space, job_has_ended(job) ? queue_result(keeper->queue, job->id) : STR(""));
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
    struct queue *queue = inquiry->keeper->queue;
    struct buf space = {0};
    struct job job;
    bool is_useful;
    const struct json *finding =
        read_verdict(inquiry, &is_useful, fault) &&
                inquiry_find_job(inquiry, JOB_PREFIX, inquiry->names[0], 1U << JOB_REVIEW, &job, fault)
            ? find_finding(inquiry, &job, &space, fault)
            : NULL;
    if (finding) {
        struct feedback feedback = {.job = job.id,
                                    .finding = count_of(JSON_GET(finding, "id")),
                                    .project = job.project,
                                    .is_useful = is_useful,
                                    .model = JSON_SAYS(JSON_GET(finding, "source"), "secrets") ? STR("")
                                                                                               : job.name,
                                    .category = json_escaped(JSON_GET(finding, "category"))};
        queue->annex->save_feedback(queue, &feedback);
        counters_add(&inquiry->gateway->observer.common, TOPIC_VERDICTS, feedback.model, feedback.category,
                     is_useful, 1);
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

struct score {
    struct str model, category;
    int64_t useful, all;
};

static int compare_scores(const void *first, const void *second) {
    const struct score *a = first, *b = second;
    int order = str_compare(a->model, b->model);
    return order ? order : str_compare(a->category, b->category);
}

/* There are only as many as models and categories. */
static bool add_to_score(void *context, const struct feedback *feedback) {
    struct buf *scores = context;
    struct score fresh = {feedback->model, feedback->category, feedback->is_useful, 1},
                 *known = (void *)scores->at;
    for (size_t i = 0; i < scores->len / sizeof fresh; i++) {
        if (compare_scores(&known[i], &fresh) == 0) {
            known[i].useful += fresh.useful;
            known[i].all++;
            return true;
        }
    }
    buf_append(scores, BYTES_OF(fresh));
    return true;
}

bool answer_quality(struct inquiry *inquiry, struct fault *fault) {
    (void)fault;
    struct queue *queue = inquiry->keeper->queue;
    struct buf *out = &inquiry->out, found = {0};
    int64_t useful = 0, all = 0;
    queue->annex->list_feedback(queue, inquiry_project(inquiry), add_to_score, &found);
    ARRAY_OF(struct score) scores = {(void *)found.at, found.len / sizeof(struct score)};
    if (scores.count)
        qsort(scores.at, scores.count, sizeof *scores.at, compare_scores);
    json_open(out, NULL, '{');
    json_open(out, "data", '[');
    ARRAY_EACH (score, scores) {
        json_open(out, NULL, '{');
        json_put_optional_text(out, "model", score->model);
        json_put_text(out, "category", score->category);
        put_quality(out, score->useful, score->all);
        json_close(out, '}');
        useful += score->useful;
        all += score->all;
    }
    json_close(out, ']');
    put_quality(out, useful, all);
    json_close(out, '}');
    queue_release(queue, &found);
    return true;
}
