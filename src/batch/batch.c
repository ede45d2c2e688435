#include "batch/batch.h"

#include "batch/line.h"
#include "jobs/event.h"

enum {
    MOST_FED = 512, /* in a round */
    MOST_FED_BYTES = 2 * 1024 * 1024,
    PROGRESS_STEPS = 100,
};

static void save(struct keeper *keeper, const struct batch *batch) {
    keeper->queue->annex->save_batch(keeper->queue, batch);
}

bool batch_find(struct keeper *keeper, int64_t id, struct batch *batch) {
    return keeper->queue->annex->find_batch(keeper->queue, id, batch);
}

bool batch_submit(struct keeper *keeper, struct account *key, const struct wishes *wishes,
                  const struct form *form, struct batch *batch, struct job *job, struct fault *fault) {
    *job = (struct job){.kind = JOB_BATCH, .status = JOB_OPEN, .name = form->path};
    if (!jobs_submit(keeper, key, wishes, form, job, fault))
        return false;
    batch->job = job->id;
    batch->is_hungry = true;
    save(keeper, batch);
    return true;
}

void batch_cancel(struct keeper *keeper, const struct job *job) {
    struct batch batch;
    if (job_has_ended(job) || !batch_find(keeper, job->id, &batch) || batch.cancelled_ms)
        return;
    batch.cancelled_ms = keeper->now_ms;
    batch.is_hungry = true;
    save(keeper, &batch);
}

struct money_text batch_progress(const struct batch *batch) {
    return money_format((int128)((batch->completed + batch->failed) * 10000 / MAX(batch->total, 1)) *
                        100000000);
}

static int64_t step_of(const struct batch *batch) {
    return (batch->completed + batch->failed) * PROGRESS_STEPS / MAX(batch->total, 1);
}

static void add_quote(struct keeper *keeper, struct batch *batch, struct str padded) {
    const struct json *quote = json_read(keeper->json, padded, JSON_REPLY_LIMITS, &(struct fault){0});
    const struct json *amounts[] = {JSON_GET(quote, "likely_usd"), JSON_GET(quote, "most_usd")};
    int64_t *sums[] = {&batch->likely_pico_usd, &batch->most_pico_usd};
    int128 pico_usd;
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (amounts[i] && decimal_parse(amounts[i]->raw, USD_DECIMALS, &pico_usd))
            *sums[i] = saturate(*sums[i] + pico_usd);
}

static void count_line(struct keeper *keeper, struct job *job, struct batch *batch, const struct job *line,
                       struct str result) {
    int64_t step = step_of(batch);
    *(line->status == JOB_DONE ? &batch->completed : &batch->failed) += 1;
    if (batch->is_quote && line->status == JOB_DONE)
        add_quote(keeper, batch, result);
    line_store_output(keeper, line, result);
    job->pico_usd = saturate((int128)job->pico_usd + line->pico_usd);
    if (step_of(batch) != step) {
        struct buf members = {0};
        buf_printf(&members, "\"status\":\"running\",\"progress\":%s", batch_progress(batch).text);
        json_put_usd(&members, "cost_usd", job->pico_usd);
        job_log(keeper, job, CHANNEL_OWN, "progress", members.failure ? STR("") : buf_str(&members));
        buf_release(&members);
    }
}

/* While a line waits, its batch shows why. */
static void on_line_moved(struct keeper *keeper, struct job *line, struct str *result) {
    struct job job;
    struct batch batch;
    if (!queue_find(keeper->queue, line->parent, &job) || !batch_find(keeper, job.id, &batch))
        return;
    job.reason = result ? STR("") : line->reason;
    if (result)
        count_line(keeper, &job, &batch, line, *result);
    batch.is_hungry = true;
    save(keeper, &batch);
    job_move(keeper, &job, JOB_OPEN);
}

static int64_t unfinished(const struct batch *batch) {
    return batch->fed - batch->completed - batch->failed;
}

static void cancel_waiting_lines(struct keeper *keeper, const struct job *job) {
    struct buf ids = {0};
    struct job line;
    keeper->queue->ops->select(keeper->queue, SELECT_WAITING_LINES, job->id, &ids);
    IDS_EACH (id, ids)
        if (queue_find(keeper->queue, *id, &line) && line.status < JOB_RUNNING)
            job_cancel(keeper, &line);
    queue_release(keeper->queue, &ids);
}

