/* What is the same wherever jobs are kept. */
#include "store/queue.h"

void queue_close(struct queue *queue) {
    if (!queue)
        return;
    struct queue own = *queue;
    queue->ops->close(queue);
    arena_release(&own.texts);
    buf_release(&own.owners);
    map_release(&own.owners_by_name);
    arena_release(&own.owner_space);
}

bool queue_commit(struct queue *queue, struct fault *fault) {
    bool ok = queue->ops->commit(queue, fault);
    arena_release(&queue->texts);
    return ok;
}

struct str queue_keep(struct queue *queue, struct str text) {
    struct str kept = text.len ? arena_copy(&queue->texts, text) : STR("");
    if (!kept.at)
        queue_fail_for_memory(queue);
    return kept.at ? kept : STR("");
}

void queue_release(struct queue *queue, struct buf *buf) {
    if (buf->failure)
        queue_fail_for_memory(queue);
    buf_release(buf);
}

const struct owner *queue_owner_at(const struct queue *queue, int64_t id) {
    CHECK(id > 0 && id <= queue_owner_count(queue));
    return ((struct owner **)(void *)queue->owners.at)[id - 1];
}

static const struct owner *add_owner(struct queue *queue, struct str name, struct str project,
                                     struct str key) {
    const struct owner *parent = key.len ? queue_owner(queue, project, STR("")) : NULL;
    struct owner *owner = arena_alloc(&queue->owner_space, sizeof *owner);
    int64_t id = queue_owner_count(queue) + 1;
    name = arena_copy(&queue->owner_space, name);
    if ((key.len && !parent) || !owner || !name.at || !buf_reserve(&queue->owners, sizeof(void *)))
        return NULL;
    *owner = (struct owner){
        id, parent ? parent->id : id, {name.at, project.len}, str_after(name, project.len + 1)};
    if (!map_put(&queue->owners_by_name, name, owner))
        return NULL;
    if (queue->watcher && !queue->watcher->owner_made(queue->watcher, owner)) {
        map_take(&queue->owners_by_name, name);
        return NULL;
    }
    buf_append(&queue->owners, (struct str){(const char *)&owner, sizeof(void *)});
    return owner;
}

const struct owner *queue_owner(struct queue *queue, struct str project, struct str key) {
    struct buf name = {0};
    buf_append(&name, project);
    buf_append(&name, STR("\n"));
    buf_append(&name, key);
    const struct owner *owner = name.failure ? NULL : map_get(&queue->owners_by_name, buf_str(&name));
    if (!owner && (name.failure || !(owner = add_owner(queue, buf_str(&name), project, key))))
        queue_fail_for_memory(queue);
    buf_release(&name);
    return owner;
}

struct log_reading {
    int64_t after;
    size_t most_bytes;
    struct buf *out;
};

static bool take_piece(void *context, const struct log_piece *piece) {
    struct log_reading *reading = context;
    struct str events = piece->events;
    const char *end;
    for (int64_t seen = piece->last - piece->count;
         seen < reading->after && (end = str_find(events, STR("\n\n"))); seen++)
        events = str_between(end + 2, str_end(events));
    buf_append(reading->out, events);
    reading->after = piece->last;
    return reading->out->len < reading->most_bytes;
}

int64_t queue_read_log(struct queue *queue, int64_t id, enum channel channel, int64_t after,
                       size_t most_bytes, struct buf *out) {
    struct log_reading reading = {after, most_bytes, out};
    if (out->len < most_bytes)
        queue->ops->read_log(queue, id, channel, after, take_piece, &reading);
    return reading.after;
}
