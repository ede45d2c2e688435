/* The reference page, written from the tables. */
#include <ctype.h>
#include <stdio.h>

#include "config/setting.h"

enum {
    MOST_TITLED = 16
};

struct reference {
    struct buf *out;
    const struct section *titled[MOST_TITLED]; /* in the order that they were first mentioned */
    size_t titled_count;
};

static const char *const type_names[] = {
    [SETTING_TEXT] = "text",
    [SETTING_NAME] = "name",
    [SETTING_SECRET] = "secret",
    [SETTING_FLAG] = "flag",
    [SETTING_COUNT] = "number",
    [SETTING_BIG_COUNT] = "number",
    [SETTING_BYTES] = "size",
    [SETTING_DURATION] = "duration",
    [SETTING_RATE] = "$ per million",
    [SETTING_USD] = "$",
    [SETTING_BIG_USD] = "$",
    [SETTING_LIST] = "list",
    [SETTING_MAP] = "mapping",
    [SETTING_SECTION] = "section",
    [SETTING_INLINE] = "",
    [SETTING_FRACTION] = "fraction",
    [SETTING_TIME] = "time",
};

static void mention(struct reference *reference, const struct section *section) {
    buf_printf(reference->out, " See [%s](#", section->title);
    for (const char *at = section->title; *at; at++)
        buf_printf(reference->out, "%c", *at == ' ' ? '-' : tolower(*at));
    buf_append(reference->out, STR(")."));
    for (size_t i = 0; i < reference->titled_count; i++)
        if (reference->titled[i] == section)
            return;
    CHECK(reference->titled_count < MOST_TITLED);
    reference->titled[reference->titled_count++] = section;
}

static void write_row(struct reference *reference, const struct setting *setting, const char *prefix) {
    struct buf *out = reference->out;
    buf_printf(out, "| `%s%s` | %s", prefix, setting->type == SETTING_INLINE ? "..." : setting->name,
               setting->choices ? "" : type_names[setting->type]);
    for (size_t i = 0; setting->choices && setting->choices[i]; i++)
        buf_printf(out, "%s`%s`", i ? ", " : "", setting->choices[i]);
    if (setting->preset)
        buf_printf(out, " | `%s` | %s", setting->preset, setting->help);
    else
        buf_printf(out, " | %s | %s", setting->required ? "required" : "", setting->help);
    if (setting->of && setting->of->title)
        mention(reference, setting->of);
    buf_append(out, STR(" |\n"));
}

static void write_rows(struct reference *reference, const struct section *section, const char *prefix) {
    for (const struct setting *setting = section->settings; setting->name; setting++) {
        if (setting->help)
            write_row(reference, setting, prefix);
        if (!setting->of || setting->of->title || (setting->type == SETTING_INLINE && setting->help))
            continue;
        const char *joint = setting->type == SETTING_MAP    ? ".NAME."
                            : setting->type == SETTING_LIST ? "[]."
                                                            : ".";
        char longer[200];
        snprintf(longer, sizeof longer, "%s%s%s", prefix, setting->name, joint);
        write_rows(reference, setting->of, setting->type == SETTING_INLINE ? prefix : longer);
    }
}

void settings_write_reference(struct buf *out, const struct section *section) {
    struct reference reference = {out, {section}, 1};
    for (size_t i = 0; i < reference.titled_count; i++) {
        buf_printf(out, "\n## %s\n\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n",
                   reference.titled[i]->title);
        write_rows(&reference, reference.titled[i], "");
    }
}
