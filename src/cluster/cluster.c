/* A node's name, and its thread that listens for news. */
#include "cluster/cluster.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "store/internal.h"
#include <endian.h>

enum {
    NODE_BITS = 48,
    NODE_DIGITS = NODE_BITS / 4,
    DEAF_LOOK_MS = 5000,
    LISTEN_MS = 50,
    PING_EVERY_MS = 1000,
};

struct str key_format(struct key_text *space, struct str start, const char *format, ...) {
    size_t room = sizeof space->text - start.len;
    va_list arguments;
    va_start(arguments, format);
    size_t len = (size_t)vsnprintf(mempcpy(space->text, start.at, start.len), room, format, arguments);
    va_end(arguments);
    CHECK(len < room);
    return (struct str){space->text, start.len + len};
}

uint64_t tag_of(struct str name) {
    uint64_t tag;
    memcpy(&tag, digest_of(name).bytes, sizeof tag);
    return be64toh(tag);
}

struct str project_start(struct key_text *space, const struct cluster *cluster, uint64_t tag) {
    return key_format(space, cluster->settings->prefix, ":{%016" PRIx64 "}:", tag);
}

struct cluster *cluster_new(const struct config_redis *settings, struct fault *fault) {
    uint64_t random;
    struct cluster *cluster = getentropy(&random, sizeof random) == 0 ? malloc(sizeof *cluster) : NULL;
    if (!cluster) {
        fault_set(fault, FAULT_SETUP, NULL, "cannot name this node: %s", strerror(errno));
        return NULL;
    }
    *cluster = (struct cluster){settings, (int64_t)(random >> (64 - NODE_BITS)) | 1,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    cluster->node_name = key_format(&cluster->texts[0], STR(""), "%0*" PRIx64, NODE_DIGITS, cluster->node);
    /* Channels, unlike keys, are the same in all of a server's databases. */
    cluster->channel =
        key_format(&cluster->texts[1], settings->prefix, ":news:%" PRId64, settings->server.database);
    cluster->admit = key_format(&cluster->texts[2], settings->prefix, ":{admit}:");
    cluster->head = key_format(&cluster->texts[3], cluster->admit, "head");
    return cluster;
}

void cluster_free(struct cluster *cluster) {
    if (!cluster)
        return;
    cluster->is_closing = true;
    if (cluster->has_listener)
        pthread_join(cluster->listener, NULL);
    free(cluster);
}

void cluster_hear(struct cluster *cluster, enum news kind, struct hearing hearing) {
    pthread_mutex_lock(&cluster->lock);
    cluster->hearings[kind] = hearing;
    pthread_mutex_unlock(&cluster->lock);
}

void news_begin(const struct cluster *cluster, enum news kind, struct buf *message) {
    buf_append(message, cluster->node_name);
    buf_append(message, BYTES_OF((char){(char)kind}));
}

static void pass_on(struct cluster *cluster, size_t kind, struct str message) {
    pthread_mutex_lock(&cluster->lock);
    if (kind < NEWS_KINDS && cluster->hearings[kind].hear)
        cluster->hearings[kind].hear(cluster->hearings[kind].context, message);
    pthread_mutex_unlock(&cluster->lock);
}

static void take_reply(struct cluster *cluster, const redisReply *reply) {
    struct str type = text_at(reply, 0), message = text_at(reply, 2);
    cluster->has_subscribed = true;
    for (size_t kind = 0; kind < NEWS_KINDS && str_equal(type, STR("subscribe")); kind++)
        pass_on(cluster, kind, STR(""));
    if (str_equal(type, STR("message")) && message.len > NODE_DIGITS + 1 &&
        !str_starts_with(message, cluster->node_name))
        pass_on(cluster, (unsigned char)message.at[NODE_DIGITS], str_after(message, NODE_DIGITS + 1));
}

/* Until the link fails or falls silent. */
static void listen_once(struct cluster *cluster, struct redis *redis) {
    int64_t heard_ms = steady_now_ms(), pinged_ms = heard_ms;
    REDIS_SEND(redis, "SUBSCRIBE", cluster->channel);
    while (redis_is_well(redis) && !cluster->is_closing) {
        const redisReply *reply = redis_listen(redis, LISTEN_MS);
        int64_t now_ms = steady_now_ms();
        if (reply) {
            heard_ms = now_ms;
            take_reply(cluster, reply);
            redis_forget(redis);
        } else if (now_ms - heard_ms > PING_EVERY_MS + redis->server->timeout_ms) {
            redis_fail(redis, "it is silent");
        } else if (now_ms - MAX(heard_ms, pinged_ms) > PING_EVERY_MS) {
            pinged_ms = now_ms;
            REDIS_SEND(redis, "PING", STR(""));
        }
    }
}

/* While no news can come, everyone is told now and then that some was missed, and so looks for itself. */
static void *run_listener(void *context) {
    struct cluster *cluster = context;
    struct redis redis;
    struct fault fault;
    redis_init(&redis, &cluster->settings->server);
    for (int64_t told_ms = steady_now_ms(); !cluster->is_closing;) {
        listen_once(cluster, &redis);
        if (redis_check(&redis, &fault))
            continue;
        if (steady_now_ms() - told_ms >= DEAF_LOOK_MS) {
            told_ms = steady_now_ms();
            LOG(LOG_WARN, "other nodes cannot be heard: %s", fault.message);
            for (size_t kind = 0; kind < NEWS_KINDS; kind++)
                pass_on(cluster, kind, STR(""));
        }
        uv_sleep(LISTEN_MS);
    }
    redis_fini(&redis);
    return NULL;
}

/* Redis gives a user no channels unless it is told to. */
static bool check_channel(struct cluster *cluster, struct fault *fault) {
    struct redis redis;
    redis_init(&redis, &cluster->settings->server);
    REDIS_ASK(&redis, "PUBLISH", cluster->channel, STR(""));
    REDIS_ASK(&redis, "SUBSCRIBE", cluster->channel);
    bool ok = redis_check(&redis, fault);
    redis_fini(&redis);
    return ok;
}

/* It waits, or a node could serve before it can hear of a provider's cooldown. */
bool cluster_listen(struct cluster *cluster, struct fault *fault) {
    cluster->has_listener =
        check_channel(cluster, fault) && thread_start(&cluster->listener, run_listener, cluster, fault);
    int64_t until_ms = steady_now_ms() + cluster->settings->server.timeout_ms;
    while (cluster->has_listener && !cluster->has_subscribed && steady_now_ms() < until_ms)
        uv_sleep(1);
    return cluster->has_listener;
}
