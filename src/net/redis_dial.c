/* Making a link's connection, in order: find the master, sign in, inspect it. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/secret.h"
#include "net/redis.h"

enum {
    OLDEST_VERSION = 7
};

const char *const redis_risk_names[] = {"maxmemory-policy", "appendonly", "appendfsync", NULL};

/* A master that was replaced answers as before until a sentinel reaches it, and only links that wait for
 * replicas notice. So the first to find the new one tells the rest. A process uses one Redis. */
static _Atomic uint64_t newest_master;

bool redis_is_astray(const struct redis *redis) {
    return redis->master && redis->master != newest_master;
}

static void note_master(struct redis *redis, struct redis_address address) {
    memcpy(&redis->master, digest_of(address.host).bytes, sizeof redis->master);
    newest_master = redis->master = redis->master << 16 | address.port;
}

static void sign_in(struct redis *redis, struct str user, struct str password) {
    if (user.len)
        REDIS_ASK(redis, "AUTH", user, password);
    else if (password.len)
        REDIS_ASK(redis, "AUTH", password);
}

/* Takes back a failure that leaves the connection in step, or is followed by another connection. */
static void excuse(struct redis *redis) {
    redis->failure[0] = '\0';
}

/* The address lasts as long as the replies. */
static struct redis_address ask_sentinels(struct redis *redis) {
    const struct redis_server *server = redis->server;
    ARRAY_EACH (sentinel, server->sentinels) {
        excuse(redis);
        redis_open_pipe(redis, *sentinel);
        sign_in(redis, server->sentinel_user, server->sentinel_password);
        const redisReply *master =
            REDIS_ASK(redis, "SENTINEL", STR("GET-MASTER-ADDR-BY-NAME"), server->address.host);
        if (master->elements == 2)
            return (struct redis_address){text_at(master, 0), (uint16_t)number_at(master, 1)};
        redis_fail(redis, "no sentinel knows a master \"%.*s\"", STR_SHOWN(server->address.host));
    }
    return (struct redis_address){0};
}

static struct str fact_of(struct str info, const char *name) {
    while (info.len) {
        struct str line = str_take_until(&info, '\n');
        if (str_equal(str_take_until(&line, ':'), str_from(name)))
            return str_trim(line);
    }
    return STR("");
}

static void weigh(struct redis *redis, enum redis_risk risk, struct str value, const char *loss,
                  const char *safe_value) {
    const char *name = redis_risk_names[risk];
    if (!redis->server->accepts[risk])
        redis_fail(redis, "its %s is %.*s, so %s. Set it to %s, or add %s to redis.accept in Weir's config",
                   name, STR_SHOWN(value), loss, safe_value, name);
}

/* With replicas, a write that this server has yet to sync is on another machine too. */
static void check_syncing(struct redis *redis) {
    if (redis->server->accepts[RISK_LATE_SYNC] || !redis_is_well(redis))
        return;
    struct str policy = text_at(REDIS_ASK(redis, "CONFIG", STR("GET"), STR("appendfsync")), 1);
    excuse(redis);
    if (!str_is_among(policy, redis->server->replicas ? "always everysec" : "always"))
        weigh(redis, RISK_LATE_SYNC, policy.len ? policy : STR("hidden from CONFIG GET"),
              "a power cut may lose jobs that were accepted", "always");
}

static void inspect(struct redis *redis) {
    redis_send(redis, STRS(STR("INFO")), NULL);
    struct str info = reply_text(redis_take(redis)), version = fact_of(info, "redis_version"),
               policy = fact_of(info, "maxmemory_policy");
    if (strtol(version.at, NULL, 10) < OLDEST_VERSION)
        redis_fail(redis, "its version is %.*s, and Weir needs %d or later", STR_SHOWN(version),
                   OLDEST_VERSION);
    if (!str_equal(fact_of(info, "role"), STR("master")))
        redis_fail(redis, "it is a replica or a sentinel, and not a master");
    if (!str_equal(policy, STR("noeviction")) && !str_equal(fact_of(info, "maxmemory"), STR("0")))
        weigh(redis, RISK_EVICTION, policy, "it may drop budgets and jobs when it is full", "noeviction");
    if (str_equal(fact_of(info, "aof_enabled"), STR("1")))
        check_syncing(redis);
    else
        weigh(redis, RISK_NO_LOG, STR("no"), "a restart would lose spending and jobs", "yes");
}

void redis_dial(struct redis *redis) {
    const struct redis_server *server = redis->server;
    struct redis_address address = server->sentinels.count ? ask_sentinels(redis) : server->address;
    if (redis_is_well(redis) && server->sentinels.count)
        note_master(redis, address);
    if (redis_is_well(redis))
        redis_open_pipe(redis, address);
    sign_in(redis, server->user, server->password);
    if (server->database)
        REDIS_ASK(redis, "SELECT", NUMERAL(server->database));
    inspect(redis);
}
