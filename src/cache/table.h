/* A hash table of things that carry their own digests. Those are evenly spread already. */
#ifndef WEIR_CACHE_TABLE_H
#define WEIR_CACHE_TABLE_H

#include "base/secret.h"

struct keyed {
    struct digest key;
    struct keyed *next;
};

/* Zeros are an empty one. As it grows, things only move to later buckets. */
struct digest_table {
    struct keyed **buckets;
    size_t bucket_count, count;
};

struct keyed *digest_table_find(const struct digest_table *table, const struct digest *key);

/* Its key must be new. Fails when out of memory. */
bool digest_table_add(struct digest_table *table, struct keyed *keyed);

/* It must be in the table. */
void digest_table_remove(struct digest_table *table, struct keyed *keyed);

void digest_table_release(struct digest_table *table);

#endif
