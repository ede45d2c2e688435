/* A circular, doubly linked list whose nodes live inside their owners. */
#ifndef WEIR_BASE_LIST_H
#define WEIR_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A head needs list_init. A node may start as zeros, and returns to them when removed. */
struct list {
    struct list *prev, *next;
};

/* The body may remove `node`, and no other. */
#define LIST_EACH(node, head)                                                                \
    for (struct list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head); \
         (node) = node##_next, node##_next = (node)->next)

static inline void list_init(struct list *head) {
    head->prev = head->next = head;
}

static inline bool list_is_empty(const struct list *head) {
    return head->next == head;
}

static inline bool list_is_linked(const struct list *node) {
    return node->next != NULL;
}

static inline void list_append(struct list *head, struct list *node) {
    node->prev = head->prev;
    node->next = head;
    head->prev->next = node;
    head->prev = node;
}

/* Does nothing to a node that is in no list. */
static inline void list_remove(struct list *node) {
    if (!list_is_linked(node))
        return;
    node->prev->next = node->next;
    node->next->prev = node->prev;
    node->prev = node->next = NULL;
}

/* Removes and returns the first node, or NULL. */
static inline struct list *list_shift(struct list *head) {
    struct list *first = head->next;
    if (first == head)
        return NULL;
    head->next = first->next;
    head->next->prev = head;
    first->prev = first->next = NULL;
    return first;
}

/* Moves all of `from` to the end of `head`. */
static inline void list_splice(struct list *head, struct list *from) {
    if (list_is_empty(from))
        return;
    from->next->prev = head->prev;
    head->prev->next = from->next;
    from->prev->next = head;
    head->prev = from->prev;
    list_init(from);
}

#endif
