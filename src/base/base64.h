#ifndef WEIR_BASE_BASE64_H
#define WEIR_BASE_BASE64_H

#include "base/buf.h"

/* In the alphabet for URLs, with no padding. */
void base64url_encode(struct buf *out, struct str bytes);

/* Reads either alphabet, padded or not. Fails on anything else. */
bool base64_decode(struct buf *out, struct str text);

#endif
