#include "import/conversion.h"

#include <inttypes.h>

void item_carry(struct item *item, const char *remark) {
    if (item && (remark || item->fate == FATE_LEFT_OUT))
        item->remark = remark;
    if (item)
        item->fate = FATE_CARRIED;
    for (; item; item = item->parent)
        item->fate = item->fate == FATE_UNREAD ? FATE_CARRIED : item->fate;
}

void item_leave_out(struct item *item, const char *reason) {
    item_carry(item, reason);
    if (item)
        item->fate = FATE_LEFT_OUT;
}

void item_open(struct item *item) {
    if (item && item->kind == NODE_MAP)
        item_carry(item, NULL);
}

struct str item_text(const struct item *item) {
    return item ? item->text : STR("");
}

struct str item_variable(const struct item *item) {
    struct str name = item_text(item);
    bool is_variable =
        str_take_prefix(&name, STR("os.environ/")) && !str_find(name, STR("}")) && !str_find(name, STR(":-"));
    return is_variable ? name : STR("");
}

static bool read_as(struct conversion *conversion, const struct setting *setting, struct str text,
                    void *field) {
    struct fault fault;
    struct settings_reader reader = {.arena = conversion ? &conversion->outline.arena : NULL,
                                     .fault = &fault,
                                     .reads_environment = conversion};
    return setting_read_value(&reader, setting, &(struct node){NODE_SCALAR, .text = text}, field);
}

bool item_to_number(const struct item *item, int decimals, int64_t *units) {
    struct buf digits = {0};
    buf_append_replacing(&digits, item_text(item), STR("_"), STR(""));
    int128 value = 0;
    bool ok = decimal_parse(buf_str(&digits), decimals, &value) && value < INT64_MAX;
    buf_release(&digits);
    *units = ok ? (int64_t)value : 0;
    return ok;
}

bool item_to_flag(const struct item *item, bool *flag) {
    return read_as(NULL, &(struct setting){.type = SETTING_FLAG}, item_text(item), flag);
}

struct str conversion_spell(struct conversion *conversion, const struct item *item) {
    if (item_variable(item).len)
        return outline_print(&conversion->outline, "${%s}", item_variable(item).at);
    struct buf text = {0};
    buf_append_replacing(&text, item_text(item), STR("${"), STR("$${"));
    return outline_keep(&conversion->outline, &text);
}

bool conversion_accepts(struct conversion *conversion, enum setting_type type, struct str spelt) {
    return read_as(conversion, &(struct setting){.type = type}, spelt, &(struct str){0});
}

static const struct setting *find_setting(const struct section *section, struct str name) {
    for (const struct setting *setting = section->settings; setting->name; setting++) {
        const struct setting *found = setting->type == SETTING_INLINE ? find_setting(setting->of, name)
                                      : str_equal(name, str_from(setting->name)) ? setting
                                                                                 : NULL;
        if (found)
            return found;
    }
    return NULL;
}

const struct section *conversion_section(const struct section *section, const char *list) {
    const struct setting *setting = find_setting(section, str_from(list));
    CHECK(setting);
    return setting->of;
}

struct item *conversion_put(struct conversion *conversion, struct place place, const char *path,
                            struct str text, struct str sample) {
    const struct setting *setting = NULL;
    struct str rest = str_from(path);
    do {
        setting = find_setting(setting ? setting->of : place.section, str_take_until(&rest, '.'));
        CHECK(setting);
    } while (rest.len);
    union {
        struct str text;
        int128 number;
    } field;
    if (!read_as(conversion, setting, sample.len ? sample : text, &field))
        return NULL;

    struct item *item = place.map;
    for (rest = str_from(path); rest.len;) {
        struct str name = str_take_until(&rest, '.');
        item = outline_need(&conversion->outline, item, name, rest.len ? NODE_MAP : NODE_SCALAR);
    }
    if (item->text.len && !str_equal(item->text, text))
        return NULL;
    item->text = text;
    item->sample = sample;
    item->is_text = setting->type <= SETTING_SECRET || sample.len;
    return item;
}

/* Empty if the item is not of that form. */
static struct str spell_literal(struct outline *outline, const struct item *item, enum form form) {
    int64_t number;
    bool flag;
    if (form == FORM_FLAG)
        return !item_to_flag(item, &flag) ? STR("") : flag ? STR("true") : STR("false");
    if (!item_to_number(item, form == FORM_SECONDS ? 3 : form == FORM_NUMBER ? 6 : 0, &number))
        return STR("");
    if (form == FORM_PLUS_ONE)
        return outline_print(outline, "%" PRId64, number + 1);
    if (form == FORM_NUMBER)
        return outline_print(outline, "%s", money_format((int128)number * 1000000).text);
    return number % 1000 ? outline_print(outline, "%" PRId64 "ms", number)
                         : outline_print(outline, "%" PRId64 "s", number / 1000);
}

bool conversion_carry(struct conversion *conversion, struct item *item, enum form form, struct place place,
                      const char *path) {
    static const char *const samples[] = {"1", NULL, "1s", "true"};
    if (!item)
        return false;
    struct outline *outline = &conversion->outline;
    struct str variable = samples[form] ? item_variable(item) : STR("");
    struct str text = variable.len
                          ? outline_print(outline, "${%s}%s", variable.at, form == FORM_SECONDS ? "s" : "")
                          : spell_literal(outline, item, form);
    bool is_put =
        conversion_put(conversion, place, path, text, variable.len ? str_from(samples[form]) : STR(""));
    if (is_put)
        item_carry(item, NULL);
    else
        item_leave_out(
            item,
            outline_print(outline, "Weir's %s cannot take this value, or has been given another", path).at);
    return is_put;
}

struct item *conversion_add_text(struct conversion *conversion, struct item *parent, const char *key,
                                 struct str spelt) {
    struct item *item = outline_add(&conversion->outline, parent, str_from(key), NODE_SCALAR);
    item->text = spelt;
    item->is_text = true;
    return item;
}
