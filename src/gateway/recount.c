#include "gateway/recount.h"

#include <stdlib.h>

enum {
    MOST_REPLY_BYTES = 64 * 1024
};

struct recount {
    struct fetch fetch;
    struct station *station;
    const struct dialect *dialect;
    void (*done)(void *context, int64_t tokens);
    void *context;
    struct buf head, body, reply;
    int status;
};

static struct recount *recount_of(struct fetch *fetch) {
    return CONTAINER_OF(fetch, struct recount, fetch);
}

bool passage_can_be_recounted(const struct passage *passage) {
    return passage->target->upstream->provider->counts_tokens && passage->dialect->paths[ACTION_COUNT].len;
}

void recount_cancel(struct recount *recount) {
    fetch_cancel(&recount->fetch);
    buf_release(&recount->head);
    buf_release(&recount->body);
    buf_release(&recount->reply);
    free(recount);
}

static void finish(struct recount *recount, int64_t tokens) {
    struct recount ended = *recount;
    recount_cancel(recount);
    ended.done(ended.context, tokens);
}

static void on_head(struct fetch *fetch, const struct reply_head *reply) {
    recount_of(fetch)->status = reply->status;
}

static void on_body(struct fetch *fetch, struct str bytes) {
    buf_append(&recount_of(fetch)->reply, bytes);
}

static void on_complete(struct fetch *fetch) {
    struct recount *recount = recount_of(fetch);
    const struct json *reply = json_read(recount->station->loop->json, buf_str(&recount->reply),
                                         JSON_REPLY_LIMITS, &(struct fault){0});
    finish(recount,
           recount->status == 200 ? count_of(json_member(reply, str_from(recount->dialect->count_name))) : 0);
}

static void on_failed(struct fetch *fetch, const struct fault *fault) {
    (void)fault;
    finish(recount_of(fetch), 0);
}

struct recount *recount_start(const struct passage *passage, const struct asking *asking,
                              struct station *station, struct pool *pool,
                              void (*done)(void *context, int64_t tokens), void *context) {
    static const struct fetch_ops ops = {on_head, on_body, on_complete, on_failed};
    const struct json *tree = json_read(station->loop->json, passage->request->body,
                                        (struct json_limits){SIZE_MAX, SIZE_MAX}, &(struct fault){0});
    struct recount *recount = tree ? malloc(sizeof *recount) : NULL;
    if (!recount)
        return NULL;
    *recount = (struct recount){{.ops = &ops, .piece_count = 2},
                                station,
                                passage->dialect,
                                done,
                                context,
                                .body.quota = station->gateway->site.requests,
                                .reply.ceiling = MOST_REPLY_BYTES};
    dialect_write_count(passage->dialect, tree, passage_quoted_model(passage), &recount->body);
    passage_write_head(passage, asking, ACTION_COUNT, recount->body.len, &recount->head);
    if (recount->body.failure || recount->head.failure) {
        recount_cancel(recount);
        return NULL;
    }
    recount->fetch.pieces[0] = buf_str(&recount->head);
    recount->fetch.pieces[1] = buf_str(&recount->body);
    fetch_start(&recount->fetch, pool);
    return recount;
}
