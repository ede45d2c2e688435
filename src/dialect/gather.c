#include "dialect/gather.h"

#include "base/json_write.h"
#include <stdio.h>
#include <sys/param.h>

/* A value that later events may add to. A leaf's text is escaped if it is a string, and otherwise JSON. An
 * array's is its items that came whole. */
struct scrap {
    enum json_type type;
    struct str name;
    struct buf text;
    bool is_piecemeal; /* JSON that came in pieces, which the cap may have cut off */
    struct scrap *first, *last, *next, *older;
};

/* It lasts until the next. */
static struct str key_of(struct gathering *gathering, const struct scrap *parent, struct str name) {
    uintptr_t address = (uintptr_t)parent;
    gathering->key.len = 0;
    buf_append(&gathering->key, BYTES_OF(address));
    buf_append(&gathering->key, name);
    gathering->has_failed |= gathering->key.failure != BUF_OK;
    return buf_str(&gathering->key);
}

/* NULL for a NULL parent. An array's members are named by their `index`. */
static struct scrap *child(struct gathering *gathering, struct scrap *parent, struct str name,
                           enum json_type type) {
    struct str key = key_of(gathering, parent, name);
    struct scrap *scrap = gathering->has_failed ? NULL : map_get(&gathering->scraps, key);
    struct str kept = scrap || gathering->has_failed ? (struct str){0} : arena_copy(&gathering->arena, key);
    if (!scrap && parent && kept.at && (scrap = arena_alloc(&gathering->arena, sizeof *scrap))) {
        *scrap = (struct scrap){.name = str_after(kept, sizeof(uintptr_t)), .older = gathering->newest};
        gathering->newest = *(parent->last ? &parent->last->next : &parent->first) = scrap;
        parent->last = scrap;
        gathering->has_failed |= !map_put(&gathering->scraps, kept, scrap);
    }
    gathering->has_failed |= !scrap;
    if (scrap && type != JSON_NULL && type != scrap->type) {
        scrap->type = type;
        scrap->text.len = 0;
    }
    return scrap;
}

static void set_leaf(struct scrap *leaf, struct str text, bool appends) {
    if (!leaf || (!text.len && leaf->text.len))
        return;
    leaf->text.len = appends ? leaf->text.len : 0;
    buf_append(&leaf->text, text);
}

static void merge(struct gathering *gathering, struct scrap *parent, struct str name,
                  const struct json *value, bool is_delta);

static void merge_member(struct gathering *gathering, struct scrap *object, const struct json *member,
                         bool is_delta) {
    bool opens_delta = str_equal(member->key, STR("delta"));
    if (!str_equal(member->key, STR("obfuscation")))
        merge(gathering, object, opens_delta ? STR("message") : member->key, member,
              is_delta || opens_delta || str_is_among(member->key, "logprobs parts"));
}

/* Some servers give every tool call the index 0, and tell them apart only by their ids. */
static void part_by_id(struct gathering *gathering, const struct scrap *array, struct str index,
                       struct str id) {
    const struct scrap *item = id.len ? map_get(&gathering->scraps, key_of(gathering, array, index)) : NULL;
    const struct scrap *old_id =
        item ? map_get(&gathering->scraps, key_of(gathering, item, STR("id"))) : NULL;
    if (old_id && old_id->text.len && !str_equal(buf_str(&old_id->text), id))
        map_take(&gathering->scraps, key_of(gathering, array, index));
}

/* An item with no index is a new one within a delta, and elsewhere the one that had its place before. */
static void merge_items(struct gathering *gathering, struct scrap *array, const struct json *items,
                        bool is_delta) {
    uintptr_t place = 0;
    JSON_EACH (item, items) {
        const struct json *index = JSON_GET(item, "index");
        uintptr_t name = place++;
        for (int64_t earlier = 0; !is_delta && earlier < MIN(count_of(index), MOST_CHOICES); earlier++) {
            char digits[24];
            snprintf(digits, sizeof digits, "%d", (int)earlier);
            child(gathering, array, str_from(digits), JSON_OBJECT); /* so that choices are in order */
        }
        if (is_delta && index)
            part_by_id(gathering, array, index->raw, json_escaped(JSON_GET(item, "id")));
        if (is_delta && !index)
            json_put_raw(&array->text, NULL, item->raw);
        else
            merge(gathering, array, index ? index->raw : BYTES_OF(name), item, is_delta);
    }
}

