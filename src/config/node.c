#include "config/node.h"

#include <stdio.h>
#include <yaml.h>

#include "base/map.h"
#include "wire/url.h"

enum {
    MOST_DEPTH = 32,
    MOST_NODES = 4000000, /* counting each use of an alias in full */
};

struct anchor {
    const struct node *node;
    size_t node_count;
};

struct builder {
    yaml_parser_t parser;
    yaml_event_t event;
    struct arena *arena;
    struct map anchors;
    size_t node_count;
    struct str text;
    const char *source;
    struct fault *fault;
};

static bool malformed(struct builder *builder, yaml_mark_t mark, const char *problem, const char *hint) {
    return FAIL(builder->fault, FAULT_SETUP, "%s:%zu:%zu: %s%s", builder->source, mark.line + 1,
                mark.column + 1, problem, hint);
}

static bool unexpected(struct builder *builder, const char *problem) {
    return malformed(builder, builder->event.start_mark, problem, "");
}

/* libyaml's words for the two commonest slips don't say what to do. */
static const char *hint_for(struct str text, yaml_mark_t mark) {
    struct str line = {0};
    for (size_t i = 0; i <= mark.line; i++)
        line = str_take_until(&text, '\n');
    if (mark.column < line.len && line.at[mark.column] == '\t')
        return " (YAML is indented with spaces, not tabs)";
    return str_find(line, STR("${")) ? " (inside [ ] or { }, put \"${NAME}\" in quotes)" : "";
}

static bool advance(struct builder *builder) {
    yaml_parser_t *parser = &builder->parser;
    yaml_event_delete(&builder->event);
    if (yaml_parser_parse(parser, &builder->event))
        return true;
    if (parser->error == YAML_MEMORY_ERROR)
        return FAIL_NO_MEMORY(builder->fault);
    if (parser->error != YAML_READER_ERROR)
        return malformed(builder, parser->problem_mark, parser->problem,
                         hint_for(builder->text, parser->problem_mark));

    yaml_mark_t mark = {0};
    for (size_t i = 0; i < MIN(parser->problem_offset, builder->text.len); i++)
        mark = builder->text.at[i] == '\n' ? (yaml_mark_t){.line = mark.line + 1}
                                           : (yaml_mark_t){0, mark.line, mark.column + 1};
    return malformed(builder, mark, parser->problem, " (save the file as UTF-8)");
}

static bool read_node(struct builder *builder, struct node *node, int depth);

static struct node *append(struct builder *builder, struct node *parent, struct node **last) {
    struct node *child = arena_alloc(builder->arena, sizeof *child);
    if (!child) {
        (void)FAIL_NO_MEMORY(builder->fault);
        return NULL;
    }
    *(*last ? &(*last)->next : &parent->first) = child;
    return *last = child;
}

/* Adds the members of `source`, a map or a list of maps, that `map` doesn't have. */
static bool merge(struct builder *builder, struct node *map, struct node **last, const struct node *source) {
    if (source->kind != NODE_MAP && source->kind != NODE_LIST)
        return unexpected(builder, "\"<<\" needs a mapping to merge");
    NODE_EACH (member, source) {
        if (source->kind == NODE_LIST) {
            if (!merge(builder, map, last, member))
                return false;
        } else if (!node_member(map, member->key.at)) {
            struct node *copy = append(builder, map, last);
            if (!copy)
                return false;
            *copy = *member;
            copy->next = NULL;
        }
    }
    return true;
}

