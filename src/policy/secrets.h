/* Finding credentials in text, with no model. No I/O. */
#ifndef WEIR_POLICY_SECRETS_H
#define WEIR_POLICY_SECRETS_H

#include "base/buf.h"

#define SECRET_MASK "[masked]"

struct secret {
    struct str span;  /* within one line */
    const char *kind; /* as it would follow "a" or "an" in a sentence, such as "GitHub token" */
    bool continues;   /* it is a further line of the one before, as in a private key */
};

/* Appends a struct secret for each, in order and without overlaps. In a diff, a line's marker is never part
 * of one. */
void secrets_find(struct str text, bool is_diff, struct buf *found);

/* Appends `text` with SECRET_MASK in place of each. Nothing more is found in the result. */
void secrets_mask(struct str text, const struct buf *found, struct buf *out);

#endif
