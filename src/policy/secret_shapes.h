/* What a credential looks like, and what only stands in for one. No I/O. */
#ifndef WEIR_POLICY_SECRET_SHAPES_H
#define WEIR_POLICY_SECRET_SHAPES_H

#include "policy/secrets.h"

static inline bool shape_is_alnum(char c) {
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool shape_is_one_of(char c, const char *set) {
    for (; *set; set++)
        if (*set == c)
            return true;
    return false;
}

/* The letters, digits and bytes of `others` that `text` starts with. */
static inline struct str shape_run(struct str text, const char *others) {
    size_t len = 0;
    while (len < text.len && (shape_is_alnum(text.at[len]) || shape_is_one_of(text.at[len], others)))
        len++;
    return (struct str){text.at, len};
}

/* The token of a known format that `text` starts with. If there is none, `kind` is NULL and the span is what
 * had to be read to learn that. */
struct secret shape_of_token(struct str text);

/* What a name says that its value is. */
enum name_sense {
    NAME_PLAIN,
    NAME_PASSWORD, /* which a person may have chosen */
    NAME_KEY,      /* which a machine made */
    NAME_AUTHORIZATION,
};

enum name_sense shape_of_name(struct str name);

/* Whether a value is neither a placeholder, a template nor a path. */
bool shape_is_literal(struct str value);

/* Each is false for what is not a literal. */
bool shape_is_password(struct str value);
bool shape_is_key(struct str value);

/* Whether a value without quotes could be a variable, a field or a type. */
bool shape_is_identifier(struct str value);

#endif