/* What all batches together may still read in this round. */
struct ration {
    int64_t lines, bytes;
};

static bool is_spent(const struct ration *ration) {
    return ration->lines <= 0 || ration->bytes <= 0;
}

/* One line may always run, however long the project's queue is. */
static bool has_room(struct keeper *keeper, const struct job *job, const struct batch *batch,
                     struct fault *fault) {
    return jobs_have_room(keeper, lanes_at(&keeper->lanes, job->project), unfinished(batch) > 0, 0, fault);
}

/* Returns whether the file may have more. A bad line ends at once, so only good ones count against the
 * concurrency. */
static bool start_lines(struct keeper *keeper, struct job *job, struct batch *batch, struct ration *ration) {
    struct line_reader reader;
    struct form form;
    struct str text;
    bool has_more = batch->fed < batch->total;
    if (!has_more || unfinished(batch) >= batch->concurrency)
        return has_more;
    line_reader_open(&reader, keeper, batch);
    has_more = keeper->queue->ops->read_form(keeper->queue, job->id, &form);
    for (size_t i = 0; has_more && i < COUNT_OF(form.texts); i++)
        form.texts[i] = queue_keep(keeper->queue, form.texts[i]);
    while (has_more && unfinished(batch) < batch->concurrency) {
        int64_t offset = batch->offset;
        batch->is_hungry = is_spent(ration) || !has_room(keeper, job, batch, &(struct fault){0});
        if (batch->is_hungry || !(has_more = line_read(&reader, batch, &text)))
            break;
        ration->bytes -= batch->offset - offset;
        if (!text.at)
            continue;
        struct job line = line_add(keeper, job, batch, &form, text);
        batch->fed++;
        ration->lines--;
        if (job_has_ended(&line))
            count_line(keeper, job, batch, &line, STR(""));
    }
    line_reader_close(&reader);
    return has_more && batch->fed < batch->total;
}

static void end(struct keeper *keeper, struct job *job, const struct batch *batch) {
    bool is_whole = batch->fed == batch->total && !batch->cancelled_ms;
    if (!is_whole)
        job_set_reason(keeper, job, batch->cancelled_ms ? "cancelled" : "input_lost",
                       batch->cancelled_ms ? "The batch was cancelled."
                                           : "The batch's file could not be read to its end.");
    file_touch(keeper, batch->file);
    job_end(keeper, job, is_whole ? JOB_DONE : batch->cancelled_ms ? JOB_CANCELLED : JOB_FAILED, STR(""));
}

static void feed_batch(struct keeper *keeper, int64_t id, struct ration *ration) {
    struct job job;
    struct batch batch;
    struct fault fault;
    if (!batch_find(keeper, id, &batch) || !batch.is_hungry || !queue_find(keeper->queue, id, &job) ||
        job_has_ended(&job))
        return;
    if (batch.cancelled_ms) {
        cancel_waiting_lines(keeper, &job);
        if (!queue_find(keeper->queue, id, &job) || !batch_find(keeper, id, &batch))
            return;
    }
    if (!batch.cancelled_ms && batch.fed < batch.total && !has_room(keeper, &job, &batch, &fault)) {
        if (!job.reason.len) {
            job_set_reason(keeper, &job, fault_class_of(&fault)->code, fault.message);
            job_move(keeper, &job, JOB_OPEN);
        }
        return;
    }
    batch.is_hungry = false;
    bool has_more = !batch.cancelled_ms && start_lines(keeper, &job, &batch, ration);
    batch.is_hungry &= has_more;
    save(keeper, &batch);
    if (has_more || unfinished(&batch))
        job_move(keeper, &job, JOB_OPEN);
    else
        end(keeper, &job, &batch);
}

static bool feed(struct keeper *keeper) {
    struct ration ration = {MOST_FED, MOST_FED_BYTES};
    struct buf ids = {0};
    keeper->queue->ops->select(keeper->queue, SELECT_HUNGRY_BATCHES, 0, &ids);
    IDS_EACH (id, ids)
        if (!is_spent(&ration))
            feed_batch(keeper, *id, &ration);
    queue_release(keeper->queue, &ids);
    return is_spent(&ration);
}

const struct keeper_ops batch_ops = {on_line_moved, feed, files_prune, files_end_round};