static void add_text_part(struct buf *parts, struct str escaped) {
    if (!escaped.len)
        return;
    json_put_raw(parts, NULL, STR("{\"type\":\"text\""));
    json_put_escaped(parts, "text", escaped);
    json_close(parts, '}');
}

/* Mistral's content is parts while it thinks, and text afterwards. Once there are parts, all text is one.
 * Returns whether the value has been dealt with. */
static bool merge_mixed_content(struct scrap *content, const struct json *value) {
    if (content && content->type == JSON_STRING && value->type == JSON_ARRAY) {
        struct buf text = buf_take(&content->text);
        content->type = JSON_ARRAY;
        add_text_part(&content->text, buf_str(&text));
        buf_release(&text);
    }
    bool is_late_text = content && content->type == JSON_ARRAY && value->type == JSON_STRING;
    if (is_late_text)
        add_text_part(&content->text, json_escaped(value));
    return is_late_text;
}

/* Within a delta a string continues the one before, unless it is a name, which some servers repeat. */
static void merge(struct gathering *gathering, struct scrap *parent, struct str name,
                  const struct json *value, bool is_delta) {
    if (value && is_delta && str_equal(name, STR("content")) &&
        merge_mixed_content(child(gathering, parent, name, JSON_NULL), value))
        return;
    struct scrap *scrap = value ? child(gathering, parent, name, value->type) : NULL;
    if (!scrap || value->type == JSON_NULL)
        return;
    if (value->type < JSON_ARRAY)
        set_leaf(scrap, value->type == JSON_STRING ? json_escaped(value) : value->raw,
                 is_delta && value->type == JSON_STRING &&
                     !str_is_among(name, "role id type name format channel"));
    if (value->type == JSON_ARRAY)
        merge_items(gathering, scrap, value, is_delta);
    else
        JSON_EACH (member, value)
            merge_member(gathering, scrap, member, is_delta);
}

static void merge_members(struct gathering *gathering, struct scrap *object, const struct json *value) {
    JSON_EACH (member, value)
        merge_member(gathering, object, member, false);
}

static void take_block_delta(struct gathering *gathering, struct scrap *block, const struct json *delta) {
    JSON_EACH (member, delta) {
        if (str_equal(member->key, STR("partial_json"))) {
            struct scrap *input =
                json_escaped(member).len ? child(gathering, block, STR("input"), JSON_NUMBER) : NULL;
            if (input) {
                input->is_piecemeal = true;
                json_unescape(&input->text, json_escaped(member));
            }
        } else if (str_equal(member->key, STR("citation"))) {
            struct scrap *list = child(gathering, block, STR("citations"), JSON_ARRAY);
            if (list)
                json_put_raw(&list->text, NULL, member->raw);
        } else if (!str_equal(member->key, STR("type"))) {
            merge(gathering, block, member->key, member, true);
        }
    }
}

static void take_message_event(struct gathering *gathering, const struct json *event) {
    struct scrap *root = gathering->root;
    const struct json *index = JSON_GET(event, "index"), *delta = JSON_GET(event, "delta");
    merge_members(gathering, root, JSON_GET(event, "message"));
    if (index) {
        struct scrap *block =
            child(gathering, child(gathering, root, STR("content"), JSON_ARRAY), index->raw, JSON_OBJECT);
        merge_members(gathering, block, JSON_GET(event, "content_block"));
        take_block_delta(gathering, block, delta);
    } else if (delta) {
        merge_members(gathering, root, delta);
        JSON_EACH (member, event)
            if (!str_is_among(member->key, "type delta"))
                merge_member(gathering, root, member, false);
    }
}

