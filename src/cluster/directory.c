/* The directory in Redis: a hash of rows, and the version at which each last changed. */
#include "base/log.h"
#include "cluster/internal.h"

/* A row's name starts with one of these. */
#define LISTING 'l'
#define SECRET 's'

static struct redis_directory *directory_of(struct directory *directory) {
    return CONTAINER_OF(directory, struct redis_directory, base);
}

struct known_row {
    struct str name, ended; /* the second is the row that would remove or revoke it */
    bool is_in_force;
};

void redis_directory_fini(struct redis_directory *directory) {
    words_release(&directory->changes.words);
    map_release(&directory->known);
    arena_release(&directory->known_space);
}

static void remember(struct redis_directory *directory, struct str name, struct str row) {
    struct arena *space = &directory->known_space;
    struct str texts[3];
    struct buf ended = {0};
    int64_t number;
    if (!pack_read(row, &number, 1, texts, COUNT_OF(texts)))
        return;
    struct known_row *known = map_find_or_add(&directory->known, space, name, sizeof *known);
    if (known && !known->ended.at && (known->name = arena_copy(space, name)).at) {
        pack_write(&ended, &(int64_t){SECRET_REVOKED}, 1, STRS(texts[0], texts[1], STR("")));
        known->ended = arena_keep(space, &ended);
    }
    if (known && known->ended.at)
        known->is_in_force = name.at[0] == LISTING ? texts[2].len > 0 : number != SECRET_REVOKED;
    else
        redis_fail(directory->redis, "out of memory");
}

/* A key that only some nodes knew of could not be revoked through the others, so it ends on all. */
static void end_lost_rows(struct redis_directory *directory, struct buf *rows) {
    size_t count = 0;
    MAP_EACH (struct known_row, known, &directory->known)
        if (known->is_in_force)
            REDIS_SEND(directory->redis, "HEXISTS", KEY(directory->cluster->admit, "directory"), known->name);
    MAP_EACH (struct known_row, known, &directory->known) {
        if (known->is_in_force && !reply_number(redis_take(directory->redis))) {
            buf_append(rows, BYTES_OF(((struct str[]){known->name, known->ended})));
            count += known->name.at[0] == LISTING;
        }
    }
    if (rows->failure)
        redis_fail(directory->redis, "out of memory");
    if (count && redis_is_well(directory->redis))
        LOG(LOG_ERROR, "Redis has lost %zu of the projects and keys that were made through the API", count);
}

static bool take_row(struct directory_reader reader, struct str name, struct str row, struct fault *fault) {
    struct str texts[3];
    int64_t number;
    if (!pack_read(row, &number, 1, texts, COUNT_OF(texts)))
        return FAIL(fault, FAULT_STORE, "a row of the directory in Redis is missing or malformed");
    if (name.at[0] == LISTING)
        return reader.listing(reader.context, &(struct listing){texts[0], texts[1], texts[2], number}, fault);
    struct listed_secret secret = {.project = texts[0], .key = texts[1], .ends_ms = number};
    memcpy(&secret.digest, name.at + 1, MIN(name.len - 1, sizeof secret.digest));
    return reader.secret(reader.context, &secret, fault);
}

/* All is fetched before any is given, since the reader may use the link. */
static void fetch_rows(struct redis_directory *directory, struct buf *rows) {
    struct redis *redis = directory->redis;
    struct str admit = directory->cluster->admit;
    const redisReply *names = REDIS_ASK(redis, "ZRANGEBYSCORE", KEY(admit, "directory:order"),
                                        NUMERAL(directory->version + 1), STR("+inf"));
    for (size_t i = 0; i < names->elements; i++)
        REDIS_SEND(redis, "HGET", KEY(admit, "directory"), text_at(names, i));
    for (size_t i = 0; i < names->elements; i++) {
        struct str row[] = {arena_copy(&directory->space, text_at(names, i)),
                            arena_copy(&directory->space, reply_text(redis_take(redis)))};
        buf_append(rows, BYTES_OF(row));
        if (!row[0].at || !row[1].at || rows->failure)
            redis_fail(redis, "out of memory");
    }
}

