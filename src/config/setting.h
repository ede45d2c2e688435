/* Tables of settings. Parsing, checking, messages and the reference page all come from the same rows. */
#ifndef WEIR_CONFIG_SETTING_H
#define WEIR_CONFIG_SETTING_H

#include "config/node.h"

/* With the type of the field that each fills. A number that is left out, and has no preset, is -1. */
enum setting_type {
    SETTING_TEXT,      /* struct str, terminated */
    SETTING_NAME,      /* the same, but short enough for the ledger */
    SETTING_SECRET,    /* the same, but only visible ASCII, and never shown */
    SETTING_FLAG,      /* bool */
    SETTING_CHOICE,    /* int, an index in `choices` */
    SETTING_COUNT,     /* int64_t */
    SETTING_BYTES,     /* int64_t */
    SETTING_DURATION,  /* int64_t milliseconds */
    SETTING_FRACTION,  /* int64_t millionths, written as 0.8 or 80% */
    SETTING_TIME,      /* int64_t milliseconds since 1970 */
    SETTING_RATE,      /* int64_t picodollars a token, written in dollars per million */
    SETTING_USD,       /* int64_t picodollars */
    SETTING_BIG_USD,   /* int128 picodollars */
    SETTING_BIG_COUNT, /* int128 */
    /* The rest have `of`. */
    SETTING_SECTION, /* its struct */
    SETTING_INLINE,  /* its struct, whose settings are written among this table's */
    SETTING_LIST,    /* an ARRAY_OF its struct */
    SETTING_MAP,     /* the same, where the struct starts with its name */
};

struct setting {
    const char *name;
    enum setting_type type;
    size_t at;
    const char *help;
    const char *preset;  /* as it would be written */
    int64_t least, most; /* `most` is 0 for no bound */
    bool required;
    const char *const *choices; /* ended by NULL */
    const struct section *of;
};

struct settings_reader;

struct section {
    const struct setting *settings; /* ended by a row with no name */
    size_t size;
    bool has_shorthand; /* a lone value stands for the first setting */
    const char *title;  /* of its own table in the reference, if it is used in several places */
    /* Checks what spans several settings, and derives fields from them. `node` is NULL if the section was
     * left out. May be NULL. */
    bool (*finish)(void *object, const struct node *node, struct settings_reader *reader);
    /* Returns the struct whose values stand for those that are left out, in place of presets; or NULL. May be
     * NULL. */
    const void *(*inherited)(const struct settings_reader *reader);
};

struct settings_reader {
    const char *source;  /* a file's name, or NULL for a request's body */
    struct arena *arena; /* for what is read */
    void *context;       /* for `finish` */
    struct fault *fault;
    bool reads_environment;
    char path[400]; /* of the setting being read */
    bool inherits;
};

/* Fills a zeroed object. Settings are read in their table's order, so `finish` can use earlier ones. */
bool settings_read(struct settings_reader *reader, const struct section *section, const struct node *node,
                   void *object);

/* Blames `field` of the section being read, or the section itself if that is NULL. Returns false. */
bool settings_fail(struct settings_reader *reader, const struct node *section, const char *field,
                   const char *format, ...) PRINTF_LIKE(4, 5);

/* Reads one value, for a setting that is none of the last four types. */
bool setting_read_value(struct settings_reader *reader, const struct setting *setting,
                        const struct node *node, void *field);

/* Appends Markdown tables of a section and of all that are under it. */
void settings_write_reference(struct buf *out, const struct section *section);

#endif
