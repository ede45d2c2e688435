/* Rules as they are typed on a command line, and as they are shown there. */
#ifndef WEIR_CLI_RULE_OPTIONS_H
#define WEIR_CLI_RULE_OPTIONS_H

#include "base/json.h"
#include "config/setting.h"

struct rule_options {
    ARRAY_OF(struct str) budgets, settings;
    struct str models, expires;
};

/* For the lists above. */
extern const struct section rule_word_section;

bool rule_options_are_given(const struct rule_options *options);

/* Writes the members of an object that the caller has opened. */
bool rule_options_write(struct buf *out, const struct rule_options *options, struct fault *fault);

/* Appends the rules of a project or a key, from the admin API, in a few words each. */
void rules_describe(struct buf *out, const struct json *member);

#endif
