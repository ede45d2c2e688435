#include "cache/table.h"

#include <stdlib.h>

static struct keyed **bucket_of(const struct digest_table *table, const struct digest *key) {
    size_t hash;
    memcpy(&hash, key->bytes, sizeof hash);
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void push(struct digest_table *table, struct keyed *keyed) {
    struct keyed **bucket = bucket_of(table, &keyed->key);
    keyed->next = *bucket;
    *bucket = keyed;
}

static void grow(struct digest_table *table) {
    struct digest_table larger = {.bucket_count = table->bucket_count ? 2 * table->bucket_count : 64,
                                  .count = table->count};
    if (!(larger.buckets = calloc(larger.bucket_count, sizeof(void *))))
        return;
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (struct keyed *keyed = table->buckets[i], *next; keyed; keyed = next) {
            next = keyed->next;
            push(&larger, keyed);
        }
    }
    free(table->buckets);
    *table = larger;
}

struct keyed *digest_table_find(const struct digest_table *table, const struct digest *key) {
    struct keyed *keyed = table->count ? *bucket_of(table, key) : NULL;
    while (keyed && memcmp(&keyed->key, key, sizeof *key) != 0)
        keyed = keyed->next;
    return keyed;
}

bool digest_table_add(struct digest_table *table, struct keyed *keyed) {
    if (table->count >= table->bucket_count)
        grow(table);
    if (!table->bucket_count)
        return false;
    push(table, keyed);
    table->count++;
    return true;
}

void digest_table_remove(struct digest_table *table, struct keyed *keyed) {
    struct keyed **link = bucket_of(table, &keyed->key);
    while (*link != keyed)
        link = &(*link)->next;
    *link = keyed->next;
    table->count--;
}

void digest_table_release(struct digest_table *table) {
    free(table->buckets);
    *table = (struct digest_table){0};
}
