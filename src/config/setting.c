/* Walking a tree of nodes beside the tables that describe it. */
#include "config/setting.h"

#include <stdio.h>

#include "base/map.h"
#include "base/money.h"

/* Any ARRAY_OF has this layout. */
struct items {
    char *at;
    size_t count;
};

/* Adds to the path, and returns the length that undoes it. */
static size_t enter(struct settings_reader *reader, struct str name) {
    size_t len = strlen(reader->path);
    bool dotted = len && !str_starts_with(name, STR("["));
    snprintf(reader->path + len, sizeof reader->path - len, "%s%.*s", dotted ? "." : "", STR_SHOWN(name));
    return len;
}

bool settings_fail(struct settings_reader *reader, const struct node *section, const char *field,
                   const char *format, ...) {
    char problem[400], place[300] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);

    const struct node *member = field ? node_member(section, field) : NULL,
                      *blamed = member ? member : section;
    if (field)
        enter(reader, str_from(field));
    if (reader->source && blamed && blamed->line)
        snprintf(place, sizeof place, "%s:%zu:%zu: ", reader->source, blamed->line, blamed->column);
    else if (reader->source)
        snprintf(place, sizeof place, "%s: ", reader->source);
    return FAIL(reader->fault, reader->source ? FAULT_SETUP : FAULT_BAD_REQUEST, "%s%s%s%s", place,
                reader->path, reader->path[0] ? ": " : "", problem);
}

static bool knows(const struct section *section, struct nearest *nearest) {
    for (const struct setting *setting = section->settings; setting->name; setting++) {
        if (setting->type == SETTING_INLINE ? knows(setting->of, nearest)
                                            : str_equal_nocase(nearest->word, str_from(setting->name)))
            return true;
        if (setting->type != SETTING_INLINE)
            nearest_consider(nearest, str_from(setting->name));
    }
    return false;
}

static bool check_names(struct settings_reader *reader, const struct section *section,
                        const struct node *node) {
    NODE_EACH (member, node) {
        struct nearest nearest = {.word = member->key};
        const struct node *first = node_member(node, member->key.at);
        if (knows(section, &nearest) && first == member)
            continue;
        struct str rest = member->key, name = str_take_until(&rest, ':'); /* the rest may be a secret */
        enter(reader, name);
        if (name.len < member->key.len)
            return settings_fail(reader, member, NULL, "put a space after the colon");
        if (first && first != member)
            return settings_fail(reader, member, NULL, "this is given twice");
        return settings_fail(reader, member, NULL, "there is no such setting; did you mean \"%.*s\"?",
                             STR_SHOWN(nearest.best));
    }
    return true;
}

static bool read_name(struct settings_reader *reader, const struct node *item, struct map *seen,
                      struct str *name) {
    struct node text = {.kind = NODE_SCALAR, .text = item->key, .line = item->line, .column = item->column};
    if (!setting_read_value(reader, &(struct setting){.type = SETTING_NAME}, &text, name))
        return false;
    if (map_get(seen, *name))
        return settings_fail(reader, item, NULL, "this name is given twice");
    return map_put(seen, *name, name) || FAIL_NO_MEMORY(reader->fault);
}

static bool read_items(struct settings_reader *reader, const struct setting *setting, const struct node *node,
                       void *field) {
    bool is_map = setting->type == SETTING_MAP;
    if (is_map && node->kind != NODE_MAP)
        return settings_fail(reader, node, NULL, "this must be a mapping from names to their settings");
    struct node lone = *node, list_of_one = {.first = &lone};
    lone.next = NULL;
    if (!is_map && node->kind != NODE_LIST)
        node = &list_of_one;

    struct items items = {0};
    NODE_EACH (item, node)
        items.count++;
    if (setting->most && items.count > (size_t)setting->most)
        return settings_fail(reader, &lone, NULL, "there may be at most %d of these", (int)setting->most);
    if (setting->required && items.count == 0)
        return settings_fail(reader, &lone, NULL, "there must be at least one");
    if (!(items.at = arena_alloc(reader->arena, items.count * setting->of->size)))
        return FAIL_NO_MEMORY(reader->fault);
    memcpy(field, &items, sizeof items);

    struct map names = {0};
    bool ok = true;
    size_t index = 0;
    for (const struct node *item = node->first; ok && item; item = item->next, index++) {
        char number[24];
        snprintf(number, sizeof number, "[%zu]", index);
        size_t outside = enter(reader, is_map ? item->key : str_from(number));
        void *object = items.at + index * setting->of->size;
        ok = (!is_map || read_name(reader, item, &names, object)) &&
             settings_read(reader, setting->of, item, object);
        reader->path[outside] = '\0';
    }
    map_release(&names);
    return ok;
}

static void leave_unset(const struct setting *setting, void *field) {
    if (setting->type == SETTING_CHOICE)
        *(int *)field = -1;
    else if (setting->type >= SETTING_COUNT && setting->type <= SETTING_USD)
        *(int64_t *)field = -1;
}

static bool read_fields(struct settings_reader *reader, const struct section *section,
                        const struct node *node, char *object);

static bool read_field(struct settings_reader *reader, const struct setting *setting,
                       const struct node *parent, void *field) {
    if (setting->type == SETTING_INLINE)
        return read_fields(reader, setting->of, parent, field);
    const struct node *node = node_member(parent, setting->name);
    /* In JSON, null is how a program leaves a value out. In a file it is more likely a slip. */
    if (node && node->kind == NODE_EMPTY && (setting->of || !reader->source))
        node = NULL;
    if (!node && setting->required)
        return settings_fail(reader, parent, setting->name, "this is required");

    if (!node && reader->inherits)
        return true;
    size_t outside = enter(reader, str_from(setting->name));
    struct node preset = {.kind = NODE_SCALAR, .text = str_from(setting->preset)};
    bool ok = true;
    if (setting->type == SETTING_SECTION)
        ok = settings_read(reader, setting->of, node, field);
    else if (setting->of)
        ok = !node || read_items(reader, setting, node, field);
    else if (node || setting->preset)
        ok = setting_read_value(reader, setting, node ? node : &preset, field);
    else
        leave_unset(setting, field);
    reader->path[outside] = '\0';
    return ok;
}

static bool read_fields(struct settings_reader *reader, const struct section *section,
                        const struct node *node, char *object) {
    const void *inherited = section->inherited ? section->inherited(reader) : NULL;
    bool inherited_outside = reader->inherits, ok = true;
    if (inherited)
        memcpy(object, inherited, section->size);
    reader->inherits |= inherited != NULL;
    for (const struct setting *setting = section->settings; ok && setting->name; setting++)
        ok = read_field(reader, setting, node, object + setting->at);
    reader->inherits = inherited_outside;
    return ok && (!section->finish || section->finish(object, node, reader));
}

bool settings_read(struct settings_reader *reader, const struct section *section, const struct node *node,
                   void *object) {
    struct node value, longhand;
    if (node && node->kind == NODE_SCALAR && section->has_shorthand) {
        value = (struct node){
            NODE_SCALAR, str_from(section->settings->name), node->text, node->line, node->column, NULL, NULL};
        longhand =
            (struct node){.kind = NODE_MAP, .line = node->line, .column = node->column, .first = &value};
        node = &longhand;
    }
    if (node && node->kind != NODE_MAP && node->kind != NODE_EMPTY)
        return settings_fail(reader, node, NULL,
                             "this must be a mapping of settings, each written as \"name: value\"");
    return check_names(reader, section, node) && read_fields(reader, section, node, object);
}
