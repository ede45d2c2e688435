/* This node among the others: the names of their keys, and the news that they send each other. News only
 * hurries things up. Any of it may be lost, so nothing that is promised depends on it. */
#ifndef WEIR_CLUSTER_CLUSTER_H
#define WEIR_CLUSTER_CLUSTER_H

#include <pthread.h>
#include <stdatomic.h>

#include "cluster/settings.h"

/* These numbers are sent. */
enum news {
    NEWS_OF_DIRECTORY,
    NEWS_OF_COOLDOWN,
    NEWS_OF_JOBS,
    NEWS_OF_CACHE,
    NEWS_KINDS,
};

/* It is called on the listener's thread, and with an empty message whenever some may have been missed. */
struct hearing {
    void (*hear)(void *context, struct str message);
    void *context;
};

struct key_text {
    char text[176];
};

struct cluster {
    const struct config_redis *settings;
    int64_t node; /* random, and exact in a double */
    struct str node_name, channel;
    struct str admit,
        head; /* what every admission key starts with, and the hash among them that has the rest */
    struct key_text texts[4];

    pthread_mutex_t lock; /* over `hearings`, and held while one is called */
    struct hearing hearings[NEWS_KINDS];
    pthread_t listener;
    bool has_listener;
    atomic_bool has_subscribed, is_closing;
};

/* `settings` are borrowed. It reaches nothing yet. */
struct cluster *cluster_new(const struct config_redis *settings, struct fault *fault);
bool cluster_listen(struct cluster *cluster, struct fault *fault);
/* It does nothing to NULL. */
void cluster_free(struct cluster *cluster);

/* In place of any other for that kind; zeros are none. */
void cluster_hear(struct cluster *cluster, enum news kind, struct hearing hearing);

/* Starts a message, for the channel, that every other node hears the rest of. */
void news_begin(const struct cluster *cluster, enum news kind, struct buf *message);

struct str key_format(struct key_text *space, struct str start, const char *format, ...) PRINTF_LIKE(3, 4);

/* It lasts to the end of the block. */
#define KEY(start, ...) key_format(&(struct key_text){""}, start, __VA_ARGS__)

/* Stands for a name in a key, where not every byte would do. */
uint64_t tag_of(struct str name);

/* What every key of a project's jobs and cache starts with. */
struct str project_start(struct key_text *space, const struct cluster *cluster, uint64_t tag);

/* Commands that apply.lua runs together. Zeros are none. */
struct changes {
    struct words words;
};

void changes_add(struct changes *changes, bool may_fail, const struct str *each, size_t count);
#define CHANGE(changes, verb, ...) changes_add(changes, false, STRS(STR(verb), __VA_ARGS__))
#define CHANGE_IF_ABLE(changes, verb, ...) changes_add(changes, true, STRS(STR(verb), __VA_ARGS__))

/* Takes over the message. */
void changes_publish(struct changes *changes, const struct cluster *cluster, struct buf *message);

/* Raises the directory's version, so that every node's clerk catches up. */
void directory_announce(struct changes *changes, const struct cluster *cluster);

/* Releases a word that a change was given, and fails the changes if that had failed. */
void changes_release_word(struct changes *changes, struct buf *word);

/* What changes depend on. Either half may be left out, but every key must be in the slot of `hash`. */
struct condition {
    struct str hash, field, value;
    struct str barrier; /* a key that must not exist */
};

/* These numbers are the script's. */
enum effect {
    NOT_APPLIED, /* as far as is known: the link has failed */
    APPLIED,
    OUTDATED,
    BARRED,
};

/* It empties `changes`, and doesn't wait for replicas. */
enum effect changes_apply(struct changes *changes, struct redis *redis, struct condition condition);

/* Numbers from 0 up and texts, as one value. Later versions may add to the end of each. */
void pack_write(struct buf *out, const int64_t *numbers, size_t number_count, const struct str *texts,
                size_t text_count);

/* The texts are borrowed, and terminated. Fails for what is malformed, or empty. */
bool pack_read(struct str packed, int64_t *numbers, size_t number_count, struct str *texts,
               size_t text_count);

extern const char apply_script[], join_script[], sync_script[], reap_script[], enter_script[], peek_script[],
    number_script[], shelve_script[];

#endif
