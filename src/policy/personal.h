/* Finding personal data that has a shape. No I/O. */
#ifndef WEIR_POLICY_PERSONAL_H
#define WEIR_POLICY_PERSONAL_H

#include "base/buf.h"

/* Appends `text` with a word in brackets in place of each e-mail address, phone number, payment card number,
 * IBAN, US social security number and IPv4 address. */
void personal_mask(struct str text, struct buf *out);

#endif
