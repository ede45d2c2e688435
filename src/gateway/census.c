#include "gateway/census.h"

#include <stdlib.h>

/* The slowest text of this length takes about a millisecond. */
enum {
    MOST_BYTES_ON_LOOP = 16 * 1024
};

static void count(struct census *census, struct json_reader *json, struct tokenizer *tokenizer) {
    struct json_limits no_limits = {SIZE_MAX, SIZE_MAX}; /* it has passed them once */
    const struct json *body =
        json && tokenizer ? json_read(json, census->request->body, no_limits, &(struct fault){0}) : NULL;
    census->ok =
        body && census->dialect->count_prompt(body, census->request->attachments, tokenizer, &census->count);
}

static void on_task(struct task *task) {
    struct census *census = CONTAINER_OF(task, struct census, task);
    if (census->request->body.len <= MOST_BYTES_ON_LOOP)
        count(census, census->station->loop->json, station_tokenizer(census->station, census->encoding));
    census->done(census);
}

static void on_work(uv_work_t *work) {
    struct census *census = work->data;
    struct json_reader *json = json_reader_new();
    struct tokenizer *tokenizer = tokenizer_new(census->encoding, false);
    count(census, json, tokenizer);
    tokenizer_free(tokenizer);
    json_reader_free(json);
}

static void on_work_done(uv_work_t *work, int status) {
    (void)status;
    struct census *census = work->data;
    census->work = NULL;
    free(work);
    census->done(census);
}

void census_start(struct census *census, struct station *station) {
    census->station = station;
    census->ok = false;
    census->task.run = on_task;
    census->work = census->request->body.len > MOST_BYTES_ON_LOOP ? malloc(sizeof *census->work) : NULL;
    if (!census->work) {
        loop_defer(station->loop, &census->task);
        return;
    }
    census->work->data = census;
    uv_queue_work(&station->loop->uv, census->work, on_work, on_work_done);
}

void census_cancel(struct census *census) {
    if (census->work)
        uv_cancel((uv_req_t *)census->work);
}
