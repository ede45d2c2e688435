#include "net/redis.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/loop.h"

enum {
    FIRST_BACKOFF_MS = 20,
    LONGEST_BACKOFF_MS = 500,
    READ_BYTES = 64 * 1024,
    KEPT_OUT_BYTES = 256 * 1024,
};

static const redisReply nil = {.type = REDIS_REPLY_NIL};

const redisReply *reply_at(const redisReply *reply, size_t index) {
    return index < reply->elements ? reply->element[index] : &nil;
}

int64_t reply_number(const redisReply *reply) {
    return reply->str ? strtoll(reply->str, NULL, 10) : reply->integer;
}

void redis_init(struct redis *redis, const struct redis_server *server) {
    *redis = (struct redis){server, .pipe.fd = -1};
}

void redis_hang_up(struct redis *redis) {
    pipe_close(&redis->pipe);
    if (redis->reader)
        redisReaderFree(redis->reader);
    redis->reader = NULL;
    redis->awaited = 0;
    buf_release(&redis->out);
}

void redis_fini(struct redis *redis) {
    if (!redis->server)
        return;
    redis_hang_up(redis);
    redis_forget(redis);
    buf_release(&redis->replies);
}

void redis_fail(struct redis *redis, const char *format, ...) {
    if (!redis_is_well(redis))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(redis->failure, sizeof redis->failure, format, arguments);
    va_end(arguments);
}

void redis_open_pipe(struct redis *redis, struct redis_address address) {
    const struct redis_server *server = redis->server;
    redis_hang_up(redis);
    const char *problem =
        pipe_open(&redis->pipe, address.host, address.port, server->tls, server->timeout_ms);
    if (problem)
        redis_fail(redis, "%.*s:%u: %s", STR_SHOWN(address.host), address.port, problem);
    else if (!(redis->reader = redisReaderCreate()))
        redis_fail(redis, "out of memory");
}

bool redis_connect(struct redis *redis) {
    /* Input can only be the server hanging up. */
    if (redis->is_idle && (redis_is_astray(redis) || pipe_has_input(&redis->pipe, 0)))
        redis_hang_up(redis);
    redis->is_idle = false;
    if (redis->reader || !redis_is_well(redis))
        return redis_is_well(redis);
    if (steady_now_ms() < redis->retry_ms) {
        redis_fail(redis, "%s", redis->last_failure);
        return false;
    }
    redis_dial(redis);
    if (redis_is_well(redis)) {
        redis->connections++;
        redis->connected_ms = steady_now_ms();
        redis->backoff_ms = 0;
        return true;
    }
    memcpy(redis->last_failure, redis->failure, sizeof redis->failure);
    redis->backoff_ms = MIN(MAX(2 * redis->backoff_ms, FIRST_BACKOFF_MS), LONGEST_BACKOFF_MS);
    redis->retry_ms = steady_now_ms() + redis->backoff_ms;
    return false;
}

bool redis_has_settled(const struct redis *redis, int64_t lease_ms) {
    return redis->reader && steady_now_ms() - redis->connected_ms >=
                                MIN(lease_ms, redis->server->timeout_ms + 2 * LONGEST_BACKOFF_MS);
}

void redis_send(struct redis *redis, const struct str *first, size_t count, const struct words *more) {
    if (!redis_connect(redis))
        return;
    resp_write(&redis->out, first, count, more);
    redis->awaited++;
}

static void flush(struct redis *redis) {
    const char *problem =
        redis->out.failure ? "out of memory" : pipe_write(&redis->pipe, buf_str(&redis->out));
    if (problem)
        redis_fail(redis, "%s", problem);
    redis->out.len = 0;
    if (redis->out.capacity > KEPT_OUT_BYTES)
        buf_release(&redis->out);
}

static void read_more(struct redis *redis) {
    char space[READ_BYTES];
    size_t len = sizeof space;
    const char *problem = pipe_read(&redis->pipe, space, &len);
    if (problem || redisReaderFeed(redis->reader, space, len) != REDIS_OK)
        redis_fail(redis, "%s", problem ? problem : "out of memory");
}