static bool read_changed(struct directory *base, struct directory_reader reader, struct fault *fault) {
    struct redis_directory *directory = directory_of(base);
    struct buf fetched = {0};
    int64_t version =
        reply_number(REDIS_ASK(directory->redis, "HGET", directory->cluster->head, STR("directory")));
    if (version < directory->version && redis_is_well(directory->redis))
        directory->version = 0;
    if (!directory->version)
        end_lost_rows(directory, &fetched);
    fetch_rows(directory, &fetched);
    const struct str *rows = (void *)fetched.at;
    for (size_t i = 0; i < fetched.len / sizeof *rows && redis_is_well(directory->redis); i += 2)
        remember(directory, rows[i], rows[i + 1]);
    bool is_fetched = redis_check(directory->redis, fault), ok = is_fetched;
    /* A row that this node cannot take must not keep a revocation from it. */
    for (const char *kind = (const char[]){LISTING, SECRET, 0}; is_fetched && *kind; kind++)
        for (size_t i = 0; i < fetched.len / sizeof *rows; i += 2)
            if (rows[i].at[0] == *kind &&
                !take_row(reader, rows[i], rows[i + 1], ok ? fault : &(struct fault){0}))
                ok = false;
    buf_release(&fetched);
    arena_release(&directory->space);
    directory->version = ok ? version : directory->version;
    return ok;
}

static void begin(struct directory *directory) {
    directory_of(directory)->ends_secrets = false;
}

/* Takes over the name. */
static void put_row(struct redis_directory *directory, struct buf *name, int64_t number,
                    const struct str texts[3]) {
    struct str admit = directory->cluster->admit;
    struct buf row = {0};
    pack_write(&row, &number, 1, texts, 3);
    CHANGE(&directory->changes, "HSET", KEY(admit, "directory"), buf_str(name), buf_str(&row));
    CHANGE(&directory->changes, "ZADD", KEY(admit, "directory:order"), NUMERAL(directory->version + 1),
           buf_str(name));
    if (!name->failure && !row.failure)
        remember(directory, buf_str(name), buf_str(&row));
    changes_release_word(&directory->changes, &row);
    changes_release_word(&directory->changes, name);
}

static void put_listing(struct directory *directory, const struct listing *listing) {
    struct buf name = {0};
    buf_printf(&name, "%c%.*s\n%.*s", LISTING, (int)listing->project.len, listing->project.at,
               (int)listing->key.len, listing->key.at);
    put_row(directory_of(directory), &name, listing->created_ms,
            (struct str[]){listing->project, listing->key, listing->rules});
}

static void put_secret(struct directory *directory, const struct listed_secret *secret) {
    struct buf name = {0};
    buf_printf(&name, "%c", SECRET);
    buf_append(&name, BYTES_OF(secret->digest));
    put_row(directory_of(directory), &name, secret->ends_ms,
            (struct str[]){secret->project, secret->key, STR("")});
    directory_of(directory)->ends_secrets |= secret->ends_ms != NEVER;
}

void directory_announce(struct changes *changes, const struct cluster *cluster) {
    struct buf message = {0};
    CHANGE(changes, "HINCRBY", cluster->head, STR("directory"), STR("1"));
    news_begin(cluster, NEWS_OF_DIRECTORY, &message);
    buf_append(&message, STR("changed"));
    changes_publish(changes, cluster, &message);
}

static bool commit(struct directory *base, struct fault *fault) {
    struct redis_directory *directory = directory_of(base);
    const struct cluster *cluster = directory->cluster;
    if (directory->ends_secrets) /* no node gets another hold until it knows */
        CHANGE(&directory->changes, "HSET", cluster->head, STR("revoked"), NUMERAL(directory->version + 1));
    directory_announce(&directory->changes, cluster);
    enum effect effect = changes_apply(
        &directory->changes, directory->redis,
        (struct condition){cluster->head, STR("directory"), .value = NUMERAL(directory->version)});
    redis_replicate(directory->redis);
    bool ok = redis_check(directory->redis, fault) &&
              (effect == APPLIED || FAIL(fault, FAULT_STORE_IN_USE,
                                         "Another node changed the keys at the same moment. Try again."));
    directory->version += ok;
    return ok;
}

const struct directory_ops redis_directory_ops = {read_changed, begin, put_listing, put_secret, commit};
