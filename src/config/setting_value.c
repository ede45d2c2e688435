/* Reading one value of each type. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/money.h"
#include "config/setting.h"

enum {
    NAME_BYTES = 200,
    NUMBER_BYTES = 64,
};

static bool append_variable(struct settings_reader *reader, const struct node *node, struct str inside,
                            struct buf *out) {
    const char *separator = str_find(inside, STR(":-"));
    char name[128];
    snprintf(name, sizeof name, "%.*s", STR_SHOWN(separator ? str_between(inside.at, separator) : inside));
    struct str value = str_trim(str_from(getenv(name)));
    if (value.len == 0 && !separator)
        return settings_fail(reader, node, NULL, "the environment variable %s is %s", name,
                             getenv(name) ? "empty" : "not set");
    buf_append(out, value.len ? value : str_between(separator + 2, str_end(inside)));
    return true;
}

static bool expand(struct settings_reader *reader, const struct node *node, struct buf *out) {
    struct str rest = node->text;
    for (const char *start; reader->reads_environment && (start = str_find(rest, STR("${")));) {
        bool escaped = start > rest.at && start[-1] == '$';
        buf_append(out, str_between(rest.at, start));
        rest = str_between(start + 2, str_end(rest));
        if (escaped)
            buf_append(out, STR("{"));
        else if (!str_find(rest, STR("}")))
            return settings_fail(reader, node, NULL,
                                 "\"${\" is not closed; write \"$${\" for those two characters");
        else if (!append_variable(reader, node, str_take_until(&rest, '}'), out))
            return false;
    }
    buf_append(out, rest);
    return !out->failure || FAIL_NO_MEMORY(reader->fault);
}

static bool read_text(struct settings_reader *reader, const struct setting *setting, const struct node *node,
                      struct str text, struct str *field) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.at[i];
        if (setting->type == SETTING_SECRET && !isgraph(byte))
            return settings_fail(reader, node, NULL, "this holds a space, or a character outside ASCII");
        if (iscntrl(byte))
            return settings_fail(reader, node, NULL, "this holds a line break or another control character");
    }
    bool is_bare_variable =
        node->text.at[0] == '$' &&
        strspn(node->text.at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") + 1 == node->text.len;
    if (setting->type == SETTING_SECRET && is_bare_variable)
        return settings_fail(reader, node, NULL,
                             "to read the environment, write the name in braces, as \"${NAME}\"");
    if (setting->type == SETTING_NAME && text.len > NAME_BYTES)
        return settings_fail(reader, node, NULL, "a name may be at most %d bytes long", NAME_BYTES);
    *field = arena_copy(reader->arena, text);
    return field->at || FAIL_NO_MEMORY(reader->fault);
}

static bool read_choice(struct settings_reader *reader, const char *const *choices, const struct node *node,
                        struct str text, int *field) {
    struct nearest nearest = {.word = text};
    char all[240] = "";
    for (*field = 0; choices[*field]; ++*field) {
        if (str_equal_nocase(text, str_from(choices[*field])))
            return true;
        nearest_consider(&nearest, str_from(choices[*field]));
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", *field ? ", " : "", choices[*field]);
    }
    return settings_fail(reader, node, NULL, "\"%.*s\" is not one of %s; did you mean \"%.*s\"?",
                         STR_SHOWN(text), all, STR_SHOWN(nearest.best));
}

static bool read_flag(struct settings_reader *reader, const struct node *node, struct str text, bool *field) {
    int choice;
    if (!read_choice(reader, (const char *[]){"false", "true", "no", "yes", "off", "on", NULL}, node, text,
                     &choice))
        return false;
    *field = choice % 2;
    return true;
}

static bool parse_bytes(struct str text, int128 *bytes) {
    static const struct {
        const char *name;
        int64_t bytes;
    } units[] = {{"KiB", 1 << 10}, {"MiB", 1 << 20},   {"GiB", 1 << 30}, {"KB", 1000},
                 {"MB", 1000000},  {"GB", 1000000000}, {"", 1}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        struct str unit = str_from(units[i].name), number = {text.at, text.len - MIN(unit.len, text.len)};
        if (str_equal_nocase(str_after(text, number.len), unit) &&
            decimal_parse(str_trim(number), 3, bytes)) {
            *bytes = (int128)saturate(*bytes) * units[i].bytes / 1000;
            return true;
        }
    }
    return false;
}

/* Returns NULL, or what the text should have been. */
static const char *parse_number(enum setting_type type, struct str text, int128 *value) {
    int64_t ms = 0;
    switch (type) {
    case SETTING_BYTES:
        return parse_bytes(text, value) ? NULL : "a size such as 65536, 64KiB or 32MB";
    case SETTING_DURATION:
        if (!duration_parse(text, &ms))
            return "a length of time with its unit, such as 500ms, 30s, 5m, 24h or 7d";
        *value = ms;
        return NULL;
    case SETTING_TIME:
        if (!calendar_parse(text, "UTC", &ms))
            return "a date such as 2027-03-31, or a time with its zone such as 2027-03-31T18:00:00Z";
        *value = ms;
        return NULL;
    case SETTING_FRACTION: {
        bool is_percent = text.len && text.at[text.len - 1] == '%';
        return decimal_parse((struct str){text.at, text.len - is_percent}, is_percent ? 4 : 6, value)
                   ? NULL
                   : "a number such as 0.8 or 80%";
    }
    case SETTING_RATE:
        return decimal_parse(text, PRICE_DECIMALS, value)
                   ? NULL
                   : "dollars per million tokens: 0 or more, with at most 6 decimals";
    case SETTING_USD:
    case SETTING_BIG_USD:
        return decimal_parse(text, USD_DECIMALS, value) ? NULL : "a number of dollars, such as 10 or 0.25";
    default:
        return decimal_parse(text, 0, value) ? NULL : "a whole number that is not negative";
    }
}