static bool read_members(struct builder *builder, struct node *node, int depth) {
    struct node *last = NULL, merged = {0};
    while (advance(builder)) {
        if (builder->event.type == YAML_SEQUENCE_END_EVENT || builder->event.type == YAML_MAPPING_END_EVENT)
            return merged.kind == NODE_EMPTY || merge(builder, node, &last, &merged);

        struct node key = {0};
        if (node->kind == NODE_MAP) {
            if (builder->event.type != YAML_SCALAR_EVENT)
                return unexpected(builder, "a name is expected here");
            if (!read_node(builder, &key, depth) || !advance(builder))
                return false;
        }
        bool is_merge = str_equal(key.text, STR("<<")) && merged.kind == NODE_EMPTY;
        struct node *child = is_merge ? &merged : append(builder, node, &last);
        if (!child || !read_node(builder, child, depth))
            return false;
        if (node->kind == NODE_MAP) {
            child->key = key.text;
            child->line = key.line;
            child->column = key.column;
        }
    }
    return false;
}

static bool read_scalar(struct builder *builder, struct node *node) {
    const yaml_event_t *event = &builder->event;
    struct str text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    bool is_null = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (text.len == 0 || str_equal(text, STR("~")) || str_equal_nocase(text, STR("null")));
    node->kind = is_null ? NODE_EMPTY : NODE_SCALAR;
    node->text = arena_copy(builder->arena, text);
    return node->text.at || FAIL_NO_MEMORY(builder->fault);
}

static bool read_alias(struct builder *builder, struct node *node) {
    const struct anchor *anchor =
        map_get(&builder->anchors, str_from((const char *)builder->event.data.alias.anchor));
    if (!anchor)
        return unexpected(builder, "no anchor of this name comes before it");
    node->kind = anchor->node->kind;
    node->text = anchor->node->text;
    node->first = anchor->node->first;
    builder->node_count += anchor->node_count;
    return true;
}

static bool remember(struct builder *builder, struct str name, const struct node *node, size_t node_count) {
    struct anchor *anchor = arena_alloc(builder->arena, sizeof *anchor);
    struct node *copy = arena_alloc(builder->arena, sizeof *copy);
    if (!name.at || !anchor || !copy || !map_put(&builder->anchors, name, anchor))
        return FAIL_NO_MEMORY(builder->fault);
    *copy = *node;
    *anchor = (struct anchor){copy, node_count};
    return true;
}

/* Reads the node that the current event starts. */
static bool read_node(struct builder *builder, struct node *node, int depth) {
    const yaml_event_t *event = &builder->event;
    size_t count_before = builder->node_count++;
    if (depth > MOST_DEPTH || count_before > MOST_NODES)
        return unexpected(builder,
                          depth > MOST_DEPTH ? "this is nested too deeply" : "there are too many values");
    node->line = event->start_mark.line + 1;
    node->column = event->start_mark.column + 1;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(builder, node);

    bool is_scalar = event->type == YAML_SCALAR_EVENT, is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *anchor = is_scalar ? event->data.scalar.anchor
                                : is_map  ? event->data.mapping_start.anchor
                                          : event->data.sequence_start.anchor;
    struct str name = anchor ? arena_copy(builder->arena, str_from((const char *)anchor)) : (struct str){0};
    node->kind = is_map ? NODE_MAP : NODE_LIST;
    return (is_scalar ? read_scalar(builder, node) : read_members(builder, node, depth + 1)) &&
           (!anchor || remember(builder, name, node, builder->node_count - count_before));
}

