/* A request's head, from HTTP/1.1's text to HTTP/2's fields. */
#ifndef WEIR_NET_HTTP2_HEAD_H
#define WEIR_NET_HTTP2_HEAD_H

#include "base/buf.h"

/* Appends an array of nghttp2_nv, which borrow from `request`, to an empty `fields`. The head is one that
 * Weir wrote. Returns its length. */
size_t http2_convert_head(struct str request, struct buf *fields);

#endif
