#include "forge/forge.h"

#include <ctype.h>
#include <stdio.h>

#include "base/calendar.h"

static bool is_segment(struct str name) {
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.at[i]) && name.at[i] != '-' && name.at[i] != '_' &&
            name.at[i] != '.')
            return false;
    return name.len && !str_is_among(name, ". ..");
}

/* Some writers of JSON escape a slash. */
static bool read_repository(const struct json *value, struct push *push) {
    struct buf scratch = {0};
    struct str name = json_is(value, JSON_STRING) ? json_text(value, &scratch) : STR("");
    bool ok = name.len && name.len < sizeof push->repository && str_find(name, STR("/")) &&
              name.at[name.len - 1] != '/';
    for (struct str rest = name; ok && rest.len;)
        ok = is_segment(str_take_until(&rest, '/'));
    if (ok)
        snprintf(push->repository, sizeof push->repository, "%.*s", (int)name.len, name.at);
    buf_release(&scratch);
    return ok;
}

bool commit_read(const struct json *value, struct commit *commit) {
    struct str hex = json_escaped(value);
    if (hex.len != 40 && hex.len != 64)
        return false;
    *commit = (struct commit){0};
    memcpy(commit->text, hex.at, hex.len);
    return strspn(commit->text, "0123456789abcdef") == hex.len;
}

bool push_read_names(const struct json *repository, const struct json *number, const struct json *head,
                     struct push *push) {
    return read_repository(repository, push) && json_to_count(number, &push->number) && push->number &&
           commit_read(head, &push->head);
}

/* GitLab's deliveries may have "2027-01-04 14:52:34 UTC", or "+0100" for the zone, in place of RFC 3339. */
bool forge_read_time(const struct json *value, int64_t *at_s) {
    struct str zone = json_escaped(value), date = str_take_until(&zone, ' '),
               time = str_take_until(&zone, ' ');
    char text[64];
    int64_t at_ms;
    if (zone.len == 5)
        snprintf(text, sizeof text, "%.*sT%.*s%.3s:%.2s", STR_SHOWN(date), STR_SHOWN(time), zone.at,
                 zone.at + 3);
    else if (str_equal(zone, STR("UTC")))
        snprintf(text, sizeof text, "%.*sT%.*sZ", STR_SHOWN(date), STR_SHOWN(time));
    else
        snprintf(text, sizeof text, "%.*s", STR_SHOWN(json_escaped(value)));
    if (!calendar_parse(str_from(text), "UTC", &at_ms) || at_ms < 0)
        return false;
    *at_s = at_ms / 1000;
    return true;
}

void push_write(const struct push *push, struct buf *out) {
    json_open(out, NULL, '{');
    json_put_text(out, "repository", str_from(push->repository));
    json_put_count(out, "number", push->number);
    json_put_text(out, "head", str_from(push->head.text));
    json_put_count(out, "updated_s", push->updated_s);
    json_close(out, '}');
}

bool push_read(const struct json *kept, struct push *push) {
    return push_read_names(JSON_GET(kept, "repository"), JSON_GET(kept, "number"), JSON_GET(kept, "head"),
                           push) &&
           json_to_count(JSON_GET(kept, "updated_s"), &push->updated_s);
}