/* NULL if no whole one has come. */
static const redisReply *parse_reply(struct redis *redis) {
    void *reply = NULL;
    if (!buf_reserve(&redis->replies, sizeof reply))
        redis_fail(redis, "out of memory");
    else if (redisReaderGetReply(redis->reader, &reply) != REDIS_OK)
        redis_fail(redis, "it does not speak as Redis does");
    if (reply)
        buf_append(&redis->replies, BYTES_OF(reply));
    return reply;
}

static const redisReply *take_even_error(struct redis *redis) {
    const redisReply *reply = NULL;
    if (redis_is_well(redis)) {
        CHECK(redis->awaited);
        redis->awaited--;
        flush(redis);
    }
    while (redis_is_well(redis) && !(reply = parse_reply(redis)) && redis_is_well(redis))
        read_more(redis);
    return reply ? reply : &nil;
}

static const redisReply *unless_error(struct redis *redis, const redisReply *reply) {
    if (reply->type != REDIS_REPLY_ERROR)
        return reply;
    redis_fail(redis, "%s", reply->str);
    return &nil;
}

const redisReply *redis_take(struct redis *redis) {
    return unless_error(redis, take_even_error(redis));
}

const redisReply *redis_listen(struct redis *redis, int wait_ms) {
    const redisReply *reply = NULL;
    if (redis_is_astray(redis))
        redis_fail(redis, "it is no longer the master");
    if (redis_is_well(redis))
        flush(redis);
    while (redis_is_well(redis) && !(reply = parse_reply(redis)) && redis_is_well(redis) &&
           pipe_has_input(&redis->pipe, wait_ms))
        read_more(redis);
    redis->awaited = 0;
    return reply ? unless_error(redis, reply) : NULL;
}

static void load_script(struct redis *redis, struct redis_script *script, const char *source) {
    struct str digest = reply_text(REDIS_ASK(redis, "SCRIPT", STR("LOAD"), str_from(source)));
    if (digest.len != sizeof script->digest)
        return;
    script->source = source;
    memcpy(script->digest, digest.at, digest.len);
}

static const redisReply *run_loaded(struct redis *redis, const struct redis_script *script, struct str key,
                                    const struct words *words) {
    redis_send(redis, STRS(STR("EVALSHA"), BYTES_OF(script->digest), STR("1"), key), words);
    return take_even_error(redis);
}

const redisReply *redis_run(struct redis *redis, const char *source, struct str key,
                            const struct words *words) {
    struct redis_script *script = redis->scripts;
    while (script->source && script->source != source)
        CHECK(++script < redis->scripts + REDIS_MOST_SCRIPTS);
    if (!script->source)
        load_script(redis, script, source);
    const redisReply *reply = run_loaded(redis, script, key, words);
    if (reply->type == REDIS_REPLY_ERROR && str_starts_with(reply_text(reply), STR("NOSCRIPT"))) {
        load_script(redis, script, source);
        reply = run_loaded(redis, script, key, words);
    }
    return unless_error(redis, reply);
}

void redis_replicate(struct redis *redis) {
    const struct redis_server *server = redis->server;
    if (!server->replicas)
        return;
    int64_t count =
        reply_number(REDIS_ASK(redis, "WAIT", NUMERAL(server->replicas), NUMERAL(server->timeout_ms / 2)));
    if (count < server->replicas)
        redis_fail(redis, "%" PRId64 " of its replicas took a write in time, and redis.replicas is %" PRId64,
                   count, server->replicas);
}

void redis_forget(struct redis *redis) {
    void **replies = (void *)redis->replies.at;
    for (size_t i = 0; i < redis->replies.len / sizeof *replies; i++)
        freeReplyObject(replies[i]);
    redis->replies.len = 0;
    redis->replies.failure = BUF_OK;
}

bool redis_check(struct redis *redis, struct fault *fault) {
    redis_forget(redis);
    redis->is_idle = redis_is_well(redis) && redis->reader;
    if (redis_is_well(redis))
        return true;
    fault_set(fault, FAULT_STORE, NULL, "cannot use Redis: %s", redis->failure);
    redis->failure[0] = '\0';
    redis_hang_up(redis);
    return false;
}
