/* A YAML document as a tree that can grow, and that remembers what became of each part. */
#ifndef WEIR_IMPORT_OUTLINE_H
#define WEIR_IMPORT_OUTLINE_H

#include "config/node.h"

enum fate {
    FATE_UNREAD,
    FATE_CARRIED, /* itself, or something within it */
    FATE_LEFT_OUT,
};

struct item {
    enum node_kind kind;
    struct str key, text;
    struct item *parent, *first, *last, *next;

    /* Of one that was read. */
    size_t line, index;
    enum fate fate;
    const char *remark; /* why it was left out, or how its meaning changed; may be NULL */

    /* Of one that is written. */
    struct item *origin; /* what it was made from; may be NULL */
    bool is_text;        /* and must not look like a number or a flag */
    struct str sample;   /* stands for text that reads the environment, when the document is checked */
};

/* Zero it. Running out of memory is sticky, so nothing that makes an item fails, and it is checked once. */
struct outline {
    struct arena arena;
    bool has_failed;
    struct item spare;
};

#define ITEM_EACH(child, parent) \
    for (struct item * (child) = (parent) ? (parent)->first : NULL; (child); (child) = (child)->next)

/* Terminated, and kept as long as the outline. */
struct str outline_print(struct outline *outline, const char *format, ...) PRINTF_LIKE(2, 3);
struct str outline_keep(struct outline *outline, struct buf *text);

/* An alias is copied, so that each use has a fate of its own. Scalars are trimmed. */
struct item *outline_copy(struct outline *outline, const struct node *node);

/* `parent` may be NULL. */
struct item *outline_add(struct outline *outline, struct item *parent, struct str key, enum node_kind kind);

/* The member of that name, which is added if there is none. */
struct item *outline_need(struct outline *outline, struct item *map, struct str key, enum node_kind kind);

/* The last member of that name, as Python's reader would take; NULL if it is absent or null, or `map` is. */
struct item *item_find(const struct item *map, const char *key);

/* Such as "model_list[0].litellm_params". */
void item_write_path(struct buf *out, const struct item *item);

bool item_write_yaml(struct buf *out, const struct item *root, bool uses_samples);

#endif
