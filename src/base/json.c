#include "base/json.h"

#include "base/arena.h"
#include "base/money.h"

const struct json *json_member(const struct json *object, struct str key) {
    if (json_is(object, JSON_OBJECT))
        JSON_EACH (member, object)
            if (str_equal(member->key, key))
                return member;
    return NULL;
}

struct str json_text(const struct json *value, struct buf *scratch) {
    struct str escaped = json_escaped(value);
    if (escaped.len == 0 || !memchr(escaped.at, '\\', escaped.len))
        return escaped;
    scratch->len = 0;
    json_unescape(scratch, escaped);
    return buf_str(scratch);
}

bool json_to_count(const struct json *value, int64_t *count) {
    if (!json_is(value, JSON_NUMBER))
        return false;
    if (str_to_count(value->raw, count))
        return true;
    int128 units;
    if (!decimal_parse(value->raw, 0, &units))
        return false;
    *count = saturate(units);
    return true;
}

struct str json_keep_text(const struct json *string, struct arena *arena) {
    struct str escaped = json_escaped(string);
    struct buf text = {0};
    json_unescape(&text, escaped);
    char *padded = text.failure ? NULL : arena_alloc(arena, text.len + BUF_PADDING);
    struct str copy = {padded, padded ? text.len : 0};
    if (copy.len)
        memcpy(padded, text.at, text.len);
    buf_release(&text);
    return copy;
}