static bool out_of_range(struct settings_reader *reader, const struct setting *setting,
                         const struct node *node, const char *side, int64_t bound) {
    char text[48];
    if (setting->type == SETTING_DURATION)
        snprintf(text, sizeof text, "%s", duration_format(bound).text);
    else if (setting->type == SETTING_TIME)
        snprintf(text, sizeof text, "%s", calendar_format(bound).text);
    else if (setting->type >= SETTING_FRACTION)
        snprintf(text, sizeof text, "%s",
                 money_format((int128)bound * (setting->type == SETTING_USD ? 1 : 1000000)).text);
    else
        snprintf(text, sizeof text, "%" PRId64, bound);
    return settings_fail(reader, node, NULL, "this must be at %s %s", side, text);
}

static bool read_number(struct settings_reader *reader, const struct setting *setting,
                        const struct node *node, struct str text, void *field) {
    char digits[NUMBER_BYTES];
    size_t len = 0;
    for (size_t i = 0; i < text.len && text.len <= sizeof digits; i++)
        if (text.at[i] != '_') /* as in 1_000_000 */
            digits[len++] = text.at[i];

    int128 value;
    const char *expected = parse_number(setting->type, (struct str){digits, len}, &value);
    if (expected)
        return settings_fail(reader, node, NULL, "\"%.*s\" is not %s", STR_SHOWN(text), expected);
    if (setting->type == SETTING_BIG_USD || setting->type == SETTING_BIG_COUNT) {
        *(int128 *)field = value;
        return true;
    }
    int64_t most = setting->most ? setting->most : INT64_MAX / 4;
    if (value < setting->least || value > most)
        return out_of_range(reader, setting, node, value > most ? "most" : "least",
                            value > most ? most : setting->least);
    *(int64_t *)field = (int64_t)value;
    return true;
}

static bool read_expanded(struct settings_reader *reader, const struct setting *setting,
                          const struct node *node, struct str text, void *field) {
    if (text.len == 0)
        return settings_fail(reader, node, NULL, "this has no value");
    if (setting->type <= SETTING_SECRET)
        return read_text(reader, setting, node, text, field);
    if (setting->type == SETTING_FLAG)
        return read_flag(reader, node, text, field);
    if (setting->type == SETTING_CHOICE)
        return read_choice(reader, setting->choices, node, text, field);
    return read_number(reader, setting, node, text, field);
}

bool setting_read_value(struct settings_reader *reader, const struct setting *setting,
                        const struct node *node, void *field) {
    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        return settings_fail(reader, node, NULL, "this must be a single value");
    struct buf text = {0};
    bool ok = (node->kind == NODE_EMPTY || expand(reader, node, &text)) &&
              read_expanded(reader, setting, node, str_trim(buf_str(&text)), field);
    buf_release(&text);
    return ok;
}
