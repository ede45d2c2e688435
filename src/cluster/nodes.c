/* Who is in the cluster. A node stays a member for as long as its teller renews its lease. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "cluster/internal.h"

enum {
    SEATS = 1 << ID_SEAT_BITS,
    PEER_WAIT_MS = 1000,
};

enum {
    JOINED_FORMAT,
    JOINED_IS_IMPORTING,
    JOINED_SEAT,
    JOINED_NOW_US,
    JOINED_SECRET,
};

static bool take_seats(struct shared *shared, const redisReply *reply, struct fault *fault) {
    const char *prefix = shared->cluster->settings->prefix.at;
    if (number_at(reply, JOINED_FORMAT) != CLUSTER_FORMAT)
        return FAIL(fault, FAULT_STORE, "what Redis has under \"%s\" was written by a newer Weir", prefix);
    if (number_at(reply, JOINED_IS_IMPORTING))
        return FAIL(
            fault, FAULT_STORE,
            "an import into \"%s\" has not finished. If it has stopped, run \"weir cluster import\" again",
            prefix);
    if (number_at(reply, JOINED_SEAT) < 0)
        return FAIL(fault, FAULT_STORE,
                    "a cluster may have %d threads in all, and this node's would be too many", SEATS);
    calendar_follow(number_at(reply, JOINED_NOW_US));
    shared->store.first_seat = number_at(reply, JOINED_SEAT);
    if (!shared->has_joined) {
        snprintf(shared->secret.text, sizeof shared->secret.text, "%.*s",
                 STR_SHOWN(text_at(reply, JOINED_SECRET)));
        shared->has_joined = true;
    }
    return true;
}

bool node_join(struct shared *shared, struct redis *redis, struct fault *fault) {
    const struct cluster *cluster = shared->cluster;
    struct words words = {0};
    WORDS_ADD(&words, cluster->node_name, NUMERAL(shared->store.settings.loop_count),
              NUMERAL(shared->has_joined ? shared->store.first_seat : -1), NUMERAL(SEATS),
              NUMERAL(cluster->settings->lease_ms), NUMERAL(CLUSTER_FORMAT), str_from(shared->secret.text));
    const redisReply *reply = redis_run(redis, join_script, cluster->head, &words);
    words_release(&words);
    bool ok = redis_is_well(redis) && take_seats(shared, reply, fault);
    return redis_check(redis, fault) && ok;
}

struct peer {
    struct key_text name;
    int64_t until_ms, seat, loops, directory;
};

/* Appends a struct peer for each member. */
static void list_nodes(struct shared *shared, struct buf *nodes) {
    struct redis *redis = &shared->redis;
    struct str admit = shared->cluster->admit;
    const redisReply *names = REDIS_ASK(redis, "SMEMBERS", KEY(admit, "nodes"));
    for (size_t i = 0; i < names->elements; i++)
        REDIS_SEND(redis, "HMGET", KEY(admit, "node:%.32s", text_at(names, i).at), STR("until"), STR("seat"),
                   STR("loops"), STR("directory"));
    for (size_t i = 0; i < names->elements; i++) {
        const redisReply *fields = redis_take(redis);
        struct peer node = {
            {""}, number_at(fields, 0), number_at(fields, 1), number_at(fields, 2), number_at(fields, 3)};
        key_format(&node.name, STR(""), "%.32s", text_at(names, i).at);
        if (redis_is_well(redis))
            buf_append(nodes, BYTES_OF(node));
    }
}

#define NODES_EACH(node, nodes)                          \
    for (const struct peer *(node) = (void *)(nodes).at; \
         (node) && (const char *)(node) < (nodes).at + (nodes).len; (node)++)

/* The node was read before the ledger was filled, and the script sees to it that it has done nothing since.
 */
static bool reap(struct shared *shared, const struct peer *node, struct fault *fault) {
    struct redis *redis = &shared->redis;
    struct buf orphans = {0};
    struct words words = {0};
    if (!store_ledger(&shared->store, fault))
        return false;
    const redisReply *holds = REDIS_ASK(redis, "HVALS", KEY(shared->cluster->admit, "holds"));
    for (size_t i = 0; i < holds->elements; i++) {
        struct str rest = text_at(holds, i), record;
        struct entry hold;
        if (record_take(&rest, &record) && record_decode(record, &hold, &rest) &&
            (uint64_t)(id_seat(hold.id) - node->seat) < (uint64_t)node->loops)
            buf_append(&orphans, text_at(holds, i));
    }
    WORDS_ADD(&words, str_from(node->name.text), NUMERAL(node->until_ms), buf_str(&orphans));
    if (orphans.failure)
        redis_fail(redis, "out of memory");
    if (reply_number(redis_run(redis, reap_script, shared->cluster->head, &words)) && orphans.len)
        LOG(LOG_WARN,
            "the node %s is gone. What it held counts against budgets as unsettled, until it comes back or "
            "you "
            "run: weir spend --resolve estimate (or void)",
            node->name.text);
    buf_release(&orphans);
    words_release(&words);
    return redis_check(redis, fault);
}

/* After Redis has been away, every lease has lapsed. The living get a moment to renew theirs. */
bool nodes_reap(struct shared *shared, struct fault *fault) {
    struct redis *redis = &shared->redis;
    struct buf nodes = {0};
    list_nodes(shared, &nodes);
    bool ok = redis_check(redis, fault);
    if (redis_has_settled(redis, shared->cluster->settings->lease_ms))
        NODES_EACH (node, nodes)
            ok = ok && (node->until_ms >= calendar_now_us() / 1000 || reap(shared, node, fault));
    buf_release(&nodes);
    return ok;
}

void node_leave(struct shared *shared) {
    struct buf nodes = {0};
    struct fault fault;
    bool ok = teller_await(shared, NULL, &fault);
    ok = ok && teller_await(shared, NULL, &fault); /* for the voids that the first answer led to */
    if (ok)
        list_nodes(shared, &nodes);
    NODES_EACH (node, nodes)
        if (str_equal(str_from(node->name.text), shared->cluster->node_name))
            reap(shared, node, &fault);
    buf_release(&nodes);
    if (!ok && (shared->teller.sent->settlements.len || shared->teller.open->settlements.len))
        LOG(LOG_ERROR,
            "some settlements may not have been stored, and their holds will then be unsettled: %s",
            fault.message);
}

/* It catches up meanwhile, as a peer may be waiting for this node in turn. */
void nodes_await(struct store *store) {
    struct shared *shared = shared_of(store);
    int64_t version = shared->teller.directory, until_ms = steady_now_ms() + PEER_WAIT_MS;
    for (bool is_awaited = true; is_awaited && steady_now_ms() < until_ms;) {
        struct buf nodes = {0};
        list_nodes(shared, &nodes);
        is_awaited = false;
        NODES_EACH (node, nodes)
            is_awaited |=
                node->loops && node->directory < version && node->until_ms > calendar_now_us() / 1000;
        buf_release(&nodes);
        if (!redis_check(&shared->redis, &(struct fault){0}) || !store_catch_up(store, &(struct fault){0}))
            return;
        uv_sleep(is_awaited);
    }
}
