/* One thread's link to Redis or Valkey. It connects when it is first used, and again after a failure, with
 * backoff. As with SQLite, failure is sticky: later steps do nothing and give nil, until redis_check. */
#ifndef WEIR_NET_REDIS_H
#define WEIR_NET_REDIS_H

#include <hiredis/hiredis.h>

#include "net/pipe.h"
#include "wire/resp.h"

/* Settings of the server that could lose what Weir stores. */
enum redis_risk {
    RISK_EVICTION,
    RISK_NO_LOG,
    RISK_LATE_SYNC,
    RISKS,
};

/* As the server names them. Indexed by risk, and ended by NULL. */
extern const char *const redis_risk_names[];

struct redis_address {
    struct str host;
    uint16_t port;
};

/* How to reach it. All links share this, and it does not change. */
struct redis_server {
    struct redis_address address; /* with sentinels, its host is the master's name */
    ARRAY_OF(struct redis_address) sentinels;
    struct str user, password, sentinel_user, sentinel_password;
    int64_t database;
    SSL_CTX *tls; /* NULL for none */
    int64_t timeout_ms;
    int64_t replicas; /* that must have a write before it counts */
    bool accepts[RISKS];
};

enum {
    REDIS_MOST_SCRIPTS = 16
};

struct redis {
    const struct redis_server *server;
    struct pipe pipe;
    redisReader *reader;
    struct buf out, replies; /* the second has pointers */
    size_t awaited;
    bool is_idle;      /* since it was last checked */
    char failure[400]; /* empty while all is well */

    uint64_t master;      /* stands for the address that sentinels gave it */
    uint64_t connections; /* that it has made */
    int64_t connected_ms; /* when it made the last, by the steady clock, as is the next */
    int64_t retry_ms, backoff_ms;
    char last_failure[400]; /* to connect */
    struct redis_script {
        const char *source;
        char digest[40];
    } scripts[REDIS_MOST_SCRIPTS];
};

void redis_init(struct redis *redis, const struct redis_server *server);
/* It does nothing to zeros. */
void redis_fini(struct redis *redis);

/* Connects now, if it must or the server has hung up on it, and says whether all is well. */
bool redis_connect(struct redis *redis);

/* Whether it has been connected for so long that others, who lost the server when it did, have had time to
 * come back and renew a lease of this length. */
bool redis_has_settled(const struct redis *redis, int64_t lease_ms);

/* Queues a command, which leaves when a reply is next taken. `more` may be NULL. */
void redis_send(struct redis *redis, const struct str *first, size_t count, const struct words *more);

/* The next reply, which lasts until redis_forget or redis_check. An error is a failure. */
const redisReply *redis_take(struct redis *redis);

#define REDIS_SEND(redis, verb, ...) redis_send(redis, STRS(STR(verb), __VA_ARGS__), NULL)
#define REDIS_ASK(redis, verb, ...) (REDIS_SEND(redis, verb, __VA_ARGS__), redis_take(redis))

/* The rest need every earlier reply to have been taken. */

/* Runs a script with one key, loading it if the server lacks it. `source` must last as long as the link. */
const redisReply *redis_run(struct redis *redis, const char *source, struct str key,
                            const struct words *words);

/* Fails unless enough replicas have all that this link has written. */
void redis_replicate(struct redis *redis);

/* For a subscriber: a message, or NULL if none has come in time. */
const redisReply *redis_listen(struct redis *redis, int wait_ms);

void redis_fail(struct redis *redis, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool redis_is_well(const struct redis *redis) {
    return !redis->failure[0];
}

/* Frees the replies. */
void redis_forget(struct redis *redis);

/* The same; and it reports and forgets a failure, after which the link connects anew. */
bool redis_check(struct redis *redis, struct fault *fault);

/* Nil, if there is no such element. */
const redisReply *reply_at(const redisReply *reply, size_t index);

static inline struct str reply_text(const redisReply *reply) {
    return reply->str ? (struct str){reply->str, reply->len} : STR("");
}

/* Of an integer or of its text; otherwise 0. */
int64_t reply_number(const redisReply *reply);

static inline struct str text_at(const redisReply *reply, size_t index) {
    return reply_text(reply_at(reply, index));
}

static inline int64_t number_at(const redisReply *reply, size_t index) {
    return reply_number(reply_at(reply, index));
}

/* For the link's own files. */

/* Finds the master, signs in, and checks that it is fit to keep Weir's data. */
void redis_dial(struct redis *redis);

/* Whether another link has since been sent to another master. */
bool redis_is_astray(const struct redis *redis);
void redis_open_pipe(struct redis *redis, struct redis_address address);
void redis_hang_up(struct redis *redis);

#endif
