#include "import/outline.h"

#include <ctype.h>
#include <stdio.h>
#include <yaml.h>

struct str outline_keep(struct outline *outline, struct buf *text) {
    struct str kept = arena_keep(&outline->arena, text);
    outline->has_failed |= !kept.at;
    return kept.at ? kept : STR("");
}

struct str outline_print(struct outline *outline, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int len = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = len < 0 ? NULL : arena_alloc(&outline->arena, (size_t)len + 1);
    outline->has_failed |= !text;
    if (!text)
        return STR("");
    va_start(arguments, format);
    vsnprintf(text, (size_t)len + 1, format, arguments);
    va_end(arguments);
    return (struct str){text, (size_t)len};
}

struct item *outline_add(struct outline *outline, struct item *parent, struct str key, enum node_kind kind) {
    struct item *item = arena_alloc(&outline->arena, sizeof *item);
    if (!item) {
        outline->has_failed = true;
        outline->spare = (struct item){.key = STR(""), .text = STR("")};
        return &outline->spare;
    }
    *item = (struct item){kind, key, STR(""), .parent = parent};
    if (parent) {
        item->index = parent->last ? parent->last->index + 1 : 0;
        *(parent->last ? &parent->last->next : &parent->first) = item;
        parent->last = item;
    }
    return item;
}

struct item *outline_need(struct outline *outline, struct item *map, struct str key, enum node_kind kind) {
    ITEM_EACH (member, map)
        if (str_equal(member->key, key))
            return member;
    return outline_add(outline, map, key, kind);
}

static struct item *copy_under(struct outline *outline, struct item *parent, const struct node *node) {
    struct item *item = outline_add(outline, parent, node->key, node->kind);
    struct buf text = {0};
    buf_append(&text, node->kind == NODE_SCALAR ? str_trim(node->text) : STR(""));
    item->text = outline_keep(outline, &text);
    item->line = node->line;
    NODE_EACH (child, node)
        copy_under(outline, item, child);
    return item;
}

struct item *outline_copy(struct outline *outline, const struct node *node) {
    return copy_under(outline, NULL, node);
}

struct item *item_find(const struct item *map, const char *key) {
    struct item *found = NULL;
    ITEM_EACH (member, map)
        if (str_equal(member->key, str_from(key)))
            found = member;
    return found && found->kind != NODE_EMPTY ? found : NULL;
}

void item_write_path(struct buf *out, const struct item *item) {
    if (!item->parent)
        return;
    item_write_path(out, item->parent);
    struct str key = item->key;
    struct str name = str_take_until(&key, ':'); /* the rest may be a secret that lacks a space before it */
    if (item->parent->kind == NODE_LIST)
        buf_printf(out, "[%zu]", item->index);
    else
        buf_printf(out, "%s%.*s", item->parent->parent ? "." : "", STR_SHOWN(name));
}

/* The emitter quotes what would break the syntax. What a reader would give another type is left to us. */
static bool needs_quotes(struct str text) {
    static const char *const words[] = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_equal_nocase(text, str_from(words[i])))
            return true;
    return !text.len || !isalpha((unsigned char)text.at[0]);
}

static bool emit_scalar(yaml_emitter_t *emitter, struct str text, bool is_text) {
    yaml_event_t event;
    yaml_scalar_style_t style =
        is_text && needs_quotes(text) ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text.at, (int)text.len, 1, 1,
                                        style) &&
           yaml_emitter_emit(emitter, &event);
}

static bool emit_item(yaml_emitter_t *emitter, const struct item *item, bool uses_samples) {
    if (item->kind == NODE_SCALAR)
        return emit_scalar(emitter, uses_samples && item->sample.len ? item->sample : item->text,
                           item->is_text);
    yaml_event_t event;
    bool is_map = item->kind == NODE_MAP;
    bool ok =
        (is_map ? yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE)
                : yaml_sequence_start_event_initialize(&event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE)) &&
        yaml_emitter_emit(emitter, &event);
    ITEM_EACH (child, item)
        ok = ok && (!is_map || emit_scalar(emitter, child->key, true)) &&
             emit_item(emitter, child, uses_samples);
    return ok && (is_map ? yaml_mapping_end_event_initialize : yaml_sequence_end_event_initialize)(&event) &&
           yaml_emitter_emit(emitter, &event);
}

static int on_output(void *out, unsigned char *bytes, size_t len) {
    buf_append(out, (struct str){(const char *)bytes, len});
    return !((struct buf *)out)->failure;
}

bool item_write_yaml(struct buf *out, const struct item *root, bool uses_samples) {
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        return false;
    yaml_emitter_set_output(&emitter, on_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, -1);
    bool ok = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
              yaml_emitter_emit(&emitter, &event) &&
              yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
              yaml_emitter_emit(&emitter, &event) && emit_item(&emitter, root, uses_samples) &&
              yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event) &&
              yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    if (out->len && out->at[out->len - 1] != '\n') /* which depends on libyaml's version */
        buf_append(out, STR("\n"));
    return ok && !out->failure;
}
