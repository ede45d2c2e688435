/* Carrying values from another program's config to Weir's. Each is checked against the row of Weir's settings
 * that will read it. An item that nothing has carried is reported, so none can vanish through an oversight.
 */
#ifndef WEIR_IMPORT_CONVERSION_H
#define WEIR_IMPORT_CONVERSION_H

#include "config/config.h"
#include "import/outline.h"

struct conversion {
    struct outline outline;
    struct item *theirs, *ours;
    struct catalog catalog;
    const struct price *usual_price; /* for a model that has none; may be NULL */
};

/* Each takes NULL. A remark must outlast the conversion, and shows no value that could be a secret. */
void item_carry(struct item *item, const char *remark);
void item_leave_out(struct item *item, const char *reason);

/* If it is a mapping, its members are reported one by one, even if none is carried. */
void item_open(struct item *item);

/* A scalar's text; empty for any other item, and for NULL. */
struct str item_text(const struct item *item);

/* The NAME of "os.environ/NAME"; otherwise empty. */
struct str item_variable(const struct item *item);

/* As a count of 10^-decimals. */
bool item_to_number(const struct item *item, int decimals, int64_t *units);
bool item_to_flag(const struct item *item, bool *flag);

/* How Weir's config says a scalar: a variable as "${NAME}", and a literal "${" as "$${". */
struct str conversion_spell(struct conversion *conversion, const struct item *item);

/* Whether a setting of that type would take text which reads no variable. */
bool conversion_accepts(struct conversion *conversion, enum setting_type type, struct str spelt);

/* A mapping of Weir's config, with the table that reads it. */
struct place {
    struct item *map;
    const struct section *section;
};

/* The table that reads each item of a list. */
const struct section *conversion_section(const struct section *section, const char *list);

/* Sets the setting at a path such as "retry.attempts". Returns NULL, and changes nothing, if the setting
 * would refuse the text or has another already. With a `sample`, it is that which is checked. */
struct item *conversion_put(struct conversion *conversion, struct place place, const char *path,
                            struct str text, struct str sample);

enum form {
    FORM_NUMBER,
    FORM_PLUS_ONE, /* theirs counts those after the first */
    FORM_SECONDS,
    FORM_FLAG,
};

/* Puts an item's value, and carries the item or leaves it out. Returns whether it was carried. */
bool conversion_carry(struct conversion *conversion, struct item *item, enum form form, struct place place,
                      const char *path);

/* Adds text to a list, or to a map under `key`. */
struct item *conversion_add_text(struct conversion *conversion, struct item *parent, const char *key,
                                 struct str spelt);

#endif
