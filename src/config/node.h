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

/* NULL when out of memory. */
const struct node *node_from_json(struct arena *arena, const struct json *value);

/* Ignores case. `map` may be NULL. */
const struct node *node_member(const struct node *map, const char *key);

#endif