void gathering_take(struct gathering *gathering, const struct json *event) {
    if (!gathering->root &&
        (gathering->root = gathering->newest = arena_alloc(&gathering->arena, sizeof *gathering->root)))
        gathering->root->type = JSON_OBJECT;
    struct scrap *root = gathering->root;
    const struct json *response = JSON_GET(event, "response");
    if (!root) {
        gathering->has_failed = true;
    } else if (gathering->dialect == &chat_dialect) {
        merge_members(gathering, root, event);
        set_leaf(child(gathering, root, STR("object"), JSON_STRING), STR("chat.completion"), false);
    } else if (gathering->dialect == &messages_dialect) {
        take_message_event(gathering, event);
    } else if (gathering->dialect == &gemini_dialect && gathering->makes_one) {
        merge_members(gathering, root, event);
    } else if (gathering->dialect == &gemini_dialect) {
        buf_append(&root->text, root->text.len ? STR(",") : STR("["));
        buf_append(&root->text, event->raw);
    } else if (response) {
        set_leaf(root, response->raw, false);
    }
}

static void write_scrap(const struct scrap *scrap, struct json_reader *json, struct buf *out) {
    out->failure = scrap->text.failure ? scrap->text.failure : out->failure;
    if (scrap->type == JSON_STRING) {
        json_put_escaped(out, NULL, buf_str(&scrap->text));
    } else if (scrap->is_piecemeal &&
               !json_read(json, buf_str(&scrap->text), JSON_REPLY_LIMITS, &(struct fault){0})) {
        json_put_text(out, NULL, buf_str(&scrap->text));
    } else if (scrap->type < JSON_ARRAY || (scrap->type == JSON_OBJECT && scrap->text.len)) {
        json_put_raw(out, NULL, scrap->text.len ? buf_str(&scrap->text) : STR("null"));
    } else {
        json_open(out, NULL, scrap->type == JSON_OBJECT ? '{' : '[');
        buf_append(out, buf_str(&scrap->text));
        for (const struct scrap *member = scrap->first; member; member = member->next) {
            if (scrap->type == JSON_OBJECT)
                json_put_name(out, member->name);
            write_scrap(member, json, out);
        }
        json_close(out, scrap->type == JSON_OBJECT ? '}' : ']');
    }
}

void gathering_write(const struct gathering *gathering, struct json_reader *json, struct buf *out) {
    if (gathering->has_failed || !gathering->root) {
        out->failure = BUF_NO_MEMORY;
        return;
    }
    write_scrap(gathering->root, json, out);
    if (gathering->dialect == &gemini_dialect && !gathering->makes_one)
        buf_append(out, STR("]"));
}

void gathering_fini(struct gathering *gathering) {
    for (struct scrap *scrap = gathering->newest; scrap; scrap = scrap->older)
        buf_release(&scrap->text);
    buf_release(&gathering->key);
    map_release(&gathering->scraps);
    arena_release(&gathering->arena);
}

static void gather_parts(const struct json *parts, struct buf *out) {
    buf_append(out, json_escaped(parts));
    JSON_EACH (part, parts)
        if (!json_is(JSON_GET(part, "thought"), JSON_TRUE))
            buf_append(out, json_escaped(JSON_GET(part, "text")));
}

void gather_text(const struct dialect *dialect, const struct json *message, bool is_event, struct buf *out) {
    if (dialect == &messages_dialect) {
        gather_parts(is_event ? JSON_GET(JSON_GET(message, "delta"), "text") : JSON_GET(message, "content"),
                     out);
    } else if (dialect == &responses_dialect) {
        if (JSON_SAYS(JSON_GET(message, "type"), "response.output_text.delta"))
            gather_parts(JSON_GET(message, "delta"), out);
        JSON_EACH (item, JSON_GET(message, "output"))
            if (JSON_SAYS(JSON_GET(item, "type"), "message"))
                gather_parts(JSON_GET(item, "content"), out);
    } else if (json_is(message, JSON_ARRAY)) {
        JSON_EACH (each, message)
            gather_text(dialect, each, true, out);
    } else {
        JSON_EACH (choice, JSON_GET(message, "choices"))
            if (!count_of(JSON_GET(choice, "index")))
                gather_parts(
                    JSON_GET(is_event ? JSON_GET(choice, "delta") : JSON_GET(choice, "message"), "content"),
                    out);
        JSON_EACH (candidate, JSON_GET(message, "candidates"))
            if (!count_of(JSON_GET(candidate, "index")))
                gather_parts(JSON_GET(JSON_GET(candidate, "content"), "parts"), out);
    }
}