static bool read_stream(struct builder *builder, struct node *root) {
    while (advance(builder)) {
        if (builder->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (builder->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct node document = {0};
        if (!advance(builder) || !read_node(builder, &document, 0))
            return false;
        if (document.kind != NODE_EMPTY && root->kind != NODE_EMPTY)
            return malformed(builder, (yaml_mark_t){0, document.line - 1, 0}, "a second document starts here",
                             "");
        if (document.kind != NODE_EMPTY)
            *root = document;
    }
    return false;
}

struct node *node_from_yaml(struct arena *arena, struct str text, const char *source, struct fault *fault) {
    struct builder builder = {.arena = arena, .text = text, .source = source, .fault = fault};
    struct node *root = arena_alloc(arena, sizeof *root);
    if (!root || !yaml_parser_initialize(&builder.parser)) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    root->line = root->column = 1;
    yaml_parser_set_input_string(&builder.parser, (const unsigned char *)(text.len ? text.at : ""), text.len);
    bool ok = read_stream(&builder, root);
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    map_release(&builder.anchors);
    return ok ? root : NULL;
}

static struct node *convert(struct arena *arena, const struct json *value) {
    struct node *node = arena_alloc(arena, sizeof *node);
    if (!node || !(node->key = arena_copy(arena, value->key)).at)
        return NULL;
    if (value->type == JSON_ARRAY || value->type == JSON_OBJECT) {
        node->kind = value->type == JSON_ARRAY ? NODE_LIST : NODE_MAP;
        struct node **end = &node->first;
        JSON_EACH (member, value) {
            if (!(*end = convert(arena, member)))
                return NULL;
            end = &(*end)->next;
        }
        return node;
    }
    struct buf text = {0};
    if (value->type == JSON_STRING)
        json_unescape(&text, json_escaped(value));
    else
        buf_append(&text, value->raw);
    node->kind = value->type == JSON_NULL ? NODE_EMPTY : NODE_SCALAR;
    node->text = arena_keep(arena, &text);
    return node->text.at ? node : NULL;
}

struct node *node_from_json(struct arena *arena, struct str text, struct fault *fault) {
    struct buf padded = {0};
    buf_append(&padded, str_trim(text).len ? str_skip_bom(text) : STR("{}"));
    struct json_reader *reader = json_reader_new();
    const struct json *value =
        (reader && !padded.failure) || FAIL_NO_MEMORY(fault)
            ? json_read(reader, buf_str(&padded), (struct json_limits){MOST_DEPTH, MOST_NODES}, fault)
            : NULL;
    struct node *node = value ? convert(arena, value) : NULL;
    if (value && !node)
        (void)FAIL_NO_MEMORY(fault);
    json_reader_free(reader);
    buf_release(&padded);
    return node;
}

static struct str decode(struct arena *arena, struct str encoded) {
    struct buf text = {0};
    url_decode_parameter(&text, encoded);
    return arena_keep(arena, &text);
}

struct node *node_from_query(struct arena *arena, struct str query) {
    struct node *map = arena_alloc(arena, sizeof *map);
    if (!map)
        return NULL;
    map->kind = NODE_MAP;
    for (struct node **end = &map->first; query.len;) {
        struct str value = str_take_until(&query, '&'), name = str_take_until(&value, '=');
        if (name.len == 0)
            continue;
        if (!(*end = arena_alloc(arena, sizeof **end)))
            return NULL;
        **end = (struct node){NODE_SCALAR, decode(arena, name), .text = decode(arena, value)};
        if (!(*end)->key.at || !(*end)->text.at)
            return NULL;
        end = &(*end)->next;
    }
    return map;
}

struct node *node_take(struct node *map, const char *key) {
    const struct node *found = node_member(map, key);
    struct node **link = &map->first;
    while (*link && *link != found)
        link = &(*link)->next;
    struct node *taken = *link;
    if (taken)
        *link = taken->next;
    return taken;
}

void node_patch(struct node *map, struct node *patch) {
    struct node *changes = patch->first;
    for (struct node *change = changes; change; change = change->next) {
        struct node *old = node_take(map, change->key.at);
        if (old && old->kind == NODE_MAP && change->kind == NODE_MAP) {
            node_patch(old, change);
            change->first = old->first;
        }
    }
    /* A null stays, to be read as left out, so that a misspelt name is still noticed. */
    struct node **end = &map->first;
    while (*end)
        end = &(*end)->next;
    *end = changes;
}

const struct node *node_member(const struct node *map, const char *key) {
    NODE_EACH (member, map)
        if (str_equal_nocase(member->key, str_from(key)))
            return member;
    return NULL;
}
