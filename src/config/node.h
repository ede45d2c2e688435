/* Settings as they were written, in YAML or JSON, before they are understood. */
#ifndef WEIR_CONFIG_NODE_H
#define WEIR_CONFIG_NODE_H

#include "base/arena.h"
#include "base/json.h"

enum node_kind {
    NODE_EMPTY,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    struct str key;      /* in a map */
    struct str text;     /* of a scalar */
    size_t line, column; /* from 1, and of the key if there is one; 0 in JSON */
    struct node *first, *next;
};

#define NODE_EACH(child, parent) \
    for (const struct node *(child) = (parent) ? (parent)->first : NULL; (child); (child) = (child)->next)

/* Anchors, aliases and merge keys are resolved. `source` names the text in messages. */
struct node *node_from_yaml(struct arena *arena, struct str text, const char *source, struct fault *fault);

/* Empty text is an empty map. */
struct node *node_from_json(struct arena *arena, struct str text, struct fault *fault);

/* The parameters of a URL's query, as a map. NULL when out of memory. */
struct node *node_from_query(struct arena *arena, struct str query);

/* Removes a member from a map, and returns it or NULL. */
struct node *node_take(struct node *map, const char *key);

/* As JSON Merge Patch does: maps are merged, null removes and all else replaces. `patch` is used up. */
void node_patch(struct node *map, struct node *patch);

/* Ignores case. `map` may be NULL. */
const struct node *node_member(const struct node *map, const char *key);

#endif
