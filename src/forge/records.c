#include "forge/records.h"

#define SUPERSEDED "superseded"

struct sibling {
    struct push_record push;
    bool is_unfinished, is_superseded;
};

/* The pushes to one pull request. */
struct siblings {
    struct sibling *at;
    size_t count;
};

/* They last until the commit. */
static struct siblings read_siblings(struct queue *queue, const struct push_record *like) {
    struct buf ids = {0};
    struct job job;
    queue->annex->select_pushes(queue, like, &ids);
    struct siblings siblings = {
        .at = arena_alloc(&queue->texts, (ids.len / sizeof(int64_t) + 1) * sizeof(struct sibling))};
    if (!siblings.at)
        queue_fail_for_memory(queue);
    IDS_EACH (id, ids) {
        struct sibling *sibling = siblings.at ? &siblings.at[siblings.count] : NULL;
        if (!sibling || !queue->annex->find_push(queue, *id, &sibling->push) || !queue_find(queue, *id, &job))
            continue;
        sibling->is_unfinished = !job_has_ended(&job);
        sibling->is_superseded = str_find(job.reason, STR("\"code\":\"" SUPERSEDED "\""));
        siblings.count++;
    }
    queue_release(queue, &ids);
    return siblings;
}

static struct push_record record_of(struct str forge, const struct push *push, int64_t job_id) {
    return (struct push_record){.job = job_id,
                                .number = push->number,
                                .updated_s = push->updated_s,
                                .forge = forge,
                                .repository = str_from(push->repository),
                                .head = str_from(push->head.text)};
}

static bool find_push(struct keeper *keeper, int64_t job_id, struct push_record *push) {
    return keeper->queue->annex->find_push(keeper->queue, job_id, push);
}

static void save_push(struct keeper *keeper, const struct push_record *push) {
    keeper->queue->annex->save_push(keeper->queue, push);
}

int64_t pushes_find(struct keeper *keeper, struct str forge, const struct push *push, bool *is_same) {
    struct push_record sought = record_of(forge, push, 0);
    struct siblings siblings = read_siblings(keeper->queue, &sought);
    int64_t latest_us = 0, same = 0, later = 0;
    ARRAY_EACH (each, siblings)
        latest_us = MAX(latest_us, each->push.confirmed_us);
    ARRAY_EACH (each, siblings) {
        const struct push_record *known = &each->push;
        if (each->is_superseded)
            continue;
        if (known->updated_s > sought.updated_s)
            later = MAX(later, known->job);
        else if (known->updated_s == sought.updated_s && str_equal(known->head, sought.head) &&
                 (!known->confirmed_us || known->confirmed_us == latest_us))
            same = MAX(same, known->job);
    }
    *is_same = same;
    return same ? same : later;
}

void push_supersede(struct keeper *keeper, int64_t job_id) {
    struct job job;
    if (queue_find(keeper->queue, job_id, &job))
        job_cancel_for(keeper, &job, SUPERSEDED, "The pull request has been pushed to again, or is closed.");
}

void pushes_add(struct keeper *keeper, struct str forge, const struct push *push, int64_t job_id) {
    struct push_record added = record_of(forge, push, job_id);
    struct siblings siblings = read_siblings(keeper->queue, &added);
    save_push(keeper, &added);
    ARRAY_EACH (each, siblings)
        if (each->is_unfinished && each->push.updated_s < added.updated_s)
            push_supersede(keeper, each->push.job);
}

static bool asked_later(const struct push_record *a, const struct push_record *b) {
    return a->confirmed_us != b->confirmed_us ? a->confirmed_us > b->confirmed_us : a->job > b->job;
}

void pushes_confirm(struct keeper *keeper, int64_t job_id, int64_t asked_us) {
    struct push_record confirmed;
    if (!find_push(keeper, job_id, &confirmed))
        return;
    confirmed.confirmed_us = asked_us;
    save_push(keeper, &confirmed);
    struct siblings siblings = read_siblings(keeper->queue, &confirmed);
    const struct push_record *last = NULL;
    ARRAY_EACH (each, siblings)
        if (each->is_unfinished && (!last || asked_later(&each->push, last)))
            last = &each->push;
    ARRAY_EACH (each, siblings)
        if (each->is_unfinished && each->push.confirmed_us && &each->push != last)
            push_supersede(keeper, each->push.job);
}

/* The result goes where the job's will, which no one reads before the job has ended. */
void push_save(struct keeper *keeper, int64_t job_id, const struct checkpoint *checkpoint) {
    struct push_record push;
    keeper->queue->ops->set_result(keeper->queue, job_id, checkpoint->result);
    if (!find_push(keeper, job_id, &push))
        return;
    push.reason = checkpoint->reason;
    push.places = checkpoint->places;
    save_push(keeper, &push);
}

struct checkpoint push_load(struct keeper *keeper, int64_t job_id) {
    struct str result = queue_keep(keeper->queue, queue_result(keeper->queue, job_id));
    struct push_record push;
    return result.len && find_push(keeper, job_id, &push)
               ? (struct checkpoint){result, push.reason, push.places}
               : (struct checkpoint){.result = result};
}

int64_t push_begin_write(struct keeper *keeper, int64_t job_id, const struct forge *forge) {
    struct queue *queue = keeper->queue;
    struct push_record push;
    struct forge_pace pace = queue->annex->read_pace(queue, forge->name);
    int64_t turn_ms = MAX(pace.next_write_ms, keeper->now_ms);
    pace.next_write_ms = turn_ms + forge->write_interval_ms;
    queue->annex->save_pace(queue, forge->name, pace);
    if (find_push(keeper, job_id, &push)) {
        push.writing_ms = turn_ms;
        save_push(keeper, &push);
    }
    return turn_ms;
}

void push_end_write(struct keeper *keeper, int64_t job_id, int64_t turn_ms, int64_t doubted_ms) {
    struct push_record push;
    if (!find_push(keeper, job_id, &push) || push.writing_ms != turn_ms)
        return;
    push.writing_ms = doubted_ms;
    save_push(keeper, &push);
}

int64_t push_doubted_ms(struct keeper *keeper, int64_t job_id) {
    struct push_record push;
    struct siblings siblings =
        find_push(keeper, job_id, &push) ? read_siblings(keeper->queue, &push) : (struct siblings){0};
    int64_t doubted_ms = 0;
    ARRAY_EACH (each, siblings)
        doubted_ms = MAX(doubted_ms, each->push.writing_ms);
    return doubted_ms;
}

void forge_rest(struct keeper *keeper, struct str forge, int64_t until_ms) {
    struct forge_pace pace = keeper->queue->annex->read_pace(keeper->queue, forge);
    pace.rests_until_ms = MAX(pace.rests_until_ms, until_ms);
    keeper->queue->annex->save_pace(keeper->queue, forge, pace);
}

int64_t forge_rests_until_ms(struct keeper *keeper, struct str forge) {
    return keeper->queue->annex->read_pace(keeper->queue, forge).rests_until_ms;
}
