/* The bytes of a journal file: a header, then checksummed frames. No I/O. */
#ifndef WEIR_STORE_FRAME_H
#define WEIR_STORE_FRAME_H

#include "base/buf.h"

#define JOURNAL_MAGIC STR("weir journal ")
#define JOURNAL_HEADER STR("weir journal 1\n")

/* Starts a frame in an empty buffer. Append the contents, then seal it, as often as they change. */
void frame_begin(struct buf *frame);
void frame_seal(struct buf *frame);

/* Takes a whole, intact frame off the front of `bytes`. */
bool frame_take(struct str *bytes, struct str *contents);

/* Of a frame that is being written, or of an empty buffer. */
struct str frame_contents(const struct buf *frame);

#endif
