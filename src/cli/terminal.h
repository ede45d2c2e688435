/* Others' words, made safe to show. */
#ifndef WEIR_CLI_TERMINAL_H
#define WEIR_CLI_TERMINAL_H

#include "base/buf.h"

/* Appends `text` as UTF-8, with each character that a terminal would act on written as JSON escapes it. */
void terminal_write(struct buf *out, struct str text);

/* The same, but line feeds stay. JSON with no other white space than those and spaces keeps its meaning. */
void terminal_write_lines(struct buf *out, struct str text);

/* Writes `before` and then `text`, made safe, as a line of standard error. */
void terminal_say(const char *before, struct str text);

#endif
